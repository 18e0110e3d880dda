"""The one call that reads host logs of any layout."""

import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import polars as pl

from crosshunt.errors import UserError, suggest
from crosshunt.partitions.runner import Runner
from crosshunt.progress import progress
from crosshunt.readers.hostlogs.batches import Batches
from crosshunt.readers.hostlogs.edr import mapped_fields
from crosshunt.readers.hostlogs.events import FILE, Reading
from crosshunt.readers.hostlogs.tracking import Tracker, Watcher
from crosshunt.readers.labels import is_label_file
from crosshunt.readers.layouts.matching import Layouts, log_layouts
from crosshunt.readers.text.columns import first_few, no_column
from crosshunt.readers.text.containers import open_records
from crosshunt.readers.text.files import File, open_files
from crosshunt.readers.text.remote import locate
from crosshunt.readers.text.times import Period, check_timezone
from crosshunt.records.behaviours import Behaviours

# Exports that cannot be read right, by a sign in their first lines.
WAYS_OUT = {
    rb"msg=audit\([^\s)]+ ": "`ausearch -i` drops the quotes of arguments. Use `ausearch --raw`.",
    rb'"ContainerLog"': "Without Message, Get-WinEvent's export lacks the fields. Use `wevtutil epl`.",
    rb'"CDMVersion"': "Only version 18 of CDM is read.",
    rb"PayloadData1": "Without its column Payload, EvtxECmd's export lacks the fields. Give the .evtx.",
}
NAME_THE_COLUMNS = (
    "If it lists processes, set column_map.program or column_map.command_line, or write a layout."
)
_PARENT = {"parent_pid", "parent_id", "parent_program", "parent_command_line", "parent_name"}


def read_host_logs(
    path: str | Path,
    *,
    since: object = None,
    until: object = None,
    timezone: str = "UTC",
    date_order: str | None = None,
    column_map: Mapping[str, str] | None = None,
    encoding: str | None = None,
    layouts: str | Path | Iterable[str | Path] | None = None,
    watcher: Watcher | None = None,
    files: list[File] | None = None,
    runner: Runner | None = None,
) -> Behaviours:
    """The processes in a log, or in a folder or archive of logs of any layouts, whose `files` may be open.

    `runner` parses the blocks. The result does not depend on where that is done.
    """
    path, known = locate(path), Layouts.load(layouts)
    check_timezone(timezone)
    tracker = Tracker(Period.parse(since, until, timezone, date_order), watcher)
    reading = Reading(timezone, date_order, tracker.native)
    unread = _recognise(
        path, files or open_files(path, encoding), known, mapped_fields(column_map or {}, known), reading
    )

    log_layouts((reading.names[at], match) for at, matches in reading.matches.items() for match in matches)
    batches, found = Batches(reading, runner or Runner()), list[pl.DataFrame]()
    for events in progress(_ahead(iter(batches)), f"Reading {path.name}, blocks"):
        tracker.add(events)
        found.append(_fields_found(events))
    if batches.faults and (len(batches.faults) == len(reading.matches) == 1 or not found):
        raise next(iter(batches.faults.values()))

    notices = [*_lacking(reading, pl.concat(found) if found else None), *reading.notices()]
    notices += [f"Could not read all of {fault}" for fault in batches.faults.values()]
    for cause, names in unread.items():
        notices.append(f"Skipped {first_few(names)}: {cause}")
    read = [
        {"file": reading.names[number], "layout": match.title, "fields": match.columns}
        for number, matches in reading.matches.items()
        for match in matches
    ]
    return replace(tracker.finish(path, reading.names, notices), files=read)


