"""As much of a scored log as a page, or a hunt's incidents, can hold in memory."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from crosshunt.bundle import load_bundle, save_bundle
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.excerpts import join_contacts, take_contacts
from crosshunt.detectors.flows.partitioned import PartitionedContacts
from crosshunt.explain.flow_partitions import PartitionedScores, sampled
from crosshunt.explain.flows import BACKGROUND, LISTS, NO_RULE, FlowFindings
from crosshunt.partitions.runner import Runner
from crosshunt.readers.flows.spilt import SpiltFlows
from crosshunt.records.flows import Flows

DETAILED = 500  # of each list. Any other alert keeps its worst contact
ALERT_CONTACTS, SERIES_CONTACTS = 100, 20
PAIR_FLOWS = 100
SAMPLED_FLOWS = 50_000
FEW_CALLERS, RARE_SHARE = 3, 0.2  # a peer with more callers than both allow is the network's


def excerpt(
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    scores: PartitionedScores,
    runner: Runner,
    peers: Collection[str] = (),
) -> tuple[Flows, Contacts, FlowFindings]:
    """Everything, if the logs were one partition.

    Otherwise the alerts' worst contacts and first flows, those with their peers or these `peers` where few
    hosts call them, and a sample of the other contacts. The lists of alerts are always whole.
    """
    if contacts.is_whole:
        findings = replace(scores.findings, contacts=scores.frame(scores.parts[0]))
        return replace(flows, names=[]).load(), contacts.load()[0], findings
    best = pl.concat(getattr(scores.findings, name)["alert_id", "peer"].head(DETAILED) for name in LISTS)
    detailed = best.filter(col("alert_id") != BACKGROUND)["alert_id"]
    sought = pl.Series([*peers, *best["peer"]], dtype=pl.String)
    bare = replace(scores, findings=None)  # type: ignore[arg-type]
    work = partial(_excerpt, runner.scratch, replace(flows, names=[]), contacts, bare, detailed, sought)
    tables, parts, scored = zip(*map(load_bundle, runner.map(work, range(len(contacts)))), strict=True)
    joined, table = join_contacts(parts), pa.concat_tables(tables)
    order = np.argsort(table["row"].to_numpy())
    table, joined.of_flow = table.take(order), joined.of_flow[order]
    ends = np.cumsum([0, *(file.flows for file in flows.files)])
    held = np.diff(np.searchsorted(table["row"].to_numpy(), ends)).tolist()
    kept = Flows(table, flows.files, flows.skipped, flows.simulated, held=held)
    return kept, joined, replace(scores.findings, contacts=pl.concat(scored))


def _excerpt(
    scratch: Path,
    spilt: SpiltFlows,
    stored: PartitionedContacts,
    scores: PartitionedScores,
    detailed: pl.Series,
    sought: pl.Series,
    number: int,
) -> Path:
    (contacts, flows), scored = stored.load(number), scores.frame(scores.parts[number])
    table, known = contacts.table, contacts.addresses
    listed = scored.select("alert_id", "detected").with_row_index().drop_nulls("alert_id")
    listed = listed.sort("detected", descending=True, maintain_order=True)
    room = pl.when(col("alert_id").is_in(detailed.implode())).then(ALERT_CONTACTS).otherwise(1)
    rare = col("peer_hosts") <= pl.max_horizontal(FEW_CALLERS, RARE_SHARE * col("own_hosts"))
    asked_for = known["address"].is_in(sought.implode()).gather(table["peer"])
    near = table.select("series", "peer_hosts", "own_hosts").with_row_index().filter(asked_for, rare)
    wanted = np.zeros(len(table), bool)
    wanted[listed.filter(_turn("alert_id") < room)["index"].to_numpy()] = True
    wanted[near.filter(_turn("series") < SERIES_CONTACTS)["index"].to_numpy()] = True

    theirs = flows.select("row", "contact").with_row_index().filter(wanted[contacts.of_flow])
    theirs = theirs.with_columns(table["pair"].gather(theirs["contact"])).filter(_turn("pair") < PAIR_FLOWS)
    hosts, peers = (known["key"].gather(table[end]) for end in ("host", "peer"))
    wanted |= sampled([hosts, peers, table["window"]], SAMPLED_FLOWS / len(spilt))
    # So that the page can tell which rules of the allow-list matched nothing.
    wanted |= scored.select(col("rule").is_first_distinct() & (col("rule") != NO_RULE)).to_series().to_numpy()
    rows = np.flatnonzero(wanted)
    path = scratch / uuid4().hex
    chosen = take_contacts(contacts, rows, theirs["index"].to_numpy())
    save_bundle([spilt.rows(stored.partition(number), theirs["row"].to_numpy()), chosen, scored[rows]], path)
    return path


def _turn(group: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(group)
