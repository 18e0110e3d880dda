"""A table of process events, as an EDR or a SIEM exports it."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from crosshunt.errors import UserError, suggest
from crosshunt.readers.hostlogs import security, sysmon
from crosshunt.readers.hostlogs.events import Log, Reading, each_distinct, integer
from crosshunt.readers.hostlogs.jsonlines import CUT_SHORT
from crosshunt.readers.text.columns import by_field, plain
from crosshunt.readers.text.delimited import Delimited, open_delimited
from crosshunt.readers.text.times import date_order_of, parse_times, zone_of

# The fields of `column_map`. Each is also found under its own name, and under ECS's and Sysmon's.
FIELDS = {
    "time": ["@timestamp", "timestamp", "UtcTime", "TimeCreated"],
    "host": ["host.name", "hostname", "Computer", "ComputerName", "DeviceName"],
    "user": ["user.name", "username", "AccountName"],
    "process_id": ["ProcessGuid", "process.entity_id"],
    "pid": ["process.pid", "ProcessId"],
    "program": [
        "process.executable",
        "Image",
        "NewProcessName",
        "executable",
        "exe",
        "ProcessPath",
        "ProcessName",
    ],
    "command_line": ["process.command_line", "cmdline"],
    "parent_id": ["process.parent.entity_id", "ParentProcessGuid"],
    "parent_pid": ["process.parent.pid", "ParentProcessId", "ppid"],
    "parent_program": ["process.parent.executable", "ParentImage", "ParentProcessName"],
    "parent_command_line": ["process.parent.command_line", "parent_cmdline"],
    "event": ["event.action", "EventID", "ActionType"],
    "object": ["file.path", "TargetFilename"],
    "remote_address": ["destination.ip", "RemoteIP", "dst_ip"],
    "port": ["destination.port", "RemotePort", "dst_port"],
    "domain": ["dns.question.name", "QueryName"],
}
# As a column's name these could mean anything, but as a field's they are clear.
_FIELD_NAMES = FIELDS | {
    "time": [*FIELDS["time"], "ts", "start"],
    "program": [*FIELDS["program"], "path"],
    "command_line": [*FIELDS["command_line"], "command", "cmd"],
    "event": [*FIELDS["event"], "action", "event_type"],
}
# Without these a file can still be ranked, but badly. Any one field of a group will do.
_WANTED = [("time",), ("host",), ("parent_pid", "parent_id", "parent_program", "parent_command_line")]
# The first pattern that an event's name matches, once it is in lower case with spaces between its words.
EVENT_WORDS = {
    r"\breg.*(delet|remov)": "EVENT_UNLINK_REGISTRY",
    r"\breg": "EVENT_WRITE_REGISTRY",
    r"remote ?thread": "EVENT_CREATE_REMOTE_THREAD",
    r"\bdns": "EVENT_DNS_QUERY",
    r"accept|inbound": "EVENT_ACCEPT",
    r"listen|\bbind": "EVENT_BIND",
    r"conn|network": "EVENT_CONNECT",
    r"(image|module|library|dll|mod) ?load": "EVENT_LOADLIBRARY",
    r"\blog ?[oi]n": "EVENT_LOGIN",
    r"renam": "EVENT_RENAME",
    r"delet|remov|unlink": "EVENT_UNLINK",
    r"file.*(creat|mod)|(creat|mod).*file|\bwrit": "EVENT_WRITE",
    r"\bread": "EVENT_READ",
    r"terminat|\bexit|^(process )?(end|stop)": "EVENT_EXIT",
    r"^(proc(ess)? ?)?(creat|start|launch|exec|spawn|rollup)\w*( process| \d)?$": "EVENT_EXECUTE",
    r"^(new )?process$": "EVENT_EXECUTE",
}
LARGEST_PID = 1 << 22
SPREADSHEET_DAYS, UNIX_EPOCH_DAY = (
    (36526, 73051),
    25569,
)  # the years 2000 to 2099, as a spreadsheet counts days
_EITHER_ORDER = re.compile(rb"\b\d\d?[/.-]\d\d?[/.-]\d{4}|\b\d\d?/\d\d?/")


def mapped_fields(column_map: Mapping[str, str]) -> dict[str, str]:
    """`column_map` under the fields' own names. A field that host logs do not have is refused."""
    return by_field(column_map, _FIELD_NAMES, "host logs")


