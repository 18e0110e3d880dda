"""Finding the wanted values in JSON lines. As with delimited text, only their places are noted."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numba import uint64

from crosshunt.kernels.compiled import inlined, kernel, trailing_zeros, word_at
from crosshunt.kernels.keys import absorb, hash_span, hash_spans, spans_of

MAX_DEPTH = 64
_LF, _QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE = b'\n"\\:, '
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_NULL = int.from_bytes(b"null", "little")
_KEY, _AFTER_KEY, _VALUE, _AFTER_VALUE, _WRONG = range(5)  # what a line is ready for
_ONES = np.uint64(0x0101010101010101)
_SLOTS = 256


@cache
def hash_paths(paths: tuple[tuple[str, ...], ...]) -> np.ndarray:
    """One number for each sequence of keys, as `find_values` computes it on its way down."""
    hashes = np.zeros(len(paths), np.uint64)
    for number, keys in enumerate(paths):
        for key in hash_spans(*spans_of(pa.array(keys))):
            hashes[number] = absorb(hashes[number], key)
    return hashes


@kernel
def find_values(data: np.ndarray, wanted: np.ndarray, room: int) -> tuple[Any, ...]:
    """Find the values at the `wanted` paths in at most `room` lines. A missing value or null is empty.

    Returns the starts and ends (wanted, rows); each row's line; the lines that are not one whole object; the
    count of lines; and whether each path had a value with an escape in it. Lines count from 0.
    """
    starts, ends = np.zeros((len(wanted), room), np.int32), np.zeros((len(wanted), room), np.int32)
    lines, wrong, escapes = np.empty(room, np.int64), [0], np.zeros(len(wanted), np.bool_)
    slots = np.full(_SLOTS, -1)
    for column in range(len(wanted)):
        slot = wanted[column] % uint64(_SLOTS)
        while slots[slot] >= 0:
            slot = (slot + uint64(1)) % uint64(_SLOTS)
        slots[slot] = column
    parents, in_list = np.zeros(MAX_DEPTH + 1, np.uint64), np.zeros(MAX_DEPTH + 1, np.bool_)
    size, at, rows, line = len(data), 0, 0, 0
    while at < size:
        ready, depth, path = _VALUE, 0, uint64(0)
        while at < size and data[uint64(at)] != _LF:
            byte, start = data[uint64(at)], at
            at += 1
            if ready == _WRONG or byte <= _SPACE:
                continue
            if byte == _COLON:
                ready = _VALUE if ready == _AFTER_KEY else _WRONG
            elif byte == _COMMA:
                ready = _WRONG if ready != _AFTER_VALUE or not depth else _VALUE if in_list[depth] else _KEY
            elif byte in (_OPEN, _OPEN_LIST):
                if ready != _VALUE or depth == MAX_DEPTH or (not depth and byte == _OPEN_LIST):
                    ready = _WRONG
                    continue
                depth += 1
                in_list[depth] = byte == _OPEN_LIST
                path = parents[depth] = ~uint64(0) if in_list[depth] or in_list[depth - 1] else path
                ready = _VALUE if in_list[depth] else _KEY
            elif byte in (_CLOSE, _CLOSE_LIST):
                closes = ready == _AFTER_VALUE or ready == (_VALUE if in_list[depth] else _KEY)
                ready = (
                    _AFTER_VALUE if closes and depth and in_list[depth] == (byte == _CLOSE_LIST) else _WRONG
                )
                depth -= 1
            else:
                end, escaped, quoted = at, False, byte == _QUOTE
                if quoted:
                    end = _next_of(data, at, _QUOTE, _BACKSLASH, _LF)
                    while end + 1 < size and data[end] == _BACKSLASH and data[end + 1] != _LF:
                        end, escaped = _next_of(data, end + 2, _QUOTE, _BACKSLASH, _LF), True
                    closed = end < size and data[uint64(end)] == _QUOTE
                    start, at, ready = at, end + closed, ready if closed else _WRONG
                else:
                    while end < size and _is_bare(data[uint64(end)]):
                        end += 1
                    at = end
                    if end - start == 4 and word_at(data, start) & uint64(0xFFFFFFFF) == _NULL:
                        end = start
                if ready == _KEY and quoted:
                    ready, path = _AFTER_KEY, absorb(parents[depth], hash_span(data, start, end))
                elif ready == _VALUE and depth:
                    ready, slot = _AFTER_VALUE, path % uint64(_SLOTS)
                    while slots[slot] >= 0 and wanted[slots[slot]] != path:
                        slot = (slot + uint64(1)) % uint64(_SLOTS)
                    if slots[slot] >= 0:
                        starts[slots[slot], rows], ends[slots[slot], rows] = start, end
                        escapes[slots[slot]] |= escaped
                else:
                    ready = _WRONG
        if ready == _AFTER_VALUE and not depth:
            lines[rows], rows = line, rows + 1
        elif ready != _VALUE or depth:
            wrong.append(line)
            for column in range(len(wanted)):
                starts[column, rows] = ends[column, rows] = 0
        at, line = at + 1, line + 1
    return starts[:, :rows], ends[:, :rows], lines[:rows], wrong[1:], line, escapes


@inlined
def _is_bare(byte: int) -> bool:
    """Whether a byte can be part of a number, true, false or null."""
    return (43 <= byte <= 57 and byte != _COMMA) or 97 <= (byte | 32) <= 122


@inlined
def _next_of(data: np.ndarray, at: int, first: int, second: int, third: int) -> int:
    """The place of the next of three bytes, or the end. It looks at eight at a time."""
    while at < len(data):
        word, found = word_at(data, at), uint64(0)
        for byte in (first, second, third):
            others = word ^ (_ONES * uint64(byte))
            found |= (others - _ONES) & ~others & (_ONES << uint64(7))
        if found:
            return at + (trailing_zeros(found) >> 3)
        at += 8
    return len(data)
