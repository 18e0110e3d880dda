"""The list of behaviours, and the processes that have them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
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
from crosshunt.triage.family import Family
from crosshunt.triage.listing import LONGEST_COMMAND, SHOWN, TIME, Listing, Wanted, places

HELD, HELD_CHARACTERS = 30_000, 12_000_000  # processes in a file, and the length of their commands
EXAMPLES = 8  # of each explained behaviour, which a file holds first, with their relatives
MEMBERS_EXPLAINED = 2000  # of incidents, besides the top behaviours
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
        family = self._family = Family(processes["process_id"], processes["parent_id"])
        self.records = processes.select(
            *("process_id", "host", "user", "program", "pid", "original_name", "integrity"),
            *("first_seen", "last_seen", "file", "last_file", "first_record", "last_record"),
            finding=col("behaviour").cast(pl.UInt32),
            count=pl.lit(1, pl.UInt32),
            command=pl.coalesce("command_line", "program"),
            parent_command=pl.coalesce("parent_command_line", "parent_program"),
            number=pl.int_range(pl.len(), dtype=pl.UInt32),
            parent=family.parents,
            children=family.children,
        )

    def prepare(self) -> None:
        super().prepare()
        self.target.is_among([""])
        self._feedback.prepare()
        self._explainer.findings(self.evidence, np.arange(1))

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
        item = next((one for one in self.explained.items if one.row == row), None)
        if item is None:
            (item,) = self._explainer.findings(self.evidence, np.array([row])).items
        now = self.evidence.row(row, named=True)
        parts = sorted(
            ((name, now[name]) for name in self._meanings if now.get(name)), key=lambda part: -part[1]
        )
        return _plain(replace(item, parts=dict(parts)))

    def about(self) -> dict[str, Any]:
        return {
            "hosts": self.records["host"].drop_nulls().unique().sort().to_list(),
            "activity": activity(self.records.select("count", time="first_seen", suspect=0)),
            "meanings": {name: text[:1].upper() + text[1:] for name, text in self._meanings.items()},
        }

    def titles(self, rows: pl.Series) -> pl.Series:
        """Matrices have no commands, so their longest name of a program stands in."""
        if self.records["command"].count():
            return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        return self._names(rows, ["exec"]).str.split("\n").list.last().replace("", None)

    def texts(self, rows: pl.Series) -> pl.Series:
        views = ["netflow", "act"] + ["exec", "parent"] * (not self.records["command"].count())
        explained = {item.row: _words(item) for item in self.explained.items}
        parts = [
            self.findings["id"].gather(rows),
            self._names(rows, views),
            rows.replace_strict(explained, default="", return_dtype=pl.String),
            self._rules(rows),
        ]
        return pl.select(pl.concat_str(parts, separator="\n").str.to_lowercase()).to_series()

    def held(self, explained: pl.Series, wanted: Wanted) -> pl.DataFrame:
        """Everything if it fits. Otherwise the explained behaviours come first, from each host and hour."""
        size = pl.sum_horizontal(col("command", "parent_command").str.len_bytes().clip(0, LONGEST_COMMAND))
        rows = self.records.select(
            "number", "finding", "host", "first_seen", size=size.cast(pl.Int64), place=self._places()
        )
        if len(rows) <= HELD and rows["size"].sum() <= HELD_CHARACTERS:
            return _in_time_order(self.records)
        told = rows.filter(self.target.is_among(wanted.processes))
        own = _in_time_order(
            rows.filter(col("finding").is_in(pl.concat([explained, told["finding"]]).implode()))
        )
        turn = pl.int_range(pl.len())
        firsts = own.filter(col("finding").is_first_distinct())
        relatives = self._family.around(
            pl.concat([firsts, told])["number"].to_numpy(), rows["place"].to_numpy()
        )
        by_priority = [
            firsts,
            told,
            rows[relatives].with_columns(place=pl.lit(0, pl.UInt32)),
            own.filter(turn.over("finding") < EXAMPLES),
            own.filter(pl.struct("finding", "host", col("first_seen").dt.truncate("1h")).is_first_distinct()),
            rows[self.target.first_processes],
            rows.filter(col("place") <= HELD),
        ]
        chosen = pl.concat([tier.sort("place", maintain_order=True).head(HELD) for tier in by_priority])
        chosen = chosen.unique("number", keep="first", maintain_order=True).head(HELD)
        chosen = chosen.filter(col("size").cum_sum() <= HELD_CHARACTERS)
        return _in_time_order(self.records[chosen["number"]])

    def shown(self, records: pl.DataFrame) -> pl.DataFrame:
        """The earliest."""
        times = records.select("number", col("first_seen").fill_null(datetime.max.replace(tzinfo=UTC)))
        return _in_time_order(self.records[times.bottom_k(SHOWN, by=["first_seen", "number"])["number"]])

    def relatives(self, records: pl.DataFrame) -> pl.DataFrame:
        return self.records[self._family.around(records["number"].to_numpy(), self._places().to_numpy())]

    def _places(self) -> pl.Series:
        return self.findings["place"].gather(self.records["finding"])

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
        """For each of these behaviours, its names in these views, a line each."""
        columns = self.target.attributes["view"].is_in(views).arg_true().to_numpy()
        cells = self.target.matrix[rows.to_numpy()][:, columns].sorted_indices().tocoo()
        names = self.target.attributes["name"].gather(columns[cells.col])
        lines = pl.DataFrame({"at": cells.row, "name": names}).group_by("at").agg(col("name").str.join("\n"))
        return pl.repeat("", len(rows), eager=True).scatter(lines["at"], lines["name"])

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


def _in_time_order(records: pl.DataFrame) -> pl.DataFrame:
    return records.sort("first_seen", "number", nulls_last=True)


def _plain(item: Finding) -> dict[str, Any]:
    return vars(item) | {
        "parts": [(name, round(lift, 3)) for name, lift in item.parts.items()],
        "techniques": [vars(technique) for technique in item.techniques],
        "model_reading": item.model_reading and asdict(item.model_reading),
    }


def _words(item: Finding) -> str:
    techniques = (f"{technique.id} {technique.name}" for technique in item.techniques)
    return "\n".join([item.sentence, item.decoded or "", *item.acts, *techniques])
