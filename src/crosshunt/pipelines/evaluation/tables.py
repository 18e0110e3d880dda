"""Nodes that measure predictions for a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.records.table import Labels


def measure(predictions: pd.DataFrame, truth: Labels) -> tuple[dict[str, Any], dict[str, float]]:
    from crosshunt.evaluation import tables

    evaluation = tables.measure(predictions, truth)
    return evaluation, evaluation.get("metrics", {})


def stage() -> Pipeline:
    """Gives `evaluation` and `metrics` from `predictions` and `truth`."""
    return Pipeline([Node(measure, ["predictions", "truth"], ["evaluation", "metrics"], name="measure")])
