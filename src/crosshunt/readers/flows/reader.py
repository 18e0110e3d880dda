"""One file's chunks as flows, with an account of every row."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.readers.flows import sessions
from crosshunt.readers.flows.columns import (
    FLOW,
    HEADER,
    MALFORMED,
    OTHER_RECORD,
    OUTSIDE_PERIOD,
    PROBLEMS_KEPT,
    Columns,
)
from crosshunt.readers.flows.convert import Conversion
from crosshunt.readers.flows.cutting import Cutter
from crosshunt.readers.flows.fields import FIELDS, LABELS, LENGTHS, Options, options_of
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.containers import Parquet
from crosshunt.readers.text.files import File
from crosshunt.readers.text.times import Period, parse_times, with_year

BLOCK_BYTES = 8 << 20
Part = range | None  # bytes of a plain file, or row groups; None is the whole file
Piece = tuple[str, Any]  # a file's name, and a chunk of it
Then = Callable[[pa.RecordBatch], Any] | None


class Share(NamedTuple):
    """What became of one file's rows in a chunk. Lines count from 0 at their start."""

    file: str
    line_count: int
    fates: list[int]
    """The counts of flows, flows outside the period, other records and malformed rows."""
    problems: Sequence[tuple[int, str]]
    in_period: np.ndarray | None
    """For each of its flows, whether it was kept. None if all were."""


@dataclass
class Parsed:
    """A chunk's flows, or what was made of them, and what became of its other rows."""

    result: Any
    labels: pa.RecordBatch | None
    flows: int
    shares: list[Share]
    span: tuple[int, ...] = ()
    """The first and the last of its flows' times."""
    loose: sessions.LooseEnds | None = None


