"""Extremely randomised trees, each grown on rows of its own, and kept as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, starmap

import numpy as np

from crosshunt.bundle import Storable
from crosshunt.errors import UserError
from crosshunt.kernels.trees import Tree, grow_tree, joined, mean_votes
from crosshunt.partitions.runner import in_threads

TRIED_SHARE = 0.3  # of the features, at each split
TREES_A_TASK = 5


@dataclass(frozen=True)
class TreeBag(Storable):
    """The nodes of all trees. `value` is a leaf's share of attacks, and a split's threshold."""

    roots: np.ndarray
    feature: np.ndarray
    """-1 at a leaf."""
    value: np.ndarray
    children: np.ndarray
    """(nodes, 2)."""

    @classmethod
    def grow(cls, bags: Iterable[tuple[np.ndarray, np.ndarray]], seed: int, leaf: int = 1) -> "TreeBag":
        """A tree for each pair of float32 arrays: rows of attacks, and benign rows. A leaf has `leaf` rows
        or more."""
        rng = np.random.default_rng(seed)
        seeded = ((*bag, int(rng.integers(2**31))) for bag in bags)

        def grow(attacks: np.ndarray, benign: np.ndarray, own_seed: int) -> Tree:
            columns = np.ascontiguousarray(np.concatenate([attacks, benign]).T)
            classes = np.repeat([1, 0], [len(attacks), len(benign)])
            tried = max(int(TRIED_SHARE * len(columns)), 1)
            return grow_tree(columns, classes, np.ones(len(classes)), 2, tried, leaf, True, own_seed)

        batches = iter(lambda: list(islice(seeded, TREES_A_TASK)), [])
        grown = in_threads(lambda batch: list(starmap(grow, batch)), batches)
        roots, feature, cut, children, shares = joined(list(chain.from_iterable(grown)))
        return cls(roots, feature, np.where(feature < 0, shares[:, 1], cut), children)

    def votes(self, rows: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """(rows,) mean vote of these trees."""
        self._check(rows.shape[1])
        rows, roots = np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(self.roots[trees])
        shares = self.value.reshape(-1, 1)
        return mean_votes(rows, roots, self.feature, self.value, self.children, shares)[:, 0]

    def held_out_votes(self, rows: np.ndarray, folds: int) -> np.ndarray:
        """(rows,) where tree t never saw the rows t, t + `folds` and so on, the vote of those trees."""
        votes = np.zeros(len(rows))
        for fold in range(folds):
            votes[fold::folds] = self.votes(rows[fold::folds], slice(fold, None, folds))
        return votes

    def _check(self, width: int) -> None:
        """Compiled code checks no bounds, and these arrays may come from a damaged bundle."""
        nodes, splits = len(self.feature), np.flatnonzero(self.feature >= 0)
        sound = (
            self.value.shape == (nodes,) and self.children.shape == (nodes, 2) and self.feature.max() < width
        )
        if not (
            sound
            and ((self.children[splits] > splits[:, None]) & (self.children[splits] < nodes)).all()
            and ((self.roots >= 0) & (self.roots < nodes)).all()
        ):
            raise UserError("The saved model's trees are damaged. Use another copy, or train again.")
