import json

import polars as pl
import pytest
import yaml

from crosshunt import TransferRanker
from crosshunt.readers.hostlogs import batches, tracking
from crosshunt.rules import scan as scanning
from crosshunt.rules import spill
from crosshunt.rules.evidence import rule_signal

ABOUT = {"level": "high", "author": "Ann <b>", "tags": ["attack.t1003.001"], "falsepositives": ["Backups"]}


def test_small_batches_and_matches_on_disk_give_the_same_detections(
    shared, make, scan, tmp_path, monkeypatch
):
    log = next((shared / "hostlogs/sysmon").glob("*mshta*"))
    rules = [make.rule("any", source={"product": "windows"}, selection={"EventID|gte": 0})]
    whole = scan(log, rules).detections().sort(pl.all())
    monkeypatch.setattr(batches, "BLOCK_BYTES", 1 << 18)
    monkeypatch.setattr(tracking, "SMALLEST_BATCH", 1)
    monkeypatch.setattr(scanning, "_FEW_OF_A_KIND", 20)
    monkeypatch.setattr(scanning, "_MOST_WAITING", 30)
    monkeypatch.setattr(spill, "ROWS_IN_MEMORY", 50)
    run = scan(log, rules, cache_dir=tmp_path)
    assert list(tmp_path.rglob("*.parquet"))
    assert run.detections().sort(pl.all()).equals(whole)
    assert whole["process_id"].is_in(run.behaviours.processes["process_id"].implode()).all()


def test_a_rule_that_fires_on_every_host_each_morning_sinks(make, scan):
    hours = [(host, 24 * day + hour) for host in "abcde" for day in range(5) for hour in range(24)]
    commands = ["backup" if hour % 24 == 0 else "idle" for _, hour in hours]
    commands[30], commands[31] = "medium", "low"
    events = [
        make.sysmon(1, pid, 3600 * hour, host=host, CommandLine=f"tool {command}")
        for pid, ((host, hour), command) in enumerate(zip(hours, commands, strict=True))
    ]
    levels = {"backup": "high", "medium": "medium", "low": "low"}
    rules = [
        make.rule(name, about={"level": levels[name]}, selection={"CommandLine|endswith": name})
        for name in levels
    ]
    target = scan(events, rules).behaviours
    of = {command.split()[1]: row for command, row in target.processes["command_line", "behaviour"].rows()}
    signal = rule_signal(target)
    assert signal[of["medium"]] > signal[of["low"]] > signal[of["backup"]] > signal[of["idle"]] == 0
    score = TransferRanker().fit(None, None, target).evidence(target)["score"]
    assert score[of["medium"]] > score[of["low"]] > score[of["backup"]]


@pytest.fixture(scope="module")
def job(make, run_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    hashes = [f"MD5={pid:032X},SHA256={pid:064X}" for pid in range(40)]
    events = [
        make.sysmon(1, pid, pid, CommandLine=f"tool {'x' * pid}", Hashes=hashes[pid]) for pid in range(40)
    ]
    events.append(make.windows("Application", 7, host="two", Text="=odd"))
    events.append(make.windows("Application", 8, host="silent"))
    (folder / "log.json").write_text("\n".join(map(json.dumps, events)))
    rules = [
        make.rule("=Dumps", about=ABOUT, selection={"CommandLine": "tool xxx"}),
        make.rule("odd", source={"product": "windows", "service": "application"}, selection={"Text": "=odd"}),
        make.rule("no field", selection={"Company": "Acme"}),
        make.rule("no source", source={"category": "proxy"}, selection={"c-uri": "x"}),
        make.rule("broken", "nothing", selection={"Image": "x"}),
    ]
    (folder / "rules.yml").write_text(yaml.dump_all(rules))
    (folder / "intel.txt").write_text(f"{17:032x}\n")
    files = {"target": "log.json", "rules": "rules.yml", "intel": "intel.txt"}
    return run_job("transfer_p3", **{name: folder / file for name, file in files.items()})


def test_the_job_lists_every_match(job):
    found = pl.read_csv(job.path("detections.csv"))
    assert " ".join(found.columns) == "time host rule_id title level techniques process_id file record"
    rows = sorted(found["title", "host", "level", "record"].rows())
    assert rows == [("'=Dumps", "one", "high", 3), ("odd", "two", "medium", 40)]
    assert set(found["process_id"]) <= set(pl.read_csv(job.path("ranking.csv"))["process_id"][:3])


def test_the_report_counts_rules_and_names_what_gave_nothing(job):
    report = job.path("report.html").read_text(encoding="utf-8")
    assert "Of the given 5 rules, 2 ran and 2 matched." in report
    assert "The logs lack the log source of 1 and a field of 1. 1 could not be parsed." in report
    assert "all their events were skipped: silent" in report
    assert "Ann <b>" not in report


def test_a_match_explains_its_finding(job):
    (finding,) = pl.read_csv(job.path("explanations.csv")).filter(process_id="{A-3}").to_dicts()
    assert "Dumps (high, by Ann <b>)" in finding["rules"]
    assert finding["techniques"].startswith("T1003.001 LSASS Memory")


def test_a_hash_on_the_list_of_indicators_puts_its_process_first(job):
    first = pl.read_csv(job.path("explanations.csv")).row(0, named=True)
    assert first["process_id"] == "{A-17}"
    assert f"{17:032x}, from your list of indicators" in first["evidence"]
