"""Hashing and numbering of keys. Stored sketches depend on these hashes, so they never change."""

import numpy as np
import pyarrow as pa
from numba import uint64
from numpy.typing import ArrayLike

from crosshunt.kernels.compiled import inlined, kernel, prefetch, word_at

_STEP = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 16  # rows; a large table misses the cache, and this many misses can overlap


@kernel
def absorb(state: np.uint64, word: np.uint64) -> np.uint64:
    """One step of the hash: SplitMix64's finaliser over the state and a 64-bit word."""
    x = (state ^ word) + _STEP
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@inlined
def hash_span(data: np.ndarray, at: int, end: int) -> np.uint64:
    """Hash a span of bytes: the state starts from its length, and absorbs its little-endian words."""
    state = uint64(end - at) * _STEP
    while end - at > 8:
        state, at = absorb(state, word_at(data, at)), at + 8
    half = uint64(4 * (end - at))  # a shift by 64 at once is undefined
    return absorb(state, word_at(data, at) & ((uint64(1) << half << half) - uint64(1)))


@kernel
def hash_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Hash each span."""
    hashes = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        hashes[row] = hash_span(data, np.int64(starts[row]), np.int64(ends[row]))
    return hashes


@kernel
def hash_rows(words: np.ndarray) -> np.ndarray:
    """Hash each row of a (rows, words) uint64 matrix, as `hash_spans` would hash its bytes."""
    hashes = np.empty(len(words), np.uint64)
    for row in range(len(words)):
        state = uint64(8 * words.shape[1]) * _STEP
        for column in range(words.shape[1]):
            state = absorb(state, words[row, column])
        hashes[row] = state
    return hashes


@kernel
def number_rows(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number a uint64 matrix's distinct rows as they appear: each row's number, each number's first row."""
    rows, width = words.shape
    mask = uint64(63)
    while mask < 2 * rows:
        mask = mask * uint64(2) + uint64(1)
    table = np.full(np.int64(mask) + 1, -1, np.int32)
    numbers, firsts, count = np.empty(rows, np.int64), np.empty(rows, np.int64), 0
    for row in range(rows):  # each row's slot, for now
        state = uint64(0)
        for column in range(width):
            state = (state ^ (state >> uint64(32)) ^ words[row, column]) * _STEP
        numbers[row] = ((state ^ (state >> uint64(32))) * _STEP >> uint64(32)) & mask
    for row in range(rows):
        prefetch(table, numbers[uint64(min(row + _AHEAD, rows - 1))])
        slot = uint64(numbers[row])
        while table[slot] >= 0:
            first, differ = uint64(firsts[uint64(table[slot])]), uint64(0)
            for column in range(width):
                differ |= words[first, column] ^ words[row, column]
            if not differ:
                break
            slot = (slot + uint64(1)) & mask
        if table[slot] < 0:
            table[slot], firsts[count] = count, row
            count += 1
        numbers[row] = table[slot]
    return numbers, firsts[:count]


def number_groups(*columns: ArrayLike) -> np.ndarray:
    """Number the distinct combinations of whole-number columns as they appear."""
    arrays = [np.asarray(column) for column in columns]
    keys = np.empty((len(arrays[0]), len(arrays)), np.uint64)
    for place, array in enumerate(arrays):
        keys[:, place] = array
    return number_rows(keys)[0].astype(np.int32)


def group_totals(numbers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, as float32, the sum of the weights in its group. Groups are numbered from 0."""
    return _group_totals(numbers.astype(np.int32), weights.astype(np.float64))


@kernel
def _group_totals(numbers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums, totals = np.zeros(numbers.max() + 1), np.empty(len(numbers), np.float32)
    for row in range(len(numbers)):
        sums[uint64(numbers[row])] += weights[row]
    for row in range(len(numbers)):
        totals[row] = sums[uint64(numbers[row])]
    return totals


def are_first(numbers: np.ndarray) -> np.ndarray:
    """Groups are numbered as they appear, so a group's first row is where the numbers reach a new height."""
    return np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0


def spans_of(text: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An Arrow array's values as text: the bytes, and where each value starts and ends. Null is empty."""
    text = text if pa.types.is_binary(text.type) else text.cast(pa.string()).cast(pa.binary())
    _, offsets, data = text.fill_null(b"").buffers() if text.null_count else text.buffers()
    first = 0 if text.null_count else text.offset
    bounds = np.frombuffer(offsets, np.int32)[first : first + len(text) + 1]
    return np.frombuffer(data.to_pybytes() if data else b"", np.uint8), bounds[:-1].copy(), bounds[1:].copy()
