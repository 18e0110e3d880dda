"""From scored contacts to a short list: incidents, each with its reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.cascade import UNKNOWN
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.evidence import ALERT
from crosshunt.explain.flow_reasons import reason_in_words
from crosshunt.kernels import addresses
from crosshunt.readers.flows.allow_list import Rule
from crosshunt.records.flows import ICMP, ICMP6, PROTOCOLS, Flows

HINT = 0.25  # weaker evidence than this is not offered as a reason
LEAD = 0.36  # above what a clock's or a resolver's regular polls reach
OUTSIDE_WEIGHT = 0.5
COLUMNS = [
    *("host", "peer", "port", "first_seen", "last_seen", "flows", "score", "threat", "reason"),
    *(
        "behaviour",
        "origin",
        "protocol",
        "hosts",
        "peers",
        "ports",
        "windows",
        "bytes_out",
        "bytes_in",
        "capture",
    ),
]


@dataclass
class Findings(Storable):
    """What a detector found in a target."""

    alerts: pl.DataFrame
    """Incidents, worst first."""
    leads: pl.DataFrame
    """The user's own hosts' incidents whose evidence is weak, or that the labels argued against."""
    silenced: pl.DataFrame
    """For each rule of the allow-list, the alerting flows that it was the first to match."""
    contacts: pl.DataFrame
    """The detector's columns, with `alert` and `silenced`."""

    def flow_scores(
        self, flows: Flows, contacts: Contacts, trained_on: np.ndarray | bool = False
    ) -> pl.DataFrame:
        """A row for each flow: `file`, `record`, `score`, `alert`, `silenced` and `trained_on`."""
        scores = self.contacts.select("score", "alert", "silenced")[contacts.of_flow]
        return flows.origins().hstack(scores).with_columns(trained_on=trained_on)


def find_incidents(contacts: Contacts, scores: pl.DataFrame, allow_list: Sequence[Rule] = ()) -> Findings:
    """Merge the contacts that alert into incidents, leaving out what the allow-list covers."""
    rule = _first_rule(contacts, allow_list)
    alerting, allowed = (scores["score"] >= ALERT).to_numpy(), rule < len(allow_list)
    scores = scores.with_columns(alert=alerting & ~allowed, silenced=alerting & allowed)
    table = contacts.table.hstack(scores)
    counts = np.bincount(rule, table["flows"].to_numpy() * alerting, len(allow_list) + 1)[:-1]
    silenced = pl.DataFrame(
        {"rule": [rule.text for rule in allow_list], "flows": counts.astype(np.int64)},
        {"rule": pl.String, "flows": pl.Int64},
    )
    doubted = table.filter(~alerting & ~allowed, col("evidence") >= LEAD, col("strength") >= HINT, "own")
    leads = _incidents(doubted.with_columns(score="evidence", threat=pl.lit(UNKNOWN)), contacts)
    return Findings(_incidents(table.filter("alert"), contacts), leads, silenced, scores)


def _first_rule(contacts: Contacts, rules: Sequence[Rule]) -> np.ndarray:
    """Each contact's first matching rule, or `len(rules)`."""
    first = np.full(len(contacts), len(rules))
    if not rules:
        return first
    packed = addresses.from_text(contacts.addresses["address"].to_arrow())
    host, peer, port, protocol = (
        contacts.table[name].to_numpy() for name in ("host", "peer", "port", "protocol")
    )
    for number, rule in reversed(list(enumerate(rules))):
        matches = np.ones(len(contacts), bool)
        for end, networks in ((host, rule.hosts), (peer, rule.peers)):
            if networks:
                matches &= addresses.within(packed, networks)[end]
        if rule.ports:
            matches &= (rule.ports[0] <= port) & (port <= rule.ports[1])
        if rule.protocol is not None:
            matches &= np.isin(protocol, [ICMP, ICMP6] if rule.protocol == ICMP else rule.protocol)
        first[matches] = number
    return first


def _incidents(table: pl.DataFrame, contacts: Contacts) -> pl.DataFrame:
    """An incident is a host's scanning, another of its series, an outside host, or all background probing."""
    behaviour = (
        pl.when(col("strength") >= HINT).then(col("behaviour").cast(pl.String)).otherwise(pl.lit("model"))
    )
    scanning = behaviour.is_in(["port scan", "sweep"])
    # A scan's brief contacts belong to it too: other probes, and the open ports that it found.
    probe = col("probing") & ~col("housekeeping") & scanning.any().over("host")
    hit = (col("strength") < ALERT) & (scanning.any().over("pair") | scanning.any().over("service"))
    scanning |= (probe | hit) & (col("series_windows") < 3)
    incident = (
        pl.when(~col("own") | scanning).then(-1).when(behaviour == "model").then(-2).otherwise("series")
    )
    behaviour = (
        pl.when(scanning & col("own") & (behaviour != "port scan")).then(pl.lit("sweep")).otherwise(behaviour)
    )
    background = (~col("own") & (col("behaviour") == "unsolicited")).all().over("host")
    about = pl.when(background).then(-1 - col("capture")).otherwise("host")
    # Each incident is described by its worst contact, and named after its busiest host, peer and port.
    merged = (
        table.lazy()
        .with_columns(behaviour=behaviour, about=about, incident=incident)
        .with_columns(
            host_flows=col("flows").sum().over("about", "host"),
            peer_flows=col("flows").sum().over("about", "incident", "peer"),
            port_flows=col("flows").sum().over("about", "incident", "port", "protocol"),
        )
        .group_by("about", "incident")
        .agg(
            col("flows", "failed", "bytes_out", "bytes_in").sum(),
            col("first_seen").min(),
            col("last_seen", "score", "duration", "evidence").max(),
            col("capture", "own", "own_hosts").first(),
            col("behaviour", "strength", "calls", "pause", "even_pauses", "peer_hosts").get(
                col("strength").arg_max()
            ),
            col("host").get(col("host_flows").arg_max()),
            col("peer").get(col("peer_flows").arg_max()),
            col("port", "protocol").get(col("port_flows").arg_max()),
            threat=col("threat").get(col("score").arg_max()),
            hosts=col("host").n_unique(),
            peers=col("peer").n_unique(),
            ports=col("port").n_unique(),
            windows=col("window").n_unique(),
        )
        .collect()
    )
    names = {number: name for name, number in PROTOCOLS.items()}
    return (
        contacts.named(merged)
        .with_columns(
            protocol=col("protocol").replace_strict(
                names, default=col("protocol").cast(pl.String), return_dtype=pl.String
            ),
            score=col("score") * pl.when("own").then(1.0).otherwise(OUTSIDE_WEIGHT),
            origin=pl.when("own").then(pl.lit("home")).otherwise(pl.lit("outside")),
        )
        .with_columns(reason=reason_in_words())
        .sort(
            "score",
            "flows",
            "capture",
            "host",
            "peer",
            "port",
            "protocol",
            "incident",
            descending=[True, True] + [False] * 6,
        )
        .select(COLUMNS)
    )
