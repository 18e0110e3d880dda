"""Turn scores into chances of an attack, when the labelled rows say nothing of how common attacks are.

People label about as many attacks as benign rows, whatever their shares. But a curve from score to chance
implies a share of attacks among the unlabelled rows, and with it how the scores of each class are spread.
That makes the labelled rows' held-out scores more or less likely, so they weigh a grid of such curves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from crosshunt.bundle import Storable

LEVELS = np.linspace(0, 1, 513)  # of the square root of a score, which spreads the many low scores out
SLOPES, MIDPOINTS = (grid.ravel() for grid in np.meshgrid(np.geomspace(8, 200, 8), np.linspace(0, 1.3, 66)))
# Where the midpoint usually is: lower as attacks grow common, since more of them are then taken as benign.
USUAL_MIDPOINT, FALL_WITH_SHARE, MIDPOINT_DEVIATION = 0.73, 0.6, 0.1
WRONG_LABELS = 2e-4
# The lowest scores count alike, and so do the highest. Unlabelled rows score a little nearer the middle
# than held-out ones, and a curve that cut between the two would call nearly all rows benign, or attacks.
# How much nearer, at the top, grows with the share of them that each tree takes for benign. With few labels
# that is little, and the highest scores still tell very rare attacks from the benign rows most like them.
SURELY_BENIGN, LOSS_BY_DRAWING = 0.04, 2.0
LEAST_THRESHOLD = 0.1


@dataclass(frozen=True)
class Calibration(Storable):
    chances: np.ndarray
    """The chance of an attack at evenly spaced square roots of the score."""
    threshold: float
    """The chance from which calling a row an attack gives the best expected F1."""
    share: float
    share_interval: tuple[float, float]
    """The share of attacks lies here with a chance of 90%, if the curves fit."""
    evidence: float
    """The log likelihood of the labels. It compares two scores of the same rows."""

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(np.sqrt(scores), np.linspace(0, 1, len(self.chances)), self.chances)


def calibrate(
    population: np.ndarray, held_out: np.ndarray, attack: np.ndarray, drawn: float = 0.1
) -> Calibration:
    """Scores run from 0 to 1. `held_out` are the labelled rows', from models that did not see them.

    `drawn` is the share of the population that one of those models took for benign.
    """
    sure = SURELY_BENIGN, 1 - LOSS_BY_DRAWING * drawn
    curves = WRONG_LABELS + (1 - 2 * WRONG_LABELS) * expit(SLOPES[:, None] * (LEVELS - MIDPOINTS[:, None]))
    spread, attacks, benign = (
        _counts(population, sure) / len(population),
        _counts(held_out[attack], sure),
        _counts(held_out[~attack], sure),
    )
    shares = curves @ spread
    surprise = (MIDPOINTS - USUAL_MIDPOINT + FALL_WITH_SHARE * shares) / MIDPOINT_DEVIATION
    prior = (np.log(shares * (1 - shares)) - surprise**2) / 2
    likelihood = (
        np.log(curves / shares[:, None]) @ attacks + np.log((1 - curves) / (1 - shares[:, None])) @ benign
    )
    total = logsumexp(prior + likelihood)
    weights = np.exp(prior + likelihood - total)

    hits, called = (np.cumsum(mass[..., ::-1], axis=-1)[..., ::-1] for mass in (curves * spread, spread))
    f1 = weights @ (2 * hits / (called + shares[:, None]))
    # Across a gap in the scores F1 does not change, and the middle of the gap is safest for later rows.
    best = np.flatnonzero(f1 >= f1.max() - 1e-9).mean()
    chances = weights @ curves
    order = np.argsort(shares)
    low, high = np.interp([0.05, 0.95], weights[order].cumsum(), shares[order])
    return Calibration(
        chances,
        max(float(np.interp(best - 0.5, np.arange(len(LEVELS)), chances)), LEAST_THRESHOLD),
        float(weights @ shares),
        (float(low), float(high)),
        float(total - logsumexp(prior)),
    )


def _counts(scores: np.ndarray, sure: tuple[float, float]) -> np.ndarray:
    levels = np.rint(np.sqrt(np.clip(scores, *sure)) * (len(LEVELS) - 1))
    return np.bincount(levels.astype(int), minlength=len(LEVELS))
