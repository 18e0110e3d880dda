"""One vocabulary for flows and tables: what is missing, what a label says, and how numbers are spelt."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

Mark = Literal["point", "comma"] | None
"""A file's decimal mark. None where it could be either."""

MISSING = frozenset({"", "-", "--", "?", "(empty)", "<none>", "na", "n/a", "#n/a", "nan", "null"})
# Among words these are words: `None` can be a category.
NO_NUMBER = MISSING | {"none", "#div/0!", "#value!", "#ref!"}
YES, NO = frozenset({"1", "true", "yes"}), frozenset({"0", "false", "no"})
_BENIGN = re.compile(
    r"(benign|normal)(?![a-z]).*|none|clean|legit(imate)?|good|harmless|no[nt]?[ _-]?(attack|malicious)"
)
_UNLABELLED = re.compile(
    r"background|unknown|-1|(un|no[nt]?[ _-]?)label(l?ed)?|need[ _-]?manual[ _-]?label|flow=.*"
)
# CTU-13 vouches only for flows *from* its known hosts.
_CTU_ATTACK, _CTU_BENIGN = "flow=from-botnet", ("flow=from-normal", "flow=normal")

POINT = r"[-+]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)"
COMMA = r"[-+]?([1-9]\d{0,2}(\.\d{3})+(,\d*)?|(\d+,?\d*|,\d+)(e[-+]?\d+)?|inf|infinity)"
_DECORATION = r"['\s$€£%]"
_CLOCK = r"^(?:(\d+)(?:days?,?|d|\.))?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$"


def is_attack(label: str, benign: Collection[str] = ()) -> bool | None:
    """What a label says, or None if it says nothing. `benign` has more words for no attack, in lower case."""
    word = re.sub(r"^(-?\d+)[.,]0*$|(?<=\w)\.$", r"\1", label.strip().lower())
    if word in benign or word.startswith(_CTU_BENIGN) or _BENIGN.fullmatch(word):
        return False
    if word in NO:  # unless the column answers "is it benign?"
        return not YES.isdisjoint(benign)
    if word in MISSING or (_UNLABELLED.fullmatch(word) and not word.startswith(_CTU_ATTACK)):
        return None
    return True


class Numbers(NamedTuple):
    """What some texts spell. Each array has a value for each text."""

    values: np.ndarray
    """NaN where there is no number. A length of time such as 00:01:04 is in seconds."""
    unread: np.ndarray
    """Neither a number, nor a word for a missing one."""
    unclear: np.ndarray
    """Such as 1.234, where nothing tells decimals from thousands. Its value has a decimal point."""
    clocks: np.ndarray


def read_numbers(texts: pl.Series, mark: Mark = None) -> Numbers:
    """Numbers as spreadsheets and accountants write them: `1,200`, `0,5`, `$3`, `(5)` and `5-`.

    1.234 fits both marks. The other texts decide, and then `mark`.
    """
    text = texts.fill_null("").str.to_lowercase().str.replace_all(_DECORATION, "")
    text = text.str.replace("\u2212", "-", literal=True).replace({"true": "1", "false": "0"})
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")
    point, comma = (text.str.contains(f"^(?:{form})$") for form in (POINT, COMMA))
    comma &= mark != "point"
    lead = int((comma & ~point).sum()) - int((point & ~comma).sum())
    unclear = point & comma & text.str.contains("[.,]") & (mark is None and not lead)
    with_commas = comma & (~point | (lead > 0 if lead else mark == "comma"))
    swapped = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    plain = swapped.zip_with(with_commas, text.str.replace_all(",", "", literal=True))
    values = plain.set(~(point | comma), None).cast(pl.Float64, strict=False)
    clocks = text.str.contains(_CLOCK)
    if clocks.any():
        parts = text.str.replace(r",(\d+)$", ".${1}").str.extract_groups(_CLOCK).struct.unnest()
        seconds = parts.cast(pl.Float64).fill_null(0).to_numpy() @ np.array([86400, 3600, 60, 1])
        values = pl.Series(seconds).zip_with(clocks, values)
    unread = values.is_null() & ~text.is_in(list(NO_NUMBER))
    return Numbers(*(column.to_numpy(writable=True) for column in (values, unread, unclear, clocks)))
