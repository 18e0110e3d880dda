"""However the hosts are divided, a job gives what the library gives for all of them at once."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

from crosshunt import FlowDetector, find_contacts, find_incidents, read_flows
from crosshunt.bundle import load_bundle
from crosshunt.detectors.flows import channels
from crosshunt.evaluation.flows import measure
from crosshunt.explain import flow_excerpts
from crosshunt.partitions import runner
from crosshunt.readers.flows import parts, reader
from crosshunt.simulate.flows import Traffic, simulate_network


def one_way(log):
    """As an exporter writes it: the answer is a record of its own."""
    opposite = {"id.orig_h": "id.resp_h", "id.orig_p": "id.resp_p"}
    opposite |= {other: name for name, other in opposite.items()}
    answers = log.filter(col("resp_pkts") > 0).rename(opposite)
    answers = answers.with_columns(col("ts") + 0.01, orig_pkts="resp_pkts", orig_ip_bytes="resp_ip_bytes")
    both = pl.concat([log, answers], how="diagonal").sort("ts", maintain_order=True)
    return both.drop("resp_pkts", "resp_ip_bytes", "conn_state")


def backwards(log):
    """The sensor missed the opening of every seventh flow, and took the server for its source."""
    turned = (pl.int_range(pl.len()) % 7 == 0) & (col("resp_pkts") > 0)
    ends = [("id.orig_h", "id.resp_h"), ("id.orig_p", "id.resp_p")]
    return log.with_columns(
        *(pl.when(turned).then(b).otherwise(a).alias(a) for end in ends for a, b in (end, end[::-1])),
        conn_state=pl.when(turned).then(pl.lit("OTH")).otherwise("conn_state"),
    )


def public(log):
    """No address is private, so home has to be guessed."""
    server = log.filter((col("id.resp_h") == "10.1.0.10") | (col("id.orig_h") == "10.1.0.20"))
    return server.with_columns(col("id.orig_h", "id.resp_h").str.replace(r"^10\.", "44."))


def assert_as_whole(run, target):
    flows, truth = read_flows(target)
    contacts = find_contacts(flows)
    findings = find_incidents(contacts, FlowDetector.load(run.path("model.zip", "06_models")).score(contacts))
    stored = load_bundle(run.path("findings.zip", "07_model_output"))
    assert len(load_bundle(run.path("target_partitions.zip", "04_feature"))) > 1
    assert_frame_equal(stored.alerts, findings.alerts, check_dtypes=False)
    assert_frame_equal(stored.leads, findings.leads, check_dtypes=False)
    scores = findings.flow_scores(flows, contacts)
    assert_frame_equal(pl.read_parquet(run.path("flow_scores.parquet")), scores, check_exact=True)
    metrics = json.loads(run.path("metrics.json").read_text()) if run.paths("metrics.json") else {}
    assert metrics == measure(flows, scores, truth)
    return findings


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "source.csv"
    simulate_network(1, desktops=6, hours=1).write_csv(path)
    return path


@pytest.mark.parametrize("change", [backwards, one_way, public])
def test_simulated_flows(run_job, tmp_path, source, monkeypatch, change):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(parts, "KEPT_TOGETHER", 1500)
    monkeypatch.setattr(runner, "OVERSIZED", 1)
    log = change(simulate_network(desktops=8, hours=2))
    log.head(100).write_csv(tmp_path / "conn.1.csv")
    log.slice(100).write_csv(tmp_path / "conn.2.csv")
    run = run_job("flow_transfer", source=source, target=tmp_path, partition_rows=len(log) // 5)
    monkeypatch.setattr(channels, "SORTED_TOGETHER", 1000)
    assert len(assert_as_whole(run, tmp_path).alerts)


def test_real_captures_with_names(run_job, shared, tmp_path):
    for capture in ("apt29-day1", "rita-proxy", "simda-dga", "otrf-lsass-06"):
        shutil.copytree(shared / "captures" / capture, tmp_path / capture)
    assert len(
        assert_as_whole(run_job("flow_transfer", target=tmp_path, partition_rows=1500), tmp_path).alerts
    )


def test_a_verdict_on_an_excerpt_keeps_the_whole_counts(run_job, source, monkeypatch):
    monkeypatch.setattr(flow_excerpts, "SAMPLED_FLOWS", 100)
    run = run_job("flow_transfer", target=source, partition_rows=500)
    findings, contacts = (
        load_bundle(run.path(*place))
        for place in (("findings.zip", "07_model_output"), ("target_contacts.zip", "04_feature"))
    )
    sweep = findings.alerts.sort("peers").row(-1, named=True)
    assert np.sum(findings.contacts["alert_id"].eq_missing(sweep["alert_id"]).to_numpy()) < sweep["peers"]
    judged = findings.judged(contacts, pl.DataFrame({"alert_id": [sweep["alert_id"]], "verdict": ["benign"]}))
    assert judged.cleared["flows", "reason"].rows() == [(sweep["flows"], sweep["reason"])]
    assert_frame_equal(judged.alerts, findings.alerts.filter(col("alert_id") != sweep["alert_id"]))


def test_a_period_of_quiet_flows_with_an_allow_list(run_job, tmp_path, monkeypatch):
    """Whole blocks lie outside the period, nothing alerts, and most partitions hold one host."""
    monkeypatch.setattr(reader, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(parts, "KEPT_TOGETHER", 0)
    monkeypatch.setattr(flow_excerpts, "SAMPLED_FLOWS", 0)
    traffic = Traffic(hours=2)
    for host in range(20, 24):
        traffic.desktop(f"10.1.0.{host}", "10.1.0.2")
    traffic.log().write_csv(log := tmp_path / "conn.csv")
    (tmp_path / "known.csv").write_text("port\n123\n9\n")
    given = {"target": log, "since": "2024-01-01T09:00", "allow_list": tmp_path / "known.csv"}
    whole, divided = (run_job("flow_transfer", **given, partition_rows=rows) for rows in (10**6, 20))
    assert whole.stdout.partition("\n  ")[0].endswith(divided.stdout.partition("\n  ")[0][-200:])
    scores = pl.read_parquet(divided.path("flow_scores.parquet"))
    assert scores.equals(pl.read_parquet(whole.path("flow_scores.parquet")))
    assert scores["record"].min() > 0 and not scores["alert"].any()


def test_a_hunt_and_its_memory(run_job, source, tmp_path):
    """The second hunt in a folder also has the first one's history of the flows."""
    simulate_network(1, desktops=6, hours=1).with_columns(col("ts") + 5 * 86400).write_csv(
        tmp_path / "later.csv"
    )
    found = []
    for rows in (10**6, 600):
        for target in (source, tmp_path / "later.csv"):
            run = run_job("hunt", target=target, partition_rows=rows, data_dir=tmp_path / str(rows))
        found.append([run.path(name).read_text() for name in ("incidents.csv", "alerts.csv")])
    assert found[0] == found[1] and "known" in found[0][0]
