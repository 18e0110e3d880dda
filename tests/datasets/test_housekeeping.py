import os

import pytest

from crosshunt.datasets.housekeeping import Running
from crosshunt.simulate.flows import simulate_network


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "conn.csv"
    simulate_network(desktops=2, hours=0.2).write_csv(path)
    return path


def counts(run):
    return [
        len(run.paths(*place))
        for place in (("target_flows.zip", "03_primary"), ("model.zip", "06_models"), ("alerts.csv",))
    ]


def test_only_the_newest_runs_intermediates_stay_and_it_can_be_resumed(run_job, log, tmp_path):
    (tmp_path / "verdicts.csv").write_text("")
    given = {"target": log, "data_dir": tmp_path}
    assert counts(run_job("flow_transfer", **given)) == [1, 1, 1]
    assert counts(run_job("flow_transfer", **given, keep_runs="null")) == [2, 2, 2]
    other = Running(tmp_path, "flow_transfer")
    assert counts(run_job("flow_transfer", **given)) == [3, 3, 3]
    other.end(None)
    for runs in (4, 5):  # the second resumes a run that itself resumed another
        assert counts(run_job("flow_transfer", "--from-nodes=flow_transfer.train_detector", **given)) == [
            1,
            runs,
            runs,
        ]
    assert (tmp_path / "verdicts.csv").exists() and not list(tmp_path.rglob(".unfinished*"))


def saved(data_dir, name, *versions):
    for version in versions:
        (data_dir / name / version).mkdir(parents=True)
        (data_dir / name / version / name.rpartition("/")[2]).touch()
    return data_dir / name


@pytest.mark.parametrize(("keep_runs", "kept"), [(0, "5"), (1, "35"), (2, "235")])
def test_the_last_failed_run_is_kept_beside_the_finished(tmp_path, keep_runs, kept):
    saved(tmp_path, "08_reporting/job/run.json", *"123")
    target, model = (
        saved(tmp_path, name, *"12345") for name in ("03_primary/job/x.zip", "06_models/job/x.zip")
    )
    Running(tmp_path, "job").end(keep_runs)
    assert ["".join(sorted(os.listdir(folder))) for folder in (target, model)] == [kept, "12345"]  # noqa: PTH208


def test_what_a_killed_run_left_goes_once_it_is_old_and_nothing_runs(tmp_path):
    old, fresh = tmp_path / ".unfinished-old", tmp_path / ".unfinished-fresh"
    old.mkdir()
    fresh.mkdir()
    os.utime(old, (0, 0))
    other = Running(tmp_path, "another")
    Running(tmp_path, "job").end(1)
    assert old.exists()
    other.end(1)
    assert fresh.exists() and not old.exists()
