"""Tests answered for many events at once.

A set of rows is a Python integer with a bit for each, so that `and` and `or` cost next to nothing. A field is
read only when a rule gets as far as it. Then one pass over its distinct values finds every rule's needles.
Costlier tests see only the values of the rows that are still in question.

A test of a missing value fails. Its negation holds only where the event is known to be complete. Where
another format may just not have logged the field, neither holds.
"""

import html
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any, Protocol

import numpy as np
import orjson
import polars as pl

from crosshunt.rules.patterns import END, START
from crosshunt.rules.rule import Test, leaves

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}
LONGEST_SHOWN, SHOWN_BEFORE = 300, 60  # characters of a matching value, and before the match in a longer one
# A search for five words is ten times as quick as one for more, so up to eight such searches pay.
HINTS_AT_ONCE, MOST_SEARCHES = 5, 8
Rows = int


class Fields(Protocol):
    """Events under Sigma's names."""

    own: int
    """So many of the first rows are as the log source writes them. Only there can a field be `null`."""

    def __len__(self) -> int: ...

    def values(self, field: str) -> pl.Series:
        """Text, null where it is missing. The empty name gives the whole record."""

    def incomplete(self, field: str, values: pl.Series) -> np.ndarray | None:
        """(rows,) where the value, or the lack of one, may not be all that there was to log."""


def needles_of(tests: Sequence[Test]) -> dict[str, pl.Series]:
    """For each field, all that these tests look for in it."""
    needles: dict[str, set[str]] = {}
    for leaf in (leaf for test in tests for leaf in leaves(test) if leaf[0] == "has"):
        needles.setdefault(leaf[1], set()).update(leaf[2])
    return {field: pl.Series(list(found), dtype=pl.String).implode() for field, found in needles.items()}


