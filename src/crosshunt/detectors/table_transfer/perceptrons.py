"""A small ensemble of networks in NumPy. It trains in a twentieth of the time that importing torch takes."""

from typing import Self

import numpy as np
from scipy.special import expit

from crosshunt.bundle import Storable

HIDDEN, STEPS, BATCH = 48, 100, 128
LEARNING_RATE, WEIGHT_DECAY, BETAS = 5e-3, 0.01, (0.9, 0.999)
BLOCK = 2048  # rows whose hidden layers fit the cache


class Perceptrons(Storable):
    """Members with one hidden layer of ReLUs each, side by side in one set of arrays."""

    def fit(
        self,
        labelled: np.ndarray,
        attack: np.ndarray,
        visible: np.ndarray,
        unlabelled: np.ndarray,
        benign_weight: np.ndarray,
        seed: int,
    ) -> Self:
        """Minimise cross-entropy with Adam. `visible` is (members, labelled rows): which rows a member learns
        from. The unlabelled rows train as benign, each by its `benign_weight`."""
        rng, members, width = np.random.default_rng(seed), len(visible), labelled.shape[1]
        shapes = [(width, members * HIDDEN), (members * HIDDEN,), (members, HIDDEN), (members, 1)]
        self.weights_ = [
            (rng.uniform(-1, 1, shape) / np.sqrt(inputs)).astype(np.float32)
            for shape, inputs in zip(shapes, (width, width, HIDDEN, HIDDEN), strict=True)
        ]
        means, squares = ([np.zeros_like(own) for own in self.weights_] for _ in BETAS)
        for step in range(1, STEPS + 1):
            known, unknown = (
                rng.integers(count, size=BATCH) if count > BATCH else np.arange(count)
                for count in (len(labelled), len(unlabelled))
            )
            gradients = self.gradients(
                np.concatenate([labelled[known], unlabelled[unknown]]),
                np.concatenate([attack[known], np.zeros(len(unknown))]),
                np.hstack([visible[:, known], np.tile(benign_weight[unknown], (members, 1))]),
            )
            rate = LEARNING_RATE * (1 - BETAS[1] ** step) ** 0.5 / (1 - BETAS[0] ** step)
            for own, gradient, mean, square in zip(self.weights_, gradients, means, squares, strict=True):
                gradient += WEIGHT_DECAY * own
                mean += (1 - BETAS[0]) * (gradient - mean)
                square += (1 - BETAS[1]) * (gradient**2 - square)
                own -= rate * mean / (np.sqrt(square) + 1e-8)
        return self

    def gradients(self, rows: np.ndarray, attack: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Of the mean cross-entropy under (members, rows) `weights`, for each array of `weights_`."""
        hidden, logits = self._forward(rows)
        error = ((expit(logits) - attack) * weights / weights.sum()).astype(rows.dtype)
        back = (error.T[..., None] * self.weights_[2] * (hidden > 0)).reshape(len(rows), -1)
        return [
            rows.T @ back,
            back.sum(axis=0),
            np.einsum("mr,rmh->mh", error, hidden),
            error.sum(axis=1, keepdims=True),
        ]

    def chances(self, rows: np.ndarray) -> np.ndarray:
        """(members, rows) chances of an attack."""
        blocks = np.split(rows, range(BLOCK, len(rows), BLOCK))
        return expit(np.hstack([self._forward(block)[1] for block in blocks], dtype=np.float64))

    def _forward(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layers, (rows, members, HIDDEN), and the logits, (members, rows)."""
        into, bias, out_of, offset = self.weights_
        hidden = np.maximum(rows @ into + bias, 0).reshape(len(rows), *out_of.shape)
        return hidden, np.einsum("rmh,mh->mr", hidden, out_of) + offset
