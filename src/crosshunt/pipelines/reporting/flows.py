"""The node that writes the flow report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.reporting.triage import Page

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import FlowDetector
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.records.flows import Flows
    from crosshunt.reports.frame import Report
    from crosshunt.triage.review import Review


def review(
    flows: Flows, contacts: Contacts, findings: FlowFindings, verdicts: pl.DataFrame, *whole: Any
) -> Review:
    """The one list of a flow job."""
    from crosshunt.triage.flows import FlowListing
    from crosshunt.triage.review import Review

    return Review([FlowListing(flows, contacts, findings, verdicts, *whole)])


PAGE = Page(
    review,
    ["target", "target_contacts", "findings", "flow_verdicts"],
    ("target_partitions", "scored_partitions"),
)


def draw_dashboard(
    flows: Flows,
    contacts: Contacts,
    findings: FlowFindings,
    verdicts: pl.DataFrame,
    detector: FlowDetector,
    metrics: dict[str, Any],
) -> tuple[Report, str, pl.DataFrame, pl.DataFrame]:
    """The page, its headline, and the account of what was read."""
    from crosshunt.readers.flows.accounts import files_table, malformed_table
    from crosshunt.reports.flows import dashboard
    from crosshunt.triage.page import triage_section

    triage = triage_section(review(flows, contacts, findings, verdicts))
    report = dashboard(flows, contacts, findings, detector, metrics, triage)
    headline = "\n".join([*report.notices, report.headline])
    return (
        report,
        headline,
        files_table(flows.files + flows.name_logs, flows.skipped),
        malformed_table(flows.files),
    )


def reporting(detector: str) -> Pipeline:
    """`detector` names the dataset that holds it."""
    inputs = [*PAGE.datasets, detector, "evaluation"]
    return Pipeline(
        [Node(draw_dashboard, inputs, ["report", "headline", "files", "malformed"], name="draw_dashboard")]
    )