def recognises(log: Log, head: bytes, reading: Reading) -> bool:
    """Whether the file is a table that names programs, or has a column that the user mapped."""
    if b"\0" in head[:16] or head.lstrip().startswith((b"{", b"[")):
        return False
    try:
        table = _open(log, reading)
    except UserError:
        return False
    return _is_header(table.header, reading)


def why_unread(log: Log, reading: Reading) -> str | None:
    """What is wrong with the columns, if the file is a table at all."""
    try:
        table = _open(log, reading)
    except UserError:
        return None
    if len(table.header) < 2 or table.header[0].startswith(("{", "[")):
        return None
    try:
        _positions(table, reading)
    except UserError as error:
        return "As a table, it has " + str(error).removeprefix(f"{log.path}: ")
    return None


def read(logs: Sequence[Log], reading: Reading) -> Iterator[pl.DataFrame]:
    """An event for each row. Without an `event` column, each row is the start of a process."""
    for log in logs:
        table = _open(log, reading)
        positions = _positions(table, reading)
        if len(set(positions.values())) < sum(map(bool, table.header)):
            for group in _WANTED:
                if positions.keys().isdisjoint(group):
                    reading.lacking.setdefault(group[0], []).append(log.name)
        order = reading.date_order
        if order is None and "time" in positions and _EITHER_ORDER.search(log.head()):
            order = date_order_of(rows["time"] for rows in _rows(table, {"time": positions["time"]}, []))
        is_sysmon = (
            "process_id" in positions and plain(table.header[positions["process_id"]]) == "processguid"
        )
        zone = zone_of(table.header[positions.get("time", 0)], reading.timezone)
        done, uneven = 0, list[str]()
        for rows in _rows(table, positions, uneven):
            times = _times(rows["time"], log, zone, order)
            reading.untimed[log.name] += rows["time"].count() - times.count()
            rows = rows.with_columns(log.places(done, len(rows)), time=times)
            done += len(rows)
            if is_sysmon:
                rows = rows.with_columns(
                    sysmon.known("process_id"), sysmon.known("parent_id"), sysmon.as_typed("command_line")
                )
            rows = rows.filter(pl.any_horizontal(pl.exclude("place").is_not_null()))
            events = _events(rows, positions, log)
            reading.skip("without a process", log, len(rows) - len(events))
            yield events
        reading.skip(f"with too few or too many cells, or {CUT_SHORT}", log, len(uneven))


def _is_header(cells: list[str], reading: Reading) -> bool:
    names = [name for field in ("program", "command_line") for name in (field, *FIELDS[field])]
    known = set(map(plain, [*names, *map(str, reading.column_map.values())]))
    return len(cells) > 1 and not known.isdisjoint(map(plain, cells))


def _open(log: Log, reading: Reading) -> Delimited:
    return open_delimited(log.path, lambda cells: _is_header(cells, reading))


def _positions(table: Delimited, reading: Reading) -> dict[str, int]:
    positions = {}
    for field, name in reading.column_map.items():
        if (position := table.find(str(name))) is None:
            hint = suggest(str(name), table.header)
            raise UserError(f"{table.path}: no column '{name}', which column_map.{field} names. {hint}")
        positions[field] = position
    free = {plain(name): at for at, name in enumerate(table.header) if at not in positions.values()}
    if "newprocessid" in free and "pid" not in positions:  # in a 4688, `ProcessId` is the creator's
        positions["pid"] = free.pop("newprocessid")
        if "processid" in free:
            positions.setdefault("parent_pid", free.pop("processid"))
    for field, names in FIELDS.items():
        found = [name for name in map(plain, [*names, field]) if name in free]
        if found and field not in positions:
            positions[field] = free.pop(found[0])
    # Beside a `process_id` and no pid, a `parent_process_id` is of the same kind, which need not be a number.
    if positions.keys() & {"process_id", "pid", "parent_id", "parent_pid"} == {"process_id", "parent_pid"}:
        positions["parent_id"] = positions["parent_pid"]
    if not positions.keys() & {"program", "command_line"}:
        raise UserError(
            f"{table.path}: no column for the program. Set column_map.program or column_map.command_line."
        )
    if "event" in positions and not positions.keys() & {"process_id", "pid"}:
        raise UserError(
            f"{table.path}: no column for the process. Set column_map.process_id or column_map.pid."
        )
    return positions


