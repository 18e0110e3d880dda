"""The three containers that flow logs come in: delimited text, JSON lines and Parquet."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from crosshunt.errors import UserError
from crosshunt.readers.delimited import open_delimited
from crosshunt.readers.files import BYTE_ORDER_MARK, line_blocks, open_bytes, plain_name
from crosshunt.readers.flows import layouts
from crosshunt.readers.flows.cells import Cells, count_lines, cut
from crosshunt.readers.flows.convert import Column
from crosshunt.readers.flows.json_cells import find_values, hash_paths
from crosshunt.readers.flows.layouts import NFDUMP, SURICATA, ZEEK, Layout, NotFlows

BLOCK_BYTES = 8 << 20
HEAD_BYTES = 1 << 18
PARQUET_ROWS = 1 << 16
MAX_JSON_DEPTH = 4
# These have conn.log's columns, and repeat its connections while they are still open.
_STILL_OPEN = ("open_conn", "conn_long")
_NFDUMP_SUMMARY = re.compile(
    rb"(summary(:.*)?|no match\w+ flows|flows\W+bytes\W.*|(\d+\W+){5}\d+)\W*", re.IGNORECASE
)
_TEXT = (pa.string(), pa.large_string())

Part = tuple[int, int] | None  # bytes of a plain file, or row groups; None is the whole file


@dataclass
class Block:
    """Some consecutive rows of a file. Lines count from 0 at the block's start."""

    columns: dict[str, Column]
    lines: np.ndarray
    line_count: int
    problems: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class FlowFile(ABC):
    """A file that is known to hold flows, and the column that holds each field."""

    path: Path
    layout: Layout
    names: dict[str, str]
    first_line: int = 1
    offset: int = 0
    counts_in = "line"

    @property
    def dotted_thousands(self) -> bool:
        """Whether the count 1.200 is twelve hundred, as where the comma is a decimal mark."""
        return False

    def first_time(self) -> str:
        """The first row's time as it is written, which shows how the file spells its times."""
        column = self.block(self._first_chunk(), ["time"]).columns["time"]
        times = column.text() if isinstance(column, Cells) else column
        return str(times[0]) if len(times) else ""

    def _first_chunk(self) -> Any:
        return next(line_blocks(self.path, start=self.offset, size=4096), b"")

    def chunks(self, part: Part = None) -> Iterator[Any]:
        """The content in pieces that `block` can take in any order. Where it can, `block` reads them too."""
        for piece in [part] if part else self.parts(BLOCK_BYTES):
            yield from [piece] if piece else line_blocks(self.path, start=self.offset, size=BLOCK_BYTES)

    def parts(self, size: int) -> list[Part]:
        """Stretches of whole lines, of about `size` bytes. Gzip, or a file with no line feed, is one."""
        total, cuts = self.path.stat().st_size, [self.offset]
        with open_bytes(self.path) as stream:
            if not stream.seekable() or total <= size:
                return [None]
            while cuts[-1] < total:
                stream.seek(cuts[-1] + size)
                if len(stream.readline(HEAD_BYTES)) == HEAD_BYTES:
                    return [None]
                cuts.append(min(stream.tell(), total))
        return list(pairwise(cuts))

    def _content(self, chunk: bytes | tuple[int, int]) -> bytes:
        if isinstance(chunk, bytes):
            return chunk
        with self.path.open("rb") as file:
            file.seek(chunk[0])
            return file.read(chunk[1] - chunk[0])

    @abstractmethod
    def block(self, chunk: Any, fields: Collection[str]) -> Block:
        """Find these fields in a chunk."""


