"""The flow detector: evidence that needs no labels, corrected by what labelled networks have taught."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import NonNegativeInt

from crosshunt.detectors.contract import Estimator
from crosshunt.detectors.flows.adaptation import Profile
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.context import WINDOW_FEATURES
from crosshunt.detectors.flows.correction import ContactModel, series_keys
from crosshunt.detectors.flows.evidence import ALERT, KINDS
from crosshunt.detectors.flows.listed import listed
from crosshunt.detectors.flows.models import FlowModel, Lesson, Network, WindowModel, window_vectors
from crosshunt.errors import UserError
from crosshunt.readers.intel import Intel
from crosshunt.records.flows import ATTACK, UNLABELLED

Preset = Literal["default", "paper"]
Adaptation = Literal["auto", "none", "moments"]
# Each preset's model, and the adaptation that `auto` means for it.
PRESETS: dict[str, tuple[type[ContactModel | WindowModel], Adaptation]] = {
    "default": (ContactModel, "none"),
    "paper": (WindowModel, "moments"),
}
BEHAVIOURS = pl.Enum([*KINDS, "intel"])
KINDS_IN_FORMAT_1 = 9


class FlowDetector(Estimator):
    """Scores contacts from 0 to 1. It can be fitted on a labelled source, on shots, on both or on neither.

    `adaptation="moments"` is the paper's Equation 1, which `auto` turns on for the paper's preset alone.
    """

    def __init__(
        self,
        preset: Preset = "default",
        adaptation: Adaptation = "auto",
        seed: NonNegativeInt = 0,
        simulated: bool = False,
    ) -> None:
        self.preset = preset
        self.adaptation = adaptation
        self.seed = seed
        self.simulated = simulated

    def fit(
        self,
        source: Contacts | None = None,
        source_labels: pl.DataFrame | None = None,
        target: Contacts | None = None,
        verdicts: pl.DataFrame | None = None,
    ) -> Self:
        """Labels and `verdicts`, the shots, have a row for each flow. A target without shots is not read."""
        self.check_settings()
        lessons, windows = [], None
        if source is not None and source_labels is not None:
            _check_classes(source_labels)
            lessons.append(Lesson(Network(source), source.labels(source_labels), is_source=True))
            windows = Profile.of(window_vectors(source).matrix())
        if target is not None and verdicts is not None and (verdicts["label"] != UNLABELLED).any():
            lessons.append(Lesson(Network(target), target.labels(verdicts), is_source=False))
        self.model_: FlowModel = _unfitted(self.preset, self.adaptation, self.seed).fit(lessons)
        self.window_seconds_ = next(
            (side.window_seconds for side in (source, target) if side is not None), None
        )
        self.windows_ = windows
        return self

    @property
    def adapts(self) -> bool:
        """Whether a target is given the source's moments, for which all of it must be at hand."""
        return _unfitted(self.preset, self.adaptation, self.seed).adapts

    @property
    def has_source(self) -> bool:
        """Whether a labelled source has taught it."""
        self.check_fitted()
        return self.windows_ is not None

    def add_threat(self, name: str, contacts: Contacts, labels: pl.DataFrame) -> Self:
        """Learn to name a threat, from flows of which some carry that `threat`. Nothing else changes."""
        self.check_fitted()
        self.model_.add_threat(name, Lesson(Network(contacts), contacts.labels(labels), is_source=False))
        return self

    def score(self, target: Contacts, intel: Intel | None = None) -> pl.DataFrame:
        """Each contact's `score`, `threat`, strongest `behaviour`, `evidence`, and `indicator` in `intel`.

        `evidence` is the score before any label had its say.
        """
        self.check_fitted()
        if self.window_seconds_ not in (None, target.window_seconds):
            raise UserError(
                f"The model knows windows of {self.window_seconds_} s, not {target.window_seconds} s."
            )
        network = Network(target)
        indicator, chance = listed(target, intel)
        # The user's list is a witness of its own, so it adds to whatever else there is.
        score, evidence = (
            value + (1 - value) * chance for value in (self.model_.score(network), network.score)
        )
        kind = np.where((chance > 0) & (network.score < ALERT), len(KINDS), network.kind)
        alerts = np.flatnonzero(score >= ALERT)
        threat = pl.repeat(None, len(target), dtype=pl.String, eager=True)
        columns = {
            "score": score.astype(np.float64),
            "threat": threat.scatter(alerts, self.model_.threats(network, alerts)),
            "behaviour": BEHAVIOURS.categories.cast(BEHAVIOURS).gather(kind),
        }
        return pl.DataFrame({**columns, "evidence": evidence, "indicator": indicator})

    def drift(self, target: Contacts | np.ndarray) -> pl.DataFrame:
        """How far each window feature has moved from the source, the farthest first. Empty with no source.

        `target` may also be a sample of its windows, as (windows, features).
        """
        self.check_fitted()
        if self.windows_ is None:
            return pl.DataFrame()
        moved = Profile.of(window_vectors(target).matrix() if isinstance(target, Contacts) else target)
        middle = len(moved.quantiles) // 2
        columns = {
            "feature": [name.removeprefix("window_") for name in WINDOW_FEATURES],
            "distance": self.windows_.drift(moved),
            "source_median": self.windows_.quantiles[middle].astype(np.int64),
            "target_median": moved.quantiles[middle].astype(np.int64),
        }
        return pl.DataFrame(columns).sort("distance", descending=True, maintain_order=True)

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """Format 1 held both models' fields side by side, and the shots' addresses in the clear."""
        model = _unfitted(state["preset"], state["adaptation"], state["seed"])
        model.cascade_, model.shown_, profile = (
            state.pop("cascade_"),
            state.pop("shown_"),
            state.pop("profile_"),
        )
        model.profile_ = profile if model.adapts else None
        experience, shots = state.pop("experience_"), state.pop("verdicts_")
        if isinstance(model, ContactModel):
            model.kinds, model.experience_ = KINDS_IN_FORMAT_1, experience
            if len(shots):
                model.shots_ = shots.select("attacks", key=series_keys(shots), shots="verdicts")
        return {**state, "model_": model}


def _unfitted(preset: Preset, adaptation: Adaptation, seed: int) -> FlowModel:
    model, usual = PRESETS[preset]
    return model(seed, adapts=(usual if adaptation == "auto" else adaptation) == "moments")


def _check_classes(labels: pl.DataFrame) -> None:
    attacks, benign = labels.filter(label=ATTACK), labels.filter(label=0)
    if attacks.is_empty() and benign.is_empty():
        raise UserError(
            "source: no flow has a label. Name the column with column_map.label=NAME, "
            "or leave source out to rank on evidence alone."
        )
    if benign.is_empty():
        seen = ", ".join(filter(None, attacks["threat"].unique(maintain_order=True).head(5))) or "attack"
        raise UserError(
            f"source: no flow is labelled benign (labels: {seen}). Name that label with benign=WORD."
        )
    if attacks.is_empty():
        raise UserError("source: no flow is labelled as an attack. Add some, or leave source out.")
