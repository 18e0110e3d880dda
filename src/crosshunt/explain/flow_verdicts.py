"""Alerts' ids, and what a verdict on one does to the scores.

An id says what the alert is about, and holds no time or file name, so it is the same on every day:
`flow:10.0.0.5>example.com:443/tcp`. A host's scanning is `flow:10.0.0.5>*`.
"""

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.records.flows import PROTOCOLS

CLEARED, CONFIRMED = 0.0, 1.0
SAME_PEER = 0.9  # the chance that another caller of a confirmed attacker's peer is a victim too
_ID = r"^flow:(?P<host>[^>]+)>(?P<destination>[^*]+):(?P<port>\d+)/(?P<protocol>[\w-]+)$"


def protocol_name() -> pl.Expr:
    """The column `protocol` as text."""
    names = {number: name for name, number in PROTOCOLS.items()}
    return col("protocol").replace_strict(
        names, default=col("protocol").cast(pl.String), return_dtype=pl.String
    )


def service_id(destination: pl.Expr) -> pl.Expr:
    """The id of a `host`'s channel, from columns of text."""
    return pl.format("flow:{}>{}:{}/{}", "host", destination, "port", protocol_name())


def spread_verdicts(contacts: Contacts, verdicts: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which contacts a benign verdict on a service retires, and which call a confirmed attacker's peer.

    Both reach other hosts only for a name or a peer outside. A peer inside is a victim, a server or a proxy,
    and a resolver or a clock outside serves everyone.
    """
    if verdicts.is_empty():
        return np.zeros(len(contacts), bool), np.zeros(len(contacts), bool)
    judged = verdicts.select("verdict", col("alert_id").str.extract_groups(_ID).struct.unnest()).drop_nulls()
    destinations = judged["destination"].implode()
    table = contacts.table.select(
        "peer", "name", "port", "protocol", "outbound", "housekeeping", "own", "relayed"
    )
    named = contacts.names["name"].is_in(destinations).fill_null(False).gather(table["name"])
    addressed = contacts.addresses["address"].is_in(destinations).gather(table["peer"])
    near = contacts.named(table.with_row_index().filter(named | (addressed & col("outbound")), "own"))
    near = near.with_columns(col("port").cast(pl.String), protocol=protocol_name())
    retired, lifted = np.zeros((2, len(table)), bool)
    benign, attacks = (
        judged.filter(verdict="benign"),
        judged.filter(verdict="attack")["destination"].implode(),
    )
    for end in ("name", "peer"):
        service = near.join(
            benign, left_on=[end, "port", "protocol"], right_on=["destination", "port", "protocol"]
        )
        retired[service["index"].to_numpy()] = True
    calling = col("name").is_in(attacks) | (col("peer").is_in(attacks) & ~col("housekeeping"))
    lifted[near.filter(calling, ~col("relayed"))["index"].to_numpy()] = True
    return retired & ~lifted, lifted
