"""Measure a table's predictions against its truth."""

from typing import TypedDict

import numpy as np
import pandas as pd

from crosshunt.metrics.classification import binary_scores, confusion, roc_curve
from crosshunt.records.table import Labels


class Evaluation(TypedDict, total=False):
    """Without `metrics` if no row could be measured."""

    metrics: dict[str, float]
    confusion: np.ndarray
    roc: tuple[np.ndarray, np.ndarray]
    left_out: int
    """Labelled rows that were not measured, because they were trained on."""
    repeated: float
    """The share of the measured rows that equal a training row."""


def measure(predictions: pd.DataFrame, truth: Labels) -> Evaluation:
    """Measure the predicted records that have a label and are not `trained_on`."""
    if truth.benign is None:
        return {}
    attack, trained = truth.attack[predictions["record"].to_numpy()], predictions["trained_on"].to_numpy()
    known = (attack >= 0) & ~trained
    found = Evaluation(left_out=int(((attack >= 0) & trained).sum()))
    if known.any():
        attack, predicted, score = attack[known], predictions["predicted"][known], predictions["score"][known]
        found["metrics"] = binary_scores(attack, predicted, score) | {"records": len(attack)}
        found["confusion"] = confusion(attack, predicted, 2)
        if "auc" in found["metrics"]:
            found["roc"] = roc_curve(attack, score)
    return found
