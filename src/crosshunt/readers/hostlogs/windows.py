"""Windows event logs as JSON: flat, Winlogbeat's nested form, or the shape of the event's XML."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from crosshunt.readers.hostlogs import security, sysmon
from crosshunt.readers.hostlogs.events import Log, Reading
from crosshunt.readers.hostlogs.jsonlines import Fields, first_records, read_fields
from crosshunt.readers.text.times import parse_times
from crosshunt.records.host_events import conform

_DATA = {name: (name,) for name in (*sysmon.FIELDS, *security.FIELDS)} | sysmon.SYNONYMS

# Where Winlogbeat's ingest pipelines move a field. `winlog/process` is Sysmon itself, so it is never read.
_ECS = {
    "ProcessGuid": ["process/entity_id"],
    "ProcessId": ["process/pid"],
    "NewProcessId": ["process/pid"],
    "Image": ["process/executable"],
    "CommandLine": ["process/command_line"],
    "ParentProcessGuid": ["process/parent/entity_id"],
    "ParentProcessId": ["process/parent/pid"],
    "ParentImage": ["process/parent/executable"],
    "ParentCommandLine": ["process/parent/command_line"],
    "TargetFilename": ["file/path"],
    "Target": ["registry/path"],
    "Protocol": ["network/transport"],
    "Initiated": ["network/direction"],
    "SourceIp": ["source/ip"],
    "SourcePort": ["source/port"],
    "DestinationIp": ["destination/ip"],
    "DestinationPort": ["destination/port"],
    "QueryName": ["dns/question/name"],
    "User": ["user/name"],
}


def _below(branch: str, fields: Fields) -> dict[str, list[str]]:
    return {name: [f"{branch}/{path}" for path in paths] for name, paths in fields.items()}


FLAT: Fields = _DATA | {
    "id": ["EventID", "EventId", "EventCode", "event_id"],
    "channel": ["Channel", "LogName", "SourceName", "ProviderName"],
    "host": ["Hostname", "Computer", "ComputerName", "MachineName"],
    "logged": ["TimeCreated", "@timestamp", "EventTime"],
}
WINLOGBEAT: Fields = {
    name: [*paths, *_ECS.get(name, [])] for name, paths in _below("winlog/event_data", _DATA).items()
} | {
    "id": ["winlog/event_id", "event/code"],
    "channel": ["winlog/channel", "winlog/provider_name", "event/provider"],
    "host": ["winlog/computer_name", "host/name"],
    "logged": ["@timestamp"],
}
WINLOGBEAT_6: Fields = _below("event_data", _DATA) | {
    "id": ["event_id"],
    "channel": ["log_name"],
    "host": ["computer_name"],
    "logged": ["@timestamp"],
}
XML: Fields = _below("Event/EventData", _DATA) | {
    "id": ["Event/System/EventID"],
    "channel": ["Event/System/Channel"],
    "host": ["Event/System/Computer"],
    "logged": ["Event/System/TimeCreated/#attributes/SystemTime"],
}
LAYOUTS = [FLAT, WINLOGBEAT, WINLOGBEAT_6, XML, _below("_source", WINLOGBEAT)]  # the last is Elasticsearch's


def recognises(log: Log, head: bytes, reading: Reading) -> bool:
    """Whether the first lines hold a Windows event."""
    return _layout(head) is not None


def read(logs: Sequence[Log], reading: Reading) -> Iterator[pl.DataFrame]:
    """Sysmon's events, and the Security channel's starts and ends of processes."""
    for log in logs:
        for records in read_fields(log, _layout(log.head()) or FLAT, reading):
            yield to_events(records, log, reading)


def to_events(records: pl.DataFrame, log: Log, reading: Reading) -> pl.DataFrame:
    """Events from records with the columns of any layout."""
    named = pl.col(*_DATA)
    records = records.with_columns(
        pl.when((named != "-") & (named != "")).then(named).name.keep(),
        pl.col("id").cast(pl.Int64, strict=False),
        pl.col("channel").str.to_lowercase(),
        pl.col("host").replace("", None).fill_null(log.host),
    )
    channel = pl.col("channel")
    is_sysmon = channel.str.contains("sysmon", literal=True).fill_null(pl.col("ProcessGuid").is_not_null())
    is_security = pl.col("id").is_in(list(security.EVENTS)) & channel.str.contains("security").fill_null(True)
    kept = records.filter(is_sysmon | is_security)
    reading.skip("of other Windows channels and events", log, len(records) - len(kept))

    times = parse_times(kept["UtcTime"], date_order=reading.date_order, place=str(log.path))
    if times.has_nulls():
        logged = kept["logged"].set(times.is_not_null(), None)
        logged = logged.str.strip_prefix("/Date(").str.strip_suffix(")/")  # Windows PowerShell's spelling
        times = times.fill_null(
            parse_times(logged, reading.timezone, date_order=reading.date_order, place=str(log.path))
        )
        reading.untimed[log.name] += logged.fill_null(kept["UtcTime"]).count() - times.count()
    kept = kept.with_columns(time=times)
    events = conform(sysmon.to_events(kept.filter(is_sysmon)))
    if len(others := kept.filter(~is_sysmon)):
        events = pl.concat([events, conform(security.to_events(others))])
    reading.skip("without a process", log, len(kept) - len(events))
    return events


def _layout(head: bytes) -> Fields | None:
    for record in first_records(head):
        for layout in LAYOUTS:
            if any(_holds(record, path) for path in layout["id"]) and any(
                _holds(record, path)
                for name in ("channel", "ProcessGuid", "NewProcessId")
                for path in layout[name]
            ):
                return layout
    return None


def _holds(record: Any, path: str) -> bool:
    for key in path.split("/"):
        record = record.get(key) if isinstance(record, dict) else None
    return record is not None
