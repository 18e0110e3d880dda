"""IP addresses as (rows, 2) uint64: the high and low half of the IPv6 form, with IPv4 mapped into it."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import uint64

from crosshunt.errors import UserError
from crosshunt.kernels.compiled import (
    count_ones,
    inlined,
    kernel,
    non_digits,
    prefetch,
    trailing_zeros,
    word_at,
)
from crosshunt.kernels.keys import number_rows, spans_of

ADDRESS = pa.list_(pa.uint64(), 2)
IPV4 = np.uint64(0xFFFF << 32)
_ZERO, _DOT, _COLON, _PERCENT = b"0.:%"
_ROWS_AHEAD = 32
Network = IPv4Network | IPv6Network


def to_arrow(addresses: np.ndarray) -> pa.Array:
    """Wrap addresses as an Arrow column, without a copy."""
    return pa.FixedSizeListArray.from_arrays(addresses.reshape(-1), 2)


def from_arrow(column: pa.Array) -> np.ndarray:
    """The addresses in an Arrow column."""
    return column.flatten().to_numpy().reshape(-1, 2)


def from_text(text: Iterable[str] | pa.Array) -> np.ndarray:
    """Pack addresses that are known to be well formed."""
    column = text if isinstance(text, pa.Array) else pa.array(list(text), pa.string())
    addresses, valid = parse_spans(*spans_of(column))
    if not valid.all():
        raise UserError(f"'{column[int(valid.argmin())]}' is not an IP address.")
    return addresses


def is_ipv6(addresses: np.ndarray) -> np.ndarray:
    """Which addresses lie outside the range that holds IPv4."""
    return (addresses[:, 0] != 0) | (addresses[:, 1] >> 32 != IPV4 >> 32)


def to_text(addresses: np.ndarray) -> pa.Array:
    """Dotted IPv4, and IPv6 in its shortest form."""
    offsets, data = _dotted(addresses[:, 1].copy())
    text = pa.StringArray.from_buffers(len(addresses), pa.py_buffer(offsets), pa.py_buffer(data))
    six = is_ipv6(addresses)
    if six.any():
        numbers, firsts = number_rows(addresses[six])
        names = [str(IPv6Address(high << 64 | low)) for high, low in addresses[six][firsts].tolist()]
        text = pc.replace_with_mask(text, pa.array(six), pa.array(names).take(numbers))
    return text


def parse_networks(names: Iterable[str], place: str) -> list[Network]:
    """Addresses and CIDR ranges, as the user wrote them at `place`."""
    try:
        return [ip_network(name.strip(), strict=False) for name in names]
    except ValueError as error:
        raise UserError(f"{place}: {error}. Write an address, or a range such as 10.0.0.0/8.") from error


def within(addresses: np.ndarray, networks: Iterable[Network]) -> np.ndarray:
    """Which addresses lie in any of the networks."""
    high, low = (np.ascontiguousarray(half) for half in addresses.T)
    inside = np.zeros(len(addresses), bool)
    for network in networks:
        start, length = int(network.network_address), network.prefixlen
        if network.version == 4:
            start, length = start | int(IPV4), length + 96
        mask = (1 << 128) - (1 << (128 - length))
        masks, starts = np.array([divmod(value, 1 << 64) for value in (mask, start)], np.uint64)
        inside |= ((high & masks[0]) == starts[0]) & ((low & masks[1]) == starts[1])
    return inside


@inlined
def look_ahead(data: np.ndarray, starts: np.ndarray, row: int) -> None:
    """Fetch a later span. A column's cells lie a row apart, too far for the CPU to foresee."""
    prefetch(data, np.int64(starts[uint64(min(row + _ROWS_AHEAD, len(starts) - 1))]))


