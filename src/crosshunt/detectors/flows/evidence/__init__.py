"""Evidence that needs no labels, on one scale from 0 to 1. `ALERT` is enough for an alert."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.evidence import calling, probing, tunnels
from crosshunt.detectors.flows.evidence.moves import lateral_movement
from crosshunt.detectors.flows.evidence.scale import ALERT as ALERT
from crosshunt.detectors.flows.evidence.signs import is_shared

# Stored models refer to a kind by its place here, so new ones go at the end.
KINDS = (
    *("port scan", "sweep", "flood", "retries", "password guessing", "beaconing", "unusual volume"),
    *("rare peer", "unsolicited", "long session", "dns tunnel", "generated domains", "lateral movement"),
)


def weigh(contacts: Contacts) -> pl.DataFrame:
    """A column of strengths for each of `KINDS`. Talk to a multicast or broadcast group is no evidence."""

    def strengths(rows: pl.DataFrame, kinds: dict[str, pl.Expr]) -> pl.DataFrame:
        counted = {
            name: (value * ~col("to_group")).fill_nan(0).cast(pl.Float32) for name, value in kinds.items()
        }
        return rows.lazy().select(**counted).collect()

    channels = calling.described(contacts.channels)
    in_dns = {"dns tunnel": tunnels.tunnel(), "generated domains": tunnels.generated_domains()}
    outward = strengths(channels, calling.kinds() | in_dns)
    suspects = channels["host"].filter(outward.max_horizontal() >= ALERT)
    channels = channels.with_columns(suspect=col("host").is_in(suspects.implode()))
    spread = contacts.from_channels(
        outward.hstack(strengths(channels, {"lateral movement": lateral_movement()}))
    )
    by_contact = strengths(contacts.table, probing.kinds() | {"generated domains": tunnels.blind_lookups()})
    return pl.select(
        pl.max_horizontal(part[kind] for part in (by_contact, spread) if kind in part).alias(kind)
        for kind in KINDS
    )


def widely_used(contacts: Contacts) -> pl.Series:
    """Which contacts go to a destination that several of the network's hosts share."""
    return contacts.from_channels(contacts.channels.select(is_shared())).to_series()


def strongest(strengths: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From a column for each kind: each contact's strongest kind, and its score.

    The score is that kind's strength, raised by a second kind only as far as that would alert by itself.
    Kinds share their signs, so two weak ones are not two witnesses.
    """
    columns = iter(strengths)
    first = next(columns).copy()
    kind, second = np.zeros(len(first), np.int8), np.zeros_like(first)
    for number, column in enumerate(columns, 1):
        np.maximum(second, np.minimum(first, column), out=second)
        kind[column > first] = number
        np.maximum(first, column, out=first)
    return kind, first + (1 - first) * np.maximum(second - ALERT, 0)
