"""Whole jobs that are killed, run out of space or share a folder, each in a process of its own."""

import subprocess
import sys

import polars as pl
import pytest

from crosshunt.simulate.flows import simulate_network

KILLED_WHILE_SAVING_THE_MODEL = """
import os, zipfile
write = zipfile.ZipFile.writestr
def writestr(self, name, content):
    write(self, name, content)
    if self.filename.endswith("model.zip"):
        self.fp.flush()
        os.kill(os.getpid(), 9)
zipfile.ZipFile.writestr = writestr
"""
# To the writer, a limit on the size of files is a disk that fills up.
OUT_OF_SPACE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("logs") / "conn.csv" for _ in range(2)]
    for seed, path in enumerate(paths):
        simulate_network(seed, desktops=2 + seed, hours=1).write_csv(path)
    return paths


@pytest.fixture
def earlier(run_job, logs):
    return run_job("flow_transfer", source=logs[0], target=logs[0])


def start(job, target, data_dir, fault=""):
    code = f"{fault}\nfrom crosshunt.__main__ import main; main()"
    command = [
        sys.executable,
        "-c",
        code,
        f"--pipeline={job}",
        f"--params=target={target},data_dir={data_dir}",
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_after_a_kill_the_earlier_model_is_the_newest(run_job, earlier, logs):
    before = contents(earlier.data_dir)
    killed = start("flow_transfer", logs[1], earlier.data_dir, KILLED_WHILE_SAVING_THE_MODEL)
    killed.communicate()
    assert killed.returncode == -9
    assert list(earlier.data_dir.glob("06_models/*/*/.unfinished-*/model.zip"))
    assert before.items() <= contents(earlier.data_dir).items()
    scored = run_job("score_flows", target=logs[0], data_dir=earlier.data_dir)
    assert scored.path("alerts.csv").read_bytes() == earlier.path("alerts.csv").read_bytes()


@pytest.mark.parametrize(
    ("job", "room"), [("flow_transfer", 500), ("flow_transfer", 100_000), ("flow_windows", 500)]
)
def test_a_full_disk_gets_one_line_and_leaves_no_part_of_a_file(earlier, logs, job, room):
    before = contents(earlier.data_dir)
    run = start(job, logs[1], earlier.data_dir, OUT_OF_SPACE.format(room))
    error = run.communicate()[1]
    assert (run.returncode, error.count("\n")) == (1, 1), error
    assert "File too large" in error
    assert before.items() <= contents(earlier.data_dir).items()
    assert not list(earlier.data_dir.rglob(".unfinished-*"))


def test_two_runs_in_one_folder_each_get_their_own_results(logs, tmp_path):
    for run, log in [(start("flow_transfer", log, tmp_path), log) for log in logs]:
        (scores,) = (line.strip() for line in run.communicate()[0].splitlines() if line.endswith(".parquet"))
        assert len(pl.read_parquet(scores)) == len(pl.read_csv(log))
