"""Contacts, which are what is scored: a host's flows to one peer, name, port and protocol within one window.

A contact is described by itself, by its series (the same peer and port in every window), by its channel, by
the host's other use of that peer and that service, and by the host's sketchy feature vector.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.channels import describe_channels
from crosshunt.detectors.flows.naming import name_flows, registered_domains, tie
from crosshunt.detectors.flows.network import number_addresses
from crosshunt.detectors.flows.replies import face_servers, join_replies
from crosshunt.kernels.keys import are_first, number_groups
from crosshunt.records.flows import (
    ECHO_REQUEST,
    ICMP,
    ICMP6,
    ICMP_ERRORS,
    SCTP,
    TCP,
    UDP,
    UNLABELLED,
    Flows,
    State,
)
from crosshunt.sketches.local import windows_of
from crosshunt.sketches.windows import FEATURES, WINDOW_SECONDS

HANDSHAKE_PACKETS, HANDSHAKE_BYTES = 3, 200  # a connection that sent no more was opened and dropped
ROTATING_NAMES = 5  # a peer that is given so many names, a new one nearly each time, is known by its address
WINDOW_FEATURES = [f"window_{name}" for name in FEATURES]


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
    if windows is None:
        windows = pl.DataFrame(windows_of(flows, window_seconds))
    logged = len(flows)
    flows, records = tie(flows) if len(flows.names) else (flows, None)
    known, (hosts, peers) = number_addresses(flows, home_networks, foreign=foreign)
    rows = pl.DataFrame(flows.table.drop_columns(["src_ip", "dst_ip", "src_local", "dst_local", "record"]))
    rows = rows.with_columns(host=hosts, peer=peers, capture=flows.capture_numbers())
    rows = face_servers(join_replies(rows)).rechunk()
    rows = rows.with_columns(
        # ICMP's "ports" are types, codes and identifiers.
        port=pl.when(col("protocol").is_in([TCP, UDP, SCTP]) | (col("state") == State.UNKNOWN))
        .then("dst_port")
        .otherwise(0),
        window=col("time").dt.epoch("s") // window_seconds * window_seconds,
        flows=pl.int_range(pl.len()) < logged,
    )
    rows = rows.with_columns(series=number_groups(rows["host"], rows["peer"], _service(rows)))
    rows, names = _with_names(rows, records, known)
    of_flow = number_groups(
        rows["series"], rows["window"].to_numpy() // window_seconds << 32 | rows["name"].to_numpy()
    )
    table = _in_context(_summed(rows.with_columns(contact=of_flow), known))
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
    table = _with_windows(table, windows, known, flows.captures)
    return Contacts(table, of_flow[:logged], known, flows.captures, window_seconds, names, channels, queries)


def _service(rows: pl.DataFrame) -> pl.Series:
    return rows["port"].cast(pl.UInt32) * 512 + rows["protocol"]


def _with_names(
    rows: pl.DataFrame, records: pl.DataFrame | None, known: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give each flow its `name`, a row of the second frame. `by_name` says that it is the destination."""
    marks = ("proxied", "lookup", "bare", "by_name")
    if records is None:
        names = pl.DataFrame(schema={"name": pl.String, "domain": pl.String}).clear(1)
        return rows.with_columns(name=pl.lit(0, pl.UInt32), **dict.fromkeys(marks, False)), names
    rows = rows.hstack(name_flows(rows, records, known))
    distinct = pl.concat([pl.Series([None], dtype=pl.String), rows["name"].drop_nulls().unique().sort()])
    count = col("name").n_unique().over("series")
    rotating = (count >= ROTATING_NAMES) & (count > 0.9 * pl.len().over("series"))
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


