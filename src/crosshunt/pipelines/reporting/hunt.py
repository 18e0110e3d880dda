"""Write a hunt's results, and only then remember its incidents."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import RUNNER, parameters
from crosshunt.pipelines.reporting import flows, hosts, triage

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.flows.partitioned import PartitionedContacts
    from crosshunt.explain.findings import Findings
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.incidents.incident import Incidents
    from crosshunt.incidents.memory import Memory
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.reports.frame import Report
    from crosshunt.triage.listing import Listing
    from crosshunt.triage.review import Review

HOSTS = ["host_target", "host_evidence", "host_findings", "host_standing"]
FLOWS = ["flow_target", "flow_contacts", "flow_findings", "flow_verdicts"]
EXPORTS = ["incidents", "timeline", "ecs", "navigator", "ranking", "alerts", "detections", "rule_table"]


def explain_findings(target: Behaviours | None, evidence: pl.DataFrame, *settings: Any) -> Findings | None:
    return None if target is None else triage.explain_findings(target, evidence, *settings)


def export_incidents(
    incidents: Incidents,
    target: Behaviours | None,
    evidence: pl.DataFrame,
    findings: Findings | None,
    rules: tuple[pl.DataFrame, ...] | None,
    matches: pl.LazyFrame,
    flow_findings: FlowFindings | None,
) -> list[Any]:
    """The `EXPORTS`. A family that has no logs still gets its files, with no rows."""
    import polars as pl

    from crosshunt.incidents import exports

    alerts = (
        pl.concat([flow_findings.alerts, flow_findings.leads], how="vertical_relaxed")
        if flow_findings
        else None
    )
    return [
        incidents.to_frame(),
        exports.timeline_lines(incidents),
        exports.incident_documents(incidents, (target, evidence) if target else None, alerts),
        exports.incident_layer(incidents, mobile=bool(findings and findings.system == "android")),
        hosts.rank_processes(target, evidence) if target else pl.DataFrame(schema=exports.RANKING),
        flow_findings.alerts if flow_findings else pl.DataFrame(schema=exports.ALERTS),
        matches,
        rules[0] if rules else pl.DataFrame(schema=exports.RULES),
    ]


def review(incidents: Incidents, *sides: Any) -> Review:
    """The incidents, and the list of each family that has logs. `sides` are the `HOSTS` and the `FLOWS`."""
    from crosshunt.reports.hunt import listed
    from crosshunt.triage.review import Review

    on_hosts, on_flows = sides[: len(HOSTS)], sides[len(HOSTS) :]
    listings: list[Listing] = []
    if on_hosts[0] is not None:
        listings += triage.review(*on_hosts).listings
    if on_flows[0] is not None:
        listings += flows.review(*on_flows).listings
    entries = listed(incidents)
    return Review(listings, lambda: entries, on_hosts[2].notices if on_hosts[2] else [])


PAGE = triage.Page(review, ["joined", *HOSTS, *FLOWS], flows.PAGE.served)


def write_report(
    top: int, only_new: bool, data_dir: Path, _: object, **found: Any
) -> tuple[Report, str, int]:
    """The page, what to print, and the number of incidents that are news. It waits for the exports."""
    from crosshunt.reports.hunt import Hunt
    from crosshunt.triage.page import triage_section

    page = triage_section(review(*(found[name] for name in PAGE.datasets)))
    hunt = Hunt(**{name: found[name] for name in Hunt.__dataclass_fields__})
    return hunt.report(page), hunt.text(top, only_new, data_dir), len(hunt.joined.news)


def remember(
    memory: Memory,
    incidents: Incidents,
    target: Behaviours | None,
    contacts: PartitionedContacts | None,
    _: object,
    **running: Any,
) -> Memory:
    """It waits for the report. A run that is killed before then has called nothing known."""
    if contacts is None or not memory.days:
        return memory.of_hunt(incidents, target, None)
    from crosshunt.detectors.flows import history
    from crosshunt.partitions.runner import open_runner

    with open_runner(**running) as runner:
        return memory.of_hunt(incidents, target, contacts.rows(history.remember, runner))


def stage() -> Pipeline:
    """The `EXPORTS`, `report`, `headline` and `news`, and what is `remembered`."""
    settings = ["params:triage_top", "params:export_top", "params:llm"]
    exported = ["joined", *HOSTS[:3], "host_rules", "matches", "flow_findings"]
    reported = [*PAGE.datasets, "host_ranker", "host_rules", "flow_detector"]
    reported += ["unknown_files", "host_gaps", "flow_gaps"]
    printing = parameters("top", "only_new", "data_dir") | {"_": "navigator"}
    remembered = {"memory": "memory", "incidents": "joined", "target": "host_target", "_": "report"}
    remembered |= {"contacts": "target_partitions"} | RUNNER
    return Pipeline(
        [
            Node(explain_findings, [*HOSTS[:2], *settings], "host_findings", name="explain_findings"),
            Node(export_incidents, exported, EXPORTS, name="export_incidents"),
            Node(
                write_report,
                printing | {name: name for name in reported},
                ["report", "headline", "news"],
                name="write_report",
            ),
            Node(remember, remembered, "remembered", name="remember"),
        ]
    )
