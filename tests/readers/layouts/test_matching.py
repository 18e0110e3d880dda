"""A user's own layouts and maps, and what a run says of each file."""

import csv
import json
import logging
import re

import pytest

from crosshunt.errors import UserError
from crosshunt.readers.flows.logs import read_flows
from crosshunt.readers.hostlogs import batches, read_host_logs
from crosshunt.readers.layouts import Layouts
from crosshunt.readers.text.files import open_file
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def acme():
    """The layout file that the manual shows."""
    return re.search(r"```toml\n(.*?)```", (ROOT / "docs/formats.md").read_text(encoding="utf-8"), re.DOTALL)[
        1
    ]


def test_the_manuals_layouts_let_one_folder_mix_tables(tmp_path, acme):
    (tmp_path / "acme.toml").write_text(acme)
    (logs := tmp_path / "logs").mkdir()
    (logs / "runs.csv").write_text(
        "When,Box,Proc,Boss,Binary,Args\n2024-04-19T09:00:00Z,a,7,1,/bin/nc,nc -l\n"
    )
    (logs / "net.json").write_text(
        '{"at": 1713517205, "box": "a", "proc": 7, "dir": "out", "peer": {"ip": "203.0.113.7", "port": 22}}'
    )
    behaviours = read_host_logs(logs, layouts=tmp_path / "acme.toml")
    assert behaviours.processes["pid", "command_line"].rows() == [(7, "nc -l")]
    assert sorted(behaviours.describe(0)["netflow"]) == ["203.0.113.7", "22"]
    assert "EVENT_CONNECT" in behaviours.describe(0)["event"]
    assert behaviours.notices == []


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("[[layout]]", "[[layout]", "not a layout file"),
        ("has =", "hass =", "no key 'hass'.*has"),
        ("command_line =", "comand_line =", "comand_line.*command_line"),
        ('"hosts"', '"host"', "family 'host'.*hosts"),
        ('"out"', '"(?!in)"', "not a layout file.*look-ahead"),
    ],
)
def test_a_mistake_in_a_layout_is_named(tmp_path, acme, before, after, cause):
    assert before in acme
    (tmp_path / "acme.toml").write_text(acme.replace(before, after))
    (tmp_path / "runs.csv").write_text("When,Box,Proc,Boss,Binary,Args\n1713517205,a,7,1,/bin/nc,nc\n")
    with pytest.raises(UserError, match=cause):
        read_host_logs(tmp_path / "runs.csv", layouts=tmp_path / "acme.toml")


@pytest.mark.parametrize(
    "text",
    [
        '{"a": {"when": 1713517205, "what": "/bin/nc"}}',
        '[{"a.when": 1713517205, "a.what": "/bin/nc"}]',
        '{"results": [{"a": {"when": 1713517205, "what": "/bin/nc"}}]}',
        'a.when=1713517205 a.what="/bin/nc"\n',
        "a.when a.what\n1713517205 /bin/nc\n",
    ],
)
def test_a_map_serves_every_container(tmp_path, text):
    (tmp_path / "log").write_text(text)
    found = read_host_logs(tmp_path / "log", column_map={"time": "a.when", "program": "a.what"}).processes
    assert (found["program"].item(), found["first_seen"].item().timestamp()) == ("/bin/nc", 1713517205)


@pytest.mark.parametrize("separator", [",", " ", "\t", ";"])
def test_a_log_with_no_header_is_mapped_by_position(tmp_path, separator):
    rows = [f"{1713517200 + n} 10.0.0.1 10.0.0.2 {n + 1}\n".replace(" ", separator) for n in range(3)]
    (tmp_path / "log").write_text("".join(rows))
    flows, _ = read_flows(
        tmp_path / "log", column_map={"time": "1", "src_ip": "2", "dst_ip": "3", "dst_port": "4"}
    )
    assert flows.to_frame()["dst_port"].to_list() == [1, 2, 3]


