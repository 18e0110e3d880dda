"""Contacts, which are what is scored: a host's flows to one peer, port and protocol within one window.

A contact is described by itself, by its series (the same in every window), by the host's other use of that
peer and that service, and by the host's sketchy feature vector.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.network import number_addresses
from crosshunt.detectors.flows.replies import join_replies
from crosshunt.kernels.keys import number_rows
from crosshunt.records.flows import ICMP, ICMP6, SCTP, TCP, UDP, Flows, State
from crosshunt.sketches.local import windows_of
from crosshunt.sketches.windows import FEATURES, WINDOW_SECONDS

WEB_PORTS = [80, 443]
LOGIN_PORTS = [21, 22, 23, 2323, 3389, 5900]
# UDP services that poll and go unanswered by design: DNS, DHCP, NTP, NetBIOS, SNMP, syslog and discovery.
HOUSEKEEPING_PORTS = [53, 67, 68, 123, 137, 138, 161, 162, 514, 546, 547, 1900, 3702, 5353, 5355]
EPHEMERAL_PORTS = 32768
ICMP_ERRORS, ICMP6_ECHO = [3, 5, 11, 12], 128
BURST_SECONDS = 1.0
WINDOW_FEATURES = [f"window_{name}" for name in FEATURES]


@dataclass
class Contacts(Storable):
    """The contacts of some flows."""

    table: pl.DataFrame
    """A row for each contact. `host` and `peer` are rows of `addresses`."""
    of_flow: np.ndarray
    addresses: pl.DataFrame
    captures: list[str]
    window_seconds: int

    def __len__(self) -> int:
        return len(self.table)

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows with their `capture`, `host` and `peer` as text."""
        names = {
            "capture": pl.Series(self.captures),
            **dict.fromkeys(("host", "peer"), self.addresses["address"]),
        }
        return rows.with_columns(
            text.gather(rows[name]).alias(name) for name, text in names.items() if name in rows
        )

    def labels(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Each contact's `label`, an attack if any of its flows is, and that flow's `threat`."""
        return first_worst(labels, self.of_flow)


def first_worst(labels: pl.DataFrame, groups: np.ndarray) -> pl.DataFrame:
    """For groups numbered from 0, the first row that has the group's highest `label`."""
    order = np.lexsort((-labels["label"].to_numpy(), groups))
    return labels[order[np.flatnonzero(np.diff(groups[order], prepend=-1))]]


def number_groups(*columns: np.ndarray | pl.Series) -> np.ndarray:
    """Number the distinct combinations of whole-number columns as they appear."""
    keys = np.empty((len(columns[0]), len(columns)), np.uint64)
    for place, column in enumerate(columns):
        keys[:, place] = np.asarray(column)
    return number_rows(keys)[0].astype(np.int32)


def are_first(numbers: np.ndarray) -> np.ndarray:
    """Groups are numbered as they appear, so a group's first row is where the numbers reach a new height."""
    return np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0


def find_contacts(
    flows: Flows,
    windows: pl.DataFrame | None = None,
    window_seconds: int = WINDOW_SECONDS,
    home_networks: Sequence[str] = (),
    *,
    foreign: bool = False,
) -> Contacts:
    """Group flows into contacts and describe them. `windows` are built here unless they are given.

    With `foreign`, captures in which `home_networks` names nobody are taken for other people's networks.
    """
    known, (hosts, peers) = number_addresses(flows, home_networks, foreign=foreign)
    rows = pl.DataFrame(flows.table.drop_columns(["src_ip", "dst_ip", "src_local", "dst_local", "record"]))
    rows = join_replies(rows.with_columns(host=hosts, peer=peers, capture=flows.capture_numbers())).rechunk()
    rows = rows.with_columns(
        # ICMP's "ports" are types, codes and identifiers.
        port=pl.when(col("protocol").is_in([TCP, UDP, SCTP]) | (col("state") == State.UNKNOWN))
        .then("dst_port")
        .otherwise(0),
        window=col("time").dt.epoch("s") // window_seconds * window_seconds,
    )
    series = number_groups(rows["host"], rows["peer"], rows["port"].cast(pl.UInt32) * 512 + rows["protocol"])
    of_flow = number_groups(series, rows["window"])
    rows = rows.with_columns(series=series, contact=of_flow)
    if windows is None:
        windows = pl.DataFrame(windows_of(flows, window_seconds))
    table = _summed(rows, known).join(_rhythms(rows), on="series", how="left", maintain_order="left")
    table = _with_windows(_in_context(table), windows, known, flows.captures)
    return Contacts(table, of_flow, known, flows.captures, window_seconds)


def _is_answer() -> pl.Expr:
    """Flows of their own that only respond: ICMP's errors, and a well-known UDP service's late answers."""
    protocol, source, destination = col("protocol"), col("src_port"), col("dst_port")
    # The readers put ICMP's type in the source port, but other NetFlow exports keep it in the destination's.
    kind = (
        pl.when(source > 0)
        .then(source % 256)
        .when(destination > 255)
        .then(destination // 256)
        .otherwise(destination)
    )
    return (
        ((protocol == UDP) & source.is_in(WEB_PORTS + HOUSEKEEPING_PORTS) & (destination >= EPHEMERAL_PORTS))
        | ((protocol == ICMP) & kind.is_in(ICMP_ERRORS))
        | ((protocol == ICMP6) & (kind != ICMP6_ECHO))
    )


def _summed(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    state, tcp, opening = col("state"), col("protocol") == TCP, ~col("reply")
    empty = (col("packets_out") + col("packets_in") + col("bytes_out") + col("bytes_in")) == 0
    # A sensor that drops its own host's packets for their checksums logs an unanswered flow as empty.
    failed = state.is_in([State.SILENT, State.REFUSED]) | (empty & (state == State.MIDSTREAM))
    bare = tcp & (state == State.ANSWERED) & col("packets_out").is_between(1, 3) & (col("bytes_out") <= 200)
    untold = (state == State.UNKNOWN) & ~col("port").is_in(WEB_PORTS + HOUSEKEEPING_PORTS)
    answer = _is_answer()
    counted = rows.select(
        openings=opening,
        failed=opening & failed & ~answer,
        probes=opening & (failed | bare | untold) & ~answer,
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
    table = rows["capture", "host", "peer", "port", "protocol", "window", "series"].filter(first)
    table = table.with_columns(
        *(folded(np.add, column) for column in (*counted, *sizes)),
        flows=np.bincount(contact).astype(np.uint32),
        duration=folded(np.maximum, rows["duration"]),
        first_seen=folded(np.minimum, micros).cast(rows["time"].dtype),
        last_seen=folded(np.maximum, micros).cast(rows["time"].dtype),
    )
    host, peer = known.select("home", "basis")[table["host"]], known.select("home", "group")[table["peer"]]
    # Unless the user has said where home is, a flow between two strangers may well be their own.
    own = host["home"] | (~peer["home"] & (host["basis"] != "home_networks"))
    return table.with_columns(
        own=own,
        inbound=~own & peer["home"] & ~peer["group"],
        outbound=~peer["home"] & ~peer["group"],
        to_group=peer["group"],
        tcp=tcp,
        web=col("port").is_in(WEB_PORTS),
        login=tcp & col("port").is_in(LOGIN_PORTS),
        housekeeping=~tcp & col("port").is_in([0, *HOUSEKEEPING_PORTS]),
    )


def _rhythms(rows: pl.DataFrame) -> pl.DataFrame:
    """For each series that repeats, its pauses and sizes. A burst of flows counts as one call."""

    def evenness(values: pl.Expr) -> pl.Expr:
        return (values.quantile(0.2, "linear") / values.quantile(0.8, "linear")).fill_nan(1)

    seconds = col("time").dt.epoch("us") / 1e6
    return (
        rows.lazy()
        # An exporter cuts a long connection into records at fixed times, which are not calls.
        .filter(~col("reply") & ((col("state") != State.MIDSTREAM) | (col("packets_out") == 0)))
        .select("series", "src_port", "duration", "bytes_out", seconds=seconds)
        .sort("series", "seconds")
        # Where no flag marks them, such records resume from one port sooner than the last one lasted.
        .filter(
            ((col("series").diff() != 0) | (col("src_port") != col("src_port").shift())).fill_null(True)
            | (col("seconds").diff() > 2 * col("duration").shift())
        )
        .filter((col("series").diff() != 0).fill_null(True) | (col("seconds").diff() > BURST_SECONDS))
        .with_columns(pause=col("seconds").diff())
        .filter(col("series").diff() == 0)
        .group_by("series")
        .agg(
            calls=pl.len() + 1,
            pause=col("pause").median(),
            even_pauses=evenness(col("pause")),
            even_sizes=evenness(col("bytes_out")),
        )
        .collect()
    )


def _in_context(table: pl.DataFrame) -> pl.DataFrame:
    """Add what the same series, the same two hosts, and the same service do over the whole capture."""
    service = table["port"].cast(pl.UInt32) * 512 + table["protocol"]
    table = table.with_columns(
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

    hosts, peers = (table[end].cast(pl.Int64) for end in ("host", "peer"))
    called = (peers * 2**32 + hosts).filter(table["own"] & (table["port"] > 0)).unique()
    table = table.with_columns(solicited=(hosts * 2**32 + peers).is_in(called.implode()))
    names = ("openings", "failed", "probes", "bytes_out", "bytes_in", "duration")
    table = table.with_columns(**{f"series_{name}": total(col(name), "series") for name in names})
    new_series, new_pair, new_service = (
        pl.lit(pl.Series(are_first(numbers[name]))) for name in ("series", "pair", "service")
    )
    probing = (2 * col("series_probes") > col("series_openings")) & ~col("to_group")
    port_probe = probing & (col("port") > 0) & (col("tcp") | (col("port") < EPHEMERAL_PORTS))
    return table.with_columns(
        col("calls").fill_null(1),
        col("pause", "even_pauses", "even_sizes").fill_null(0),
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
        own_hosts=total(
            col("host").is_first_distinct() & col("own") & col("outbound").any().over("host"), "capture"
        ),
    ).drop("capture_service")


def _with_windows(
    table: pl.DataFrame, windows: pl.DataFrame, known: pl.DataFrame, captures: list[str]
) -> pl.DataFrame:
    hosts = known.select(
        col("capture").replace_strict(dict(enumerate(captures))),
        host="address",
        row=pl.int_range(pl.len(), dtype=pl.Int32),
    )
    vectors = windows.join(hosts, on=["capture", "host"]).select(
        col(FEATURES).cast(pl.Float32).name.prefix("window_"),
        host="row",
        window=col("window_start").dt.epoch("s"),
    )
    return table.join(vectors, on=["host", "window"], how="left", maintain_order="left")
