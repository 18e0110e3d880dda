import gzip
import json

import polars as pl

from crosshunt.readers.hostlogs import read_host_logs, tracking


def test_a_start_dates_its_process_though_a_drifting_clock_puts_other_events_earlier(shared):
    for path in (shared / "hostlogs/sysmon").iterdir():
        with gzip.open(path) as lines:
            events = [event for event in map(json.loads, lines) if "Sysmon" in event["Channel"]]
        starts = {event["ProcessGuid"]: event["UtcTime"] for event in events if event["EventID"] == 1}
        found = read_host_logs(path).processes.filter(pl.col("process_id").is_in(list(starts)))
        times = found["first_seen"].dt.strftime("%Y-%m-%d %H:%M:%S%.3f")
        assert dict(zip(found["process_id"], times, strict=True)) == starts


def test_every_record_reaches_the_tracker_with_the_native_fields_that_are_wanted(tmp_path, monkeypatch):
    def event(number, channel, **data):
        system = {"EventID": number, "Channel": channel, "Provider": {"#attributes": {"Name": "P"}}}
        return json.dumps({"Event": {"System": system | {"Computer": "a"}, **data}})

    lines = [
        event(1, "Microsoft-Windows-Sysmon/Operational", EventData={"ProcessGuid": "1", "Company": "-"}),
        event(1102, "Security", UserData={"LogFileCleared": {"Company": "c"}}),
        event({"#text": 400}, "Windows PowerShell", EventData={"Data": {"#text": ["a", "b"]}}),
    ]
    (tmp_path / "windows.json").write_text("\n\n".join(lines))
    audit = 'type=SYSCALL msg=audit(1.000:7): arch=c000003e syscall=59 pid=5 exe="/bin/a"'
    (tmp_path / "audit.log").write_text(audit + "\n")
    batches, add = [], tracking.Tracker.add
    monkeypatch.setattr(
        tracking.Tracker, "add", lambda self, events: (batches.append(events), add(self, events))
    )
    monkeypatch.setattr(
        tracking.Tracker,
        "native",
        property(lambda _: {"Company", "Data", "Provider_Name", "_raw"}, lambda *_: None),
        False,
    )
    read_host_logs(tmp_path)
    rows = pl.concat(batches, how="diagonal").drop_nulls("channel").sort("place")
    assert rows["native._raw"][0] == audit
    assert rows.select(
        "channel", "event_id", "native.Company", "native.Data", "native.Provider_Name"
    ).rows() == [
        ("auditd", None, None, None, None),
        ("microsoft-windows-sysmon/operational", 1, "-", None, "P"),
        ("security", 1102, "c", None, "P"),
        ("windows powershell", 400, None, "a\nb", "P"),
    ]
