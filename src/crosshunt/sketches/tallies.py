"""One sketch for each of many windows: how many distinct keys it saw, and which most often.

Most windows see a key or two, for which dense registers would be a waste. So, as in HyperLogLog++, a sketch
starts as a list of its keys and their counts. Past `LIST_LIMIT` keys it becomes a `DenseTally` of fixed size.
Which form it has, and what is in it, depends only on the keys, not on how they were split or ordered.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import uint64

from crosshunt.records.compiled import kernel, trailing_zeros
from crosshunt.records.keys import absorb, hash_rows
from crosshunt.sketches.count_min import CountMin
from crosshunt.sketches.hyperloglog import HyperLogLog

LIST_LIMIT = 1024
GROUPS = 64
# `listed` holds three numbers for each key: its high half, its low half and its count.
TALLY = pa.struct({"listed": pa.large_list(pa.uint64()), "dense": pa.large_binary()})


@dataclass
class DenseTally:
    """HyperLogLog for the distinct count and Count-Min for frequencies, over 128-bit keys.

    Count-Min cannot name its keys. So keys are also hashed into `GROUPS` groups that count each bit: a key
    with most of its group's count is spelt out by the majorities (Cormode and Muthukrishnan, "What's hot and
    what's not"). Unlike a list of candidates, those counters add up to the same for any split.
    """

    distinct: HyperLogLog = field(default_factory=HyperLogLog)
    frequencies: CountMin = field(default_factory=CountMin)
    bits: np.ndarray = field(default_factory=lambda: np.zeros((GROUPS, 129), np.int64))
    """For each group, the count of each bit and then of all keys."""
    least: np.ndarray = field(default_factory=lambda: np.full(2, np.iinfo(np.uint64).max, np.uint64))
    """The lowest key, which stands in where none stands out."""

    def update(self, listed: np.ndarray) -> Self:
        """Add (keys, 3) rows of high half, low half and count."""
        keys = listed[:, :2].copy()
        self.distinct.update(keys)
        self.frequencies.update(keys, listed[:, 2])
        _count_bits(self.bits, self.least, listed.copy(), hash_rows(keys))
        return self

    def merge(self, other: DenseTally) -> Self:
        """Become the sketch of both streams."""
        self.distinct.merge(other.distinct)
        self.frequencies.merge(other.frequencies)
        self.bits += other.bits
        self.least = min(self.least, other.least, key=tuple)
        return self

    def top(self) -> tuple[np.ndarray, int]:
        """The most frequent key and its count. A key is found if it has about 2% of the total or more."""
        majority = 2 * self.bits[:, :128] > self.bits[:, 128:]
        keys = np.packbits(majority, axis=1, bitorder="little").view("<u8")
        counts = self.frequencies.count(keys)
        real = (hash_rows(keys) % np.uint64(GROUPS) == np.arange(GROUPS)) & (2 * counts > self.bits[:, 128])
        keys, counts = (
            np.vstack([keys[real], self.least]),
            np.append(counts[real], self.frequencies.count(self.least[None])),
        )
        best = np.lexsort((keys[:, 1], keys[:, 0], -counts))[0]
        return keys[best], int(counts[best])

    def to_bytes(self) -> bytes:
        """The four arrays, end to end."""
        return b"".join(array.tobytes() for array in self._arrays())

    @classmethod
    def from_bytes(cls, content: bytes) -> DenseTally:
        """Undo `to_bytes`."""
        tally, start = cls(), 0
        for array in tally._arrays():
            array.reshape(-1)[:] = np.frombuffer(content, array.dtype, array.size, start)
            start += array.nbytes
        return tally

    def _arrays(self) -> list[np.ndarray]:
        return [self.distinct.registers, self.frequencies.counters, self.bits, self.least]


def tally(keys: np.ndarray, groups: np.ndarray, count: int) -> pa.StructArray:
    """A sketch for each of `count` groups, from (rows, 2) keys and each row's group."""
    return _packed(*_distinct(*_place_keys(keys, groups, count)), {})


def merge_tallies(tallies: pa.StructArray, groups: np.ndarray, count: int) -> pa.StructArray:
    """Merge the sketches that share a group."""
    offsets, listed, dense = _unpacked(tallies)
    merged: dict[int, DenseTally] = {}
    for row, sketch in dense.items():
        group = int(groups[row])
        merged[group] = merged[group].merge(sketch) if group in merged else sketch
    return _packed(*_distinct(*_place_lists(offsets, listed, groups, count)), merged)


