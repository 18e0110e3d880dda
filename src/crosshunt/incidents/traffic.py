"""What ties flow alerts together, and what the flows say of the connections in host logs."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.incidents.links import chained, links

if TYPE_CHECKING:
    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.records.flows import Flows

PAUSE = timedelta(days=7)  # after so long a silence, a host's next alert is another matter
INCUBATION = timedelta(days=1)  # from a move to another host, to that host's first alert
FEW_CALLERS, RARE_SHARE = 3, 0.2  # a peer with more callers than both allow is the network's
SHARED_DOMAINS = 5
LATERAL = "lateral movement"
GENERATED = "generated domains"
BACKGROUND = "flow:*>*"
MOST_CERTAIN = 1 - 2**-7


class Traffic:
    """A hunt's flows. Its alerts and leads are the nodes from `first_node` on.

    A lead is a seed only if an earlier hunt `reported` it as an alert.
    """

    def __init__(
        self, flows: Flows, contacts: Contacts, findings: FlowFindings, reported: pl.Series, first_node: int
    ) -> None:
        self.flows, self.contacts, self.findings = flows, contacts, findings
        lasting = col("alert_id").is_in(reported.implode())
        parts = [findings.alerts.with_columns(seed=True), findings.leads.with_columns(seed=lasting)]
        alerts = pl.concat(parts, how="vertical_relaxed").filter(col("alert_id") != BACKGROUND)
        home = contacts.addresses.filter(col("home") | col("group"))["address"].implode()
        one_peer = (col("peers") == 1) & ~col("port").is_in(ports.HOUSEKEEPING) & ~col("peer").is_in(home)
        self.alerts = alerts.unique("alert_id", keep="first", maintain_order=True).with_columns(
            node=pl.int_range(pl.len()) + first_node,
            own=col("origin") == "home",
            confirmed=col("verdict").eq_missing("attack"),
            destination=pl.when(col("behaviour") != LATERAL).then(
                pl.coalesce("name", pl.when(one_peer).then("peer"))
            ),
            called=col("host").is_in(col("peer").filter(col("origin") == "home", col("seed")).implode()),
            weight=-(1 - col("score").clip(0, MOST_CERTAIN)).log(2),
        )
        """`destination` is the name or outside address that an alert is about, if it is about one."""
        self._few = max(
            FEW_CALLERS, RARE_SHARE * float(contacts.table["own_hosts"].to_numpy().max(initial=0))
        )

    def links(self) -> Iterator[pl.DataFrame]:
        """Between the alerts of different hosts. Those of one host are joined by their `marks`."""
        seeds = self.alerts.filter("seed")
        own, outside = seeds.filter("own"), seeds.filter(~col("own"))
        callers = own.unique(["host", "destination"], keep="first")
        yield chained(callers, "destination", pl.format("Several of its hosts called {}.", "destination"))
        yield self._same_domains(own.filter(behaviour=GENERATED))

        firsts = own.sort("first_seen").unique("host", keep="first")
        moves = own.filter(behaviour=LATERAL).join(firsts, left_on="peer", right_on="host")
        began = col("first_seen_right").is_between(col("first_seen"), col("last_seen") + INCUBATION)
        why = pl.format("The alerts of {} began after {} had reached it.", "peer", "host")
        yield links(moves.filter(began), "node", "node_right", why)

        called = outside.join(own.unique("peer", keep="first"), left_on="host", right_on="peer")
        yield links(called, "node", "node_right", pl.format("{} also came in from outside.", "host"))

    def other_callers(self) -> pl.DataFrame:
        """For the `node` of each alert with a rare peer, the hosts that called that peer without an alert."""
        alerts = self.alerts.filter("seed", "own", col("peer_hosts").is_between(2, self._few))
        alerts = alerts.drop_nulls("destination")
        quiet = _sums(self._contacts_with(alerts["peer"], ~col("alert") & col("own") & ~col("relayed")))
        found = quiet.join(
            alerts.select("node", "peer", "name", "port"), on=["peer", "port"], suffix="_sought"
        )
        found = found.filter(col("name_sought").is_null() | (col("name") == col("name_sought")))
        return found.filter(~col("host").is_in(self.alerts.filter("seed")["host"].implode()))

    def made_by(self, calls: pl.DataFrame) -> pl.DataFrame:
        """The traffic in no alert of each `node`, by its `host`, `peer`, `port`, `since` and `until`."""
        rare = (col("peer_hosts") <= self._few) & ~col("housekeeping") & col("alert_id").is_null()
        rows = self._contacts_with(calls["peer"], rare).join(calls, on=["host", "peer", "port"])
        rows = rows.filter(col("last_seen") >= col("since"), col("first_seen") <= col("until"))
        return _sums(rows.sort("node").unique("contact", keep="first"), "node")

    def same_as(self, connections: pl.DataFrame) -> pl.DataFrame:
        """Connections of host logs beside each flow with the same ends: its `flow_time` and `alert_id`."""
        table = self.flows.table
        ends = connections.drop_nulls(["local_address", "local_port", "remote_port"]).with_columns(
            **{
                f"{side}_{part}": pl.when("inbound").then(f"{theirs}_{own}").otherwise(f"{ours}_{own}")
                for side, ours, theirs in (("src", "local", "remote"), ("dst", "remote", "local"))
                for part, own in (("ip", "address"), ("port", "port"))
            }
        )
        both = pl.DataFrame(table.select(["src_port", "dst_port"])).cast(pl.Int64)
        pair = col("src_port") * 2**16 + col("dst_port")
        chosen = both.select(pair.is_in(ends.select(pair).to_series().implode())).to_series().to_numpy()
        flows = self.flows.to_frame(chosen).select(
            "src_ip",
            "dst_ip",
            col("src_port", "dst_port").cast(pl.Int64),
            flow_time="time",
            alert_id=self.findings.contacts["alert_id"].gather(self.contacts.of_flow[np.flatnonzero(chosen)]),
        )
        return ends.join(flows, on=["src_ip", "dst_ip", "src_port", "dst_port"])

    def _same_domains(self, alerts: pl.DataFrame) -> pl.DataFrame:
        """One generator gives the same names on every host, and on one host's several addresses."""
        ids = self.findings.contacts["alert_id"]
        rows = ids.is_in(alerts["alert_id"].implode()).arg_true()
        asked = self.contacts.table["name"].gather(rows).to_frame().with_columns(ids.gather(rows))
        asked = asked.filter(col("name") > 0).unique().join(alerts.select("alert_id", "node"), on="alert_id")
        pairs = chained(asked, "name", pl.lit("Several of its hosts asked for the same generated domains."))
        return pairs.filter(pl.len().over("a", "b") >= SHARED_DOMAINS).unique()

    def _contacts_with(self, peers: pl.Series, wanted: pl.Expr) -> pl.DataFrame:
        from crosshunt.explain.flow_verdicts import protocol_name  # a hunt in host logs alone is spared it

        numbers = self.contacts.addresses["address"].is_in(peers.implode()).arg_true()
        rows = self.contacts.table["peer"].is_in(numbers.implode()).arg_true()
        found = self.contacts.table[rows].with_columns(
            self.findings.contacts["alert", "alert_id"][rows], contact=rows
        )
        found = self.contacts.named(found.filter(wanted))
        return found.with_columns(col("port").cast(pl.Int64), protocol=protocol_name())


def _sums(contacts: pl.DataFrame, *more: str) -> pl.DataFrame:
    key = [*more, "host", "peer", "name", "port", "protocol"]
    spans = col("first_seen").min(), col("last_seen").max()
    return contacts.group_by(key).agg(col("flows", "bytes_out", "bytes_in").sum(), *spans).sort(key)
