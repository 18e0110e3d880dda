"""Where to cut a number into the pieces from which a network builds its token."""

import numpy as np

TREE_ROWS = 100_000


def number_edges(values: np.ndarray, bins: int, thresholds: np.ndarray) -> np.ndarray:
    """The edges of `bins` quantile bins of (rows,) `values`, and of a sharp step at each threshold.

    A step is a piece between two neighbouring values. It lets a network learn "above 0.6" exactly.
    """
    distinct = np.unique(values)
    if len(distinct) <= bins + 1:
        return distinct
    above = distinct.searchsorted(thresholds, side="right")
    quantiles = np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest")
    return np.unique(np.concatenate([quantiles, distinct[above - 1], distinct[above]]))


def tree_thresholds(inputs: np.ndarray, attack: np.ndarray, most: int) -> list[np.ndarray]:
    """For each column of `inputs`, the `most` telling thresholds of one decision tree over all columns."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.random.default_rng(0).permutation(len(inputs))[:TREE_ROWS]
    # A split must pass the Bayesian information criterion, in bits.
    least = np.log2(len(rows)) / 2 / len(rows)
    grower = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=least, random_state=0)
    tree = grower.fit(inputs[rows], attack[rows]).tree_
    entropy = tree.impurity * tree.n_node_samples
    order = np.argsort(entropy[tree.children_left] + entropy[tree.children_right] - entropy, kind="stable")
    return [tree.threshold[order[tree.feature[order] == column][:most]] for column in range(inputs.shape[1])]