def _recognise(
    path: Path, files: list[File], layouts: Layouts, column_map: Mapping[str, str], reading: Reading
) -> dict[str, list[str]]:
    """Put each log's matches in `reading`, and return the names of the other files by what they are."""
    unread: dict[str, list[str]] = {}
    others = []
    for number, file in enumerate(files):
        try:
            if len(files) > 1 and (not file.head.strip() or is_label_file(file)):
                continue
            matches = layouts.recognise(file, "hosts", column_map)
        except UserError:
            matches = []
        for match in matches:
            match.note()
        if matches:
            reading.matches[number], reading.names[number] = matches, file.name
            continue
        family, what = layouts.describe(file)
        others.append((file, what := f"{what}{', which is a log of the network' * bool(family)}."))
        if not family:
            unread.setdefault(f"{what} {_way_out(file, what)}".strip(), []).append(file.name)

    used = {name for matches in reading.matches.values() for match in matches for name in match.mapped}
    for name in (name for name in column_map if name not in used):
        _refuse_map(path, name, str(column_map[name]), files, reading)
    if not reading.matches:
        if not others:
            raise UserError(f"{path}: not a host log, since it holds only labels or empty files.")
        file, what = others[0]
        start = f"no file here is a host log. {file.name}:" if len(files) > 1 else "not a host log as it is:"
        known = ", ".join(dict.fromkeys(one.name for one in layouts.layouts if one.family == "hosts"))
        listed = f"The known layouts are ADAPT's matrices, {known}." * ("no known layout" in what)
        raise UserError(" ".join(filter(None, [f"{path}: {start} {what}", _way_out(file, what), listed])))
    return unread


def _refuse_map(path: Path, field: str, column: str, files: list[File], reading: Reading) -> None:
    """One map serves a source and a target, of which one may be in a vendor's layout and need none."""
    matches = [match for found in reading.matches.values() for match in found]
    if matches and all(match.layout.priority >= 0 and not match.mapped for match in matches):
        return
    try:
        names = (matches[0].records if matches else open_records(files[0])).names
    except UserError:
        return
    if column not in names:
        raise UserError(
            f"{path}: no column '{column}', which column_map.{field} names. {suggest(column, names[:40])}"
        )


def _way_out(file: File, what: str) -> str:
    if "no known layout" not in what:
        return ""
    ways = (way for sign, way in WAYS_OUT.items() if re.search(sign, file.head))
    return next(ways, NAME_THE_COLUMNS if "with the fields" in what else "")


def _fields_found(events: pl.DataFrame) -> pl.DataFrame:
    """For each file, whether its processes' events have what matters."""
    started = events.select("place", "starts", "program", "command_line", "time").filter(
        events["event"].is_not_null()
    )
    return started.group_by(FILE).agg(pl.col("starts").any(), pl.exclude("place", "starts").count() > 0)


def _lacking(reading: Reading, found: pl.DataFrame | None) -> Iterator[str]:
    lacking: dict[tuple[str, bool], list[str]] = {}
    rows = (
        ()
        if found is None
        else found.group_by("place").agg(pl.all().any()).sort("place").iter_rows(named=True)
    )
    for has in rows:
        name, match = reading.names[has["place"]], reading.matches[has["place"]][0]
        absent = [field for field in ("program", "command_line") if has["starts"] and not has[field]]
        absent += ["time"] * (not has["time"])
        if "reader" not in match.layout.options:
            unused = len(set(match.columns.values())) < len(match.records.names)
            acts = not match.columns.keys().isdisjoint({"object", "remote_address", "domain"})
            if "event" not in match.columns and (acts or unused) and not match.layout.options.get("starts"):
                absent.append("event")
            absent += ["host"] * (unused and match.columns.keys().isdisjoint({"host", "host_id"}))
            absent += ["parent_pid"] * (unused and has["starts"] and match.columns.keys().isdisjoint(_PARENT))
        for field in absent:
            has_column = field in match.columns or "reader" in match.layout.options
            lacking.setdefault((field, has_column), []).append(name)
    for (field, has_column), names in lacking.items():
        if has_column:
            yield f"Found no {field} in the records of any process ({first_few(names)})."
        else:
            yield no_column(field, names) + " Until then, rows are taken as starts." * (field == "event")


def _ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The next batch is made while the caller works on this one."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, batches, None)
        while (events := coming.result()) is not None:
            coming = maker.submit(next, batches, None)
            yield events
