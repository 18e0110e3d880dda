import json

import polars as pl
import pytest

from crosshunt import run_rules
from crosshunt.explain.techniques import Candidates

SYSMON, POWERSHELL = "Microsoft-Windows-Sysmon/Operational", "Microsoft-Windows-PowerShell/Operational"
DEFENDER = "Microsoft-Windows-Windows Defender/Operational"
REPLICATE = "{1131f6ad-9c07-11d1-f79f-00c04fc2dcd2}"
TASK = "<Exec><Command>cmd.exe</Command><Arguments>/c payload</Arguments></Exec>"
# An event, a word that its act must have, and the technique that it suggests.
EVENTS = [
    ("System", 7045, {"ServiceName": "a", "ImagePath": "cmd /c payload"}, "payload", "T1543.003"),
    ("Security", 4697, {"ServiceName": "a", "ServiceFileName": "payload.exe"}, "payload", "T1543.003"),
    ("Security", 4698, {"TaskName": r"\a", "TaskContent": TASK}, "cmd.exe /c payload", "T1053.005"),
    (POWERSHELL, 4104, {"ScriptBlockText": "Invoke-Mimikatz"}, "mimikatz", "T1003"),
    ("Security", 4624, {"LogonType": 10, "TargetUserName": "eve"}, "remote desktop", "T1021.001"),
    ("Security", 4625, {"LogonType": 3, "TargetUserName": "eve"}, "over the network", None),
    ("Security", 4662, {"Properties": REPLICATE}, "replicat", "T1003.006"),
    ("Security", 4720, {"TargetUserName": "eve"}, "created", "T1136"),
    ("Security", 4732, {"TargetUserName": "Admins", "TargetSid": "S-1-5-32-544"}, "added", "T1098"),
    ("Security", 1102, {}, "security", "T1070.001"),
    (DEFENDER, 1116, {"Threat Name": "HackTool:Win32/Kiwi"}, "kiwi", "T1204"),
    (SYSMON, 6, {"ImageLoaded": r"C:\Temp\hide.sys", "Signed": "false"}, "hide.sys", "T1014"),
    (SYSMON, 20, {"Name": "a", "Destination": "payload.exe"}, "payload", "T1546.003"),
]


def event(channel, number, second=0, host="one", **fields):
    time = f"2024-01-05T10:00:{second:02}Z"
    return {"Channel": channel, "EventID": number, "Hostname": host, "TimeCreated": time} | fields


def read(path, events):
    path.write_text("\n".join(map(json.dumps, events)))
    return run_rules(path)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    events = [
        event(channel, number, host=f"host{at}", SubjectUserName="eve", **fields)
        for at, (channel, number, fields, _, _) in enumerate(EVENTS)
    ]
    return read(tmp_path_factory.mktemp("channels") / "log.json", events).behaviours


@pytest.mark.parametrize("at", range(len(EVENTS)), ids=[str(number) for _, number, *_ in EVENTS])
def test_an_event_with_no_process_is_a_finding_of_its_host_and_user(target, at):
    ((user, row),) = target.processes.filter(host=f"host{at}")["user", "behaviour"].rows()
    *_, word, technique = EVENTS[at]
    assert user == "eve"
    assert word in " ".join(target.describe(row)["act"]).lower()
    (candidates,) = Candidates(target).of([row], [target.describe(row)])
    assert technique in [None, *(candidate.id for candidate in candidates)]


def test_a_script_is_joined_from_its_parts_and_goes_to_its_process(tmp_path):
    start = event(SYSMON, 1, ProcessGuid="{A}", ProcessId=7, Image=r"C:\Windows\powershell.exe")
    script = {"ScriptBlockId": "a", "MessageTotal": 2, "ExecutionProcessID": 7}
    parts = [
        event(POWERSHELL, 4104, 5, MessageNumber=number, ScriptBlockText=text, **script)
        for number, text in ((2, "katz -Dump"), (1, "Invoke-Mimi"))
    ]
    run = read(tmp_path / "log.json", [start, *parts])
    assert run.behaviours.processes["process_id"].to_list() == ["{A}"]
    assert "invoke-mimikatz -dump" in " ".join(run.behaviours.describe(0)["act"]).lower()
    assert run.detections().filter(techniques="T1003")["process_id"].to_list() == ["{A}"]


def test_routine_events_are_skipped_and_counted_and_a_silent_host_is_named(tmp_path):
    events = [event("Security", 1102), event("Security", 4662, Properties=REPLICATE, SubjectUserName="DC2$")]
    run = read(tmp_path / "log.json", events + [event("Application", 9, host="quiet")] * 2)
    assert len(run.behaviours.processes) == 1
    assert sorted(run.scan.skipped.rows()) == [("one", "security", 4662, 1), ("quiet", "application", 9, 2)]
    assert "quiet" in run.behaviours.notices[-1]


def test_one_source_that_fails_as_many_accounts_is_password_spraying(tmp_path):
    failures = [
        event(
            "Security", 4625, at, LogonType=3, TargetUserName=f"user{at % count}", IpAddress=f"10.0.0.{count}"
        )
        for count in (4, 5)
        for at in range(8)
    ]
    matches = read(tmp_path / "log.json", failures).behaviours.matches
    assert "10.0.0.5" in matches.filter(pl.col("techniques").list.contains("T1110.003"))["fields"].item()
