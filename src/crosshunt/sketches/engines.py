"""Windows from logs, by either engine."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from crosshunt.partitions.runner import Engine
from crosshunt.partitions.spark import spark_context
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.sketches import local, spark
from crosshunt.sketches.windows import FEATURES, WINDOW_SCHEMA, WINDOW_SECONDS


def build_windows(
    logs: FlowLogs,
    window_seconds: int = WINDOW_SECONDS,
    engine: Engine = "local",
    spark_master: str | None = None,
    scratch: Path | None = None,
) -> Iterator[pa.RecordBatch]:
    """Batches of `WINDOW_SCHEMA`, by capture, time and address. The local engine spills under `scratch`."""
    if engine == "local":
        yield from local.stream_windows(logs, window_seconds, scratch)
    else:
        yield from spark.stream_windows(logs, spark_context(spark_master), window_seconds)


def write_windows(windows: Iterable[pa.RecordBatch], path: Path) -> int:
    """Write windows to Parquet as they come, and return their count."""
    count, encodings = 0, dict.fromkeys(["window_start", *FEATURES], "DELTA_BINARY_PACKED")
    with pq.ParquetWriter(
        path,
        WINDOW_SCHEMA,
        use_dictionary=["capture"],
        column_encoding=encodings,  # quicker to write than plain numbers, and a third smaller
        write_statistics=["window_start"],
        write_batch_size=16384,
    ) as writer:
        for batch in windows:
            writer.write_batch(batch)
            count += len(batch)
    return count