@dataclass
class DelimitedFlows(FlowFile):
    """CSV of any separator, and Zeek's own tab-separated logs."""

    separator: str = ","
    header: list[str] = field(default_factory=list)

    @property
    def dotted_thousands(self) -> bool:
        return self.separator != ","

    def block(self, chunk: Any, fields: Collection[str]) -> Block:
        chunk = self._content(chunk)
        positions = {name: self.header.index(self.names[name]) for name in fields}
        wanted = sorted(set(positions.values()))
        data, width = np.frombuffer(chunk, np.uint8), len(self.header)
        starts, ends, lines, odd, line_count = cut(data, ord(self.separator), width, np.array(wanted))
        columns: dict[str, Column] = {
            name: Cells(data, starts[wanted.index(at)], ends[wanted.index(at)])
            for name, at in positions.items()
        }
        problems = [
            (
                line,
                f"{cells} cells, but the header has {width}"
                if cells != width
                else "no readable time or address",
            )
            for line, start, end, cells in odd
            if not self._is_remark(chunk[start:end], cells)
        ]
        return Block(columns, lines, line_count, problems)

    def _is_remark(self, line: bytes, cells: int) -> bool:
        if line.startswith(b"#fields") and _zeek_fields(line)[1] != self.header:
            raise UserError(
                f"{self.path}: logs with different #fields were joined here. Give them separately."
            )
        blank = not line.strip(b' "\t\x1a' + self.separator.encode())
        # A spreadsheet's #N/A at the start of a whole row makes no comment of it.
        comment = line.startswith(b"#") and (cells != len(self.header) or line[1:2].islower())
        return blank or comment or (self.layout == NFDUMP and bool(_NFDUMP_SUMMARY.fullmatch(line)))


@dataclass
class JsonFlows(FlowFile):
    """One JSON object a line. A field's name has a dot for each level of nesting."""

    paths: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def block(self, chunk: Any, fields: Collection[str]) -> Block:
        chunk = self._content(chunk)
        names, data = sorted({self.names[name] for name in fields}), np.frombuffer(chunk, np.uint8)
        wanted = hash_paths(tuple(self.paths[name] for name in names))
        starts, ends, lines, wrong, line_count, escapes = find_values(data, wanted, count_lines(data))
        found: dict[str, Column] = {
            name: Cells(data, *spans) for name, *spans in zip(names, starts, ends, strict=True)
        }
        for name in compress(names, escapes):
            places, words = found[name].words()
            found[name] = pa.array(map(_unescaped, words), pa.string()).take(places)
        problems = [(line, "not one whole JSON object") for line in wrong]
        return Block({name: found[self.names[name]] for name in fields}, lines, line_count, problems)


@dataclass
class ParquetFlows(FlowFile):
    """Parquet with the columns of any layout."""

    counts_in = "row"

    def _first_chunk(self) -> pa.RecordBatch:
        empty = pa.record_batch({self.names["time"]: pa.nulls(0)})
        return next(self.chunks(), empty)

    def chunks(self, part: Part = None) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet as pq

        try:
            text = [column.name for column in pq.read_schema(self.path) if column.type in _TEXT]
            with pq.ParquetFile(self.path, read_dictionary=text, pre_buffer=False) as file:
                groups = range(*part) if part else None
                yield from file.iter_batches(PARQUET_ROWS, groups, sorted(set(self.names.values())))
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{self.path}: the Parquet data is damaged ({error}). Copy it again.") from error

    def parts(self, size: int) -> list[Part]:
        import pyarrow.parquet as pq

        return [(group, group + 1) for group in range(pq.read_metadata(self.path).num_row_groups)]

    def block(self, chunk: pa.RecordBatch, fields: Collection[str]) -> Block:
        table = _flat(pa.table(chunk))
        columns = {name: table[self.names[name]].combine_chunks() for name in fields}
        return Block(columns, np.arange(len(chunk)), len(chunk))


