"""The adapter for PyOD's detectors, which is also a whole example of a plug-in."""

from inspect import signature
from typing import Any, Self

import numpy as np

from crosshunt.detectors.study.contract import Detector, Rows

MAX_CELLS = 20_000_000


class PyOd(Detector):
    """Fits `model` on the full dense matrix, or on a sample of its processes if it is over `MAX_CELLS`."""

    model: Any
    uses_source_labels = False

    def __init__(self, seed: int = 0, **settings: Any) -> None:
        self.seed = seed
        self.settings = settings

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        rows = np.random.default_rng(self.seed).permutation(np.repeat(np.arange(len(target)), target.counts))
        rows = rows[: max(MAX_CELLS // target.matrix.shape[1], 500)]
        seeded = {"random_state": self.seed} if "random_state" in signature(self.model).parameters else {}
        self.model_ = self.model(**seeded | self.settings).fit(target.matrix[rows].astype(float).toarray())
        return self

    def score(self, target: Rows) -> np.ndarray:
        return self.model_.decision_function(np.asarray(target, float))
