import gzip
import json
from uuid import UUID

import pytest

from crosshunt.readers.hostlogs import read_host_logs


@pytest.mark.parametrize(
    "name", ["cadets-trace_clientAndServGit.cdm.json.gz", "theia-unit-tests.trace.json.gz"]
)
def test_each_subject_has_its_own_event_types(shared, views, name):
    path, expected = shared / "hostlogs/cdm18" / name, {}
    with gzip.open(path) as lines:
        for kind, record in (item for line in lines for item in json.loads(line)["datum"].items()):
            if kind.endswith("Event") and record["subject"]:
                (subject,) = record["subject"].values()
                uuid = UUID(subject) if len(subject) == 36 else UUID(bytes=subject.encode("latin-1"))
                if uuid.int:
                    expected.setdefault(str(uuid), set()).add(record["type"])
    found = read_host_logs(path)
    derived = {"EVENT_FORK", "EVENT_WRITE_PROGRAM", "EVENT_ACCESS_CREDENTIALS", "EVENT_WRITE_AUTOSTART"}
    assert {process: own["event"] - derived for process, own in views(found).items()} == {
        process: events - derived for process, events in expected.items()
    }
    assert set(found.processes["first_seen"].drop_nulls().dt.year()) == {2018}


def test_threads_act_for_their_process_across_rotated_files(tmp_path, views):
    def write(name, *records):
        (tmp_path / name).write_text(
            "".join(json.dumps({"datum": datum, "CDMVersion": "18"}) + "\n" for datum in records)
        )

    def subject(uuid, kind, parent, command):
        fields = {"parentSubject": parent and {"UUID": parent}, "cmdLine": command and {"string": command}}
        return {
            "Subject": {
                "uuid": uuid,
                "type": f"SUBJECT_{kind}",
                "hostId": "h",
                "localPrincipal": "u",
                **fields,
            }
        }

    write(
        "trace.json.9",
        {"Host": {"uuid": "h", "hostName": "ta1"}},
        {"Principal": {"uuid": "u", "userId": "0", "username": {"string": "root"}}},
        subject("1", "PROCESS", None, "/bin/sh"),
        subject("2", "PROCESS", "1", "/bin/nc -v"),
        subject("3", "THREAD", "2", None),
    )
    event = {
        "type": "EVENT_CONNECT",
        "hostId": "h",
        "subject": {"UUID": "3"},
        "predicateObject": {"UUID": "f"},
    }
    flow = {"uuid": "f", "localPort": 40000, "remoteAddress": "10.0.0.1", "remotePort": 80}
    write("trace.json.10", {"Event": event}, {"NetFlowObject": flow})
    found = read_host_logs(tmp_path)
    assert found.processes.select("host", "user").rows() == [("ta1", "root")]
    assert views(found) == {
        "2": {
            "event": {"EVENT_CONNECT"},
            "exec": {"/bin/nc", "/bin/nc -v"},
            "parent": {"/bin/sh"},
            "netflow": {"10.0.0.1", "80"},
        }
    }


@pytest.mark.parametrize(
    ("paths", "autostart"), [(("/tmp/a", "/etc/cron.d/a"), True), (("/etc/cron.d/a", "/tmp/a"), False)]
)
def test_a_rename_writes_its_second_path(tmp_path, views, paths, autostart):
    event = {
        "type": "EVENT_RENAME",
        "subject": {"UUID": "1"},
        "predicateObjectPath": {"string": paths[0]},
        "predicateObject2Path": {"string": paths[1]},
    }
    (tmp_path / "trace").write_text(json.dumps({"datum": {"Event": event}, "CDMVersion": "18"}))
    assert ("EVENT_WRITE_AUTOSTART" in views(read_host_logs(tmp_path / "trace"))["1"]["event"]) == autostart
