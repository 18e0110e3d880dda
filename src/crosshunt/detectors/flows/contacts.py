"""Contacts, which are what is scored: a host's flows to one peer, name, port and protocol within one window.

A contact is described by itself, by its series (the same peer and port in every window), by its channel, by
the host's other use of that peer and that service, and by the host's sketchy feature vector.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.channels import describe_channels
from crosshunt.detectors.flows.context import host_vectors, in_context
from crosshunt.detectors.flows.fleet import alone, service_of
from crosshunt.detectors.flows.naming import name_flows, registered_domains, tie
from crosshunt.detectors.flows.network import number_addresses
from crosshunt.detectors.flows.part import Part
from crosshunt.detectors.flows.replies import face_servers, join_replies
from crosshunt.detectors.flows.resolutions import Resolutions
from crosshunt.detectors.flows.survey import Survey, survey_flows
from crosshunt.kernels.keys import are_first, number_groups
from crosshunt.records.flows import (
    ECHO_REQUEST,
    ICMP,
    ICMP6,
    ICMP_ERRORS,
    SCHEMA,
    SCTP,
    TCP,
    UDP,
    UNLABELLED,
    Flows,
    State,
)
from crosshunt.sketches.local import windows_of
from crosshunt.sketches.windows import WINDOW_SECONDS

HANDSHAKE_PACKETS, HANDSHAKE_BYTES = 3, 200  # a connection that sent no more was opened and dropped
# A peer that is given so many names, and a new one in this share of its flows, is known by its address.
ROTATING_NAMES, ROTATING_SHARE = 5, 0.9
_MEASURED = [name for name in SCHEMA.names if name not in ("src_ip", "dst_ip", "src_local", "dst_local")]


class NoHosts(Exception):
    """Every flow of a partition was turned to face from a host of another."""


@dataclass
class Contacts(Storable):
    """The contacts of some flows."""

    table: pl.DataFrame
    """A row for each contact. `host` and `peer` are rows of `addresses`, and `name` is a row of `names`."""
    of_flow: np.ndarray
    addresses: pl.DataFrame
    captures: list[str]
    window_seconds: int
    names: pl.DataFrame
    """Each `name` and its registered `domain`. Row 0 is null."""
    channels: pl.DataFrame
    """The channels that could show something, in order of their number `channel`."""
    queries: pl.DataFrame
    """Each `contact` with a resolver, and the distinct names that it asked for as `query`."""

    def __len__(self) -> int:
        return len(self.table)

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows with their `capture`, `host`, `peer` and `name` as text."""
        names = {
            "capture": pl.Series(self.captures),
            "name": self.names["name"],
            **dict.fromkeys(("host", "peer"), self.addresses["address"]),
        }
        return rows.with_columns(
            text.gather(rows[name]).alias(name) for name, text in names.items() if name in rows
        )

    def labels(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Each contact's `label`, an attack if any of its flows is, and that flow's `threat`."""
        worst = first_worst(labels, self.of_flow)
        # Contacts that only a log of names shows come last, and have no flow.
        unlogged = worst.clear(len(self) - len(worst))
        return pl.concat([worst, unlogged]).with_columns(
            col("label").fill_null(UNLABELLED), col("threat").fill_null("")
        )

    def from_channels(self, values: pl.DataFrame) -> pl.DataFrame:
        """Each contact's row of `values`, which has one for each of `channels`. Zeros where there is none."""
        place = np.full(len(self), len(values), np.uint32)
        place[self.channels["channel"].to_numpy()] = np.arange(len(values))
        padded = pl.concat([values, values.clear(1).fill_null(strategy="zero")], rechunk=True)
        return padded[place[self.table["channel"].to_numpy()]]


def first_worst(labels: pl.DataFrame, groups: np.ndarray) -> pl.DataFrame:
    """For groups numbered from 0, the first row that has the group's highest `label`."""
    order = np.lexsort((-labels["label"].to_numpy(), groups))
    return labels[order[np.flatnonzero(np.diff(groups[order], prepend=-1))]]


def find_contacts(
    flows: Flows,
    windows: pl.DataFrame | None = None,
    window_seconds: int = WINDOW_SECONDS,
    home_networks: Sequence[str] = (),
    *,
    foreign: bool = False,
    history: pl.DataFrame | None = None,
) -> Contacts:
    """Group flows into contacts and describe them. `windows` are built here unless they are given.

    With `foreign`, captures in which `home_networks` names nobody are taken for other people's networks.
    `history` is what `history.remember` made of earlier runs.
    """
    part = Part(flows)
    survey = survey_flows(
        lambda work: [work(part)], flows.captures, len(flows.names) > 0, home_networks, foreign=foreign
    )
    _, contacts, vectors = contacts_in(part, survey, window_seconds, history, windows)
    return alone(replace(contacts, table=in_context(contacts.table, vectors)))


def contacts_in(
    part: Part,
    survey: Survey,
    window_seconds: int,
    history: pl.DataFrame | None = None,
    windows: pl.DataFrame | None = None,
) -> tuple[np.ndarray, Contacts, pl.DataFrame]:
    """Which of a part's flows are its hosts', their contacts without `fleet` or `context`, and vectors."""
    flows, records, logged = part.flows, None, len(part.flows)
    if windows is None:
        windows = pl.DataFrame(windows_of(flows, window_seconds))
    if survey.resolutions:
        flows, records = tie(flows, part.records, survey.resolutions)
    known, packed, (hosts, peers) = number_addresses(flows, survey.homes)
    rows = pl.DataFrame(flows.table.select(_MEASURED))
    rows = rows.with_columns(host=hosts, peer=peers, capture=flows.capture_numbers())
    rows = face_servers(join_replies(rows, survey.two_way, survey.replies)).rechunk()
    mine = part.holds(packed)[rows["host"].to_numpy()]
    kept = np.flatnonzero(mine[:logged])
    if not mine.any():
        raise NoHosts
    if not mine.all():
        rows, logged = rows.filter(mine), len(kept)
        if records is not None:
            places = pl.Series(np.cumsum(mine) - 1).cast(pl.UInt32, strict=False).gather(records["flow"])
            records = records.with_columns(flow=places).filter(mine[records["flow"].to_numpy()])
    rows = rows.with_columns(
        # ICMP's "ports" are types, codes and identifiers.
        port=pl.when(col("protocol").is_in([TCP, UDP, SCTP]) | (col("state") == State.UNKNOWN))
        .then("dst_port")
        .otherwise(0),
        window=col("time").dt.epoch("s") // window_seconds * window_seconds,
        flows=pl.int_range(pl.len()) < logged,
    )
    rows = rows.with_columns(series=number_groups(rows["host"], rows["peer"], service_of(rows)))
    rows, names = _with_names(rows, records, known, survey.resolutions)
    of_flow = number_groups(
        rows["series"], rows["window"].to_numpy() // window_seconds << 32 | rows["name"].to_numpy()
    )
    table = _with_groups(_summed(rows.with_columns(contact=of_flow), known, survey.counted))
    # A contact lies in one channel, even if its flows differ in whether a lookup led to them.
    rows = rows.with_columns(channel=table["channel"].gather(of_flow))
    channels = describe_channels(
        table, rows, records, known, names, history if history is not None and len(history) else None
    )
    queries = pl.DataFrame(schema={"contact": pl.Int32, "query": pl.String})
    if records is not None:
        lookups = records.filter(col("kind") == "dns", col("server").is_not_null())
        queries = lookups.select(contact=of_flow[lookups["flow"].to_numpy()], query="name").unique(
            maintain_order=True
        )
    contacts = Contacts(
        table, of_flow[:logged], known, flows.captures, window_seconds, names, channels, queries
    )
    return kept, contacts, host_vectors(windows, known, flows.captures)


def _with_names(
    rows: pl.DataFrame, records: pl.DataFrame | None, known: pl.DataFrame, resolutions: Resolutions | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give each flow its `name`, a row of the second frame. `by_name` says that it is the destination."""
    marks = ("proxied", "lookup", "bare", "by_name")
    if records is None or resolutions is None:
        names = pl.DataFrame(schema={"name": pl.String, "domain": pl.String}).clear(1)
        return rows.with_columns(name=pl.lit(0, pl.UInt32), **dict.fromkeys(marks, False)), names
    rows = rows.hstack(name_flows(rows, records, known, resolutions))
    distinct = pl.concat([pl.Series([None], dtype=pl.String), rows["name"].drop_nulls().unique().sort()])
    count = col("name").n_unique().over("series")
    rotating = (count >= ROTATING_NAMES) & (count > ROTATING_SHARE * pl.len().over("series"))
    return rows.with_columns(
        name=col("name").rank("dense").fill_null(0),
        by_name=col("name").is_not_null() & (col("proxied") | col("lookup") | ~rotating),
    ), pl.DataFrame({"name": distinct, "domain": registered_domains(distinct)})


def _is_answer() -> pl.Expr:
    """Flows of their own that only respond: ICMP's errors, and a well-known UDP service's late answers."""
    protocol, source, destination = col("protocol"), col("src_port"), col("dst_port")
    return (
        ((protocol == UDP) & source.is_in(ports.WEB + ports.HOUSEKEEPING) & (destination >= ports.EPHEMERAL))
        | ((protocol == ICMP) & source.is_in(ICMP_ERRORS))
        | ((protocol == ICMP6) & (source != ECHO_REQUEST[ICMP6]))
    )


def _summed(rows: pl.DataFrame, known: pl.DataFrame, has_counts: np.ndarray) -> pl.DataFrame:
    state, tcp, opening = col("state"), col("protocol") == TCP, ~col("reply")
    # A sensor that drops its own host's packets for their checksums logs an unanswered flow as empty. In a
    # log with no counts at all, every flow is empty, and that says nothing.
    counted = (col("packets_out") + col("packets_in") + col("bytes_out") + col("bytes_in")) > 0
    empty = ~counted & pl.Series(has_counts).gather(rows["capture"])
    failed = state.is_in([State.SILENT, State.REFUSED]) | (empty & (state == State.MIDSTREAM))
    little = col("packets_out").is_between(1, HANDSHAKE_PACKETS) & (col("bytes_out") <= HANDSHAKE_BYTES)
    dropped = tcp & (state == State.ANSWERED) & little
    untold = (state == State.UNKNOWN) & ~col("port").is_in(ports.WEB + ports.HOUSEKEEPING)
    answer = _is_answer()
    counts = rows.select(
        "flows",
        openings=opening,
        failed=opening & failed & ~answer,
        probes=opening & (failed | dropped | untold) & ~answer,
        midstream=opening & (state == State.MIDSTREAM),
    ).cast(pl.UInt32)
    contact = rows["contact"].to_numpy().astype(np.intp)
    first = are_first(contact)
    firsts, later = np.flatnonzero(first), np.flatnonzero(~first)
    into = contact[later]

    def folded(how: np.ufunc, column: pl.Series) -> pl.Series:
        """Most contacts are one flow, so this is several times faster than a group-by."""
        values = column.to_numpy()
        result = values[firsts]
        how.at(result, into, values[later])
        return pl.Series(column.name, result)

    micros, sizes = rows["time"].to_physical(), rows["packets_out", "packets_in", "bytes_out", "bytes_in"]
    ends = (micros + (rows["duration"] * 1e6).cast(pl.Int64)).alias("end")
    keys = ("capture", "host", "peer", "name", "port", "protocol", "window", "series")
    table = rows.select(*keys, "proxied", "lookup", "bare", "by_name").filter(first)
    table = table.with_columns(
        *(folded(np.add, column) for column in (*counts, *sizes)),
        duration=folded(np.maximum, rows["duration"]),
        first_seen=folded(np.minimum, micros).cast(rows["time"].dtype),
        last_seen=folded(np.maximum, ends).cast(rows["time"].dtype),
    )
    host, peer = known.select("home", "basis")[table["host"]], known.select("home", "group")[table["peer"]]
    # Unless the user has said where home is, a flow between two strangers may well be their own.
    own = host["home"] | (~peer["home"] & (host["basis"] != "home_networks"))
    return table.with_columns(
        own=own,
        inbound=~own & peer["home"] & ~peer["group"],
        outbound=(~peer["home"] & ~peer["group"]) | (own & col("proxied")),
        to_group=peer["group"],
        tcp=tcp,
        web=col("port").is_in(ports.WEB) | col("proxied"),
        login=tcp & col("port").is_in(ports.LOGIN),
        housekeeping=~tcp & col("port").is_in([0, *ports.HOUSEKEEPING]),
    )


def _with_groups(table: pl.DataFrame) -> pl.DataFrame:
    return _with_channels(table).with_columns(
        pair=number_groups(table["host"], table["peer"]),
        service=number_groups(table["host"], service_of(table)),
    )


def _with_channels(table: pl.DataFrame) -> pl.DataFrame:
    """Number each contact's `channel`."""
    if not table["by_name"].any():
        return table.with_columns(channel="series")
    destination = pl.when("by_name").then(-col("name").cast(pl.Int64)).otherwise("peer")
    keys = table.select("host", destination, service_of(table), col("bare") & col("by_name"))
    return table.with_columns(channel=number_groups(*keys))
