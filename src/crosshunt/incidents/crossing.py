"""What ties processes to flow alerts."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl
from polars import col

from crosshunt.incidents.clocks import Clocks
from crosshunt.incidents.host_links import file_name
from crosshunt.incidents.links import around, links
from crosshunt.incidents.traffic import LATERAL, Traffic

SLACK = timedelta(minutes=5)


def makers(clocks: Clocks, traffic: Traffic) -> pl.DataFrame:
    """Links from each process, as `a`, to the alerts and leads whose flows it made."""
    table, alerts = clocks.suspects.table, traffic.alerts.select("alert_id", alert="node")
    outward = clocks.suspects.connections.filter(~col("inbound"))
    exact = clocks.matched.filter(~col("inbound")).join(alerts, on="alert_id")
    # Many logs lack the client's port. The ends then tell, if one program alone called them at the time.
    spans = traffic.alerts.join(exact, on="alert_id", how="anti").select(
        col("port").cast(pl.Int64),
        "first_seen",
        "last_seen",
        alert="node",
        local_address="host",
        remote_address="peer",
    )
    by_ends = outward.join(spans, on=["local_address", "remote_address", "port"])
    by_ends = by_ends.filter(col("time").is_between(col("first_seen") - SLACK, col("last_seen") + SLACK))
    by_ends = by_ends.with_columns(table["program"].gather(by_ends["node"]))
    by_ends = by_ends.filter(col("program").n_unique().over("alert") == 1)
    pairs = pl.concat(frame.select("node", "alert", "remote_address") for frame in (exact, by_ends))
    pairs = pairs.unique(["node", "alert"], keep="first", maintain_order=True)
    pairs = pairs.hstack(table.select("program", "launcher", "cleared")[pairs["node"]])
    why = pl.format("{} made the connections to {}.", file_name("program"), "remote_address")
    return links(pairs.filter(~col("launcher"), ~col("cleared")), "node", "alert", why)


def coincidences(clocks: Clocks, traffic: Traffic, made: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """An alert began just as a suspect process did on its host, or on the host that it moved to."""
    seeds = clocks.suspects.table.filter("seed").select("machine", "first_seen", process="node")
    alerts = traffic.alerts.filter("seed", "own").rename({"first_seen": "time"})
    addresses = clocks.suspects.addresses.select("address", "machine")
    unexplained = ~col("node").is_in(made["b"].implode()) | (col("behaviour") == LATERAL)
    for end, rows, why in (
        (
            "host",
            alerts,
            pl.format("An alert of {} began just as a suspect process started there.", "machine"),
        ),
        (
            "peer",
            alerts.filter(behaviour=LATERAL),
            pl.format("What happened on {} began just as {} reached it.", "machine", "host"),
        ),
    ):
        named = rows.join(addresses, left_on=end, right_on="address")
        yield links(around(named, seeds, "machine", SLACK), "process", "node", pl.when(unexplained).then(why))
