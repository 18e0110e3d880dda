"""Carrying feature vectors from one network to another, and measuring how far apart the two are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crosshunt.bundle import Storable

LEVELS = np.linspace(0, 1, 201)


@dataclass
class Profile(Storable):
    """One network's features: their means, standard deviations and quantiles."""

    mean: np.ndarray
    deviation: np.ndarray
    quantiles: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> Profile:
        """From (rows, features). The paper's Equation 5 lacks the square root, which its text calls for."""
        sample = x[:: max(1, len(x) // 200_000)]
        quantiles = np.quantile(sample, LEVELS, axis=0, method="lower")
        return cls(x.mean(axis=0, dtype=np.float64), x.std(axis=0, dtype=np.float64), quantiles)

    def carry(self, x: np.ndarray, to: Profile) -> np.ndarray:
        """Equation 1: standardise by this network, then give the result the moments of the other."""
        standard = (x - self.mean) / np.where(self.deviation > 0, self.deviation, 1)
        return (standard * to.deviation + to.mean).astype(np.float32)

    def drift(self, other: Profile) -> np.ndarray:
        """Each feature's Kolmogorov-Smirnov distance: 0 for one distribution, 1 for two with no overlap."""
        distances = []
        for own, others in zip(self.quantiles.T, other.quantiles.T, strict=True):
            values = np.concatenate([own, others])
            below = [np.searchsorted(side, values, side="right") for side in (own, others)]
            distances.append(np.abs(below[0] - below[1]).max() / len(own))
        return np.array(distances)
