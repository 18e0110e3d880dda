"""CSV files whose cells stay text when a spreadsheet opens them."""

from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def write_csv(frame: Any, path: Path | BinaryIO, header: bool = True) -> None:
    """Write a Polars or pandas frame. Text that would run as a formula gets a leading apostrophe."""
    table = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)
    text = [name for name, kind in table.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    table = table.with_columns(_as_text(table[name].cast(pl.String)) for name in text)
    table.columns = _as_text(pl.Series(table.columns, dtype=pl.String)).to_list()
    table.write_csv(path, include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.6fZ")


def _as_text(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(FORMULA_START)
    if not runs.any():
        return cells
    runs = (runs & ~cells.str.contains(PLAIN_NUMBER)).fill_null(False)
    return cells.zip_with(~runs, "'" + cells)
