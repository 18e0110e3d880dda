"""How the other end took a flow: by what the log says, by TCP's flags, and by the counts."""

import math
import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from crosshunt.kernels import addresses
from crosshunt.readers.flows.columns import Columns
from crosshunt.readers.text.words import MISSING
from crosshunt.records.flows import TCP, State

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
FEW_PACKETS = 3  # a SYN and its repeats
BARE_PACKET_BYTES = 80  # headers and options, but no data
SYN_BYTES = 60
IPV6_EXTRA_BYTES = 20
_FLAG_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK}
_DENIED = re.compile(r"(?i)(deny|denied|drop|block|reject|reset-).*")
# What Argus says unless it is asked for flags. RST is a refusal or a reset, so the counts must tell.
_ARGUS_OPEN = ("ACC", "EST", "CON", "FIN", "CLO")
_ARGUS_STEPS = re.compile(r"s?S?E?f?F?R?")  # ra -z: SYN, its answer, established, FIN, its answer, reset
_ARROW_SHARES = {"->": 1.0, "<->": 0.5, "<-": 0.0}
_STATES = {
    **dict.fromkeys(("SF", "S1", "S2", "S3", "RSTO", "RSTR", *_ARGUS_OPEN), State.ANSWERED),
    **dict.fromkeys(("S0", "SH", "RSTOS0", "REQ", "INT"), State.SILENT),
    **dict.fromkeys(("OTH", "SHR", "RSTRH"), State.MIDSTREAM),
    "REJ": State.REFUSED,
}


class Counts(NamedTuple):
    """What each end sent, NaN where the log does not say."""

    packets_out: np.ndarray
    packets_in: np.ndarray
    bytes_out: np.ndarray
    bytes_in: np.ndarray


def states(
    columns: Columns, protocol: np.ndarray, sources: np.ndarray, counts: Counts, *, hex_flags: bool
) -> np.ndarray:
    """What the log says of a TCP flow's state, and else what the flags and the counts show."""
    sent, received = (
        np.fmax(counts.packets_out, counts.bytes_out),
        np.fmax(counts.packets_in, counts.bytes_in),
    )
    tcp, replied = protocol == TCP, received > 0
    said = columns.meaning("state", _said, np.uint8)
    if "direction" in columns:  # Argus's plain words leave it to a ? to say that it saw no opening
        unseen = tcp & columns.meaning("state", lambda word: word.upper() in (*_ARGUS_OPEN, "RST"))
        unseen &= columns.meaning("direction", lambda word: "?" in word)
        said[unseen] = State.MIDSTREAM
        said[unseen & ~replied & columns.meaning("state", lambda word: word == "FIN")] = State.SILENT
    shown = replied * np.uint8(State.ANSWERED) + ((sent > 0) & (received == 0)) * np.uint8(State.SILENT)
    if (tcp & (said == State.UNKNOWN)).any():
        read = partial(_flags, base=16 if hex_flags else 10)
        flags, flags_in = (columns.meaning(name, read, np.int16) for name in ("tcp_flags", "tcp_flags_in"))
        known, opened, acknowledged = tcp & (flags > 0), flags & SYN > 0, flags & ACK > 0
        packets_out, packets_in, bytes_out, bytes_in = counts
        few, extra = tcp & (packets_out <= FEW_PACKETS), IPV6_EXTRA_BYTES * addresses.is_ipv6(sources)
        # Where the bytes leave out the headers, a packet without data has none.
        opening, bare = (
            ("bytes_out" in columns or "bytes" in columns) * (size + extra)
            for size in (SYN_BYTES, BARE_PACKET_BYTES)
        )
        opening_only = few & (bytes_out > 0) & (bytes_out <= opening * packets_out)
        turned_down = few & (packets_in > 0) & (packets_in <= packets_out)
        turned_down &= ~((bytes_out > bare * packets_out) | (bytes_in > bare * packets_in))
        # With no ACK, these are the source's flags alone (nfdump -b): it resets only what was accepted.
        turned_down &= ((flags & (FIN | RST)) == RST * acknowledged) & (flags_in & SYN == 0)
        shown[(known | opening_only) & ~replied] = State.SILENT
        shown[known & acknowledged] = State.ANSWERED
        shown[turned_down] = State.REFUSED
        shown[known & ~opened & acknowledged] = State.MIDSTREAM
    if "action" in columns:  # a firewall also blocks the late packets of connections that went well
        shown[columns.meaning("action", is_denied) & ~replied & (shown != State.MIDSTREAM)] = State.REFUSED
    # Midstream with nothing sent is how a sensor logs a failure, so it takes counts to say so.
    told = (said != State.UNKNOWN) & ~((said == State.MIDSTREAM) & np.isnan(sent))
    believed = told & (tcp | (shown == State.UNKNOWN))
    return said * believed + shown * ~believed


def source_share(columns: Columns, protocol: np.ndarray, packets: np.ndarray) -> np.ndarray:
    """The source's share of a total: half if there was a reply, all if none, and NaN if the log is silent."""
    share = columns.meaning("state", _share, float)
    share[(share == 0.5) & (packets == 1)] = 1
    # Outside TCP, Argus's arrow shows the ends that sent.
    arrows = columns.meaning("direction", lambda word: _ARROW_SHARES.get(word, math.nan), float)
    return np.where((protocol == TCP) | np.isnan(arrows), share, arrows)


def is_denied(action: str) -> bool:
    """Whether a firewall's action stopped the flow."""
    return bool(_DENIED.fullmatch(action))


def _said(word: str) -> int:
    """Zeek's `conn_state`, or Argus's state as REQ, sR or S_RA. Other words leave it to the counts."""
    sent, both, received = word.upper().partition("_")
    if not both:
        return _STATES.get(sent) or _steps(word)
    if not received:
        return State.MIDSTREAM if "S" not in sent and "A" in sent else State.SILENT
    if "S" in received:
        return State.ANSWERED
    return State.REFUSED if "S" in sent and "R" in received else State.MIDSTREAM


def _steps(word: str) -> int:
    if not word or not _ARGUS_STEPS.fullmatch(word):
        return State.UNKNOWN
    if "s" not in word:
        return State.MIDSTREAM if "E" in word else State.SILENT if word == "f" else State.UNKNOWN
    return State.ANSWERED if "S" in word or "E" in word else State.REFUSED if "R" in word else State.SILENT


def _share(word: str) -> float:
    said = _said(word)
    if said in (State.ANSWERED, State.REFUSED) or word.upper() in ("ECO", "RST") or word.partition("_")[2]:
        return 0.5
    return math.nan if said == State.UNKNOWN else 1.0


def _flags(word: str, base: int) -> int:
    """The flag bits, from a number or from letters such as ...AP.SF. Missing flags are 0."""
    with suppress(ValueError):
        return int(word.removesuffix(".0"), 16 if word.startswith("0x") else base) & 255
    return sum(bit for letter, bit in _FLAG_LETTERS.items() if letter in word.upper()) * (
        word.lower() not in MISSING
    )
