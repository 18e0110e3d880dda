"""The ranker of a target's processes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import InstanceOf, NonNegativeInt

from crosshunt.detectors.contract import Estimator
from crosshunt.detectors.evidence import PARTS, Signals, fuse, rarity
from crosshunt.detectors.prior.model import Prior, builtin_prior
from crosshunt.detectors.ranker import habits
from crosshunt.detectors.ranker.feedback import DECIMALS, Feedback
from crosshunt.detectors.ranker.kinship import Kinship
from crosshunt.detectors.ranker.source import Source
from crosshunt.errors import UserError
from crosshunt.records.behaviours import Behaviours
from crosshunt.rules.evidence import rule_signal

if TYPE_CHECKING:
    from crosshunt.detectors.ranker.transfer import SiameseTransfer
    from crosshunt.readers.intel import Intel

# The weights where the prior does not apply. `python -m benchmarks hosts --quality` repeats the choice of the
# first three sets with each system left out.
TARGET_WEIGHTS = {"rarity": 1.0, "lineage": 0.5, "namesakes": 0.25}
LABELLED_WEIGHTS = TARGET_WEIGHTS | {"likeness": 1.5, "regression": 0.5, "alignment": 0.25}
UNLABELLED_WEIGHTS = TARGET_WEIGHTS | {"novelty": 0.5}
# In event logs about half of all behaviours occur once, so rarity cannot tell them apart.
LOG_WEIGHTS = {"rarity": 0.0, "namesakes": 0.0, "habit": 1.0, "lineage": 1.0, "offspring": 1.0}
RULES_WEIGHT = 3.0
RESEMBLANCE_LIFT = 2.0  # for a command that is the same as one of the source's attacks
INTEL_LIFT = 10.0  # standard deviations, which is more than most attacks' whole score
FACTS: dict[str, Any] = {
    "reconstruction": pl.Float64,
    "nearest_attack": pl.String,
    "nearest_attack_similarity": pl.Float64,
    "source_trust": pl.Float64,
    "words": pl.String,
    "indicators": pl.String,
}
"""The columns of the evidence that are no part of the score. Each is null where it does not apply."""


class TransferRanker(Estimator):
    """Ranks a target's behaviours with what other places teach. It never sees the target's ground truth.

    Under `preset="paper"`, and under P0 to P2, the score is the reconstruction error. Otherwise it is the sum
    of the parts in `crosshunt.detectors.evidence.PARTS`. `prior` is `builtin`, `none`, or a prior or its
    path.
    """

    networks_: SiameseTransfer | None
    source_: Source | None
    prior_: Prior | Literal["builtin", "none"]
    weights_: dict[str, float]
    simulated: bool

    def __init__(
        self,
        preset: Literal["default", "paper"] = "default",
        protocol: Literal["p0", "p1", "p2", "p3"] = "p3",
        seed: NonNegativeInt = 0,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        prior: str | Path | InstanceOf[Prior] = "builtin",
    ) -> None:
        self.preset = preset
        self.protocol = protocol
        self.seed = seed
        self.device = device
        self.prior = prior

    @property
    def fuses(self) -> bool:
        """Whether the score has more parts than the reconstruction error."""
        return self.preset == "default" and self.protocol == "p3"

    def needs_networks(self, source_labels: np.ndarray | None, target: Behaviours) -> bool:
        """Whether the paper's networks can change the score. By default they align labelled matrices."""
        labelled = source_labels is not None and bool(np.any(source_labels))
        return not self.fuses or (labelled and not target.is_from_logs)

    def networks(self) -> SiameseTransfer:
        """The untrained networks of this ranker."""
        from crosshunt.detectors.ranker.recipes import recipe_for
        from crosshunt.detectors.ranker.transfer import SiameseTransfer

        return SiameseTransfer(self.protocol, recipe_for(self.preset, self.protocol), self.seed, self.device)

    def fit(self, source: Behaviours | None, source_labels: np.ndarray | None, target: Behaviours) -> Self:
        """Train. `source_labels` counts the attack processes of each source behaviour. Both may be None."""
        self.check_settings()
        check_sides(source, source_labels, target)
        networks = None
        if self.needs_networks(source_labels, target):
            networks = self.networks().fit(target if source is None else source, source_labels, target)
        return self.assemble(networks, source, source_labels, target)

    def assemble(
        self,
        networks: SiameseTransfer | None,
        source: Behaviours | None,
        source_labels: np.ndarray | None,
        target: Behaviours,
    ) -> Self:
        """Finish `fit` with networks that are already trained. Nothing of the target is kept."""
        self.networks_, self.prior_ = networks, load_prior(self.prior)
        self.source_ = Source.of(source, source_labels, networks) if source and self.fuses else None
        self.weights_ = dict(
            LABELLED_WEIGHTS if self.source_ and self.source_.is_labelled else UNLABELLED_WEIGHTS
        )
        self.simulated = target.simulated or bool(source and source.simulated)
        return self

    def score(self, target: Behaviours) -> np.ndarray:
        """(behaviours,) higher is more suspect."""
        return self.evidence(target)["score"].to_numpy()

    def evidence(
        self,
        target: Behaviours,
        verdicts: Mapping[str, bool] | None = None,
        *,
        intel: Intel | None = None,
        memory: np.ndarray | None = None,
    ) -> pl.DataFrame:
        """A row a behaviour: its `score`, the parts that add up to it, and the `FACTS`.

        `verdicts` maps a `behaviour_id` to whether it was judged an attack. `intel` is the user's list of
        indicators. `memory` is that part of the score, from what earlier hunts saw.
        """
        signals, facts = self.examine(target)
        if intel is not None:
            facts = facts.with_columns(indicators=_indicators(intel, target))
            signals.added["intel"] = INTEL_LIFT * facts["indicators"].is_not_null().to_numpy()
        if memory is not None:
            signals.added["memory"] = memory
        return self.weigh(target, signals, facts, verdicts)

    def examine(self, target: Behaviours) -> tuple[Signals, pl.DataFrame]:
        """The costly half of `evidence`: the unweighted signals, and the `FACTS`."""
        self.check_fitted()
        signals = Signals({}, 0.0, Kinship(target))
        facts: dict[str, Any] = dict.fromkeys(FACTS)
        latent = None
        if self.networks_ is not None:
            latent, error = self.networks_.encode(target)
            facts["reconstruction"] = signals.values["misfit"] = error
        if self.fuses:
            is_logged = signals.kinship.is_logged
            signals.values |= {"habit": habits.surprise(target)} if is_logged else {"rarity": rarity(target)}
            signals.added["rules"] = RULES_WEIGHT * rule_signal(target)
            facts["words"] = self._add_opinion(signals, target)
        if self.source_ is not None:
            _check_views(self.source_.hashed.view_names, target)
            regress = "regression" in self.weights_ and not np.all(signals.learnt)
            compared = self.source_.compare(target, latent, regress=regress)
            signals.values |= compared.signals
            facts["source_trust"] = signals.trust = compared.trust
            facts |= {
                "nearest_attack": compared.nearest_attack,
                "nearest_attack_similarity": compared.similarity,
            }
        columns = (pl.lit(value).cast(FACTS[name]).alias(name) for name, value in facts.items())
        return signals, target.behaviour_ids.to_frame().with_columns(columns).select(*FACTS)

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
        table = pl.DataFrame(
            {name: parts.get(name, np.zeros(len(target))).round(DECIMALS) + 0.0 for name in PARTS}
        )
        return (
            Feedback(target, signals.kinship)
            .applied(facts.hstack(table), verdicts)
            .select("score", pl.exclude("score"))
        )

    def to_state(self) -> dict[str, Any]:
        """The prior goes in whole, as `prior_`. The setting only records where it came from."""
        return super().to_state() | {
            "prior": str(self.prior) if isinstance(self.prior, str | Path) else "builtin"
        }

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """Format 1 kept its source's names, or the target's if it had no source. They are hashed, or go."""
        state = state | {"prior": "builtin"}
        if "source_" in state:
            source, attacks, had_source = (state.pop(name) for name in ("source_", "attacks_", "has_source_"))
            uses_source = had_source and (state["preset"], state["protocol"]) == ("default", "p3")
            kept = Source.of(source, attacks, state["networks_"]) if uses_source else None
            state |= {"source_": kept, "prior_": "builtin"}
        return state

    def _add_opinion(self, signals: Signals, target: Behaviours) -> pl.Series | None:
        """Where the prior applies, its own weights take the place of `weights_`. Gives the telling words."""
        prior = builtin_prior() if self.prior_ == "builtin" else self.prior_
        known = self.source_.wording if self.source_ else None
        if not isinstance(prior, Prior) or (opinion := prior.opinion(target, known)) is None:
            return None
        habit = signals.values["habit"] if "habit" in signals.values else habits.surprise(target)
        own = opinion.signals | {"habit": habit, "rules": signals.added["rules"] / RULES_WEIGHT}
        parts = {name: prior.fusion[name] * (own[name] - centre) for name, centre in prior.centres.items()}
        if self.source_ and self.source_.wording:
            changes = [
                weight * own[f"source {name}"]
                for name, weight in prior.fusion.items()
                if f"source {name}" in own
            ]
            changes.append(RESEMBLANCE_LIFT * self.source_.resemblance(opinion.wording, len(opinion.applies)))
            parts["likeness" if self.source_.is_labelled else "novelty"] = np.sum(changes, axis=0)
        for name, values in parts.items():
            signals.added[name] = np.where(opinion.applies, values, signals.added.get(name, 0))
        signals.learnt, signals.learnt_weights = opinion.applies, prior.fusion
        return opinion.words


