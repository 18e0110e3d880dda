"""Tables that may not fit in memory, such as every match of every rule."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from crosshunt.datasets.files import CsvFile, ParquetFile


class LazyParquetFile(ParquetFile):
    """Saves a function that gives a lazy frame, and so keeps that frame's files alive. Loads a lazy frame."""

    def read(self, path: Path) -> Any:
        import polars as pl

        return pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def write(self, data: Callable[[], Any], path: Path) -> None:
        import polars as pl

        try:
            data().sink_parquet(path)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
            raise OSError(str(error).rpartition("IO error: ")[2]) from error


class LazyCsvFile(CsvFile):
    """Saves a lazy frame, a part at a time."""

    def write(self, data: Any, path: Path) -> None:
        from crosshunt.records.spreadsheet import write_csv

        with path.open("wb") as file:
            write_csv(data.clear().collect(), file)
            for part in data.collect_batches():
                write_csv(part, file, header=False)
