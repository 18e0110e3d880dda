"""The sum of many small trees, read from LightGBM's text.

Every split is tried on a block of rows at once, and rules out the leaves on the side that a row does not take
(Lucchese and others, "QuickScorer"). That is ten times as fast as walking down each tree.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from crosshunt.kernels.compiled import kernel, trailing_zeros

MOST_LEAVES = 32
_BLOCK = 512
_PLAIN = {0, 2}  # LightGBM's kinds of split on a number, in a column that had no missing value


class SmallTrees(NamedTuple):
    """The splits of all trees, one tree after another, and (trees, leaves) values from left to right."""

    ends: np.ndarray
    features: np.ndarray
    cuts: np.ndarray
    unless_left: np.ndarray
    """A bit for each leaf that a row can still reach if it goes right."""
    values: np.ndarray

    @classmethod
    def parse(cls, text: str) -> SmallTrees | None:
        """None if a tree is too large, or has a split of another kind."""
        splits, values, ends = list[tuple[float, ...]](), [], []
        for block in re.findall(r"(?s)\nTree=\d+\n(.*?)\n\n", text):
            tree = {
                name: row.split() for name, _, row in (line.partition("=") for line in block.splitlines())
            }
            if len(tree["leaf_value"]) > MOST_LEAVES or not {*map(int, tree["decision_type"])} <= _PLAIN:
                return None
            leaves: list[float] = []
            _walk(tree, 0 if tree["threshold"] else ~0, leaves, splits)
            values.append(np.pad(leaves, (0, MOST_LEAVES - len(leaves))))
            ends.append(len(splits))
        features, cuts, masks = np.array(splits, np.float64).reshape(-1, 3).T
        with np.errstate(over="ignore"):
            near = cuts.astype(np.float32)
        # The greatest float32 that is not above the cut divides float32s as the cut does.
        below = np.where(near > cuts, np.nextafter(near, np.float32(-np.inf)), near)
        return cls(
            np.array(ends), features.astype(np.int64), below, masks.astype(np.uint32), np.array(values)
        )

    def total(self, x: np.ndarray) -> np.ndarray:
        """For (rows, features) float32, which is best in Fortran's order. NaN counts as 0, as in LightGBM."""
        return _total(np.require(x.T, np.float32, ["C", "W"]), *self)


def _walk(
    tree: dict[str, list[str]], node: int, leaves: list[float], splits: list[tuple[float, ...]]
) -> None:
    if node < 0:
        leaves.append(float(tree["leaf_value"][~node]))
        return
    first = len(leaves)
    _walk(tree, int(tree["left_child"][node]), leaves, splits)
    on_the_left = (1 << len(leaves)) - (1 << first)
    splits.append((int(tree["split_feature"][node]), float(tree["threshold"][node]), 2**32 - 1 - on_the_left))
    _walk(tree, int(tree["right_child"][node]), leaves, splits)


@kernel
def _total(
    x: np.ndarray,
    ends: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    masks: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    total, reached = np.zeros(x.shape[1]), np.empty(_BLOCK, np.uint32)
    block = np.empty((len(x), _BLOCK), np.float32)
    for start in range(0, x.shape[1], _BLOCK):
        own, split = total[start : start + _BLOCK], 0
        for feature in range(len(x)):
            column = x[feature, start : start + _BLOCK]
            for row in range(len(own)):
                block[feature, row] = column[row] if column[row] == column[row] else 0
        for tree in range(len(ends)):
            reached[:] = 0xFFFFFFFF
            while split < ends[tree]:
                column, cut, mask = block[features[split]], cuts[split], masks[split]
                for row in range(len(own)):
                    reached[row] &= mask if column[row] > cut else uint32(0xFFFFFFFF)
                split += 1
            leaves = values[tree]
            for row in range(len(own)):
                own[row] += leaves[uint64(trailing_zeros(uint64(reached[row])))]
    return total
