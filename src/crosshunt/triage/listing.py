"""One of the page's lists: its findings, the records behind them, and the search through both."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import polars as pl
from polars import col

LISTED = 1000  # findings in one answer of the server, besides those that have a verdict
SHOWN = 2000  # records in one answer
LONGEST_COMMAND = 32_768  # as on Windows
TIME = pl.Datetime("us", "UTC")
_CUT = col("^(parent_)?command$").str.head(LONGEST_COMMAND)


@dataclass(frozen=True)
class Query:
    """What the hunter asks for. `templates/search.js` does the same for a page that has no server."""

    search: str = ""
    host: str = ""
    since: datetime | None = None
    until: datetime | None = None

    @property
    def terms(self) -> list[tuple[str, bool]]:
        """A pattern for each word, and whether it is wanted."""
        words = self.search.lower().split()
        signed = [(word[1:], False) if word[0] == "!" and word[1:] else (word, True) for word in words]
        return [(_pattern(word), wanted) for word, wanted in signed]


class Wanted(NamedTuple):
    """The ids of what a file must hold, however low it ranks. They may be of any list."""

    findings: Sequence[str] = ()
    processes: Sequence[str] = ()


class Listing(ABC):
    """Findings of one family, and the processes or the traffic that they stand for."""

    name: ClassVar[str]
    searched: ClassVar[tuple[str, ...]]
    """The columns of a record in which words are sought, besides its time."""
    hosts: ClassVar[tuple[str, ...]]
    """The columns that name a host."""
    ends: ClassVar[str]
    """The column up to which a record counts as in a period."""

    findings: pl.DataFrame
    """A row a finding: `id`, `place` from 1, `score`, `verdict`, `total` (the sum of `count`) and more."""
    records: pl.DataFrame
    """`finding` (a row of `findings`, or null), `host`, `first_seen`, `last_seen`, `count` and more."""

    @abstractmethod
    def judge(self, stored: pl.DataFrame) -> None:
        """Rank again, with these verdicts."""

    @abstractmethod
    def details(self, wanted: Sequence[str]) -> dict[str, dict[str, Any]]:
        """By id, all that a file says of its explained findings, which include the `wanted`."""

    @abstractmethod
    def detail(self, row: int) -> dict[str, Any]:
        """The same for any one finding, as it is ranked now."""

    @abstractmethod
    def texts(self, rows: pl.Series) -> pl.Series:
        """The words by which each of these findings is found, whichever of its records is looked at."""

    @abstractmethod
    def held(self, explained: pl.Series, wanted: Wanted) -> pl.DataFrame:
        """The records that a file has room for, first those of the findings in the rows `explained`."""

    @abstractmethod
    def about(self) -> dict[str, Any]:
        """What does not change with a search: the `hosts` to choose from, and the `activity` over time."""

    @abstractmethod
    def shown(self, records: pl.DataFrame) -> pl.DataFrame:
        """As much of these records as one answer has room for."""

    def total(self) -> int:
        """How many processes or flows the logs hold."""
        return int(self.records["count"].sum())

    def relatives(self, records: pl.DataFrame) -> pl.DataFrame:
        """Other records that are shown with these."""
        return records.clear()

    def titles(self, rows: pl.Series) -> pl.Series:
        """What the list calls these findings. Where it is null, a record's command stands in."""
        return self.findings["title"].gather(rows)

    def whole(self, wanted: Wanted) -> dict[str, Any]:
        """All that a file holds of this list."""
        details = self.details(wanted.findings)
        explained = self.findings["id"].is_in(list(details)).arg_true()
        records = self.held(explained, wanted)
        kept = pl.concat([records["finding"].drop_nulls(), explained]).unique()
        entries = self._entries(self.findings.with_row_index("row")[kept], self.records)
        return self.about() | {
            "name": self.name,
            "searched": self.searched,
            "host_columns": self.hosts,
            "ends": self.ends,
            "totals": {"findings": len(self.findings), "records": self.total()},
            "held": records["count"].sum(),
            "details": details,
            "entries": entries.with_columns(text=self.texts(entries["row"])).drop("row"),
            "records": self._with_ids(records),
        }

    def find(self, query: Query, most: int = LISTED, members: Sequence[str] = ()) -> dict[str, Any]:
        """The best findings that have a matching record, and the first of all the records that match.

        Of the incidents' `members`, it gives the list's row, and whether each `matches`.
        """
        matching = self._matching(query)
        findings = self.findings.with_row_index("row")
        matches = col("row").is_in(matching["finding"].drop_nulls().implode())
        found = findings if query == Query() else findings.filter(matches)
        best = col("place") <= col("place").bottom_k(most).max()
        entries = self._entries(found.filter(best | col("verdict").is_not_null()), matching)
        own = findings.filter(col("id").is_in(members)) if members else findings.clear()
        own = own.with_columns(matches=col("row").is_in(found["row"].implode()) if members else False)
        shown = matching.clear() if query == Query() else self.shown(matching)
        return {
            "entries": entries.drop("row"),
            "members": self._entries(own, self.records if len(own) else self.records.clear()).drop("row"),
            "found": len(found),
            "records": self._with_ids(shown),
            "matched": matching["count"].sum(),
        }

    def open(self, finding_id: str, query: Query, focus: str | None = None) -> dict[str, Any] | None:
        """One finding, with its matching records. If none matches, with all. `focus` is a process's id."""
        row = self.findings["id"].index_of(finding_id)
        if row is None:
            return None
        own = (self.records["finding"] == row).arg_true()
        matching = self._matching(query, own)
        shown = self.shown(matching if len(matching) else self.records[own])
        subject = self.records[own].filter(process_id=focus) if focus else shown.head(1)
        relatives = pl.concat([subject, self.relatives(subject)])
        rows = pl.concat([relatives["finding"].drop_nulls(), pl.Series([row], dtype=pl.UInt32)])
        involved = self.findings.with_row_index("row")[rows.unique()]
        return {
            "list": self.name,
            "detail": self.detail(row),
            "records": self._with_ids(shown),
            "relatives": self._with_ids(relatives),
            "entries": self._entries(involved, self.records).drop("row"),
            "matched": matching["count"].sum(),
        }

    def prepare(self) -> None:
        """Do now what the first search or verdict would have to."""
        self.records = self.records.rechunk()
        self.find(Query("crosshunt"))

    def _matching(self, query: Query, among: pl.Series | None = None) -> pl.DataFrame:
        """Each condition is tried only on the records that the ones before it have left."""
        if query == Query():
            return self.records if among is None else self.records[among]
        rows = self.records.select("finding", "first_seen", *{*self.hosts, self.ends} - {"first_seen"})
        rows = rows.with_columns(text=self._record_texts).with_row_index("at")
        rows = rows if among is None else rows[among]
        if query.host:
            rows = rows.filter(pl.any_horizontal(col(self.hosts) == query.host))
        if query.since:
            rows = rows.filter(col(self.ends) >= query.since)
        if query.until:
            rows = rows.filter(col("first_seen") < query.until)
        for pattern, wanted in query.terms:
            by_finding = self._finding_texts.str.contains(pattern).gather(rows["finding"]).fill_null(False)
            rows = rows.lazy().filter((col("text").str.contains(pattern) | by_finding) == wanted).collect()
        return self.records if len(rows) == len(self.records) else self.records[rows["at"]]

    @cached_property
    def _record_texts(self) -> pl.Series:
        parts = [*self.searched, col("first_seen").dt.to_string("%Y-%m-%dT%H:%M:%SZ")]
        text = pl.concat_str(parts, separator="\n", ignore_nulls=True).str.to_lowercase()
        return self.records.select(text).to_series().rechunk()

    @cached_property
    def _finding_texts(self) -> pl.Series:
        return self.texts(pl.int_range(len(self.findings), dtype=pl.UInt32, eager=True))

    def _entries(self, findings: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
        """The list's rows: each finding, with when and where these records of it were."""
        spans = (
            records.lazy()
            .filter(col("finding").is_in(findings["row"].implode()))
            .group_by("finding")
            .agg(
                col("count").sum(),
                col("first_seen").min(),
                col("last_seen").max(),
                col("^(host|command|process_id)$").get(col("first_seen").arg_min().fill_null(0)),
                host_count=col("host").n_unique(),
            )
        )
        findings = findings.with_columns(title=self.titles(findings["row"]))
        return findings.join(
            spans.with_columns(_CUT).collect(), left_on="row", right_on="finding", how="left"
        ).sort("place")

    def _with_ids(self, records: pl.DataFrame) -> pl.DataFrame:
        own = self.findings.select("id", "place")[records["finding"]]
        return records.with_columns(_CUT, finding=own["id"], place=own["place"])


def _pattern(word: str) -> str:
    """A number is never part of a longer word, and 14:2 starts with an hour, not with a minute."""
    if re.fullmatch("[0-9]+", word):
        return rf"(?-u:\b){word}(?-u:\b)"
    if re.fullmatch("[0-9]{1,2}:[0-9:]+", word):
        return f"(?:^|[^0-9:])0?{word}"
    return pl.escape_regex(word)


def places(scores: pl.Series) -> pl.Series:
    """From 1, highest score first. Equal scores keep their order."""
    return (-scores).rank("ordinal")
