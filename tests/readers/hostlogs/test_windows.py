import gzip
import json
import random
import re

import polars as pl
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.hostlogs import batches, read_host_logs, tracking
from crosshunt.readers.text import files
from crosshunt.simulate.hostlogs import write_sysmon

SYSMON = "Microsoft-Windows-Sysmon/Operational"
CMD, EXPLORER = r"C:\Windows\System32\cmd.exe", r"C:\Windows\explorer.exe"


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def sysmon(number, guid="{A-1}", host="one", time="2024-01-05 10:00:00.000", **fields):
    return {
        "Channel": SYSMON,
        "Hostname": host,
        "EventID": number,
        "UtcTime": time,
        "ProcessGuid": guid,
        "Image": CMD,
    } | fields


def security(number, second, host="one", **fields):
    return {
        "Channel": "Security",
        "Hostname": host,
        "EventID": number,
        "TimeCreated": f"2024-01-05T10:00:{second:02}Z",
    } | fields


def start(second, pid, program, parent_pid, **fields):
    return security(
        4688, second, NewProcessId=hex(pid), NewProcessName=program, ProcessId=hex(parent_pid), **fields
    )


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    path = tmp_path_factory.mktemp("office") / "sysmon.json"
    write_sysmon(path, 250, hosts=2, attack=True)
    return path, [json.loads(line) for line in path.read_text().splitlines()], read_host_logs(path)


def test_real_recordings_give_one_process_for_each_guid(shared):
    for path in (shared / "hostlogs/sysmon").iterdir():
        expected = {}
        with gzip.open(path) as lines:
            for record, event in enumerate(map(json.loads, lines)):
                if event["Channel"] == SYSMON:
                    guid = event.get("ProcessGuid") or event["SourceProcessGUID"]
                    expected.setdefault(guid, []).append((record, event["UtcTime"]))
        found = read_host_logs(path).processes.drop_nulls("program")
        # The Security channel reports some of them again, by a clock that is hours off.
        assert sorted(found["process_id"]) == sorted(expected)
        for process in found.iter_rows(named=True):
            records, times = zip(*expected[process["process_id"]], strict=True)
            assert (process["first_record"], process["last_record"]) == (min(records), max(records))
            assert f"{process['last_seen']:%Y-%m-%d %H:%M:%S.%f}"[:-3] == max(times)


def test_real_security_events_alone_give_sysmons_programs_and_parents(shared, tmp_path):
    path = shared / "hostlogs/sysmon/otrf-psh_mshta_html_application_execution.json.gz"
    with gzip.open(path) as lines:
        alone = write(
            tmp_path / "security.json", [e for e in map(json.loads, lines) if e["Channel"] == "Security"]
        )

    def launches(processes):
        started = processes.drop_nulls("parent_program")
        return sorted(
            started.select("pid", "command_line", pl.col("parent_program").str.to_lowercase()).rows()
        )

    assert len(launches(read_host_logs(alone).processes)) == 7
    assert launches(read_host_logs(alone).processes) == launches(read_host_logs(path).processes)


def test_evtx_is_read_past_its_stale_header(shared):
    found = read_host_logs(shared / "hostlogs/evtx")
    assert found.processes["last_record"].max() == 357
    assert found.processes["parent_program"].count() == 227  # its creation events


def test_evtx_cut_short_keeps_what_is_whole(shared, tmp_path):
    content = gzip.decompress((shared / "hostlogs/evtx/sysmon.evtx.gz").read_bytes())
    (tmp_path / "cut.evtx").write_bytes(content[: 4096 + 65536 + 20000])
    found = read_host_logs(tmp_path / "cut.evtx")
    assert len(found.processes) > 20
    assert any("damaged or cut short" in notice for notice in found.notices)


def as_winlogbeat(event, moved):
    data = {
        key: value for key, value in event.items() if key not in ("Channel", "Hostname", "EventID", "Message")
    }
    winlog = {"channel": SYSMON, "computer_name": event["Hostname"], "event_id": str(event["EventID"])}
    document = {
        "@timestamp": event["@timestamp"],
        "winlog": winlog | {"process": {"pid": 7144}, "event_data": data},
    }
    for name, path in moved.items():
        if name in data:
            *branches, leaf = path.split(".")
            node = document
            for branch in branches:
                node = node.setdefault(branch, {})
            value = data.pop(name)
            node[leaf] = (
                int(value)
                if leaf in ("pid", "port")
                else {"true": "egress", "false": "ingress"}.get(value, value)
            )
    return document


