"""The Spark engine: the local engine's steps, with the shuffle in place of its temporary file."""

from __future__ import annotations

import os
import pickle
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from crosshunt.errors import UserError, require
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.readers.flows.reader import Parsed, Part
from crosshunt.sketches.local import UNUSED, Index, plan_spans, sketch_block, span_windows
from crosshunt.sketches.windows import WINDOW_SECONDS

PART_BYTES = 32 << 20
SPAN_BYTES = 16 << 20
_LOOPBACK = "127.0.0.1"
Task = tuple[str, str, bytes, Part]  # file, capture, its pickled reader, and what to read of it
Done = tuple[str, str, Parsed | UserError]


class Damage(UserError):
    """A file could not be read to its end. The others are read all the same."""


@contextmanager
def spark_session(master: str = "local[*]") -> Iterator[Any]:
    """The running session if there is one, or else a new one. A local one listens on the loopback alone."""
    session_class = require("pyspark.sql", "spark").SparkSession
    if running := session_class.getActiveSession():
        yield running
        return
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise UserError(
            "engine=spark needs Java 17 or later. On Debian, run: apt install default-jre-headless"
        )
    builder = session_class.builder.master(master).appName("crosshunt")
    builder.config("spark.ui.showConsoleProgress", "false").config("spark.log.level", "ERROR")
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
        builder.config("spark.driver.bindAddress", _LOOPBACK).config("spark.driver.host", _LOOPBACK)
        builder.config("spark.ui.enabled", "false")
    try:
        session = builder.getOrCreate()
    except Exception as error:  # the Java side's errors have no common class
        cause = next((line for line in str(error).splitlines() if "Exception:" in line), str(error)[:200])
        raise UserError(
            f"spark_master={master}: Spark did not start ({cause.strip(': .')}). Check that address and Java."
        ) from error
    try:
        yield session
    finally:
        session.stop()


def stream_windows(logs: FlowLogs, session: Any, seconds: int = WINDOW_SECONDS) -> Iterator[pa.RecordBatch]:
    """The local engine's windows, in its order. Executors must see the logs at their paths."""
    from pyspark import StorageLevel

    logs.start()
    tasks = [
        (name, logs.files[name].capture, pickled, part)
        for name, reader in logs.readers.items()
        for pickled in [pickle.dumps(reader)]
        for part in reader.parts()
    ]
    context = session.sparkContext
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
    name, capture, pickled, part = task
    try:
        reader = pickle.loads(pickled)  # which opens its file again
    except (UserError, OSError) as error:
        cause = f"{str(error).rstrip('.')}, on an executor. Every worker needs the logs at this path."
        yield name, capture, UserError(cause)
        return
    chunks, parsing = reader.chunks(part), False
    try:
        for chunk in chunks:
            parsing = True
            yield name, capture, reader.parse([(name, chunk)], partial(sketch_block, seconds=seconds), UNUSED)
            parsing = False
    except UserError as error:
        yield name, capture, error if parsing else Damage(str(error))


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
