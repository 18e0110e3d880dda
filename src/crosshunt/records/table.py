"""A table of features, and its labels, which travel apart from it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from crosshunt.errors import UserError

UNLABELLED = -1
LEAST_LABELS = 2  # of each class: one to learn from while the other is held out

Kind = Literal["number", "category"]
Labelling = tuple[str | None, tuple[str, ...] | None]
"""A label column and its benign values. A job saves them with its model, to measure later tables by."""


def name_key(name: object) -> str:
    """A column's name without its letter case, spaces and underscores, for matching."""
    return re.sub(r"[\s_]+", "", str(name).casefold())


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column of that name, else the first that differs only in letter case, spaces or underscores."""
    columns = list(columns)
    if name in columns:
        return name
    return next((column for column in columns if name_key(column) == name_key(name)), None)


def value_key(value: object) -> str:
    """One spelling of a category or class: `TCP ` is `tcp`, `normal.` is `normal`, and `6.0` is `6`."""
    text = unicodedata.normalize("NFKC", str(value)).strip(" \t\r\n\0").casefold()
    return re.sub(r"^(-?\d+)[.,]0*$|(?<=\w)\.$", r"\1", text)


@dataclass(frozen=True)
class Table:
    """Rows to learn from or to score. The row at position i is record i of the files."""

    features: pd.DataFrame
    """Columns of float64, where NaN is missing, and of pandas categories."""
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns that were left out, but for the labels. They can name a row, and never train."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each column of the files that is not a feature was left out."""
    meanings: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Columns that other data sets have too: meaning -> (column, factor to seconds, bytes or packets)."""
    time_column: str | None = None
    day_first: bool | None = None
    layout: str | None = None
    origin: str = "the table"
    simulated: bool = False

    def __len__(self) -> int:
        return len(self.features)

    @property
    def all_columns(self) -> pd.DataFrame:
        """Features and the columns set aside. A saved model takes what it was trained on from these."""
        return pd.concat([self.features, self.aside], axis=1) if self.aside.shape[1] else self.features

    def take(self, rows: np.ndarray) -> "Table":
        """The rows at these positions, or under this mask."""
        aside = self.aside.iloc[rows].reset_index(drop=True) if self.aside.shape[1] else pd.DataFrame()
        return replace(self, features=self.features.iloc[rows].reset_index(drop=True), aside=aside)

    def keep(self, columns: Sequence[str], reason: str = "not selected") -> "Table":
        """Only these features. The others are set aside, as left out for `reason`."""
        dropped = {name: reason for name in self.features if name not in columns}
        meanings = {meaning: pair for meaning, pair in self.meanings.items() if pair[0] not in dropped}
        features, aside = self.features[list(columns)], self.all_columns.drop(columns=list(columns))
        return replace(
            self, features=features, aside=aside, left_out=self.left_out | dropped, meanings=meanings
        )


@dataclass(frozen=True)
class Labels:
    """The class of each row of a table, where it is known."""

    codes: np.ndarray
    """(rows,) positions in `names`, or UNLABELLED."""
    names: tuple[str, ...] = ()
    benign: tuple[str, ...] | None = None
    """The names that mean no attack. None where nothing says which they are."""
    column: str | None = None
    origin: str = "the table"

    @classmethod
    def from_attack(cls, attack: np.ndarray) -> "Labels":
        """From 1 for an attack, 0 for a benign row, and UNLABELLED."""
        return cls(np.asarray(attack, dtype=np.int32), ("benign", "attack"), ("benign",), "label")

    @classmethod
    def none(cls, rows: int, origin: str = "the table") -> "Labels":
        return cls(np.full(rows, UNLABELLED, dtype=np.int32), origin=origin)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def known(self) -> np.ndarray:
        return self.codes != UNLABELLED

    @cached_property
    def positions(self) -> np.ndarray:
        """Of the rows that have a label."""
        return np.flatnonzero(self.known)

    @property
    def series(self) -> pd.Series:
        """Each row's class name, missing where there is no label."""
        return pd.Series(pd.Categorical.from_codes(self.codes, self.names), name=self.column)

    @property
    def attack(self) -> np.ndarray:
        """(rows,) 1 for an attack, 0 for a benign row, UNLABELLED for the rest."""
        if self.benign is None and self.known.any():
            raise UserError(
                f"{self.origin}: which value of '{self.column}' means no attack? "
                f"Name it with benign=VALUE. The values are: {', '.join(self.names[:12])}."
            )
        is_attack = [name not in (self.benign or ()) for name in self.names]
        return np.array([*is_attack, UNLABELLED], dtype=np.int8)[self.codes]

    def of_both_classes(self, domain: str) -> np.ndarray:
        """`attack`, if the `source` or the `target` has enough labels of each class to learn from."""
        attack = self.attack
        benign, attacks = ((attack == side).sum() for side in (0, 1))
        if min(benign, attacks) >= LEAST_LABELS:
            return attack
        found = f"column '{self.column}' labels {attacks} rows as attacks and {benign} as benign"
        if self.column is None:
            found = f"no label column was found; name it with {domain}_label=COLUMN"
        raise UserError(
            f"{self.origin}: {found}. The {domain} needs at least {LEAST_LABELS} labelled rows of each "
            "class, and 10 of each work well."
        )

    def take(self, rows: np.ndarray) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def only(self, rows: np.ndarray) -> "Labels":
        """The same rows, with every label hidden but those at these positions."""
        codes = np.full_like(self.codes, UNLABELLED)
        codes[rows] = self.codes[rows]
        return replace(self, codes=codes)

    def draw(self, per_class: int, seed: int) -> "Labels":
        """The same rows, with the labels of only `per_class` random benign rows and as many attacks."""
        rng, attack = np.random.default_rng(seed), self.attack
        drawn = [rng.permutation(np.flatnonzero(attack == side))[:per_class] for side in (0, 1)]
        return self.only(np.concatenate(drawn))
