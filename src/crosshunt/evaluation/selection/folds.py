"""Cross-validation of feature selection, with the selection and the encoding inside each fold."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosshunt.evaluation.selection.rivals import ALL, HYBRID, choose, make_classifier
from crosshunt.metrics.classification import binary_scores, confusion, macro_scores, roc_curve
from crosshunt.partitions.runner import in_threads
from crosshunt.progress import progress
from crosshunt.records.encoding import TableEncoder
from crosshunt.records.table import Labels
from crosshunt.selection.selector import Selector

CURVE_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30)
CURVE_FOLDS = 2
HELD_OUT_ROWS = 10_000  # of a fold
RARE_ROWS = 50


@dataclass
class Validation:
    """What cross-validation found. Scores pool the held-out predictions of all folds."""

    results: pd.DataFrame
    """A row for each method and classifier. The first is the selector's, with the first classifier."""
    curve: pd.DataFrame
    """`features, macro_f1` of the first classifier along the selector's ranking, on CURVE_FOLDS folds."""
    confusions: dict[str, np.ndarray]
    rocs: dict[str, tuple[np.ndarray, np.ndarray]]
    chosen_in: dict[str, int]
    """In how many folds each feature was chosen."""
    classes: tuple[str, ...]
    folds: int
    training_rows: int

    @property
    def metrics(self) -> dict[str, float]:
        own = self.results.iloc[0].drop(["method", "classifier"]).dropna()
        everything = self.results.loc[self.results["method"] == ALL, "macro_f1"].iloc[0]
        return own.astype(float).to_dict() | {"macro_f1_all_features": float(everything)}


def cross_validate(
    selector: Selector,
    features: pd.DataFrame,
    labels: Labels,
    *,
    methods: Sequence[str] = (HYBRID, ALL),
    classifiers: Sequence[str] = ("forest",),
    folds: int = 10,
    training_rows: int = 4000,
    trees: int = 20,
) -> Validation:
    """Stratified folds of the labelled rows. Every method picks `selector.k` features from a fold's training
    rows, and each classifier learns from at most about `training_rows` of those."""
    seed = selector.random_state if isinstance(selector.random_state, int) else 0
    rng = np.random.default_rng(seed)
    known = rng.permutation(np.flatnonzero(labels.known))
    known = known[np.argsort(labels.codes[known], kind="stable")]
    folds = min(folds, len(known))
    fold_of = np.arange(len(known)) % folds
    splits = [
        (known[fold_of != fold], _thinned(known[fold_of != fold], labels, training_rows, rng, RARE_ROWS))
        for fold in range(folds)
    ]
    held = [_thinned(known[fold_of == fold], labels, HELD_OUT_ROWS, rng, 1) for fold in range(folds)]
    width = features.shape[1]
    sizes = sorted({min(size, width) for size in (*CURVE_SIZES, selector.k or 1)})

    def run(fold: int) -> tuple[dict[Any, np.ndarray], list[str]]:
        (training, fitted), rows = splits[fold], np.r_[splits[fold][1], held[fold]]
        encoder = TableEncoder().fit(features.iloc[fitted])
        encoded = pd.DataFrame(encoder.ordinal(features.iloc[rows]), columns=features.columns)
        classes = pd.Series(np.nan, range(len(labels)))
        classes.iloc[training] = labels.codes[training]
        if np.ptp(labels.codes[training]) == 0:  # the only row of the other class is held out
            subsets: dict[Any, list[str]] = {subset: list(features) for subset in [*methods, *sizes]}
        else:
            ranking = choose(HYBRID, selector, features, classes, sizes[-1] * (fold < CURVE_FOLDS))
            subsets = {size: ranking[:size] for size in sizes}
            subsets[HYBRID] = ranking[: selector.k]
            subsets |= {own: choose(own, selector, features, classes) for own in methods if own != HYBRID}
        tasks: list[tuple[Any, str]] = [(method, name) for method in methods for name in classifiers]
        tasks += [(size, classifiers[0]) for size in sizes if fold < CURVE_FOLDS]
        return {
            (subset, name): _predict(
                make_classifier(name, seed, trees),
                encoded[subsets[subset] or list(features)[:1]].to_numpy(),
                labels.codes[fitted],
                len(labels.names),
            )
            for subset, name in tasks
        }, subsets[HYBRID]

    # The rivals warn of their short training. A filter would not hold, since their threads reset it.
    with warnings.catch_warnings(record=True):
        outputs, chosen = zip(*progress(in_threads(run, range(folds)), "Folds", folds), strict=True)

    results, confusions, rocs = [], {}, {}
    truth = labels.take(np.concatenate(held))
    for method, name in ((method, name) for method in methods for name in classifiers):
        chances = np.concatenate([output[method, name] for output in outputs])
        counts = confusion(truth.codes, chances.argmax(axis=1), len(labels.names))
        attack_scores, roc = _attack_scores(truth, chances)
        each = [
            _macro_f1(labels.codes[rows], output[method, name])
            for rows, output in zip(held, outputs, strict=True)
        ]
        size = width if method == ALL else selector.k
        results.append(
            {"method": method, "classifier": name, "features": size}
            | macro_scores(counts)
            | attack_scores
            | {"macro_f1_deviation": np.std(each)}
        )
        if method == HYBRID or name == classifiers[0]:
            confusions[f"{method}, {name}"], rocs[f"{method}, {name}"] = counts, roc
    early = labels.codes[np.concatenate(held[:CURVE_FOLDS])]
    curve = [
        (
            size,
            _macro_f1(
                early, np.concatenate([output[size, classifiers[0]] for output in outputs[:CURVE_FOLDS]])
            ),
        )
        for size in sizes
    ]
    return Validation(
        pd.DataFrame(results),
        pd.DataFrame(curve, columns=["features", "macro_f1"]),
        confusions,
        rocs,
        pd.Series(np.concatenate(chosen)).value_counts().to_dict(),
        labels.names,
        folds,
        len(splits[0][1]),
    )


