"""Cutting a block of delimited text into cells, and reading cells without making strings of them.

A general CSV parser copies every cell and loses the line numbers. Flow logs are large, few of their columns
are wanted, and each malformed row must be named, so this finds only where the wanted cells lie.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba import uint64

from crosshunt.kernels.addresses import look_ahead
from crosshunt.kernels.compiled import (
    count_ones,
    equal_bytes,
    inlined,
    kernel,
    non_digits,
    prefetch,
    trailing_zeros,
    word_at,
)
from crosshunt.kernels.keys import hash_span, hash_spans, number_rows, spans_of

_LF, _CR, _QUOTE, _HASH, _SPACE, _ZERO, _DOT, _DASH = b'\n\r"# 0.-'
_NO_BREAK = tuple("\u00a0\u202f".encode())  # spreadsheets put these between thousands, and before PM
_CELLS_A_LINE = 16  # of the CPU's cache
_FEW, _SLOTS = 1000, 4096  # distinct words, and the size of their table
_NO_BYTE = 0xFF  # UTF-8 never has it
_POWERS = 10.0 ** np.arange(19)
UNREAD = -1.0


class Cells(NamedTuple):
    """One column: the bytes, and where each cell starts and ends."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, column: pa.Array) -> Cells:
        """An Arrow column's values as text."""
        if not isinstance(column, pa.DictionaryArray):
            return cls(*spans_of(column))
        return cls.of(column.dictionary_decode())

    def otherwise(self, other: Cells) -> Cells:
        """These cells, but those of another column of the same bytes where they are empty or a dash."""
        sizes = self.ends - self.starts
        missing = (sizes == 0) | ((sizes == 1) & (self.data.take(self.starts, mode="clip") == _DASH))
        return Cells(self.data, *(np.where(missing, *pair) for pair in zip(other[1:], self[1:], strict=True)))

    def only(self, rows: np.ndarray | slice) -> Cells:
        """The cells of these rows."""
        return Cells(self.data, self.starts[rows], self.ends[rows])

    def words(self) -> tuple[np.ndarray, list[str]]:
        """The distinct texts, and each cell's place among them."""
        places, firsts = _number_few(*self)
        if len(firsts) > _FEW:
            places, firsts = number_rows(hash_spans(*self).reshape(-1, 1))
        spans = zip(self.starts[firsts].tolist(), self.ends[firsts].tolist(), strict=True)
        return places, [
            self.data[start:end].tobytes().decode(errors="replace").strip() for start, end in spans
        ]

    def text(self) -> pa.Array:
        """The cells as Arrow strings, with ? for each byte outside ASCII, but for no-break spaces."""
        offsets, data = _copy(*self)
        return pa.StringArray.from_buffers(len(self.starts), pa.py_buffer(offsets), pa.py_buffer(data))

    def numbers(self, *, whole: bool = False) -> np.ndarray:
        """Plain decimals. An empty cell or a dash is NaN, and any other spelling is `UNREAD`.

        With `whole`, so is a number with three decimals, whose point may separate thousands.
        """
        return _numbers(*self, whole)


def cut_delimited(
    chunk: bytes, separator: str, width: int, wanted: list[int], quoted: bool = True
) -> tuple[dict[int, Cells], np.ndarray, list[tuple[int, bytes, int]], int]:
    """The columns at the `wanted` positions, in whole rows of `width` cells.

    Also returns each row's line; the line, text and count of cells of remarks, blank lines and rows of
    another width; and the count of lines. Lines count from 0.
    """
    data, quote = np.frombuffer(chunk, np.uint8), _QUOTE if quoted else _NO_BYTE
    starts, ends, lines, odd, count = _cut(data, ord(separator), quote, width, np.array(wanted))
    columns = {at: Cells(data, *spans) for at, *spans in zip(wanted, starts, ends, strict=True)}
    return columns, lines, [(line, chunk[start:end], cells) for line, start, end, cells in odd], count


