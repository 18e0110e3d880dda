"""scikit-learn's detectors, made to give the full matrix's scores at the cost of its distinct rows.

Each fits on `target`, which under P0 and P1 is the source.
"""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import cluster, ensemble, neighbors, svm

from crosshunt.detectors.study.contract import Detector, Rows

TREE_WIDTH = 16  # the most columns at which a k-d tree is quick


class Classical(Detector):
    uses_source_labels = False


class IsolationForest(Classical):
    """Each tree samples processes, so it fits on the repeated rows, which stay sparse."""

    grid: ClassVar = {"max_samples": [256, 64, 1024]}

    def __init__(self, seed: int = 0, max_samples: int = 256) -> None:
        self.seed = seed
        self.max_samples = max_samples

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        full = target.matrix[np.repeat(np.arange(len(target)), target.counts)]
        samples = min(self.max_samples, full.shape[0])
        self.forest_ = ensemble.IsolationForest(max_samples=samples, random_state=self.seed).fit(full)
        return self

    def score(self, target: Rows) -> np.ndarray:
        return -self.forest_.score_samples(target.matrix)


class OneClassSvm(Classical):
    """Counts are sample weights, which is the same optimisation problem."""

    grid: ClassVar = {"nu": [0.5, 0.1], "sharpness": [1.0, 0.1]}

    def __init__(self, nu: float = 0.5, sharpness: float = 1.0) -> None:
        self.nu = nu
        self.sharpness = sharpness

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        # scikit-learn's gamma="scale", of the full matrix without its empty columns
        shares, width = target.counts / target.counts.sum(), max(len(np.unique(target.matrix.indices)), 1)
        spread = (
            shares @ target.matrix.power(2).sum(axis=1) - (shares @ target.matrix.sum(axis=1)) ** 2 / width
        )
        self.machine_ = svm.OneClassSVM(nu=self.nu, gamma=self.sharpness / (spread if spread > 1e-9 else 1))
        self.machine_.fit(_points(target), sample_weight=target.counts)
        return self

    def score(self, target: Rows) -> np.ndarray:
        return -self.machine_.decision_function(_points(target))


class Lof(Classical):
    """A row that it was fitted on is not its own neighbour, though its copies are."""

    grid: ClassVar = {"neighbours": [20, 5, 50]}

    def __init__(self, neighbours: int = 20) -> None:
        self.neighbours = neighbours

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        points, self.first_ = _enough_copies(target, self.neighbours)
        self.factor_ = neighbors.LocalOutlierFactor(
            min(self.neighbours, points.shape[0] - 1), algorithm=_search(target), novelty=True
        ).fit(points)
        self.fitted_ = target
        return self

    def score(self, target: Rows) -> np.ndarray:
        if target is self.fitted_:
            return -self.factor_.negative_outlier_factor_[self.first_]
        return -self.factor_.score_samples(_points(target))


class Knn(Classical):
    """The distance to the k-th nearest other process."""

    grid: ClassVar = {"neighbours": [5, 20, 50]}

    def __init__(self, neighbours: int = 5) -> None:
        self.neighbours = neighbours

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        points = _enough_copies(target, self.neighbours)[0]
        self.index_, self.fitted_ = neighbors.NearestNeighbors(algorithm=_search(target)).fit(points), target
        return self

    def score(self, target: Rows) -> np.ndarray:
        wanted = min(self.neighbours + (target is self.fitted_), self.index_.n_samples_fit_)
        return self.index_.kneighbors(_points(target), wanted)[0][:, -1]


class Dbscan(Classical):
    """Counts are sample weights. A row in a cluster scores 0, and noise its distance from the cores."""

    grid: ClassVar = {"eps": [0.5, 1.0, 1.5], "min_samples": [5, 20]}

    def __init__(self, eps: float = 0.5, min_samples: int = 5) -> None:
        self.eps = eps
        self.min_samples = min_samples

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        clusters = cluster.DBSCAN(self.eps, min_samples=self.min_samples, algorithm=_search(target))
        self.cores_ = clusters.fit(_points(target), sample_weight=target.counts).components_
        return self

    def score(self, target: Rows) -> np.ndarray:
        if not self.cores_.shape[0]:
            return np.ones(len(target))
        index = neighbors.NearestNeighbors(algorithm=_search(target)).fit(self.cores_)
        distance = index.kneighbors(_points(target), 1)[0][:, 0]
        return np.where(distance > self.eps, distance, 0)


def _search(rows: Rows) -> str:
    """Brute force is exact on Boolean rows. It would put equal vectors a rounding error apart."""
    return "kd_tree" if rows.matrix.shape[1] <= TREE_WIDTH else "brute"


def _points(rows: Rows) -> Any:
    return np.asarray(rows, float) if _search(rows) == "kd_tree" else rows.matrix.astype(float)


def _enough_copies(rows: Rows, neighbours: int) -> tuple[Any, np.ndarray]:
    """The matrix without the copies that no list of `neighbours` could reach, and each row's place."""
    copies = np.minimum(rows.counts, neighbours + 1)
    return _points(rows)[np.repeat(np.arange(len(rows)), copies)], np.cumsum(copies) - copies
