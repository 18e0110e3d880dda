"""Choose the rows whose labels would teach a model most."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from crosshunt.records.encoding import TableEncoder

CANDIDATES = 2000
SPARE = 3  # rows to choose from for each that is asked for, since some are copies
UNSURE = 0.05  # a score at least this far from both 0 and 1


def rows_to_label(
    features: pd.DataFrame, score: np.ndarray, unlabelled: np.ndarray, count: int = 20, seed: int = 0
) -> pd.DataFrame:
    """`record, score, rank, stands_for`: a typical row of each of `count` groups of rows in doubt.

    Unlabelled rows whose `score` is unsure are drawn by how unsure it is, and clustered. Where they are too
    few, the least sure join them. `stands_for` is the share of their doubt that a row's group holds.
    """
    from sklearn.cluster import KMeans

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
    drawn = np.random.default_rng(seed).choice(records, CANDIDATES, p=doubt / doubt.sum())
    encoded = TableEncoder("quantile", 24).fit(features.iloc[drawn]).one_hot(features.iloc[drawn])
    rows, first, weights = np.unique(encoded.round(3), axis=0, return_index=True, return_counts=True)
    with threadpool_limits(1, "openmp"):
        groups = KMeans(min(count, len(rows)), n_init=1, random_state=seed).fit(rows, sample_weight=weights)
    members = pd.DataFrame(
        {
            "record": drawn[first],
            "distance": groups.transform(rows).min(axis=1),
            "stands_for": weights / CANDIDATES,
        }
    )
    chosen = (
        members.sort_values("distance")
        .groupby(pd.Series(groups.labels_))
        .agg({"record": "first", "stands_for": "sum"})
    )
    chosen = chosen.sort_values("stands_for", ascending=False, kind="stable", ignore_index=True)
    return chosen.assign(score=score[chosen["record"]], rank=chosen.index + 1)[
        ["record", "score", "rank", "stands_for"]
    ]
