"""From scored contacts to a short list: alerts, each with its reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.cascade import UNKNOWN
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.evidence import ALERT
from crosshunt.explain.flow_reasons import channel_figures, reason_in_words, techniques
from crosshunt.explain.flow_verdicts import (
    CLEARED,
    CONFIRMED,
    SAME_PEER,
    protocol_name,
    service_id,
    spread_verdicts,
)
from crosshunt.kernels import addresses
from crosshunt.readers.flows.allow_list import Rule
from crosshunt.records.flows import ICMP, ICMP6, Flows
from crosshunt.records.names import covering_domains

HINT = 0.25  # weaker evidence than this is not offered as a reason
LEAD = 0.36
OUTSIDE_WEIGHT = 0.5
BRIEF_WINDOWS = 3  # a series in fewer windows may be part of a scan
NO_RULE = -1
BACKGROUND = "flow:*>*"  # the one alert that is not one host's
BUSIEST = 1000  # hosts, peers and ports that a partition names
COLUMNS = [
    *("host", "peer", "port", "first_seen", "last_seen", "flows", "score", "threat", "reason", "behaviour"),
    *("origin", "protocol", "hosts", "peers", "ports", "windows", "bytes_out", "bytes_in", "capture"),
    *("name", "peer_hosts", "techniques", "alert_id", "verdict"),
]
LISTS = ("alerts", "leads", "cleared")
_SUMMED = ("flows", "openings", "failed", "bytes_out", "bytes_in")
_HIGHEST = ("last_seen", "score", "evidence", "detected", "lifted", "indicator", "verdict")
_NO_VERDICTS = pl.DataFrame(schema={"alert_id": pl.String, "verdict": pl.String})
_READ = (
    *(
        "capture",
        "host",
        "peer",
        "name",
        "by_name",
        "port",
        "protocol",
        "window",
        "channel",
        "pair",
        "service",
    ),
    *("flows", "openings", "failed", "bytes_out", "bytes_in", "first_seen", "last_seen", "own", "own_hosts"),
    *("peer_hosts", "probing", "housekeeping", "series_windows", "lookup"),
)


@dataclass
class FlowFindings(Storable):
    """What a detector found in a target."""

    alerts: pl.DataFrame
    """Worst first."""
    leads: pl.DataFrame
    """The like on the user's own hosts, whose evidence is weak or that labels argued against."""
    cleared: pl.DataFrame
    """The alerts and leads that a benign verdict has retired."""
    silenced: pl.DataFrame
    """For each rule of the allow-list, the alerting flows that it was the first to match."""
    contacts: pl.DataFrame
    """The detector's columns, with `alert`, `silenced` and `alert_id`. `detected` precedes verdicts."""
    overview: dict[str, pl.DataFrame] | None = None
    """Where `contacts` are only an excerpt: the `busiest`, `activity` and `drift` of all flows."""

    def in_words(self) -> FlowFindings:
        """Findings whose three lists are still tallies, with their reasons and in order."""
        alerts, leads, cleared = (_in_words(getattr(self, name)) for name in LISTS)
        return replace(self, alerts=alerts, leads=leads, cleared=cleared)

    def busiest(self, contacts: Contacts) -> pl.DataFrame:
        """The alerting `flows` of each `end` (host, peer or port) with most, by its `value` and by `own`."""
        if self.overview:
            return self.overview["busiest"]
        alerting = contacts.table.select("own", "host", "peer", "port", "flows").filter(
            self.contacts["alert"]
        )
        sums = {
            end: contacts.named(alerting.group_by("own", end).agg(col("flows").cast(pl.Int64).sum()))
            for end in ("host", "peer", "port")
        }
        return most_flows(
            [
                rows.select("own", "flows", end=pl.lit(end), value=col(end).cast(pl.String))
                for end, rows in sums.items()
            ]
        )

    def flow_scores(
        self, flows: Flows, contacts: Contacts, trained_on: np.ndarray | bool = False
    ) -> pl.DataFrame:
        """A row for each flow: `file`, `record`, `score`, `alert`, `silenced` and `trained_on`."""
        scores = self.contacts.select("score", "alert", "silenced")[contacts.of_flow]
        return flows.origins().hstack(scores).with_columns(trained_on=trained_on)

    def alert_flows(self, flows: Flows, contacts: Contacts) -> pl.DataFrame:
        """The flows of the alerts, leads and cleared, with their `alert_id`, `capture` and `name`."""
        kept = self.contacts["alert_id"].is_not_null().to_numpy()[contacts.of_flow]
        about = contacts.table.select("capture", "name", self.contacts["alert_id"])[contacts.of_flow[kept]]
        return flows.to_frame(kept).hstack(contacts.named(about))

    def judged(self, contacts: Contacts, verdicts: pl.DataFrame) -> FlowFindings:
        """The same findings under other verdicts."""
        scores = self.contacts.with_columns(score="detected")
        found = _findings(contacts, scores, self.silenced["rule"].to_list(), verdicts).in_words()
        if not self.overview:
            return found
        # An excerpt would give smaller counts than the run found.
        key = ["capture", "alert_id"]
        known = pl.concat(getattr(self, name).drop("score", "verdict") for name in LISTS)
        lists = {name: getattr(found, name).update(known.unique(key, keep="first"), on=key) for name in LISTS}
        return replace(self, contacts=found.contacts, **lists)