def test_a_run_lists_each_layout_with_its_fields_and_says_what_it_lacks(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("host,pid,cmdline,note\na,1,nc -l,x\n")
    (tmp_path / "b.csv").write_text("time,host,pid,ppid,program\n1713517200,a,2,1,/bin/sh\n")
    with caplog.at_level(logging.INFO, "crosshunt"):
        notices = " ".join(read_host_logs(tmp_path).notices)
    assert "a.csv: named columns (delimited text), with host, pid, command_line." in caplog.text
    for field, name in (("program", "a"), ("time", "a"), ("event", "a"), ("command_line", "b")):
        assert f"Found no column for {field} ({name}.csv)" in notices


@pytest.mark.parametrize(
    "text",
    [
        "time,process_id,program\n1713517200,1.23457E+12,a.exe\n",
        "time;process_id;program\n1713517200;1,23457E+12;a.exe\n",
        "event_simpleName,TargetProcessId,ImageFileName\nProcessRollup2,1.23457E+12,a.exe\n",
        "Timestamp,FolderPath,ProcessCommandLine,ProcessUniqueId\n1713517200,a.exe,a,1.23457E+16\n",
    ],
)
def test_ids_that_a_spreadsheet_rounded_are_refused(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match="a spreadsheet rounded"):
        read_host_logs(tmp_path / "a.csv")


@pytest.mark.parametrize("block", [64, 333, 1 << 20])
def test_quoted_commands_of_many_lines_and_commas_survive_any_block_size(tmp_path, monkeypatch, block):
    monkeypatch.setattr(batches, "BLOCK_BYTES", block)
    commands = [f'sh -c "a,b,c,d\n{n},1,2,/bin/x,y\r\n' + ',,"' * (n % 5) + "end" for n in range(40)]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        rows = ([1713517200 + n, "a", n + 1, "/bin/sh", command] for n, command in enumerate(commands))
        csv.writer(file).writerows([["time", "host", "pid", "program", "command_line"], *rows])
    behaviours = read_host_logs(tmp_path / "a.csv")
    assert (behaviours.processes["command_line"].to_list(), behaviours.notices) == (commands, [])


def test_many_small_files_give_what_one_file_gives(shared, tmp_path):
    for name, header in (("crowdstrike_fdr.json", 0), ("sentinelone.csv", 1), ("splunk_fields.json", 0)):
        lines = (shared / "exports" / name).read_text().splitlines(keepends=True)
        (folder := tmp_path / name).mkdir()
        for at, line in enumerate(lines[header:]):
            (folder / f"{at:03}").write_text("".join(lines[:header]) + line)
        one, many = read_host_logs(shared / "exports" / name), read_host_logs(folder)
        assert (many.ids.tolist(), many.notices) == (one.ids.tolist(), [])
        assert len(many.files) == len(lines) - header


def test_a_refusal_names_what_the_file_is(shared, tmp_path):
    (tmp_path / "a.pcap").write_bytes(b"\xd4\xc3\xb2\xa1" + bytes(40))
    (tmp_path / "a.json").write_text(json.dumps({"colour": "red"}))
    for read, path, what in (
        (read_host_logs, shared / "exports/zeek.zip", "Zeek.*a log of the network"),
        (read_flows, shared / "exports/sysmon.zip", "Windows events.*no flow log"),
        (read_flows, tmp_path / "a.pcap", "a packet capture. Run zeek -r"),
        (read_host_logs, tmp_path / "a.json", "JSON of no known layout, with the fields colour"),
    ):
        with pytest.raises(UserError, match=what):
            read(path)


def test_spaces_after_separators_and_a_title_change_nothing(shared, tmp_path):
    for name in ("defender_process_events.csv", "eventviewer.csv"):
        with (shared / "exports" / name).open(encoding="utf-8-sig", newline="") as file:
            rows = [['"{}"'.format(cell.replace('"', '""')) for cell in row] for row in csv.reader(file)]
        (tmp_path / name).write_text(
            "Export\n\n" + "".join(", ".join(row) + "\n" for row in rows), newline=""
        )
        ours, clean = (read_host_logs(folder / name) for folder in (tmp_path, shared / "exports"))
        assert ours.processes.equals(clean.processes)


def test_a_long_log_may_lack_every_column_that_its_layout_tests(tmp_path):
    """Zeek's layout tests `_path` and `@stream`. Polars gives so many rows in several chunks."""
    row = "1713517200,10.0.0.1,10.0.0.2,SF\n"
    (tmp_path / "conn.csv").write_text("ts,id.orig_h,id.resp_h,conn_state\n" + row * 300_000)
    (match,) = Layouts.load().recognise(open_file(tmp_path / "conn.csv"), "flows")
    assert sum(len(match.read(chunk).frame) for chunk in match.chunks(1 << 24)) == 300_000
