"""The job `hunt`, through `crosshunt hunt`."""

import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from crosshunt.commands import commands
from crosshunt.simulate.flows import Traffic, simulate_network
from crosshunt.simulate.hostlogs import write_sysmon
from crosshunt.simulate.hosts import simulate_host, write_adapt

COLUMNS = "incident_id,rank,score,status,hosts,first_seen,last_seen,processes,flows,techniques,summary"
RESULTS = {"incidents.csv", "timeline.jsonl", "ecs.jsonl", "navigator.json", "report.html", "run.json"}
RESULTS |= {"ranking.csv", "alerts.csv", "detections.csv", "rules.csv"}
HOST, PEER = "10.0.0.5", "203.0.113.9"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, run_job):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kedro.framework.project.configure_project", lambda _: None)  # `run_job` has done it
    Path("logs").mkdir()


def hunt(*arguments, status=0):
    result = CliRunner().invoke(commands, ["hunt", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr if status == 1 else result.stdout


def newest(name):
    return max(Path("data/08_reporting/hunt", name).glob(f"*/{name}"))


def lines(name):
    return [json.loads(line) for line in newest(name).read_text().splitlines()]


def beacon():
    traffic = Traffic()
    traffic.beacon(HOST, PEER, 4444)
    return traffic.log().drop("label", "detailed-label")


def test_one_hunt_reads_both_families_and_exports_both():
    attacks = write_sysmon(Path("logs/sysmon.json"), processes=200, attack=True)
    beacon().write_csv("logs/conn.csv")
    Path("logs/notes.txt").write_text("Collected on Monday.")
    printed = hunt("logs")
    incidents = pl.read_csv(newest("incidents.csv"))
    assert ",".join(incidents.columns) == COLUMNS
    assert incidents["score"].is_sorted(descending=True)
    assert incidents["incident_id"][0] in printed
    assert str(newest("report.html")) in printed
    assert (printed.count("notes.txt"), printed.count("conn.csv")) == (1, 0)

    steps = lines("timeline.jsonl")
    assert set(attacks) & {step.get("process_id") for step in steps}
    for step in steps:
        assert step["message"] and step["timestamp_desc"]
        assert round(datetime.fromisoformat(step["datetime"]).timestamp() * 1e6) == step["timestamp"]
    documents = lines("ecs.jsonl")
    assert {one["crosshunt"]["incident"]["id"] for one in documents} == set(incidents["incident_id"])
    (flow,) = (one for one in documents if one["event"]["category"] == ["network"])
    assert (flow["source"]["ip"], flow["destination"]["ip"], flow["destination"]["port"]) == (
        HOST,
        PEER,
        4444,
    )
    layer = {one["techniqueID"] for one in json.loads(newest("navigator.json").read_text())["techniques"]}
    assert layer == set(" ".join(incidents["techniques"].drop_nulls()).split()) >= {"T1071"}


def test_from_cron_only_news_is_printed_and_has_its_own_status():
    beacon().write_csv("logs/conn.csv")
    assert PEER in hunt("logs", "--only-new", "--exit-code", status=3)
    assert hunt("logs", "--only-new", "--exit-code") == ""
    assert pl.read_csv(newest("incidents.csv"))["status"].to_list() == ["known"]
    before = Path("data/memory.zip").read_bytes()
    assert "(1 new)" in hunt("logs", "--no-memory")
    assert Path("data/memory.zip").read_bytes() == before


def test_a_run_that_fails_before_its_report_calls_nothing_known(monkeypatch):
    beacon().write_csv("logs/conn.csv")
    with monkeypatch.context() as patched:
        patched.setattr("crosshunt.reports.frame.Report.to_html", lambda _: Path("/dev/full/x").read_text())
        hunt("logs", status=1)
    assert "(1 new)" in hunt("logs")


def test_a_verdict_clears_an_incident_for_good():
    beacon().write_csv("logs/conn.csv")
    Path("given.csv").write_text(f"behaviour_id,verdict\nflow:{HOST}>{PEER}:4444/tcp,benign\n")
    assert hunt("logs", "--verdicts", "given.csv").startswith("No incident")
    assert hunt("logs").startswith("No incident")


@pytest.mark.parametrize("kind", ["no files", "an empty file", "a header", "another period"])
def test_an_empty_period_is_no_error_and_has_its_files(kind):
    if kind == "an empty file":
        Path("logs/conn.log").touch()
    elif kind != "no files":
        beacon().head(100 * (kind != "a header")).write_csv("logs/conn.csv")
    if kind == "another period":
        write_sysmon(Path("logs/sysmon.json"), processes=20)
    assert hunt("logs", "--since", "2030-01-01", "--only-new", "--exit-code") == ""
    assert {path.name for path in Path("data/08_reporting/hunt").glob("*/*/*")} == RESULTS
    assert newest("incidents.csv").read_text().strip() == COLUMNS


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["logs"], "found no log"),
        (["gone"], "no such file"),
        (["logs", "gone"], "No such file"),
        (["logs", "--params", "column_map.tme=x"], "Did you mean 'time'"),
        (["logs", "--home-networks", "10.0.0"], "home_networks"),
    ],
)
def test_a_mistake_ends_in_one_line(arguments, words):
    Path("logs/notes.txt").write_text("Collected on Monday.")
    error = hunt(*arguments, status=1)
    assert (words in error, error.count("\n")) == (True, 1)


