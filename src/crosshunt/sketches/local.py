"""The local engine: windows from logs of any size and order, in memory that does not grow with them.

Each block of flows is sketched, and its sketches wait in a temporary file. Time is then cut into spans that
fit in memory, and each span's sketches are read back and merged.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from crosshunt.readers.flows.logs import FlowLogs, in_threads
from crosshunt.records.flows import Flows
from crosshunt.sketches.windows import (
    SKETCH_SCHEMA,
    WINDOW_SCHEMA,
    WINDOW_SECONDS,
    extents,
    features,
    merge,
    sketch,
)

SPAN_BYTES = 6 << 20
BATCH_ROWS = 1 << 16
Sketched = tuple[pa.RecordBatch, np.ndarray]


def stream_windows(
    logs: FlowLogs, seconds: int = WINDOW_SECONDS, scratch: Path | None = None
) -> Iterator[pa.RecordBatch]:
    """The windows of some logs, by capture, time and address. The temporary file goes under `scratch`."""
    blocks = logs.stream(partial(sketch_with_extents, seconds=seconds))
    return _merged(((file.capture, parsed.result) for file, parsed in blocks if parsed.flows), scratch)


def windows_of(flows: Flows, seconds: int = WINDOW_SECONDS) -> pa.Table:
    """The windows of flows that are in memory already."""
    pieces: dict[str, list[pa.RecordBatch]] = defaultdict(list)
    start = 0
    for file in flows.files:
        pieces[file.capture] += flows.table.slice(start, file.flows).to_batches(BATCH_ROWS)
        start += file.flows
    batches = [
        features(merge(list(in_threads(partial(sketch, seconds=seconds), pieces[capture]))), capture)
        for capture in sorted(pieces)
        if pieces[capture]
    ]
    return pa.Table.from_batches(batches, WINDOW_SCHEMA)


def sketch_with_extents(flows: pa.RecordBatch, seconds: int) -> Sketched:
    """A block's sketches, and where each window lies in them."""
    sketches = sketch(flows, seconds)
    return sketches, extents(sketches)


def plan_spans(blocks: Sequence[np.ndarray], span_bytes: int) -> np.ndarray:
    """From the blocks' extents, the times at which spans of about `span_bytes` start."""
    every = np.concatenate(blocks)
    starts, places = np.unique(every[:, 0], return_inverse=True)
    sizes = np.bincount(places, every[:, 2])
    spans = (np.cumsum(sizes) - sizes) // span_bytes
    return starts[np.unique(spans, return_index=True)[1]]


def cut_by_span(block: np.ndarray, rows: int, spans: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """From one block's extents, each span that it reaches into, with the first row and the count of rows."""
    reached, at = np.unique(np.searchsorted(spans, block[:, 0], side="right") - 1, return_index=True)
    firsts = block[at, 1]
    return zip(reached.tolist(), firsts.tolist(), np.diff(firsts, append=rows).tolist(), strict=True)


def _merged(blocks: Iterable[tuple[str, Sketched]], scratch: Path | None) -> Iterator[pa.RecordBatch]:
    with TemporaryDirectory(prefix=".sketches-", dir=scratch) as folder:
        path = str(Path(folder, "sketches.arrow"))
        written: dict[str, list[tuple[int, int, np.ndarray]]] = defaultdict(list)
        with pa.ipc.new_file(path, SKETCH_SCHEMA) as writer:
            for number, (capture, (sketches, extent)) in enumerate(blocks):
                writer.write_batch(sketches)
                written[capture].append((number, len(sketches), extent))
        for capture in sorted(written):
            spans = plan_spans([extent for _, _, extent in written[capture]], SPAN_BYTES)
            pieces: list[list[tuple[int, int, int]]] = [[] for _ in spans]
            for number, rows, extent in written[capture]:
                for span, first, length in cut_by_span(extent, rows, spans):
                    pieces[span].append((number, first, length))
            yield from in_threads(partial(_span_features, path, capture), pieces)


def _span_features(path: str, capture: str, pieces: list[tuple[int, int, int]]) -> pa.RecordBatch:
    gathered = []
    for start in range(0, len(pieces), 16):  # mapped pages count as memory until the file is closed
        with pa.memory_map(path) as mapped:
            file = pa.ipc.open_file(mapped)
            some = [
                file.get_batch(number).slice(first, rows)
                for number, first, rows in pieces[start : start + 16]
            ]
            gathered.append(pa.concat_batches(some))
    return features(merge(gathered), capture)
