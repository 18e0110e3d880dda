"""What both flow models share: the cascade, and how labelled networks become its rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.adaptation import Profile
from crosshunt.detectors.flows.cascade import RANDOM_FOREST, UNKNOWN, Cascade
from crosshunt.detectors.flows.contacts import WINDOW_FEATURES, Contacts, first_worst
from crosshunt.detectors.flows.evidence import ALERT, strongest, weigh
from crosshunt.errors import UserError
from crosshunt.kernels.keys import are_first, number_groups
from crosshunt.records.flows import ATTACK, UNLABELLED


class Network:
    """Contacts with their evidence: `strengths` (contacts, kinds), the strongest `kind`, and the `score`."""

    def __init__(self, contacts: Contacts) -> None:
        self.contacts, self.strengths = contacts, weigh(contacts).to_numpy(order="fortran")
        self.kind, self.score = strongest(self.strengths)
        self.alerting_kind = np.where(self.score >= ALERT, self.kind, -1)
        self.inputs: tuple[np.ndarray, np.ndarray] | None = None  # kept by `FlowModel.adapted`


class Lesson(NamedTuple):
    """A network with a label for each contact."""

    network: Network
    labels: pl.DataFrame
    is_source: bool


@dataclass
class FlowModel(Storable, ABC):
    """Learns from labelled networks. A subclass says what a row is, and how it is scored."""

    seed: int
    adapts: bool
    """Whether a target's features are given the source's moments, by the paper's Equation 1."""
    cascade_: Cascade | None = None
    profile_: Profile | None = None
    shown_: dict[str, np.ndarray] = field(default_factory=dict)
    """For each threat, the kinds of evidence that it showed."""

    @abstractmethod
    def features(self, network: Network) -> tuple[np.ndarray, np.ndarray]:
        """(rows, features), and each contact's row."""

    @abstractmethod
    def tree_settings(self, features: int) -> dict[str, Any]:
        """LightGBM's settings."""

    @abstractmethod
    def score(self, network: Network) -> np.ndarray:
        """Each contact's score."""

    def weights(self, lesson: Lesson, known: np.ndarray) -> np.ndarray:
        """The weight of each labelled row."""
        return np.ones(known.sum())

    def asked(self, kinds: np.ndarray) -> Mapping[str, np.ndarray] | None:
        """Which alerts, given their kinds of evidence, each threat may claim. None is all."""
        return None

    def fit(self, lessons: Sequence[Lesson]) -> Self:
        """Train on the source, which comes first if there is one, and on the target's shots."""
        if not lessons:
            return self
        if self.adapts and lessons[0].is_source:
            self.profile_ = Profile.of(self.features(lessons[0].network)[0])
        x, attack, threats, weights, kinds = map(np.concatenate, zip(*map(self._rows, lessons), strict=True))
        if attack.any() and not attack.all():
            settings = {**self.tree_settings(x.shape[1]), "seed": self.seed}
            self.cascade_ = Cascade(settings).fit(x, attack, threats, weights)
            self.shown_ = {name: np.unique(kinds[threats == name]) for name in self.cascade_.threats_}
        return self

    def add_threat(self, name: str, lesson: Lesson) -> None:
        """Train one more model for the cascade's second stage."""
        x, attack, threats, weights, kinds = self._rows(lesson._replace(is_source=False))
        is_threat = attack & (threats == name)
        if self.cascade_ is None or not is_threat.any() or is_threat.all():
            raise UserError(
                f"To add '{name}', fit on labels first, and give flows with and without that threat."
            )
        self.cascade_.add_threat(name, x, is_threat, weights)
        self.shown_[name] = np.unique(kinds[is_threat])

    def threats(self, network: Network, alerts: np.ndarray) -> pl.Series:
        """The threat of each of these contacts."""
        if self.cascade_ is None or not self.cascade_.threats_:
            return pl.repeat(UNKNOWN, len(alerts), eager=True)
        x, row_of = self.adapted(network)
        rows, firsts, places = np.unique(row_of[alerts], return_index=True, return_inverse=True)
        names = self.cascade_.identify(x[rows], self.asked(network.alerting_kind[alerts[firsts]]))
        return pl.Series(names.tolist(), dtype=pl.String).gather(places)

    def adapted(self, network: Network) -> tuple[np.ndarray, np.ndarray]:
        """A target's `features`, carried to the source if the model adapts."""
        if network.inputs is None:
            x, row_of = self.features(network)
            network.inputs = (x if self.profile_ is None else Profile.of(x).carry(x, self.profile_)), row_of
        return network.inputs

    def _rows(self, lesson: Lesson) -> tuple[np.ndarray, ...]:
        """The labelled rows, whether each is an attack, and its threat, weight and kind of evidence."""
        x, row_of = (self.features if lesson.is_source else self.adapted)(lesson.network)
        labels = first_worst(lesson.labels.with_columns(kind=lesson.network.alerting_kind), row_of)
        known = (labels["label"] != UNLABELLED).to_numpy()
        label, threats, kinds = (
            column.to_numpy() for column in labels.filter(known)["label", "threat", "kind"]
        )
        return x[known], label == ATTACK, threats, self.weights(lesson, known), kinds


@dataclass
class WindowModel(FlowModel):
    """The paper's model: random forests on the sketchy feature vectors. A flow gets its window's score."""

    def features(self, network: Network) -> tuple[np.ndarray, np.ndarray]:
        return window_vectors(network.contacts)

    def tree_settings(self, features: int) -> dict[str, Any]:
        return RANDOM_FOREST

    def score(self, network: Network) -> np.ndarray:
        if self.cascade_ is None:
            return network.score
        x, row_of = self.adapted(network)
        return self.cascade_.probability(x)[row_of]


def window_vectors(contacts: Contacts) -> tuple[np.ndarray, np.ndarray]:
    """The sketchy feature vectors, and each contact's row among them."""
    rows = number_groups(contacts.table["host"], contacts.table["window"])
    return contacts.table.select(WINDOW_FEATURES).filter(are_first(rows)).to_numpy(), rows
