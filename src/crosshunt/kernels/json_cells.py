"""Finding the wanted values in JSON lines. As with delimited text, only their places are noted."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numba import uint64

from crosshunt.kernels.cells import Cells, count_lines
from crosshunt.kernels.compiled import inlined, kernel, set_word, trailing_zeros, word_at
from crosshunt.kernels.keys import absorb, hash_span, hash_spans, spans_of

MAX_DEPTH = 64
_LF, _QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE = b'\n"\\:, '
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_NULL = int.from_bytes(b"null", "little")
_KEY, _AFTER_KEY, _VALUE, _AFTER_VALUE, _WRONG = range(5)  # what a line is ready for
_ONES = np.uint64(0x0101010101010101)
_SLOTS, MAX_PATHS = 4096, 1500
_PLAIN, _ESCAPED, _NESTED, _EMPTY = 1, 2, 4, 8
_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_U, _POINT, _ZERO = b"u.0"
Keys = tuple[str, ...]


def cut_json(
    chunk: bytes, wanted: Mapping[str, Sequence[Keys]]
) -> tuple[dict[str, Any], np.ndarray, list[int], int]:
    """For each name that some line has, the value at the first of its paths that has one.

    Also returns each row's line, the lines that are not one whole object, and the count of lines. Lines count
    from 0. Of a list, the last item is taken.
    """
    data = np.frombuffer(chunk, np.uint8)
    starts, ends, lines, wrong, count, seen = _values(data, wanted)
    columns: dict[str, Any] = {}
    for name, first, last, kind in zip(wanted, starts, ends, seen, strict=True):
        if kind & _ESCAPED:
            columns[name] = _as_texts(data, first, last)
        elif kind & _PLAIN:
            columns[name] = Cells(data, first, last)
    return columns, lines, wrong, count


def json_texts(chunk: bytes, wanted: Mapping[str, Sequence[Keys]]) -> tuple[dict[str, pa.Array], int] | None:
    """The same values as text, and the count of rows. None if a line is damaged, or a value is nested."""
    data = np.frombuffer(chunk, np.uint8)
    starts, ends, lines, wrong, _, seen = _values(data, wanted)
    if wrong or (seen & _NESTED).any():
        return None
    found = zip(wanted, starts, ends, seen, strict=True)
    return {name: _as_texts(data, first, last) for name, first, last, kind in found if kind}, len(lines)


def _values(data: np.ndarray, wanted: Mapping[str, Sequence[Keys]]) -> tuple[Any, ...]:
    paths = _hash_paths(tuple(keys for paths in wanted.values() for keys in paths))
    owners = np.repeat(np.arange(len(wanted)), [len(paths) for paths in wanted.values()])
    return _find_values(data, paths, owners, count_lines(data))


def _as_texts(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    buffers = np.packbits(ends > 0, bitorder="little"), *_unescape(data, starts, ends)
    texts = pa.Array.from_buffers(pa.binary(), len(starts), list(map(pa.py_buffer, buffers)))
    try:
        return texts.cast(pa.string())
    except pa.ArrowInvalid:  # one stray byte must not hide its record
        return pa.array([text and text.decode(errors="replace") for text in texts.to_pylist()], pa.string())


@kernel
def _unescape(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets, text, size = (
        np.zeros(len(starts) + 1, np.int32),
        np.empty((ends - starts).sum() + 8, np.uint8),
        0,
    )
    for row in range(len(starts)):
        at, end = starts[row] + 0, ends[row] + 0  # as 64 bits
        while at < end:
            stop = min(_next_of(data, at, _BACKSLASH, _QUOTE, _LF), end)
            for step in range(0, stop - at, 8):
                set_word(text, size + step, word_at(data, at + step))
            size, at = size + stop - at, stop
            if at < end and (data[at + 1] != _U or at + 6 > end):
                text[size], size, at = _UNESCAPED[data[at + 1]], size + 1, at + 2
            elif at < end:
                code, at = _hexadecimal(data, at + 2), at + 6
                if (
                    code >> 10 == 0xD800 >> 10
                    and at + 6 <= end
                    and data[at] == _BACKSLASH
                    and data[at + 1] == _U
                ):
                    code, at = 0x10000 + ((code & 0x3FF) << 10) + (_hexadecimal(data, at + 2) & 0x3FF), at + 6
                more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)  # bytes after UTF-8's first
                text[size] = (code >> 6 * more) | (0xFF80 >> more & 0xFF) * (more > 0)
                for step in range(1, more + 1):
                    text[size + step] = 0x80 | (code >> 6 * (more - step) & 0x3F)
                size += more + 1
        offsets[row + 1] = size
    return offsets, text


@inlined
def _hexadecimal(data: np.ndarray, start: int) -> int:
    code = 0
    for at in range(start, start + 4):
        code = code << 4 | ((data[at] & 15) + 9 * (data[at] >> 6)) & 15
    return code


@cache
def _hash_paths(paths: tuple[Keys, ...]) -> np.ndarray:
    """One number for each sequence of keys, as `_find_values` computes it on its way down."""
    hashes = np.zeros(len(paths), np.uint64)
    for number, keys in enumerate(paths):
        for key in hash_spans(*spans_of(pa.array(keys))):
            hashes[number] = absorb(hashes[number], key)
    return hashes


@kernel
def _find_values(data: np.ndarray, wanted: np.ndarray, owners: np.ndarray, room: int) -> tuple[Any, ...]:
    width = owners[-1] + 1
    starts, ends = np.zeros((width, room), np.int32), np.zeros((width, room), np.int32)
    lines, wrong, seen = np.empty(room, np.int64), [0], np.zeros(width, np.uint8)
    slots, holders = np.full(_SLOTS, -1, np.int16), np.zeros(width, np.int64)
    for number in range(len(wanted)):
        slot = wanted[number] % uint64(_SLOTS)
        while slots[slot] >= 0:
            slot = (slot + uint64(1)) % uint64(_SLOTS)
        slots[slot] = number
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
                slot = path % uint64(_SLOTS)
                while slots[slot] >= 0:
                    seen[owners[slots[slot]]] |= _NESTED * (wanted[slots[slot]] == path)
                    slot = (slot + uint64(1)) % uint64(_SLOTS)
                depth += 1
                in_list[depth] = byte == _OPEN_LIST
                path = parents[depth] = ~uint64(0) if in_list[depth - 1] else path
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
                        end = -1
                    elif end - start > 2 and data[end - 2] == _POINT and data[end - 1] == _ZERO:
                        end -= 2  # as a data frame writes a whole number
                if ready == _KEY and quoted:
                    ready, path = _AFTER_KEY, absorb(parents[depth], hash_span(data, start, end))
                elif ready == _VALUE and depth:
                    ready, slot = _AFTER_VALUE, path % uint64(_SLOTS)
                    while end >= start and slots[slot] >= 0:
                        number = slots[slot] + 0
                        column = owners[number]
                        if wanted[number] == path and (
                            ends[column, rows] == starts[column, rows]
                            or (end > start and number <= holders[column])
                        ):
                            starts[column, rows], ends[column, rows], holders[column] = start, end, number
                            seen[column] |= _ESCAPED if escaped else _PLAIN if end > start else _EMPTY
                        slot = (slot + uint64(1)) % uint64(_SLOTS)
                else:
                    ready = _WRONG
        if ready == _AFTER_VALUE and not depth:
            lines[rows], rows = line, rows + 1
        elif ready != _VALUE or depth:
            wrong.append(line)
            for column in range(width):
                starts[column, rows] = ends[column, rows] = 0
        at, line = at + 1, line + 1
    return starts[:, :rows], ends[:, :rows], lines[:rows], wrong[1:], line, seen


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
