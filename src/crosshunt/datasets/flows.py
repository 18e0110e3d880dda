"""The flow jobs' own kinds of file."""

import shutil
from pathlib import Path
from typing import Any

from crosshunt.datasets.files import CsvFile, ParquetFile


class StagedParquetFile(ParquetFile):
    """Parquet that may not fit in memory. The node writes it, and saving moves it into place."""

    def write(self, data: Path, path: Path) -> None:
        shutil.move(data, path)


class CsvFileIfAny(CsvFile):
    """A table that is left unwritten when it has no rows. No node may read it."""

    def write(self, data: Any, path: Path) -> None:
        if len(data):
            super().write(data, path)
