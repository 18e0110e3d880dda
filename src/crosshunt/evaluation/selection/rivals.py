"""What a selection is compared with, and the seven classifiers that judge it."""

from typing import Any, Self

import numpy as np
import pandas as pd

from crosshunt.errors import require
from crosshunt.records.encoding import TableEncoder
from crosshunt.selection.forest import Forest
from crosshunt.selection.mrmr import Thresholds
from crosshunt.selection.selector import Selector

HYBRID, ALL = "MI-SU-mRMR", "all features"
STAGES = {
    "MI alone": Thresholds("relevance", 1.0, -np.inf),
    "SU alone": Thresholds("uncertainty", 0.9, -np.inf),
    "mRMR alone": Thresholds("difference", 1.0, -np.inf),
}
METHODS = (HYBRID, ALL, *STAGES, "correlation filter", "mrmr-selection")
CLASSIFIERS = ("forest", "svm", "tree", "network", "boosting", "bayes", "xgboost")


def choose(
    method: str, selector: Selector, features: pd.DataFrame, labels: pd.Series, least: int = 0
) -> list[str]:
    """The features that a method picks from the rows that have `labels`, best first.

    All but `all features` pick `selector.k`, and the selector goes on to `least`.
    """
    if method == ALL:
        return list(features)
    if method == HYBRID or method in STAGES:
        return selector.changed(thresholds=STAGES.get(method)).rank(features, labels, least)
    features, classes = features[labels.notna().to_numpy()], labels.dropna().to_numpy(int)
    numbers = pd.DataFrame(TableEncoder("minmax").fit(features).ordinal(features), columns=features.columns)
    if method == "mrmr-selection":
        mrmr = require("mrmr", "studies")
        return mrmr.mrmr_classif(numbers, pd.Series(classes), selector.k, n_jobs=1, show_progress=False)
    return correlation_filter(numbers, classes)[: selector.k]


def correlation_filter(numbers: pd.DataFrame, classes: np.ndarray, cutoff: float = 0.9) -> list[str]:
    """By correlation with any one class. A feature too like a better one goes last."""
    width = numbers.shape[1]
    with np.errstate(invalid="ignore", divide="ignore"):
        both = np.c_[numbers, classes[:, None] == np.unique(classes)]
        correlation = np.nan_to_num(np.abs(np.corrcoef(both, rowvar=False)))
    order = np.argsort(-correlation[:width, width:].max(axis=1), kind="stable")
    kept: list[int] = []
    for column in order:
        if not (correlation[column, kept] > cutoff).any():
            kept.append(column)
    return [numbers.columns[column] for column in dict.fromkeys([*kept, *order])]


class RankForest(Forest):
    """A forest on the encoder's ranks, which run from 0 to 1, with -0.25 or -1 for a missing value."""

    def fit(self, ranks: np.ndarray, classes: np.ndarray) -> Self:
        return super().fit(_as_levels(ranks), classes)

    def predict_proba(self, ranks: np.ndarray) -> np.ndarray:
        return super().predict_proba(_as_levels(ranks))


def _as_levels(ranks: np.ndarray) -> np.ndarray:
    return np.ceil(ranks.clip(0, 1) * 255).astype(np.uint8)


def make_classifier(name: str, seed: int, trees: int) -> Any:
    """One of CLASSIFIERS. The paper's one setting is the forest's balanced class weights (section 3.8.1).

    The others are the libraries', but for the run time.
    """
    if name == "forest":
        return RankForest(trees, seed, balanced=True)
    if name == "xgboost":
        return require("xgboost", "studies").XGBClassifier(
            n_estimators=30, max_bin=64, random_state=seed, n_jobs=1
        )
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    return {
        "svm": SVC(C=10),
        "tree": DecisionTreeClassifier(random_state=seed),
        "network": MLPClassifier((64,), learning_rate_init=0.01, max_iter=40, random_state=seed),
        "boosting": HistGradientBoostingClassifier(
            learning_rate=0.2,
            max_iter=30,
            max_bins=63,
            l2_regularization=1,
            early_stopping=False,
            random_state=seed,
        ),
        "bayes": GaussianNB(var_smoothing=1e-4),
    }[name]
