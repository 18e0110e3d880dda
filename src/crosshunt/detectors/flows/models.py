"""What both flow models share: the cascade, and how labelled networks become its rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.adaptation import Profile
from crosshunt.detectors.flows.cascade import RANDOM_FOREST, UNKNOWN, Cascade
from crosshunt.detectors.flows.contacts import Contacts, first_worst
from crosshunt.detectors.flows.context import WINDOW_FEATURES
from crosshunt.detectors.flows.evidence import ALERT, strongest, weigh
from crosshunt.errors import UserError
from crosshunt.kernels.keys import are_first, number_groups
from crosshunt.records.flows import ATTACK, UNLABELLED

BLOCK_ROWS = 1 << 16


class Network:
    """Contacts with their evidence: the `strengths` of each kind, the strongest `kind`, and the `score`."""

    def __init__(self, contacts: Contacts) -> None:
        self.contacts, self.strengths = contacts, weigh(contacts)
        self.kind, self.score = strongest(column.to_numpy() for column in self.strengths)
        self.alerting_kind = np.where(self.score >= ALERT, self.kind, np.int8(-1))


class Inputs:
    """A network as a model reads it. Rows become a matrix a block at a time, which keeps memory small."""

    def __init__(self, table: pl.DataFrame, features: Sequence[pl.Expr], row_of: np.ndarray) -> None:
        self.table, self.row_of = table, row_of
        self.features = [
            one.cast(pl.Float32).fill_nan(0).alias(str(place)) for place, one in enumerate(features)
        ]
        self.carry: Callable[[np.ndarray], np.ndarray] = lambda x: x

    def matrix(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """(rows, features)."""
        return self.carry(self.table[rows].select(self.features).to_numpy(order="fortran", writable=True))

    def probability(self, cascade: Cascade) -> np.ndarray:
        """How likely each contact's row is anomalous."""
        starts = range(0, len(self.table), BLOCK_ROWS)
        blocks = [cascade.probability(self.matrix(slice(start, start + BLOCK_ROWS))) for start in starts]
        return np.concatenate(blocks)[self.row_of]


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
    def inputs(self, network: Network) -> Inputs:
        """The rows and features that the trees read."""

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
            self.profile_ = Profile.of(self.inputs(lessons[0].network).matrix())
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
        inputs = self.adapted(network)
        rows, firsts, places = np.unique(inputs.row_of[alerts], return_index=True, return_inverse=True)
        names = self.cascade_.identify(inputs.matrix(rows), self.asked(network.alerting_kind[alerts[firsts]]))
        return pl.Series(names.tolist(), dtype=pl.String).gather(places)

    def adapted(self, network: Network) -> Inputs:
        """A target's `inputs`, carried to the source if the model adapts."""
        inputs = self.inputs(network)
        if self.profile_ is not None:
            inputs.carry = partial(Profile.of(inputs.matrix()).carry, to=self.profile_)
        return inputs

    def _rows(self, lesson: Lesson) -> tuple[np.ndarray, ...]:
        """The labelled rows, whether each is an attack, and its threat, weight and kind of evidence."""
        inputs = (self.inputs if lesson.is_source else self.adapted)(lesson.network)
        labels = first_worst(lesson.labels.with_columns(kind=lesson.network.alerting_kind), inputs.row_of)
        known = (labels["label"] != UNLABELLED).to_numpy()
        label, threats, kinds = (
            column.to_numpy() for column in labels.filter(known)["label", "threat", "kind"]
        )
        return (
            inputs.matrix(np.flatnonzero(known)),
            label == ATTACK,
            threats,
            self.weights(lesson, known),
            kinds,
        )


@dataclass
class WindowModel(FlowModel):
    """The paper's model: random forests on the sketchy feature vectors. A flow gets its window's score."""

    def inputs(self, network: Network) -> Inputs:
        return window_vectors(network.contacts)

    def tree_settings(self, features: int) -> dict[str, Any]:
        return RANDOM_FOREST

    def score(self, network: Network) -> np.ndarray:
        if self.cascade_ is None:
            return network.score
        return self.adapted(network).probability(self.cascade_)


def window_vectors(contacts: Contacts) -> Inputs:
    """The sketchy feature vectors."""
    rows = number_groups(contacts.table["host"], contacts.table["window"])
    table = contacts.table.select(WINDOW_FEATURES).filter(are_first(rows))
    return Inputs(table, [pl.col(name) for name in WINDOW_FEATURES], rows)