def _summed(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    state, tcp, opening = col("state"), col("protocol") == TCP, ~col("reply")
    # A sensor that drops its own host's packets for their checksums logs an unanswered flow as empty. In a
    # log with no counts at all, every flow is empty, and that says nothing.
    counted = (col("packets_out") + col("packets_in") + col("bytes_out") + col("bytes_in")) > 0
    empty = ~counted & pl.Series(np.bincount(rows["capture"], rows.select(counted).to_series()) > 0).gather(
        rows["capture"]
    )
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


def _in_context(table: pl.DataFrame) -> pl.DataFrame:
    """Add what the same series, the same two hosts, and the same service do over the whole capture."""
    service = _service(table)
    table = _with_channels(table).with_columns(
        pair=number_groups(table["host"], table["peer"]),
        service=number_groups(table["host"], service),
        capture_service=number_groups(table["capture"], service),
    )
    table = table.with_columns(unit=number_groups(table["service"], table["window"]))

    groupings = ("series", "pair", "service", "unit", "host", "peer", "capture_service", "capture")
    numbers = {name: table[name].to_numpy().astype(np.intp) for name in groupings}

    def total(values: pl.Expr | None, group: str) -> np.ndarray:
        """For each contact, the sum over its group, or with None the count of its contacts."""
        weights = None if values is None else table.select(values).to_series().to_numpy()
        return np.bincount(numbers[group], weights).astype(np.float32).take(numbers[group])

    table = table.with_columns(solicited=_solicited(table))
    names = ("openings", "failed", "probes", "bytes_out", "bytes_in", "duration")
    table = table.with_columns(**{f"series_{name}": total(col(name), "series") for name in names})
    new_series, new_pair, new_service = (
        pl.lit(pl.Series(are_first(numbers[name]))) for name in ("series", "pair", "service")
    )
    callers = table.lazy().filter("own", "outbound").select("capture", "host").unique().collect()
    fleets = np.bincount(callers["capture"], minlength=numbers["capture"].max() + 1).astype(np.float32)
    probing = (2 * col("series_probes") > col("series_openings")) & ~col("to_group")
    port_probe = probing & (col("port") > 0) & (col("tcp") | (col("port") < ports.EPHEMERAL))
    return table.with_columns(
        probing=probing,
        series_windows=total(None, "series"),
        pair_ports=total(new_series, "pair"),
        pair_probed_ports=total(new_series & port_probe, "pair"),
        service_peers=total(new_series, "service"),
        service_probed_peers=total(new_series & probing, "service"),
        unit_peers=total(None, "unit"),
        unit_probed_peers=total(probing, "unit"),
        host_peers=total(new_pair, "host"),
        host_probed_peers=total(new_pair & probing & ~col("housekeeping"), "host"),
        peer_hosts=total(new_pair, "peer"),
        port_hosts=total(new_service & col("own"), "capture_service"),
        own_hosts=fleets.take(numbers["capture"]),
    ).drop("capture_service")


def _solicited(table: pl.DataFrame) -> pl.Series:
    """Which contacts come from an address that their peer, one of the user's hosts, has itself called."""
    host, peer = (col(end).cast(pl.Int64) for end in ("host", "peer"))
    calls = table.lazy().filter("own", col("port") > 0, col("peer").is_in(table["host"].unique().implode()))
    called = calls.select(peer * 2**32 + host).unique().collect().to_series()
    return table.select((host * 2**32 + peer).is_in(called.implode())).to_series()


def _with_channels(table: pl.DataFrame) -> pl.DataFrame:
    """Number each contact's `channel`, and mark where a proxy or resolver has `relayed` a request."""
    if not table["by_name"].any():
        return table.with_columns(channel="series", relayed=False)
    destination = pl.when("by_name").then(-col("name").cast(pl.Int64)).otherwise("peer")
    keys = table.select("host", destination, _service(table), col("bare") & col("by_name"))
    name = col("name").cast(pl.Int64)
    asked_of = table.filter(col("proxied") | col("lookup"), "by_name").select(name * 2**32 + col("peer"))
    relayed = (name * 2**32 + col("host")).is_in(asked_of.to_series().implode())
    return table.with_columns(channel=number_groups(*keys), relayed=relayed)


def _with_windows(
    table: pl.DataFrame, windows: pl.DataFrame, known: pl.DataFrame, captures: list[str]
) -> pl.DataFrame:
    hosts = known.select(
        col("capture").replace_strict(dict(enumerate(captures)), return_dtype=pl.String),
        host="address",
        row=pl.int_range(pl.len(), dtype=pl.Int32),
    )
    vectors = windows.join(hosts, on=["capture", "host"]).select(
        col(FEATURES).cast(pl.Float32).name.prefix("window_"),
        host="row",
        window=col("window_start").dt.epoch("s"),
    )
    table = table.join(vectors, on=["host", "window"], how="left", maintain_order="left")
    return table.with_columns(col(WINDOW_FEATURES).fill_null(0))
