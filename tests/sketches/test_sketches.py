import math

import datasketch
import numpy as np
import pytest

from crosshunt.sketches.count_min import CountMin
from crosshunt.sketches.hyperloglog import HyperLogLog, hash_bytes, hash_values
from crosshunt.sketches.tallies import Tallies


def plain_hash(value):
    """The stored hash, written out. If this test fails, users' sketches no longer merge with new ones."""
    step, mask = 0x9E3779B97F4A7C15, 2**64 - 1
    state = len(value) * step & mask
    for start in range(0, max(len(value), 1), 8):
        state = (state ^ int.from_bytes(value[start : start + 8], "little")) + step & mask
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & mask
        state = (state ^ state >> 27) * 0x94D049BB133111EB & mask
        state ^= state >> 31
    return state


def test_the_hash_is_stable():
    values = [bytes(range(200, 200 + length)) for length in range(26)]
    assert hash_values(values).tolist() == [plain_hash(value) for value in values]
    assert hash_values(np.array([443])).tolist() == [plain_hash((443).to_bytes(8, "little"))]
    assert hash_values(["é"]).tolist() == [plain_hash("é".encode())]


@pytest.mark.parametrize("count", [1, 10, 1000, 40_000, 500_000])
def test_distinct_counts_are_within_two_percent(count):
    errors = [HyperLogLog().update(np.arange(count) + (seed << 32)).count() / count - 1 for seed in range(20)]
    assert np.sqrt(np.mean(np.square(errors))) < 0.02 and abs(np.mean(errors)) < 0.005


def test_count_min_is_never_low_and_keeps_its_bound():
    values = np.random.default_rng(0).zipf(1.2, 200_000)
    keys, exact = np.unique(values, return_counts=True)
    sketch = CountMin().update(values[:999]).merge(CountMin().update(values[999:]))
    excess = sketch.count(keys) - exact
    assert excess.min() >= 0 and np.mean(excess > math.e / sketch.width * len(values)) < math.exp(
        -sketch.depth
    )
    assert np.array_equal(sketch.counters, CountMin().update(keys, exact).counters)


def test_datasketch_can_carry_on_with_a_sketch():
    values = [f"10.0.{n // 256}.{n % 256}" for n in range(600)]
    theirs = HyperLogLog(12).update(values[:400]).to_datasketch()
    for value in values[400:]:
        theirs.update(value.encode())
    back = HyperLogLog.from_datasketch(theirs)
    assert np.array_equal(back.registers, HyperLogLog(12).update(values).registers)
    assert back.update(values).count() == pytest.approx(theirs.count(), rel=0.01)
    assert theirs.hashfunc is hash_bytes


@pytest.mark.parametrize("kind", [datasketch.HyperLogLog, datasketch.HyperLogLogPlusPlus])
def test_a_sketch_of_another_hash_is_counted_but_not_mixed(kind):
    theirs = kind(p=14)
    for number in range(3000):
        theirs.update(b"%d" % number)
    ours = HyperLogLog.from_datasketch(theirs)
    assert ours.count() == pytest.approx(3000, rel=0.02) and ours.to_datasketch() == theirs
    with pytest.raises(ValueError, match="same precision and hash"):
        ours.merge(HyperLogLog())


def test_sketches_are_storable(tmp_path):
    HyperLogLog().update(["a", "b"]).save(tmp_path / "distinct.zip")
    CountMin().update(["a", "a"]).save(tmp_path / "counts.zip")
    assert round(HyperLogLog.load(tmp_path / "distinct.zip").update(["b", "c"]).count()) == 3
    assert CountMin.load(tmp_path / "counts.zip").update(["a"]).count(["a"]).tolist() == [3]


def keys_of(values):
    return np.column_stack([values % 3, values]).astype(np.uint64)


@pytest.mark.parametrize("seed", range(5))
def test_a_dense_tally_names_a_key_with_three_percent_of_a_scan(seed):
    random = np.random.default_rng(seed)
    values = np.append(random.integers(0, 2**62, 50_000), [heavy := random.integers(2**62)] * 1500)
    tallies = Tallies.of(keys_of(values), np.zeros(len(values), np.int64), 1)
    distinct, top, count = tallies.read()
    assert distinct[0] == pytest.approx(50_001, rel=0.025)
    assert top[0, 1] == heavy and 1500 <= count[0] <= 1500 + 0.003 * len(values)
    assert tallies.entries.nbytes < 120_000


def test_small_tallies_are_exact_and_small():
    tallies = Tallies.of(keys_of(np.array([9, 6, 9, 6, 3, 4])), np.array([0, 0, 0, 0, 0, 1]), 2)
    distinct, top, count = tallies.read()
    assert (distinct.tolist(), top[:, 1].tolist(), count.tolist()) == ([3, 1], [6, 4], [2, 1])
    assert tallies.entries.nbytes == 4 * 24
    assert round(tallies.dense(0).distinct.to_datasketch().count()) == 3


@pytest.mark.parametrize("pieces", [2, 7, 500])
def test_a_dense_tally_is_the_same_for_any_split(pieces):
    random = np.random.default_rng(pieces)
    keys = keys_of(random.zipf(1.1, 9000))
    whole = Tallies.of(keys, np.zeros(len(keys), np.int64), 1)
    split = Tallies.of(keys, (pieces * random.random(len(keys)) ** 3).astype(np.int64), pieces)
    merged = split.merge(np.zeros(pieces, np.int64), 1)
    assert whole.offsets[1] > 1024 and np.array_equal(merged.entries, whole.entries)
