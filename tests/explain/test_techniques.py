import csv
from pathlib import Path

import polars as pl
import pytest

from crosshunt.explain import techniques
from crosshunt.explain.techniques import Candidates, known_techniques
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.hostlogs.names import exec_names
from crosshunt.records.behaviours import Behaviours
from crosshunt.rules.loading import builtin_rules
from crosshunt.rules.reading import read_hosts


def suggested(target, row):
    return [candidate.id for candidate in Candidates(target).of([row], [target.describe(row)])[0]]


def named(**views):
    pairs = [(0, view, name) for view, names in views.items() for name in names]
    pairs = pl.DataFrame(pairs, {"process": pl.UInt32, "view": pl.String, "name": pl.String}, orient="row")
    return Behaviours.from_pairs(pl.DataFrame({"process_id": ["a"]}), pairs)


def test_every_rule_agrees_with_mitres_catalogue(shared):
    with (shared / "attack/techniques.csv").open(encoding="utf-8") as file:
        catalogue = {row["id"]: row for row in csv.DictReader(file)}
    assert {technique for rule in builtin_rules() for technique in rule.techniques} <= set(known_techniques())
    for technique, (name, tactic) in known_techniques().items():
        assert (catalogue[technique]["name"], catalogue[technique]["status"]) == (name, "active")
        assert tactic in catalogue[technique]["tactics"].split("|")


def test_mitres_licence_goes_with_the_rules(shared):
    licence = Path(techniques.__file__).with_name("ATTACK-LICENSE.txt").read_text(encoding="utf-8")
    assert licence == (shared / "attack/LICENSE.txt").read_text(encoding="utf-8")
    assert techniques.NOTICE.partition(": ")[2] in licence


@pytest.mark.parametrize(
    ("views", "expected"),
    [
        ({"event": ["EVENT_WRITE", "EVENT_UNLINK"]}, ["T1070.004"]),
        ({"netflow": ["10.0.0.22", "443"]}, ["T1071.001"]),
        ({"netflow": list(map(str, range(1000, 1050)))}, ["T1046"]),
        ({"exec": ["sh"], "parent": ["nginx"]}, ["T1505.003", "T1059.004"]),
        ({"exec": ["/system/bin/sh"], "parent": ["com.android.mms"]}, ["T1623.001"]),
    ],
)
def test_names_without_events_give_candidates(views, expected):
    assert suggested(named(**views), 0) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"C:\Windows\System32\schtasks.exe /Create /tn a /tr b.exe", ["T1053.005"]),
        (r"C:\Windows\System32\schtasks.exe /Query", []),
        (r"C:\Windows\System32\net.exe user eve secret /add", ["T1136.001"]),
        (r"C:\Windows\System32\net.exe user eve", ["T1087.001"]),
        (r"C:\Windows\System32\svchost.exe -k netsvcs", []),
        (r"C:\Users\ann\svchost.exe", ["T1036.005"]),
        ("powershell.exe -ExecutionPolicy Bypass -File a.ps1", ["T1059.001"]),
        ("/bin/bash -c 'echo x >> ~/.bashrc'", ["T1546.004", "T1059.004"]),
        ("/usr/bin/cat /etc/shadow", ["T1003.008"]),
    ],
)
def test_commands(command, expected):
    assert suggested(named(exec=exec_names(None, command)), 0) == expected


@pytest.mark.parametrize(
    ("recording", "program", "technique"),
    [
        ("ntdsutil", "ntdsutil.exe", "T1003.003"),
        ("mshta", "mshta.exe", "T1218.005"),
        ("vbs", "wscript.exe", "T1059.005"),
    ],
)
@pytest.mark.parametrize("read", [read_hosts, read_host_logs])
def test_each_real_recording_gets_the_technique_that_it_shows(shared, read, recording, program, technique):
    target = read(next((shared / "hostlogs/sysmon").glob(f"*{recording}*")))
    (row,) = target.processes.filter(target.processes["program"].str.to_lowercase().str.ends_with(program))[
        "behaviour"
    ]
    assert technique in suggested(target, row)
