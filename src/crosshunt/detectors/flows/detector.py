"""The flow detector: evidence that needs no labels, corrected by what labelled networks have taught."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.adaptation import Profile
from crosshunt.detectors.flows.cascade import BOOSTED_TREES, RANDOM_FOREST, UNKNOWN, Cascade
from crosshunt.detectors.flows.contacts import (
    WINDOW_FEATURES,
    Contacts,
    are_first,
    first_worst,
    number_groups,
)
from crosshunt.detectors.flows.evidence import ALERT, KINDS, Experience, combine, weigh
from crosshunt.errors import UserError
from crosshunt.records.flows import ATTACK, UNLABELLED

MODEL_WEIGHT = 1 / 3
NO_EVIDENCE = 0.15
VERDICT_WEIGHT = 3.0
SERIES = ["capture", "host", "peer", "port", "protocol"]
_CONTEXT = [
    *map(col, ("own", "inbound", "outbound", "to_group", "solicited", "tcp", "web", "login", "housekeeping")),
    *map(col, ("probing", "flows", "duration", "calls", "pause", "even_pauses", "even_sizes")),
    *map(col, ("series_windows", "series_failed", "pair_ports", "service_peers")),
    *(col(f"window_{name}") for name in ("flows", "failed_flows", "distinct_peers", "distinct_ports")),
    *(
        col(name) / col("flows")
        for name in ("failed", "midstream", "bytes_out", "bytes_in", "packets_out", "packets_in")
    ),
    (col("series_failed") / col("series_openings")).alias("series_failure"),
]


@dataclass
class _Network:
    """Contacts as the models see them. Under the paper's preset a row of `x` is a window, not a contact."""

    contacts: Contacts
    evidence: pl.DataFrame
    x: np.ndarray
    row_of_contact: np.ndarray
    kind: np.ndarray
    """The strongest kind of evidence, and below it its strength."""
    strength: np.ndarray

    @property
    def alerting_kind(self) -> np.ndarray:
        return np.where(self.strength >= ALERT, self.kind, -1)