# From the renames in Winlogbeat's ingest pipeline for Sysmon.
INGESTED = {
    **dict.fromkeys(["ProcessGuid", "SourceProcessGUID"], "process.entity_id"),
    **dict.fromkeys(["Image", "SourceImage"], "process.executable"),
    **{"ProcessId": "process.pid", "CommandLine": "process.command_line", "UtcTime": "dropped"},
    **{"ParentProcessGuid": "process.parent.entity_id", "ParentImage": "process.parent.executable"},
    **{
        "ParentCommandLine": "process.parent.command_line",
        "TargetFilename": "file.path",
        "ImageLoaded": "file.path",
    },
    **{"SourceIp": "source.ip", "SourcePort": "source.port", "DestinationIp": "destination.ip"},
    **{
        "DestinationPort": "destination.port",
        "Initiated": "network.direction",
        "Protocol": "network.transport",
    },
    **{"QueryName": "dns.question.name", "TargetObject": "registry.path"},
}


def as_xml(event):
    system = {"EventID": event["EventID"], "Channel": SYSMON, "Computer": event["Hostname"]}
    return {"Event": {"System": system, "EventData": event}}


def as_winlogbeat_6(event):
    return {
        "event_id": event["EventID"],
        "log_name": SYSMON,
        "computer_name": event["Hostname"],
        "event_data": event,
    }


@pytest.mark.parametrize(
    "form",
    [
        lambda event: as_winlogbeat(event, {}),
        lambda event: as_winlogbeat(event, INGESTED),
        lambda event: {"_index": "winlogbeat", "_source": as_winlogbeat(event, INGESTED)},
        as_winlogbeat_6,
        as_xml,
    ],
)
def test_nested_forms_equal_the_flat_one(office, tmp_path, views, form):
    _, events, flat = office
    nested = read_host_logs(write(tmp_path / "sysmon.json", map(form, events)))
    assert views(nested) == views(flat)
    assert nested.processes.equals(flat.processes)


def test_order_blocks_and_files_do_not_change_behaviours(office, tmp_path, views, monkeypatch):
    _, events, whole = office
    monkeypatch.setattr(batches, "BLOCK_BYTES", 200_000)
    monkeypatch.setattr(tracking, "_ROWS_BEFORE_MERGING", 100)
    events = random.Random(0).sample(events, len(events))
    write(tmp_path / "a.json", events[:700])
    (tmp_path / "b.LOG.gz").write_bytes(gzip.compress(write(tmp_path / ".b", events[600:]).read_bytes()))
    (tmp_path / "truth.csv").write_text("uuid,label\nx,AdmSubject::Node\n")
    (tmp_path / "verdicts.csv").write_text("process_id,verdict,program\nx,attack,cmd.exe\n")
    (tmp_path / "notes.txt").write_text("Collected on Monday")
    found = read_host_logs(tmp_path)
    assert views(found) == views(whole)
    assert found.notices == ["Skipped notes.txt: text of no known layout."]


def test_a_program_has_one_name_as_parent_and_as_itself(office, views):
    found, processes = views(office[2]), office[2].processes.drop_nulls("parent_id")
    assert len(processes) > 200
    for child, parent in processes.select("process_id", "parent_id").iter_rows():
        assert found[child]["parent"] == found[parent]["exec"]


def test_most_processes_repeat_a_behaviour_of_the_day_before(tmp_path):
    days = []
    for day in (0, 1):
        write_sysmon(tmp_path / "day.json", 1500, day=day)
        days.append(read_host_logs(tmp_path / "day.json"))
    assert days[0].processes["process_id"].is_in(days[1].processes["process_id"].implode()).sum() == 0
    assert days[1].counts[days[1].behaviour_ids.is_in(days[0].behaviour_ids.implode())].sum() > 750


def test_bad_lines_are_counted_and_the_rest_is_read(tmp_path):
    lines = [json.dumps(sysmon(1, guid, CommandLine="cmd /c X")).encode() for guid in "123"]
    deep = b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}"
    content = [
        b"\xef\xbb\xbf" + lines[0],
        b"",
        b"{broken",
        deep,
        lines[1].replace(b"X", b"\xff"),
        lines[2][:50],
    ]
    (tmp_path / "live.json").write_bytes(b"\r\n".join(content))
    found = read_host_logs(tmp_path / "live.json")
    assert found.processes.select("process_id", "first_record").rows() == [("1", 0), ("2", 3)]
    assert sorted(found.notices) == [
        "Skipped 1 record cut short at the end of a log that may still be written (live.json).",
        "Skipped 2 records of damaged JSON (live.json).",
    ]


