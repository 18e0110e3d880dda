"""From a classifier's logits to probabilities and alerts, by rows that it did not train on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from crosshunt.metrics.classification import best_threshold


@dataclass(frozen=True)
class Calibration:
    """Platt's scaling, and the probability from which a row is called an attack."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    @classmethod
    def fit(cls, logits: np.ndarray, attack: np.ndarray) -> Self:
        """Fit to validation rows. The threshold has the best F1 by their labels and probabilities."""
        from scipy.optimize import minimize

        attacks, benign = attack.sum(), len(attack) - attack.sum()
        # Platt's targets stop short of 0 and 1, so that separable rows still give a finite slope.
        targets = np.where(attack == 1, (attacks + 1) / (attacks + 2), 1 / (benign + 2))

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = line[0] * logits + line[1]
            error = expit(scaled) - targets
            gradient = np.array([(error * logits).mean(), error.mean()])
            return (np.logaddexp(0, scaled) - targets * scaled).mean(), gradient

        # A slope above zero keeps the order of the rows.
        slope, intercept = minimize(loss, [1, 0], jac=True, bounds=[(0.01, None), (None, None)]).x.tolist()
        probability = expit(slope * logits + intercept)
        # By the labels alone, a few lucky rows would place the threshold.
        return cls(slope, intercept, best_threshold((attack + probability) / 2, probability))

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        return self.slope * logits + self.intercept

    def probability(self, logits: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(logits))
