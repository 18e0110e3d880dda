import json
from datetime import datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest
import yaml

from crosshunt import run_rules

STARTS = {"product": "windows", "category": "process_creation"}


def rule(name, condition="selection", source=STARTS, about=(), **selections):
    detection = selections | {"condition": condition}
    return {"title": name, "name": name, "logsource": source, "detection": detection} | dict(about)


def windows(channel, number, second=0, host="one", **fields):
    time = datetime(2024, 1, 5, 10) + timedelta(seconds=second)
    return {"Channel": channel, "Hostname": host, "EventID": number, "TimeCreated": f"{time}"} | fields


def sysmon(number, pid, second=0, **fields):
    own = {"ProcessGuid": f"{{A-{pid}}}", "ProcessId": pid, "Image": r"C:\Windows\System32\tool.exe"}
    return windows("Microsoft-Windows-Sysmon/Operational", number, second, **own | fields)


@pytest.fixture(scope="session")
def make():
    """Builders of a rule's document, of any Windows event, and of Sysmon's."""
    return SimpleNamespace(rule=rule, windows=windows, sysmon=sysmon)


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    """Run rules on events, or on a file. The result's `fired` has each given rule's records."""

    def scan(events, rules=None, **options):
        folder = tmp_path_factory.mktemp("scan")
        if isinstance(log := events, list):
            log = folder / "log.json"
            log.write_text("".join(json.dumps(event) + "\n" for event in events))
        if isinstance(path := rules, list):
            path = folder / "rules.yml"
            path.write_text(yaml.safe_dump_all(rules, sort_keys=False))
        run = run_rules(log, path, **options)
        given, found = run.coverage().filter(~pl.col("builtin")), run.detections()
        run.status = dict(given["title", "status"].rows())
        run.fired = {title: sorted(found.filter(title=title)["record"]) for title in given["title"]}
        return run

    return scan
