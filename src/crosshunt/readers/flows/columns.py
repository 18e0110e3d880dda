"""A block's columns as numbers, times and words, and what becomes of each of its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.kernels import addresses
from crosshunt.kernels.cells import UNREAD, Cells

FLOW, OUTSIDE_PERIOD, OTHER_RECORD, MALFORMED, HEADER = range(5)
PROBLEMS_KEPT = 1000
Column: TypeAlias = Cells | pa.Array
Clock: TypeAlias = Callable[[pl.Series], pl.Series]


@dataclass
class Columns:
    """Columns by field. Each reading of one marks in `fates` the rows that it has to turn away."""

    columns: dict[str, Column]
    names: Mapping[str, str]
    """What the file calls each field."""
    rows: int
    line: Callable[[Any], Any]
    """The line on which a row starts, from 0 at the block's start."""
    line_count: int
    bad: list[tuple[int, str]]
    """The line and the cause of each record that gave no row."""
    others: int = 0
    """Records of other kinds that gave no row."""

    def __post_init__(self) -> None:
        self.fates = np.full(self.rows, FLOW, np.uint8)
        self.rejected: list[tuple[int, str]] = []
        self._words: dict[str, tuple[np.ndarray, list[str]]] = {}

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    def turn_away(self, rows: np.ndarray, fate: int = OTHER_RECORD) -> None:
        """Of the rows under a mask, those that were still flows."""
        self.fates[rows & (self.fates == FLOW)] = fate

    def reject(self, wrong: np.ndarray, field: str, cause: str) -> None:
        """Turn rows away as malformed, and keep the reason."""
        if len(rows := np.flatnonzero(wrong & (self.fates == FLOW))):
            self.fates[rows] = MALFORMED
            places, cells = self.cells(field, rows[:PROBLEMS_KEPT]).words()
            causes = [f"{self.names.get(field, field)} {cell[:60]!r} {cause}" for cell in cells]
            self.rejected += [
                (int(self.line(int(row))), causes[at]) for row, at in zip(rows, places, strict=False)
            ]

    def cells(self, field: str, rows: np.ndarray | None = None) -> Cells:
        """A column, or some of its rows, as text."""
        column = self.columns[field] if field in self else pa.nulls(self.rows)
        if isinstance(column, Cells):
            return column if rows is None else column.only(rows)
        return Cells.of(column if rows is None else column.take(rows))

    def words(self, field: str) -> tuple[np.ndarray, list[str]]:
        """Each row's place among a column's distinct texts, and those texts."""
        if field not in self._words:
            distinct, rows = self._distinct(field)
            places, texts = distinct.words()
            self._words[field] = places if rows is None else places.take(rows), texts
        return self._words[field]

    def meaning(self, field: str, read: Callable[[str], Any], dtype: Any = bool) -> np.ndarray:
        """What `read` makes of each row's word. A field that is not there has empty ones."""
        if field not in self or not self.rows:
            return np.full(self.rows, read(""), dtype)
        places, distinct = self.words(field)
        meanings = np.array([read(word) for word in distinct], dtype)
        return np.full(self.rows, meanings[0]) if (meanings == meanings[0]).all() else meanings.take(places)

    def addresses(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        """Packed addresses, and which rows have one."""
        distinct, rows = self._distinct(field)
        packed, valid = addresses.parse_spans(*distinct)
        return (packed, valid) if rows is None else (packed.take(rows, axis=0), valid.take(rows))

    def times(self, field: str, clock: Clock) -> pl.Series:
        """What `clock` makes of a column. It gets numbers if that is all there are."""
        column = self.columns[field] if field in self else pa.nulls(self.rows, pa.float64())
        if not isinstance(column, Cells):
            return clock(pl.Series(column))
        if UNREAD in column.only(np.s_[:1]).numbers() or UNREAD in (numbers := column.numbers()):
            return clock(pl.Series(column.text()))
        return clock(pl.Series(numbers))

    def numbers(
        self,
        field: str,
        read: Callable[[list[str]], np.ndarray],
        rows: np.ndarray | None = None,
        *,
        whole: bool = False,
    ) -> np.ndarray:
        """Floats, NaN where missing and negative where wrong. `read` gets the texts that are not plain.

        With `whole`, so does one such as 1.200, whose point may set thousands apart.
        """
        if (column := self.columns.get(field)) is None:
            return np.full(self.rows if rows is None else len(rows), np.nan)
        if isinstance(column, pa.NumericArray) and not pa.types.is_temporal(column.type):
            return column.to_numpy(False)[np.s_[:] if rows is None else rows].astype(np.float64)
        cells = self.cells(field, rows)
        values = cells.numbers(whole=whole)
        if len(odd := np.flatnonzero(values == UNREAD)):
            places, texts = cells.only(odd).words()
            values[odd] = read(texts)[places]
        return values

    def within(self, values: np.ndarray, field: str, limit: float, needed: Any = True) -> np.ndarray:
        """Empty the values that are not from 0 to `limit`, and reject their rows where they are `needed`."""
        if (wrong := (values < 0) | (values > limit)).any():
            self.reject(wrong & needed, field, f"is not a number from 0 to {limit:,.0f}")
            values[wrong] = np.nan
        return values

    def _distinct(self, field: str) -> tuple[Cells, np.ndarray | None]:
        """Parquet has a column's distinct values at hand, and each row's place among them."""
        column = self.columns.get(field)
        if isinstance(column, pa.BooleanArray):
            column = column.dictionary_encode()
        if not isinstance(column, pa.DictionaryArray):
            return self.cells(field), None
        if not column.null_count:
            return Cells.of(column.dictionary), column.indices.to_numpy()
        distinct = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
        return Cells.of(distinct), column.indices.cast(pa.int32()).fill_null(len(distinct) - 1).to_numpy()
