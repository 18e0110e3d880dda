"""What a labelled source teaches through the columns that it shares with the target.

It teaches what attacks look like. It also teaches what benign rows look like, and that carries further:
where the target has many more rows than the source's benign ones explain, they are attacks of some kind,
even one that the source never had.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from crosshunt.bundle import Storable
from crosshunt.detectors.table_transfer.tree_bag import TreeBag
from crosshunt.records.encoding import TableEncoder

TREES, FOLDS = 80, 4
BAG_ROWS = 2000  # benign rows for a tree, and as many of the target's, or a quarter as many attacks
SMOOTH_LEAF = 5  # rows in a leaf whose share must mean something
TYPICAL = 0.75  # of the source's benign rows: the part least like the target's surplus
LEAST_FAMILIAR = 0.1  # of the target's rows; with fewer, the source's benign rows explain nothing


class SourceTrees(Storable):
    """Trees that vote on the target's rows. They see none of its labels, which are left to judge them.

    `trees_` has those that know the source's attacks and then, if the two tables have benign rows in
    common, those that know the target's surplus.
    """

    def fit(self, source: pd.DataFrame, attack: np.ndarray, target: pd.DataFrame, seed: int) -> Self:
        """`source` is as `as_target` gives it."""
        self.encoder_, rng = (
            TableEncoder("quantile", 24).fit(target[source.columns]),
            np.random.default_rng(seed),
        )
        theirs, ours = self.encoder_.one_hot(source), self.encoder_.one_hot(target)
        attacks, benign = theirs[attack == 1], theirs[attack == 0]
        self.trees_ = [TreeBag.grow(_bags(attacks, BAG_ROWS // 2, benign, rng), seed)]
        surplus = _surplus(ours, benign, rng, seed)
        if 0 < surplus.mean() <= 1 - LEAST_FAMILIAR:
            # Squared, since chance alone gives many benign rows a little surplus.
            self.trees_.append(TreeBag.grow(_bags(ours, BAG_ROWS // 4, benign, rng, surplus**2), seed))
        return self

    def votes(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """(rows,) from each kind of trees."""
        rows = self.encoder_.one_hot(frame)
        return [trees.votes(rows) for trees in self.trees_]

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return state | {"trees_": [state["trees_"]]}


def _surplus(target: np.ndarray, benign: np.ndarray, rng: np.random.Generator, seed: int) -> np.ndarray:
    """(target rows,) the share of the rows around each that the source's benign rows do not explain."""
    trees = TreeBag.grow(_bags(target, BAG_ROWS, benign, rng), seed, SMOOTH_LEAF)
    ours, theirs = (trees.held_out_votes(rows, FOLDS) for rows in (target, benign))
    typical = np.quantile(theirs, TYPICAL)
    familiar = min((ours <= typical).mean() / (theirs <= typical).mean(), 1.0)

    # At each vote, the target's part of the two densities. It can only rise with the vote.
    levels, level = np.unique(np.r_[ours, theirs], return_inverse=True)
    own, other = (
        np.bincount(side, minlength=len(levels)) / len(side) for side in np.split(level, [len(ours)])
    )
    part = _rising(own / (own + other), own + other)[level[: len(ours)]]
    return (1 - familiar * (1 - part) / part).clip(0, 1)


def _rising(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Isotonic regression, by pooling neighbours. It spares the import of `scipy.optimize`."""
    pools: list[tuple[float, float, int]] = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        size = 1
        while pools and pools[-1][0] >= mean:
            before, more, longer = pools.pop()
            mean = (mean * weight + before * more) / (weight + more)
            weight, size = weight + more, size + longer
        pools.append((mean, weight, size))
    means, _, sizes = zip(*pools, strict=True)
    return np.repeat(means, sizes)


def _bags(
    suspects: np.ndarray,
    count: int,
    benign: np.ndarray,
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`count` suspects and the benign rows for each tree, which is blind to one fold of both.

    A small table gives smaller bags, or a leaf would fill with the copies of one row.
    """
    scale = min(max(len(suspects), len(benign)) / BAG_ROWS, 1.0)

    def draw(rows: np.ndarray, size: int, chances: np.ndarray | None) -> list[np.ndarray]:
        """For each fold, the row numbers of its trees."""
        chances = np.ones(len(rows)) if chances is None else chances + 1e-12
        blind = (chances * (np.arange(len(rows)) % FOLDS != fold) for fold in range(FOLDS))
        shape = TREES // FOLDS, int(np.ceil(size * scale))
        return [rng.choice(len(rows), shape, p=own / own.sum()) for own in blind]

    ours, theirs = draw(suspects, count, weights), draw(benign, BAG_ROWS, None)
    for turn in range(TREES // FOLDS):
        for fold in range(FOLDS):
            yield suspects[ours[fold][turn]], benign[theirs[fold][turn]]
