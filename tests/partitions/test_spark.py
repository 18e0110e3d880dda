"""On a standalone master with two workers, all on the loopback."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import polars as pl
import pytest

from crosshunt.errors import UserError
from crosshunt.partitions import spark
from crosshunt.partitions.runner import open_runner
from crosshunt.readers.flows import parts, reader
from crosshunt.simulate.flows import simulate_network
from crosshunt.simulate.hostlogs import write_sysmon

pyspark = pytest.importorskip("pyspark")
HERE = "127.0.0.1"


def free_port():
    with socket.create_server((HERE, 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its context. Only `spark-defaults.conf` names the master."""
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    master = f"spark://{HERE}:{port}"
    (folder / "spark-defaults.conf").write_text(
        f"# the cluster\nspark.master {master}\nspark.driver.host={HERE}\nspark.ui.enabled false\n"
        "spark.master.rest.enabled false\nspark.executor.memory 512m\n"
        "spark.scheduler.minRegisteredResourcesRatio 1\nspark.cores.max 2\n"
        "spark.scheduler.maxRegisteredResourcesWaitingTime 5min\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_CONF_DIR", str(folder))
        patch.setenv("SPARK_LOCAL_IP", HERE)
        patch.setenv("PYTHONPATH", str(Path(spark.__file__).parents[2]))
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # which start sooner

        def start(kind, *options):
            command = [
                Path(pyspark.__file__).with_name("bin") / "spark-class",
                f"org.apache.spark.deploy.{kind}",
            ]
            with (folder / "log").open("a") as log:
                arguments = [*command, "--host", HERE, "--webui-port", "0", *options]
                return subprocess.Popen(arguments, stdout=log, stderr=log, start_new_session=True)

        daemons = [start("master.Master", "--port", str(port))]
        try:
            deadline = time.monotonic() + 200
            while "elected leader" not in (folder / "log").read_text():
                assert time.monotonic() < deadline and daemons[0].poll() is None, (folder / "log").read_text()
                time.sleep(0.2)
            daemons += [
                start("worker.Worker", "-c", "1", "-m", "1g", "-d", folder / name, master) for name in "ab"
            ]
            spark.stop_spark()
            context = spark.spark_context()
            assert context.master == master
            with pytest.MonkeyPatch.context() as lasting:
                lasting.setattr(spark, "stop_spark", lambda: None)  # one application for all the jobs
                yield context
        finally:
            spark.stop_spark()
            for daemon in daemons:
                os.killpg(daemon.pid, signal.SIGKILL)
                daemon.wait()


def on_both(run_job, cluster, job, **parameters):
    local, before = run_job(job, **parameters), len(cluster.statusTracker().getJobIdsForGroup())
    on_spark = run_job(job, **parameters, engine="spark")
    assert len(cluster.statusTracker().getJobIdsForGroup()) > before
    assert not list(on_spark.data_dir.glob(".unfinished*"))
    return local, on_spark


def test_both_workers_take_tasks_and_a_mistake_comes_back_as_itself(cluster):
    with open_runner("spark") as runner:
        assert {Path(folder).parents[1].name for folder in runner.map(os.path.abspath, ["."] * 6)} == {
            "a",
            "b",
        }
        assert list(runner.map(abs, iter(range(0, -20, -1)))) == list(range(20))
        with pytest.raises(FileNotFoundError):
            list(runner.map(os.stat, ["no such file"]))


def test_flows_score_as_they_do_locally(run_job, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 100_000)
    monkeypatch.setattr(parts, "TASK_BYTES", 200_000)
    monkeypatch.chdir(tmp_path)
    simulate_network(1, desktops=6, hours=1).write_csv("source.csv")
    Path("conn.csv").write_text(simulate_network(desktops=8, hours=2).write_csv() + "cut,short\n")
    runs = on_both(
        run_job, cluster, "flow_transfer", source="source.csv", target="conn.csv", partition_rows=1000
    )
    for name in ("alerts.csv", "files.csv", "malformed.csv", "metrics.json"):
        assert runs[0].path(name).read_text() == runs[1].path(name).read_text()
    local, on_spark = (pl.read_parquet(run.path("flow_scores.parquet")) for run in runs)
    assert local.equals(on_spark) and local["alert"].any()


def test_a_hunt_finds_what_it_does_locally(run_job, cluster, tmp_path):
    write_sysmon(tmp_path / "sysmon.json", 300)
    simulate_network(desktops=4, hours=1).write_csv(tmp_path / "conn.csv")
    runs = on_both(run_job, cluster, "hunt", target=tmp_path, partition_rows=600)
    for name in ("incidents.csv", "ranking.csv", "alerts.csv"):
        local, on_spark = (pl.read_csv(run.path(name)) for run in runs)
        assert local.equals(on_spark) and len(local)


def test_spark_connect_is_refused(monkeypatch):
    with pytest.raises(UserError, match="Spark Connect"):
        spark.spark_context(f"sc://{HERE}:1")
    monkeypatch.setenv("SPARK_REMOTE", f"sc://{HERE}:1")
    with pytest.raises(UserError, match="Spark Connect"):
        spark.spark_context()
