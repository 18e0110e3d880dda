import csv
from datetime import UTC, datetime

import pytest

from crosshunt.errors import UserError
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.labels import find_labels

MAP = {
    "time": "When",
    "host": "Device",
    "pid": "Id",
    "parent_pid": "Parent",
    "program": "Path",
    "command_line": "Args",
}
ROWS = [
    ["When", "Device", "Id", "Parent", "Path", "Args"],
    ["2024-01-13 10:00:00", "one", "10", "4", r"C:\a.exe", 'a.exe "x, y"'],
    ["2024-01-13 10:00:01", "one", "11", "10", r"C:\b.exe", "b.exe"],
    ["2024-01-13 10:00:02", "one", "10", "4", r"C:\c.exe", "c.exe"],
    ["2024-01-13 10:00:03", "two", "11", "10", r"C:\b.exe", "b.exe"],
]


def write(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def test_rows_are_starts_and_pids_resolve_by_host_and_time(tmp_path):
    found = read_host_logs(
        write(tmp_path / "edr.csv", ROWS), column_map=MAP, timezone="Europe/Prague"
    ).processes
    assert found["parent_program"].to_list() == [None, r"C:\a.exe", None, None]
    assert found["process_id"].n_unique() == 4
    assert found["first_seen"][0] == datetime(2024, 1, 13, 9, tzinfo=UTC)


def test_a_spreadsheets_copy_gives_the_same_processes(tmp_path, views):
    clean = read_host_logs(write(tmp_path / "edr.csv", ROWS), column_map=MAP)
    rows = [[row[0].replace("2024-01-13", "13/01/2024"), row[1], f"{row[2]}.0", *row[3:]] for row in ROWS[1:]]
    messy = [["Export of processes"], [], [name.upper() for name in ROWS[0]], *rows[:2], [""] * 6, *rows[2:]]
    found = read_host_logs(write(tmp_path / "edr.csv", messy, "utf-8-sig", delimiter=";"), column_map=MAP)
    assert views(found) == views(clean)
    assert found.notices == []


def test_a_process_id_is_kept_unless_it_is_reused(tmp_path):
    mapping = {"process_id": "Id", "parent_id": "Parent", "program": "Path", "time": "When"}
    found = read_host_logs(write(tmp_path / "edr.csv", ROWS[:4]), column_map=mapping).processes
    assert found["process_id"].to_list() == ["edr:10:20240113T100000.000", "11", "edr:10:20240113T100002.000"]
    assert found["parent_id"][1] == found["process_id"][0]


def test_ecs_columns_need_no_map_and_event_names_join_the_vocabulary(tmp_path, views):
    actions = [
        "ProcessCreated",
        "FileCreated",
        "RegistryValueSet",
        "ConnectionSuccess",
        "image_load",
        "Frobnicate",
    ]
    rows = [
        ["process.entity_id", "event.action", "process.executable"],
        *(["p1", action, "/bin/a"] for action in actions),
    ]
    expected = {"EXECUTE", "WRITE", "WRITE_REGISTRY", "CONNECT", "LOADLIBRARY", "FROBNICATE"}
    found = views(read_host_logs(write(tmp_path / "edr.csv", rows)))
    assert found == {"p1": {"event": {f"EVENT_{name}" for name in expected}, "exec": {"/bin/a"}}}


def test_without_ids_each_row_is_a_process(tmp_path):
    found = read_host_logs(write(tmp_path / "edr.csv", ROWS), column_map={"command_line": "Args"})
    assert found.processes["process_id"].to_list() == [f"edr.csv#{record}" for record in range(4)]
    assert len(found) == 3


def test_a_row_cut_short_is_counted(tmp_path):
    found = read_host_logs(write(tmp_path / "edr.csv", [*ROWS, ROWS[1][:2]]), column_map=MAP)
    assert len(found.processes) == 4
    assert found.notices[0].startswith("Skipped 1 record with too few")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"progam": "Path"}, "column_map.progam.*Did you mean 'program'"),
        ({"user": "Who"}, "no column 'Who', which column_map.user names"),
        ({"time": "Path"}, "is not a time"),
    ],
)
def test_a_wrong_map_is_explained(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        read_host_logs(write(tmp_path / "edr.csv", ROWS), column_map=MAP | change)


def test_unclear_dates_need_an_order(tmp_path):
    path = write(tmp_path / "edr.csv", [ROWS[0], ["02/01/2024 10:00", *ROWS[1][1:]]])
    with pytest.raises(UserError, match="date_order"):
        read_host_logs(path, column_map=MAP)
    assert read_host_logs(path, column_map=MAP, date_order="mdy").processes["first_seen"][0].month == 2


@pytest.mark.parametrize("pid", ["11200", "11,200", "11.200", "11 200", "11200.0", "1.12E+04", "0x2bc0"])
def test_a_spreadsheets_numbers_dates_and_totals_are_understood(tmp_path, pid):
    rows = [["Time", "PID", "Command Line"], ["45304.5", pid, "a.exe"], ["", "11200", ""]]
    found = read_host_logs(write(tmp_path / "edr.csv", rows))
    assert found.processes.select("pid", "first_seen").rows() == [
        (11200, datetime(2024, 1, 13, 12, tzinfo=UTC))
    ]
    assert found.notices[1:] == ["Skipped 1 record without a process (edr.csv)."]
    assert "no column for program" in found.notices[0]


def test_sysmons_own_columns_are_known(tmp_path, views):
    rows = [
        ["EventID", "ProcessId", "ProcessGuid", "Image", "DestinationIp", "DestinationPort"],
        ["1", "8", "{A}", "/bin/a", "", ""],
        ["3", "8", "{A}", "/bin/a", "10.0.0.1", "80"],
    ]
    expected = {
        "event": {"EVENT_EXECUTE", "EVENT_CONNECT"},
        "exec": {"/bin/a"},
        "netflow": {"10.0.0.1", "80"},
    }
    assert views(read_host_logs(write(tmp_path / "edr.csv", rows))) == {"{A}": expected}


def test_serial_ids_beside_pids_link_parents(tmp_path):
    rows = [
        ["process_id", "pid", "parent_id", "program"],
        ["1", "500", "", "/bin/a"],
        ["2", "500", "1", "/bin/b"],
    ]
    found = read_host_logs(write(tmp_path / "edr.csv", rows)).processes
    assert found.select("process_id", "pid", "parent_program").rows() == [
        ("1", 500, None),
        ("2", 500, "/bin/a"),
    ]


def test_fields_go_by_the_names_that_users_guess(tmp_path, views):
    guessed = dict(zip(("timestamp", "Hostname", "PID", "ppid", "image", "cmdline"), ROWS[0], strict=True))
    path = write(tmp_path / "edr.csv", ROWS)
    assert views(read_host_logs(path, column_map=guessed)) == views(read_host_logs(path, column_map=MAP))
    with pytest.raises(UserError, match="program is already the column 'Path'"):
        read_host_logs(path, column_map=MAP | {"exe": "Args"})


def test_a_parent_process_id_need_not_be_a_number(tmp_path):
    rows = [["process_id", "parent_process_id", "image"], ["a-1", "", "/bin/a"], ["b-2", "a-1", "/bin/b"]]
    assert read_host_logs(write(tmp_path / "edr.csv", rows)).processes["parent_program"][1] == "/bin/a"


def test_in_a_table_of_4688_the_process_id_is_the_creators(tmp_path):
    rows = [
        ["EventID", "NewProcessId", "NewProcessName", "ProcessId"],
        ["4688", "0x10", "a.exe", "0x4"],
        ["4688", "0x14", "b.exe", "0x10"],
    ]
    found = read_host_logs(write(tmp_path / "edr.csv", rows)).processes
    assert found["pid", "parent_program"].rows() == [(16, None), (20, "a.exe")]


def test_winlogbeats_name_for_a_start_is_one(tmp_path, views):
    rows = [["event.action", "process_id", "image"], ["Process Create (rule: ProcessCreate)", "p", "/bin/a"]]
    assert views(read_host_logs(write(tmp_path / "edr.csv", rows)))["p"]["event"] == {"EVENT_EXECUTE"}


def test_what_could_not_be_read_is_told(tmp_path):
    path = write(tmp_path / "edr.csv", [*ROWS, ["yesterday", *ROWS[1][1:]]])
    said = " ".join(read_host_logs(path, column_map={"time": "When", "program": "Path"}).notices)
    assert all(f"column_map.{field}=" in said for field in ("host", "parent_pid", "event", "command_line"))
    assert "1 of the times" in said


@pytest.mark.parametrize(
    ("column_map", "cause"), [({}, "set column_map.program"), ({"program": "Pth"}, "no column 'Pth'")]
)
def test_a_table_of_unknown_columns_is_told_what_to_set(tmp_path, column_map, cause):
    for path in (write(tmp_path / "edr.csv", ROWS), tmp_path):
        with pytest.raises(UserError, match=cause) as refusal:
            read_host_logs(path, column_map=column_map)
        assert "UTF-8" not in str(refusal.value)


def test_a_table_of_sysmons_events_follows_sysmons_rules(tmp_path):
    zeros = "{00000000-0000-0000-0000-000000000000}"
    rows = [
        ["EventID", "ProcessGuid", "ProcessId", "Image", "CommandLine", "ParentProcessGuid", "ParentImage"],
        ["1", "{A}", "10", r"C:\a.exe", "a %%x%%", zeros, r"C:\p.exe"],
        ["1", "{B}", "11", r"C:\b.exe", "b", zeros, "-"],
        ["22", zeros, "12", r"C:\c.exe", "", "", ""],
        ["22", zeros, "13", r"C:\d.exe", "", "", ""],
    ]
    found = read_host_logs(write(tmp_path / "sysmon.csv", rows)).processes
    assert found.select("pid", "command_line", "parent_program").rows() == [
        (10, "a %x%", r"C:\p.exe"),
        (11, "b", None),
        (12, None, None),
        (13, None, None),
    ]


@pytest.mark.parametrize("number", ["1.0", "1,00", "4688.0", "4,688"])
def test_an_event_number_may_be_formatted(tmp_path, number):
    found = read_host_logs(write(tmp_path / "edr.csv", [["EventID", "pid", "Image"], [number, "8", "a.exe"]]))
    assert found.describe(0)["event"] == ["EVENT_EXECUTE"]


def test_a_log_with_a_column_of_verdicts_is_still_a_log_and_utc_stays_utc(tmp_path):
    (tmp_path / "alerts.csv").write_text(
        "process_id,UtcTime,program,Verdict\n7,2025-03-03 10:00:00,a.exe,Undetermined\n"
    )
    found = read_host_logs(tmp_path, timezone="America/New_York")
    assert found.processes["first_seen"].dt.hour().to_list() == [10]
    assert find_labels(tmp_path).is_empty()
    (tmp_path / "judged.csv").write_text("process_id,time,program,verdict\n8,2025-03-03,b.exe,attack\n")
    assert len(read_host_logs(tmp_path).processes) == 2
    assert find_labels(tmp_path).rows() == [("8", None, True)]
