"""Linux auditd's log, raw or enriched. The lines of one event share a stamp, and may come apart."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cache
from ipaddress import ip_address
from pathlib import Path

import polars as pl

from crosshunt.readers.hostlogs.events import CUT_SHORT, Reader, Reading, each_distinct, with_texts
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.records import WHOLE
from crosshunt.readers.text.times import UTC_TIME
from crosshunt.records.host_events import NATIVE, conform

OPENING = r"(?:node=(\S+) )?type=(\S+) msg=audit\((\d{1,11}\.\d{3}):(\d+)\)"
LINES_HELD_BACK = 500  # an event with a line this near a block's end may go on in the next
PARTS = ["EXECVE", "PATH", "CWD", "SOCKADDR", "PROCTITLE", "OPENAT2", "EOE"]
MESSAGES = {
    "USER_AUTH": "EVENT_AUTHENTICATE",
    "USER_LOGIN": "EVENT_LOGIN",
    "USER_START": "EVENT_LOGIN",
    "USER_END": "EVENT_LOGOUT",
    "USER_LOGOUT": "EVENT_LOGOUT",
    "USER_CMD": "EVENT_CHANGE_PRINCIPAL",
    "CRED_ACQ": "EVENT_CHANGE_PRINCIPAL",
    "SERVICE_START": "EVENT_STARTSERVICE",
    **dict.fromkeys(
        ["ADD_USER", "DEL_USER", "ADD_GROUP", "DEL_GROUP", "USER_CHAUTHTOK"], "EVENT_MODIFY_ACCOUNT"
    ),
}
WRITING_FLAGS = 0o1 | 0o2 | 0o100  # O_WRONLY, O_RDWR, O_CREAT
CLONE_THREAD = 0x10000
AF_INET, AF_INET6 = 2, 10
_ARGUMENT = re.compile(r' a(\d{1,9})(?:\[(\d{1,9})\])?=("[^"]*"|[0-9A-Fa-f]+)')
_ENDING = re.compile(r"""(\w["']|\(null\)|\):|res=(success|failed|[01]))$""")  # of a record that is whole
_STAMP = ["host", "seconds", "serial"]
_TIME = (pl.col("seconds").str.replace(".", "", literal=True).cast(pl.Int64) * 1000).cast(UTC_TIME)


class Auditd(Reader):
    """An event for each system call, and for each message from a program such as a login."""

    joins_files = False

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._held: list[pl.DataFrame] = []

    def without_cut(self, records: pl.DataFrame) -> pl.DataFrame:
        is_cut = len(records) > 0 and not _ENDING.search(records["text"][-1][-20:])
        self.reading.skip(CUT_SHORT, records.tail(is_cut))
        return records.head(len(records) - is_cut)

    def read(self, records: pl.DataFrame, match: Match) -> Iterator[pl.DataFrame]:
        """The last lines wait, since their events may go on in the next block, or in the next file."""
        records = with_texts(records, ["host"]).select("place", "text", shipped="host")
        if (several := records["text"].str.count_matches("msg=audit(", literal=True) > 1).any():
            apart = each_distinct(records["text"].set(~several, None), _apart).fill_null(records["text"])
            records = records.with_columns(apart.str.split("\n")).explode("text")
            records = records.with_columns(pl.col("text").str.strip_chars())
        opening = (
            pl.col("text")
            .str.extract_groups(OPENING)
            .struct.rename_fields(["host", "type", "seconds", "serial"])
        )
        lines = records.with_columns(opening.alias("opening")).unnest("opening").drop_nulls("type")
        lines = lines.with_columns(host=self.reading.hosts(lines, lines["host"].fill_null(lines["shipped"])))
        lines = pl.concat([*self._held, lines])
        recent = lines.tail(LINES_HELD_BACK)
        self._held = [lines.join(recent, on=_STAMP, how="semi", maintain_order="left")]
        if len(ready := lines.join(recent, on=_STAMP, how="anti", maintain_order="left")):
            yield _events(ready, self.reading)

    def finish(self) -> Iterator[pl.DataFrame]:
        return (_events(lines, self.reading) for lines in self._held)


def _apart(text: str) -> str:
    """An event's records, which a shipper joined, one a line. Only text with their stamp can be one."""
    stamp = re.escape(text.partition("msg=audit(")[2].partition(")")[0])
    return re.sub(rf"((?:node=\S+ )?type=\S+ msg=audit\({stamp}\))", r"\n\1", text).replace("\r", "")


def _events(lines: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    kind = pl.col("type")
    calls = lines.filter(kind == "SYSCALL")
    parts = lines.filter(kind.is_in(PARTS)).join(calls, on=_STAMP, how="semi", maintain_order="left")
    messages = lines.filter(kind.is_in(list(MESSAGES)))
    events = pl.concat([conform(_calls(calls, parts)), conform(_messages(messages))]).drop_nulls("pid")
    used = pl.concat([events.drop_nulls("event")["place"], parts["place"]])
    unused = lines.filter(~pl.col("place").is_in(used.implode()))
    reading.skip("of audit types that tell nothing of a process's behaviour", unused)
    if WHOLE not in reading.native:
        return events
    # Rules for auditd read one line at a time. The lines of a system call belong to its process.
    actors = _actors(lines.filter(~kind.is_in(PARTS))).drop_nulls("pid").unique(_STAMP, keep="first")
    raw = lines.select(*_STAMP, "place", pl.col("text").alias(NATIVE + WHOLE), channel=pl.lit("auditd"))
    raw = raw.join(actors.select(*_STAMP, "pid", "user", "program"), on=_STAMP, how="left")
    return pl.concat([events, conform(raw.with_columns(time=_TIME))], how="diagonal")


def _value(key: str) -> pl.Expr:
    """The kernel writes any value with a space or a quote in hexadecimal, so none can pose as a field."""
    return pl.col("text").str.extract(rf"[ \x1d]{key}=([^ \x1d']+)")


def _actors(lines: pl.DataFrame) -> pl.DataFrame:
    """The fields that say who acted, and when."""
    lines = lines.with_columns(
        time=_TIME,
        pid=_value("pid").cast(pl.Int64, strict=False),
        user=pl.coalesce(_value("UID").str.strip_chars('"'), _value("uid")),
        program=pl.col("text").str.extract(r' exe=("[^"]*"|[0-9A-F]+)'),
    )
    return lines.with_columns(each_distinct(lines["program"], _program))


def _messages(lines: pl.DataFrame) -> pl.DataFrame:
    address, event = _value("addr"), pl.col("type").replace_strict(MESSAGES, return_dtype=pl.String)
    refused = (event == "EVENT_LOGIN") & (_value("res") == "failed")
    return _actors(lines).with_columns(
        event=pl.when(refused).then(pl.lit("EVENT_AUTHENTICATE")).otherwise(event),
        remote_address=pl.when(address != "?").then(address),
    )


def _calls(calls: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    calls = _actors(calls).with_columns(
        _value("arch").alias("arch"),
        _value("syscall").alias("number"),
        parent_pid=_value("ppid").cast(pl.Int64, strict=False),
        result=_value("exit").cast(pl.Int64, strict=False),
    )
    # On i386 one call stands for all those on sockets, and its first argument says which.
    socketcall = pl.when(arch="40000003", number="102").then("text").str.extract(r" a0=(\w+)")
    calls = calls.with_columns(number=pl.coalesce("102:" + socketcall, "number"))
    calls = calls.join(syscalls(), on=["arch", "number"], how="left")
    calls = calls.join(_details(parts), on=_STAMP, how="left")
    # Arguments show an `execve` even on an architecture whose numbers are unknown.
    calls = calls.with_columns(pl.col("event").fill_null(pl.when("executed").then(pl.lit("EVENT_EXECUTE"))))

    event = pl.col("event")
    flags = pl.coalesce(_argument("open", 1), _argument("openat", 2), "flags")
    starts = (event == "EVENT_EXECUTE") & (pl.col("result").fill_null(0) == 0)
    # Only a call that names the far end gives a service's port: an accepted peer's port is arbitrary.
    outward = event.is_in(["EVENT_CONNECT", "EVENT_SENDTO", "EVENT_SENDMSG", "EVENT_BIND"])
    calls = calls.with_columns(
        starts=starts,
        event=pl.when((flags & WRITING_FLAGS) != 0)
        .then(pl.lit("EVENT_WRITE"))
        .when((_argument("clone", 0) & CLONE_THREAD) != 0)
        .then(pl.lit("EVENT_CREATE_THREAD"))
        .when((event != "EVENT_EXECUTE") | starts)
        .then(event)
        .otherwise(pl.lit("EVENT_OTHER")),
        remote_address=pl.when(event != "EVENT_BIND").then("remote_address"),
        port=pl.when(outward).then("port"),
    )
    # A fork starts a child that runs its parent's program. The child's own first call may be logged
    # before the fork returns, so the birth is dated just earlier.
    births = calls.filter(event == "EVENT_FORK", pl.col("result") > 0).select(
        *("place", "host", "user", "program"),
        time=pl.col("time") - pl.duration(microseconds=1),
        pid="result",
        parent_pid="pid",
        starts=True,
    )
    return pl.concat([calls, births], how="diagonal")


def _argument(call: str, position: int) -> pl.Expr:
    """One of the numbers that were passed to a system call. Null for other calls."""
    digits = pl.when(name=call).then("text").str.extract(rf" a{position}=(\w+)")
    return digits.str.to_integer(base=16, strict=False)


def _details(parts: pl.DataFrame) -> pl.DataFrame:
    """What the other lines of each system call add, in any order: `ausearch` prints them backwards."""
    kind, text = pl.col("type"), pl.col("text")

    def of(wanted: str, pattern: str) -> pl.Expr:
        return pl.when(kind == wanted).then(text).str.extract(pattern)

    # The paths of an `execve` are those of its program and the loader, and add nothing.
    paths = parts.filter(kind.is_in(["PATH", "CWD"])).join(
        parts.filter(kind == "EXECVE"), on=_STAMP, how="anti"
    )
    parts = pl.concat([parts.filter(~kind.is_in(["PATH", "CWD", "EOE"])), paths])
    parts = parts.filter(~text.str.contains(" (name|obj)type=PARENT")).select(
        *_STAMP,
        item=of("PATH", r" item=(\d+)").cast(pl.Int64, strict=False),
        flags=of("OPENAT2", r" oflag=(\d+)").str.to_integer(base=8, strict=False),
        arguments=of("EXECVE", r"\):([^\x1d]*)"),
        title=of("PROCTITLE", r' proctitle=("[^"]*"|\w+)'),
        path=of("PATH", r' name=("[^"]*"|[0-9A-F]+)'),
        folder=of("CWD", r' cwd=("[^"]*"|[0-9A-F]+)'),
        socket=of("SOCKADDR", r" saddr=([0-9A-F]+)"),
    )
    # The last path is the one acted on, such as the new name of a renamed file.
    last = pl.col("title", "path", "folder", "socket", "flags").drop_nulls().last()
    found = (
        parts.sort("item", maintain_order=True).group_by(_STAMP).agg(pl.col("arguments").drop_nulls(), last)
    )
    path, folder = (each_distinct(found[name], _text) for name in ("path", "folder"))
    path = path.zip_with(path.str.starts_with("/"), folder + "/" + path)
    roundabout = path.str.contains(r"/\.{0,2}/")
    arguments = _command_lines(found["arguments"].list.join(""))
    title = found["title"].set(arguments.is_not_null(), None)
    title = each_distinct(title, lambda title: shlex.join(_text(title).split("\0")))
    return found.select(
        *_STAMP,
        "flags",
        command_line=arguments.fill_null(title),
        executed=arguments.is_not_null(),
        object=each_distinct(path.set(~roundabout, None), _direct).fill_null(path),
        remote_address=each_distinct(found["socket"], lambda socket: _endpoint(socket)[0]),
        port=each_distinct(found["socket"], lambda socket: _endpoint(socket)[1], pl.Int64),
    )


@cache
def syscalls() -> pl.DataFrame:
    """`name` and `event` by `arch` (x86-64, AArch64 and i386, as audit numbers them) and `number`."""
    table = pl.read_csv(Path(__file__).with_name("syscalls.csv"), infer_schema=False)
    return table.unpivot(index=["name", "event"], variable_name="arch", value_name="number").drop_nulls()


def _bytes(value: str) -> bytes:
    if re.fullmatch(r"(?:[0-9A-Fa-f]{2})+", value):
        return bytes.fromhex(value)
    return value.strip('"').encode()


def _text(value: str) -> str:
    return _bytes(value).decode(errors="replace")


def _direct(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def _program(value: str) -> str:
    """A program that an update replaced while it ran is still that program."""
    return re.sub(r"(;[0-9a-f]{8})? \(deleted\)$", "", _text(value))


def _command_lines(fields: pl.Series) -> pl.Series:
    """Most arguments need no decoding and no quotes, and so no Python."""
    plain = fields.str.contains(r'^ argc=\d+( a\d+="[0-9A-Za-z_@%+=:,./-]+")+ *$')
    words = fields.str.replace_all(r'^ argc=\d+| a\d+="([^"]*)"', " $1").str.strip_chars()
    return words.zip_with(plain, each_distinct(fields.set(plain, None), _command_line))


def _command_line(fields: str) -> str | None:
    """A long argument comes in numbered pieces, which may part in the middle of a character."""
    # Overlapping exports hold a piece twice.
    pieces = {(int(position), int(piece or 0)): value for position, piece, value in _ARGUMENT.findall(fields)}
    arguments: dict[int, bytearray] = {}
    for (position, _), value in sorted(pieces.items()):
        arguments.setdefault(position, bytearray()).extend(_bytes(value))
    return shlex.join(argument.decode(errors="replace") for argument in arguments.values()) or None


def _endpoint(socket: str) -> tuple[str | None, int | None]:
    """The address and port in a `sockaddr_in` or `sockaddr_in6`."""
    raw = _bytes(socket)
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4], "big")
    start, end = {AF_INET: (4, 8), AF_INET6: (8, 24)}.get(family, (0, 0))
    return (str(ip_address(raw[start:end])), port) if 0 < end <= len(raw) else (None, None)