def open_flow_file(path: Path, column_map: Mapping[str, str]) -> FlowFile:
    """Tell the container from the content, since names mislead: JSON logs are called conn.log too."""
    with open_bytes(path) as stream:
        head = stream.read(HEAD_BYTES)
    try:
        if head.startswith(b"PAR1"):
            return _open_parquet(path, column_map)
        text = head.removeprefix(BYTE_ORDER_MARK)
        mark = len(head) - len(text)
        if not text.strip():
            raise NotFlows("the file is empty.")
        if plain_name(path).startswith(_STILL_OPEN):
            raise NotFlows("Zeek's list of open connections, which conn.log repeats.")
        if fields := re.search(rb"(?:^|[\r\n])(#fields[^\r\n]*)", text):
            return replace(_open_zeek(path, text[: fields.start(1)], fields[1], column_map), offset=mark)
        if any(map(_record, text.split(b"\n", 5)[:5])):
            return replace(_open_json(path, text, column_map), offset=mark)
        if re.match(rb'\s*(\[\s*)?{\s*"', text):
            raise NotFlows("JSON must have one whole object a line. jq -c '.[]' makes that of an array.")
        if b"\0" in text[:32]:
            raise NotFlows("not UTF-8 text. Save text as UTF-8, and export binary flow files as CSV.")
        return _open_csv(path, column_map)
    except UserError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _open_csv(path: Path, column_map: Mapping[str, str]) -> FlowFile:
    try:
        table = open_delimited(path, lambda cells: layouts.could_be_header(cells, column_map))
    except UserError as error:
        raise NotFlows(str(error)) from error
    header = list(table.header)
    while header and not header[-1]:
        header.pop()
    layout, names = layouts.recognise(header, column_map)
    return DelimitedFlows(path, layout, names, table.first_line, table.offset, table.separator, header)


def _open_zeek(path: Path, above: bytes, fields: bytes, column_map: Mapping[str, str]) -> FlowFile:
    kind = re.search(rb"#path\W(\w+)", above)
    if kind and not kind[1].startswith(b"conn"):
        raise NotFlows(f"Zeek's {kind[1].decode()} log, not its log of connections.")
    separator, header = _zeek_fields(fields)
    return DelimitedFlows(path, *layouts.recognise(header, column_map), separator=separator, header=header)


def _zeek_fields(line: bytes) -> tuple[str, list[str]]:
    text = line.decode(errors="replace").removeprefix("#fields")
    separator = text[:1] if text[:1].isascii() and text else "\t"
    return separator, [name.strip() for name in text[1:].rstrip(separator).split(separator)]


def _open_json(path: Path, head: bytes, column_map: Mapping[str, str]) -> FlowFile:
    paths = {".".join(keys): keys for line in head.split(b"\n", 50)[:50] for keys in _record(line)}
    # A record leaves out what it lacks, so the first ones need not show every field.
    unseen: Iterable[str] = ()
    if "event_type" in paths:
        unseen = SURICATA.columns.values()
    elif ZEEK.columns["state"] in paths:
        unseen = ("duration", "local_orig", "local_resp", "label", "detailedlabel")
    paths |= {name: tuple(name.split(".")) for name in unseen if name not in paths}
    return JsonFlows(path, *layouts.recognise(list(paths), column_map), paths=paths)


def _open_parquet(path: Path, column_map: Mapping[str, str]) -> FlowFile:
    import pyarrow.parquet as pq

    try:
        columns = _flat(pq.read_schema(path).empty_table()).schema
    except (pa.ArrowException, OSError) as error:
        raise UserError("the Parquet data is damaged or cut short. Copy it again.") from error
    header = [column.name for column in columns if not pa.types.is_nested(column.type)]
    return ParquetFlows(path, *layouts.recognise(header, column_map))


def _record(line: bytes) -> dict[tuple[str, ...], Any]:
    """A line's values by their keys from the top down, or nothing if it is no JSON object."""

    def leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        if isinstance(value, dict) and len(keys) < MAX_JSON_DEPTH:
            for key, inner in value.items():
                yield from leaves(inner, (*keys, key))
        elif keys and value is not None:
            yield keys, value

    try:
        return dict(leaves(orjson.loads(line), ()))
    except orjson.JSONDecodeError:
        return {}


def _unescaped(text: str) -> str:
    try:
        return orjson.loads(f'"{text}"')
    except orjson.JSONDecodeError:
        return text


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
