"""Rows that may not fit in memory."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

ROWS_IN_MEMORY = 200_000


class Spill:
    """Gathers frames, and moves them to files below `folder` when they grow. The files go when it does."""

    def __init__(self, schema: dict[str, Any], folder: Path | None) -> None:
        self.folder = folder
        self._frames = [pl.DataFrame(schema=schema)]
        self._files: list[Path] = []
        self._temporary: TemporaryDirectory[str] | None = None

    def add(self, rows: pl.DataFrame) -> None:
        """Other columns than those of the schema are left out."""
        empty = self._frames[0]
        self._frames.append(
            rows.select(empty.columns).cast(empty.schema).with_columns(pl.col(pl.String) + "")
        )
        if sum(map(len, self._frames)) > ROWS_IN_MEMORY:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
            self._temporary = self._temporary or TemporaryDirectory(prefix="matches-", dir=self.folder)
            self._files.append(Path(self._temporary.name) / f"{len(self._files)}.parquet")
            pl.concat(self._frames).write_parquet(self._files[-1])
            self._frames = [empty]

    def rows(self) -> pl.LazyFrame:
        """All that was added, in order."""
        stored = [pl.scan_parquet(self._files, glob=False, hive_partitioning=False)] if self._files else []
        return pl.concat([*stored, pl.concat(self._frames).lazy()])
