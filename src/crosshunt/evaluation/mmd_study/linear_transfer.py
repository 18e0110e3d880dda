"""The linear baselines of the MMD paper (section 4.2.2): PCA, HeMap, HeTL and HeMMD.

The paper describes each in a sentence. Here all four project each domain linearly into one space, keeping as
much variance as they can less a penalty on the gap between the domains, which is one eigenproblem. They
differ in the gap. A logistic regression then learns from the labelled rows in that space.
"""

import numpy as np
from scipy.linalg import block_diag
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

METHODS = ("base", "hemap", "hetl", "hemmd")
DIMENSIONS = 10
ITERATIONS = 3  # of HeTL
PAIR_PENALTY, CENTROID_PENALTY = 1.0, 10.0


def principal_components(rows: np.ndarray, dimensions: int) -> np.ndarray:
    """(rows, dimensions) scores, each of unit variance."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    return centred @ axes[:, ::-1][:, :dimensions] / np.sqrt(variances[::-1][:dimensions].clip(min=1e-12))


def linear_transfer(
    method: str,
    source: np.ndarray,
    source_attack: np.ndarray,
    target: np.ndarray,
    verdicts: np.ndarray,
    seed: int,
) -> np.ndarray:
    """(target rows,) chance of an attack. `verdicts` is 1, 0, or -1 for an unlabelled row."""
    dimensions = min(DIMENSIONS, source.shape[1], target.shape[1])
    if method == "base":
        classifier = LogisticRegression(class_weight="balanced").fit(
            principal_components(source, dimensions), source_attack
        )
        return classifier.predict_proba(principal_components(target, dimensions))[:, 1]

    rng, known = np.random.default_rng(seed), verdicts >= 0
    source, target = (rows - rows.mean(axis=0) for rows in (source, target))
    variance = block_diag(source.T @ source / len(source), target.T @ target / len(target))

    def project(gaps: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        axes = np.linalg.eigh(variance - penalty * gaps.T @ gaps / len(gaps))[1][:, -dimensions:]
        return source @ axes[: source.shape[1]], target @ axes[source.shape[1] :]

    def pairs(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The gap between each of these target rows and a random source row of its class."""
        benign, attacks = (rng.choice(np.flatnonzero(source_attack == side), len(rows)) for side in (0, 1))
        return np.c_[source[np.where(classes, attacks, benign)], -target[rows]]

    if method == "hemmd":
        # Both domains are centred, so only the centroids of the classes can differ.
        gaps = [
            np.r_[source[source_attack == side].mean(axis=0), -target[verdicts == side].mean(axis=0)]
            for side in (0, 1)
        ]
        theirs, ours = project(np.array(gaps), CENTROID_PENALTY)
    else:
        labelled = rng.choice(np.flatnonzero(known), 2000)
        theirs, ours = project(pairs(labelled, verdicts[labelled]), PAIR_PENALTY)
    for _ in range(ITERATIONS if method == "hetl" else 0):
        rows = rng.choice(len(target), 4000)
        centres = np.array([ours[verdicts == side].mean(axis=0) for side in (0, 1)])
        clusters = KMeans(2, init=centres, n_init=1).fit_predict(ours[rows])
        theirs, ours = project(pairs(rows, clusters), PAIR_PENALTY)
    classes = np.r_[source_attack, verdicts[known]]
    classifier = LogisticRegression(class_weight="balanced", max_iter=300).fit(
        np.r_[theirs, ours[known]], classes
    )
    return classifier.predict_proba(ours)[:, 1]
