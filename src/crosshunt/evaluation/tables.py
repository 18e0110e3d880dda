"""Measure a table's predictions against its truth."""

from typing import Any

import pandas as pd

from crosshunt.metrics.classification import binary_scores, confusion, roc_curve
from crosshunt.records.table import Labels


def measure(predictions: pd.DataFrame, truth: Labels) -> dict[str, Any]:
    """`metrics`, `confusion` and `roc` over the predicted records that have a label; empty if none has."""
    if truth.benign is None:
        return {}
    attack = truth.attack[predictions["record"].to_numpy()]
    known = attack >= 0
    if not known.any():
        return {}
    attack, predicted, score = attack[known], predictions["predicted"][known], predictions["score"][known]
    metrics = binary_scores(attack, predicted, score) | {"records": len(attack)}
    found = {"metrics": metrics, "confusion": confusion(attack, predicted, 2)}
    return found | {"roc": roc_curve(attack, score)} if "auc" in metrics else found
