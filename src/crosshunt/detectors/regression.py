"""Logistic regression on sparse rows, from given log odds, for several folds at once.

scikit-learn's cannot start from log odds, fits one fold at a time, and takes a second to import.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

FOLDS = 5
LOOSENESS = 10.0  # the variance of each weight before any row is seen
TYPICAL_CURVATURE = 0.05  # of a row's loss. Scaling the columns by it lets the optimiser end in a few steps
MOST_UNLABELLED = 20_000  # rows of a target that are trained on


@dataclass
class Examples:
    """Rows to train on."""

    matrix: csr_array
    attack: np.ndarray
    weights: np.ndarray
    log_odds: np.ndarray
    """What was believed of each row before."""

    @classmethod
    def joined(cls, *parts: "Examples") -> "Examples":
        """All their rows."""
        others = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("attack", "weights", "log_odds")
        )
        return cls(vstack([part.matrix for part in parts], format="csr"), *others)


@dataclass
class Adapted:
    """What a target's own rows changed."""

    log_odds: np.ndarray
    """(rows,) each from the fit that left it out."""
    shifts: np.ndarray
    """(cells of the target's matrix,) the change in the weight of each, in that fit."""


def fit(
    matrix: csr_array,
    attack: np.ndarray,
    weights: np.ndarray,
    log_odds: np.ndarray,
    steps: int,
    looseness: float = LOOSENESS,
) -> np.ndarray:
    """(columns, fits) coefficients to add to `log_odds`, given the rows' (rows, fits) `weights`."""
    from scipy.optimize import minimize

    fits, sign = weights.shape[1], np.where(attack, -1.0, 1.0)[:, None]
    scale = (1 / looseness + TYPICAL_CURVATURE * (weights.mean(axis=1) @ matrix.power(2))) ** -0.5
    scaled = (matrix @ diags_array(scale)).tocsr()
    transposed, stiffness = scaled.T.tocsr(), (scale**2 / looseness)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(-1, fits)
        margins = (scaled @ coefficients + log_odds[:, None]) * sign
        lesser = np.exp(-np.abs(margins))
        losses = margins.clip(0) + np.log1p(lesser)
        slopes = np.where(margins > 0, 1, lesser) / (1 + lesser) * sign * weights
        pull = stiffness * coefficients
        return (weights * losses).sum() + (pull * coefficients).sum() / 2, (
            transposed @ slopes + pull
        ).ravel()

    start = np.zeros(matrix.shape[1] * fits)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": steps, "maxcor": 5})
    return found.x.reshape(-1, fits) * scale[:, None]


def adapt(
    target: csr_array,
    keys: np.ndarray,
    log_odds: np.ndarray,
    examples: Examples,
    steps: int,
    looseness: float = LOOSENESS,
    benign: np.ndarray | None = None,
) -> Adapted:
    """Tell the `examples` of attacks from the target's own rows, nearly all of which are benign.

    Words that the target uses a lot lose their weight. No row is judged by a fit that saw it, so an attack
    does not excuse itself. `keys` are hashes of the rows, which choose the folds whatever the rows' order.
    `benign` is how far each row counts as a benign example, by default in full.
    """
    fold = (keys >> 32) % FOLDS
    trained = np.argsort(keys, kind="stable")[:MOST_UNLABELLED]
    weights = np.ones(len(trained)) if benign is None else benign[trained]
    own = Examples(target[trained], np.zeros(len(trained), bool), weights, log_odds[trained])
    rows = Examples.joined(own, examples)
    weights = np.repeat(rows.weights[:, None], FOLDS, axis=1)
    weights[np.arange(len(trained)), fold[trained]] = 0

    used = np.zeros(target.shape[1], bool)
    used[target.indices] = True
    used &= np.bincount(rows.matrix.indices, minlength=len(used)) > 0
    matrix = rows.matrix[:, np.flatnonzero(used)]
    filled = np.diff(matrix.indptr) > 0
    if not filled.any():
        return Adapted(log_odds, np.zeros(target.nnz))
    found = fit(matrix[filled], rows.attack[filled], weights[filled], rows.log_odds[filled], steps, looseness)

    row = np.repeat(np.arange(target.shape[0]), np.diff(target.indptr))
    shifts = found[(np.cumsum(used) - 1)[target.indices], fold[row]] * used[target.indices]
    return Adapted(log_odds + np.bincount(row, shifts * target.data, target.shape[0]), shifts)