@inlined
def _marks(data: np.ndarray, base: int, byte: int) -> np.uint64:
    """A bit for each of up to 64 bytes from `base` that is `byte`. A line feed is taken to follow `data`."""
    if base + 64 <= len(data):
        return equal_bytes(data, base, byte)
    marks = uint64(byte == _LF) << uint64(len(data) - base)
    for at in range(base, len(data)):
        marks |= uint64(data[at] == byte) << uint64(at - base)
    return marks


@kernel
def count_lines(data: np.ndarray) -> int:
    """At least the count of lines, however they end."""
    count = 0
    for base in range(0, len(data) + 1, 64):
        feeds = _marks(data, base, _LF)
        count += count_ones(feeds | (_marks(data, base, _CR) & ~(feeds >> uint64(1))))
    return count


@kernel
def _cut(data: np.ndarray, separator: int, quote: int, width: int, wanted: np.ndarray) -> tuple[Any, ...]:
    size, room = len(data), min(count_lines(data), len(data) // width + 1) + 1
    starts, ends = np.empty((len(wanted), room), np.int32), np.empty((len(wanted), room), np.int32)
    lines, edges, odd = np.empty(room, np.int64), np.full(width + 74, -1), [(0, 0, 0, 0)]
    rows = line = breaks = cells = resume = 0
    untidy = False
    for base in range(0, size + 1, 64):
        stops = _marks(data, base, _LF) | _marks(data, base, _CR) | _marks(data, base, quote)
        separators, spaces = _marks(data, base, separator), _marks(data, base, _SPACE) != 0
        untidy |= spaces
        while resume < base + 64:
            if resume > base:  # past a quoted cell, or the second half of CRLF
                ahead = ~uint64(0) << uint64(resume - base)
                stops, separators = stops & ahead, separators & ahead
            marks = separators & ~stops & (stops - uint64(1))  # those before the next stop
            separators, edge = separators ^ marks, uint64(min(cells, width))
            cells += count_ones(marks)
            while marks:  # eight at a time, whether or not there are so many, to spare the CPU its guesses
                for _ in range(8):
                    edge += uint64(1)
                    edges[edge], marks = base + trailing_zeros(marks), marks & (marks - uint64(1))
            if not stops:
                break
            at, stops = base + trailing_zeros(stops), stops & (stops - uint64(1))
            if at < size and data[at] == quote:
                before = at - edges[min(cells, width)] - 1
                if before == 0 or (before == 1 and data[at - 1] == _SPACE):
                    close, inside = _closing_quote(data, at, separator)
                    resume, breaks, untidy = close + 1, breaks + inside, True
                continue
            cells += 1
            edges[min(cells, width + 1)] = at
            first, filled = edges[0] + 1, 0
            # Empty cells past the header's last are a spreadsheet's padding.
            if cells >= width and at - edges[width] == cells - width and first < at and data[first] != _HASH:
                for slot in range(len(wanted)):
                    start, end = edges[uint64(wanted[slot])] + 1, edges[uint64(wanted[slot] + 1)]
                    if untidy:
                        start, end = _trimmed(data, start, end)
                    starts[slot, uint64(rows)], ends[slot, uint64(rows)] = start, end
                    filled |= end - start
            if filled:
                lines[rows], rows = line, rows + 1
                if not rows % _CELLS_A_LINE:  # the CPU cannot foresee so many columns' writes by itself
                    for slot in range(len(wanted)):
                        prefetch(starts, slot * room + rows + 2 * _CELLS_A_LINE)
                        prefetch(ends, slot * room + rows + 2 * _CELLS_A_LINE)
            elif at - first >= cells:
                odd.append((line, first, at, cells))
            if at + 1 < size and data[at] == _CR and data[at + 1] == _LF:
                at, resume = at + 1, at + 2
            line += breaks + (first < size)
            edges[0], cells, breaks, untidy = at, 0, 0, spaces
    return starts[:, :rows], ends[:, :rows], lines[:rows], odd[1:], line


@inlined
def _trimmed(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end and (data[uint64(start)] == _SPACE or data[uint64(start)] == _QUOTE):
        start += 1
    while start < end and (data[uint64(end - 1)] == _SPACE or data[uint64(end - 1)] == _QUOTE):
        end -= 1
    return start, end


@kernel
def _closing_quote(data: np.ndarray, opening: int, separator: int) -> tuple[int, int]:
    """Where a quoted cell closes, and the line breaks in it. A quote that does not close a cell is text."""
    at, breaks, size = opening + 1, 0, len(data)
    while at < size:
        if data[at] == _QUOTE:
            following = data[at + 1] if at + 1 < size else np.uint8(_LF)
            if following != _QUOTE:
                closes = following in (separator, _LF, _CR, _SPACE)
                return (at, breaks) if closes else (-1, 0)
            at += 1
        breaks += data[at] == _LF
        at += 1
    return -1, 0


@kernel
def _number_few(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `number_rows`, in a table that stays in the CPU's cache. It gives up past `_FEW` distinct texts."""
    places, firsts, count = np.empty(len(starts), np.int64), np.empty(_FEW + 1, np.int64), 0
    keys, numbers = np.empty(_SLOTS, np.uint64), np.full(_SLOTS, -1, np.int16)
    for row in range(len(starts)):
        look_ahead(data, starts, row)
        key = hash_span(data, np.int64(starts[row]), np.int64(ends[row]))
        slot = key % uint64(_SLOTS)
        while numbers[slot] >= 0 and keys[slot] != key:
            slot = (slot + uint64(1)) % uint64(_SLOTS)
        if numbers[slot] < 0:
            keys[slot], numbers[slot], firsts[count], count = key, count, row, count + 1
            if count > _FEW:
                break
        places[row] = numbers[slot]
    return places, firsts[:count]


@kernel
def _numbers(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, whole: bool) -> np.ndarray:
    values = np.empty(len(starts), np.float64)
    for row in range(len(starts)):
        look_ahead(data, starts, row)
        start, end = starts[row] + 0, ends[row] + 0  # as 64 bits
        word = word_at(data, start)
        spare = uint64(64 - 8 * min(max(end - start, 1), 8))
        if 0 < end - start <= 8 and not non_digits(word) << spare:  # up to eight digits at once
            word = (word & uint64(0x0F0F0F0F0F0F0F0F)) << spare
            word = (word * uint64(2561) >> uint64(8)) & uint64(0x00FF00FF00FF00FF)
            word = (word * uint64(6553601) >> uint64(16)) & uint64(0x0000FFFF0000FFFF)
            values[row] = np.int64(word * uint64(42949672960001) >> uint64(32))
            continue
        digits, point, points, at = 0, end - 1, 0, start
        last = min(end, start + 18)
        while at < end:
            digit = data[uint64(at)] - _ZERO
            if uint64(digit) <= uint64(9):
                digits = digits * 10 + digit if at < last else digits
            elif digit == _DOT - _ZERO and not points and start < at < last:
                point, points = at, 1
            else:
                break
            at += 1
        if start == end or (end - start == 1 and data[start] == _DASH):
            values[row] = np.nan
        elif at < end or (end > last + 1 and not points) or (whole and end - point == 4):
            values[row] = UNREAD
        else:
            values[row] = digits / _POWERS[last - 1 - point] if points else digits * _POWERS[end - last]
    return values


@kernel
def _copy(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(starts) + 1, np.int32)
    for row in range(len(starts)):
        offsets[row + 1] = offsets[row] + ends[row] - starts[row]
    copied = np.empty(offsets[-1], np.uint8)
    for row in range(len(starts)):
        look_ahead(data, starts, row)
        source, target = uint64(starts[row]), uint64(offsets[row])
        for step in range(ends[row] - starts[row]):
            byte = data[source + uint64(step)]
            copied[target + uint64(step)] = byte if byte < 128 else _SPACE if byte in _NO_BREAK else 63
    return offsets, copied
