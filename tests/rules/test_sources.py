import random
from base64 import b64encode

import polars as pl
import pytest

from crosshunt.readers.hostlogs.names import decoded_text
from crosshunt.rules.sources import with_decoded

WHOAMI, CMD = r"C:\Windows\System32\whoami.exe", r"C:\Windows\System32\cmd.exe"
HASH = "ab" * 32


@pytest.fixture(params=["sysmon", "4688", "edr"])
def log(request, make, tmp_path):
    """The same two starts in each format. The second alone names its parent's program."""
    if request.param == "sysmon":
        return [
            make.sysmon(1, 1, Image=CMD, CommandLine="cmd"),
            make.sysmon(1, 2, 1, Image=WHOAMI, CommandLine="whoami /all", ParentImage=CMD),
        ]
    if request.param == "4688":  # older Windows gives the parent's pid alone
        starts = [("0x1", CMD, "cmd", "0x9"), ("0x2", WHOAMI, "whoami /all", "0x1")]
        names = ("NewProcessId", "NewProcessName", "CommandLine", "ProcessId")
        return [
            make.windows("Security", 4688, second, **dict(zip(names, start, strict=True)))
            for second, start in enumerate(starts)
        ]
    (path := tmp_path / "edr.csv").write_text(
        "time,host,pid,program,command_line,parent_program\n"
        f"2024-01-05 10:00:00,one,1,{CMD},cmd,\n2024-01-05 10:00:01,one,2,{WHOAMI},whoami /all,{CMD}\n"
    )
    return path


def test_one_rule_reads_every_format_and_no_missing_field_fires_one(make, scan, log):
    any_start = {"Image|endswith": ".exe"}
    rules = [
        make.rule("child", selection={"CommandLine|contains": "/all", "ParentImage|endswith": r"\cmd.exe"}),
        make.rule("odd parent", "a and not b", a=any_start, b={"ParentImage|endswith": r"\explorer.exe"}),
        make.rule("renamed", "a and not b", a=any_start, b={"OriginalFileName": "cmd.exe"}),
        make.rule("negation", "not b", b={"Unheard": "of"}),
        make.rule("needs it", selection={"Company": "Acme"}),
        make.rule(
            "linux", source={"product": "linux", "category": "process_creation"}, selection={"Image": "*"}
        ),
    ]
    run = scan(log, rules)
    assert {title: records for title, records in run.fired.items() if records} == {
        "child": [1],
        "odd parent": [1],
    }
    assert list(run.status.values()) == ["ran"] * 2 + ["field absent"] * 3 + ["log source absent"]


def test_an_exclusion_by_a_field_that_the_event_never_has_excludes_nothing(make, scan):
    source = {"product": "windows", "category": "registry_event"}
    rules = [make.rule("r", "a and not b", source, a={"TargetObject|contains": "Run"}, b={"Details": "x"})]
    events = [
        make.sysmon(12, 1, TargetObject=r"HKLM\Run"),
        make.sysmon(13, 1, TargetObject="Run", Details="x"),
    ]
    assert scan(events, rules).fired == {"r": [0]}


def test_audit_records_match_as_starts_and_as_they_are(make, scan, tmp_path):
    stamp = "msg=audit(1704448800.000:7):"
    (log := tmp_path / "audit.log").write_text(
        f"type=SYSCALL {stamp} arch=c000003e syscall=59 success=yes exit=0 ppid=1 pid=2 uid=0 "
        'comm="cat" exe="/usr/bin/cat"\n'
        f'type=EXECVE {stamp} argc=2 a0="cat" a1={b"/etc/my secret".hex().upper()}\n'
    )
    starts, audit = {"category": "process_creation"}, {"product": "linux", "service": "auditd"}
    start = {"Image|endswith": "/cat", "CommandLine|contains": "my secret"}
    rules = [
        make.rule("start", source=starts | {"product": "linux"}, selection=start),
        make.rule("windows", source=starts | {"product": "windows"}, selection=start),
        make.rule("record", source=audit, selection={"type": "EXECVE", "a1|endswith": "my secret"}),
    ]
    run = scan(log, rules)
    assert [len(records) for records in run.fired.values()] == [1, 0, 1]
    assert (
        run.detections()["process_id"].unique().to_list() == run.behaviours.processes["process_id"].to_list()
    )


def test_an_edrs_connections_files_and_bare_hashes_match(make, scan, tmp_path):
    (log := tmp_path / "defender.csv").write_text(
        "Timestamp,DeviceName,ActionType,InitiatingProcessId,InitiatingProcessFolderPath,"
        "InitiatingProcessFileName,RemoteIP,RemotePort,FolderPath,FileName,SHA256\n"
        f"2024-01-05T10:00:00Z,one,ConnectionSuccess,2,{CMD},cmd.exe,203.0.113.7,4444,,,\n"
        f"2024-01-05T10:00:01Z,one,FileCreated,2,{CMD},cmd.exe,,,C:\\Temp\\a.dll,a.dll,{HASH}\n"
    )
    selections = {
        "network_connection": {"Initiated": "true", "DestinationPort": 4444, "Image|endswith": r"\cmd.exe"},
        "file_event": {"TargetFilename|endswith": r"\Temp\a.dll", "Hashes|contains": f"SHA256={HASH}"},
    }
    rules = [
        make.rule(name, source={"product": "windows", "category": name}, selection=selection)
        for name, selection in selections.items()
    ]
    assert scan(log, rules).fired == {"network_connection": [0], "file_event": [1]}


def test_no_encoded_text_is_passed_over():
    draw, letters = random.Random(0), [chr(code) for code in range(32, 127)]
    texts = ["".join(draw.choices(letters, k=draw.randint(1, 40))) for _ in range(500)]
    commands = [
        f"x{draw.choice(' =(/')}{b64encode(text.encode(draw.choice(['ascii', 'utf-16-le']))).decode()}"
        for text in texts
    ]
    expected = ["\n".join(filter(None, [command, decoded_text(command)])) for command in commands]
    assert sum("\n" in text for text in expected) > 200
    assert with_decoded(pl.Series([*commands, None])).to_list() == [*expected, None]


def test_a_program_with_no_path_belongs_to_the_system_of_its_host(make, scan, tmp_path):
    rows = [
        ("bsd", "/bin/sh"),
        ("bsd", "wget"),
        ("mac", "/sbin/launchd"),
        ("mac", "wget"),
        ("pc", "wget.exe"),
    ]
    lines = [f"2024-01-05 10:00:00,{host},{pid},{program}" for pid, (host, program) in enumerate(rows, 1)]
    (log := tmp_path / "edr.csv").write_text("\n".join(["time,host,pid,program", *lines, ""]))
    rules = [
        make.rule(
            name, source={"product": name, "category": "process_creation"}, selection={"Image": "*wget*"}
        )
        for name in ("windows", "linux", "macos")
    ]
    assert scan(log, rules).fired == {"windows": [4], "linux": [1], "macos": [3]}
