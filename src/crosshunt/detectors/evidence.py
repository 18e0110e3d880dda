"""The default ranker's evidence, and how it adds up to a score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from crosshunt.records.behaviours import Behaviours

if TYPE_CHECKING:
    from crosshunt.detectors.ranker.kinship import Kinship

PARTS = {
    "rarity": "it is rare among the target's processes",
    "habit": "it departs from what its program and its parent usually do",
    "novelty": "the source has nothing like it",
    "likeness": "it is nearer to a known attack than to any benign behaviour of the source",
    "alignment": "the networks place it near the source's attacks",
    "misfit": "the autoencoder reconstructs it badly",
    "lineage": "it was started by a suspect program",
    "offspring": "it started a suspect process",
    "namesakes": "the same program does other suspect things",
    "feedback": "your verdicts bear on it",
    "prior": "its words are like those of attacks elsewhere, and unlike the target's own",
    "acts": "it did several suspect things",
    "rules": "it matched a rule that seldom fires here",
    "regression": "it has the attributes that mark the source's attacks",
    "intel": "it touched something on your list of indicators",
    "memory": "earlier hunts did not see it",
}
"""The columns that add up to a score, each with what a high value means."""

SOURCE_PARTS = ("novelty", "likeness", "regression", "alignment", "misfit")
NOTABLE = 1.0  # standard deviations
MIN_SPREAD = 0.02  # evidence that hardly varies is not stretched into a ranking


@dataclass
class Signals:
    """Each kind of evidence on a target's behaviours, before weighting."""

    values: dict[str, np.ndarray]
    trust: float
    """From 0 to 1: how far the source is like the target, and so how far its evidence counts."""
    kinship: "Kinship"
    added: dict[str, np.ndarray] = field(default_factory=dict)
    """Parts that are in the score's units already."""
    learnt: np.ndarray | bool = False
    """The behaviours to which a prior applies. Their own parts are all `added`, and `values` do not count."""
    learnt_weights: Mapping[str, float] = field(default_factory=dict)


def rarity(target: Behaviours) -> np.ndarray:
    """The surprise of each view's rarest attribute and of its whole pattern, summed over the views.

    Taking each view apart stops one scanner's thousands of ports from drowning the rest. The pattern is
    counted over processes and again over behaviours, so that an attack does not hide by repeating itself.
    """
    total, processes = np.zeros(len(target)), len(target.processes)
    for view in target.views:
        columns = target.columns_of(view)
        cells = target.matrix[:, columns]
        pattern = np.unique(target.patterns(view), return_inverse=True)[1]
        surprise = np.log(processes / np.bincount(pattern, target.counts)) + np.log(
            len(target) / np.bincount(pattern)
        )
        total += row_max(cells, np.log(processes / target.attribute_counts[columns])[cells.indices])
        total += surprise[pattern] * (np.diff(cells.indptr) > 0)
    return total


def fuse(signals: Signals, weights: Mapping[str, float]) -> dict[str, np.ndarray]:
    """Each part's share of the score, in standard deviations over the target's behaviours."""
    own = {
        name: weights.get(name, 0) * (signals.trust if name in SOURCE_PARTS else 1) * standardise(values)
        for name, values in signals.values.items()
    }
    spread = max(np.sum(list(own.values()), axis=0).std(), MIN_SPREAD)
    parts = {name: np.where(signals.learnt, 0, values / spread) for name, values in own.items()}
    parts |= {name: parts.get(name, 0) + values for name, values in signals.added.items()}
    kin = signals.kinship
    # A logged tree passes suspicion on undiluted, so only what is notable may travel along it.
    suspicion = (np.sum(list(parts.values()), axis=0) - NOTABLE * (signals.learnt | kin.is_logged)).clip(0)
    passed = {"lineage": kin.from_ancestors, "offspring": kin.from_children, "namesakes": kin.from_namesakes}
    for name, relatives in passed.items():
        weight = np.where(signals.learnt, signals.learnt_weights.get(name, 0), weights.get(name, 0))
        if weight.any():
            parts[name] = weight * relatives(suspicion)
    return parts


def row_max(matrix: csr_array, values: np.ndarray) -> np.ndarray:
    """The largest of each row's `values`, which are in the order of the cells. 0 for an empty row."""
    filled = np.diff(matrix.indptr) > 0
    largest = np.zeros(matrix.shape[0])
    largest[filled] = np.maximum.reduceat(values, matrix.indptr[:-1][filled])
    return largest


def standardise(values: np.ndarray) -> np.ndarray:
    """Deviations from the mean."""
    return (values - values.mean()) / max(values.std(), MIN_SPREAD)