def _rows(table: Delimited, positions: dict[str, int], uneven: list[str]) -> Iterator[pl.DataFrame]:
    columns = {position: str(position) for position in positions.values()}
    for batch in table.batches(columns, on_bad_row=lambda _: uneven.append("")):
        cells = pl.DataFrame(batch).select(pl.all().str.strip_chars().replace(["", "-"], None))
        cells = cells.select(**{field: str(position) for field, position in positions.items()})
        yield cells.with_columns(
            pl.lit(None, pl.String).alias(field) for field in FIELDS if field not in positions
        )


def _times(cells: pl.Series, log: Log, timezone: str, order: str | None) -> pl.Series:
    days = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if days.count() and days.is_between(*SPREADSHEET_DAYS).all():
        milliseconds = ((days - UNIX_EPOCH_DAY) * 86_400_000).round().cast(pl.Int64)
        return parse_times(milliseconds.cast(pl.Datetime("ms")), timezone)
    times = parse_times(cells, timezone, date_order=order, place=str(log.path))
    if times.count() == 0 < cells.count():
        raise UserError(f"{log.path}: '{cells.drop_nulls()[0][:40]}' is not a time. Check column_map.time.")
    return times


def _events(rows: pl.DataFrame, positions: dict[str, int], log: Log) -> pl.DataFrame:
    """The rows that name a process. One that only names a program is a process of its own."""
    rows = rows.with_columns(_whole(field) for field in ("pid", "parent_pid", "port"))
    if "pid" not in positions:  # then an id that is a small number is a pid, which the system reuses
        for pid, own in (("pid", "process_id"), ("parent_pid", "parent_id")):
            small = pl.when(_whole(own) <= LARGEST_PID).then(_whole(own))
            rows = rows.with_columns(
                small.fill_null(pl.col(pid)).alias(pid), pl.coalesce(small, own).alias(own)
            )

    names_program = pl.any_horizontal(pl.col("program", "command_line").is_not_null())
    names_process = pl.any_horizontal(pl.col("process_id", "pid").is_not_null())
    event: pl.Expr = pl.when(names_program).then(pl.lit("EVENT_EXECUTE"))
    if "event" in positions:
        event = pl.lit(each_distinct(rows["event"], _event_name)).fill_null("EVENT_OTHER")
    by_record = pl.format("{}#{}", pl.lit(log.name), pl.col("place") - log.places(0, 1)[0])
    events = rows.with_columns(event=event).filter(names_program | names_process).drop_nulls("event")
    return events.with_columns(
        pl.col("host").fill_null(log.host),
        process_id=pl.when(names_process).then("process_id").otherwise(by_record),
        starts=pl.col("event") == "EVENT_EXECUTE",
    )


def _whole(field: str) -> pl.Expr:
    """A whole number, also as a spreadsheet writes it: 11,200 or 11200.0 or 1.12E+04."""
    text = pl.col(field)
    grouped = text.str.contains(r"^\d{1,3}([,.'\s]\d{3})+$")
    digits = pl.when(grouped).then(text.str.replace_all(r"\D", "")).otherwise(text)
    decimal = (
        pl.when(text.str.contains(r"[.,]")).then(text.str.replace(",", ".")).cast(pl.Float64, strict=False)
    )
    return integer(digits).fill_null(decimal.cast(pl.Int64, strict=False)).alias(field)


def _event_name(name: str) -> str:
    if number := re.fullmatch(
        r"([0-9]{1,2}[,.' ]?[0-9]{3}|[0-9]{1,3})([.,]0{1,2})?", name
    ):  # also 4,688 and 1.0
        return (sysmon.EVENTS | security.EVENTS).get(int(re.sub(r"\D", "", number[1])), "EVENT_OTHER")
    if re.fullmatch(r"EVENT_[A-Z_]+", name):
        return name
    name = name.partition(" (rule: ")[0]  # the Event Viewer's name for a Sysmon event
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name[:100])).lower()
    known = (event for pattern, event in EVENT_WORDS.items() if re.search(pattern, words))
    return next(known, f"EVENT_{words.upper().replace(' ', '_') or 'OTHER'}")
