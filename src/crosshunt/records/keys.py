"""Hashing and numbering of keys. Stored sketches depend on these hashes, so they never change."""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import njit, types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

kernel = njit(cache=True, nogil=True, error_model="numpy")
_STEP = np.uint64(0x9E3779B97F4A7C15)


@intrinsic
def word_at(_: Any, data: Any, at: Any) -> Any:
    """The 8 bytes from `at` as a little-endian number, with zeros past the end of `data`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, word = context.make_array(signature.args[0])(context, builder, arguments[0]), ir.IntType(64)
        start, left = builder.gep(array.data, [arguments[1]]), builder.sub(array.nitems, arguments[1])
        result = cgutils.alloca_once(builder, word)
        with builder.if_else(builder.icmp_signed(">=", left, word(8)), likely=True) as (whole, short):
            with whole:
                builder.store(builder.load(builder.bitcast(start, word.as_pointer()), align=1), result)
            with short:
                padded = cgutils.alloca_once_value(builder, word(0))
                size = builder.select(builder.icmp_signed(">", left, word(0)), left, word(0))
                cgutils.raw_memcpy(builder, padded, start, size, 1)
                builder.store(builder.load(padded), result)
        return builder.load(result)

    return types.uint64(data, types.int64), build


@kernel
def absorb(state: np.uint64, word: np.uint64) -> np.uint64:
    """One step of the hash: SplitMix64's finaliser over the state and a 64-bit word."""
    x = (state ^ word) + _STEP
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@kernel
def non_digits(word: np.uint64) -> np.uint64:
    """The top bit of a word's first byte that is no ASCII digit, and perhaps of later ones."""
    digits = word ^ uint64(0x3030303030303030)
    return ((digits + uint64(0x7676767676767676)) | digits) & uint64(0x8080808080808080)


@kernel
def hash_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Hash each span of bytes: the state starts as its length, and absorbs its little-endian words."""
    hashes = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        at, end = np.int64(starts[row]), np.int64(ends[row])
        state = uint64(end - at) * _STEP
        while end - at > 8:
            state, at = absorb(state, word_at(data, at)), at + 8
        half = uint64(4 * (end - at))  # a shift by 64 at once is undefined
        hashes[row] = absorb(state, word_at(data, at) & ((uint64(1) << half << half) - uint64(1)))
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
    for row in range(rows):
        state = uint64(0)
        for column in range(width - 1):
            state = absorb(state, words[row, column])
        slot = absorb(state, words[row, width - 1]) & mask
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


def spans_of(text: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An Arrow array's values as text: the bytes, and where each value starts and ends. Null is empty."""
    text = text if pa.types.is_binary(text.type) else text.cast(pa.string()).cast(pa.binary())
    _, offsets, data = text.fill_null(b"").buffers() if text.null_count else text.buffers()
    first = 0 if text.null_count else text.offset
    bounds = np.frombuffer(offsets, np.int32)[first : first + len(text) + 1]
    return np.frombuffer(data.to_pybytes() if data else b"", np.uint8), bounds[:-1].copy(), bounds[1:].copy()
