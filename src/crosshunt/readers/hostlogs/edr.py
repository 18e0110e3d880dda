"""Records whose layout gives the fields of a host event directly, as those of EDRs and SIEMs do."""

import re
import shlex
from collections.abc import Iterator, Mapping

import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.hostlogs import security, sysmon
from crosshunt.readers.hostlogs.auditd import syscalls
from crosshunt.readers.hostlogs.events import FILE, Reader, Reading, each_distinct, with_texts
from crosshunt.readers.layouts import Layouts, Match
from crosshunt.readers.text.columns import by_field, plain
from crosshunt.readers.text.numbers import ROUNDED, whole
from crosshunt.records.host_events import RECORD_BITS, SCHEMA

# What a layout may give besides the fields of `SCHEMA`. `docs/formats.md` explains each.
HELPERS = ("host_id", "born", "parent_born", "program_name", "object_name", "arguments", "title", "syscall")
FIELDS = [name for name in (*SCHEMA, *HELPERS) if name not in {"place", "channel", "event_id", "starts"}]
# As a column's name these could mean anything, but as a field's they are clear.
_FIELD_NAMES = {
    "time": ["ts", "start"],
    "program": ["path"],
    "command_line": ["command", "cmd"],
    "event": ["action", "event_type"],
}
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
_LEVELS = r"(low|medium|high|system|s-1-16-\d+)"


def mapped_fields(column_map: Mapping[str, str], layouts: Layouts) -> dict[str, str]:
    """`column_map` under the fields' own names. A field that host logs do not have is refused."""
    for layout in (one for one in layouts.layouts if one.family == "hosts" and "reader" not in one.options):
        layout.check_fields(FIELDS)
    plainest = next(one for one in layouts.layouts if one.family == "hosts" and one.priority < 0).fields
    names = {
        name: [*(plainest[name].names if name in plainest else ()), *_FIELD_NAMES.get(name, ())]
        for name in FIELDS
    }
    return by_field(column_map, names, "host logs")


