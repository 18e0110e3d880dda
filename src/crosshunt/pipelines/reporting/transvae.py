"""Nodes that report on DF-TransVAE."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    from pathlib import Path

    from crosshunt.reports.frame import Report


def report_model(*inputs: Any) -> tuple[Report, str]:
    from crosshunt.reports.transvae import transvae_report

    report = transvae_report(*inputs)
    return report, report.headline


def report_study(
    found: list[dict[str, Any]], maps: dict[Any, Any], source: Path | None
) -> tuple[Report, str]:
    from crosshunt.reports.transvae_study import study_report

    report = study_report(found, maps, simulated=source is None)
    return report, report.headline


def stage() -> Pipeline:
    inputs = ["model", "source", "target", "predictions", "evaluation", "test_evaluation"]
    return Pipeline([Node(report_model, inputs, ["report", "headline"], name="write_report")])


def study_stage() -> Pipeline:
    inputs = ["evaluation", "maps", "params:source"]
    return Pipeline([Node(report_study, inputs, ["report", "headline"], name="write_report")])
