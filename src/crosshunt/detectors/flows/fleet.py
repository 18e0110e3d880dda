"""What only the whole fleet shows: how many hosts use a peer, a port or a name, and who serves whom.

A partition's contacts give their `Ties`. The functions `of_pairs`, `of_uses` and `of_services` need all ties
to a peer, a domain or a port, and `in_fleet` adds what they found to the contacts.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.kernels.keys import are_first, number_groups

if TYPE_CHECKING:
    from crosshunt.detectors.flows.contacts import Contacts

CALLERS = -1  # in place of a service: any traffic to the outside
_OF_CONTACTS = ("peer_hosts", "port_hosts", "own_hosts", "relayed")
_OF_NAMES = ("name_hosts", "domain_hosts", "domain_names", "dead_domains", "asked_domains")
_USE = ("host", "name", "by_name", "own", "lookup", "bare")


class Ties(NamedTuple):
    """Ties, or what the fleet says of each. Addresses are given by their keys."""

    pairs: pl.DataFrame
    """A row for each `pair` of a host and a peer, in order."""
    uses: pl.DataFrame
    """A row for each way in which a host uses a name, in order."""
    services: pl.DataFrame
    """For each `capture` and `service`, the count of the user's `hosts` that call it."""


def service_of(rows: pl.DataFrame) -> pl.Series:
    """Port and protocol as one number."""
    return rows["port"].cast(pl.Int32) * 512 + rows["protocol"]


def ties_of(contacts: Contacts) -> Ties:
    """What these contacts tell the fleet."""
    table, keys = contacts.table, contacts.addresses["key"]
    pair = table["pair"].to_numpy()
    directory = col("port").is_in(ports.DIRECTORY) & (col("failed") < col("openings"))
    marks = table.select(
        calls=col("own") & (col("port") > 0),
        directory=directory,
        as_client=directory | (col("outbound") & ~col("lookup") & col("web")),
    )
    ends = table.select("host", "peer").filter(are_first(pair))
    pairs = pl.DataFrame(
        {end.name: keys.gather(end) for end in ends}
        | {mark.name: np.bincount(pair[mark.to_numpy()], minlength=len(ends)) > 0 for mark in marks}
    )
    called = table.select("capture", "own", "port", "protocol").filter(are_first(table["service"].to_numpy()))
    called = called.filter("own")
    callers = table.lazy().filter("own", "outbound").select("capture", "host").unique().collect()
    services = pl.concat(
        [
            called.select("capture", service=service_of(called)),
            callers.select("capture", service=pl.repeat(CALLERS, len(callers), dtype=pl.Int32)),
        ]
    )
    return Ties(pairs, _uses(contacts), services.group_by("capture", "service").len("hosts"))


def of_pairs(incoming: pl.DataFrame, outgoing: pl.DataFrame) -> pl.DataFrame:
    """A row for each `incoming` pair, which are all to some peers. `outgoing` are all from those peers."""
    peer = number_groups(incoming["peer"])
    clients = outgoing.filter("as_client")["host"].unique().implode()
    calls = outgoing.lazy().filter("calls", col("host").is_in(incoming["peer"].unique().implode()))
    calls = calls.select(host="peer", peer="host", solicited=True)
    answered = incoming.lazy().join(calls, on=["host", "peer"], how="left", maintain_order="left")
    return answered.select(
        col("solicited").fill_null(False),
        peer_hosts=np.bincount(peer).astype(np.float32)[peer],
        peer_serves=(np.bincount(peer, incoming["directory"].to_numpy()) > 0)[peer],
        peer_is_client=col("peer").is_in(clients),
    ).collect()