def find_incidents(
    contacts: Contacts,
    scores: pl.DataFrame,
    allow_list: Sequence[Rule] = (),
    verdicts: pl.DataFrame | None = None,
) -> FlowFindings:
    """Merge the contacts that alert, leaving out what the allow-list covers.

    `verdicts` has an `alert_id` and a `verdict`, `attack` or `benign`, in each row.
    """
    return tally_incidents(contacts, scores, allow_list, verdicts).in_words()


def tally_incidents(
    contacts: Contacts, scores: pl.DataFrame, allow_list: Sequence[Rule], verdicts: pl.DataFrame | None
) -> FlowFindings:
    """The same with each list as tallies, of which several partitions' can be joined."""
    scores = scores.with_columns(rule=_first_rule(contacts, allow_list))
    return _findings(contacts, scores, [rule.text for rule in allow_list], verdicts)


def join_tallies(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One list, from those of different hosts."""
    rows = pl.concat(parts, how="vertical_relaxed")
    background = rows.filter(alert_id=BACKGROUND).sort(-col("busiest"), "busiest_at", "busiest_key")
    every = {
        name: col(name).list.explode().unique().sort()
        for name in ("every_port", "every_peer", "every_window")
    }
    joined = background.group_by("capture").agg(
        col(*_SUMMED, "hosts").sum(),
        col("first_seen").min(),
        col(_HIGHEST).max(),
        col("threat").sort_by(-col("score"), "worst_at").first(),
        **every,
    )
    joined = joined.with_columns(
        col(f"every_{one}").list.len().alias(f"{one}s") for one in ("port", "peer", "window")
    )
    first = background.unique("capture", keep="first").update(joined, on="capture")
    return pl.concat([rows.filter(col("alert_id") != BACKGROUND), first], how="vertical_relaxed")


def most_flows(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Several frames like `FlowFindings.busiest` as one."""
    sums = pl.concat(parts).group_by("own", "end", "value").agg(col("flows").sum())
    return sums.sort(-col("flows"), "value").filter(pl.int_range(pl.len()).over("own", "end") < BUSIEST)


def _findings(
    contacts: Contacts, scores: pl.DataFrame, rules: list[str], verdicts: pl.DataFrame | None
) -> FlowFindings:
    verdicts = _NO_VERDICTS if verdicts is None else verdicts.select(_NO_VERDICTS.columns).cast(pl.String)
    verdicts = verdicts.unique("alert_id", keep="last")
    retired, lifted = map(pl.Series, spread_verdicts(contacts, verdicts))
    score, allowed = col("score"), col("rule") != NO_RULE
    scores = scores.drop("alert_id", strict=False).with_columns(
        detected=score, score=score + (1 - score) * SAME_PEER * lifted
    )
    table = (
        contacts.table.select(_READ)
        .hstack(scores)
        .with_row_index()
        .with_columns(retired=retired, lifted=lifted)
    )
    table = table.filter((score >= ALERT) | ((col("evidence") >= LEAD) & col("own")))
    table = _with_ids(table, contacts).join(verdicts, on="alert_id", how="left", maintain_order="left")
    table = table.with_columns(col("verdict").fill_null(pl.when("retired").then(pl.lit("benign"))))
    table = table.with_columns(
        score=col("verdict").replace_strict({"attack": CONFIRMED, "benign": CLEARED}, default=score)
    )

    silenced = table.filter(allowed, score >= ALERT)
    counts = np.bincount(silenced["rule"].to_numpy(), silenced["flows"].to_numpy(), len(rules)).astype(
        np.int64
    )
    shown = table.filter(~allowed)
    alerts, rest = shown.filter(score >= ALERT), shown.filter(score < ALERT)
    # What is left of an alert, such as its quieter windows, is no lead beside it.
    rest = rest.join(alerts.select("capture", "alert_id"), on=["capture", "alert_id"], how="anti")
    rest = rest.with_columns(score="evidence", threat=pl.lit(UNKNOWN))
    cleared = col("verdict").eq_missing("benign")
    listed = pl.concat([part.select("index", "alert_id") for part in (alerts, rest)])
    scores = scores.with_columns(
        score=scores["score"].clone().scatter(table["index"], table["score"]),
        alert_id=pl.repeat(None, len(scores), dtype=pl.String, eager=True).scatter(*listed),
    ).with_columns(alert=(score >= ALERT) & ~allowed, silenced=(score >= ALERT) & allowed)
    figures = channel_figures(
        contacts, listed.select(contacts.table["channel"].gather(listed["index"])).to_series()
    )
    return FlowFindings(
        _merged(alerts, contacts, figures),
        _merged(rest.filter(~cleared), contacts, figures),
        _merged(rest.filter(cleared), contacts, figures),
        pl.DataFrame({"rule": rules, "flows": counts}, {"rule": pl.String, "flows": pl.Int64}),
        scores,
    )


def _first_rule(contacts: Contacts, rules: Sequence[Rule]) -> np.ndarray:
    """Each contact's first matching rule, or `NO_RULE`."""
    first = np.full(len(contacts), NO_RULE, np.int32)
    if not rules:
        return first
    packed = addresses.from_text(contacts.addresses["address"].to_arrow())
    host, peer, name, port, protocol = (
        contacts.table[column].to_numpy() for column in ("host", "peer", "name", "port", "protocol")
    )

    def under(domains: Sequence[str]) -> np.ndarray:
        listed = pl.Series(domains, dtype=pl.String)
        named = covering_domains(contacts.names["name"], listed).is_not_null().to_numpy()[name]
        # A lookup is named by its registered domain, so a rule below that needs all of its queries.
        asked = contacts.queries.with_columns(
            under=covering_domains(contacts.queries["query"], listed).is_not_null()
        )
        named[asked.filter(col("under").all().over("contact"))["contact"].to_numpy()] = True
        return named

    for number, rule in reversed(list(enumerate(rules))):
        matches = np.ones(len(contacts), bool)
        if rule.hosts:
            matches &= addresses.within(packed, rule.hosts)[host]
        if rule.peers or rule.peer_domains:
            matches &= addresses.within(packed, rule.peers)[peer] | under(rule.peer_domains)
        if rule.domains:
            matches &= under(rule.domains)
        if rule.ports:
            matches &= (rule.ports[0] <= port) & (port <= rule.ports[1])
        if rule.protocol is not None:
            matches &= np.isin(protocol, [ICMP, ICMP6] if rule.protocol == ICMP else rule.protocol)
        first[matches] = number
    return first


def _with_ids(table: pl.DataFrame, contacts: Contacts) -> pl.DataFrame:
    """Give each contact its `alert_id` and its `behaviour` there.

    An alert is a host's scanning, its generated domains, its moves to one other host, another of its
    channels, all that only the model holds against it, an outside host, or all background probing.
    """
    kind, weak = col("behaviour"), col("evidence") < ALERT
    unexplained = pl.when("lifted").then(pl.lit("confirmed peer")).otherwise(pl.lit("model"))
    explained = (col("evidence") >= HINT) & ~(col("lifted") & weak)
    table = table.with_columns(behaviour=pl.when(explained).then(kind.cast(pl.String)).otherwise(unexplained))
    scan = kind.is_in(["port scan", "sweep"])
    # A scan's brief contacts belong to it too: other probes, and the open ports that it found.
    sure = scan & (col("detected") >= ALERT)
    probe = col("probing") & ~col("housekeeping") & sure.any().over("host")
    hit = weak & (sure.any().over("pair") | sure.any().over("service"))
    part = (
        (probe | hit) & (col("series_windows") < BRIEF_WINDOWS) & col("indicator").is_null() & ~col("lifted")
    )
    table = table.with_columns(
        behaviour=pl.when(part & col("own") & ~scan).then(pl.lit("sweep")).otherwise(kind),
        background=(~col("own") & (kind == "unsolicited")).all().over("host"),
    )
    destination = pl.when("by_name").then("name").otherwise("peer")
    alert_id = (
        pl.when("background")
        .then(pl.lit(BACKGROUND))
        .when(~col("own") | scan)
        .then(pl.format("flow:{}>*", "host"))
        .when(kind == "generated domains")
        .then(pl.format("flow:{}>*generated", "host"))
        .when(kind == "lateral movement")
        .then(pl.format("flow:{}>{}:*", "host", "peer"))
        .when(kind == "model")
        .then(pl.format("flow:{}>*model", "host"))
        .otherwise(service_id(destination))
    )
    return table.with_columns(contacts.named(table).select(alert_id=alert_id))


def _merged(table: pl.DataFrame, contacts: Contacts, figures: pl.DataFrame) -> pl.DataFrame:
    """An alert is described by its worst contact, and named after the ends and port that met most."""
    met = ("host", "peer", "name", "port", "protocol")
    # Of generated domains, one that was called matters more than any that was only looked up.
    busy = col("met_flows") + 2**32 * ~col("lookup")
    busiest, background = busy.arg_max(), col("alert_id") == BACKGROUND
    keys = {f"{end}_key": contacts.addresses["key"].gather(table[end]) for end in ("host", "peer")}
    told = col("by_name") | col("indicator").is_not_null()
    merged = (
        table.with_columns(**keys)
        .lazy()
        .sort("first_seen", "host_key", maintain_order=True)
        .with_columns(
            name=col("name") * told, channel=pl.when(~background).then("channel"), background=background
        )
        .with_columns(met_flows=col("openings").cast(pl.Int64).sum().over("alert_id", *met))
        .group_by("capture", "alert_id")
        .agg(
            col(_SUMMED).sum(),
            col("first_seen").min(),
            col(_HIGHEST).max(),
            col("own", "own_hosts").first(),
            col("behaviour", "channel").get(col("evidence").arg_max()),
            col(*met, "peer_hosts").get(busiest),
            threat=col("threat").get(col("score").arg_max()).fill_null(UNKNOWN),
            hosts=col("host").n_unique(),
            peers=col("peer").n_unique(),
            ports=col("port").n_unique(),
            windows=col("window").n_unique(),
            every_port=col("port").unique().sort(),
            # What `join_tallies` needs
            every_peer=col("peer_key").filter("background").unique(),
            every_window=col("window").filter("background").unique(),
            busiest=busy.max(),
            busiest_at=col("first_seen").get(busiest),
            busiest_key=col("host_key").get(busiest),
            worst_at=col("first_seen").get(col("score").arg_max()),
        )
        .join(figures.lazy(), on="channel", how="left")
        .collect()
    )
    return contacts.named(merged)


def _in_words(tallies: pl.DataFrame) -> pl.DataFrame:
    return (
        tallies.with_columns(
            protocol=protocol_name(),
            score=col("score") * pl.when("own").then(1.0).otherwise(OUTSIDE_WEIGHT),
            origin=pl.when("own").then(pl.lit("home")).otherwise(pl.lit("outside")),
            peer_hosts=pl.coalesce("callers", "peer_hosts").round().cast(pl.Int64),
        )
        .with_columns(reason=reason_in_words(), techniques=techniques())
        .sort("score", "flows", "capture", "alert_id", descending=[True, True, False, False])
        .select(COLUMNS)
    )
