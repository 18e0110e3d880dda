"""Result files. Libraries are imported on use, so that a job pays only for those it needs."""

import json
from pathlib import Path
from typing import Any

from kedro_datasets._typing import JSONPreview, PlotlyPreview, TablePreview

from crosshunt.datasets.versioned import Versioned

PREVIEW_ROWS = 10


def table_preview(frame: Any) -> TablePreview:
    """The first rows of a pandas frame, as Kedro-Viz shows them."""
    return TablePreview(json.loads(frame.head(PREVIEW_ROWS).to_json(orient="split", date_format="iso")))


class CsvFile(Versioned):
    """A table for people. Saves a Polars or pandas frame, safe from spreadsheet formulas; loads pandas."""

    def read(self, path: Path, rows: int | None = None) -> Any:
        import pandas as pd

        return pd.read_csv(path, nrows=rows, keep_default_na=False, na_values=[""])

    def write(self, data: Any, path: Path) -> None:
        from crosshunt.records.spreadsheet import write_csv

        write_csv(data, path)

    def preview(self) -> TablePreview:
        return table_preview(self.read(Path(self._get_load_path()), PREVIEW_ROWS))


class ParquetFile(Versioned):
    """Saves a Polars frame, a pandas frame or an Arrow table; loads Polars."""

    def read(self, path: Path) -> Any:
        import polars as pl

        return pl.read_parquet(path, glob=False)

    def write(self, data: Any, path: Path) -> None:
        import polars as pl

        self.kept = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
        try:
            self.kept.write_parquet(path)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
            raise OSError(str(error).rpartition("IO error: ")[2]) from error

    def preview(self) -> TablePreview:
        import polars as pl

        head = pl.read_parquet(Path(self._get_load_path()), n_rows=PREVIEW_ROWS, glob=False)
        return table_preview(head.to_pandas())


class JsonFile(Versioned):
    """A JSON document. NumPy values are saved as plain ones, and NaN as null."""

    def read(self, path: Path) -> Any:
        return json.loads(path.read_bytes())

    def write(self, data: Any, path: Path) -> None:
        import orjson

        options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
        path.write_bytes(orjson.dumps(data, default=lambda array: array.tolist(), option=options))

    def preview(self) -> JSONPreview:
        return JSONPreview(json.dumps(self.load()))


class MetricsFile(JsonFile):
    """Metrics, left unwritten when there are none. No node may read them: they could be an older run's."""

    def write(self, data: Any, path: Path) -> None:
        if data:
            super().write(data, path)


class FigureFile(JsonFile):
    """A figure from `crosshunt.reports.charts`, which Kedro-Viz draws."""

    def preview(self) -> PlotlyPreview:
        return PlotlyPreview(self.load())


class TextFile(Versioned):
    """UTF-8 text."""

    def read(self, path: Path) -> str:
        return path.read_text(encoding="utf-8")

    def write(self, data: Any, path: Path) -> None:
        path.write_text(data, encoding="utf-8")

    def preview(self) -> JSONPreview:
        return JSONPreview(json.dumps([line[:200] for line in self.load().splitlines()[:PREVIEW_ROWS]]))


class ReportFile(TextFile):
    """Saves a `Report` as one HTML page; loads the page's text."""

    def write(self, data: Any, path: Path) -> None:
        super().write(data.to_html(), path)
