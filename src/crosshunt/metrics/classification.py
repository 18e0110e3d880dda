"""Measures of a classifier. Class 1 is the attack, and a measure with an empty denominator is 0."""

import numpy as np
from numpy.typing import ArrayLike


def confusion(
    truth: ArrayLike, predicted: ArrayLike, classes: int, weight: ArrayLike | None = None
) -> np.ndarray:
    """(classes, classes) counts, a row for each true class. Inputs are (rows,) codes from 0."""
    cells = np.asarray(truth, dtype=np.int64) * classes + np.asarray(predicted, dtype=np.int64)
    weights = None if weight is None else np.asarray(weight, dtype=np.float64)
    return np.bincount(cells, weights, minlength=classes * classes).reshape(classes, classes)


def per_class(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and F1 of each class of a confusion matrix."""
    hits, true, called = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    return _ratio(hits, called), _ratio(hits, true), _ratio(2 * hits, true + called)


def macro_scores(counts: np.ndarray) -> dict[str, float]:
    """Accuracy, and means over the classes that occur or were predicted, from a confusion matrix."""
    seen = counts.sum(axis=0) + counts.sum(axis=1) > 0
    names = ("macro_precision", "macro_recall", "macro_f1")
    scores = {
        name: float(_ratio(x[seen].sum(), seen.sum()))
        for name, x in zip(names, per_class(counts), strict=True)
    }
    return scores | {"accuracy": float(_ratio(np.trace(counts), counts.sum()))}


def macro_f1(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The mean F1 over classes of any kind and number."""
    classes, codes = np.unique(
        np.concatenate([np.asarray(truth), np.asarray(predicted)]), return_inverse=True
    )
    true_codes, predicted_codes = np.split(codes, 2)
    return macro_scores(confusion(true_codes, predicted_codes, len(classes)))["macro_f1"]


def binary_scores(
    truth: ArrayLike, predicted: ArrayLike, score: ArrayLike | None = None, weight: ArrayLike | None = None
) -> dict[str, float]:
    """`f1`, `macro_f1`, `precision`, `recall`, `accuracy` and `false_alarm_rate` of 0/1 predictions.

    With `score`, and both classes in `truth`, also `auc` and `pr_auc` (average precision).
    """
    counts = confusion(truth, predicted, 2, weight)
    precision, recall, f1 = per_class(counts)
    macro = macro_scores(counts)
    scores = {
        "f1": float(f1[1]),
        "macro_f1": macro["macro_f1"],
        "precision": float(precision[1]),
        "recall": float(recall[1]),
        "accuracy": macro["accuracy"],
        "false_alarm_rate": float(_ratio(counts[0, 1], counts[0].sum())),
    }
    if score is not None and counts.sum(axis=1).all():
        _, hits, false = _sweep(truth, score, weight)
        scores["auc"] = float(np.trapezoid(np.r_[0, hits / hits[-1]], np.r_[0, false / false[-1]]))
        scores["pr_auc"] = float(np.diff(hits, prepend=0) @ _ratio(hits, hits + false) / hits[-1])
    return scores


def roc_curve(truth: ArrayLike, score: ArrayLike, points: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """False-alarm rates and recalls, thinned to about `points` that lie evenly along the curve."""
    _, hits, false = _sweep(truth, score)
    x, y = np.r_[0, _ratio(false, false[-1])], np.r_[0, _ratio(hits, hits[-1])]
    kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, points)).clip(max=len(x) - 1))
    return x[kept], y[kept]


def best_threshold(truth: ArrayLike, score: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The threshold at which `score >= threshold` has the best F1, halfway to the next lower score.

    `truth` may hold probabilities, which gives the best expected F1.
    """
    levels, hits, false = _sweep(truth, score, weight)
    best = int(np.argmax(_ratio(2 * hits, hits + false + hits[-1])))
    return float(levels[best : best + 2].mean())


def _sweep(
    truth: ArrayLike, score: ArrayLike, weight: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the top down, with the attacks and the benign rows at or above it."""
    levels, position = np.unique(-np.asarray(score, dtype=np.float64), return_inverse=True)
    attack = np.asarray(truth, dtype=np.float64)
    weights = 1.0 if weight is None else np.asarray(weight, dtype=np.float64)
    hits, false = (np.bincount(position, side * weights).cumsum() for side in (attack, 1 - attack))
    return -levels, hits, false


def _ratio(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    return np.asarray(top) / np.where(np.asarray(bottom) > 0, bottom, 1)
