"""The ranker of a target's processes."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl

from crosshunt.bundle import Storable
from crosshunt.detectors.evidence import PARTS, Signals, fuse, rarity
from crosshunt.detectors.ranker import habits, likeness
from crosshunt.detectors.ranker.feedback import feedback
from crosshunt.detectors.ranker.kinship import Kinship
from crosshunt.detectors.ranker.recipes import recipe_for
from crosshunt.detectors.ranker.transfer import Protocol, SiameseTransfer
from crosshunt.errors import UserError
from crosshunt.records.behaviours import Behaviours

# `python -m benchmarks hosts --quality` repeats the choice of these with each system left out.
TARGET_WEIGHTS = {"rarity": 1.0, "lineage": 0.5, "namesakes": 0.25}
LABELLED_WEIGHTS = TARGET_WEIGHTS | {"likeness": 2.0, "alignment": 0.25}
UNLABELLED_WEIGHTS = TARGET_WEIGHTS | {"novelty": 0.5}
# In event logs about half of all behaviours occur once, so rarity cannot tell them apart.
LOG_WEIGHTS = {"rarity": 0.0, "namesakes": 0.0, "habit": 1.0, "lineage": 1.0, "offspring": 1.0}

FAMILIAR_DISTANCE = 0.1
# The shares of familiar behaviours at which the source counts for nothing, and in full.
TRUST_RAMP = (0.2, 0.6)


class TransferRanker(Storable):
    """Ranks a target's behaviours with what a source teaches. It never sees the target's ground truth.

    Under `preset="paper"`, and under P0 to P2, the score is the reconstruction error. Otherwise it is the sum
    of the parts in `crosshunt.detectors.evidence.PARTS`.
    """

    networks_: SiameseTransfer
    source_: Behaviours
    attacks_: np.ndarray
    has_source_: bool
    weights_: dict[str, float]
    simulated: bool

    def __init__(
        self, preset: str = "default", protocol: Protocol = "p3", seed: int = 0, device: str = "auto"
    ) -> None:
        self.preset = preset
        self.protocol = protocol
        self.seed = seed
        self.device = device

    def networks(self) -> SiameseTransfer:
        """The untrained networks of this ranker."""
        return SiameseTransfer(self.protocol, recipe_for(self.preset, self.protocol), self.seed, self.device)

    def fit(self, source: Behaviours | None, source_labels: np.ndarray | None, target: Behaviours) -> Self:
        """Train. `source_labels` counts the attack processes of each source behaviour. Both may be None."""
        if source is not None:
            check_common_views(source, target)
        networks = self.networks().fit(target if source is None else source, source_labels, target)
        return self.assemble(networks, source, source_labels, target)

    def assemble(
        self,
        networks: SiameseTransfer,
        source: Behaviours | None,
        source_labels: np.ndarray | None,
        target: Behaviours,
    ) -> Self:
        """Finish `fit` with networks that are already trained."""
        self.networks_, self.has_source_ = networks, source is not None
        self.source_ = (target if source is None else source).anonymous()
        self.attacks_ = (
            np.zeros(len(self.source_), int) if source_labels is None else np.asarray(source_labels, int)
        )
        self.weights_ = dict(LABELLED_WEIGHTS if self._labelled else UNLABELLED_WEIGHTS)
        self.simulated = self.source_.simulated or target.simulated
        return self

    @property
    def fuses(self) -> bool:
        """Whether the score has more parts than the reconstruction error."""
        return self.preset == "default" and self.protocol == "p3"

    def score(self, target: Behaviours) -> np.ndarray:
        """(behaviours,) higher is more suspect."""
        return self.evidence(target)["score"].to_numpy()

    def evidence(self, target: Behaviours, verdicts: Mapping[str, bool] | None = None) -> pl.DataFrame:
        """A row a behaviour: its `score`, the parts that add up to it, and the nearest known attack.

        `verdicts` maps a `behaviour_id` to whether it was judged an attack.
        """
        return self.weigh(target, *self.examine(target), verdicts)

    def examine(self, target: Behaviours) -> tuple[Signals, pl.DataFrame]:
        """The costly half of `evidence`: the unweighted signals, and the columns that are not parts."""
        check_common_views(self.source_, target)
        latent, error = self.networks_.encode(target)
        facts = pl.DataFrame({"reconstruction": error}).with_columns(
            nearest_attack=pl.lit(None, pl.String), nearest_attack_similarity=pl.lit(None, pl.Float64)
        )
        values, trust, kinship = {"misfit": error}, 0.0, Kinship(target)
        if self.fuses:
            values |= {"habit": habits.surprise(target)} if kinship.is_logged else {"rarity": rarity(target)}
        if self.fuses and self.has_source_:
            old, new = likeness.unit_vectors(
                [self.source_, target], set(self.source_.views) & set(target.views)
            )
            benign = likeness.commonest(self.source_.counts - self.attacks_ * self._labelled, len(target))
            to_benign = likeness.nearest(new, old[benign])[0]
            to_benign[np.isin(target.ids, self.source_.ids[self.source_.counts > self.attacks_])] = 0
            to_any = to_benign
            values["novelty"] = np.sqrt(to_benign)
            if self._labelled:
                attacks = likeness.commonest(self.attacks_, len(target))
                to_attack, which = likeness.nearest(new, old[attacks])
                to_any = np.minimum(to_attack, to_benign)
                values["likeness"] = likeness.nearer_to_attack(to_attack, to_benign)
                values["alignment"] = self._alignment(latent, attacks, benign)
                names = pl.Series([self.source_.summary(row) for row in attacks], dtype=pl.Categorical)
                facts = facts.with_columns(
                    nearest_attack=names[which], nearest_attack_similarity=1 - to_attack
                )
            familiar = np.average(to_any < FAMILIAR_DISTANCE, weights=np.sqrt(target.counts))
            trust = float(np.interp(familiar, TRUST_RAMP, (0, 1)))
        return Signals(values, trust, kinship), facts.with_columns(source_trust=trust)

    def weigh(
        self,
        target: Behaviours,
        signals: Signals,
        facts: pl.DataFrame,
        verdicts: Mapping[str, bool] | None = None,
    ) -> pl.DataFrame:
        """The cheap half of `evidence`."""
        weights = fitted_to(self.weights_, signals.kinship)
        parts = fuse(signals, weights) if self.fuses else {"misfit": signals.values["misfit"]}
        judged = target.behaviour_ids.replace_strict(
            dict(verdicts or {}), default=None, return_dtype=pl.Boolean
        )
        if judged.is_not_null().any():
            parts["feedback"] = feedback(
                target, np.sum(list(parts.values()), axis=0), judged, signals.kinship
            )
        table = pl.DataFrame({name: parts.get(name, np.zeros(len(target))).round(5) + 0.0 for name in PARTS})
        return pl.concat(
            [table.select(score=pl.sum_horizontal(*PARTS).round(5)), facts, table], how="horizontal"
        ).with_columns(
            verdict=judged.replace_strict(
                {True: "attack", False: "benign"}, default=None, return_dtype=pl.String
            )
        )

    @property
    def _labelled(self) -> bool:
        return bool(0 < self.attacks_.sum() < len(self.source_.processes))

    def _alignment(self, latent: np.ndarray, attacks: np.ndarray, benign: np.ndarray) -> np.ndarray:
        """As `likeness`, but by distance in the latent space that the joint loss aligned."""
        old, new = likeness.unit(self.networks_.encode(self.source_)[0]), likeness.unit(latent)
        to_attack, to_benign = (np.sqrt(likeness.nearest(new, old[rows])[0]) for rows in (attacks, benign))
        return likeness.nearer_to_attack(to_attack, to_benign, slack=0.07)


def fitted_to(weights: dict[str, float], kinship: Kinship) -> dict[str, float]:
    """A model's weights, as they apply to a target with or without a process tree."""
    return weights | LOG_WEIGHTS if kinship.is_logged else weights


def check_common_views(source: Behaviours, target: Behaviours) -> None:
    """Refuse a pair between which nothing can be carried."""
    if not set(source.views) & set(target.views):
        raise UserError(
            f"The source and the target have no view in common: the source has {'+'.join(source.views)}, "
            f"and the target {'+'.join(target.views)}. Use another source, or give the target alone."
        )
