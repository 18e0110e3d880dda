"""The prior: weights over hashed features, and what they say about a target's behaviours."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import expit

from crosshunt.bundle import Storable
from crosshunt.detectors.prior.features import BUCKETS
from crosshunt.detectors.prior.wording import SourceWording, Wording
from crosshunt.detectors.regression import MOST_UNLABELLED, Adapted, Examples, adapt
from crosshunt.records.behaviours import Behaviours

BUILTIN = Path(__file__).with_name("builtin.zip")
ADAPTING_STEPS = 10
FEW_PHRASES = 500  # in a target with this many, the prior's own attacks count half while it adapts
ROUTINE_REPEATS = 10  # further hours or hosts in which the same parent runs the same program
ATTACK_WEIGHT = 3.0  # of a phrase from a labelled attack, beside one that is benign
RARITY_IN_LOG_ODDS = 2.5  # what rarity counts for in choosing a behaviour's most telling phrase
WORDS_SHOWN, SHORTEST_WORD = 5, 3
EXPLAINED = 5000  # the behaviours, likeliest first, whose words are looked up


@dataclass
class Opinion:
    """What a prior makes of a target. Arrays have a value for each behaviour."""

    wording: Wording
    applies: np.ndarray
    signals: dict[str, np.ndarray]
    words: pl.Series
    """The words that raised each one's log odds most, a line each."""


@dataclass
class Prior(Storable):
    """A logistic regression over phrases, and the weights that fuse it with the other evidence."""

    buckets: np.ndarray
    weights: np.ndarray
    bias: float
    attacks: csr_array
    """The hashed features of its examples of attacks, which hold its weights in place while it adapts."""
    attack_weights: np.ndarray
    fusion: dict[str, float] = field(default_factory=dict)
    """The weight of each signal in the score."""
    centres: dict[str, float] = field(default_factory=dict)
    """Each signal's mean over benign behaviours, at which it adds nothing."""
    trained_on: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False

    def log_odds(self, matrix: csr_array) -> np.ndarray:
        """(rows,) of an attack, before adapting."""
        return matrix @ self._all_weights + self.bias

    def opinion(self, target: Behaviours, source: SourceWording | None = None) -> Opinion | None:
        """None where no behaviour is of Windows. A source's signal is what it changes in the others."""
        if (wording := Wording.of(target)) is None:
            return None
        adapted = self._adapted(wording, None)
        signals, telling = _signals(wording, adapted.log_odds, wording.occasions, len(target))
        if source is not None:
            occasions = wording.occasions + source.benign_occasions(wording.features)
            helped = _signals(wording, self._adapted(wording, source).log_odds, occasions, len(target))[0]
            signals |= {f"source {name}": helped[name] - signals[name] for name in helped}
        applies = telling >= 0
        return Opinion(wording, applies, signals, self._words(wording, adapted, telling))

    @cached_property
    def _all_weights(self) -> np.ndarray:
        weights = np.zeros(BUCKETS, np.float32)
        weights[self.buckets] = self.weights
        return weights

    def _adapted(self, wording: Wording, source: SourceWording | None) -> Adapted:
        def examples(matrix: csr_array, attack: bool, weights: np.ndarray | float) -> Examples:
            rows = matrix.shape[0]
            return Examples(matrix, np.full(rows, attack), np.ones(rows) * weights, self.log_odds(matrix))

        features = wording.features
        log_odds = self.log_odds(features.matrix)
        # Against few phrases, the attacks would lift every word that they share with benign work.
        share = len(features) / (len(features) + FEW_PHRASES)
        known = examples(self.attacks, True, self.attack_weights * share)
        if source is not None:
            benign = np.flatnonzero(source.benign)[:MOST_UNLABELLED]  # rows are in the order of their hashes
            own = examples(source.matrix[source.attack], True, ATTACK_WEIGHT)
            known = Examples.joined(known, own, examples(source.matrix[benign], False, 1.0))
        # A phrase counts as benign if it looks so or is routine. One intrusion's commands excuse no other.
        routine = ((wording.pair_occasions - 1) / ROUTINE_REPEATS).clip(max=1)
        benign_weights = np.maximum(expit(-log_odds), routine)
        return adapt(features.matrix, features.keys, log_odds, known, ADAPTING_STEPS, benign=benign_weights)

    def _words(self, wording: Wording, adapted: Adapted, telling: np.ndarray) -> pl.Series:
        matrix = wording.features.matrix
        rows = np.unique(telling[telling >= 0])
        rows = rows[np.argsort(-adapted.log_odds[rows], kind="stable")[:EXPLAINED]]
        lifts = csr_array(
            (self._all_weights[matrix.indices] + adapted.shifts, matrix.indices, matrix.indptr), matrix.shape
        )
        cells = lifts[rows].tocoo()
        # Of the words that raised it, those that set it apart from the target's other phrases come first.
        apart = np.log1p(matrix.shape[0] / np.bincount(matrix.indices)[cells.col])
        raising = pl.DataFrame({"row": rows[cells.row], "bucket": cells.col, "lift": cells.data * apart})
        raising = raising.filter(pl.col("lift") > 0).sort("lift", "bucket", descending=True)
        raising = raising.group_by("row", maintain_order=True).head(2 * WORDS_SHOWN)
        words = wording.features.in_words(raising["row"].to_numpy(), raising["bucket"].to_numpy())
        worth_reading = pl.col("words").str.contains(rf"\w{{{SHORTEST_WORD}}}")
        grouped = raising.with_columns(words=words).filter(worth_reading).group_by("row")
        lines = grouped.agg(pl.col("words").unique(maintain_order=True).head(WORDS_SHOWN).str.join("\n"))
        lines = pl.DataFrame({"row": telling}).join(lines, on="row", how="left", maintain_order="left")
        return lines["words"]


@cache
def builtin_prior() -> Prior:
    """The one that ships with crosshunt."""
    return Prior.load(BUILTIN)


def _signals(
    wording: Wording, log_odds: np.ndarray, occasions: np.ndarray, size: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each behaviour's signals, and the row of its most telling phrase, or -1."""
    # It levels off, so that an attack which spreads or lasts loses little more than one seen a few times.
    rarity = -np.log1p(np.log(occasions)).mean(axis=0)
    owners, rows = wording.owners, wording.features.row_of
    strength = (log_odds + RARITY_IN_LOG_ODDS * rarity)[rows]
    order = np.lexsort((strength, owners))
    best = order[np.append(owners[order][1:] != owners[order][:-1], True)]
    telling = np.full(size, -1)
    telling[owners[best]] = rows[best]
    chances = expit(strength)
    chances[best] = 0
    signals = {
        "prior": log_odds[telling],
        "rarity": rarity[telling],
        "acts": np.log1p(np.bincount(owners, chances, size)),
    }
    return {name: values * (telling >= 0) for name, values in signals.items()}, telling
