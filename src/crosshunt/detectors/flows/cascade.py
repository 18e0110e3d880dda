"""The cascade: one model that finds anomalies, then one model for each threat."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np

from crosshunt.bundle import Storable
from crosshunt.errors import require
from crosshunt.kernels.small_trees import SmallTrees

UNKNOWN = "unknown"
MAX_THREATS = 40
# Squared error on labels of 0 and 1 splits as Gini impurity does, and 63.2% is a bootstrap's distinct share.
RANDOM_FOREST = {
    **{"boosting": "rf", "objective": "regression", "num_iterations": 100, "num_leaves": 255},
    **{"bagging_fraction": 0.632, "bagging_freq": 1, "feature_fraction_bynode": 0.25, "min_data_in_leaf": 1},
}
BOOSTED_TREES = {
    **{"objective": "binary", "num_iterations": 60, "learning_rate": 0.15, "num_leaves": 8, "lambda_l2": 0.2},
    **{"feature_fraction": 0.5, "min_data_in_leaf": 3, "min_sum_hessian_in_leaf": 0.02},
}


@dataclass
class Trees(Storable):
    """A LightGBM model of the probability of class 1, kept as its text."""

    text: str

    @classmethod
    def fit(cls, settings: dict[str, Any], x: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> Trees:
        lightgbm = require("lightgbm")
        quiet = {"verbosity": -1, "deterministic": True, "force_col_wise": True, "min_data_in_bin": 1}
        # Up to millions of rows more threads save little, and on a busy machine they cost much.
        threads = {"num_threads": _threads(len(x) >= 1_000_000)}
        small = {"bagging_fraction": 0.99} if len(x) < 4 else {}
        rows = lightgbm.Dataset(x, y.astype(np.float32), weight=weight)
        return cls(lightgbm.train(settings | quiet | threads | small, rows).model_to_string())

    def probability(self, x: np.ndarray) -> np.ndarray:
        if not len(x):
            return np.zeros(0)
        if trees := _small_trees(self.text):
            return 1 / (1 + np.exp(-trees.total(x)))
        lightgbm = require("lightgbm")
        booster = lightgbm.Booster(model_str=self.text)
        return np.clip(booster.predict(x, num_threads=_threads(len(x) >= 100_000)), 0, 1)


def _threads(many: bool) -> int:
    """0 is all. On a Mac, torch brings a second OpenMP, and LightGBM crashes if it then starts threads."""
    return 0 if many and not (sys.platform == "darwin" and "torch" in sys.modules) else 1


@lru_cache(2 * MAX_THREATS)
def _small_trees(text: str) -> SmallTrees | None:
    """The default's boosted trees, which are scored without LightGBM and its second of imports."""
    return SmallTrees.parse(text) if "\nobjective=binary sigmoid:1\n" in text else None


@dataclass
class Cascade(Storable):
    """Inputs are (rows, features). Threat models are asked only about rows that are anomalous."""

    settings: dict[str, Any]
    anomaly_: Trees | None = None
    threats_: dict[str, Trees] = field(default_factory=dict)

    def fit(
        self, x: np.ndarray, attack: np.ndarray, threats: np.ndarray, weight: np.ndarray | None = None
    ) -> Self:
        """Train the first stage, and a model for each of the most common names in `threats`."""
        self.anomaly_, self.threats_ = Trees.fit(self.settings, x, attack, weight), {}
        names, counts = np.unique(threats[attack & (threats != "")], return_counts=True)
        for name in names[np.argsort(-counts, kind="stable")[:MAX_THREATS]]:
            self.add_threat(str(name), x, attack & (threats == name), weight)
        return self

    def add_threat(
        self, name: str, x: np.ndarray, is_threat: np.ndarray, weight: np.ndarray | None = None
    ) -> Self:
        """Train one threat against all other rows. No other model changes."""
        self.threats_[name] = Trees.fit(self.settings, x, is_threat, weight)
        return self

    def probability(self, x: np.ndarray) -> np.ndarray:
        """How likely each row is anomalous."""
        if self.anomaly_ is None:
            raise ValueError("Fit the cascade first.")
        return self.anomaly_.probability(x)

    def identify(self, x: np.ndarray, asked: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        """The one threat whose model claims each row, or "unknown" where none does, or several do.

        `asked` limits each threat to some of the rows.
        """
        claims = np.zeros((len(self.threats_) + 1, len(x)), bool)
        for claim, (name, model) in zip(claims, self.threats_.items(), strict=False):
            rows = slice(None) if asked is None else asked[name]
            claim[rows] = model.probability(x[rows]) >= 0.5
        names = np.array([*self.threats_, UNKNOWN], object)
        return names[np.where(claims.sum(axis=0) == 1, claims.argmax(axis=0), -1)]
