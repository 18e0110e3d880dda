"""From ranked processes and flow alerts to incidents."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from polars import col
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crosshunt.incidents import crossing, marks
from crosshunt.incidents.clocks import Clocks, set_clocks
from crosshunt.incidents.host_links import HostLinks
from crosshunt.incidents.incident import Incident, Incidents, Status
from crosshunt.incidents.links import LINKS
from crosshunt.incidents.memory import MARKS, Memory
from crosshunt.incidents.stories import Case, Stories
from crosshunt.incidents.suspects import Suspects
from crosshunt.incidents.traffic import Traffic

if TYPE_CHECKING:
    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.records.flows import Flows

ROUNDS = 8  # the links by which an incident can reach beyond a seed
FURTHER_FINDINGS = (
    0.5  # findings of one kind are no independent witnesses, so each counts half the one before
)
NOTES = 12
_NODE = pl.Schema({"node": pl.Int64})


def join_findings(
    hosts: tuple[Behaviours, pl.DataFrame] | None = None,
    flows: tuple[Flows, Contacts, FlowFindings] | None = None,
    memory: Memory | None = None,
) -> Incidents:
    """The incidents in behaviours with their evidence, in flows with their findings, or in both."""
    memory = memory or Memory()
    suspects = hosts and Suspects.of(*hosts, memory.reported(hosts[0]))
    traffic = flows and Traffic(*flows, memory.reported_ids, len(suspects.table) if suspects else 0)
    clocks = None
    if suspects and traffic:
        clocks = set_clocks(suspects, traffic.same_as(suspects.connections))
        suspects = clocks.suspects
    host_links = HostLinks(suspects) if suspects else None
    made = crossing.makers(clocks, traffic) if clocks and traffic else LINKS.to_frame()
    reached, ties = _grown(host_links, traffic, clocks, made)

    stories = Stories(host_links, traffic, reached, made)
    remembered = memory.marks_around(*stories.span)
    found = pl.concat(
        [
            marks.COLUMNS.to_frame(),
            *(marks.of_processes(suspects, stories.processes, remembered["mark"]) if suspects else ()),
            *(marks.of_alerts(stories.alerts) if traffic else ()),
        ]
    )
    groups, earlier = _grouped(reached, ties, found, remembered)
    found = found.join(groups, on="node").join(stories.strengths, on="node")
    found = found.with_columns(news=col("news") & ~col("mark").is_in(remembered["mark"].implode()))
    # A new incident is named after the mark of its strongest finding, so the same logs give the same id.
    naming = found.filter("keep", "joins").sort("news", "strength", "mark", descending=[True, True, False])
    names = dict(naming.unique("group", keep="first").select("group", "mark").iter_rows())
    changed = set(found.filter("news")["group"])
    reasons = ties.drop_nulls("why").join(groups, left_on="a", right_on="node")
    notes = dict(reasons.group_by("group").agg(col("why").unique().sort().head(NOTES)).iter_rows())

    incidents = {}
    for group, case in stories.cases(groups).items():
        own_id, since = earlier.get(group) or (_new_id(names[group]), None)
        status: Status = "new" if group not in earlier else "changed" if group in changed else "known"
        said = [clocks.notes[one] for one in case.machines if clocks and one in clocks.notes]
        said += notes.get(group, [])
        places = {(step.finding, step.host) for step in case.steps if step.kind == "process"}
        if len(places) > len(dict(places)):
            said.append("The same behaviour occurs on several of its hosts.")
        if since and case.first_seen and since < case.first_seen:
            said.append(f"Earlier hunts have it from {since:%Y-%m-%d %H:%M} UTC.")
        incidents[group] = _incident(own_id, status, case, said)
    confirmed = set(found.filter("confirmed")["group"])
    order = sorted(incidents, key=lambda at: (at not in confirmed, -incidents[at].score, incidents[at].id))
    ranked = [incidents[group] for group in order]
    return Incidents(ranked, list(clocks.notes.values()) if clocks else [], _kept(found, incidents))


def _grown(
    host_links: HostLinks | None, traffic: Traffic | None, clocks: Clocks | None, made: pl.DataFrame
) -> tuple[pl.Series, pl.DataFrame]:
    """The seeds and all that they draw in, and the links between those."""
    tables = [*([host_links.table] if host_links else []), *([traffic.alerts] if traffic else [])]
    reached = pl.concat([_NODE.to_frame(), *(table.filter("seed").select("node") for table in tables)])[
        "node"
    ]
    fixed = [LINKS.to_frame(), *(traffic.links() if traffic else ())]
    if traffic and clocks:
        fixed += crossing.coincidences(clocks, traffic, made)
    for _ in range(ROUNDS):
        inside = made.filter(pl.any_horizontal(col("a", "b").is_in(reached.implode())))
        ties = pl.concat([*fixed, inside, *(host_links.touching(reached) if host_links else ())])
        before, reached = len(reached), pl.concat([reached, ties["a"], ties["b"]]).unique().sort()
        if len(reached) == before:
            break
    return reached, ties


def _grouped(
    nodes: pl.Series, ties: pl.DataFrame, found: pl.DataFrame, remembered: pl.DataFrame
) -> tuple[pl.DataFrame, dict[int, tuple[str, datetime | None]]]:
    """Each node's `group`, and for each group that memory knows, the id and start of its oldest incident."""
    joining = found.filter("joins")
    known = remembered.filter(col("mark").is_in(joining["mark"].implode()))
    held = pl.concat([joining.filter("keep")["mark"], known["mark"]])
    joining = joining.filter(col("mark").is_in(held.implode()))
    edges = pl.concat(
        [
            frame.select(a=col(a).cast(pl.String), b=col(b).cast(pl.String))
            for frame, a, b in (
                (nodes.to_frame("node"), "node", "node"),
                (ties, "a", "b"),
                (joining, "node", "mark"),
                (known, "mark", "incident_id"),
            )
        ]
    )
    names = pl.concat([edges["a"], edges["b"]]).unique().sort()
    ends = tuple(names.search_sorted(edges[end]).to_numpy() for end in ("a", "b"))
    graph = coo_array((np.ones(len(edges), bool), ends), shape=(len(names), len(names)))
    labels = pl.Series(connected_components(graph, directed=False)[1], dtype=pl.Int64)

    def group_of(some: pl.Series) -> pl.Series:
        return labels.gather(names.search_sorted(some.cast(pl.String)))

    starts = remembered.group_by("incident_id").agg(col("first_seen").min())
    oldest = starts.join(known, on="incident_id", how="semi").sort(
        "first_seen", "incident_id", nulls_last=True
    )
    oldest = oldest.with_columns(group=group_of(oldest["incident_id"])).unique("group", keep="first")
    earlier = {group: (own_id, since) for own_id, since, group in oldest.iter_rows()}
    return pl.DataFrame({"node": nodes, "group": group_of(nodes)}), earlier


