"""What earlier runs saw of a network, as a frame that the caller stores and hands back.

A row is one of the user's hosts and a service that it called. History can raise a score, because a peer is
new or a slow beacon has more calls, and lower one because many hosts share a peer. Age never lowers it.
"""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl
from polars import col

if TYPE_CHECKING:
    from crosshunt.detectors.flows.contacts import Contacts

KEY = ["host", "destination", "port", "protocol"]
CALLS_KEPT = 48
SETTLING = timedelta(days=3)  # until history is so long, everything is new and so nothing is
NEW_FOR = timedelta(days=7)


def remember(contacts: Contacts, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """`earlier`, with these contacts added. Adding the same ones again changes nothing.

    The columns are `KEY`, `first_seen`, `last_seen`, and the times of the latest `calls`, one a window.
    """
    own = contacts.table.filter("own", ~col("to_group"), ~col("lookup"), ~col("relayed"))
    # A scan's targets would swamp the rest.
    own = own.filter(~col("probing") | (col("series_windows") > 1))
    seen = contacts.named(own.select("host", "peer", "name", "by_name", *KEY[2:], "first_seen", "last_seen"))
    seen = seen.select(
        "host",
        pl.when("by_name").then("name").otherwise("peer").alias("destination"),
        *KEY[2:],
        "first_seen",
        "last_seen",
        calls=pl.concat_list("first_seen"),
    )
    return merged(seen if earlier is None else pl.concat([earlier.select(seen.columns), seen]))


def merged(histories: pl.DataFrame) -> pl.DataFrame:
    """One history, from the rows of several."""
    return (
        histories.group_by(KEY)
        .agg(
            col("first_seen").min(),
            col("last_seen").max(),
            col("calls").list.explode().unique().sort().tail(CALLS_KEPT),
        )
        .sort(KEY)
    )


def earlier_calls(channels: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """The `channel` and `seconds` of remembered calls from before each channel's first in this run."""
    return (
        channels.select("channel", "first_seen", *KEY)
        .join(history.select(*KEY, "calls"), on=KEY)
        .explode("calls")
        .filter(col("calls") < col("first_seen"))
        .select("channel", seconds=col("calls").dt.epoch("us") / 1e6)
    )


def recall(channels: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """By `channel`: the `earlier_hosts` of `earlier_fleet` that called its destination, and if it is `new`.

    A peer outside is new if no host called it until lately, and one inside if this host did not.
    """
    by_anyone = history.group_by("destination").agg(
        anyones=col("first_seen").min(), earlier_hosts=col("host").n_unique()
    )
    first = pl.min_horizontal("first_seen", pl.when("outbound").then("anyones").otherwise("own_first"))
    settled = first > pl.lit(history["first_seen"].min()) + SETTLING
    return (
        channels.join(by_anyone, on="destination", how="left")
        .join(history.select(*KEY, own_first="first_seen"), on=KEY, how="left")
        .select(
            "channel",
            "earlier_hosts",
            earlier_fleet=history["host"].n_unique(),
            new=settled & (col("first_seen") - first < NEW_FOR),
        )
    )