def _thinned(rows: np.ndarray, labels: Labels, most: int, rng: np.random.Generator, least: int) -> np.ndarray:
    """About `most` of the rows, each class by its share, but no class cut below `least`."""
    if len(rows) <= most:
        return rows
    rows = rng.permutation(rows)
    classes = pd.Series(labels.codes[rows])
    allowed = np.maximum(np.bincount(classes) * most / len(rows), least)
    return rows[classes.groupby(classes).cumcount().to_numpy() < allowed[classes]]


def _predict(classifier: Any, rows: np.ndarray, classes: np.ndarray, width: int) -> np.ndarray:
    """Learn from the first rows, which have `classes`; return (other rows, width) chances of each class."""
    present, codes = np.unique(classes, return_inverse=True)
    training, held = np.split(rows, [len(classes)])
    chances = np.zeros((len(held), width), dtype=np.float32)
    if len(present) == 1:
        chances[:, present] = 1
    elif hasattr(classifier.fit(training, codes), "predict_proba"):
        chances[:, present] = classifier.predict_proba(held)
    else:
        from scipy.special import softmax

        margins = classifier.decision_function(held)
        chances[:, present] = softmax(margins if margins.ndim == 2 else np.c_[-margins, margins], axis=1)
    return chances


def _macro_f1(truth: np.ndarray, chances: np.ndarray) -> float:
    return macro_scores(confusion(truth, chances.argmax(axis=1), chances.shape[1]))["macro_f1"]


def _attack_scores(
    truth: Labels, chances: np.ndarray
) -> tuple[dict[str, float], tuple[np.ndarray, np.ndarray]]:
    """F1, AUC and ROC of attack against benign. Where no class is benign, of every class against the rest."""
    called = chances.argmax(axis=1)
    is_attack = np.array([name not in (truth.benign or ()) for name in truth.names])
    if is_attack.all() or not is_attack.any():
        classes = np.arange(len(truth.names))
        actual, predicted = (codes[:, None] == classes for codes in (truth.codes, called))
        actual, predicted, score = actual.ravel(), predicted.ravel(), chances.ravel()
    else:
        actual, predicted, score = (
            is_attack[truth.codes],
            is_attack[called],
            chances[:, is_attack].sum(axis=1),
        )
    scores = binary_scores(actual, predicted, score)
    return {name: scores.get(name, np.nan) for name in ("f1", "auc")}, roc_curve(actual, score)
