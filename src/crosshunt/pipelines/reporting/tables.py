"""Nodes that report on tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.detectors.table_transfer.model import TableModel
    from crosshunt.evaluation.mmd_study.study import MmdResults
    from crosshunt.evaluation.tables import Evaluation
    from crosshunt.pipelines.training.tables import SavedModel
    from crosshunt.records.table import Labels, Table
    from crosshunt.reports.frame import Report


def report_scores(
    target: Table, predictions: pd.DataFrame, evaluation: Evaluation, model: SavedModel
) -> tuple[Report, str]:
    from crosshunt.reports.tables import scoring_report

    report = scoring_report(target, predictions, evaluation, model)
    return report, report.headline


def report_transfer(
    source: Table | None,
    target: Table,
    verdicts: Labels,
    model: TableModel,
    predictions: pd.DataFrame,
    to_label: pd.DataFrame,
    evaluation: Evaluation,
) -> tuple[Report, str, pd.DataFrame]:
    from crosshunt.reports.mmd import transfer_report
    from crosshunt.reports.tables import with_cells

    report = transfer_report(source, target, verdicts, model, predictions, to_label, evaluation)
    return report, report.headline, with_cells(to_label, target)


def report_study(study: MmdResults) -> tuple[Report, str]:
    from crosshunt.reports.mmd_study import study_report

    report = study_report(study)
    return report, report.headline


def transfer_stage() -> Pipeline:
    inputs = {
        name: name
        for name in ("source", "target", "verdicts", "model", "predictions", "to_label", "evaluation")
    }
    return Pipeline(
        [Node(report_transfer, inputs, ["report", "headline", "label_next"], name="write_report")]
    )


def study_stage() -> Pipeline:
    return Pipeline([Node(report_study, "evaluation", ["report", "headline"], name="write_report")])


def scoring_stage() -> Pipeline:
    inputs = ["target", "predictions", "evaluation", "classifier"]
    return Pipeline([Node(report_scores, inputs, ["report", "headline"], name="write_report")])
