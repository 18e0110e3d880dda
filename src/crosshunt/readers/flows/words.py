"""What the words in flow logs mean: protocols, threats, and counts and ports spelt in odd ways."""

import re
import socket
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np
import polars as pl

from crosshunt.kernels.cells import UNREAD
from crosshunt.readers.text.words import MISSING, YES, is_attack, read_numbers
from crosshunt.records.flows import ARP, ATTACK, BENIGN, ICMP6, OTHER, PROTOCOLS, UDP, UNLABELLED

_PROTOCOLS = PROTOCOLS | {"icmp6": ICMP6, "icmpv6": ICMP6, "rtp": UDP, "rtcp": UDP, "udt": UDP}
_PROTOCOLS["2054"] = ARP  # its EtherType, which ra -nn writes
_NAMELESS = MISSING | YES | {"malicious", "attack", "anomaly", "1.0", "bad", "none"}
_MAC = re.compile(r"([0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+")
_SCALED = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt])", re.IGNORECASE)


def protocol(word: str) -> int:
    """IANA's number for a protocol's name or number."""
    if re.fullmatch("[0-9]{1,3}", number := word.removesuffix(".0")):
        return min(int(number), OTHER)
    return _PROTOCOLS.get(word.lower(), OTHER)


def is_true(word: str) -> bool:
    """Zeek's T, and its spellings in exports."""
    return word.lower().removesuffix(".0") in {"t", *YES}


def is_mac_address(word: str) -> bool:
    """Whether this names a link-layer end, which has no IP address."""
    return bool(_MAC.fullmatch(word))


def decimals(texts: list[str]) -> np.ndarray:
    """NaN for a number that is missing, and `UNREAD` for what is none. 1,234 has a decimal comma."""
    numbers = read_numbers(pl.Series(texts), "comma" if any("," in text for text in texts) else "point")
    return np.where(numbers.unread, UNREAD, numbers.values)


def counts(texts: list[str]) -> np.ndarray:
    """The same for counts, such as 1,234, 1.234 or nfdump's `1.2 M`."""
    return _own_spellings_first(_count, texts)


def ports(texts: list[str]) -> np.ndarray:
    """The same for ports, which Argus writes in hexadecimal or by their services' names."""
    return _own_spellings_first(_port, texts)


def label(word: str, benign: Collection[str] = ()) -> tuple[int, str]:
    """A label's class, and the threat that it names. IoT-23 can hold both in one cell."""
    word, *details = re.split(r"\s{3}", word)
    if not (attack := is_attack(word, benign)):
        return UNLABELLED if attack is None else BENIGN, ""
    if word.lower().startswith("flow="):  # CTU-13 goes on to number each botnet's scenario and flows
        return ATTACK, "Botnet"
    return ATTACK, "-".join(filter(None, map(threat, [word, *details])))


def threat(word: str) -> str:
    """A threat's name, without Stratosphere's prefixes, which say only which end was malicious."""
    return "" if word.lower() in _NAMELESS else re.sub(r"^(?:(?:From|To)_[a-z]+-?)+", "", word)


def _own_spellings_first(read: Callable[[str], float | None], texts: list[str]) -> np.ndarray:
    values = np.array([read(text) for text in texts], float)
    if len(others := np.flatnonzero(np.isnan(values))):
        values[others] = decimals([texts[at] for at in others])
    return values


def _count(word: str) -> float | None:
    if scaled := _SCALED.fullmatch(word):
        return float(scaled[1]) * 1000 ** ("kmgt".index(scaled[2].lower()) + 1)
    return float(re.sub(r"\D", "", word)) if _THOUSANDS.fullmatch(word) else None


def _port(word: str) -> float | None:
    with suppress(ValueError, OSError):
        return int(word, 16) if word.lower().startswith("0x") else socket.getservbyname(word.lower())
    return _count(word)
