"""Rows spilt to disk by the hash of a key, and read back a partition at a time.

Keys fall into a fixed number of buckets, so rows can be spilt before their count is known. A partition is a
range of buckets, chosen afterwards.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa

BUCKET_BITS = 13
BUCKETS = 1 << BUCKET_BITS
EVERY_BUCKET = range(BUCKETS)


def buckets_of(hashes: np.ndarray) -> np.ndarray:
    """The bucket of each 64-bit hash."""
    return (hashes >> np.uint64(64 - BUCKET_BITS)).astype(np.uint16)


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


@dataclass(frozen=True)
class Spill:
    """One task's rows in a file, in order of bucket and otherwise as they came."""

    path: Path

    @classmethod
    def write(cls, folder: Path, rows: pa.Table | pa.RecordBatch, buckets: np.ndarray) -> Spill:
        """Spill rows under a new name, so that a task that is run twice does no harm."""
        spill = cls(folder / f"{uuid4().hex}.arrow")
        ends = np.cumsum(np.bincount(buckets, minlength=BUCKETS))
        with pa.OSFile(str(spill.path), "wb") as file:
            file.write(np.append(0, ends).astype(np.int64))
            with pa.ipc.new_stream(file, rows.schema) as writer:
                writer.write(rows.take(np.argsort(buckets, kind="stable")))
        return spill

    def sizes(self) -> np.ndarray:
        """The count of rows in each bucket."""
        return np.diff(np.fromfile(self.path, np.int64, BUCKETS + 1))

    def read(self, partition: range = EVERY_BUCKET) -> pa.Table:
        """A copy of the partition's rows. A view would keep the file mapped, and Windows from deleting it."""
        with pa.memory_map(str(self.path)) as file:
            starts = np.frombuffer(file.read_buffer(8 * (BUCKETS + 1)), np.int64)
            start, stop = starts[[partition.start, partition.stop]].tolist()
            rows = pa.ipc.open_stream(file).read_all().slice(start, stop - start)
            copies = [
                pa.concat_arrays(column.chunks or [pa.array([], column.type)]) for column in rows.columns
            ]
            return pa.Table.from_arrays(copies, schema=rows.schema)


def gather(spills: Iterable[Spill], partition: range) -> pa.Table:
    """A partition's rows from every spill, in the spills' order."""
    return pa.concat_tables(spill.read(partition) for spill in spills)