def load_prior(prior: str | Path | Prior) -> Prior | Literal["builtin", "none"]:
    """The prior at a path. The built-in one stays a name, so that saved models gain from later ones."""
    if isinstance(prior, Prior):
        return prior
    return "builtin" if prior == "builtin" else "none" if prior == "none" else Prior.load(prior)


def fitted_to(weights: dict[str, float], kinship: Kinship) -> dict[str, float]:
    """A model's weights, as they apply to a target with or without a process tree."""
    return weights | LOG_WEIGHTS if kinship.is_logged else weights


def check_sides(source: Behaviours | None, source_labels: np.ndarray | None, target: Behaviours) -> None:
    """Refuse a pair between which nothing can be carried, and labels that are not the source's."""
    if source is not None:
        _check_views(source.views, target)
    if source_labels is not None and np.shape(source_labels) != (0 if source is None else len(source),):
        raise UserError("source_labels needs a count for each behaviour of the source. Use count_attacks.")


def _indicators(intel: Intel, target: Behaviours) -> pl.Series:
    """(behaviours,) those that its processes touched, or null."""
    hits = intel.hits(target)
    hits = hits.with_columns(behaviour=target.processes["behaviour"].gather(hits["process"]))
    listed = hits.group_by("behaviour").agg(pl.col("indicator").unique().sort().str.join(", "))
    none = pl.repeat(None, len(target), dtype=pl.String, eager=True)
    return none.scatter(listed["behaviour"], listed["indicator"])


def _check_views(source_views: list[str], target: Behaviours) -> None:
    if not set(source_views) & set(target.views):
        raise UserError(
            f"The source and the target have no view in common: the source has {'+'.join(source_views)}, "
            f"and the target {'+'.join(target.views)}. Use another source, or give the target alone."
        )
