"""The node that draws the flow dashboard."""

from __future__ import annotations

from typing import Any

from kedro.pipeline import Node, Pipeline


def draw_dashboard(flows: Any, contacts: Any, findings: Any, detector: Any, metrics: Any) -> tuple[Any, ...]:
    """The page, its headline, and the account of what was read."""
    from crosshunt.readers.flows.accounts import files_table, malformed_table
    from crosshunt.reports.flows import dashboard

    report = dashboard(flows, contacts, findings, detector, metrics)
    return report, report.headline, files_table(flows.files, flows.skipped), malformed_table(flows.files)


def reporting(detector: str) -> Pipeline:
    """`detector` names the dataset that holds it."""
    inputs = ["target", "target_contacts", "findings", detector, "evaluation"]
    return Pipeline(
        [Node(draw_dashboard, inputs, ["report", "headline", "files", "malformed"], name="draw_dashboard")]
    )