class Edr(Reader):
    """An event for each row. Without an `event`, each row is the start of a process."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._hosts: dict[str, str] = {}

    def read(self, records: pl.DataFrame, match: Match) -> Iterator[pl.DataFrame]:
        given = [name for name in FIELDS if name in records.columns]
        rows = with_texts(records.select("place", pl.col(given).cast(pl.String).str.strip_chars()), FIELDS)
        rows = rows.filter(
            pl.any_horizontal(pl.col(name).is_not_null() for name in given if name in match.columns)
        )
        rows = rows.with_columns(host=self._host_names(rows), time=self._times(rows, match))
        rows = _with_commands(self._with_ids(rows, match))
        event = pl.lit("EVENT_EXECUTE" if "event" not in given else None, pl.String)
        names_program = pl.any_horizontal(pl.col("program", "command_line").is_not_null())
        names_process = pl.any_horizontal(pl.col("process_id", "pid").is_not_null())
        is_event = names_program
        if "event" in given:
            calls = dict(syscalls().select("name", "event").iter_rows())
            event = pl.coalesce(
                each_distinct(rows["syscall"], calls.get), each_distinct(rows["event"], _event_name)
            )
            is_event = names_program | names_process
        self.reading.skip(
            "without a process", rows.select("place", is_event.alias("is")).filter(~pl.col("is"))
        )
        rows = rows.with_columns(event=event.fill_null("EVENT_OTHER")).filter(is_event)
        if (
            len(rows) and not rows.select(names_process.all()).item()
        ):  # a row that only names a program is a process
            files = each_distinct(rows.select(FILE).to_series(), self.reading.names.get)
            by_record = pl.format("{}#{}", files, pl.col("place") % (1 << RECORD_BITS))
            rows = rows.with_columns(
                process_id=pl.when(names_process).then("process_id").otherwise(by_record)
            )
        yield _with_details(rows)

    def _host_names(self, rows: pl.DataFrame) -> pl.Series:
        """A host keeps the name under which it was first seen, or its processes would count twice."""
        if not rows["host_id"].count():
            return self.reading.hosts(rows, rows["host"])
        for sensor, name in rows.group_by("host_id").agg(pl.col("host").drop_nulls().first()).iter_rows():
            self._hosts.setdefault(sensor, name or sensor)
        return self.reading.hosts(
            rows, each_distinct(rows["host_id"], self._hosts.get).fill_null(rows["host"])
        )

    def _times(self, rows: pl.DataFrame, match: Match) -> pl.Series:
        times = self.reading.times(rows["time"], match)
        if times.count() == 0 < rows["time"].count():
            first = rows["time"].drop_nulls()[0][:40]
            raise UserError(f"{match.records.file}: '{first}' is not a time. Check column_map.time.")
        unread = rows.select("place").filter(times.is_null() & rows["time"].is_not_null())
        self.reading.count("Could not read {count} of the times", unread)
        return times

    def _with_ids(self, rows: pl.DataFrame, match: Match) -> pl.DataFrame:
        for name in ("process_id", "parent_id", "pid", "parent_pid"):
            if len(rounded := rows[name].filter(rows[name].str.contains(ROUNDED))):
                raise UserError(
                    f"{match.records.file}: a spreadsheet rounded {match.columns.get(name, name)} to "
                    f"numbers like {rounded[0]}, so different processes look alike. Use the original file."
                )
        found = {name: plain(column) for name, column in match.columns.items()}
        if found.get("process_id") == "processguid":
            rows = rows.with_columns(sysmon.known("process_id"), sysmon.known("parent_id"))
            if match.layout.priority < 0:
                rows = rows.with_columns(sysmon.as_typed("command_line"))
        for side in ("", "parent_"):
            own, pid = rows[f"{side or 'process_'}id"], rows[f"{side}pid"]
            if match.layout.priority < 0 and "pid" not in found:
                # Beside no pid, an id that is a small number is a pid, which the system reuses.
                own = own.fill_null(pid) if "process_id" in found else own
                pid = (number := whole(own)).fill_null(whole(pid))
                if pid.count():
                    pid = pid.set((pid > LARGEST_PID).fill_null(False), None)
                    own = pid.cast(pl.String).zip_with(number == pid, own).fill_null(own).alias(own.name)
            else:
                pid = whole(pid)
            if rows[f"{side}born"].count():
                born = self.reading.times(rows[f"{side}born"], match).dt.strftime("%Y%m%dT%H%M%S%.3f")
                made = rows["host"].str.to_lowercase() + ":" + pid.cast(pl.String) + ":" + born
                own = made.fill_null(own).alias(own.name)
            rows = rows.with_columns(own, pid.alias(f"{side}pid"))
        return rows


def _with_commands(rows: pl.DataFrame) -> pl.DataFrame:
    """Paths that come as a folder and a name, and commands that come as a list."""
    for path in (path for path in ("program", "object") if rows[f"{path}_name"].count()):
        folder, name = pl.col(path), pl.col(f"{path}_name")
        mark = pl.when(folder.str.starts_with("/")).then(pl.lit("/")).otherwise(pl.lit("\\"))
        is_whole = folder.str.to_lowercase().str.ends_with(mark + name.str.to_lowercase())
        joined = pl.when(~is_whole).then(folder.str.strip_chars_end("\\/") + mark + name)
        rows = rows.with_columns(pl.coalesce(joined, folder, name).alias(path))
    listed = rows["arguments"].set(rows["command_line"].is_not_null(), None)
    return rows.with_columns(
        command_line=pl.coalesce("command_line", each_distinct(listed, _command_line), "title")
    )


def _command_line(arguments: str) -> str:
    """From JSON's list, or from Kibana's CSV, which puts commas between its items."""
    return shlex.join(arguments.split("\n" if "\n" in arguments else ", "))


def _with_details(rows: pl.DataFrame) -> pl.DataFrame:
    numbers = ("access", "local_port", "remote_port", "port")
    rows = rows.with_columns(whole(rows[name]) for name in numbers)
    event, access = pl.col("event"), pl.when(pl.col("event") == "EVENT_OPEN_PROCESS").then("access")
    level = pl.col("integrity").str.to_lowercase().str.replace(r"^(\d+)$", "s-1-16-$1").str.extract(_LEVELS)
    return rows.with_columns(integrity=level).with_columns(
        event=pl.when((access & sysmon.PROCESS_VM_WRITE) != 0)
        .then(pl.lit("EVENT_MODIFY_PROCESS"))
        .when((access & sysmon.PROCESS_VM_READ) != 0)
        .then(pl.lit("EVENT_READ_PROCESS"))
        .otherwise(event),
        starts=event == "EVENT_EXECUTE",
        integrity=sysmon.integrity("integrity"),
        signed=pl.col("signed").str.to_lowercase() == "true",
        port=pl.coalesce(
            "port",
            pl.when(event.is_in(["EVENT_ACCEPT", "EVENT_BIND"])).then("local_port").otherwise("remote_port"),
        ),
    )


def _event_name(name: str) -> str:
    if re.fullmatch(r"EVENT_[A-Z_]+", name):
        return name
    if name[0].isdecimal() and (number := whole(pl.Series([name]))[0]) is not None:
        return (sysmon.EVENTS | security.EVENTS).get(number, "EVENT_OTHER")
    name = name.partition(" (rule: ")[0]  # the Event Viewer's name for a Sysmon event
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name[:100])).lower()
    known = (event for pattern, event in EVENT_WORDS.items() if re.search(pattern, words))
    return next(known, f"EVENT_{words.upper().replace(' ', '_') or 'OTHER'}")
