"""Windows event logs as JSON: flat, Winlogbeat's nested form, or the shape of the event's XML."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import polars as pl

from crosshunt.readers.hostlogs import security, sysmon
from crosshunt.readers.hostlogs.events import RAW, Log, Reading
from crosshunt.readers.hostlogs.jsonlines import Fields, first_records, read_fields
from crosshunt.readers.text.times import parse_times
from crosshunt.records.host_events import NATIVE, conform

SYSMON = "microsoft-windows-sysmon/operational"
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
    "system.Provider_Name": ["SourceName", "ProviderName"],
    "system.ExecutionProcessID": ["ProcessID"],
}
WINLOGBEAT: Fields = {
    name: [*paths, *_ECS.get(name, [])] for name, paths in _below("winlog/event_data", _DATA).items()
} | {
    "id": ["winlog/event_id", "event/code"],
    "channel": ["winlog/channel", "winlog/provider_name", "event/provider"],
    "host": ["winlog/computer_name", "host/name"],
    "logged": ["@timestamp"],
    "system.Provider_Name": ["winlog/provider_name", "event/provider"],
    "system.ExecutionProcessID": ["winlog/process/pid"],
    "system.UserID": ["winlog/user/identifier"],
    "system.Message": ["message"],
}
WINLOGBEAT_6: Fields = _below("event_data", _DATA) | {
    "id": ["event_id"],
    "channel": ["log_name"],
    "host": ["computer_name"],
    "logged": ["@timestamp"],
    "system.Provider_Name": ["source_name"],
    "system.ExecutionProcessID": ["process_id"],
    "system.Message": ["message"],
}
XML: Fields = _below("Event/EventData", _DATA) | {
    "id": ["Event/System/EventID"],
    "channel": ["Event/System/Channel"],
    "host": ["Event/System/Computer"],
    "logged": ["Event/System/TimeCreated/#attributes/SystemTime"],
    "system.Provider_Name": ["Event/System/Provider/#attributes/Name"],
    "system.ExecutionProcessID": ["Event/System/Execution/#attributes/ProcessID"],
    "system.UserID": ["Event/System/Security/#attributes/UserID"],
    "system.Level": ["Event/System/Level"],
    "system.Keywords": ["Event/System/Keywords"],
}
LAYOUTS = [FLAT, WINLOGBEAT, WINLOGBEAT_6, XML, _below("_source", WINLOGBEAT)]  # the last is Elasticsearch's


def recognises(log: Log, head: bytes, reading: Reading) -> bool:
    """Whether the first lines hold a Windows event."""
    return _layout(head) is not None


def read(logs: Sequence[Log], reading: Reading) -> Iterator[pl.DataFrame]:
    """A row for each record of every channel."""
    for log in logs:
        layout = _layout(log.head()) or FLAT
        prepare = plain_xml if layout is XML else bytes
        for records in read_fields(log, with_native(layout, reading), reading, prepare):
            yield to_events(records, log, reading)


def with_native(layout: Fields, reading: Reading) -> Fields:
    """`layout`, and the native fields that are wanted."""
    data = layout["CommandLine"][0].removesuffix("CommandLine")
    return {name: paths for name, paths in layout.items() if not name.startswith("system.")} | {
        NATIVE + name: [RAW] if name == RAW else [data + name, *layout.get(f"system.{name}", [])]
        for name in reading.native
    }


def plain_xml(block: bytes) -> bytes:
    """Lines in the shape of the XML, with `UserData`, unnamed data and ids as other events have them."""
    if b'"#text"' not in block and b'"UserData"' not in block:
        return block
    lines = block.split(b"\n")
    return b"\n".join(_plain(line) if b'"#text"' in line or b'"UserData"' in line else line for line in lines)


def _plain(line: bytes) -> bytes:
    try:
        event = orjson.loads(line)["Event"]
        if isinstance(number := event["System"]["EventID"], dict):
            event["System"]["EventID"] = number["#text"]
        data = event["EventData"] = event.get("EventData") or {}
        for branch in (event.pop("UserData", None) or {}).values():
            data |= branch
        if isinstance(unnamed := data.get("Data"), dict):
            texts = unnamed["#text"]
            data["Data"] = "\n".join(map(str, texts)) if isinstance(texts, list) else texts
        return orjson.dumps({"Event": event})
    except (ValueError, KeyError, TypeError, AttributeError):
        return line


def to_events(records: pl.DataFrame, log: Log, reading: Reading) -> pl.DataFrame:
    """A row for each record, which has the columns of any layout."""
    named = pl.col(*_DATA)
    records = records.with_columns(
        pl.when((named != "-") & (named != "")).then(named).name.keep(),
        pl.col("id").cast(pl.Int64, strict=False),
        pl.col("channel").str.to_lowercase(),
        pl.col("host").replace("", None).fill_null(log.host),
    )
    times = parse_times(records["UtcTime"], date_order=reading.date_order, place=str(log.path))
    if times.has_nulls():
        logged = records["logged"].set(times.is_not_null(), None)
        logged = logged.str.strip_prefix("/Date(").str.strip_suffix(")/")  # Windows PowerShell's spelling
        times = times.fill_null(
            parse_times(logged, reading.timezone, date_order=reading.date_order, place=str(log.path))
        )
        reading.untimed[log.name] += logged.fill_null(records["UtcTime"]).count() - times.count()

    channel = pl.col("channel")
    is_sysmon = channel.str.contains("sysmon", literal=True).fill_null(pl.col("ProcessGuid").is_not_null())
    is_security = pl.col("id").is_in(list(security.EVENTS)) & channel.str.contains("security").fill_null(True)
    records = records.with_columns(time=times)
    own = records.select(~pl.selectors.starts_with(NATIVE))
    events = conform(sysmon.to_events(own.filter(is_sysmon)))
    if len(others := own.filter(is_security & ~is_sysmon)):
        events = pl.concat([events, conform(security.to_events(others))])
    unnamed = pl.when(is_sysmon).then(pl.lit(SYSMON)).when(is_security).then(pl.lit("security"))
    records = records.select(
        *("place", "time", "host", pl.selectors.starts_with(NATIVE)),
        channel=pl.coalesce(channel, unnamed, pl.lit("unknown")),
        event_id="id",
    )
    return records.join(events.drop("time", "host", "channel", "event_id"), on="place", how="left")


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
