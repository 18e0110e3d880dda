"""Extremely randomised trees, each grown on rows of its own, and kept as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numba import uint64

from crosshunt.bundle import Storable
from crosshunt.errors import UserError
from crosshunt.kernels.compiled import kernel

BLOCK = 256  # rows that pass through all the trees while they are in the cache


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
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier

        state, trees = np.random.RandomState(seed), []
        with config_context(skip_parameter_validation=True):
            for attacks, benign in bags:
                learner = ExtraTreeClassifier(max_features=0.3, min_samples_leaf=leaf, random_state=state)
                classes = np.repeat([1, 0], [len(attacks), len(benign)])
                trees.append(learner.fit(np.r_[attacks, benign], classes, check_input=False).tree_)
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        return cls(
            roots.astype(np.int32),
            np.concatenate([tree.feature.clip(min=-1) for tree in trees]).astype(np.int32),
            np.concatenate(
                [np.where(tree.feature < 0, tree.value[:, 0, 1], tree.threshold) for tree in trees]
            ),
            np.concatenate(
                [
                    np.c_[tree.children_left, tree.children_right] + root
                    for tree, root in zip(trees, roots, strict=True)
                ]
            ).astype(np.int32),
        )

    def votes(self, rows: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """(rows,) mean vote of these trees."""
        self._check(rows.shape[1])
        roots = np.ascontiguousarray(self.roots[trees])
        return _walk(
            np.ascontiguousarray(rows, np.float32), roots, self.feature, self.value, self.children
        ) / len(roots)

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


@kernel
def _walk(
    rows: np.ndarray, roots: np.ndarray, feature: np.ndarray, value: np.ndarray, children: np.ndarray
) -> np.ndarray:
    """A block's rows go down a tree side by side, which leaves the CPU no branch to guess."""
    total = np.zeros(len(rows))
    walking, nodes = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        for root in roots:
            count = uint64(len(block) if feature[root] >= 0 else 0)
            for row in range(len(block)):
                walking[row], nodes[row] = row, root
            while count:
                left, count = count, uint64(0)
                for place in range(left):
                    row = walking[place]
                    node = nodes[row]
                    nodes[row] = children[node, uint64(block[row, uint64(feature[node])] > value[node])]
                    walking[count] = row
                    count += uint64(feature[nodes[row]] >= 0)
            for row in range(len(block)):
                total[uint64(start + row)] += value[nodes[row]]
    return total
