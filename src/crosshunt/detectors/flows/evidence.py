"""Evidence that needs no labels. Each kind is a strength from 0 to 1, and 0.5 is enough for an alert."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.contacts import are_first

ALERT = 0.5
PRIOR_VOTES, PRIOR_PRECISION = 1.5, 0.9


def _past(count: pl.Expr, half: float | pl.Expr) -> pl.Expr:
    """0.5 at `half`, and ever nearer to 1 beyond it, so that more still ranks higher."""
    return 1 - 1 / (1 + (count / half) ** 2)


def _ramp(value: pl.Expr, low: float, high: float) -> pl.Expr:
    return ((value - low) / (high - low)).fill_nan(0).clip(0, 1)


def _mostly(part: str, whole: str) -> pl.Expr:
    return _ramp(col(part) / col(whole), 0.2, 0.6)


def _times(condition: str | pl.Expr, factor: float) -> pl.Expr:
    return pl.when(condition).then(factor).otherwise(1.0)


def _kinds() -> dict[str, pl.Expr]:
    inside = ~col("outbound") & ~col("inbound")
    patience = _times("housekeeping", 10)
    sweeps = [
        _past(col("service_probed_peers"), 15 * patience) * _mostly("service_probed_peers", "service_peers"),
        _past(col("unit_probed_peers"), 50 * patience) * _mostly("unit_probed_peers", "unit_peers"),
        _past(col("host_probed_peers"), 100)
        * _mostly("host_probed_peers", "host_peers")
        * ~(col("housekeeping") | col("web")),
    ]
    one_way = col("packets_out") * (100 * col("packets_in") < col("packets_out")) * (col("failed") > 0)
    sent = col("series_bytes_out")
    # A peer that many of the network's hosts use is less likely to be one intruder's.
    shared = _ramp(col("peer_hosts").log(), 0, 3)
    odd_port = ~col("web") & ~col("housekeeping") & (col("port_hosts") <= 1 + col("own_hosts") / 20)
    # Steady use of a housekeeping service is no probe, even where the sensor misses the answers.
    client = col("solicited") | (col("housekeeping") & (col("series_openings") > 20))
    return {
        "port scan": col("probing")
        * _past(col("pair_probed_ports"), 10)
        * _mostly("pair_probed_ports", "pair_ports"),
        "sweep": col("probing") * pl.max_horizontal(sweeps),
        "flood": pl.max_horizontal(
            _past(col("probes"), 200 * patience), _past(one_way, 5000) * _times(inside, 0.4)
        ),
        "retries": _past(col("series_failed"), 10)
        * _mostly("series_failed", "series_openings")
        * (0.9 - 0.5 * shared)
        * _times(~col("tcp"), 0.5)
        * _times("housekeeping", 0.3)
        * _times(inside, 0.5),
        "password guessing": col("login")
        * _past(col("series_openings") - col("series_failed"), 20)
        * (col("series_duration") < 30 * col("series_windows"))
        * _times(inside, 0.45)
        * 0.8,
        "beaconing": _past(col("calls"), 10)
        * _ramp(col("even_pauses"), 0.2, 0.45)
        * (0.65 + 0.3 * col("even_sizes"))
        * (1 - 0.6 * shared)
        * (1 - 0.4 * col("tcp") * _mostly("series_failed", "series_openings"))  # those are retries
        * _times("housekeeping", 0.35)
        * _times(~col("outbound"), 0.45),
        "unusual volume": col("outbound")
        * _past(sent, pl.max_horizontal(100 * col("usual_bytes"), 5e7))
        * _ramp(sent / (sent + col("series_bytes_in")), 0.6, 0.9)
        * (0.9 - 0.5 * shared),
        "rare peer": (col("outbound") & (col("peer_hosts") == 1))
        * (0.1 * _past(col("own_hosts"), 5) + odd_port * (0.2 + 0.2 * _past(col("own_hosts"), 5))),
        "unsolicited": (col("inbound") & (col("tcp") | ~client))
        * 0.6
        * _mostly("series_failed", "series_openings"),
    }


KINDS = tuple(_kinds())


def weigh(contacts: pl.DataFrame) -> pl.DataFrame:
    """A column of strengths for each of `KINDS`. Talk to a multicast or broadcast group is no evidence."""
    strengths = {name: (strength * ~col("to_group")).cast(pl.Float32) for name, strength in _kinds().items()}
    series = contacts.select("capture", "series_bytes_out").filter(are_first(contacts["series"].to_numpy()))
    usual = series.group_by("capture").agg(
        usual=pl.when(pl.len() >= 20).then(col("series_bytes_out").quantile(0.75)).otherwise(0)
    )
    usual_bytes = col("capture").replace_strict(usual["capture"], usual["usual"])
    return contacts.lazy().with_columns(usual_bytes=usual_bytes).select(**strengths).collect()


def combine(evidence: pl.DataFrame, trust: Mapping[str, float] | None = None) -> np.ndarray:
    """The strongest kind, raised by the others as far as they are worth more than a hint."""
    strongest, innocent = np.zeros(len(evidence), np.float32), np.ones(len(evidence))
    for kind in KINDS:
        trusted = evidence[kind].to_numpy() * np.float32((trust or {}).get(kind, 1))
        np.maximum(strongest, trusted, out=strongest)
        innocent *= 1 - trusted
    return (strongest + (1 - innocent)) / 2


@dataclass
class Experience(Storable):
    """What labels have said about each kind of evidence. Each capture in which a kind alerts has one vote."""

    votes: np.ndarray = field(default_factory=lambda: np.zeros(len(KINDS)))
    for_attack: np.ndarray = field(default_factory=lambda: np.zeros(len(KINDS)))

    def add(self, contacts: pl.DataFrame, evidence: pl.DataFrame, labels: np.ndarray, weight: float) -> None:
        """Count labelled contacts by their strongest kind. A series counts once; one alone is half a vote."""
        strengths = evidence.to_numpy()
        rows = (strengths.max(axis=1) >= ALERT) & (labels >= 0)
        series, captures = (contacts[name].to_numpy()[rows] for name in ("series", "capture"))
        share = 1 / np.bincount(series)[series]
        seen, attacks = np.zeros((2, captures.max(initial=0) + 1, len(KINDS)))
        np.add.at(seen, (captures, strengths[rows].argmax(axis=1)), share)
        np.add.at(attacks, (captures, strengths[rows].argmax(axis=1)), share * labels[rows])
        self.votes += weight * (seen / (seen + 1)).sum(axis=0)
        self.for_attack += weight * (attacks / (seen + 1)).sum(axis=0)

    def trust(self) -> dict[str, float]:
        """1 for a kind that is right three times in four or that no label contradicts, else less."""
        precision = (self.for_attack + PRIOR_VOTES * PRIOR_PRECISION) / (self.votes + PRIOR_VOTES)
        return dict(zip(KINDS, np.minimum(precision / 0.75, 1).tolist(), strict=True))

    def doubt(self) -> np.ndarray:
        """From 0 for a kind that no label has called benign, towards 1."""
        against = self.votes - self.for_attack
        return against / (against + 0.5)
