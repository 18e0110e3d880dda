"""The local engine: windows from logs of any size and order, in memory that does not grow with them.

Each block of flows is sketched, and its sketches wait in a temporary file. Time is then cut into spans that
fit in memory, and each span's sketches are read back and merged.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from crosshunt.readers.flows.fields import LABELS
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.readers.text.records import in_threads
from crosshunt.records.flows import Flows
from crosshunt.sketches.packing import pack, unpack
from crosshunt.sketches.windows import WINDOW_SCHEMA, WINDOW_SECONDS, features, merge, sketch

SPAN_BYTES = 2 << 20
BATCH_ROWS = 1 << 16
UNUSED = (*LABELS, "src_local", "dst_local")


class Index(NamedTuple):
    """Where each window in time lies in a block's packed sketches."""

    starts: np.ndarray
    places: np.ndarray
    """One more than there are windows: the last is the end."""

    def cut(self, spans: np.ndarray) -> np.ndarray:
        """A row for each span that the block reaches into: its number, first byte and count of bytes."""
        reached, firsts = np.unique(np.searchsorted(spans, self.starts, side="right") - 1, return_index=True)
        places = self.places[firsts]
        return np.column_stack([reached, places, np.diff(places, append=self.places[-1])])


def stream_windows(
    logs: FlowLogs, seconds: int = WINDOW_SECONDS, scratch: Path | None = None
) -> Iterator[pa.RecordBatch]:
    """The windows of some logs, by capture, time and address. The temporary file goes under `scratch`."""
    with TemporaryFile(dir=scratch) as spill:
        written: dict[str, list[tuple[int, Index]]] = defaultdict(list)
        for file, parsed in logs.stream(partial(sketch_block, seconds=seconds), UNUSED):
            if parsed.flows:
                written[file.capture].append((spill.tell(), parsed.result[1]))
                spill.write(parsed.result[0])
        spans = (
            (capture, content)
            for capture in sorted(written)
            for content in _read_spans(spill, written[capture])
        )
        yield from in_threads(lambda span: span_windows(*span), spans)


def windows_of(flows: Flows, seconds: int = WINDOW_SECONDS) -> pa.Table:
    """The windows of flows that are in memory already."""
    pieces: dict[str, list[pa.RecordBatch]] = defaultdict(list)
    start = 0
    for capture, files in groupby(zip(flows.files, flows.counts, strict=True), lambda one: one[0].capture):
        count = sum(count for _, count in files)  # small files are sketched together
        pieces[capture] += flows.table.slice(start, count).to_batches(BATCH_ROWS) if count else []
        start += count
    batches = [
        features(merge(list(in_threads(partial(sketch, seconds=seconds), pieces[capture]))), capture)
        for capture in sorted(pieces)
        if pieces[capture]
    ]
    return pa.Table.from_batches(batches, WINDOW_SCHEMA)


def sketch_block(flows: pa.RecordBatch, seconds: int) -> tuple[np.ndarray, Index]:
    """A block's packed sketches, and their index."""
    sketches = sketch(flows, seconds)
    content, places = pack(sketches)
    starts = sketches.keys[:, 0].astype(np.int64)
    firsts = np.flatnonzero(np.diff(starts, prepend=starts[:1] - 1))
    return content, Index(starts[firsts], places[np.append(firsts, len(starts))].astype(np.uint32))


def plan_spans(blocks: Sequence[Index], span_bytes: int) -> np.ndarray:
    """The times at which spans of about `span_bytes` start. A window in time is never split."""
    starts = sizes = np.zeros(0, np.int64)
    for first in range(0, len(blocks), 32):
        some = blocks[first : first + 32]
        starts, places = np.unique(
            np.concatenate([starts, *(block.starts for block in some)]), return_inverse=True
        )
        sizes = np.bincount(places, np.concatenate([sizes, *(np.diff(block.places) for block in some)]))
    spans = (np.cumsum(sizes) - sizes) // span_bytes
    return starts[np.unique(spans, return_index=True)[1]]


def span_windows(capture: str, pieces: Iterable[bytes]) -> pa.RecordBatch:
    """Merge all packed sketches of one span, and read their features."""
    return features(merge([unpack(b"".join(pieces))]), capture)


def _read_spans(spill: IO[bytes], blocks: list[tuple[int, Index]]) -> Iterator[list[bytes]]:
    def read(place: int, size: int) -> bytes:
        spill.seek(place)
        return spill.read(size)

    spans = plan_spans([index for _, index in blocks], SPAN_BYTES)
    cuts = np.concatenate([index.cut(spans) + np.array([0, start, 0]) for start, index in blocks])
    cuts = cuts[np.argsort(cuts[:, 0], kind="stable")]
    for pieces in np.split(cuts[:, 1:], np.flatnonzero(np.diff(cuts[:, 0])) + 1):
        yield [read(place, size) for place, size in pieces.tolist()]
