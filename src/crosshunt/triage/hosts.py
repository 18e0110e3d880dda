"""The list of behaviours, and the processes that have them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.evidence import PARTS
from crosshunt.detectors.ranker.feedback import Feedback
from crosshunt.explain.findings import Explainer, Finding, Findings
from crosshunt.incidents.verdicts import on_behaviours
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import ALERT_PREFIX, ATTACK
from crosshunt.triage.activity import activity
from crosshunt.triage.listing import TIME, Listing, Wanted, places

HELD, HELD_CHARACTERS = 30_000, 12_000_000  # processes in a file, and the length of their commands
EXAMPLES = 8  # of each explained behaviour, which a file holds first, with their relatives
MEMBERS_EXPLAINED = 2000  # of incidents, besides the top behaviours
CHILDREN = 12  # of each process, most suspect first
GENERATIONS_UP, GENERATIONS_DOWN = 10, 2
LONGEST_COMMAND = 32_768  # as on Windows
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["host", "user", "program", "command_line", "parent_id", "file", "last_file"], pl.String),
    **dict.fromkeys(["parent_program", "parent_command_line", "original_name", "integrity"], pl.String),
    **dict.fromkeys(["first_seen", "last_seen"], TIME),
    **dict.fromkeys(["pid", "first_record", "last_record"], pl.Int64),
}


class HostListing(Listing):
    """A finding's row is its behaviour's. `standing` comes from `incidents.verdicts.on_behaviours`."""

    name = "hosts"
    searched = ("command", "program", "original_name", "parent_command", "host", "user", "pid", "process_id")
    hosts = ("host",)
    ends = "first_seen"

    def __init__(
        self,
        target: Behaviours,
        evidence: pl.DataFrame,
        findings: Findings,
        standing: pl.DataFrame | None = None,
    ) -> None:
        self.target, self.explained = target, findings
        self._first_evidence, self._meanings = evidence, PARTS | findings.meanings
        self._rank(evidence, standing)
        missing = [
            pl.lit(None, kind).alias(name) for name, kind in _COLUMNS.items() if name not in target.processes
        ]
        processes = target.processes.with_columns(missing)
        children = processes["parent_id"].drop_nulls().value_counts(name="children")
        self.records = (
            processes.select(
                "process_id",
                *(
                    name
                    for name in _COLUMNS
                    if name not in ("command_line", "parent_program", "parent_command_line")
                ),
                finding=col("behaviour").cast(pl.UInt32),
                count=pl.lit(1, pl.UInt32),
                command=pl.coalesce("command_line", "program").str.head(LONGEST_COMMAND),
                parent_command=pl.coalesce("parent_command_line", "parent_program").str.head(LONGEST_COMMAND),
            )
            .join(children, left_on="process_id", right_on="parent_id", how="left", maintain_order="left")
            .sort("first_seen", maintain_order=True, nulls_last=True)
        )

    def judge(self, stored: pl.DataFrame) -> None:
        standing = on_behaviours(stored, self.target)
        judged = standing.drop_nulls("verdict")
        verdicts = dict(zip(judged["behaviour_id"], judged["verdict"] == ATTACK, strict=True))
        self._rank(self._feedback.applied(self._first_evidence, verdicts), standing)

    def details(self, wanted: Sequence[str]) -> dict[str, dict[str, Any]]:
        items = {item.behaviour_id: item for item in self.explained.items}
        missing = [one for one in wanted if one not in items and not one.startswith(ALERT_PREFIX)]
        if missing:
            rows = self.findings["id"].is_in(missing[:MEMBERS_EXPLAINED]).arg_true().to_numpy()
            items |= {item.behaviour_id: item for item in self._explainer.findings(self.evidence, rows).items}
        return {one: _plain(item) for one, item in items.items()}

    def detail(self, row: int) -> dict[str, Any]:
        (item,) = self._explainer.findings(self.evidence, np.array([row])).items
        earlier = next((one for one in self.explained.items if one.row == row), item)
        return _plain(replace(item, model_reading=earlier.model_reading))

    def about(self) -> dict[str, Any]:
        return {
            "hosts": self.records["host"].drop_nulls().unique().sort().to_list(),
            "activity": activity(self.records["first_seen"]),
            "meanings": {name: text[:1].upper() + text[1:] for name, text in self._meanings.items()},
        }

    def titles(self, rows: pl.Series) -> pl.Series:
        """Matrices have no commands, so their longest name of a program stands in."""
        if self.records["command"].count():
            return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        return self._names(rows, ["exec"]).list.last()

    def texts(self, rows: pl.Series) -> pl.Series:
        views = ["netflow", "act"] + ["exec", "parent"] * (not self.records["command"].count())
        explained = {item.row: _words(item) for item in self.explained.items}
        parts = [
            self.findings["id"].gather(rows),
            self._names(rows, views).list.join("\n"),
            rows.replace_strict(explained, default="", return_dtype=pl.String),
            self._rules(rows),
        ]
        return pl.select(pl.concat_str(parts, separator="\n").str.to_lowercase()).to_series()

    def held(self, explained: pl.Series, wanted: Wanted) -> pl.DataFrame:
        """Everything if it fits. Otherwise the explained behaviours come first, from each host and hour."""
        size = pl.sum_horizontal(col("command", "parent_command").str.len_bytes().cast(pl.Int64))
        if len(self.records) <= HELD and self.records.select(size.sum()).item() <= HELD_CHARACTERS:
            return self.records
        rows = self.records.with_columns(place=self.findings["place"].gather(self.records["finding"]))
        told = rows.filter(col("process_id").is_in(wanted.processes)) if wanted.processes else rows.clear()
        own = rows.filter(
            col("finding").is_in(explained.implode()) | col("finding").is_in(told["finding"].implode())
        )
        hourly = own.unique(
            ["finding", "host", col("first_seen").dt.truncate("1h")], keep="first", maintain_order=True
        )
        examples = own.filter(pl.int_range(pl.len()).over("finding") < EXAMPLES)
        firsts = examples.unique("finding", keep="first", maintain_order=True)
        by_priority = [
            firsts,
            told,
            self.relatives(firsts.drop("place")).with_columns(place=pl.lit(0, pl.UInt32)),
            examples,
            hourly,
            rows.filter(col("finding").is_first_distinct()),
            rows,
        ]
        chosen = pl.concat(
            [tier.bottom_k(HELD, by=["place", "first_seen"]).sort("place") for tier in by_priority]
        )
        chosen = chosen.unique("process_id", keep="first", maintain_order=True).head(HELD)
        chosen = chosen.filter(size.cum_sum() <= HELD_CHARACTERS)
        return chosen.sort("first_seen", maintain_order=True, nulls_last=True).drop("place")

    def relatives(self, records: pl.DataFrame) -> pl.DataFrame:
        """The ancestors of each behaviour's first process, its siblings and its descendants."""
        above = below = records.unique("finding", keep="first", maintain_order=True)
        found = [records.clear()]
        if not self.records["parent_id"].count():
            return found[0]
        found.append(self._children(above["parent_id"]))
        for _ in range(GENERATIONS_UP):
            if (parents := above["parent_id"].drop_nulls()).is_empty():
                break
            found.append(above := self.records.filter(col("process_id").is_in(parents.implode())))
        for _ in range(GENERATIONS_DOWN):
            found.append(below := self._children(below.filter(col("children") > 0)["process_id"]))
        return pl.concat(found).unique("process_id", keep="first", maintain_order=True)

    def _children(self, parents: pl.Series) -> pl.DataFrame:
        below = self.records.filter(col("parent_id").is_in(parents.drop_nulls().implode()))
        below = below.sort(self.findings["place"].gather(below["finding"]), maintain_order=True)
        return below.filter(pl.int_range(pl.len()).over("parent_id") < CHILDREN)

    def _rank(self, evidence: pl.DataFrame, standing: pl.DataFrame | None) -> None:
        self.evidence = evidence
        ranked = pl.DataFrame({"id": self.target.behaviour_ids, "total": self.target.counts})
        ranked = ranked.with_columns(evidence["score"], place=places(evidence["score"]))
        if standing is None:
            self.findings = ranked.with_columns(
                verdict=evidence.get_column("verdict", default=pl.lit(None, pl.String))
            )
        else:
            self.findings = ranked.join(
                standing, left_on="id", right_on="behaviour_id", how="left", maintain_order="left"
            )

    def _names(self, rows: pl.Series, views: list[str]) -> pl.Series:
        """For each of these behaviours, the list of its names in these views."""
        import pyarrow as pa

        columns = self.target.attributes["view"].is_in(views).arg_true().to_numpy()
        cells = self.target.matrix[rows.to_numpy()][:, columns].sorted_indices()
        names = self.target.attributes["name"].gather(columns[cells.indices]).to_arrow()
        return pl.Series(pa.LargeListArray.from_arrays(cells.indptr.astype(np.int64), names))

    def _rules(self, rows: pl.Series) -> pl.Series:
        """For each of these behaviours, the rules that it matched and their techniques."""
        matches = self.target.matches
        words = pl.concat_str(
            "title", "rule_id", col("techniques").list.join(" "), separator=" ", ignore_nulls=True
        )
        rules = (
            matches.with_columns(row=self.target.processes["behaviour"].gather(matches["process"]))
            .unique(["row", "rule_id"], maintain_order=True)
            .group_by("row")
            .agg(words=words.str.join("\n"))
        )
        return rows.replace_strict(rules["row"], rules["words"], default="", return_dtype=pl.String)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.target, self._meanings)

    @cached_property
    def _feedback(self) -> Feedback:
        return Feedback(self.target)


def _plain(item: Finding) -> dict[str, Any]:
    return vars(item) | {
        "parts": [(name, round(lift, 3)) for name, lift in item.parts.items()],
        "techniques": [vars(technique) for technique in item.techniques],
        "model_reading": item.model_reading and asdict(item.model_reading),
    }


def _words(item: Finding) -> str:
    techniques = (f"{technique.id} {technique.name}" for technique in item.techniques)
    return "\n".join([item.sentence, item.decoded or "", *item.acts, *techniques])