def of_uses(uses: pl.DataFrame) -> pl.DataFrame:
    """A row for each use, given all uses of their domains."""
    asked_of = uses.filter("by_name", col("asked_of") != 0).select("name", host="asked_of", relayed=True)
    uses = uses.join(asked_of.unique(), on=["name", "host"], how="left", maintain_order="left")
    uses = uses.with_columns(col("relayed").fill_null(False), named=col("by_name") & col("own"))
    # A proxy or resolver that passes a request on is not another host that wants it.
    callers = col("host").filter(col("named") & ~col("relayed")).n_unique()
    same_use, domain = ("capture", "lookup", "bare"), ("capture", "domain")
    # A host may ask over IPv6 and call over IPv4, so a generated domain counts for every host that uses it.
    worst = (col("dead_domains").cast(pl.Int64) * 2**32 + col("asked_domains")).max().over(domain)
    counts = {
        "name_hosts": callers.over(*same_use, "name"),
        "domain_hosts": callers.over(*same_use, "domain"),
        "domain_names": col("name").filter(col("named") & ~col("lookup")).n_unique().over(domain),
        "dead_domains": worst // 2**32,
        "asked_domains": worst % 2**32,
    }
    return uses.select(
        "relayed", **{name: (count * col("named")).cast(pl.UInt32) for name, count in counts.items()}
    )


def of_services(services: pl.DataFrame) -> pl.DataFrame:
    """The sums of several partitions' counts."""
    return services.group_by("capture", "service").agg(col("hosts").sum())


def alone(contacts: Contacts) -> Contacts:
    """Contacts that are the whole fleet, with what that shows."""
    pairs, uses, services = ties_of(contacts)
    return in_fleet(contacts, Ties(of_pairs(pairs, pairs), of_uses(uses), services))


def in_fleet(contacts: Contacts, said: Ties) -> Contacts:
    """Add what the fleet said of these contacts' ties."""
    table, (named, use) = contacts.table, _number_uses(contacts.table)
    service = table["service"].to_numpy()
    firsts = table.select("capture", "port", "protocol").filter(are_first(service))

    def hosts(of: pl.Series | pl.Expr) -> pl.Series:
        asked = firsts.with_columns(service=of)
        found = asked.join(said.services, on=["capture", "service"], how="left", maintain_order="left")
        return found["hosts"].fill_null(0).cast(pl.Float32).gather(service)

    place = np.full(len(table), len(said.uses), np.uint32)
    place[named] = use
    uses = pl.concat([said.uses, said.uses.clear(1).fill_null(strategy="zero")], rechunk=True)
    table = table.hstack(said.pairs.select("solicited", "peer_hosts")[table["pair"]]).with_columns(
        port_hosts=hosts(service_of(firsts)),
        own_hosts=hosts(pl.lit(CALLERS, pl.Int32)),
        relayed=uses["relayed"].gather(place),
    )
    first = np.flatnonzero(are_first(table["channel"].to_numpy()))[contacts.channels["channel"].to_numpy()]
    channels = contacts.channels.with_columns(
        *table.select(_OF_CONTACTS)[first],
        *said.pairs.select("peer_serves", "peer_is_client")[table["pair"].gather(first)],
        *uses.select(_OF_NAMES)[place[first]],
    )
    return replace(contacts, table=table, channels=channels)


def _number_uses(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The contacts that have a name, and the use of each."""
    named = np.flatnonzero(table["name"].to_numpy())
    rows = table.select(*_USE, "peer", "proxied")[named]
    return named, number_groups(*rows.select(*_USE, (col("peer") + 1) * (col("proxied") | col("lookup"))))


def _uses(contacts: Contacts) -> pl.DataFrame:
    """`asked_of` is the proxy or resolver that was asked for the name, or 0."""
    named, use = _number_uses(contacts.table)
    rows = contacts.table.select(*_USE, "capture", "peer", "proxied", "channel")[named].with_columns(use=use)
    generated = contacts.channels.select("channel", "dead_domains", "asked_domains")
    worst = rows.join(generated, on="channel").group_by("use").agg(col("dead_domains", "asked_domains").max())
    rows = rows.filter(are_first(use)).join(worst, on="use", how="left", maintain_order="left")
    keys = contacts.addresses["key"]
    return rows.select(
        *("capture", "by_name", "own", "lookup", "bare"),
        col("dead_domains", "asked_domains").fill_null(0).cast(pl.UInt32),
        *contacts.names[rows["name"]],
        host=keys.gather(rows["host"]),
        asked_of=pl.lit(keys.gather(rows["peer"])) * (col("proxied") | col("lookup")),
    )
