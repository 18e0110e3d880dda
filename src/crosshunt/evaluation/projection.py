"""Vectors laid out in two dimensions, for figures."""

import warnings
from typing import Literal

import numpy as np

from crosshunt.errors import require


def project(vectors: np.ndarray, method: Literal["pca", "tsne", "umap"], seed: int = 0) -> np.ndarray:
    """(rows, width) to (rows, 2). With too few rows to have neighbours, every method is PCA."""
    if method == "pca" or len(vectors) < 10:
        centred = np.pad(vectors - vectors.mean(axis=0), ((0, 0), (0, 1)))
        return centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    if method == "tsne":
        from sklearn.manifold import TSNE

        return TSNE(
            perplexity=min(30, (len(vectors) - 1) / 3), max_iter=500, init="random", random_state=seed
        ).fit_transform(vectors)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it says that a seed makes it run on one thread
        return (
            require("umap", "studies")
            .UMAP(n_neighbors=min(15, len(vectors) - 1), random_state=seed)
            .fit_transform(vectors)
        )
