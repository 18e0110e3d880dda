"""Turn a frame into arrays for a model, by what was learnt from the training rows alone."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import pandas as pd

from crosshunt.bundle import Storable
from crosshunt.errors import UserError, suggest
from crosshunt.records.table import Kind, find_column, value_key

SCALINGS = ("quantile", "normal", "log", "standard", "minmax")
KNOTS = 257
MIXER = np.uint64(0x9E3779B97F4A7C15)


def is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column.dtype)


def take_columns(frame: pd.DataFrame, names: Sequence[str]) -> list[pd.Series]:
    """The columns of these names, whatever their order and letter case in `frame`."""
    return [frame[name] for name in find_columns(frame, names)]


def find_columns(frame: pd.DataFrame, names: Sequence[str]) -> list[Any]:
    """These names as `frame` spells them."""
    present = {str(name): name for name in frame.columns}
    found = {name: name if name in present else find_column(name, present) for name in names}
    if missing := [name for name, match in found.items() if match is None]:
        listed = ", ".join(f"'{name}'" for name in missing[:8])
        more = f" and {len(missing) - 8} more" if len(missing) > 8 else ""
        raise UserError(
            f"The table lacks the column{'s' * (len(missing) > 1)} {listed}{more}, which the model was "
            "trained on. Add what is missing, or train again on a table with these columns."
        )
    return [present[str(found[name])] for name in names]


def as_numbers(column: pd.Series) -> np.ndarray:
    """(rows,) float64. Text where the training rows had numbers is the user's mistake."""
    if is_number(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=np.float64)
    if (wrong := np.flatnonzero(np.isnan(numbers) & column.notna().to_numpy())).size:
        raise UserError(
            f"Column '{column.name}', record {wrong[0]}: '{column.iloc[wrong[0]]}' is not a number, "
            "but the model was trained on numbers there. Mend the cell, or empty it."
        )
    return numbers


def as_categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of spellings. A missing value is spelt as the empty text."""
    positions, values = pd.factorize(column)
    return np.where(positions < 0, len(values), positions), [*map(value_key, values), ""]


def category_keys(spellings: Iterable[str]) -> list[int]:
    """A hash of each, which a saved model holds in place of a user's text. The recipe must never change."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in spellings)
    return np.frombuffer(b"".join(digests), "<u8").tolist()