@pytest.mark.parametrize("content", [b"hello\n", b'{"ts": 1}\n', b"a,b\n1,2\n"])
def test_another_kind_of_file_lists_the_formats(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(UserError, match=r"other: not a host log.*no known layout.*auditd.*CDM18.*Windows"):
        read_host_logs(tmp_path / "other")


def test_cloned_machines_with_one_guid_stay_distinct(tmp_path):
    log = write(
        tmp_path / "log", [sysmon(1, host="one"), sysmon(1, host="two"), sysmon(5, "a-1", host="TWO")]
    )
    assert read_host_logs(log).processes.select("process_id", "last_record").rows() == [
        ("one:{A-1}", 0),
        ("two:{A-1}", 2),
    ]


def test_a_reused_pid_is_a_new_process_and_children_find_the_right_parent(tmp_path, views):
    events = [
        start(1, 100, CMD, 4, CommandLine="cmd /c first", ParentProcessName=EXPLORER),
        start(2, 200, r"C:\a.exe", 100),
        security(4689, 3, ProcessId=hex(100), ProcessName=CMD),
        start(4, 100, CMD, 4, CommandLine="cmd /c second", ParentProcessName=EXPLORER),
        start(5, 300, r"C:\b.exe", 100),
        start(5, 300, r"C:\c.exe", 100, host="two"),
    ]
    for order in (events, events[::-1]):
        found = views(read_host_logs(write(tmp_path / "log", order)))
        assert len(found) == 5
        assert found["one:100:20240105T100001.000"]["event"] == {"EVENT_EXECUTE", "EVENT_FORK", "EVENT_EXIT"}
        assert found["one:100:20240105T100004.000"]["event"] == {"EVENT_EXECUTE", "EVENT_FORK"}
        assert r"\windows\system32\cmd.exe /c first" in found["one:200:20240105T100002.000"]["parent"]
        assert r"\windows\system32\cmd.exe /c second" in found["one:300:20240105T100005.000"]["parent"]
        assert "parent" not in found["two:300:20240105T100005.000"]


def test_a_start_that_only_the_security_channel_saw_is_kept(tmp_path):
    events = [
        sysmon(1, ProcessId="100", CommandLine="cmd /c seen"),
        start(0, 100, CMD, 4, CommandLine="cmd /c seen"),
        start(9, 100, CMD, 4, CommandLine="cmd /c after Sysmon was stopped"),
    ]
    found = read_host_logs(write(tmp_path / "log", events)).processes
    assert found["command_line"].to_list() == ["cmd /c seen", "cmd /c after Sysmon was stopped"]


def test_starts_whose_pid_a_shipper_dropped_are_not_counted_twice(tmp_path):
    first_two = [
        sysmon(1, f"{{A-{at}}}", time=f"2024-01-05 10:00:00.{at}00", CommandLine="cmd /c dir")
        for at in (1, 2)
    ]
    reported = [
        start(second, pid, CMD, 4, CommandLine="cmd /c dir") for second, pid in ((1, 8), (2, 12), (40, 16))
    ]
    processes = read_host_logs(write(tmp_path / "log.json", first_two + reported)).processes
    assert processes.select("process_id", "pid").rows() == [
        ("{A-1}", 8),
        ("{A-2}", 12),
        ("one:16:20240105T100040.000", 16),
    ]


def test_winlogbeats_4688_moves_the_new_pid_but_leaves_the_creators(tmp_path):
    process = {"pid": 100, "executable": CMD, "parent": {"pid": 4, "executable": EXPLORER}}
    winlog = {
        "channel": "Security",
        "event_id": "4688",
        "computer_name": "a",
        "event_data": {"ProcessId": "0x4"},
    }
    found = read_host_logs(write(tmp_path / "log", [{"winlog": winlog, "process": process}])).processes
    assert found.select("pid", "program", "parent_id", "parent_program").rows() == [
        (100, CMD, "a:4", EXPLORER)
    ]


def test_an_event_without_a_guid_goes_by_its_pid(tmp_path, views):
    zeros = "{00000000-0000-0000-0000-000000000000}"
    events = [
        sysmon(1, ProcessId=8),
        sysmon(3, zeros, ProcessId=8),
        sysmon(3, zeros, ProcessId=9, Image="<unknown process>"),
    ]
    found = read_host_logs(write(tmp_path / "log", events))
    assert [own["event"] for own in views(found).values()] == [{"EVENT_EXECUTE", "EVENT_CONNECT"}]


@pytest.mark.parametrize(
    ("protocol", "initiated", "ports", "expected"),
    [
        ("tcp", "true", (50000, 443), {"10.0.0.2", "443"}),
        ("tcp", "true", (50000, 49669), {"10.0.0.2", "dynamic port"}),
        ("tcp", "false", (50000, 445), {"10.0.0.1", "445"}),
        ("udp", "false", (53, 50000), {"10.0.0.2", "53"}),
    ],
)
def test_netflow_holds_the_peer_and_the_service(tmp_path, views, protocol, initiated, ports, expected):
    ends = {
        "SourceIp": "10.0.0.1",
        "DestinationIp": "::ffff:10.0.0.2",
        "SourcePort": ports[0],
        "DestinationPort": ports[1],
    }
    log = write(tmp_path / "log", [sysmon(3, Protocol=protocol, Initiated=initiated, **ends)])
    assert views(read_host_logs(log))["{A-1}"]["netflow"] == expected


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (sysmon(10, GrantedAccess="0x1000", TargetImage=r"C:\W\lsass.exe"), {"OPEN_PROCESS"}),
        (
            sysmon(10, GrantedAccess="0x1410", TargetImage=r"C:\W\lsass.exe"),
            {"READ_PROCESS", "ACCESS_CREDENTIALS"},
        ),
        (sysmon(11, TargetFilename=r"C:\a.DLL"), {"WRITE", "WRITE_PROGRAM"}),
        (sysmon(13, TargetObject=r"HKLM\bam\a.exe"), {"WRITE_REGISTRY"}),
        (sysmon(13, TargetObject=r"HKU\CurrentVersion\Run\a"), {"WRITE_REGISTRY", "WRITE_AUTOSTART"}),
    ],
)
def test_special_objects_add_an_event(tmp_path, views, event, expected):
    found = views(read_host_logs(write(tmp_path / "log", [event])))
    assert found["{A-1}"]["event"] == {f"EVENT_{name}" for name in expected}