@dataclass
class FlowDetector(Storable):
    """Scores contacts from 0 to 1. It can be fitted on a labelled source, on verdicts, on both or on neither.

    `adaptation="moments"` is the paper's Equation 1, which `auto` turns on for the paper's preset alone.
    """

    preset: Literal["default", "paper"] = "default"
    adaptation: Literal["auto", "none", "moments"] = "auto"
    seed: int = 0
    simulated: bool = False

    def to_state(self) -> dict[str, object]:
        """The settings, and what `fit` added to them."""
        return dict(vars(self))

    def fit(
        self,
        source: Contacts | None = None,
        source_labels: pl.DataFrame | None = None,
        target: Contacts | None = None,
        verdicts: pl.DataFrame | None = None,
    ) -> Self:
        """Labels and verdicts have a row for each flow. The target is looked at only if it has verdicts."""
        self.window_seconds_ = next((side.window_seconds for side in (source, target) if side), None)
        self.experience_, self.verdicts_ = Experience(), pl.DataFrame()
        self.cascade_: Cascade | None = None
        self.profile_: Profile | None = None
        self.windows_: Profile | None = None
        self.shown_: dict[str, np.ndarray] = {}  # for each threat, the kinds of evidence that it showed
        taught = []
        if source is not None and source_labels is not None:
            _check_classes(source_labels)
            network = self._network(source, adapt=False)
            self.profile_, self.windows_ = Profile.of(network.x), Profile.of(_window_vectors(source)[0])
            taught.append((network, source.labels(source_labels), 1.0))
        if target is not None and verdicts is not None and (verdicts["label"] != UNLABELLED).any():
            labels = target.labels(verdicts)
            taught.append((self._network(target), labels, VERDICT_WEIGHT))
            judged = (labels["label"] != UNLABELLED).to_numpy()
            marked = _series(target, judged).with_columns(labels.filter(judged))
            self.verdicts_ = marked.group_by(SERIES, maintain_order=True).agg(
                attacks=col("label").sum(), verdicts=pl.len()
            )
        for network, labels, weight in taught:
            self.experience_.add(network.contacts.table, network.evidence, labels["label"].to_numpy(), weight)
        if taught:
            rows = zip(*(self._rows(*part) for part in taught), strict=True)
            x, attack, threats, weights, kinds = map(np.concatenate, rows)
            if attack.any() and not attack.all():
                self.cascade_ = Cascade(self._settings(x.shape[1])).fit(x, attack, threats, weights)
                self.shown_ = {name: np.unique(kinds[threats == name]) for name in self.cascade_.threats_}
        return self

    def add_threat(self, name: str, contacts: Contacts, labels: pl.DataFrame) -> Self:
        """Learn to name a threat, from flows of which some carry that `threat`. Nothing else changes."""
        x, attack, threats, weights, kinds = self._rows(self._network(contacts), contacts.labels(labels), 1.0)
        is_threat = attack & (threats == name)
        if self.cascade_ is None or not is_threat.any() or is_threat.all():
            raise UserError(
                f"To add '{name}', fit on labels first, and give flows with and without that threat."
            )
        self.cascade_.add_threat(name, x, is_threat, weights)
        self.shown_[name] = np.unique(kinds[is_threat])
        return self

    def score(self, target: Contacts) -> pl.DataFrame:
        """Each contact's `score`, `threat`, strongest `behaviour` and its `strength`, and `evidence`."""
        if self.window_seconds_ not in (None, target.window_seconds):
            raise UserError(
                f"The model knows windows of {self.window_seconds_} s, not {target.window_seconds} s."
            )
        network = self._network(target)
        score = evidence = combine(network.evidence)
        if self.cascade_ is not None and self.preset == "paper":
            score = self.cascade_.probability(network.x)[network.row_of_contact]
        else:
            score = self._with_verdicts(target, self._corrected(network))
        alerts = np.flatnonzero(score >= ALERT)
        threat = pl.repeat(None, len(target), dtype=pl.String, eager=True)
        columns = {
            "score": score,
            "threat": threat.scatter(alerts, self._threats(network, alerts)),
            "behaviour": pl.Series(KINDS, dtype=pl.Enum(KINDS)).gather(network.kind),
        }
        return pl.DataFrame({**columns, "strength": network.strength, "evidence": evidence})

    def drift(self, target: Contacts) -> pl.DataFrame:
        """How far each window feature has moved from the source, the farthest first. Empty with no source."""
        if self.windows_ is None:
            return pl.DataFrame()
        moved = Profile.of(_window_vectors(target)[0])
        middle = len(moved.quantiles) // 2
        columns = {
            "feature": [name.removeprefix("window_") for name in WINDOW_FEATURES],
            "distance": self.windows_.drift(moved),
            "source_median": self.windows_.quantiles[middle].astype(np.int64),
            "target_median": moved.quantiles[middle].astype(np.int64),
        }
        return pl.DataFrame(columns).sort("distance", descending=True, maintain_order=True)

    def _network(self, contacts: Contacts, *, adapt: bool = True) -> _Network:
        evidence = weigh(contacts.table)
        if self.preset == "paper":
            x, rows = _window_vectors(contacts)
        else:
            context = contacts.table.select(column.cast(pl.Float32).fill_nan(0) for column in _CONTEXT)
            x, rows = (
                evidence.hstack(context.rename(lambda name: f"_{name}")).to_numpy(),
                np.arange(len(contacts)),
            )
        wanted = self.adaptation == "moments" or (self.adaptation, self.preset) == ("auto", "paper")
        if adapt and wanted and self.profile_ is not None:
            x = Profile.of(x).carry(x, self.profile_)
        strengths = evidence.to_numpy(order="c")
        kind = strengths.argmax(axis=1)
        return _Network(contacts, evidence, x, rows, kind, strengths[np.arange(len(kind)), kind])

    def _rows(self, network: _Network, labels: pl.DataFrame, weight: float) -> tuple[np.ndarray, ...]:
        """The labelled rows of `x`, whether each is an attack, its threat, weight and kind of evidence."""
        labels = first_worst(labels.with_columns(kind=network.alerting_kind), network.row_of_contact)
        known = (labels["label"] != UNLABELLED).to_numpy()
        attack, weights = (labels["label"] == ATTACK).to_numpy()[known], np.ones(known.sum())
        if self.preset != "paper":
            # Neither one long series nor one large capture may outvote the rest.
            table = network.contacts.table.filter(known)
            weights = np.bincount(table["series"])[table["series"]] ** -0.5
            groups = 2 * table["capture"].to_numpy() + attack
            weights *= weight / np.sqrt(np.bincount(groups, weights)[groups])
        threats, kinds = (labels[name].filter(known).to_numpy() for name in ("threat", "kind"))
        return network.x[known], attack, threats, weights, kinds

    def _threats(self, network: _Network, alerts: np.ndarray) -> pl.Series:
        """By default a threat's name is given only to behaviour that the threat has shown."""
        if self.cascade_ is None:
            return pl.repeat(UNKNOWN, len(alerts), eager=True)
        rows, places = np.unique(network.row_of_contact[alerts], return_inverse=True)
        kinds = network.alerting_kind[alerts]
        asked = (
            None
            if self.preset == "paper"
            else {name: np.isin(kinds, shown) for name, shown in self.shown_.items()}
        )
        return pl.Series(self.cascade_.identify(network.x[rows], asked).tolist(), dtype=pl.String).gather(
            places
        )

    def _settings(self, features: int) -> dict[str, object]:
        if self.preset == "paper":
            return {**RANDOM_FOREST, "seed": self.seed}
        more_is_never_safer = [1] * len(KINDS) + [0] * (features - len(KINDS))
        return {**BOOSTED_TREES, "seed": self.seed, "monotone_constraints": more_is_never_safer}

    def _corrected(self, network: _Network) -> np.ndarray:
        """Blend the odds of evidence and model. The model can dispute only what it has seen to be benign."""
        trusted = combine(network.evidence, self.experience_.trust())
        if self.cascade_ is None:
            return trusted
        share = MODEL_WEIGHT * np.append(self.experience_.doubt(), 1)[network.alerting_kind]
        model = np.clip(self.cascade_.probability(network.x), 0.002, 0.998)
        # No evidence is weak proof of innocence, so a model that is sure can alert alone.
        odds = share * _logit(model) + (1 - share) * _logit(np.clip(trusted, NO_EVIDENCE, 1 - 1e-9))
        return 1 / (1 + np.exp(-odds))

    def _with_verdicts(self, target: Contacts, score: np.ndarray) -> np.ndarray:
        """A verdict speaks for its whole series, in every window."""
        if self.verdicts_.is_empty():
            return score
        series = _series(target, are_first(target.table["series"].to_numpy()))
        found = series.join(self.verdicts_, on=SERIES, how="left", maintain_order="left").fill_null(0)
        attacks, verdicts = (
            found[name].to_numpy()[number_groups(target.table["series"])] for name in ("attacks", "verdicts")
        )
        return (score + VERDICT_WEIGHT * attacks) / (1 + VERDICT_WEIGHT * verdicts)


def _window_vectors(contacts: Contacts) -> tuple[np.ndarray, np.ndarray]:
    """The sketchy feature vectors, and each contact's row among them."""
    rows = number_groups(contacts.table["host"], contacts.table["window"])
    return contacts.table.select(WINDOW_FEATURES).filter(are_first(rows)).to_numpy(), rows


def _series(contacts: Contacts, rows: np.ndarray) -> pl.DataFrame:
    return contacts.named(contacts.table.select(SERIES).filter(rows))


def _logit(probability: np.ndarray) -> np.ndarray:
    return np.log(probability / (1 - probability))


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