def _new_id(mark: str) -> str:
    """The letter in front stops a spreadsheet from reading it as a number."""
    return "i" + blake2b(mark.encode(), digest_size=5).hexdigest()


def _incident(own_id: str, status: Status, case: Case, notes: list[str]) -> Incident:
    kinds: dict[str, dict[str | None, float]] = {}
    for step in case.steps:
        weights = kinds.setdefault(step.kind, {})
        weights[step.finding] = max(step.weight, weights.get(step.finding, 0))
    return Incident(
        id=own_id,
        score=round(sum(_halving(weights.values()) for weights in kinds.values()), 2),
        status=status,
        summary=case.summary,
        hosts=case.hosts,
        processes=case.processes,
        flows=case.flows,
        members=case.members,
        story=case.steps,
        notes=notes,
        first_seen=case.first_seen,
        last_seen=case.last_seen,
    )


def _halving(weights: Iterable[float]) -> float:
    return sum(weight * FURTHER_FINDINGS**at for at, weight in enumerate(sorted(weights, reverse=True)))


def _kept(found: pl.DataFrame, incidents: dict[int, Incident]) -> pl.DataFrame:
    rows = [(group, item.id, item.first_seen, item.last_seen, None) for group, item in incidents.items()]
    columns: dict[str, Any] = {
        "group": pl.Int64,
        **{name: kind for name, kind in MARKS.items() if name != "mark"},
    }
    kept = (
        found.filter("keep")
        .select("group", "mark")
        .join(pl.DataFrame(rows, columns, orient="row"), on="group")
    )
    return kept.select(*MARKS).sort("mark", "incident_id").unique("mark", keep="first", maintain_order=True)