def read_tallies(tallies: pa.StructArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sketch's distinct count, its most frequent key (the lowest on a tie), and that key's count."""
    offsets, listed, dense = _unpacked(tallies)
    distinct, (keys, counts) = np.diff(offsets), _tops(offsets, listed)
    for row, sketch in dense.items():
        distinct[row] = min(round(sketch.distinct.count()), sketch.frequencies.total)
        keys[row], counts[row] = sketch.top()
    return distinct, keys, counts


def as_dense(tallies: pa.StructArray, row: int) -> DenseTally:
    """One window's sketch in full, whose `distinct` can be handed to datasketch."""
    offsets, listed, dense = _unpacked(tallies[row : row + 1])
    return dense[0] if dense else DenseTally().update(listed[offsets[0] : offsets[1]])


def tally_bytes(tallies: pa.StructArray) -> np.ndarray:
    """The memory that each sketch takes."""
    dense = pc.binary_length(tallies.field("dense")).fill_null(0).to_numpy()
    return 8 * np.diff(tallies.field("listed").offsets.to_numpy()) + dense


def _unpacked(tallies: pa.StructArray) -> tuple[np.ndarray, np.ndarray, dict[int, DenseTally]]:
    lists, blobs = tallies.field("listed"), tallies.field("dense")
    rows = [] if blobs.null_count == len(blobs) else np.flatnonzero(blobs.is_valid()).tolist()
    dense = {row: DenseTally.from_bytes(blobs[row].as_py()) for row in rows}
    return lists.offsets.to_numpy() // 3, lists.values.to_numpy().reshape(-1, 3), dense


def _packed(offsets: np.ndarray, listed: np.ndarray, dense: dict[int, DenseTally]) -> pa.StructArray:
    """Fold long lists, and those of sketches that are dense already, and wrap the rest for Arrow."""
    sizes = np.diff(offsets)
    folded = sizes > LIST_LIMIT
    folded[list(dense)] = True
    blobs = pa.nulls(len(sizes), pa.large_binary())
    if folded.any():
        content = [
            dense.get(row, DenseTally()).update(listed[offsets[row] : offsets[row + 1]]).to_bytes()
            for row in np.flatnonzero(folded).tolist()
        ]
        blobs = pa.array(content, pa.large_binary()).take(pa.array(np.cumsum(folded) - 1, mask=~folded))
        listed, offsets = listed[np.repeat(~folded, sizes)], np.append(0, np.cumsum(sizes * ~folded))
    lists = pa.LargeListArray.from_arrays(3 * offsets, listed.reshape(-1))
    return pa.StructArray.from_arrays([lists, blobs], fields=list(TALLY))


@kernel
def _place_keys(keys: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of single keys by group."""
    offsets = np.zeros(count + 2, np.int64)
    for group in groups:
        offsets[uint64(group + 2)] += 1
    offsets = np.cumsum(offsets)
    placed = np.empty((len(groups), 3), np.uint64)
    for row in range(len(groups)):
        at = uint64(offsets[uint64(groups[row] + 1)])
        placed[at, 0], placed[at, 1], placed[at, 2] = keys[row, 0], keys[row, 1], 1
        offsets[uint64(groups[row] + 1)] += 1
    return offsets[:-1], placed


@kernel
def _place_lists(
    bounds: np.ndarray, listed: np.ndarray, groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of whole lists by group."""
    offsets = np.zeros(count + 2, np.int64)
    for row in range(len(groups)):
        offsets[groups[row] + 2] += bounds[row + 1] - bounds[row]
    offsets = np.cumsum(offsets)
    placed = np.empty((offsets[-1], 3), np.uint64)
    for row in range(len(groups)):
        at = offsets[groups[row] + 1]
        for item in range(bounds[row], bounds[row + 1]):
            for part in range(3):
                placed[uint64(at), part] = listed[uint64(item), part]
            at += 1
        offsets[groups[row] + 1] = at
    return offsets[:-1], placed


@kernel
def _distinct(bounds: np.ndarray, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the counts of equal keys within each list, in place."""
    longest = 0
    for group in range(len(bounds) - 1):
        longest = max(longest, bounds[group + 1] - bounds[group])
    table = np.full(8 * longest + 16, -1, np.int32)
    offsets, size = np.zeros(len(bounds), np.int64), 0
    for group in range(len(bounds) - 1):
        mask, first = uint64(7), size
        while mask + uint64(1) < 4 * (bounds[group + 1] - bounds[group]):
            mask = mask * uint64(2) + uint64(1)
        for item in range(bounds[group], bounds[group + 1]):
            high, low, count = listed[uint64(item), 0], listed[uint64(item), 1], listed[uint64(item), 2]
            slot = absorb(high * uint64(0x9E3779B97F4A7C15), low) & mask
            # Entries of earlier lists lie below `first`, so the table needs no clearing.
            while table[slot] >= first:
                if listed[uint64(table[slot]), 1] == low and listed[uint64(table[slot]), 0] == high:
                    listed[uint64(table[slot]), 2] += count
                    break
                slot = (slot + uint64(1)) & mask
            else:
                listed[uint64(size), 0], listed[uint64(size), 1], listed[uint64(size), 2] = high, low, count
                table[slot] = size
                size += 1
        offsets[group + 1] = size
    return offsets, listed[:size]


@kernel
def _tops(offsets: np.ndarray, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys, counts = np.zeros((len(offsets) - 1, 2), np.uint64), np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        for item in range(offsets[row], offsets[row + 1]):
            high, low, count = listed[item, 0], listed[item, 1], np.int64(listed[item, 2])
            lower = high < keys[row, 0] or (high == keys[row, 0] and low < keys[row, 1])
            if count > counts[row] or (count == counts[row] and lower):
                keys[row, 0], keys[row, 1], counts[row] = high, low, count
    return keys, counts


@kernel
def _count_bits(bits: np.ndarray, least: np.ndarray, listed: np.ndarray, hashes: np.ndarray) -> None:
    for item in range(len(listed)):
        group, count = hashes[item] % uint64(GROUPS), np.int64(listed[item, 2])
        bits[group, 128] += count
        for half in range(2):
            word = listed[item, half]
            while word:
                bits[group, 64 * half + trailing_zeros(word)] += count
                word &= word - uint64(1)
        if listed[item, 0] < least[0] or (listed[item, 0] == least[0] and listed[item, 1] < least[1]):
            least[0], least[1] = listed[item, 0], listed[item, 1]
