"""One sketch for each of many windows: how many distinct keys it saw, and which most often.

Most windows see a key or two, for which dense registers would be a waste. So, as in HyperLogLog++, a sketch
starts as a list of its keys and their counts. Past `LIST_LIMIT` keys it becomes a `DenseTally` of fixed size.
Which form it has, and what is in it, depends only on the keys, not on how they were split or ordered.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numba import uint64

from crosshunt.bundle import Storable
from crosshunt.kernels.compiled import kernel, trailing_zeros
from crosshunt.kernels.keys import absorb, hash_rows
from crosshunt.sketches.count_min import CountMin
from crosshunt.sketches.hyperloglog import HyperLogLog

LIST_LIMIT = 1024
GROUPS = 64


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

    def to_entries(self) -> np.ndarray:
        """The four arrays end to end, in rows of three numbers as a list's entries are."""
        words = np.concatenate([array.reshape(-1).view(np.uint64) for array in self._arrays()])
        return np.pad(words, (0, -len(words) % 3)).reshape(-1, 3)

    @classmethod
    def from_entries(cls, entries: np.ndarray) -> DenseTally:
        """Undo `to_entries`."""
        tally, words = cls(), entries.reshape(-1)
        for array in tally._arrays():
            own = array.reshape(-1).view(np.uint64)
            own[:], words = words[: len(own)], words[len(own) :]
        return tally

    def _arrays(self) -> list[np.ndarray]:
        return [self.distinct.registers, self.frequencies.counters, self.bits, self.least]


@dataclass
class Tallies(Storable):
    """Sketch `n` is `entries[offsets[n]:offsets[n + 1]]`.

    An entry is a key's high half, its low half and its count. More than `LIST_LIMIT` hold a `DenseTally`.
    """

    offsets: np.ndarray
    entries: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.offsets, self.entries

    @classmethod
    def of(cls, keys: np.ndarray, groups: np.ndarray, count: int) -> Tallies:
        """A sketch for each of `count` groups, from (rows, 2) keys and each row's group."""
        return _folded(_place_keys(keys, groups, count), {})

    @classmethod
    def concatenate(cls, parts: Sequence[Tallies]) -> Tallies:
        """All the sketches, one after another."""
        sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(np.cumsum(sizes), np.concatenate([part.entries for part in parts]))

    def merge(self, groups: np.ndarray, count: int) -> Tallies:
        """Merge the sketches that share a group."""
        merged: dict[int, DenseTally] = {}
        for row in self._dense_rows():
            group, sketch = int(groups[row]), self.dense(row)
            merged[group] = merged[group].merge(sketch) if group in merged else sketch
        return _folded(_place_lists(*self.arrays, groups, count), merged)

    def read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each sketch's distinct count, its most frequent key (the lowest on a tie), and that key's count."""
        distinct, (keys, counts) = np.diff(self.offsets), _tops(*self.arrays)
        for row in self._dense_rows():
            sketch = self.dense(row)
            distinct[row] = min(round(sketch.distinct.count()), sketch.frequencies.total)
            keys[row], counts[row] = sketch.top()
        return distinct, keys, counts

    def dense(self, row: int) -> DenseTally:
        """One sketch in full, whose `distinct` can be handed to datasketch."""
        entries = self.entries[self.offsets[row] : self.offsets[row + 1]]
        return DenseTally.from_entries(entries) if len(entries) > LIST_LIMIT else DenseTally().update(entries)

    def _dense_rows(self) -> list[int]:
        return np.flatnonzero(np.diff(self.offsets) > LIST_LIMIT).tolist()


def _folded(placed: tuple[np.ndarray, np.ndarray], dense: dict[int, DenseTally]) -> Tallies:
    """Add up equal keys, then fold in the lists that are too long or whose sketch is dense already."""
    offsets, listed = _distinct(*placed)
    sizes, pieces, start = np.diff(offsets), [], 0
    rows = sorted({*dense, *np.flatnonzero(sizes > LIST_LIMIT).tolist()})
    if not rows:
        return Tallies(offsets, listed)
    for row in rows:
        entries = (
            (dense.get(row) or DenseTally()).update(listed[offsets[row] : offsets[row + 1]]).to_entries()
        )
        pieces += [listed[start : offsets[row]], entries]
        sizes[row], start = len(entries), offsets[row + 1]
    return Tallies(np.append(0, np.cumsum(sizes)), np.concatenate([*pieces, listed[start:]]))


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
    """A counting sort of whole lists by group, which passes over dense sketches."""
    offsets = np.zeros(count + 2, np.int64)
    for row in range(len(groups)):
        if bounds[row + 1] - bounds[row] <= LIST_LIMIT:
            offsets[groups[row] + 2] += bounds[row + 1] - bounds[row]
    offsets = np.cumsum(offsets)
    placed = np.empty((offsets[-1], 3), np.uint64)
    for row in range(len(groups)):
        if bounds[row + 1] - bounds[row] > LIST_LIMIT:
            continue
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
