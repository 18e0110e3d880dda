"""Scoring logs of any size, a partition of the hosts at a time. Only the alerts are gathered."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars import col

from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.context import WINDOW_FEATURES
from crosshunt.detectors.flows.detector import FlowDetector
from crosshunt.detectors.flows.partitioned import PartitionedContacts
from crosshunt.explain.flow_excerpts import Excerpt, join_excerpts, sampled
from crosshunt.explain.flows import BACKGROUND, LISTS, FlowFindings, join_tallies, most_flows, tally_incidents
from crosshunt.partitions.runner import Runner, in_threads
from crosshunt.partitions.shuffle import BUCKETS, bucket_sizes, gather, plan_partitions, spill
from crosshunt.partitions.stored import InFolder, keep_frame
from crosshunt.progress import progress
from crosshunt.readers.flows.allow_list import Rule, read_allow_list
from crosshunt.readers.flows.spilt import SpiltFlows
from crosshunt.readers.intel import Intel, read_intel
from crosshunt.records.flows import Flows

DETAILED = 500  # of each list, in an excerpt. Any other alert keeps its worst contact
DRIFT_FLOWS = 1_000_000  # drift is measured on the windows of about so many
WRITTEN_TOGETHER = 500_000
SLOT = "10s"


@dataclass
class PartitionedScores(InFolder):
    """Every contact's score, and the lists that they make."""

    parts: list[str]
    """For each partition, the file of what `FlowFindings.contacts` holds."""
    by_source: list[str]
    """Spills of each flow's score, if there are labels to measure them by."""
    excerpts: list[str]
    """Each partition's, if there are several."""
    findings: FlowFindings
    """Of all flows, but without `contacts`."""

    def of_sources(self, partition: range) -> pl.DataFrame:
        """The `row`, `score`, `alert` and `trained_on` of the flows that start in a partition."""
        return pl.DataFrame(self.gather(self.by_source, partition))


class Scoring(NamedTuple):
    """What every partition is scored with."""

    detector: FlowDetector
    intel: Intel | None
    allow_list: Sequence[Rule]
    verdicts: pl.DataFrame | None
    trained_on: np.ndarray
    """The rows of the flows that were trained on."""

    @classmethod
    def with_lists(
        cls,
        detector: FlowDetector,
        intel: Path | None,
        allow_list: Path | None,
        verdicts: pl.DataFrame | None,
        trained_on: np.ndarray | None = None,
    ) -> Scoring:
        """With the user's lists read from their files."""
        rules, rows = (
            read_allow_list(allow_list) if allow_list else [],
            () if trained_on is None else trained_on,
        )
        return cls(detector, read_intel(intel) if intel else None, rules, verdicts, np.array(rows, np.int64))


class _Scored(NamedTuple):
    contacts: str
    by_row: str
    by_source: list[str]
    excerpts: list[str]
    findings: FlowFindings


def score_partitions(
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    scoring: Scoring,
    runner: Runner,
    flow_scores: Path | None,
) -> PartitionedScores:
    """Score into a new folder of the runner's, and write a row for each flow to any file `flow_scores`."""
    folder = runner.new_folder()
    work = partial(_score, folder, flow_scores and runner.scratch, flows, contacts, scoring)
    parts, overview = [], None
    for part in progress(
        runner.map_sized(work, range(len(contacts)), contacts.sizes), "Partitions", len(contacts)
    ):
        if part.findings.overview:
            overview = _joined(overview, part.findings.overview)
        part.findings.overview = None
        parts.append(part)
    if overview:
        windows = overview.pop("windows").to_numpy()
        overview["drift"] = scoring.detector.drift(windows) if len(windows) else pl.DataFrame()
    found = [part.findings for part in parts]
    alerts, leads, cleared = (join_tallies([getattr(one, name) for one in found]) for name in LISTS)
    findings = FlowFindings(
        *(alerts, leads, cleared),
        silenced=found[0].silenced.with_columns(flows=sum(one.silenced["flows"] for one in found)),
        contacts=pl.DataFrame(),
        overview=overview,
    )
    if flow_scores:
        _write_scores(flows, runner.scratch, [part.by_row for part in parts], flow_scores)
    by_source = [name for part in parts for name in part.by_source]
    excerpts = [name for part in parts for name in part.excerpts]
    return PartitionedScores(
        folder, [part.contacts for part in parts], by_source, excerpts, findings.in_words()
    )


