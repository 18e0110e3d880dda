"""Choose the rows whose labels would teach a model most."""

import numpy as np
import pandas as pd

from crosshunt.records.encoding import TableEncoder

CANDIDATES = 2000
SPARE = 3  # rows to choose from for each that is asked for, since some are copies
ROUNDS = 10  # of k-means
UNSURE = 0.05  # a score at least this far from both 0 and 1


def rows_to_label(
    features: pd.DataFrame, score: np.ndarray, unlabelled: np.ndarray, count: int = 20, seed: int = 0
) -> pd.DataFrame:
    """`record, score, rank, stands_for`: a typical row of each of `count` groups of rows in doubt.

    Unlabelled rows whose `score` is unsure are drawn by how unsure it is, and clustered. Where they are too
    few, the least sure join them. `stands_for` is the share of their doubt that a row's group holds.
    """
    records = np.flatnonzero(unlabelled)
    if not len(records):
        return pd.DataFrame(
            {"record": records, "score": score[records], "rank": records, "stands_for": score[records]}
        )
    doubt = score[records] * (1 - score[records]) + 1e-9
    # Thousands of nearly sure rows would together outweigh the few that are in real doubt.
    enough = max((doubt >= UNSURE * (1 - UNSURE)).sum(), SPARE * count)
    kept = np.argsort(-doubt, kind="stable")[:enough]
    records, doubt = records[kept], doubt[kept]
    rng = np.random.default_rng(seed)
    drawn = rng.choice(records, CANDIDATES, p=doubt / doubt.sum())
    encoded = TableEncoder("quantile", 24).fit(features.iloc[drawn]).one_hot(features.iloc[drawn])
    rows, first, weights = np.unique(encoded.round(3), axis=0, return_index=True, return_counts=True)
    group, distance = _k_means(rows, weights, min(count, len(rows)), rng)
    members = pd.DataFrame(
        {"record": drawn[first], "group": group, "distance": distance, "stands_for": weights / CANDIDATES}
    )
    chosen = members.sort_values("distance").groupby("group").agg({"record": "first", "stands_for": "sum"})
    chosen = chosen.sort_values("stands_for", ascending=False, kind="stable", ignore_index=True)
    return chosen.assign(score=score[chosen["record"]], rank=chosen.index + 1)[
        ["record", "score", "rank", "stands_for"]
    ]


def _k_means(
    rows: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row's group, and its squared distance from the centre, after a k-means++ start.

    SciPy's takes no weights, and scikit-learn's takes longer to import than the model does to train.
    """
    centres, nearest = [], np.full(len(rows), np.finfo(np.float32).max, dtype=float)
    for _ in range(count):
        centres.append(rows[rng.choice(len(rows), p=weights * nearest / (weights @ nearest))])
        nearest = np.minimum(nearest, np.square(rows - centres[-1]).sum(axis=1))
    means, lengths = np.array(centres, dtype=float), np.square(rows, dtype=float).sum(axis=1, keepdims=True)
    for _ in range(ROUNDS):
        distances = lengths - 2 * rows @ means.T + np.square(means).sum(axis=1)
        group = distances.argmin(axis=1)
        members = (np.unique(group)[:, None] == group) * weights
        means = members @ rows / members.sum(axis=1, keepdims=True)
    return group, distances.min(axis=1)
