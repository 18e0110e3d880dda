"""Linux auditd's log, raw or enriched. The lines of one event share a stamp, and may come apart."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from ipaddress import ip_address
from pathlib import Path

import polars as pl

from crosshunt.readers.files import line_blocks
from crosshunt.readers.hostlogs.events import Log, Reading, conform, each_distinct
from crosshunt.readers.hostlogs.jsonlines import CUT_SHORT
from crosshunt.readers.times import UTC_TIME

OPENING = r"(?:node=(\S+) )?type=(\S+) msg=audit\((\d{1,11}\.\d{3}):(\d+)\)"
# What syslog puts before a record: its own time, the host and the program.
SYSLOG = r"^[^=]*[\d:.+Z-]{8} (\S+) [\w-]+(?:\[\d+\])?: type="
LINES_HELD_BACK = 500  # an event with a line this near a block's end may go on in the next
PARTS = ["EXECVE", "PATH", "CWD", "SOCKADDR", "PROCTITLE", "EOE"]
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
AF_INET, AF_INET6 = 2, 10
_ARGUMENT = re.compile(r' a(\d+)(?:\[\d+\])?=("[^"]*"|[0-9A-Fa-f]+)')
_ENDING = re.compile(r"""(\w["']|\(null\)|\):|res=(success|failed|[01]))$""")  # of a record that is whole
_STAMP = ["host", "seconds", "serial"]


def recognises(log: Log, head: bytes, reading: Reading) -> bool:
    """Whether one of the first lines is an audit record."""
    return re.search(rb"(?m)^[^{\n]{0,200}?" + OPENING.encode(), head) is not None


def read(logs: Sequence[Log], reading: Reading) -> Iterator[pl.DataFrame]:
    """An event for each system call, and for each message from a program such as a login."""
    for log in logs:
        done, held = 0, None
        for block in line_blocks(log.path):
            text = block.replace(b"\r", b"\n").decode(errors="replace")
            texts = pl.Series("text", text.split("\n")).str.strip_chars()
            if texts[-1] and not _ENDING.search(texts[-1][-20:]):
                reading.skip(CUT_SHORT, log)
                texts = texts[:-1]
            texts = texts.filter(texts != "")
            lines = _split(texts.to_frame().with_columns(log.places(done, len(texts))), log)
            reading.skip("not in the audit format", log, len(texts) - len(lines))
            done += len(texts)
            lines = lines if held is None else pl.concat([held, lines])
            recent = lines.tail(LINES_HELD_BACK)
            held = lines.join(recent, on=_STAMP, how="semi", maintain_order="left")
            yield _events(lines.join(recent, on=_STAMP, how="anti", maintain_order="left"), log, reading)
        if held is not None:
            yield _events(held, log, reading)


def _split(lines: pl.DataFrame, log: Log) -> pl.DataFrame:
    opening = (
        pl.col("text").str.extract_groups(OPENING).struct.rename_fields(["host", "type", "seconds", "serial"])
    )
    lines = lines.with_columns(opening.alias("opening")).unnest("opening").drop_nulls("type")
    forwarded = pl.when(~pl.col("text").str.starts_with("type=")).then("text").str.extract(SYSLOG)
    return lines.with_columns(pl.coalesce("host", forwarded, pl.lit(log.host)))


def _events(lines: pl.DataFrame, log: Log, reading: Reading) -> pl.DataFrame:
    kind = pl.col("type")
    calls = lines.filter(kind == "SYSCALL")
    parts = lines.filter(kind.is_in(PARTS)).join(calls, on=_STAMP, how="semi", maintain_order="left")
    messages = lines.filter(kind.is_in(list(MESSAGES)))
    events = pl.concat([conform(_calls(calls, parts)), conform(_messages(messages))]).drop_nulls("pid")
    used = events["event"].count() + len(parts)
    reading.skip("of audit types that tell nothing of a process's behaviour", log, len(lines) - used)
    return events


def _value(key: str) -> pl.Expr:
    """The kernel writes any value with a space or a quote in hexadecimal, so none can pose as a field."""
    return pl.col("text").str.extract(rf"[ \x1d']{key}=([^ \x1d']+)")


def _actors(lines: pl.DataFrame) -> pl.DataFrame:
    """The fields that say who acted, and when."""
    lines = lines.with_columns(
        time=(pl.col("seconds").str.replace(".", "", literal=True).cast(pl.Int64) * 1000).cast(UTC_TIME),
        pid=_value("pid").cast(pl.Int64, strict=False),
        user=pl.coalesce(_value("UID").str.strip_chars('"'), _value("uid")),
        program=pl.col("text").str.extract(r' exe=("[^"]*"|[0-9A-F]+)'),
    )
    return lines.with_columns(each_distinct(lines["program"], _program))


def _messages(lines: pl.DataFrame) -> pl.DataFrame:
    address = _value("addr")
    return _actors(lines).with_columns(
        event=pl.col("type").replace_strict(MESSAGES, return_dtype=pl.String),
        remote_address=pl.when(address != "?").then(address),
    )


def _calls(calls: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    calls = _actors(calls).with_columns(
        _value("arch").alias("arch"),
        _value("syscall").alias("number"),
        parent_pid=_value("ppid").cast(pl.Int64, strict=False),
        result=_value("exit").cast(pl.Int64, strict=False),
    )
    calls = calls.join(_syscalls(), on=["arch", "number"], how="left")
    calls = calls.join(_details(parts), on=_STAMP, how="left")
    # Arguments show an `execve` even on an architecture whose numbers are unknown.
    calls = calls.with_columns(pl.col("event").fill_null(pl.when("executed").then(pl.lit("EVENT_EXECUTE"))))

    event, name = pl.col("event"), pl.col("name")
    opens = pl.when(name.is_in(["open", "openat"])).then("text").str
    flags = pl.when(name == "open").then(opens.extract(r" a1=(\w+)")).otherwise(opens.extract(r" a2=(\w+)"))
    starts = (event == "EVENT_EXECUTE") & (pl.col("result").fill_null(0) == 0)
    # Only a call that names the far end gives a service's port: an accepted peer's port is arbitrary.
    outward = event.is_in(["EVENT_CONNECT", "EVENT_SENDTO", "EVENT_SENDMSG", "EVENT_BIND"])
    calls = calls.with_columns(
        starts=starts,
        event=pl.when((flags.str.to_integer(base=16, strict=False) & WRITING_FLAGS) != 0)
        .then(pl.lit("EVENT_WRITE"))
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


def _details(parts: pl.DataFrame) -> pl.DataFrame:
    """What the other lines of each system call add."""
    kind, text = pl.col("type"), pl.col("text")

    def of(wanted: str, pattern: str) -> pl.Expr:
        return pl.when(kind == wanted).then(text).str.extract(pattern)

    # Overlapping exports hold a record twice, and its arguments must not be joined to themselves.
    parts = parts.filter(pl.when(kind == "EXECVE").then(text).is_first_distinct() | (kind != "EXECVE"))
    parts = parts.filter(kind != "EOE", ~text.str.contains("type=PARENT", literal=True)).select(
        *_STAMP,
        arguments=of("EXECVE", r"\):([^\x1d]*)"),
        title=of("PROCTITLE", r' proctitle=("[^"]*"|\w+)'),
        path=of("PATH", r' name=("[^"]*"|[0-9A-F]+)'),
        folder=of("CWD", r' cwd=("[^"]*"|[0-9A-F]+)'),
        socket=of("SOCKADDR", r" saddr=([0-9A-F]+)"),
    )
    found = parts.group_by(_STAMP).agg(
        pl.col("arguments").drop_nulls(), pl.col("title", "path", "folder", "socket").drop_nulls().last()
    )
    path, folder = (pl.lit(each_distinct(found[name], _text)) for name in ("path", "folder"))
    arguments = _command_lines(found["arguments"].list.join(""))
    title = each_distinct(found["title"], lambda title: shlex.join(_text(title).split("\0")))
    return found.select(
        *_STAMP,
        command_line=arguments.fill_null(title),
        executed=arguments.is_not_null(),
        object=pl.when(path.str.starts_with("/")).then(path).otherwise(folder + "/" + path),
        remote_address=each_distinct(found["socket"], lambda socket: _endpoint(socket)[0]),
        port=each_distinct(found["socket"], lambda socket: _endpoint(socket)[1], pl.Int64),
    )


@cache
def _syscalls() -> pl.DataFrame:
    """`name` and `event` by `arch` (x86-64, AArch64 and i386, as audit numbers them) and `number`."""
    table = pl.read_csv(Path(__file__).with_name("syscalls.csv"), infer_schema=False)
    return table.unpivot(index=["name", "event"], variable_name="arch", value_name="number").drop_nulls()


def _bytes(value: str) -> bytes:
    if re.fullmatch(r"(?:[0-9A-Fa-f]{2})+", value):
        return bytes.fromhex(value)
    return value.strip('"').encode()


def _text(value: str) -> str:
    return _bytes(value).decode(errors="replace")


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
    arguments: dict[str, bytearray] = {}
    for position, value in _ARGUMENT.findall(fields):
        arguments.setdefault(position, bytearray()).extend(_bytes(value))
    return shlex.join(argument.decode(errors="replace") for argument in arguments.values()) or None


def _endpoint(socket: str) -> tuple[str | None, int | None]:
    """The address and port in a `sockaddr_in` or `sockaddr_in6`."""
    raw = _bytes(socket)
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4], "big")
    start, end = {AF_INET: (4, 8), AF_INET6: (8, 24)}.get(family, (0, 0))
    return (str(ip_address(raw[start:end])), port) if 0 < end <= len(raw) else (None, None)
