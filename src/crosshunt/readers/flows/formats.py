"""The three containers that flow logs come in: delimited text, JSON and Parquet."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from crosshunt.errors import UserError
from crosshunt.kernels.cells import Cells, count_lines, cut
from crosshunt.kernels.json_cells import find_values, hash_paths
from crosshunt.readers.flows.convert import Column
from crosshunt.readers.flows.layouts import NFDUMP, Layout
from crosshunt.readers.text.files import line_blocks, open_bytes
from crosshunt.readers.text.json_arrays import as_line_blocks

BLOCK_BYTES = 8 << 20
HEAD_BYTES = 1 << 18
BLOCK_ROWS = 1 << 16
_NFDUMP_SUMMARY = re.compile(
    rb"\W*(summary(:.*)?|no match\w+ flows|flows\W+bytes\W.*|(\d+\W+){5}\d+)\W*", re.IGNORECASE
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
        if line.startswith(b"#fields") and zeek_fields(line)[1] != self.header:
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
class JsonArrayFlows(JsonFlows):
    """An array of objects, as nfdump writes, or indented ones."""

    head: bytes = b""
    counts_in = "record"

    def _first_chunk(self) -> bytes:
        return self.head

    def chunks(self, part: Part = None) -> Iterator[bytes]:
        return as_line_blocks(self.path, BLOCK_BYTES)

    def parts(self, size: int) -> list[Part]:
        return [None]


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
                yield from file.iter_batches(BLOCK_ROWS, groups, sorted(set(self.names.values())))
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{self.path}: the Parquet data is damaged ({error}). Copy it again.") from error

    def parts(self, size: int) -> list[Part]:
        import pyarrow.parquet as pq

        return [(group, group + 1) for group in range(pq.read_metadata(self.path).num_row_groups)]

    def block(self, chunk: pa.RecordBatch, fields: Collection[str]) -> Block:
        batch = flat(chunk)
        columns = {name: batch[self.names[name]] for name in fields}
        return Block(columns, np.arange(len(chunk)), len(chunk))


def zeek_fields(line: bytes) -> tuple[str, list[str]]:
    """The separator and the names of a `#fields` line."""
    text = line.decode(errors="replace").removeprefix("#fields")
    separator = text[:1] if text[:1].isascii() and text else "\t"
    return separator, [name.strip() for name in text[1:].rstrip(separator).split(separator)]


def _unescaped(text: str) -> str:
    try:
        return orjson.loads(f'"{text}"')
    except orjson.JSONDecodeError:
        return text


def flat(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Nested columns under names with dots."""
    while any(map(pa.types.is_struct, batch.schema.types)):
        table = pa.table(batch).flatten()
        batch = pa.record_batch([column.combine_chunks() for column in table.columns], table.column_names)
    return batch
