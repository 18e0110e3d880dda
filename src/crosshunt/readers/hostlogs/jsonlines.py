"""Chosen fields of a file of JSON records, as text columns, a block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import orjson
import polars as pl

from crosshunt.readers.hostlogs.events import RAW, Log, Reading
from crosshunt.readers.text import json_arrays
from crosshunt.readers.text.files import line_blocks

Fields = Mapping[str, Sequence[str]]
"""For each column, the paths that may hold it, such as `winlog/event_data/Image`. The first found wins."""

BLOCK_BYTES = 16 << 20
CUT_SHORT = "cut short at the end of a log that may still be written"
DAMAGED = "of damaged JSON"


def first_records(head: bytes) -> Iterator[dict[str, Any]]:
    """The JSON objects at the start of a file."""
    if json_arrays.is_not_lines(head):
        head = json_arrays.first_lines(head)
    return filter(None, map(_record, head.splitlines()))


def read_fields(
    log: Log, fields: Fields, reading: Reading, prepare: Callable[[bytes], bytes] = bytes
) -> Iterator[pl.DataFrame]:
    """The file's records with their `place`. Lines that are not JSON objects are counted and left out."""
    done = 0
    blocks = json_arrays.as_line_blocks if json_arrays.is_not_lines(log.head()) else line_blocks
    for block in blocks(log.path, size=BLOCK_BYTES):
        try:
            records, whole = parse_fields(prepare(block), fields), None
        except pl.exceptions.ComputeError:
            lines = [_record(line) for line in block.splitlines() if line.strip()]
            whole = [line is not None for line in lines]
            records = parse_fields(prepare(b"\n".join(orjson.dumps(line or {}) for line in lines)), fields)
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
    if RAW in schema:
        lines = pl.read_lines(block).to_series()
        records = records.with_columns(lines.filter(lines.str.contains(r"\S")).alias(RAW))
    return records.select(pl.coalesce(map(_field, paths)).alias(name) for name, paths in fields.items())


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