def test_a_period_cuts_events_but_keeps_what_a_process_runs(tmp_path, views):
    events = [
        sysmon(1, CommandLine="cmd /c x", ParentImage=EXPLORER),
        sysmon(1, "{B}"),
        sysmon(11, time="2024-01-05 12:00:00.000"),
        sysmon(5, time="2024-01-05 13:00:00.000"),
    ]
    log = write(tmp_path / "log", events)
    found = read_host_logs(log, since="2024-01-05 13:00", until="2024-01-05 14:00", timezone="Europe/Prague")
    program = r"\windows\system32\cmd.exe"
    expected = {
        "event": {"EVENT_WRITE"},
        "exec": {program, f"{program} /c x"},
        "parent": {r"\windows\explorer.exe"},
    }
    assert views(found) == {"{A-1}": expected}
    assert found.notices == ["Skipped 3 of 4 events as outside since and until."]
    with pytest.raises(UserError, match="outside since and until"):
        read_host_logs(log, since="2030-01-01")


def test_a_behaviours_id_never_changes(tmp_path):
    """Users' verdicts name it. If this fails, the change needs a migration of their files."""
    command = (
        r"a.exe /id:{AB8902B4-09CA-4BB6-B78D-A8F59079A8D5} -f C:\Temp\tmp9A1C.txt -p 4312 "
        "-enc RwBlAHQALQBEAGEAdABlACAAfAAgAE8AdQB0AC0ATgB1AGwAbAA="
    )
    image = r"C:\Users\ann\AppData\Local\App\12.0.4512\a.exe"
    events = [
        sysmon(1, Image=image, CommandLine=command, ParentImage=EXPLORER),
        sysmon(3, Image=image, DestinationIp="10.0.0.1", DestinationPort=443),
    ]
    assert read_host_logs(write(tmp_path / "log", events)).behaviour_ids[0] == "b1e709f30b006ae72"


@pytest.mark.parametrize(
    "form",
    [
        json.dumps,
        lambda events: "\ufeff" + json.dumps(events, indent=4, ensure_ascii=False).replace("\n", "\r\n"),
        lambda events: "[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n",
        lambda events: "".join(json.dumps(event, indent=2) + "\n" for event in events),
    ],
)
def test_an_array_or_indented_records_equal_lines(office, tmp_path, views, monkeypatch, form):
    events = [*office[1][:300], sysmon(1, CommandLine='cmd /c "},\n{" ] é\u2028')]
    lines = read_host_logs(write(tmp_path / "log", events))
    (tmp_path / "log").write_bytes(form(events).encode())
    monkeypatch.setattr(batches, "BLOCK_BYTES", 100_000)
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 100_000)
    found = read_host_logs(tmp_path / "log")
    assert (views(found), found.notices) == (views(lines), [])
    assert found.processes.equals(lines.processes)