@dataclass
class LogReader:
    """Turns a file's chunks into flows. It holds no state, so threads and other machines can share it."""

    match: Match
    period: Period
    timezone: str
    date_order: str | None
    benign: frozenset[str] = frozenset()
    cutter: Cutter | None = None
    spreadsheet_days: bool = False

    @property
    def file(self) -> File:
        """The file that is read."""
        return self.match.records.file

    @property
    def options(self) -> Options:
        """Those of its layout."""
        return options_of(self.match.layout)

    @cached_property
    def fields(self) -> frozenset[str]:
        """The fields to read. Only one length of time is used, so a mapped one must be the only one."""
        mapped = self.match.mapped.keys()
        return frozenset(FIELDS) - (set(LENGTHS) - mapped if mapped & LENGTHS else set())

    def joins(self, other: LogReader) -> bool:
        """Whether this reader can parse the other's chunks together with its own."""
        ours, theirs = (
            (one.cutter, one.match.layout, one.timezone, one.date_order, one.spreadsheet_days)
            for one in (self, other)
        )
        return self.cutter is not None and ours == theirs

    def chunks(self, part: Part = None) -> Iterator[Any]:
        """The content, or one of its `parts`, in pieces that `parse` can take in any order."""
        container = self.match.records.container
        if isinstance(container, Parquet):
            names = set().union(*self.cutter.places.values()) if self.cutter else None
            yield from container.chunks(names=names, groups=part, encoded=bool(self.cutter))
        elif part is None:
            yield from container.chunks(BLOCK_BYTES)
        else:
            with self.file.open() as stream:
                stream.seek(part.start)
                yield stream.read(len(part))

    def parts(self) -> Sequence[Part]:
        """Stretches that other machines can read by themselves. A packed file is one."""
        container = self.match.records.container
        if isinstance(container, Parquet):
            return [range(group, group + 1) for group in range(container.groups)]
        if not self.file.is_plain or container.counts_in != "line" or self.file.disk.size <= BLOCK_BYTES:
            return [None]
        # Only reading from the start tells a row's end from a line's end within quotes.
        cuts = accumulate(map(len, self.chunks()), initial=getattr(container, "offset", 0))
        return [range(*ends) for ends in pairwise(cuts)]

    def times(self) -> Iterator[pl.Series]:
        """The time column as it is written, chunk by chunk."""
        for chunk in self.chunks():
            yield self._columns(chunk, ["time"]).times("time", lambda written: written)

    def parse(self, pieces: Sequence[Piece], then: Then = None, without: Collection[str] = LABELS) -> Parsed:
        """Parse a chunk, or several small files' as one. `then` gets the flows while the CPU has them."""
        names, chunks = zip(*pieces, strict=True)
        chunk = chunks[0] if len(chunks) == 1 else b"".join(map(_ended, chunks))
        columns = self._columns(chunk, self.fields - set(without))
        dotted = getattr(self.match.records.container, "separator", ",") != ","
        scales = self.cutter.scales if self.cutter else {}
        conversion = Conversion(columns, self.options, self._clock, scales, dotted)
        flows, labels = conversion.flows(), None if "label" in without else conversion.labels(self.benign)
        # Where each file's lines and rows begin.
        lines = [0, *accumulate(len(_ended(chunk).splitlines()) for chunk in chunks[:-1]), columns.line_count]
        rows = [
            0,
            *(bisect_left(range(columns.rows), line, key=columns.line) for line in lines[1:-1]),
            columns.rows,
        ]
        flows, loose = sessions.settle(flows, columns, self.options, names, np.diff(rows))
        parsed = self.keep(flows, labels, columns.fates, then)
        parsed.loose = loose
        for name, (first, last), (start, end) in zip(names, pairwise(rows), pairwise(lines), strict=True):
            bad, rejected = (
                [(int(line - start), cause) for line, cause in found if start <= line < end]
                for found in (columns.bad, columns.rejected)
            )
            share = self.share(name, columns.fates[first:last], end - start, sorted(bad + rejected))
            share.fates[OTHER_RECORD] += columns.others
            share.fates[MALFORMED] += len(bad)
            parsed.shares.append(share)
        return parsed

    def keep(
        self, flows: pa.RecordBatch, labels: pa.RecordBatch | None, fates: np.ndarray, then: Then
    ) -> Parsed:
        """Of some rows, the flows within the period. `fates` then marks those outside it."""
        if self.period:
            fates[(fates == FLOW) & ~self.period.holds(pl.Series(flows["time"])).to_numpy()] = OUTSIDE_PERIOD
        if fates.any():
            flows, labels = (
                flows.filter(fates == FLOW),
                None if labels is None else labels.filter(fates == FLOW),
            )
        times = flows["time"].to_numpy().view(np.int64)
        span = (int(times.min()), int(times.max())) if len(times) else ()
        return Parsed(then(flows) if then else flows, labels, len(flows), [], span)

    def share(
        self, name: str, fates: np.ndarray, lines: int = 0, problems: Sequence[tuple[int, str]] = ()
    ) -> Share:
        """The account of some rows."""
        counts = [int(np.count_nonzero(fates == fate)) for fate in range(HEADER)]
        in_period = fates[fates <= OUTSIDE_PERIOD] == FLOW if self.period else None
        return Share(name, lines, counts, problems[:PROBLEMS_KEPT], in_period)

    def _clock(self, written: pl.Series) -> pl.Series:
        if written.dtype == pl.String and written.head(1).str.contains(r"^[A-Z][a-z]{2} ").any():
            written = with_year(written, self.file.disk.modified)
        return parse_times(
            written,
            self.timezone,
            date_order=self.date_order,
            place=str(self.file),
            spreadsheet=self.spreadsheet_days,
        )

    def _columns(self, chunk: Any, fields: Collection[str]) -> Columns:
        if self.cutter:
            return self.cutter.cut(chunk, fields)
        block = self.match.read(chunk, fields)
        found = {one.name: one.rechunk().to_arrow() for one in block.frame.drop("row") if one.count()}
        rows, rest = block.frame["row"], (block.line_count, block.bad, block.others)
        return Columns(found, self.match.columns, len(rows), lambda row: block.line(rows[row]), *rest)


def _ended(chunk: bytes) -> bytes:
    return chunk if chunk.endswith(b"\n") else chunk + b"\n"
