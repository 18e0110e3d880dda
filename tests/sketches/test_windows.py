import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars import col
from polars.testing import assert_frame_equal

from crosshunt.errors import UserError
from crosshunt.partitions.spark import spark_context, stop_spark
from crosshunt.readers.flows import reader
from crosshunt.readers.flows.logs import FlowLogs, read_flows
from crosshunt.simulate.flows import Traffic, simulate_network
from crosshunt.sketches import local, spark
from crosshunt.sketches.windows import Sketches, features, merge, sketch


@pytest.fixture(scope="module")
def log():
    """An office, a scan that needs dense sketches, and IPv6."""
    traffic = Traffic(1, hours=0.04)
    traffic.port_scan("10.1.0.99", "198.18.9.9", ports=5000, seconds=10)
    traffic.sweep("10.1.0.99", 23, peers=4000, seconds=10)
    traffic.beacon("fd00::1", "2001:db8::1", period=20)
    return pl.concat([simulate_network(hours=1), traffic.log()])


@pytest.fixture(scope="module")
def whole(log, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "conn.csv"
    log.write_csv(path)
    return path


def windows(batches):
    return pl.DataFrame(pa.Table.from_batches(batches))


def test_windows_agree_with_an_exact_group_by(log, whole):
    found = windows(local.stream_windows(FlowLogs(whole)))
    start = pl.from_epoch((col("ts") // 180 * 180).cast(pl.Int64)).dt.replace_time_zone("UTC")
    exact = log.group_by(host="id.orig_h", window_start=start).agg(
        flows=pl.len(),
        bytes_out=col("orig_ip_bytes").sum(),
        packets_in=col("resp_pkts").sum(),
        failed_flows=(col("conn_state") != "SF").sum(),
        udp_flows=(col("proto") == "udp").sum(),
        distinct_peers=col("id.resp_h").n_unique(),
        distinct_ports=col("id.resp_p").n_unique(),
        top_port=col("id.resp_p").mode().min(),
        top_peer_flows=col("id.resp_h").unique_counts().max(),
    )
    found, exact = (table.select(exact.columns).sort("host", "window_start") for table in (found, exact))
    small = exact["host"] != "10.1.0.99"
    assert_frame_equal(found.filter(small), exact.filter(small), check_dtypes=False)
    np.testing.assert_allclose(found.filter(~small)[:, 2:], exact.filter(~small)[:, 2:], rtol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_any_split_and_order_gives_the_same_windows(log, whole, tmp_path, monkeypatch, seed):
    expected = windows(local.stream_windows(FlowLogs(whole)))
    monkeypatch.setattr(reader, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(local, "SPAN_BYTES", 10_000)
    shuffled = log.sample(fraction=1, shuffle=True, seed=seed)
    cuts = [0, *np.sort(np.random.default_rng(seed).integers(0, len(log), 4)), len(log)]
    for number in range(5):
        shuffled[cuts[number] : cuts[number + 1]].write_csv(tmp_path / f"conn.{number}.csv")
    assert_frame_equal(windows(local.stream_windows(FlowLogs(tmp_path))), expected)
    assert_frame_equal(pl.DataFrame(local.windows_of(read_flows(tmp_path)[0])), expected)


def test_stored_sketches_merge_with_new_ones(whole, tmp_path):
    flows = next(FlowLogs(whole).batches())
    sketch(flows[:-500]).save(tmp_path / "sketches.zip")
    merged = merge([Sketches.load(tmp_path / "sketches.zip"), sketch(flows[-500:])])
    assert features(merged, "").equals(features(merge([sketch(flows)]), ""))


def test_unrelated_captures_that_share_an_address_stay_apart(log, tmp_path):
    for name in ("office.csv", "lab.csv"):
        log.head(1).write_csv(tmp_path / name)
    assert windows(local.stream_windows(FlowLogs(tmp_path)))["capture", "flows"].rows() == [
        ("lab", 1),
        ("office", 1),
    ]


@pytest.fixture(scope="module")
def session():
    pytest.importorskip("pyspark")
    yield spark_context("local[1]")
    stop_spark()


def test_spark_builds_the_same_windows_and_accounts(log, whole, session, tmp_path, monkeypatch):
    monkeypatch.setattr(spark, "PART_BYTES", 300_000)
    monkeypatch.setattr(spark, "SPAN_BYTES", 300_000)
    (tmp_path / "conn.csv").write_text(whole.read_text() + "cut,short\n")
    log.head(500).write_parquet(tmp_path / "lab.parquet", row_group_size=200)
    here, there = FlowLogs(tmp_path), FlowLogs(tmp_path)
    assert_frame_equal(windows(spark.stream_windows(there, session)), windows(local.stream_windows(here)))
    assert there.files == here.files and there.files["conn.csv"].problems[0][0] == len(log) + 2
    assert session.getConf().get("spark.driver.bindAddress") == "127.0.0.1"


def test_spark_reads_every_tools_log_alike(shared, session):
    here, there = (FlowLogs(shared / "flows/formats") for _ in range(2))
    for logs in (here, there):
        logs.readers = {name: reader for name, reader in logs.readers.items() if "zeek" not in name}
    assert_frame_equal(windows(spark.stream_windows(there, session)), windows(local.stream_windows(here)))
    assert there.files == here.files


def test_a_log_with_no_flows_is_a_clear_error_on_spark(whole, session, tmp_path):
    (tmp_path / "conn.csv").write_text(whole.read_text().splitlines()[0] + "\n1,2\n")
    with pytest.raises(UserError, match="line 2"):
        list(spark.stream_windows(FlowLogs(tmp_path), session))


def test_the_job_gives_the_same_alerts_on_spark(whole, session, run_job):
    runs = [
        run_job("flow_transfer", target=whole, preset="paper", shots=200, engine=name)
        for name in ("local", "spark")
    ]
    assert runs[0].path("alerts.csv").read_text() == runs[1].path("alerts.csv").read_text()