def test_several_paths_with_any_names_and_columns_of_ones_own():
    names = {"ts": "moment", "id.orig_h": "asker", "id.resp_h": "asked"}
    beacon().rename(names).write_csv(flows := Path("a,b=${c}.csv"))
    write_adapt(*simulate_host(0, 200), Path("logs"))
    mapped = "column_map.time=moment,column_map.src_ip=asker,column_map.dst_ip=asked"
    assert PEER in hunt(flows, "--params", mapped)
    assert " processes and " in hunt("logs", flows, "--params", mapped).splitlines()[0]


def test_a_source_and_a_saved_model_teach_their_own_family(run_job):
    simulate_network(0, desktops=3, hours=1).write_csv("source.csv")
    (traffic := Traffic()).port_scan(HOST, PEER)
    traffic.log().drop("label", "detailed-label").write_csv("logs/conn.csv")
    model = run_job("flow_transfer", source="source.csv", target="logs").path("model.zip", "06_models")
    threats = [
        pl.read_csv(run_job("hunt", target="logs", **teacher).path("alerts.csv"))["threat"][0]
        for teacher in ({"source": "source.csv"}, {"model_path": model})
    ]
    assert threats == ["PortScan"] * 2


@pytest.mark.parametrize(
    ("family", "unused"),
    [
        ("flows", ["crosshunt.rules.scan", "crosshunt.detectors.prior"]),
        ("hosts", ["crosshunt.readers.flows.logs", "numba"]),
    ],
)
def test_a_hunt_imports_nothing_that_cannot_change_its_result(family, unused):
    if family == "flows":
        beacon().write_csv("logs/conn.csv")
    else:
        write_sysmon(Path("logs/sysmon.json"), processes=50, attack=True)
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    code += "from crosshunt.__main__ import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "hunt", "logs"], capture_output=True, text=True, check=True
    )
    heavy = {"torch", "lightgbm", "sklearn", "plotly", "sigma", "pyspark", *unused}
    assert heavy.isdisjoint(done.stdout.splitlines()[-1].split())


def test_one_real_infection_of_two_hosts_is_one_incident_that_is_new_once(shared):
    found = []
    for day in (2, 3):
        hunt(
            shared / "captures/trickbot-week", "--since", f"2018-11-0{day}", "--until", f"2018-11-0{day + 1}"
        )
        found += pl.read_csv(newest("incidents.csv")).select("incident_id", "status").rows()
    assert found == [(found[0][0], status) for status in ("new", "changed")]


def test_a_real_payload_its_dump_and_its_upload_are_the_first_incident(shared):
    recording = shared / "hostlogs/otrf/metasploit_outflank-dumpert_lsass_memory_dump.zip"
    printed = hunt(
        shared / "captures/otrf-lsass-06", recording, "--home-networks", "192.168.56.0/24", "--top", 1
    )
    places = [printed.index(words) for words in ("winx64_payload.exe", "sent 26 MB", "Outflank-Dumpert.exe")]
    assert places == sorted(places)
    assert "13 h 54 min" in printed


def test_a_real_psexecs_caller_and_callee_are_one_incident(shared):
    hunt(shared / "hostlogs/otrf/empire_psexec_dcerpc_tcp_svcctl.zip")
    truth = pl.read_csv(shared / "hostlogs/otrf-truth.csv")
    attacks = truth.filter(recording="empire_psexec_dcerpc_tcp_svcctl.zip", label="attack")["process_id"]
    first = [step for step in lines("timeline.jsonl") if step["incident_rank"] == 1]
    assert len({step["hostname"] for step in first if step.get("process_id") in attacks}) == 2
