"""Measures of a ranking. Ties are averaged, so the order of equal scores never matters.

A row may stand for many equal items: `counts` says how many, and `attacks` how many of them are attacks.
"""

import numpy as np


def ndcg(
    scores: np.ndarray, attacks: np.ndarray, counts: np.ndarray | None = None, all_attacks: int | None = None
) -> float:
    """nDCG over the attacks that are ranked, or over `all_attacks` if given. NaN if there is no attack."""
    hits, sizes = _ties(scores, attacks, counts)
    ideal = round(hits.sum()) if all_attacks is None else all_attacks
    if not ideal:
        return float("nan")
    ends = np.cumsum(sizes).round().astype(int)
    gains = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(max(ends[-1], ideal)) + 2))])
    return float((hits / sizes) @ np.diff(gains[ends], prepend=0) / gains[ideal])


def auc(scores: np.ndarray, attacks: np.ndarray, counts: np.ndarray | None = None) -> float:
    """The chance that an attack outscores a benign item. NaN if either kind is absent."""
    hits, sizes = _ties(scores, attacks, counts)
    benign = sizes - hits
    pairs = hits.sum() * benign.sum()
    below = benign.sum() - np.cumsum(benign)
    return float(hits @ (below + benign / 2) / pairs) if pairs else float("nan")


def _ties(
    scores: np.ndarray, attacks: np.ndarray, counts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The attacks and the items at each distinct score, highest first."""
    _, group = np.unique(-np.asarray(scores, float), return_inverse=True)
    return np.bincount(group, np.asarray(attacks, float)), np.bincount(group, counts).astype(float)
