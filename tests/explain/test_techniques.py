import csv
from pathlib import Path

import pytest

from crosshunt.explain import techniques
from crosshunt.explain.sentences import EVENT_WORDS
from crosshunt.explain.techniques import candidates, rules
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.hostlogs.names import exec_names

PLATFORMS = {"windows": "Windows", "unix": "Linux", "android": "Android"}


def test_every_rule_agrees_with_mitres_catalogue(shared):
    with (shared / "attack/techniques.csv").open(encoding="utf-8") as file:
        catalogue = {row["id"]: row for row in csv.DictReader(file)}
    for rule in rules():
        known = catalogue[rule.id]
        assert (known["name"], known["status"]) == (rule.name, "active")
        assert rule.tactic in known["tactics"].split("|")
        assert {PLATFORMS[system] for system in rule.systems} <= set(known["platforms"].split("|")), rule.id


def test_mitres_licence_goes_with_the_rules(shared):
    licence = Path(techniques.__file__).with_name("ATTACK-LICENSE.txt").read_text(encoding="utf-8")
    assert licence == (shared / "attack/LICENSE.txt").read_text(encoding="utf-8")
    assert techniques.NOTICE.partition(": ")[2] in licence


def test_rules_have_a_condition_and_name_real_events():
    for rule in rules():
        assert rule.command or rule.path or rule.netflow or rule.events or rule.ports
        assert {event for group in rule.events for event in group.split("|")} <= set(EVENT_WORDS)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"C:\Windows\System32\schtasks.exe /Create /tn a /tr b.exe", ["T1053.005"]),
        (r"C:\Windows\System32\schtasks.exe /Query", []),
        (r"C:\Windows\System32\net.exe user eve secret /add", ["T1136.001"]),
        (r"C:\Windows\System32\net.exe user eve", ["T1087"]),
        (r"C:\Windows\System32\svchost.exe -k netsvcs", []),
        (r"C:\Users\ann\svchost.exe", ["T1036.005"]),
        ("powershell.exe -ExecutionPolicy Bypass -File a.ps1", ["T1059.001"]),
        ("/bin/bash -c 'echo x >> ~/.bashrc'", ["T1546.004", "T1059.004"]),
        ("/usr/bin/cat /etc/shadow", ["T1003.008"]),
    ],
)
def test_commands(command, expected):
    assert [rule.id for rule in candidates({"exec": exec_names(None, command)}, None, [command])] == expected


@pytest.mark.parametrize(
    ("recording", "program", "technique"),
    [
        ("ntdsutil", "ntdsutil.exe", "T1003.003"),
        ("mshta", "mshta.exe", "T1218.005"),
        ("vbs", "wscript.exe", "T1059.005"),
    ],
)
def test_each_real_recording_gets_the_technique_that_it_shows(shared, recording, program, technique):
    target = read_host_logs(next((shared / "hostlogs/sysmon").glob(f"*{recording}*")))
    (row,) = target.processes.filter(target.processes["program"].str.to_lowercase().str.ends_with(program))[
        "behaviour"
    ]
    assert technique in [rule.id for rule in candidates(target.describe(row), "windows")]
