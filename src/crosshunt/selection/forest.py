"""The random forest that judges a set of features."""

from typing import Self

import numpy as np

from crosshunt.kernels.trees import grow_tree, joined, mean_votes


class Forest:
    """Breiman's forest, with scikit-learn's defaults, on columns of levels from 0 to 255.

    One tree is a plain decision tree: it has every row, and tries every feature. `balanced` gives each class
    the same weight in all.
    """

    def __init__(self, trees: int, seed: int, balanced: bool = False) -> None:
        self.trees, self.seed, self.balanced = trees, seed, balanced

    def fit(self, levels: np.ndarray, classes: np.ndarray) -> Self:
        """`levels` is (rows, features) uint8, and `classes` has codes from 0."""
        if levels.dtype != np.uint8:
            raise TypeError(f"A Forest takes levels of type uint8, not {levels.dtype}.")
        rng, (rows, width) = np.random.default_rng(self.seed), levels.shape
        columns, classes = np.ascontiguousarray(levels.T, np.float32), classes.astype(np.int64)
        sizes = np.bincount(classes)
        weights = rows / sizes[classes] if self.balanced else np.ones(rows)
        tried, grown = int(np.sqrt(width)) if self.trees > 1 else width, []
        for seed in rng.integers(2**31, size=self.trees).tolist():
            copies = np.bincount(rng.integers(rows, size=rows), minlength=rows) if self.trees > 1 else 1
            grown.append(grow_tree(columns, classes, weights * copies, len(sizes), tried, 1, False, seed))
        self.nodes_ = joined(grown)
        return self

    def predict_proba(self, levels: np.ndarray) -> np.ndarray:
        """(rows, classes) the trees' mean vote."""
        return mean_votes(np.ascontiguousarray(levels, np.float32), *self.nodes_)