class Matcher:
    """Answers tests for one batch of events."""

    def __init__(self, fields: Fields, needles: Mapping[str, pl.Series]) -> None:
        self.fields, self.needles = fields, needles
        self.all: Rows = (1 << len(fields)) - 1
        self._own: Rows = (1 << fields.own) - 1
        self._columns: dict[str, _Column] = {}

    def holds(self, test: Test, among: Rows) -> Rows:
        """Those of the rows for which the test is true."""
        kind = test[0]
        if kind == "and":
            for part in test[1]:
                if not (among := self.holds(part, among)):
                    break
            return among
        if kind == "or":
            left = among
            for part in test[1]:
                if not (left := left ^ self.holds(part, left)):
                    break
            return among ^ left
        leaf = test[1] if kind == "not" else test
        column = self.column(leaf[1])
        if leaf[0] == "null":
            return among & column.present if kind == "not" else among & self._own & ~column.present
        present, complete = among & column.present, among & column.complete
        if leaf[0] == "same":
            other = self.column(leaf[2])
            present, complete = present & other.present, complete & other.complete
        found = present and self._leaf(leaf, column, present)
        return complete & ~found if kind == "not" else found

    def column(self, field: str) -> "_Column":
        """One field of all rows."""
        if field not in self._columns:
            self._columns[field] = _Column(self.fields, field, self.needles)
        return self._columns[field]

    def positions(self, rows: Rows) -> np.ndarray:
        """The numbers of the rows."""
        return np.flatnonzero(self._mask(rows))

    def evidence(self, test: Test, rows: Rows) -> list[str]:
        """For each of the `rows`, which match, the fields that did so and their values."""
        at = self.positions(rows)
        texts, told = np.full(len(at), "", object), dict[str, Rows]()
        witnesses = list(self._witnesses(test, rows))
        for leaf, own in witnesses:
            field = leaf[1]
            if not (own := own & ~told.get(field, 0)):
                continue
            told[field] = told.get(field, 0) | own
            mine, column = self._mask(own)[at], self.column(field)
            if field:
                codes, which = np.unique(column.codes[at[mine]], return_inverse=True)
                values = column.distinct.gather(codes)
            else:
                values, which = _all_values(column.values.gather(at[mine])), np.arange(mine.sum())
            shown = np.array(
                [f"{field or 'Keyword'}: {value}\n" for value in _excerpts(values, leaf)], object
            )
            texts[mine] += shown[which]
        return [text[:-1] for text in texts]

    def _witnesses(self, test: Test, rows: Rows) -> Iterator[tuple[Test, Rows]]:
        if test[0] == "and":
            for part in test[1]:
                yield from self._witnesses(part, rows)
        elif test[0] == "or":
            for part in test[1]:
                if rows and (own := self.holds(part, rows)):
                    yield from self._witnesses(part, own)
                    rows ^= own
        elif test[0] not in ("not", "null"):
            yield test, rows

    def _mask(self, rows: Rows) -> np.ndarray:
        count = len(self.fields)
        packed = np.frombuffer(rows.to_bytes((count + 7) // 8, "little"), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little").view(bool)

    def _leaf(self, leaf: Test, column: "_Column", among: Rows) -> Rows:
        if leaf[0] == "has":
            holders = column.holders
            found = [holders[needle] for needle in leaf[2] if needle in holders]
            return among & column.rows_with(found) if found else 0
        at = self.positions(among)
        mask = np.zeros(len(self.fields), bool)
        if leaf[0] == "words":
            at = at[_hinted(column.values.gather(at), leaf[2])]
            mask[at] = _all_values(column.values.gather(at)).str.contains(leaf[3]).to_numpy()
        elif leaf[0] == "same":
            own, other = (self.column(field).values.gather(at).str.to_lowercase() for field in leaf[1:3])
            if leaf[3] == "contains":
                mask[at] = own.str.contains(pl.lit(other), literal=True).to_numpy()
            else:
                mask[at] = (own == other if leaf[3] == "eq" else getattr(own.str, leaf[3])(other)).to_numpy()
        else:
            codes = np.flatnonzero(np.bincount(column.codes[at]))
            values = (column.marked if leaf[0] == "like" else column.distinct).gather(codes)
            codes = codes[_answers(leaf, values).fill_null(False).to_numpy()]
            return among & column.rows_with([codes]) if len(codes) else 0
        return _bits(mask)


class _Column:
    """A field's values. Each step is taken when a test first needs it."""

    def __init__(self, fields: Fields, field: str, needles: Mapping[str, pl.Series]) -> None:
        self.values, self.field, self.needles = fields.values(field), field, needles
        self.present = _bits(self.values.is_not_null().to_numpy())
        incomplete = fields.incomplete(field, self.values)
        self.complete = -1 if incomplete is None else _bits(~incomplete)

    @cached_property
    def distinct(self) -> pl.Series:
        return self.values.drop_nulls().unique()

    @cached_property
    def codes(self) -> np.ndarray:
        """(rows,) each value's place in `distinct`. A missing one comes after them all."""
        codes = self.values.cast(pl.Enum(self.distinct)).to_physical().cast(pl.Int64)
        return codes.fill_null(len(self.distinct)).to_numpy()

    @cached_property
    def marked(self) -> pl.Series:
        return START + self.distinct.str.to_lowercase() + END

    @cached_property
    def holders(self) -> dict[str, np.ndarray]:
        """For each needle that occurs, the distinct values that hold it."""
        found = self.marked.str.extract_many(self.needles[self.field], overlapping=True)
        pairs = pl.DataFrame({"needle": found}).with_row_index("code").explode("needle").drop_nulls()
        groups = pairs.group_by("needle").agg("code")
        ends = groups["code"].list.len().cum_sum().to_list()
        codes = groups["code"].explode().to_numpy()
        spans = zip(groups["needle"].to_list(), [0, *ends], ends, strict=False)
        return {needle: codes[start:end] for needle, start, end in spans}

    def rows_with(self, groups: Sequence[np.ndarray]) -> Rows:
        wanted = np.zeros(len(self.distinct) + 1, bool)
        for codes in groups:
            wanted[codes] = True
        return _bits(wanted.take(self.codes, mode="clip"))


def _bits(mask: np.ndarray) -> Rows:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _hinted(records: pl.Series, hints: Sequence[str]) -> np.ndarray:
    step = HINTS_AT_ONCE if len(hints) <= HINTS_AT_ONCE * MOST_SEARCHES else len(hints)
    searches = ("|".join(hints[at : at + step]) for at in range(0, len(hints), step))
    return np.any([records.str.contains(search).to_numpy() for search in searches], axis=0)


def _answers(leaf: Test, values: pl.Series) -> pl.Series:
    if leaf[0] == "cidr":
        networks = [ip_network(network) for network in leaf[2]]
        return pl.Series([_is_within(value, networks) for value in values], dtype=pl.Boolean)
    if leaf[0] == "compare":
        _, _, name, number, part = leaf
        return pl.Series(OPERATORS[name](_time_part(values, part) if part else numbers(values), number))
    return values.str.contains(leaf[2])


def numbers(values: pl.Series) -> pl.Series:
    """Decimal or hexadecimal text as floats, and null for anything else."""
    digits = values.str.extract(r"^0[xX]([0-9a-fA-F]+)$").str.to_integer(base=16, strict=False)
    return values.cast(pl.Float64, strict=False).fill_nan(None).fill_null(digits.cast(pl.Float64))


def _time_part(values: pl.Series, part: str) -> pl.Series:
    """Of a time as it is written, in whichever zone."""
    written = values.str.slice(0, 16).str.replace("T", " ", literal=True)
    return pl.Series(getattr(written.str.to_datetime("%Y-%m-%d %H:%M", strict=False).dt, part)())


def _is_within(text: str, networks: Sequence[Any]) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    mapped = getattr(address, "ipv4_mapped", None) or address
    return any(address in network or mapped in network for network in networks)


def _all_values(records: pl.Series) -> pl.Series:
    """The values in records of JSON or XML, without names and escapes. Other text stays as it is."""

    def values(node: Any) -> Iterator[str]:
        if isinstance(node, dict | list):
            for branch in node.values() if isinstance(node, dict) else node:
                yield from values(branch)
        elif node is not None:
            yield str(node)

    def plain(record: str) -> str:
        if record.startswith("<"):
            return html.unescape(re.sub(r"<[^<>]*>", "\n", record))
        with suppress(orjson.JSONDecodeError, RecursionError):
            return "\n".join(values(orjson.loads(record)))
        return record

    return pl.Series([plain(record) for record in records], dtype=pl.String)


def _excerpts(values: pl.Series, leaf: Test) -> Iterator[str]:
    """Each value on one line, and of a long one the part where the test holds."""
    texts = values.to_list()
    found: Sequence[int | None] = []
    if leaf[0] in ("re", "words") and max(map(len, texts)) > LONGEST_SHOWN:
        found = values.str.find(leaf[-1]).to_list()
    for number, text in enumerate(texts):
        if len(text) > LONGEST_SHOWN:
            if leaf[0] == "has":
                marked = START + text.lower() + END
                at = next((at for needle in leaf[2] if (at := marked.find(needle)) >= 0), 0)
            else:
                at = len(text.encode()[: found[number]].decode(errors="ignore")) if found else 0
            start = max(0, min(at - SHOWN_BEFORE, len(text) - LONGEST_SHOWN))
            end = start + LONGEST_SHOWN
            text = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
        yield text if text.isprintable() else " ".join(text.split())
