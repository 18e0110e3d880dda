"""Count-Min: how often each value came, never too low, and likely at most e / width of the total too high."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numba import uint64

from crosshunt.bundle import Storable
from crosshunt.kernels.compiled import kernel
from crosshunt.kernels.keys import absorb
from crosshunt.sketches.hyperloglog import Values, hash_values


@dataclass
class CountMin(Storable):
    """`depth` rows of `width` counters. An estimate misses its bound with probability exp(-depth)."""

    width: int = 1024
    depth: int = 4
    counters: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64), repr=False)

    def __post_init__(self) -> None:
        if not (0 < self.width < 2**32 and self.depth > 0):
            raise ValueError("width and depth must be positive.")
        if not self.counters.size:
            self.counters = np.zeros((self.depth, self.width), np.int64)
        self.counters = self.counters.reshape(self.depth, self.width)

    @property
    def total(self) -> int:
        """The count of all values."""
        return int(self.counters[0].sum())

    def update(self, values: Values, counts: np.ndarray | None = None) -> Self:
        """Add a column of values, each once or `counts` times."""
        hashes = hash_values(values)
        weights = np.ones(len(hashes), np.int64) if counts is None else np.array(counts, np.int64)
        if weights.shape != hashes.shape or weights.min(initial=0) < 0:
            raise ValueError("counts must have one number, 0 or more, for each value.")
        _add(self.counters, hashes, weights)
        return self

    def merge(self, other: CountMin) -> Self:
        """Become the sketch of both streams."""
        if self.counters.shape != other.counters.shape:
            raise ValueError("Only sketches of the same width and depth can be merged.")
        self.counters += other.counters
        return self

    def count(self, values: Values) -> np.ndarray:
        """The estimate for each value."""
        return _least(self.counters, hash_values(values))


@kernel
def _column(hashed: np.uint64, row: int, width: int) -> np.uint64:
    return (absorb(hashed, uint64(row)) >> uint64(32)) * uint64(width) >> uint64(32)


@kernel
def _add(counters: np.ndarray, hashes: np.ndarray, counts: np.ndarray) -> None:
    for item in range(len(hashes)):
        for row in range(len(counters)):
            counters[row, _column(hashes[item], row, counters.shape[1])] += counts[item]


@kernel
def _least(counters: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    estimates = np.full(len(hashes), np.iinfo(np.int64).max)
    for item in range(len(hashes)):
        for row in range(len(counters)):
            estimates[item] = min(
                estimates[item], counters[row, _column(hashes[item], row, counters.shape[1])]
            )
    return estimates
