"""What the words in flow logs mean: protocols, states, flags, labels, and numbers spelt in odd ways."""

import math
import re
import socket
from collections.abc import Collection

from crosshunt.kernels.cells import UNREAD
from crosshunt.records.flows import ARP, ATTACK, BENIGN, ICMP6, OTHER, PROTOCOLS, UDP, UNLABELLED, State

MISSING = {"", "-", "(empty)", "nan", "null", "na", "n/a", "#n/a"}
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
_FLAG_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK}
_PROTOCOLS = PROTOCOLS | {"icmp6": ICMP6, "icmpv6": ICMP6, "rtp": UDP, "rtcp": UDP, "udt": UDP}
_PROTOCOLS["2054"] = ARP  # its EtherType, which ra -nn writes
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
_BENIGN = {
    "none",
    "0",
    "0.0",
    "false",
    "no",
    "clean",
    "legitimate",
    "good",
}
_UNLABELLED = MISSING | {"background", "unknown", "unlabelled", "unlabeled", "?", "-1", "<none>"}
_NAMELESS = MISSING | {"malicious", "attack", "anomaly", "1", "1.0", "true", "yes", "bad", "none"}
_MAC = re.compile(r"([0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+")
_SCALES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def protocol(word: str) -> int:
    """IANA's number for a protocol's name or number."""
    number = word.removesuffix(".0")
    return (
        min(int(number), OTHER) if re.fullmatch("[0-9]{1,3}", number) else _PROTOCOLS.get(word.lower(), OTHER)
    )


def state(word: str) -> int:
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


def is_plain(word: str) -> bool:
    """Whether this is one of Argus's states that do not tell if it saw the connection open."""
    return word.upper() in (*_ARGUS_OPEN, "RST")


def share_by_state(word: str) -> float:
    """The source's share of a total: half if the state tells of a reply, all if of none, and else NaN."""
    said = state(word)
    if said in (State.ANSWERED, State.REFUSED) or word.upper() in ("ECO", "RST") or word.partition("_")[2]:
        return 0.5
    return math.nan if said == State.UNKNOWN else 1.0


def share_by_arrow(word: str) -> float:
    """The same from Argus's direction, which outside TCP shows the ends that sent."""
    return _ARROW_SHARES.get(word, math.nan)


def tcp_flags(word: str, base: int = 10) -> int:
    """The flag bits, from a number or from letters such as ...AP.SF. Missing flags are 0."""
    if word.lower() in MISSING:
        return 0
    try:
        return int(word.removesuffix(".0"), 16 if word.startswith("0x") else base) & 255
    except ValueError:
        return sum(bit for letter, bit in _FLAG_LETTERS.items() if letter in word.upper())


def is_true(word: str) -> bool:
    """Zeek's T, and its spellings in exports."""
    return word.lower() in {"t", "true", "1", "1.0", "yes"}


def is_mac_address(word: str) -> bool:
    """Whether this names a link-layer end, which has no IP address."""
    return bool(_MAC.fullmatch(word))


def count(word: str) -> float:
    """A count such as 1,234 or nfdump's `1.2 M`."""
    if _THOUSANDS.fullmatch(word):
        return float(re.sub(r"\D", "", word))
    if scale := _SCALES.get(word[-1:].lower()):
        return max(decimal(word[:-1].strip()) * scale, UNREAD) if word[:1].isdigit() else UNREAD
    return decimal(word)


def port(word: str) -> float:
    """A port in hexadecimal or by its service's name, as Argus writes them."""
    try:
        return int(word, 16) if word.lower().startswith("0x") else socket.getservbyname(word.lower())
    except (ValueError, OSError):
        return count(word)


def decimal(word: str) -> float:
    """A number with a decimal point or comma: NaN if it is missing, and `UNREAD` if it is no number."""
    if word.lower() in MISSING:
        return math.nan
    if clock := re.fullmatch(
        r"(?:(\d+)d\s*)?(\d+):(\d\d):(\d\d(?:\.\d+)?)", word
    ):  # a duration, as nfdump can write it
        return sum(
            float(part or 0) * unit for part, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True)
        )
    word = re.sub(r"(?<=\d)['\s](?=\d{3}\b)", "", word)
    if "," in word and "." in word:
        word = word.replace("," if word.rfind(",") < word.rfind(".") else ".", "")
    try:
        value = float(word.replace(",", "."))
    except ValueError:
        return UNREAD
    return value if 0 <= value < math.inf else UNREAD


def label(word: str, benign: Collection[str] = ()) -> tuple[int, str]:
    """A label's class, and the threat that it names. IoT-23 can hold both in one cell."""
    word, *details = re.split(r"\s{3}", word)
    lowered = word.lower()
    if lowered.startswith("flow="):  # CTU-13 vouches only for flows *from* its known hosts
        if lowered.startswith("flow=from-botnet"):
            return ATTACK, "Botnet"
        return BENIGN if lowered.startswith(("flow=from-normal", "flow=normal")) else UNLABELLED, ""
    if lowered in benign or lowered in _BENIGN or re.match(r"(benign|normal)(?![a-z])", lowered):
        return BENIGN, ""
    if lowered in _UNLABELLED:
        return UNLABELLED, ""
    return ATTACK, "-".join(filter(None, map(threat, [word, *details])))


def threat(word: str) -> str:
    """A threat's name, without Stratosphere's prefixes, which say only which end was malicious."""
    return "" if word.lower() in _NAMELESS else re.sub(r"^(?:(?:From|To)_[a-z]+-?)+", "", word)
