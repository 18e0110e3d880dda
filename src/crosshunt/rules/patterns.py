"""Sigma's text patterns as tests that run in time linear in the text."""

import re
from collections.abc import Sequence
from enum import Enum

from crosshunt.rules.rule import Test

# Values are compared in lower case, so no value can hold these marks of its two ends.
START, END = "A", "Z"
SHORTEST_NEEDLE = 3  # bytes. Shorter ones occur everywhere, so they are sought only where all else holds
DASHES = "-/\u2013\u2014\u2015"


class Wild(Enum):
    """The parts of a pattern that are not text, as regular expressions."""

    ANY = ".*"
    ONE = "[^AZ]"
    DASH = f"[{DASHES}]"


Parts = Sequence[str | Wild]


def text_test(field: str, parts: Parts) -> Test:
    """A test of a whole value that ignores case."""
    marked = _joined([START, *(part.lower() if isinstance(part, str) else part for part in parts), END])
    if marked[:2] == [START, Wild.ANY]:
        marked = marked[2:]
    if len(marked) > 1 and marked[-2:] == [Wild.ANY, END]:
        marked = marked[:-2]
    wild = [part for part in marked if isinstance(part, Wild)]
    if wild in ([], [Wild.DASH]):
        spelt = {"".join(part if isinstance(part, str) else dash for part in marked) for dash in DASHES}
        if len(min(spelt).encode()) >= SHORTEST_NEEDLE:
            return ["has", field, sorted(spelt)]
    like = ["like", field, f"(?s:{_regex(marked)})"]
    longest = max((part for part in marked if isinstance(part, str)), key=len, default="")
    return ["and", [["has", field, [longest]], like]] if len(longest) >= SHORTEST_NEEDLE else like


def cased_test(field: str, parts: Parts) -> Test:
    """A test of a whole value that heeds case."""
    return ["re", field, f"(?s:^{_regex(parts, one='.')}$)"]


def keyword_test(parts: Parts, cased: bool) -> Test:
    """A search of all of a record's values."""
    # JSON and XML may escape any other character, so only these can be looked for in the record as it is.
    plain = [
        piece for part in parts if isinstance(part, str) for piece in re.findall(r"[\w :.,=-]+", part, re.A)
    ]
    hint = escaped(max(plain, key=len, default=""))
    return ["words", "", [f"(?i-u:{hint})"], f"(?{'s' if cased else 'is'}:{_regex(parts, one='.')})"]


def with_dashes(parts: Parts) -> Parts:
    """Sigma's `windash`: any dash or slash may start an option."""
    found: list[str | Wild] = []
    for part in parts:
        first, *rest = re.split(r"\B[-/]\b", part) if isinstance(part, str) else [part]
        found.append(first)
        for piece in rest:
            found += [Wild.DASH, piece]
    return found


def escaped(text: str) -> str:
    """A regular expression for exactly this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\{\d+(?:,\d*)?\}|[{}]", re.DOTALL)
_IN_CLASS = re.compile(r"\[:\w+:\]|\\.|[\[&~]|(?<=-)-", re.DOTALL)
_SPELLINGS = {r"\<": "<", r"\>": ">", r"\Z": r"\z", r"\0": r"\x00", "{": r"\{", "}": r"\}"}
_SPELLINGS |= {sign: "\\" + sign for sign in "[&~-"}


def from_pcre(pattern: str) -> str:
    """Polars' engine gives a meaning to a few signs that stand for themselves in Sigma's expressions."""

    def respelt(found: re.Match[str]) -> str:
        return _SPELLINGS.get(found[0], found[0])

    def token(found: re.Match[str]) -> str:
        return "[" + _IN_CLASS.sub(respelt, found[0][1:]) if found[0].startswith("[") else respelt(found)

    return _TOKEN.sub(token, pattern)


def _joined(parts: Parts) -> list[str | Wild]:
    joined: list[str | Wild] = []
    for part in filter(None, parts):
        if joined and isinstance(part, str) and isinstance(joined[-1], str):
            joined[-1] += part
        elif not (part is Wild.ANY and joined[-1] is Wild.ANY):
            joined.append(part)
    return joined


def _regex(parts: Parts, one: str = Wild.ONE.value) -> str:
    return "".join(
        escaped(part) if isinstance(part, str) else one if part is Wild.ONE else part.value for part in parts
    )
