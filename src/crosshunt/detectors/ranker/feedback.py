"""What a hunter's verdicts say about the behaviours that are still unjudged."""

import numpy as np
import polars as pl

from crosshunt.detectors.ranker import likeness
from crosshunt.detectors.ranker.kinship import Kinship, row_max
from crosshunt.records.behaviours import Behaviours

# The lift, in the score's standard deviations, from each relation to a confirmed attack.
LIFTS = {"descends": 16.0, "started": 8.0, "resembles": 5.0, "shares": 4.0}
CLEARED_WEIGHT = (
    3  # how many unjudged behaviours one cleared behaviour counts as, among those that share an attribute
)


def feedback(target: Behaviours, score: np.ndarray, judged: pl.Series, kinship: Kinship) -> np.ndarray:
    """What to add to `score`. Confirmed attacks go above all else, and cleared behaviours below.

    `judged` is true for an attack, false for benign and null for the rest.
    """
    attack, benign = (flags.fill_null(False).to_numpy().astype(float) for flags in (judged, ~judged))
    vectors = likeness.unit_vectors([target], target.views)[0]

    def resemblance(rows: np.ndarray) -> np.ndarray:
        if not rows.any():
            return rows
        references = vectors[likeness.commonest(rows * target.counts, len(target))]
        return 1 - likeness.nearest(vectors, references)[0]

    matrix, like_benign = target.matrix, resemblance(benign)
    guilt = attack @ matrix / (1 + (1 + CLEARED_WEIGHT * benign) @ matrix)
    relations = {
        "descends": kinship.from_ancestors(attack),
        "started": np.sqrt(kinship.from_children(attack)),
        "resembles": (resemblance(attack) ** 4 - like_benign**4).clip(0),
        "shares": np.sqrt(row_max(matrix, guilt[matrix.indices])),
    }
    change = (
        np.sum([LIFTS[name] * values for name, values in relations.items()], axis=0)
        - score.clip(0) * like_benign
    )
    return change + (np.ptp(score + change) + 1) * (attack - benign)
