"""Nodes that report on tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.records.table import Table
    from crosshunt.reports.frame import Report


def report_scores(
    target: Table, predictions: pd.DataFrame, evaluation: dict[str, Any], simulated_model: bool
) -> tuple[Report, str]:
    from crosshunt.reports.tables import scoring_report

    report = scoring_report(target, predictions, evaluation, simulated_model)
    return report, report.headline


def scoring_stage() -> Pipeline:
    inputs = ["target", "predictions", "evaluation", "simulated_model"]
    return Pipeline([Node(report_scores, inputs, ["report", "headline"], name="write_report")])
