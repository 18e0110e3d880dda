"""Sketches as bytes, one after another, so that any run of them can be cut out and any runs joined.

Most of a sketch's numbers are small. Each is written as a byte that gives its length, then that many bytes.
"""

import numpy as np
from numba import uint64

from crosshunt.kernels.compiled import inlined, kernel, leading_zeros, set_word, word_at
from crosshunt.sketches.tallies import Tallies
from crosshunt.sketches.windows import SUMS, Sketches

_WIDTH = 3 + len(SUMS)


def pack(sketches: Sketches) -> tuple[np.ndarray, np.ndarray]:
    """The bytes, and the place at which each sketch starts in them, followed by their count."""
    return _pack(sketches.keys, sketches.sums, *sketches.peers.arrays, *sketches.ports.arrays)


def unpack(content: bytes) -> Sketches:
    """The sketches in whole runs of what `pack` wrote. It trusts them: for keeping, use `Sketches.save`."""
    keys, sums, peer_offsets, peers, port_offsets, ports = _unpack(np.frombuffer(content, np.uint8))
    return Sketches(keys, sums, Tallies(peer_offsets, peers), Tallies(port_offsets, ports))


@inlined
def _put(data: np.ndarray, at: int, value: np.uint64) -> int:
    length = (71 - leading_zeros(uint64(value))) >> 3
    data[uint64(at)] = length
    set_word(data, at + 1, uint64(value))
    return at + 1 + length


@inlined
def _get(data: np.ndarray, at: int) -> tuple[np.uint64, int]:
    length = np.int64(data[uint64(at)])
    half = uint64(4 * length)
    return word_at(data, at + 1) & ((uint64(1) << half << half) - uint64(1)), at + 1 + int(length)


@kernel
def _pack(
    keys: np.ndarray,
    sums: np.ndarray,
    peer_offsets: np.ndarray,
    peers: np.ndarray,
    port_offsets: np.ndarray,
    ports: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    data = np.empty(9 * (len(keys) * (_WIDTH + 2) + peers.size + ports.size), np.uint8)
    places, at = np.zeros(len(keys) + 1, np.int64), 0
    for row in range(len(keys)):
        for column in range(3):
            at = _put(data, at, keys[row, column])
        for column in range(len(SUMS)):
            at = _put(data, at, sums[row, column])
        at = _put(data, at, peer_offsets[row + 1] - peer_offsets[row])
        at = _put(data, at, port_offsets[row + 1] - port_offsets[row])
        for item in range(peer_offsets[row], peer_offsets[row + 1]):
            for column in range(3):
                at = _put(data, at, peers[uint64(item), column])
        for item in range(port_offsets[row], port_offsets[row + 1]):
            for column in range(3):
                at = _put(data, at, ports[uint64(item), column])
        places[row + 1] = at
    return data[:at], places


@kernel
def _unpack(data: np.ndarray) -> tuple[np.ndarray, ...]:
    # A sketch takes at least a byte for each number, and room that is not written to costs nothing.
    room = len(data) // (_WIDTH + 12) + 1
    keys, sums = np.empty((room, 3), np.uint64), np.empty((room, len(SUMS)), np.int64)
    peers, ports = np.empty((len(data) // 3, 3), np.uint64), np.empty((len(data) // 3, 3), np.uint64)
    peer_offsets, port_offsets = np.empty(room + 1, np.int64), np.empty(room + 1, np.int64)
    row = at = peer_offsets[0] = port_offsets[0] = 0
    while at < len(data):
        for column in range(3):
            keys[row, column], at = _get(data, at)
        for column in range(len(SUMS)):
            sums[row, column], at = _get(data, at)
        peer_count, at = _get(data, at)
        port_count, at = _get(data, at)
        peer_offsets[row + 1] = peer_offsets[row] + np.int64(peer_count)
        port_offsets[row + 1] = port_offsets[row] + np.int64(port_count)
        for item in range(peer_offsets[row], peer_offsets[row + 1]):
            for column in range(3):
                peers[uint64(item), column], at = _get(data, at)
        for item in range(port_offsets[row], port_offsets[row + 1]):
            for column in range(3):
                ports[uint64(item), column], at = _get(data, at)
        row += 1
    peer_offsets, port_offsets = peer_offsets[: row + 1], port_offsets[: row + 1]
    return (
        keys[:row],
        sums[:row],
        peer_offsets,
        peers[: peer_offsets[row]],
        port_offsets,
        ports[: port_offsets[row]],
    )
