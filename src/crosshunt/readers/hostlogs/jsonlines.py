"""Chosen fields of a file of JSON records, as text columns, a block at a time."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from io import TextIOWrapper
from typing import Any

import orjson
import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.files import MAX_LINE_BYTES, line_blocks, open_bytes
from crosshunt.readers.hostlogs.events import JSON_NOT_LINES, Log, Reading

Fields = Mapping[str, Sequence[str]]
"""For each column, the paths that may hold it, such as `winlog/event_data/Image`. The first found wins."""

BLOCK_BYTES = 16 << 20
CUT_SHORT = "cut short at the end of a log that may still be written"
DAMAGED = "of damaged JSON"
_BETWEEN = re.compile(r"[\s,\[\]]*")


def first_records(head: bytes) -> Iterator[dict[str, Any]]:
    """The JSON objects at the start of a file."""
    if JSON_NOT_LINES.match(head):
        head = b"".join(_as_lines(head.decode(errors="replace"))[0])
    return filter(None, map(_record, head.splitlines()))


def read_fields(log: Log, fields: Fields, reading: Reading) -> Iterator[pl.DataFrame]:
    """The file's records with their `place`. Lines that are not JSON objects are counted and left out."""
    done = 0
    blocks = _relined(log) if JSON_NOT_LINES.match(log.head()) else line_blocks(log.path, size=BLOCK_BYTES)
    for block in blocks:
        try:
            records, whole = parse_fields(block, fields), None
        except pl.exceptions.ComputeError:
            lines = [_record(line) for line in block.splitlines() if line.strip()]
            whole = [line is not None for line in lines]
            records = parse_fields(b"\n".join(orjson.dumps(line or {}) for line in lines), fields)
            cut = not whole[-1] and not block.endswith(b"\n")
            reading.skip(CUT_SHORT, log, cut)
            reading.skip(DAMAGED, log, whole.count(False) - cut)
        records = records.with_columns(log.places(done, len(records)))
        done += len(records)
        yield records if whole is None else records.filter(whole)


def parse_fields(block: bytes, fields: Fields) -> pl.DataFrame:
    """A row for each line of `block` that is not blank."""
    tree: dict[str, Any] = {}
    for path in (path for paths in fields.values() for path in paths):
        reduce(lambda branch, key: branch.setdefault(key, {}), path.split("/"), tree)
    schema = {key: _kind(branch) for key, branch in tree.items()}
    if not block or block.isspace():
        return pl.DataFrame(schema=dict.fromkeys(fields, pl.String))
    # `ignore_errors` nulls a field of another shape. Bad syntax still raises.
    records = pl.read_ndjson(block, schema=schema, ignore_errors=True)
    return records.select(pl.coalesce(map(_field, paths)).alias(name) for name, paths in fields.items())


def _relined(log: Log) -> Iterator[bytes]:
    """Blocks of JSON lines from an array. After damage there is no telling where a record starts."""
    done, rest = 0, ""
    with open_bytes(log.path) as stream, TextIOWrapper(stream, "utf-8-sig", errors="replace") as text:
        while len(rest) <= MAX_LINE_BYTES and (more := text.read(BLOCK_BYTES)):
            lines, rest = _as_lines(rest + more)
            done += len(lines)
            yield b"".join(lines)
    if rest:
        raise UserError(
            f"{log.path}: the JSON is damaged or cut short after {done:,} records. Export it again."
        )


def _as_lines(text: str) -> tuple[list[bytes], str]:
    """A line for each of the whole records that `text` starts with, and what is left."""
    lines, end, decoder = list[bytes](), 0, json.JSONDecoder()
    while True:
        start = _BETWEEN.match(text, end).end()  # type: ignore[union-attr]
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            return lines, text[start:]
        lines.append(text[start:end].encode().translate(None, b"\r\n") + b"\n")


def _kind(branch: dict[str, Any]) -> Any:
    return pl.Struct({key: _kind(twig) for key, twig in branch.items()}) if branch else pl.String


def _field(path: str) -> pl.Expr:
    first, *rest = path.split("/")
    return reduce(lambda column, key: column.struct.field(key), rest, pl.col(first))


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        # One stray byte in a command line must not hide its process.
        record = orjson.loads(line.decode(errors="replace"))
        orjson.dumps(record)  # refuses nesting deeper than 254
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return record if isinstance(record, dict) else None