@kernel
def parse_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The address in each span of bytes, and whether there is one."""
    addresses, valid = np.empty((len(starts), 2), np.uint64), np.empty(len(starts), np.bool_)
    for row in range(len(starts)):
        look_ahead(data, starts, row)
        value = _ipv4(data, np.int64(starts[row]), np.int64(ends[row]))
        addresses[row, 0], addresses[row, 1], valid[row] = 0, IPV4 | uint64(value), value >= 0
    groups = np.zeros(8, np.int64)
    for row in range(len(starts)):
        if not valid[row] and _ipv6(data, np.int64(starts[row]), np.int64(ends[row]), groups):
            addresses[row, 1], valid[row] = 0, True
            for n in range(8):
                addresses[row, n // 4] |= uint64(groups[n]) << uint64(48 - 16 * (n % 4))
    return addresses, valid


@inlined
def _ipv4(data: np.ndarray, start: int, end: int) -> int:
    """The address as a number, or -1. It has no branch on the digits, whose count a CPU cannot predict."""
    size = min(end - start, 16)
    # A bit for each byte that is no digit, and one for the end.
    stops = _bit_a_byte(non_digits(word_at(data, start))) | _bit_a_byte(
        non_digits(word_at(data, start + 8))
    ) << uint64(8)
    stops = (stops & ((uint64(1) << uint64(size)) - uint64(1))) | uint64(1) << uint64(size)
    if count_ones(stops) != 4 or size > 15:
        return -1
    value: Any = 0
    wrong = at = 0
    for number in range(4):
        stop, word = trailing_zeros(stops), word_at(data, start + at)
        length = min(stop - at, 3)
        digits = np.int64(word & uint64(0x0F0F0F)) << (24 - 8 * length)
        octet = (digits & 15) * 100 + (digits >> 8 & 15) * 10 + (digits >> 16 & 15)
        dotted = (word >> uint64(8 * length) & uint64(255)) == _DOT
        wrong |= (length == 0) | (stop - at > 3) | (octet > 255) | ((number < 3) & (not dotted))
        value, at, stops = value << 8 | octet, stop + 1, stops & (stops - uint64(1))
    return -1 if wrong else value


@inlined
def _bit_a_byte(tops: np.uint64) -> np.uint64:
    return tops * uint64(0x0002040810204081) >> uint64(56)


@kernel
def _ipv6(data: np.ndarray, start: int, end: int, groups: np.ndarray) -> bool:
    """Fill `groups` with the eight 16-bit numbers. A zone such as %eth0 is dropped."""
    for at in range(start, end):
        if data[at] == _PERCENT:
            end = at
            break
    count, gap, at = 0, -1, start
    if end - start >= 2 and data[at] == _COLON and data[at + 1] == _COLON:
        gap, at = 0, at + 2
    while at < end:
        first, value = at, 0
        while at < end and (48 <= data[at] <= 57 or 97 <= (data[at] | 32) <= 102):
            value, at = value * 16 + (data[at] & 15) + 9 * (data[at] >> 6), at + 1
        if at < end and data[at] == _DOT:
            value = _ipv4(data, first, end)
            if value < 0 or count > 6:
                return False
            groups[count], groups[count + 1], count = value >> 16, value & 0xFFFF, count + 2
            break
        if not 0 < at - first <= 4 or count == 8 or (at < end and (data[at] != _COLON or at + 1 == end)):
            return False
        groups[count], count, at = value, count + 1, at + 1
        if at < end and data[at] == _COLON and gap < 0:
            gap, at = count, at + 1
    if gap < 0 or count == 8:
        return gap < 0 and count == 8
    for n in range(7, gap - 1, -1):
        groups[n] = groups[n - 8 + count] if n - 8 + count >= gap else 0
    return True


@kernel
def _dotted(low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets, data, at = np.zeros(len(low) + 1, np.int32), np.empty(16 * len(low), np.uint8), 0
    for row in range(len(low)):
        for shift in range(24, -1, -8):
            octet = np.int64(low[row] >> uint64(shift)) & 255
            data[at] = _ZERO + octet // 100
            at += int(octet >= 100)
            data[at] = _ZERO + octet // 10 % 10
            at += int(octet >= 10)
            data[at], data[at + 1] = _ZERO + octet % 10, _DOT
            at += 2
        at -= 1
        offsets[row + 1] = at
    return offsets, data[:at]
