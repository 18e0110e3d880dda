"""The node that reports a selection."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.evaluation.selection.folds import Validation
    from crosshunt.records.table import Table
    from crosshunt.reports.frame import Report
    from crosshunt.selection.selector import Selector


def write_report(
    source: Table,
    selector: Selector,
    validation: Validation,
    subsets: pd.DataFrame,
    windows: pd.DataFrame,
) -> tuple[Report, str, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    from crosshunt.reports.selection import selection_report

    report = selection_report(source, selector, validation, subsets, windows)
    return report, report.headline, selector.scores_, subsets, windows


def stage() -> Pipeline:
    inputs = ["source", "selection", "evaluation", "subsets", "windows"]
    outputs = ["report", "headline", "feature_scores", "class_features", "drift"]
    return Pipeline([Node(write_report, inputs, outputs, name="write_report")])
