"""The formats of host logs, and the one call that reads them all."""

import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import polars as pl

from crosshunt.errors import UserError
from crosshunt.progress import progress
from crosshunt.readers.hostlogs import auditd, cdm, edr, evtx, windows
from crosshunt.readers.hostlogs.events import Log, Reading
from crosshunt.readers.hostlogs.tracking import Tracker, Watcher
from crosshunt.readers.labels import is_label_file
from crosshunt.readers.text.columns import first_few
from crosshunt.readers.text.files import find_files, name_below
from crosshunt.readers.text.times import Period, check_timezone
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.host_events import conform

# A format is a module with `recognises(log, head, reading)`, and `read(logs, reading)`, which yields
# frames with the columns of `events.SCHEMA` that it knows. The first to recognise a file reads it.
FORMATS: dict[str, ModuleType] = {
    "Sysmon or Security 4688 as .evtx": evtx,
    "the same as JSON (flat or Winlogbeat)": windows,
    "DARPA CDM18 JSON": cdm,
    "Linux auditd (raw or enriched)": auditd,
    "an EDR's CSV (name its columns with column_map)": edr,
}
# Exports that cannot be read right, by a sign in their first lines.
WAYS_OUT = {
    rb"msg=audit\([^\s)]+ ": "`ausearch -i` drops the quotes of arguments. Use `ausearch --raw`.",
    rb"<Channel>Linux-Sysmon/": "Events as XML are not read. Have the log shipper write them as JSON.",
    rb"<Event[ >]": "Events as XML are not read. Save an .evtx with `wevtutil epl`.",
    rb'"ContainerLog"': "Get-WinEvent's JSON lacks the fields' names. Save an .evtx with `wevtutil epl`.",
    rb'"CDMVersion"': "Only version 18 of CDM is read.",
    rb'"hits"\s*:\s*\[': "Take the events out of Elasticsearch's answer with `jq -c '.hits.hits[]'`.",
}


def read_host_logs(
    path: str | Path,
    *,
    since: object = None,
    until: object = None,
    timezone: str = "UTC",
    date_order: str | None = None,
    column_map: Mapping[str, str] | None = None,
    watcher: Watcher | None = None,
) -> Behaviours:
    """The processes in a log, or in a folder of logs of any formats, plain or gzipped."""
    path = Path(path)
    check_timezone(timezone)
    tracker = Tracker(Period.parse(since, until, timezone, date_order), watcher)
    reading = Reading(timezone, date_order, edr.mapped_fields(column_map or {}), tracker.native)
    logs, others = _sort_files(path, reading)
    if not logs:
        cause = _why_unread(path, others, reading)
        raise UserError(f"{path}: {cause} The formats are ADAPT's matrices, {', '.join(FORMATS)}.")

    for events in progress(_batches(logs, reading), f"Reading {path.name}, blocks"):
        tracker.add(events)
    notices = reading.notices()
    if others:
        ways_out = dict.fromkeys(filter(None, (_way_out(log.head()) for log in others)))
        names = first_few([log.name for log in others])
        notices.append(" ".join([f"Skipped files of no known format: {names}.", *ways_out]))
    return tracker.finish(path, {log.number: log.name for group in logs.values() for log in group}, notices)


def _sort_files(path: Path, reading: Reading) -> tuple[dict[ModuleType, list[Log]], list[Log]]:
    """The logs of each format, and the files that are neither logs nor labels."""
    logs: dict[ModuleType, list[Log]] = {}
    others = []
    for number, file in enumerate(find_files(path)):
        log = Log(file, name_below(path, file), number)
        head = log.head()
        if not head.strip() or (file != path and is_label_file(file)):
            continue
        reader = next((reader for reader in FORMATS.values() if reader.recognises(log, head, reading)), None)
        if reader is not None:
            logs.setdefault(reader, []).append(log)
        else:
            others.append(log)
    return logs, others


def _why_unread(path: Path, others: list[Log], reading: Reading) -> str:
    """The cause for a file, or for the first of a folder's."""
    if not others:
        return "not a host log, since " + (
            "it holds only labels or empty files." if path.is_dir() else "it is empty."
        )
    log, head = others[0], others[0].head()
    if way_out := _way_out(head):
        cause = way_out
    elif b"\0" in head or "\ufffd" in head.decode(errors="replace"):
        cause = "If it is text, save it again as UTF-8."
    else:
        cause = edr.why_unread(log, reading) or ""
    start = (
        f"no file here is a host log, such as {log.name}." if path.is_dir() else "not a host log as it is."
    )
    return f"{start} {cause}".strip()


def _way_out(head: bytes) -> str | None:
    return next((way for sign, way in WAYS_OUT.items() if re.search(sign, head)), None)


def _batches(logs: dict[ModuleType, list[Log]], reading: Reading) -> Iterator[pl.DataFrame]:
    """Every format's events. The next batch is parsed while the caller works on this one."""
    batches = (conform(events) for reader, group in logs.items() for events in reader.read(group, reading))
    with ThreadPoolExecutor(1) as parser:
        coming = parser.submit(next, batches, None)
        while (events := coming.result()) is not None:
            coming = parser.submit(next, batches, None)
            yield events