@pytest.mark.parametrize("ending", ['{"EventID": 1, "Ima', '{"a" 1}, {}]', '{"a":' + "[" * 100_000])
def test_a_damaged_array_is_refused(tmp_path, ending):
    (tmp_path / "log").write_text(json.dumps([sysmon(1), sysmon(5)])[:-1] + ", " + ending)
    with pytest.raises(UserError, match="log: the JSON is damaged or cut short after 2 records"):
        read_host_logs(tmp_path / "log")


def test_powershells_dates_are_read_and_bad_ones_counted(tmp_path):
    events = [
        start(0, 8, CMD, 4, TimeCreated="/Date(1704448800123)/"),
        start(0, 9, CMD, 4, TimeCreated="soon"),
    ]
    found = read_host_logs(write(tmp_path / "log", events), timezone="Asia/Tokyo")
    assert sorted(found.processes["process_id"]) == ["one:8:20240105T100000.123", "one:9"]
    assert found.notices == [
        "Found no command_line in the records of any process (log).",
        "Could not read 1 of the times (log).",
    ]


@pytest.mark.parametrize(
    ("content", "way_out"),
    [
        ("----\ntype=CWD msg=audit(11/14/23 22:13:21.000:7) : cwd=/a b \n", "ausearch --raw"),
        ('[{"Id": 1, "LogName": "Security", "ContainerLog": "Security", "Properties": []}]', "wevtutil epl"),
        ("7z\xbc\xaf", "Unpack it first"),
        ('{"datum": {}, "CDMVersion": "20"}', "Only version 18"),
    ],
)
def test_an_export_that_cannot_be_read_names_the_way_out(tmp_path, content, way_out):
    (tmp_path / "export").write_text(content, "latin-1")
    with pytest.raises(UserError, match=way_out):
        read_host_logs(tmp_path / "export")
    write(tmp_path / "log", [sysmon(1, CommandLine="cmd")])
    assert re.search(f"Skipped export.*{way_out}", read_host_logs(tmp_path).notices[0])


@pytest.mark.parametrize("logged", ["cmd /c %%windir%%\\a 100%%%%", "cmd /c %windir%\\a 100%%"])
def test_sysmons_doubled_percent_signs_are_undone(tmp_path, views, logged):
    typed = "cmd /c %windir%\\a 100%%"
    events = [sysmon(1, ProcessId=8, CommandLine=logged), start(0, 8, CMD, 4, CommandLine=typed)]
    found = read_host_logs(write(tmp_path / "log", events))
    assert found.processes["command_line"].to_list() == [typed]
    assert r"\windows\system32\cmd.exe /c \windows\a #%%" in views(found)["{A-1}"]["exec"]


def test_sysmon_for_linux_has_rules_of_its_own(tmp_path, views):
    linux = {"Channel": "Linux-Sysmon/Operational", "Image": "/bin/a"}
    ends = {"SourceIp": "10.0.0.53", "SourcePort": 53, "DestinationIp": "10.0.0.2", "DestinationPort": 40000}
    events = [
        sysmon(1, CommandLine="a 5%%", **linux),
        sysmon(3, Protocol="udp", Initiated="false", **ends, **linux),
        sysmon(10, GrantedAccess="0x0", **linux),
    ]
    assert views(read_host_logs(write(tmp_path / "log", events)))["{A-1}"] == {
        "event": {"EVENT_EXECUTE", "EVENT_ACCEPT", "EVENT_MODIFY_PROCESS"},
        "exec": {"/bin/a", "/bin/a 5%%"},
        "netflow": {"10.0.0.53", "53"},
    }


def test_a_data_frames_json_has_floats_and_empty_text(tmp_path, views):
    event = sysmon(3.0, host="", ProcessId=8.0, DestinationIp="10.0.0.1", DestinationPort=443.0)
    found = read_host_logs(write(tmp_path / "web.json", [event]))
    assert found.processes.select("host", "pid").rows() == [("web", 8)]
    assert views(found)["{A-1}"]["event"] == {"EVENT_CONNECT"}
    assert views(found)["{A-1}"]["netflow"] == {"10.0.0.1", "443"}
