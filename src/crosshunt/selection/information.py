"""Mutual information and symmetric uncertainty of binned columns (the paper's Equations 2 to 6)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri

from crosshunt.kernels.compiled import kernel

MAX_CATEGORIES = 64
BY_CHANCE = 0.001  # how often an unrelated column may pass for an informative one


def capped_sample(classes: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """About `rows` shuffled positions. Rare classes are taken whole, and the others share the rest evenly."""
    counts = np.bincount(classes)
    ordered = np.sort(counts)
    caps = (rows - ordered.cumsum() + ordered) / np.arange(len(ordered), 0, -1)
    cap = int(caps[np.argmax(caps < ordered)]) if len(classes) > rows else rows
    members = np.split(np.argsort(classes.astype(np.int16), kind="stable"), counts.cumsum()[:-1])
    taken = [rng.choice(own, min(len(own), max(cap, 1)), replace=False) for own in members]
    return rng.permutation(np.concatenate(taken))


def bin_columns(frame: pd.DataFrame, bins: int) -> np.ndarray:
    """(columns, rows) uint8 levels: quantile bins or categories, and a level for missing values."""
    levels = np.empty(frame.shape[::-1], np.uint8)
    numeric = np.array([pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes])
    numbers = np.ascontiguousarray(frame.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan).T)
    levels[numeric] = _bin_numbers(numbers, np.sort(numbers, axis=1), bins)
    for place in np.flatnonzero(~numeric):
        codes, _ = pd.factorize(frame.iloc[:, place], use_na_sentinel=False)
        rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        levels[place] = np.minimum(rank, min(MAX_CATEGORIES, 4 * bins) - 1)[codes]
    return levels


@kernel
def _bin_numbers(numbers: np.ndarray, ordered: np.ndarray, bins: int) -> np.ndarray:
    """A value that would fill several bins takes one, so that a column of mostly zeros keeps its detail."""
    levels = np.zeros(numbers.shape, np.uint8)
    sizes, distinct = np.empty(numbers.shape[1]), np.empty(numbers.shape[1])
    for column in range(len(numbers)):
        count, total = 0, 0.0
        for value in ordered[column]:
            if np.isnan(value):
                break
            if not count or value != distinct[count - 1]:
                distinct[count], sizes[count], count = value, 0, count + 1
            sizes[count - 1] += 1
            total += 1
        for _ in range(3):
            most, total = total / bins, 0.0
            for i in range(count):
                sizes[i] = min(sizes[i], most)
                total += sizes[i]
        own, values, below, last, missing = levels[column], numbers[column], 0.0, 0, 1
        for i in range(count):
            level = int((below + sizes[i] / 2) * (bins / total)) if count > bins else i
            if i and level != last:
                missing, cut = missing + 1, distinct[i]
                for row in range(len(own)):
                    own[row] += values[row] >= cut
            below, last = below + sizes[i], level
        for row in range(len(own)):
            own[row] = missing if np.isnan(values[row]) else own[row]
    return levels


class Shared(NamedTuple):
    """What every column has in common with one given column. Each is (columns,)."""

    information: np.ndarray
    uncertainty: np.ndarray
    conditional: np.ndarray
    """The information about the class that is left once the given column is known."""


class Information:
    """The measures of (columns, rows) levels, in bits. A pair is counted only when it is first asked for.

    `class_weights` is the weight of one row of each class. With `debias`, what unrelated columns would
    show by chance in a sample of this size is taken off the information about the class.
    """

    def __init__(
        self, levels: np.ndarray, classes: np.ndarray, class_weights: np.ndarray, debias: bool
    ) -> None:
        self._levels, self._classes = np.ascontiguousarray(levels), classes
        self._widths = levels.max(axis=1).astype(np.intp) + 1
        self._weights = class_weights / class_weights[classes].sum()
        # Miller and Madow: each filled cell hides this much entropy.
        self._bias = debias / (2 * len(classes) * np.log(2))
        self._shared: dict[int, Shared] = {}

        alone, with_class = self._entropies(np.zeros(len(classes), dtype=np.intp))
        self.entropy, self._class_given = alone[0], self._class_entropy(alone, with_class)
        shares = np.bincount(classes) * self._weights
        class_entropy = float(-shares @ np.log2(shares)) + self._bias * (len(shares) - 1)
        self.relevance = np.where(self.entropy > 1e-12, class_entropy - self._class_given, 0).clip(min=0)
        self.class_uncertainty = 2 * self.relevance / (self.entropy + class_entropy)

    @cached_property
    def informative(self) -> np.ndarray:
        """(columns,) whether each tells more about the class than chance would, by a G-test."""
        classes = len(self._weights)
        plain = Information(self._levels, self._classes, np.ones(classes), debias=False)
        freedom = np.maximum(self._levels.max(axis=1).astype(int), 1) * (classes - 1)
        return 2 * np.log(2) * len(self._classes) * plain.relevance > chdtri(freedom, BY_CHANCE)

    def shared_with(self, column: int) -> Shared:
        if column not in self._shared:
            pair, with_class = self._entropies(self._levels[column].astype(np.intp))
            both = self.entropy + self.entropy[column]
            information = (both - pair[0]).clip(min=0)
            conditional = self._class_given[column] - self._class_entropy(pair, with_class)
            self._shared[column] = Shared(information, 2 * information / both.clip(min=1e-12), conditional)
        return self._shared[column]

    def has_counted(self, column: int) -> bool:
        return column in self._shared

    def _class_entropy(self, without: np.ndarray, with_class: np.ndarray) -> np.ndarray:
        entropy, cells = with_class - without
        return entropy + self._bias * cells

    def _entropies(self, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Entropy and filled cells, (2, columns), of each column with `given`; then with the class too."""
        key = given * len(self._weights) + self._classes
        occurs = np.bincount(key) > 0
        level, class_ = np.divmod(np.flatnonzero(occurs), len(self._weights))
        group = (occurs.cumsum() - 1)[key].astype(np.uint32)
        return _count_entropies(self._levels, self._widths, group, level, self._weights[class_])


@kernel
def _count_entropies(
    levels: np.ndarray, widths: np.ndarray, group: np.ndarray, given: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a `group` have one class and one level of the `given` column, and each has its `weight`."""
    without, with_class = np.zeros((2, len(levels))), np.zeros((2, len(levels)))
    for column, own in enumerate(levels):
        counts = np.zeros((len(given), widths[column]), np.int32)
        merged = np.zeros((given[-1] + 1, widths[column]))
        for row in range(len(own)):
            counts[group[row], own[row]] += 1
        for each in range(len(given)):
            for level in range(widths[column]):
                if counts[each, level]:
                    share = counts[each, level] * weight[each]
                    merged[given[each], level] += share
                    with_class[0, column] -= share * np.log2(share)
                    with_class[1, column] += 1
        for share in merged.ravel():
            if share:
                without[0, column] -= share * np.log2(share)
                without[1, column] += 1
    return without, with_class
