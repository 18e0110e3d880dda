"""Rows spilt to disk by the hash of a key, and read back a partition at a time.

Keys fall into a fixed number of buckets, so rows can be spilt before their count is known. A partition is a
range of buckets, chosen afterwards.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa

BUCKET_BITS = 13
BUCKETS = 1 << BUCKET_BITS
EVERY_BUCKET = range(BUCKETS)


def buckets_of(hashes: np.ndarray | pl.Series) -> np.ndarray:
    """The bucket of each 64-bit hash."""
    return (np.asarray(hashes) >> np.uint64(64 - BUCKET_BITS)).astype(np.uint16)


def are_in(buckets: np.ndarray, partition: range) -> np.ndarray:
    """Which of these buckets the partition holds."""
    return (buckets >= partition.start) & (buckets < partition.stop)


def plan_partitions(sizes: np.ndarray, rows: int) -> list[range]:
    """From each bucket's size, partitions of about `rows` that cover every bucket. None is empty."""
    filled = np.flatnonzero(sizes)
    even = max(sizes.sum(), 1) / max(-(-sizes.sum() // rows), 1)
    numbers = (np.cumsum(sizes) - sizes / 2)[filled] // even
    starts = [0, *filled[np.flatnonzero(np.diff(numbers)) + 1].tolist()]
    return [range(*ends) for ends in zip(starts, [*starts[1:], BUCKETS], strict=True)]


def spill(folder: Path, rows: pa.Table | pl.DataFrame, buckets: np.ndarray) -> str:
    """Write rows in order of bucket, and otherwise as they came, and return the file's name.

    The name is new each time, so a task that is run twice does no harm.
    """
    if isinstance(rows, pl.DataFrame):  # a slice of Polars' own strings would hold on to all of them
        rows = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
    name, ends = f"{uuid4().hex}.spill", np.cumsum(np.bincount(buckets, minlength=BUCKETS))
    with pa.OSFile(str(folder / name), "wb") as file:
        file.write(np.append(0, ends).astype(np.int64))
        with pa.ipc.new_stream(file, rows.schema) as writer:
            writer.write(rows.take(np.argsort(buckets, kind="stable")).combine_chunks())
    return name


def bucket_sizes(folder: Path, spills: Iterable[str]) -> np.ndarray:
    """The count of rows in each bucket."""
    sizes = (np.diff(np.fromfile(folder / name, np.int64, BUCKETS + 1)) for name in spills)
    return sum(sizes, np.zeros(BUCKETS, np.int64))


def gather(
    folder: Path, spills: Iterable[str], partition: range, columns: list[str] | None = None
) -> pa.Table:
    """A partition's rows from at least one spill, in the spills' order."""
    return pa.concat_tables(_read(folder / name, partition, columns) for name in spills)


def _read(path: Path, partition: range, columns: list[str] | None) -> pa.Table:
    """A copy. A view would keep the file mapped, which counts as memory and on Windows locks it."""
    with pa.memory_map(str(path)) as file:
        starts = np.frombuffer(file.read_buffer(8 * (BUCKETS + 1)), np.int64)
        start, stop = starts[[partition.start, partition.stop]].tolist()
        rows = pa.ipc.open_stream(file).read_all().slice(start, stop - start)
        rows = rows.select(columns or rows.column_names)
        copies = [pa.concat_arrays(one.chunks or [pa.array([], one.type)]) for one in rows.columns]
        return pa.Table.from_arrays(copies, schema=rows.schema)
