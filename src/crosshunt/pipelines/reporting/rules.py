"""Write the rules' results for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl


def list_detections(
    matches: pl.LazyFrame, coverage: pl.DataFrame, _: object
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """It waits for the evidence, so that a run which fails before that leaves no results."""
    return matches, coverage


def stage() -> Pipeline:
    """`detections.csv` and `rules.csv`."""
    inputs = ["matches", "coverage", "evidence"]
    return Pipeline([Node(list_detections, inputs, ["detections", "rule_table"], name="list_detections")])
