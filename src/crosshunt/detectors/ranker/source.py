"""What a model keeps of a user's source, and what that says about a target.

It keeps hashes and counts. The only text is the names of its attacks, with their secrets masked.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from scipy.sparse import vstack

from crosshunt.bundle import Storable
from crosshunt.detectors import regression
from crosshunt.detectors.prior.wording import SourceWording, Wording
from crosshunt.detectors.ranker import likeness
from crosshunt.detectors.ranker.likeness import Hashed
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.secrets import mask_secrets

if TYPE_CHECKING:
    from crosshunt.detectors.ranker.transfer import SiameseTransfer

# A source counts in full once the target's behaviours have, on average, this cosine with their nearest in it.
FULLY_ALIKE = 0.85
REGRESSION_STEPS, REGRESSION_LOOSENESS = 30, 30.0


@dataclass
class Comparison:
    """A target beside a source. Arrays have a value for each of the target's behaviours."""

    signals: dict[str, np.ndarray]
    trust: float
    nearest_attack: pl.Series | None = None
    similarity: np.ndarray | None = None


@dataclass
class Source(Storable):
    """A source's behaviours, by their hashes."""

    hashed: Hashed
    ids: np.ndarray
    attacks: np.ndarray
    """(behaviours,) how many processes of each are known attacks."""
    names: dict[int, str]
    """Of the rows that have attacks."""
    latent: np.ndarray | None
    wording: SourceWording | None

    @classmethod
    def of(cls, source: Behaviours, attacks: np.ndarray | None, networks: "SiameseTransfer | None") -> Self:
        """`networks` place its behaviours in their latent space, if they were trained."""
        attacks = np.zeros(len(source), int) if attacks is None else np.asarray(attacks, int)
        names = {row: source.summary(row, worded=mask_secrets) for row in np.flatnonzero(attacks).tolist()}
        latent = likeness.unit(networks.encode(source)[0]) if networks else None
        return cls(Hashed.of(source), source.ids, attacks, names, latent, SourceWording.of(source, attacks))

    @property
    def is_labelled(self) -> bool:
        """Whether it has both attacks and benign processes."""
        return bool(0 < self.attacks.sum() < self.hashed.counts.sum())

    def compare(self, target: Behaviours, latent: np.ndarray | None, *, regress: bool) -> Comparison:
        """How new each behaviour is, and how like the source's attacks. `latent` is the target's."""
        counts, shared = self.hashed.counts, set(self.hashed.view_names) & set(target.views)
        old, new = likeness.unit_vectors([self.hashed, Hashed.of(target)], shared)
        benign = likeness.commonest(counts - self.attacks * self.is_labelled, len(target))
        to_benign = likeness.nearest(new, old[benign])[0]
        to_benign[np.isin(target.ids, self.ids[counts > self.attacks])] = 0
        signals = {"novelty": np.sqrt(to_benign)}
        if not self.is_labelled:
            return Comparison(signals, _trust(to_benign))

        attacks = likeness.commonest(self.attacks, len(target))
        to_attack, which = likeness.nearest(new, old[attacks])
        signals["likeness"] = likeness.nearer_to_attack(to_attack, to_benign)
        if regress:
            rows = np.concatenate([attacks, benign])
            labels = np.arange(len(rows)) < len(attacks)
            examples = regression.Examples(old[rows], labels, np.ones(len(rows)), np.zeros(len(rows)))
            signals["regression"] = regression.adapt(
                new, target.ids, np.zeros(len(target)), examples, REGRESSION_STEPS, REGRESSION_LOOSENESS
            ).log_odds
        if latent is not None and self.latent is not None:
            aligned = likeness.unit(latent)
            near, far = (np.sqrt(likeness.nearest(aligned, self.latent[own])[0]) for own in (attacks, benign))
            signals["alignment"] = likeness.nearer_to_attack(near, far, likeness.LATENT_SLACK)
        names = pl.Series([self.names[row] for row in attacks.tolist()], dtype=pl.Categorical)
        return Comparison(signals, _trust(np.minimum(to_attack, to_benign)), names[which], 1 - to_attack)

    def resemblance(self, wording: Wording, size: int) -> np.ndarray:
        """(behaviours,) from 0 to 1: how much nearer a phrase of it is to an attack's than to the rest."""
        most, known = np.zeros(size), self.wording
        if known is None or not (known.attack.any() and known.benign.any()):
            return most
        own = wording.features
        vectors = likeness.phrase_vectors(vstack([own.matrix, known.matrix], format="csr"))
        new, old = vectors[: len(own)], vectors[len(own) :]
        to_attack, to_benign = (
            1 - likeness.nearest(new, old[likeness.commonest(known.occasions[0] * rows, len(own))])[0]
            for rows in (known.attack, known.benign)
        )
        np.maximum.at(most, wording.owners, (to_attack**2 - to_benign**2)[own.row_of])
        return most


def _trust(distances: np.ndarray) -> float:
    return float(min(1, (1 - distances.mean()) / FULLY_ALIKE) ** 2)
