"""The Spark engine: the local engine's steps, with the shuffle in place of its temporary file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from crosshunt.errors import UserError
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.readers.flows.parts import Damage, Task, parse_task, tasks_of
from crosshunt.readers.flows.reader import Parsed
from crosshunt.sketches.local import UNUSED, Index, plan_spans, sketch_block, span_windows
from crosshunt.sketches.windows import WINDOW_SECONDS

PART_BYTES = 32 << 20
SPAN_BYTES = 16 << 20
Done = tuple[str, str, Parsed | UserError]  # after its file and capture


def stream_windows(logs: FlowLogs, context: Any, seconds: int = WINDOW_SECONDS) -> Iterator[pa.RecordBatch]:
    """The local engine's windows, in its order. Executors must see the logs at their paths."""
    from pyspark import StorageLevel

    logs.start()
    tasks = [task for task, _ in tasks_of(logs)]
    size = sum(reader.file.disk.size for reader in logs.readers.values())
    slices = min(len(tasks), max(2 * context.defaultParallelism, size // PART_BYTES))
    blocks = context.parallelize(tasks, max(slices, 1)).flatMap(partial(_sketch_part, seconds=seconds))
    blocks.persist(StorageLevel.DISK_ONLY)
    try:
        indexes: dict[str, list[Index]] = defaultdict(list)
        for name, capture, parsed in blocks.map(_without_sketches).collect():
            if isinstance(parsed, Damage):
                logs.damage[name] = parsed
            elif isinstance(parsed, UserError):
                raise parsed
            else:
                logs.count(parsed)
                indexes[capture] += [parsed.result] if parsed.flows else []
        late = []
        for parsed in logs.tie_up(partial(sketch_block, seconds=seconds)):
            account = logs.count(parsed)
            indexes[account.capture] += [parsed.result[1]] if parsed.flows else []
            late.append((account.file, account.capture, parsed))
        logs.finish()
        spans, count = {}, 0
        for capture in sorted(filter(indexes.get, indexes)):
            spans[capture] = count, plan_spans(indexes[capture], SPAN_BYTES)
            count += len(spans[capture][1])
        every = blocks.union(context.parallelize(late, 1)) if late else blocks
        pieces = every.flatMap(partial(_cut, spans=spans)).partitionBy(count, lambda span: span)
        windows = pieces.values().mapPartitions(_span_features).persist(StorageLevel.DISK_ONLY)
        try:
            windows.count()  # the iterator alone would work through the spans one at a time
            yield from windows.toLocalIterator(prefetchPartitions=True)
        finally:
            windows.unpersist()
    finally:
        blocks.unpersist()


def _sketch_part(task: Task, seconds: int) -> Iterator[Done]:
    for parsed in parse_task(task, partial(sketch_block, seconds=seconds), UNUSED):
        yield task.file, task.capture, parsed


def _without_sketches(done: Done) -> Done:
    name, capture, parsed = done
    return (
        done if isinstance(parsed, UserError) else (name, capture, replace(parsed, result=parsed.result[1]))
    )


def _cut(done: Any, spans: dict[str, tuple[int, np.ndarray]]) -> Iterator[tuple[int, tuple[str, bytes]]]:
    _, capture, parsed = done
    if isinstance(parsed, Parsed) and parsed.flows:
        (content, index), (first_span, starts) = parsed.result, spans[capture]
        for span, place, size in index.cut(starts).tolist():
            yield first_span + span, (capture, content[place : place + size].tobytes())


def _span_features(pieces: Iterator[tuple[str, bytes]]) -> Iterator[pa.RecordBatch]:
    captures, contents = zip(*pieces, strict=True)
    yield span_windows(captures[0], contents)
