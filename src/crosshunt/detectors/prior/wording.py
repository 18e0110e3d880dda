"""A set of behaviours as the prior reads them: distinct phrases, and on how many occasions each was seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.bundle import Storable
from crosshunt.detectors.prior.features import Features, features_of
from crosshunt.detectors.prior.phrases import phrases_of
from crosshunt.records.behaviours import Behaviours


@dataclass
class Wording:
    """A target's phrases."""

    phrases: pl.DataFrame
    features: Features
    occasions: np.ndarray
    """(2, rows of the features): for the whole phrase, and for it from any origin."""
    pair_occasions: np.ndarray
    """(rows of the features,) for its head from its origin, with any text."""

    @classmethod
    def of(cls, target: Behaviours) -> Self | None:
        """None if no behaviour is of Windows."""
        phrases = phrases_of(target)
        if phrases.is_empty():
            return None
        features = features_of(phrases)
        seen = pl.DataFrame({"behaviour": target.row_of, "occasion": target.occasions}).unique()
        pairs = np.zeros(len(features), np.uint64)
        pairs[features.row_of] = phrases.select("head", "origin").hash_rows().to_numpy()
        counts = []
        for keys in (features.keys, features.own_keys, pairs):
            groups = np.unique(keys, return_inverse=True)[1]
            said = phrases.select("behaviour", group=groups[features.row_of])
            met = said.join(seen, on="behaviour").select("group", "occasion").unique()
            counts.append(np.bincount(met["group"].to_numpy())[groups])
        return cls(phrases, features, np.array(counts[:2]), counts[2])

    @property
    def owners(self) -> np.ndarray:
        """(phrases,) the behaviour of each."""
        return self.phrases["behaviour"].to_numpy()

    def rows_of(self, behaviours: np.ndarray) -> np.ndarray:
        """(rows of the features,) whether any behaviour under this mask has the phrase."""
        return np.bincount(self.features.row_of, behaviours[self.owners], len(self.features)) > 0


@dataclass
class SourceWording(Storable):
    """What a model keeps of a user's source for the prior. It is hashes and counts, with no text."""

    matrix: csr_array
    attack: np.ndarray
    benign: np.ndarray
    keys: np.ndarray
    """(2, rows), as `Wording.occasions` groups them."""
    occasions: np.ndarray

    @classmethod
    def of(cls, source: Behaviours, attacks: np.ndarray) -> Self | None:
        """`attacks` counts the attack processes of each behaviour."""
        if (wording := Wording.of(source)) is None:
            return None
        features = wording.features
        attack, benign = wording.rows_of(attacks > 0), wording.rows_of(attacks < source.counts)
        keys = np.array([features.keys, features.own_keys])
        return cls(features.matrix, attack, benign, keys, wording.occasions)

    def benign_occasions(self, features: Features) -> np.ndarray:
        """(2, rows of `features`) the occasions on which the source had the phrase, unless in an attack."""
        counts = []
        for mine, seen, wanted in zip(
            self.keys, self.occasions, (features.keys, features.own_keys), strict=True
        ):
            known, first = np.unique(mine, return_index=True)
            seen = seen[first] * ~np.isin(known, mine[self.attack])
            at = np.searchsorted(known, wanted).clip(max=len(known) - 1)
            counts.append(seen[at] * (known[at] == wanted))
        return np.array(counts)
