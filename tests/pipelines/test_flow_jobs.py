import json
import shutil

import polars as pl
import pytest
from sklearn.metrics import f1_score

from crosshunt.readers.flows.logs import read_flows
from crosshunt.simulate.flows import Traffic, simulate_network


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    simulate_network(0, desktops=6, hours=2).write_csv(folder / "source.csv")
    simulate_network(1, "192.168.7", desktops=6, hours=2).write_csv(folder / "target.csv")
    return {role: folder / f"{role}.csv" for role in ("source", "target")}


@pytest.fixture(scope="module")
def trained(run_job, logs):
    return run_job("flow_transfer", **logs, shots=20)


def scores(run):
    return pl.read_parquet(run.path("flow_scores.parquet"))


def alerts(run):
    return pl.read_csv(run.path("alerts.csv"))


def metrics(run):
    return json.loads(run.path("metrics.json").read_text())


def test_every_job_runs_on_its_defaults_in_one_folder(run_job, tmp_path, logs):
    windows = run_job("flow_windows", data_dir=tmp_path)
    assert "simulated" in windows.stdout and not list(tmp_path.glob(".unfinished*"))
    runs = [run_job(job, data_dir=tmp_path) for job in ("flow_transfer", "score_flows")]
    assert all("simulated data" in run.path("report.html").read_text() for run in runs)
    assert scores(runs[0]).equals(scores(runs[1])) and metrics(runs[0])["macro_f1"] > 0.95
    assert pl.read_parquet(windows.path("windows.parquet"))["flows"].sum() == len(scores(runs[0]))
    refused = run_job("score_flows", target=logs["target"], data_dir=tmp_path, fails=True)
    assert "flow_transfer" in refused.stderr


def test_metrics_leave_out_the_shots(trained, logs):
    rows = scores(trained).with_columns(pl.read_csv(logs["target"])["label"] == "Malicious")
    assert rows["trained_on"].sum() >= 20 and alerts(trained)["flows"].sum() == rows["alert"].sum()
    rest = rows.filter(~pl.col("trained_on"))
    assert metrics(trained)["flows"] == len(rest)
    assert metrics(trained)["macro_f1"] == pytest.approx(
        f1_score(rest["label"], rest["alert"], average="macro")
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_targets_labels_do_not_change_its_scores(run_job, logs, tmp_path, preset):
    pl.read_csv(logs["target"]).drop("label", "detailed-label").write_csv(tmp_path / "target.csv")
    labelled = run_job("flow_transfer", **logs, preset=preset)
    bare = run_job("flow_transfer", source=logs["source"], target=tmp_path, preset=preset)
    assert scores(labelled).equals(scores(bare)) and not bare.paths("metrics.json")


def test_a_saved_model_and_a_resumed_run_score_alike(run_job, trained, logs):
    again = run_job("score_flows", target=logs["target"], model_path=trained.path("model.zip", "06_models"))
    assert scores(again)["score"].equals(scores(trained)["score"])
    node = "--from-nodes=flow_transfer.train_detector"
    resumed = run_job("flow_transfer", node, **logs, shots=20, data_dir=trained.data_dir)
    assert pl.read_parquet(resumed.paths("flow_scores.parquet")[0]).equals(scores(resumed))


def test_a_source_alone_is_scored_but_not_measured(run_job, logs):
    run = run_job("flow_transfer", source=logs["source"])
    assert scores(run)["trained_on"].all() and not run.paths("metrics.json")


def test_the_allow_list_silences_and_is_counted(run_job, logs, tmp_path):
    before = alerts(run_job("flow_transfer", target=logs["target"]))
    beacon = before.filter(behaviour="beaconing").row(0, named=True)
    rules = f"Host;Peer;Port;Note\n192.168.7.0/24;{beacon['peer']};400-500;<b>backup</b>\n10.9.9.9;;;unused\n"
    (tmp_path / "known.csv").write_text(rules)
    run = run_job("flow_transfer", target=logs["target"], allow_list=tmp_path / "known.csv")
    assert alerts(run).equals(before.filter(pl.col("behaviour") != "beaconing"))
    assert scores(run)["silenced"].sum() == beacon["flows"]
    page = run.path("report.html").read_text()
    assert (
        f"silenced {beacon['flows']} flows" in page and "<b>backup" not in page and "needs no labels" in page
    )


def test_one_flow_and_one_malformed_row(run_job, tmp_path):
    (tmp_path / "a.csv").write_text("time,src_ip,dst_ip\n5,10.0.0.1,10.0.0.2\n6,=cmd,10.0.0.2\n")
    run = run_job("flow_transfer", target=tmp_path)
    assert alerts(run).is_empty() and len(scores(run)) == 1
    assert pl.read_csv(run.path("malformed.csv"))["file", "line"].rows() == [("a.csv", 3)]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"home_networks": "10.0.0.0/33"}, "home_networks"),
        ({"shots": 10**6}, "labelled units"),
        ({"since": "2030-01-01"}, "since"),
        ({"column_map.scr_ip": "x"}, "src_ip"),
    ],
)
def test_mistakes_end_in_one_line(run_job, logs, parameters, cause):
    assert cause in run_job("flow_transfer", target=logs["target"], fails=True, **parameters).stderr


def test_the_dashboard_draws(trained, browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(trained.path("report.html").as_uri())
    page.wait_for_selector("#triage article > div")
    assert not errors and page.locator(".bars .track i").count() > 20
    assert trained.path("report.html").stat().st_size < 2_000_000
    assert alerts(trained)["reason"][0] in page.inner_text("main")


def test_transfer_from_stratosphere_to_iot23(run_job, shared):
    found = metrics(
        run_job("flow_transfer", source=shared / "flows/stratosphere", target=shared / "flows/iot23")
    )
    assert found["macro_f1"] > 0.85 and found["units"]["macro_f1"] > 0.85
    assert found["tcp_rule"]["macro_f1"] == pytest.approx(0.90, abs=0.01)


def test_a_beacon_and_a_scan_stand_out_on_a_public_server(run_job, shared, tmp_path):
    day = shutil.copytree(shared / "flows/formats/zeek/rita-2024-04-19", tmp_path / "day")
    flows = read_flows(day)[0].to_frame()
    server = flows.filter("dst_local")["dst_ip"].mode()[0]
    traffic = Traffic(start=flows["time"].min().timestamp(), hours=24)
    traffic.beacon(server, "203.0.113.5", period=600, jitter=0.4)
    traffic.port_scan(server, "203.0.113.6", ports=100)
    traffic.log().write_csv(day / "conn.log")
    assert {"203.0.113.5", "203.0.113.6"} <= set(alerts(run_job("flow_transfer", target=day))["peer"][:3])
