from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from crosshunt.partitions.shuffle import BUCKETS, bucket_sizes, gather, plan_partitions, spill


@pytest.mark.parametrize("seed", range(5))
def test_every_row_comes_back_once_and_a_key_stays_together_in_order(tmp_path, seed):
    random = np.random.default_rng(seed)
    keys = (random.zipf(1.3, 3000) % BUCKETS).astype(np.uint16)
    rows = pa.table({"row": np.arange(3000), "key": keys, "text": [f"é{key}" for key in keys]})
    cuts = [0, 0, *sorted(random.integers(0, 3000, 3)), 3000]
    spills = [spill(tmp_path, rows[a:b], keys[a:b]) for a, b in pairwise(cuts)]
    plan = plan_partitions(bucket_sizes(tmp_path, spills), 500)
    parts = [gather(tmp_path, spills, partition) for partition in plan]
    assert len(parts) > 3 and all(len(part) for part in parts)
    assert max(map(len, parts)) <= 500 + np.bincount(keys).max()
    assert pa.concat_tables(part.sort_by("key") for part in parts).equals(rows.sort_by("key"))


def test_no_rows_make_one_partition():
    assert plan_partitions(np.zeros(BUCKETS, int), 10) == [range(BUCKETS)]
