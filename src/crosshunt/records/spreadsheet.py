"""CSV files whose cells stay text when a spreadsheet opens them."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
ROWS_AT_A_TIME = 50_000
_TIME = "%Y-%m-%dT%H:%M:%S%.6fZ"
PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def write_csv(frame: Any, path: Path | BinaryIO, header: bool = True) -> None:
    """Write a Polars or pandas frame. Text that would run as a formula gets a leading apostrophe."""
    table = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)
    text = [name for name, kind in table.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    names = _as_text(pl.Series(table.columns, dtype=pl.String)).to_list()
    with path.open("wb") if isinstance(path, Path) else nullcontext(path) as file:
        for start in range(0, max(len(table), 1), ROWS_AT_A_TIME):
            rows = table.slice(start, ROWS_AT_A_TIME)
            rows = rows.with_columns(_as_text(rows[name].cast(pl.String)) for name in text)
            rows.columns = names
            rows.write_csv(file, include_header=header and not start, datetime_format=_TIME)


def _as_text(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(FORMULA_START).arg_true()
    if len(runs) and len(runs := runs.filter(~cells.gather(runs).str.contains(PLAIN_NUMBER))):
        return cells.clone().scatter(runs, "'" + cells.gather(runs))
    return cells