def excerpt(
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    scores: PartitionedScores,
    runner: Runner,
    peers: Collection[str] | None = None,
) -> tuple[Flows, Contacts, FlowFindings]:
    """Everything, if the logs were one partition, or else an excerpt. The lists of alerts are always whole.

    Given `peers`, it also has the traffic with those and with the alerts' peers, which takes another pass.
    """
    if contacts.is_whole:
        findings = replace(scores.findings, contacts=scores.frame(scores.parts[0]))
        return replace(flows, names=[]).part(), contacts.part()[0], findings
    best = pl.concat(getattr(scores.findings, name)["alert_id", "peer"].head(DETAILED) for name in LISTS)
    paths: Iterable[Path] = (scores.folder / name for name in scores.excerpts)
    if peers is not None:
        stored, sought = InFolder(scores.folder), [*peers, *best["peer"]]
        work = partial(_excerpt_again, runner.scratch, flows, contacts, stored, sought)
        paths = runner.map_sized(work, list(enumerate(scores.parts)), contacts.sizes)
    detailed = best.filter(col("alert_id") != BACKGROUND)["alert_id"]
    kept, joined, scored = join_excerpts(
        flows, in_threads(lambda path: Excerpt.load(path).detailing(detailed), paths)
    )
    return kept, joined, replace(scores.findings, contacts=scored)


def _excerpt_again(
    scratch: Path,
    spilt: SpiltFlows,
    stored: PartitionedContacts,
    scores: InFolder,
    peers: list[str],
    part: tuple[int, str],
) -> Path:
    (contacts, flows), partition, path = (
        stored.part(part[0]),
        stored.partition(part[0]),
        scratch / uuid4().hex,
    )
    Excerpt.of(spilt, partition, contacts, flows["row"], scores.frame(part[1]), peers).save(path)
    return path


def _score(
    folder: Path,
    scratch: Path | None,
    spilt: SpiltFlows,
    stored: PartitionedContacts,
    scoring: Scoring,
    number: int,
) -> _Scored:
    (contacts, flows), total, excerpts = stored.part(number), len(spilt), []
    scores = scoring.detector.score(contacts, scoring.intel)
    findings = tally_incidents(contacts, scores, scoring.allow_list, scoring.verdicts)
    if not stored.is_whole:
        excerpts.append(f"{uuid4().hex}.zip")
        Excerpt.of(spilt, stored.partition(number), contacts, flows["row"], findings.contacts).save(
            folder / excerpts[0]
        )
        suspect = (findings.contacts["alert"] & contacts.table["own"]).gather(contacts.of_flow)
        slots = flows.select(col("time").dt.truncate(SLOT), count=1, suspect=suspect)
        findings.overview = {
            "busiest": findings.busiest(contacts),
            "activity": slots.group_by("time").agg(col("count", "suspect").cast(pl.Int64).sum()),
            "windows": _windows(contacts, scoring.detector.has_source * DRIFT_FLOWS / total),
        }
    del contacts, scores
    flows = flows.hstack(findings.contacts.select("score", "alert", "silenced")[flows["contact"]])
    flows = flows.with_columns(trained_on=col("row").is_in(pl.Series(scoring.trained_on).implode()))
    in_order = flows.select("row", "file", "record", "score", "alert", "silenced", "trained_on")
    by_row = (
        spill(scratch, in_order, (flows["row"].to_numpy() * BUCKETS // total).astype(np.uint16))
        if scratch
        else ""
    )
    measured = flows.select("row", "score", "alert", "trained_on")
    by_source = [spill(folder, measured, flows["bucket"].to_numpy())] if spilt.labelled else []
    kept, findings.contacts = keep_frame(folder, findings.contacts), pl.DataFrame()
    return _Scored(kept, by_row, by_source, excerpts, findings)


def _windows(contacts: Contacts, share: float) -> pl.DataFrame:
    table = contacts.table.select("host", "window", *WINDOW_FEATURES).head(len(contacts) if share else 0)
    chosen = sampled([contacts.addresses["key"].gather(table["host"]), table["window"]], share)
    return table.filter(chosen).unique(["host", "window"]).select(WINDOW_FEATURES)


def _joined(one: dict[str, pl.DataFrame] | None, other: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    if one is None:
        return other
    return {
        "busiest": most_flows([one["busiest"], other["busiest"]]),
        "activity": pl.concat([one["activity"], other["activity"]]).group_by("time").sum(),
        "windows": pl.concat([one["windows"], other["windows"]]),
    }


def _write_scores(flows: SpiltFlows, scratch: Path, spills: list[str], path: Path) -> None:
    names = pa.array([file.file for file in flows.files], pa.string())

    def in_order(partition: range) -> pa.Table:
        rows = gather(scratch, spills, partition)
        numbers, order = rows["row"].to_numpy(), np.empty(len(rows), np.int64)
        order[numbers - numbers.min()] = np.arange(len(rows))
        rows = rows.drop_columns("row").take(order).combine_chunks()
        return rows.set_column(0, "file", pa.DictionaryArray.from_arrays(rows["file"].chunk(0), names))

    tables = in_threads(in_order, plan_partitions(bucket_sizes(scratch, spills), WRITTEN_TOGETHER))
    first = next(tables)
    encoded = {"use_dictionary": ["file"], "column_encoding": {"record": "DELTA_BINARY_PACKED"}}
    # Without Arrow's own schema, `file` is read back as plain text.
    with pq.ParquetWriter(path, first.schema, store_schema=False, compression="zstd", **encoded) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
