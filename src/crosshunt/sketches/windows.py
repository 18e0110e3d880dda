"""Sketchy feature vectors: a mergeable sketch for each source address and window, and its features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numba import uint64

from crosshunt.bundle import Storable
from crosshunt.kernels import addresses
from crosshunt.kernels.compiled import kernel
from crosshunt.kernels.keys import number_rows
from crosshunt.records.flows import ICMP, ICMP6, TCP, UDP, State
from crosshunt.sketches.tallies import Tallies

WINDOW_SECONDS = 180
# Whole numbers only, so that the order of adding cannot change them.
SUMS = (
    *("flows", "packets_out", "packets_in", "bytes_out", "bytes_in", "duration_ms", "failed_flows"),
    *("tcp_flows", "udp_flows", "icmp_flows", "other_flows"),
)
WINDOW_SCHEMA = pa.schema(
    {
        "capture": pa.string(),
        "host": pa.string(),
        "window_start": pa.timestamp("us", "UTC"),
        **dict.fromkeys(SUMS, pa.int64()),
        "distinct_peers": pa.int64(),
        "top_peer": pa.string(),
        "top_peer_flows": pa.int64(),
        "distinct_ports": pa.int64(),
        "top_port": pa.int64(),
        "top_port_flows": pa.int64(),
    }
)
FEATURES = tuple(column.name for column in WINDOW_SCHEMA if pa.types.is_integer(column.type))
_SILENT, _REFUSED = int(State.SILENT), int(State.REFUSED)


@dataclass
class Sketches(Storable):
    """A sketch for each of some windows of one capture."""

    keys: np.ndarray
    """(windows, 3): the start in epoch seconds, and the two halves of the source address."""
    sums: np.ndarray
    peers: Tallies
    ports: Tallies


def sketch(flows: pa.RecordBatch, seconds: int = WINDOW_SECONDS) -> Sketches:
    """Sketch one capture's flows, in windows aligned to the Unix epoch."""
    keys = _keys(flows["time"].view(pa.int64()).to_numpy(), addresses.from_arrow(flows["src_ip"]), seconds)
    keys, groups = _groups(keys)
    names = ("packets_out", "packets_in", "bytes_out", "bytes_in", "duration", "state", "protocol")
    sums = _sum_flows(groups, len(keys), *(flows[name].to_numpy() for name in names))
    ports = np.zeros((len(flows), 2), np.uint64)
    ports[:, 1] = flows["dst_port"].to_numpy()
    ports.flags.writeable = False  # like Arrow's arrays, so that one compiled kernel serves both
    peers = addresses.from_arrow(flows["dst_ip"])
    return Sketches(keys, sums, Tallies.of(peers, groups, len(keys)), Tallies.of(ports, groups, len(keys)))


def merge(parts: Sequence[Sketches]) -> Sketches:
    """One sketch for each host and window, in order of time and then address."""
    rows = parts[0]
    if len(parts) > 1:
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("keys", "sums"))
        peers, ports = (
            Tallies.concatenate([getattr(part, name) for part in parts]) for name in ("peers", "ports")
        )
        rows = Sketches(next(arrays), next(arrays), peers, ports)
    keys, groups = _groups(rows.keys, by_host=True)
    sums = _sum_rows(groups, len(keys), rows.sums)
    return Sketches(keys, sums, rows.peers.merge(groups, len(keys)), rows.ports.merge(groups, len(keys)))


def features(sketches: Sketches, capture: str) -> pa.RecordBatch:
    """Read merged sketches as rows of `WINDOW_SCHEMA`."""
    peers, top_peer, top_peer_flows = sketches.peers.read()
    ports, top_port, top_port_flows = sketches.ports.read()
    columns = [
        pa.repeat(capture, len(peers)),
        addresses.to_text(sketches.keys[:, 1:]),
        sketches.keys[:, 0].astype(np.int64) * 1_000_000,
        *sketches.sums.T.copy(),
        *(peers, addresses.to_text(top_peer), top_peer_flows),
        *(ports, top_port[:, 1].astype(np.int64), top_port_flows),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=WINDOW_SCHEMA)


def _groups(keys: np.ndarray, *, by_host: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order of time, and each row's place among them."""
    numbers, firsts = number_rows(keys)
    distinct = keys.take(firsts, axis=0)
    order = _radix_order(distinct.view(np.int64), 3 if by_host else 1)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return distinct.take(order, axis=0), places.take(numbers)


@kernel
def _keys(micros: np.ndarray, hosts: np.ndarray, seconds: int) -> np.ndarray:
    keys, start, length = np.empty((len(micros), 3), np.uint64), 0, seconds * 1_000_000
    for row in range(len(micros)):
        if not 0 <= micros[row] - start * 1_000_000 < length:
            start = int(micros[row] // length * seconds)
        keys[row, 0], keys[row, 1], keys[row, 2] = uint64(start), hosts[row, 0], hosts[row, 1]
    return keys


@kernel
def _radix_order(keys: np.ndarray, columns: int) -> np.ndarray:
    """Order rows by their first columns, 11 bits at a time, passing over the bits in which all agree.

    It is several times faster than `np.lexsort`. The first column is signed, as times before 1970 are.
    """
    order, spare = np.arange(len(keys)), np.empty(len(keys), np.int64)
    for column in range(columns - 1, -1, -1):
        values, varying = np.empty(len(keys), np.uint64), uint64(0)
        for row in range(len(keys)):
            values[row] = uint64(keys[row, column]) ^ (uint64(column == 0) << uint64(63))
            varying |= values[row] ^ values[0]
        for shift in range(0, 64, 11):
            if varying >> uint64(shift) & uint64(2047):
                sizes = np.zeros(2049, np.int64)
                for value in values:
                    sizes[(value >> uint64(shift) & uint64(2047)) + uint64(1)] += 1
                starts = np.cumsum(sizes)
                for place in order:
                    digit = values[uint64(place)] >> uint64(shift) & uint64(2047)
                    spare[uint64(starts[digit])] = place
                    starts[digit] += 1
                order, spare = spare, order
    return order


@kernel
def _sum_flows(
    groups: np.ndarray,
    count: int,
    packets_out: np.ndarray,
    packets_in: np.ndarray,
    bytes_out: np.ndarray,
    bytes_in: np.ndarray,
    duration: np.ndarray,
    state: np.ndarray,
    protocol: np.ndarray,
) -> np.ndarray:
    sums = np.zeros((count, len(SUMS)), np.int64)
    for row in range(len(groups)):
        group, kind = uint64(groups[row]), protocol[row]
        icmp = (kind == ICMP) | (kind == ICMP6)
        sums[group, 0] += 1
        sums[group, 1] += packets_out[row]
        sums[group, 2] += packets_in[row]
        sums[group, 3] += bytes_out[row]
        sums[group, 4] += bytes_in[row]
        sums[group, 5] += np.int64(duration[row] * 1000 + 0.5)
        sums[group, 6] += (state[row] == _SILENT) | (state[row] == _REFUSED)
        sums[group, uint64(10 - 3 * (kind == TCP) - 2 * (kind == UDP) - icmp)] += 1
    return sums


@kernel
def _sum_rows(groups: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    sums = np.zeros((count, len(SUMS)), np.int64)
    for row in range(len(groups)):
        for column in range(len(SUMS)):
            sums[uint64(groups[row]), column] += rows[row, column]
    return sums
