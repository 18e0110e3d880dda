"""Tenths of a labelled table, for training, validation and testing."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from crosshunt.errors import UserError

FOLDS = 10
TEST_FOLDS = 5  # the others never test, so that settings can be chosen on them
FEW_VALUES = 32


class Rows(NamedTuple):
    """Features, and 1 for each attack or 0 for each benign row."""

    features: pd.DataFrame
    attack: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.features.iloc[rows], self.attack[rows])


def folds(attack: np.ndarray, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, or -1 without a label. A fold has a tenth of each class; a group stays whole."""
    known = np.flatnonzero(attack >= 0)
    counts = np.bincount(attack[known], minlength=2)
    if counts.min() < FOLDS:
        raise UserError(
            f"there are {counts[1]:,} labelled attacks and {counts[0]:,} benign rows, but an 8:1:1 split "
            f"needs {FOLDS} of each. Label more rows, or use the job mmd_transfer, which needs fewer."
        )
    group = np.unique(known if groups is None else groups[known], return_inverse=True)[1]
    size = np.bincount(group)
    mostly_attacks = 2 * np.bincount(group, attack[known]) > size
    order, group_fold = np.random.default_rng(seed).permutation(len(size)), np.empty(len(size), dtype=int)
    for own in (order[mostly_attacks[order]], order[~mostly_attacks[order]]):
        group_fold[own] = (size[own].cumsum() - size[own] / 2) * FOLDS // size[own].sum()
    fold = np.full(len(attack), -1)
    fold[known] = group_fold[group]
    if groups is not None and len(np.unique(2 * fold[known] + attack[known])) < 2 * FOLDS:
        raise UserError("the rows fall into too few groups to put both classes into each tenth.")
    return fold


def split(fold: np.ndarray, number: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The training, validation and test rows, 8:1:1. Splits 0 to 4 share no test row."""
    test = fold == number % TEST_FOLDS
    validation = fold == number % TEST_FOLDS + TEST_FOLDS
    return np.flatnonzero((fold >= 0) & ~test & ~validation), np.flatnonzero(validation), np.flatnonzero(test)


def repeat_groups(features: pd.DataFrame) -> np.ndarray:
    """A number for each row. Rows share it if they agree in every column that has few values.

    A table may hold one situation thousands of times, with only its counters changed.
    """
    few = [name for name in features if 1 < features[name].nunique() <= FEW_VALUES] or list(features)
    return features.groupby(few, dropna=False, observed=True, sort=False).ngroup().to_numpy()
