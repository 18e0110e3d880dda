"""A folder that is written to, rotated or damaged while a job reads it."""

import gzip
import hashlib
import json

import pytest

from crosshunt.pipelines.provenance import release_inputs
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.text import disk
from crosshunt.readers.text.files import open_files


def starts(first, count=200):
    rows = (
        {"time": 1713517200 + n, "host": "a", "pid": n, "program": f"/bin/p{n}"}
        for n in range(first, first + count)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def flows(first, count=200):
    rows = (f"{1713517200 + n},10.0.0.1,10.0.0.2,{n},443,tcp,9\n" for n in range(first, first + count))
    return "time,src_ip,dst_ip,src_port,dst_port,protocol,bytes\n" + "".join(rows)


def rename(folder, later):
    (folder / "a.log.1").rename(folder / "a.log.2")
    (folder / "a.log").rename(folder / "a.log.1")
    (folder / "a.log").write_text(later)


def pack(folder, later):
    (folder / "a.log.2.gz").write_bytes(gzip.compress((folder / "a.log.1").read_bytes()))
    (folder / "a.log").replace(folder / "a.log.1")
    (folder / "a.log").write_text(later)


def append(folder, later):
    with (folder / "a.log").open("a") as log:
        log.write(later)


@pytest.fixture(params=[(rename, 0), (rename, 48), (pack, 48), (append, 0), (append, 48)])
def change(request, monkeypatch):
    rotate, held = request.param
    monkeypatch.setattr(disk, "HELD_OPEN", held)
    return rotate


def test_each_host_record_is_read_once(tmp_path, change):
    (tmp_path / "a.log.1").write_text(starts(1))
    (tmp_path / "a.log").write_text(starts(201))
    files = open_files(tmp_path)
    change(tmp_path, starts(401))
    assert sorted(read_host_logs(tmp_path, files=files).processes["pid"]) == list(range(1, 401))


def test_each_flow_is_read_once(tmp_path, change):
    (tmp_path / "a.log.1").write_text(flows(1))
    (tmp_path / "a.log").write_text(flows(201))
    logs = FlowLogs(tmp_path)
    change(tmp_path, flows(401))
    assert sorted(logs.read()[0].to_frame()["src_port"]) == list(range(1, 401))


def test_the_record_hashes_what_was_read_though_the_log_grew_meanwhile(run_job, tmp_path, monkeypatch):
    (log := tmp_path / "a.log").write_text(starts(1))
    opening = disk.DiskFile.open
    monkeypatch.setattr(disk.DiskFile, "open", lambda file: append(tmp_path, starts(999, 1)) or opening(file))
    run = run_job("transfer_p3", target=tmp_path)
    release_inputs()
    assert json.loads(run.path("run.json").read_text())["sha256"]["target"] == {
        str(log): hashlib.sha256(starts(1).encode()).hexdigest()
    }
    assert run.path("ranking.csv").read_text().count("\n") == 201


@pytest.mark.parametrize("kept", [5, 300])
def test_a_damaged_file_is_named_and_the_others_are_read(tmp_path, caplog, kept):
    for name, text in (("hosts", starts), ("flows", flows)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "good.log").write_text(text(1))
        (tmp_path / name / "bad.log.gz").write_bytes(gzip.compress(text(201).encode())[:kept])
    behaviours = read_host_logs(tmp_path / "hosts")
    assert len(behaviours.processes) == len(FlowLogs(tmp_path / "flows").read()[0]) == 200
    for said in (" ".join(behaviours.notices), caplog.text):
        assert "bad.log.gz: the gzip data is damaged or cut short" in said
