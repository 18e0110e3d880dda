"""The ranking of public Sysmon recordings, alone and among simulated offices."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from benchmarks.quality import hostlogs as benchmark
from crosshunt.detectors.ranker.habits import surprise
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.records.behaviours import Behaviours


@pytest.fixture(scope="module")
def recordings(shared):
    return [shared / "hostlogs/sysmon" / name for name in benchmark.RECORDINGS]


def test_a_new_endpoint_is_a_surprise_only_where_new_endpoints_are_unusual():
    runs = (
        [("browser", f"site{n}") for n in range(50)] + [("updater", "vendor")] * 49 + [("updater", "site99")]
    )
    cells = [
        (at, view, name)
        for at, run in enumerate(runs)
        for view, name in zip(("exec", "netflow"), run, strict=True)
    ]
    pairs = pl.DataFrame(cells, schema=["process", "view", "name"], orient="row")
    target = Behaviours.from_pairs(pl.DataFrame({"process_id": range(100)}), pairs)
    by_process = surprise(target)[target.row_of]
    assert by_process[:99].max() < 0.05
    # One of the updater's 50 runs is this rare, as are 51 of all 100 processes.
    assert by_process[99] == pytest.approx(np.log(51 / 1.51))


def test_all_eight_attack_processes_are_in_the_top_ten_with_or_without_a_source(shared, recordings):
    target = read_host_logs(shared / "hostlogs/sysmon")
    attacks = [one for recording in recordings for one in benchmark.attack_ids(recording)]
    alone, with_source = benchmark.scored(target), benchmark.scored(target, benchmark.adapt_source(shared))
    assert (
        max(
            benchmark.worst_ranks(target, alone, attacks)
            + benchmark.worst_ranks(target, with_source, attacks)
        )
        <= 10
    )
    before, after = (
        ndcg_score([target.is_among(attacks)], [score[target.row_of]]) for score in (alone, with_source)
    )
    assert after >= before


def test_two_in_three_are_in_the_top_twenty_among_five_thousand_benign_processes(recordings, tmp_path):
    ranks = []
    for recording in recordings:
        target = benchmark.mixed(recording, tmp_path, seed=0)
        assert len(target) > 1000
        ranks += benchmark.worst_ranks(target, benchmark.scored(target), benchmark.attack_ids(recording))
    assert np.mean(np.array(ranks) <= 20) >= 2 / 3
