"""The default model: the evidence, corrected by what labelled networks have taught."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.cascade import BOOSTED_TREES
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.evidence import ALERT, KINDS, strongest, widely_used
from crosshunt.detectors.flows.models import FlowModel, Inputs, Lesson, Network
from crosshunt.kernels.keys import are_first, hash_spans, spans_of
from crosshunt.records.flows import ATTACK, UNLABELLED

MODEL_WEIGHT = 1 / 3
NO_EVIDENCE = 0.15
SUREST = 0.998
SHOT_WEIGHT = 3.0
PRIOR_VOTES, PRIOR_PRECISION, TRUSTED_PRECISION = 1.5, 0.9, 0.75
RAISED = 0.55  # the most that labels alone give, so that they never outrank clear evidence
# What outsiders do to every network, and what many a network does to itself.
_DISPUTABLE = [KINDS.index(kind) for kind in ("port scan", "sweep", "flood", "unsolicited")]
SERIES = ["capture", "host", "peer", "port", "protocol"]
_RHYTHM = ("calls", "pause", "even_pauses", "even_sizes")
_CONTEXT = [
    *map(col, ("own", "inbound", "outbound", "to_group", "solicited", "tcp", "web", "login", "housekeeping")),
    *map(col, ("probing", "flows", "duration")),
    col("calls").clip(1),
    *map(col, _RHYTHM[1:]),
    *map(col, ("series_windows", "series_failed", "pair_ports", "service_peers")),
    *(col(f"window_{name}") for name in ("flows", "failed_flows", "distinct_peers", "distinct_ports")),
    *(
        col(name) / col("flows").clip(1)
        for name in ("failed", "midstream", "bytes_out", "bytes_in", "packets_out", "packets_in")
    ),
    (col("series_failed") / col("series_openings")).alias("series_failure"),
]


@dataclass
class Experience(Storable):
    """What labels have said about each kind of evidence. Each capture in which a kind alerts has one vote."""

    votes: np.ndarray = field(default_factory=lambda: np.zeros(len(KINDS)))
    for_attack: np.ndarray = field(default_factory=lambda: np.zeros(len(KINDS)))

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """No label has spoken of the kinds that came later."""
        return {name: np.pad(counts, (0, len(KINDS) - len(counts))) for name, counts in state.items()}

    def add(self, network: Network, labels: np.ndarray, weight: float) -> None:
        """Count labelled contacts by their strongest kind. A channel counts once, and alone half a vote."""
        rows = (network.alerting_kind >= 0) & (labels != UNLABELLED)
        channels, captures = (
            network.contacts.table[name].to_numpy()[rows] for name in ("channel", "capture")
        )
        share = 1 / np.bincount(channels)[channels]
        seen, attacks = np.zeros((2, captures.max(initial=0) + 1, len(KINDS)))
        np.add.at(seen, (captures, network.kind[rows]), share)
        np.add.at(attacks, (captures, network.kind[rows]), share * labels[rows])
        self.votes += weight * (seen / (seen + 1)).sum(axis=0)
        self.for_attack += weight * (attacks / (seen + 1)).sum(axis=0)

    def trust(self) -> np.ndarray:
        """1 for a kind that is right three times in four or that no label contradicts, else less."""
        precision = (self.for_attack + PRIOR_VOTES * PRIOR_PRECISION) / (self.votes + PRIOR_VOTES)
        return np.minimum(precision / TRUSTED_PRECISION, 1).astype(np.float32)

    def doubt(self) -> np.ndarray:
        """From 0 for a kind that no label has called benign, towards 1."""
        against = self.votes - self.for_attack
        return against / (against + 0.5)


@dataclass
class ContactModel(FlowModel):
    """Boosted trees on each contact's evidence and context, blended with the evidence."""

    kinds: int = len(KINDS)
    """How many kinds of evidence the trees know."""
    experience_: Experience = field(default_factory=Experience)
    shots_: pl.DataFrame = field(default_factory=pl.DataFrame)
    """For the `key` of each series that had shots: their count, `shots`, and how many were `attacks`."""

    def fit(self, lessons: Sequence[Lesson]) -> Self:
        for network, labels, is_source in lessons:
            self.experience_.add(network, labels["label"].to_numpy(), 1 if is_source else SHOT_WEIGHT)
            if not is_source:
                judged = (labels["label"] != UNLABELLED).to_numpy()
                shots = labels.filter(judged).with_columns(key=_keys(network.contacts, judged))
                self.shots_ = (
                    shots.group_by("key").agg(attacks=col("label").sum(), shots=pl.len()).sort("key")
                )
        return super().fit(lessons)

    def inputs(self, network: Network) -> Inputs:
        contacts = network.contacts
        rhythm = contacts.from_channels(contacts.channels.select(col(_RHYTHM).cast(pl.Float32).fill_null(0)))
        table = contacts.table.hstack(rhythm).hstack(network.strengths)
        return Inputs(table, [*map(col, KINDS[: self.kinds]), *_CONTEXT], np.arange(len(contacts)))

    def tree_settings(self, features: int) -> dict[str, Any]:
        more_is_never_safer = [1] * self.kinds + [0] * (features - self.kinds)
        return {**BOOSTED_TREES, "monotone_constraints": more_is_never_safer}

    def weights(self, lesson: Lesson, known: np.ndarray) -> np.ndarray:
        """Neither one long series nor one large capture may outvote the rest."""
        series, captures = (
            lesson.network.contacts.table[name].to_numpy()[known] for name in ("series", "capture")
        )
        weights = np.bincount(series)[series] ** -0.5
        groups = 2 * captures + (lesson.labels["label"] == ATTACK).to_numpy()[known]
        return (
            weights * (1 if lesson.is_source else SHOT_WEIGHT) / np.sqrt(np.bincount(groups, weights)[groups])
        )

    def asked(self, kinds: np.ndarray) -> Mapping[str, np.ndarray]:
        """A threat's name is given only to behaviour that the threat has shown."""
        return {name: np.isin(kinds, shown) for name, shown in self.shown_.items()}

    def score(self, network: Network) -> np.ndarray:
        if not self.experience_.votes.any() and self.cascade_ is None:
            return self._with_shots(network.contacts, network.score)
        # Labels from elsewhere may retire what many hosts share, but they know nothing of a rare peer here.
        rare = ~widely_used(network.contacts).to_numpy() & ~np.isin(network.kind, _DISPUTABLE)
        stands = rare & (network.score >= ALERT)
        return self._with_shots(network.contacts, np.where(stands, network.score, self._corrected(network)))

    def _corrected(self, network: Network) -> np.ndarray:
        """Blend the odds of evidence and model. The model can dispute only what it has seen to be benign."""
        kinds = zip(network.strengths, self.experience_.trust(), strict=True)
        trusted = strongest(strength.to_numpy() * trust for strength, trust in kinds)[1]
        if self.cascade_ is None:
            return trusted
        share = MODEL_WEIGHT * np.append(self.experience_.doubt(), 1)[network.alerting_kind]
        model = np.clip(self.adapted(network).probability(self.cascade_), 1 - SUREST, SUREST)
        # No evidence is weak proof of innocence, so a model that is sure can alert alone.
        odds = share * _logit(model) + (1 - share) * _logit(np.clip(trusted, NO_EVIDENCE, SUREST))
        blended = 1 / (1 + np.exp(-odds))
        # A server's late packets to its own client look like the probes that any source calls attacks.
        answers = network.contacts.table.select(col("inbound") & col("solicited")).to_series().to_numpy()
        ceiling = np.maximum(network.score, (ALERT + (RAISED - ALERT) * model) * ~answers)
        return np.minimum(blended, ceiling)

    def _with_shots(self, contacts: Contacts, score: np.ndarray) -> np.ndarray:
        """A shot speaks for its whole series, in every window."""
        if self.shots_.is_empty():
            return score
        series = contacts.table["series"].to_numpy()
        keys = pl.DataFrame({"key": _keys(contacts, are_first(series))})
        found = keys.join(self.shots_, on="key", how="left", maintain_order="left").fill_null(0)
        attacks, shots = (found[name].to_numpy()[series] for name in ("attacks", "shots"))
        return (score + SHOT_WEIGHT * attacks) / (1 + SHOT_WEIGHT * shots)


def series_keys(series: pl.DataFrame) -> np.ndarray:
    """A hash of each row's `SERIES`, so that a stored model holds no address."""
    return hash_spans(*spans_of(series.select(pl.concat_str(SERIES, separator=" ")).to_series().to_arrow()))


def _keys(contacts: Contacts, rows: np.ndarray) -> np.ndarray:
    return series_keys(contacts.named(contacts.table.select(SERIES).filter(rows)))


def _logit(probability: np.ndarray) -> np.ndarray:
    return np.log(probability / (1 - probability))