class TableEncoder(Storable):
    """Scales numbers and numbers the categories.

    A number beyond the training range, infinity included, counts as that range's end. A missing number
    gets a place of its own below the range if the training rows had any, and else the median. A category
    that is unseen, or not among the `max_categories` most common, has code 0. Categories are
    kept as hashes.

    `scaling` is `quantile` (the rank, 0 to 1), `normal` (the rank as a normal deviate), `log` (signed
    logarithm, standardised), `standard` or `minmax`.
    """

    def __init__(self, scaling: str = "quantile", max_categories: int = 64) -> None:
        self.scaling = scaling
        self.max_categories = max_categories

    def fit(self, frame: pd.DataFrame) -> Self:
        if self.scaling not in SCALINGS:
            raise UserError(f"There is no scaling '{self.scaling}'. {suggest(self.scaling, SCALINGS)}")
        columns = {str(name): column for name, column in frame.items()}
        self.columns_ = list(columns)
        self.numeric_ = [name for name, column in columns.items() if is_number(column)]
        self.categorical_ = [name for name, column in columns.items() if not is_number(column)]
        self.categories_ = [category_keys(self._common(columns[name])) for name in self.categorical_]
        self.knots_ = np.zeros((len(self.numeric_), KNOTS))
        self.levels_ = np.zeros((len(self.numeric_), KNOTS))
        self.fill_ = np.zeros(len(self.numeric_))
        for i, name in enumerate(self.numeric_):
            self._fit_scale(i, as_numbers(columns[name]))
        return self

    @property
    def kinds_(self) -> dict[str, Kind]:
        """How to read each column of a table for this encoder. One that had no value may hold anything."""
        numbers = {name for i, name in enumerate(self.numeric_) if self._matters(i)}
        return {name: "number" if name in numbers else "category" for name in self.columns_}

    @property
    def cardinalities_(self) -> list[int]:
        """How many codes each categorical column has, code 0 included."""
        return [len(values) + 1 for values in self.categories_]

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, numeric columns) float32, scaled and finite."""
        find_columns(frame, self.columns_)  # so that one message names every missing column
        scaled = np.zeros((len(self.numeric_), len(frame)), dtype=np.float32)
        for i, column in enumerate(take_columns(frame, self.numeric_)):
            if not self._matters(i):
                continue
            values = as_numbers(column)
            knots, first = np.unique(self.knots_[i], return_index=True)
            scaled[i] = np.interp(values, knots, self.levels_[i, first])
            scaled[i, np.isnan(values)] = self.fill_[i]
        return np.ascontiguousarray(scaled.T)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, categorical columns) int64."""
        codes = np.empty((len(frame), len(self.categorical_)), dtype=np.int64)
        zero, one, false, true = category_keys(["0", "1", "false", "true"])
        for i, column in enumerate(take_columns(frame, self.categorical_)):
            known = {value: code for code, value in enumerate(self.categories_[i], start=1)}
            # A day's table that has only True and False in this column holds them as numbers.
            known = {zero: known.get(false, 0), one: known.get(true, 0)} | known
            positions, values = as_categories(column)
            codes[:, i] = np.array([known.get(key, 0) for key in category_keys(values)])[positions]
        return codes

    def ordinal(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, columns) float32 in the order of `columns_`, with each code scaled to between 0 and 1."""
        numbers = self.numbers(frame)
        codes = self.codes(frame) / np.maximum(np.array(self.cardinalities_) - 1, 1)
        place = {name: i for i, name in enumerate(self.numeric_ + self.categorical_)}
        return np.hstack([numbers, codes], dtype=np.float32)[:, [place[name] for name in self.columns_]]

    def one_hot(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, width) float32: the numbers, then a 0/1 column for each known category."""
        numbers, codes = self.numbers(frame), self.codes(frame)
        flags = [codes[:, [i]] == np.arange(1, size) for i, size in enumerate(self.cardinalities_)]
        return np.hstack([numbers, *flags], dtype=np.float32)

    def row_keys(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows,) uint64: a hash of the cells that the model reads. The recipe must never change.

        Numbers count with 32 bits, so that a row keeps its key when it is written as text and read again.
        """
        keys = np.zeros(len(frame), np.uint64)
        numbers = [own for i, own in enumerate(take_columns(frame, self.numeric_)) if self._matters(i)]
        with np.errstate(over="ignore"):
            rounded = (as_numbers(column).astype(np.float32) + 0 for column in numbers)
            bits = [np.where(np.isnan(own), np.float32("nan"), own).view(np.uint32) for own in rounded]
        for cells in (*bits, *self.codes(frame).T):
            keys = (keys + cells.astype(np.uint64) + np.uint64(1)) * MIXER
            keys ^= keys >> np.uint64(32)
        return keys

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return state | {"categories_": [category_keys(own) for own in state["categories_"]]}

    def _matters(self, i: int) -> bool:
        return bool(self.levels_[i].any() or self.fill_[i])

    def _common(self, column: pd.Series) -> list[str]:
        positions, values = as_categories(column)
        counts = pd.Series(np.bincount(positions, minlength=len(values))).groupby(np.array(values)).sum()
        ranked = counts[counts > 0].sort_values(ascending=False, kind="stable")
        return [str(value) for value in ranked.index[: self.max_categories]]

    def _fit_scale(self, i: int, values: np.ndarray) -> None:
        """Every scaling is stored as one rising line through the column's quantiles."""
        finite = np.sort(values[np.isfinite(values)])
        if not finite.size:
            return
        knots = finite[np.linspace(0, finite.size - 1, KNOTS).round().astype(int)]
        if self.scaling in ("quantile", "normal"):
            levels = (finite.searchsorted(knots) + finite.searchsorted(knots, "right")) / (2 * finite.size)
            if self.scaling == "normal":
                from scipy.special import ndtri

                levels = ndtri(levels.clip(1e-3, 1 - 1e-3))
        elif self.scaling == "minmax":
            levels = (knots - knots[0]) / (knots[-1] - knots[0] or 1.0)
        else:
            both = [signed_log(x) if self.scaling == "log" else x for x in (finite, knots)]
            levels = (both[1] - both[0].mean()) / (both[0].std() if knots[0] < knots[-1] else 1.0)
        self.knots_[i], self.levels_[i] = knots, levels
        below = levels[0] - (0.25 * (levels[-1] - levels[0]) or 1.0)
        self.fill_[i] = below if np.isnan(values).any() else levels[KNOTS // 2]


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))
