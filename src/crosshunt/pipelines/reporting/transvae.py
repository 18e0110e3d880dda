"""Nodes that report on DF-TransVAE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np
    import pandas as pd

    from crosshunt.detectors.transvae import TransVAEClassifier
    from crosshunt.evaluation.tables import Evaluation
    from crosshunt.evaluation.transvae_study.study import Measured
    from crosshunt.records.table import Table
    from crosshunt.reports.frame import Report


def report_model(
    model: TransVAEClassifier,
    source: Table,
    target: Table | None,
    predictions: pd.DataFrame,
    evaluation: Evaluation,
    test: Evaluation,
) -> tuple[Report, str]:
    from crosshunt.reports.transvae import transvae_report

    report = transvae_report(model, source, target, predictions, evaluation, test)
    return report, report.headline


def report_study(
    found: list[Measured], maps: dict[tuple[str, str], np.ndarray], source: Path | None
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
