"""What all hosts' records of names say together: where each file belongs, and what addresses are called."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from typing import NamedTuple

import polars as pl
from polars import col

from crosshunt.records.flows import Flows
from crosshunt.records.names import DOMAIN


class Heard(NamedTuple):
    """Some hosts' records, summed."""

    files: pl.DataFrame
    """For each `file` and `capture`, or null: its `records` of flows in that, the `first` and the `last`."""
    answers: pl.DataFrame
    """For each `file`, `address` and `server`: the least `name` that led there, if it is a domain."""

    @classmethod
    def of(cls, records: pl.DataFrame, flows: Flows) -> Heard:
        captures = pl.Series(flows.captures).gather(flows.capture_numbers()).gather(records["flow"])
        files = records.select("file", capture=captures, records=1, first="time", last="time")
        name = pl.when(col("name").str.contains(DOMAIN)).then("name")
        answers = records.filter(kind="dns").select("file", "server", name, address="answers")
        return cls(files, answers.explode("address").drop_nulls("address")).join()

    def join(self, *others: Heard) -> Heard:
        files, answers = map(pl.concat, zip(self, *others, strict=True))
        return Heard(
            files.group_by("file", "capture").agg(
                col("records").sum(), col("first").min(), col("last").max()
            ),
            answers.group_by("file", "server", "address").agg(col("name").min()),
        )


@dataclass
class Resolutions:
    """What is known from every host's records."""

    capture_of: dict[str, str]
    """Each file belongs to the capture that holds most of its flows, or else to the nearest by name."""
    first: datetime
    last: datetime
    resolved: pl.DataFrame
    """Each `capture` and `address` that a lookup gave, and as `anyones` its name if it serves one domain."""

    @classmethod
    def of(cls, heard: Heard, captures: list[str]) -> Resolutions:
        best = heard.files.sort(col("capture").is_null(), -col("records"), "capture").unique(
            "file", keep="first"
        )
        capture_of = {
            file: capture or get_close_matches(file, captures, n=1, cutoff=0)[0]
            for file, capture in best.select("file", "capture").iter_rows()
        }
        numbers = {file: captures.index(capture) for file, capture in capture_of.items()}
        resolved = (
            heard.answers.drop_nulls("name")
            .group_by("address", capture=col("file").replace_strict(numbers, return_dtype=pl.Int32))
            .agg(anyones=pl.when(col("server").n_unique() == 1).then(col("name").min()))
        )
        first, last = heard.files.select(col("first").min(), col("last").max()).row(0)
        return cls(capture_of, first, last, resolved)
