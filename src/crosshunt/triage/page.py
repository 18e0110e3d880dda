"""The triage section of a host report. Its size depends on the findings, not on the processes behind them."""

from dataclasses import asdict
from hashlib import blake2b
from typing import Any

import polars as pl

from crosshunt.explain.findings import Finding, Findings
from crosshunt.explain.sentences import attribute_words
from crosshunt.explain.techniques import NOTICE
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.spreadsheet import FORMULA_START
from crosshunt.reports.frame import Section, render

EXAMPLES = 8  # processes shown of each behaviour
CHILDREN = 8  # shown of each process, most suspect first
GENERATIONS_UP, GENERATIONS_DOWN = 10, 2
NAMED = 50  # hosts and users of each behaviour that the search finds
LONGEST_COMMAND, LONGEST_RELATIVE = 8000, 300
BINS = 120
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["host", "user", "program", "command_line", "parent_id", "file", "last_file"], pl.String),
    **dict.fromkeys(["parent_program", "parent_command_line"], pl.String),
    **dict.fromkeys(["first_seen", "last_seen"], pl.Datetime("us", "UTC")),
    **dict.fromkeys(["first_record", "last_record"], pl.Int64),
}


def triage_section(findings: Findings, target: Behaviours) -> Section:
    """The list to review."""
    missing = [
        pl.lit(None, kind).alias(name) for name, kind in _COLUMNS.items() if name not in target.processes
    ]
    position = pl.col("behaviour").replace_strict(
        [item.row for item in findings.items], range(len(findings.items)), default=None, return_dtype=pl.Int32
    )
    processes = target.processes.with_columns(*missing, finding=position)
    listed = processes.drop_nulls("finding")
    examples = _examples(listed)
    timeline, bins = _timeline(processes)
    groups = (
        listed.group_by("finding")
        .agg(
            pl.col("host", "user").drop_nulls().unique(maintain_order=True).head(NAMED),
            host_count=pl.col("host").drop_nulls().n_unique(),
            bins=bins.drop_nulls().unique().sort(),
        )
        .join(examples.group_by("finding").agg(examples="process_id"), on="finding")
        .sort("finding")
    )
    data = {
        "findings": [
            _finding(item) | group for item, group in zip(findings.items, groups.to_dicts(), strict=True)
        ],
        "processes": _family(examples, processes),
        "timeline": timeline,
        "meanings": findings.meanings,
        "formula": FORMULA_START,
        "totals": {"behaviours": len(target), "processes": len(processes)},
        # Verdicts not yet exported are kept in the browser under this name.
        "key": blake2b(
            repr([(item.behaviour_id, item.verdict) for item in findings.items]).encode()
        ).hexdigest()[:16],
    }
    return Section(
        "Triage",
        [
            render(
                "triage.html", "crosshunt.triage", data=data, notices=findings.notices, attack_notice=NOTICE
            )
        ],
    )


def _finding(item: Finding) -> dict[str, Any]:
    command, parent = (max(item.names.get(view, [""]), key=len) for view in ("exec", "parent"))
    return vars(item) | {
        "title": command and attribute_words("exec", command),
        "description": " ".join(filter(None, [item.sentence, command and f"Command: {command}"])),
        "parent": parent and attribute_words("parent", parent),
        "parts": [(name, round(lift, 3)) for name, lift in item.parts.items()],
        "techniques": [vars(technique) for technique in item.techniques],
        "model_reading": item.model_reading and asdict(item.model_reading),
    }


def _examples(listed: pl.DataFrame) -> pl.DataFrame:
    """The first processes of each behaviour, from as many hosts as there are."""
    if listed["host"].has_nulls():
        return listed.group_by("finding").head(EXAMPLES).select(listed.columns)
    early = listed.group_by("finding", "host", maintain_order=True).head(EXAMPLES)
    by_turn = early.sort(pl.int_range(pl.len()).over("finding", "host"), maintain_order=True)
    return by_turn.group_by("finding").head(EXAMPLES).select(listed.columns)


def _family(examples: pl.DataFrame, processes: pl.DataFrame) -> dict[str, list[Any]]:
    """The examples with their ancestors and descendants, as columns."""

    def among(column: str, ids: pl.Series) -> pl.DataFrame:
        return processes.filter(pl.col(column).is_in(ids.drop_nulls().implode()))

    relatives, above, below = [examples.clear()], examples, examples
    children = processes.drop_nulls("parent_id").group_by(process_id="parent_id").len("children")
    if len(children):
        for _ in range(GENERATIONS_UP):
            relatives.append(above := among("process_id", above["parent_id"].unique()))
        for _ in range(GENERATIONS_DOWN):
            below = among("parent_id", below["process_id"]).sort(
                "finding", nulls_last=True, maintain_order=True
            )
            relatives.append(below := below.group_by("parent_id").head(CHILDREN).select(processes.columns))

    def cut(frame: pl.DataFrame, length: int) -> pl.DataFrame:
        text = pl.col(pl.String).exclude("process_id", "parent_id")
        return frame.with_columns(
            pl.when(text.str.len_chars() > length)
            .then(text.str.head(length) + "…")
            .otherwise(text)
            .name.keep()
        )

    family = pl.concat([cut(examples, LONGEST_COMMAND), cut(pl.concat(relatives), LONGEST_RELATIVE)])
    family = family.unique("process_id", keep="first").join(children, on="process_id", how="left")
    known = pl.col("parent_id").is_in(family["process_id"].implode()).fill_null(False)
    family = family.sort("first_seen", "process_id").select(
        *("process_id", "finding", "children", "host", "user", "parent_id"),
        *("file", "first_record", "last_file", "last_record"),
        pl.col("first_seen", "last_seen").dt.epoch("ms"),
        command=pl.coalesce("command_line", "program"),
        program="program",
        parent_command=pl.when(~known).then(pl.coalesce("parent_command_line", "parent_program")),
    )
    return {column.name: column.to_list() for column in family if column.count()}


def _timeline(processes: pl.DataFrame) -> tuple[dict[str, Any] | None, pl.Expr]:
    """How many processes were first seen in each slice of time, and the slice of a process."""
    moment = pl.col("first_seen").dt.epoch("ms")
    start, end = processes.select(start=moment.min(), end=moment.max()).row(0)
    if start is None:
        return None, moment
    step = (end - start) // BINS + 1
    bins = (moment - start) // step
    counts = dict(processes.group_by(bins).len().iter_rows())
    return {"start": start, "step": step, "counts": [counts.get(at, 0) for at in range(BINS)]}, bins
