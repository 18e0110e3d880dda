"""The node that cross-validates a selection."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import require
from crosshunt.pipelines.ingestion.tables import named

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.evaluation.selection.folds import Validation
    from crosshunt.records.table import Labels, Table
    from crosshunt.selection.selector import Selector


def cross_validate(
    source: Table,
    labels: Labels,
    selector: Selector,
    compare: bool,
    classifiers: list[str] | None,
    folds: int,
    training_rows: int,
) -> tuple[Validation, pd.DataFrame, dict[str, float]]:
    from crosshunt.evaluation.selection import folds as selection_folds
    from crosshunt.evaluation.selection.rivals import CLASSIFIERS, METHODS

    if compare:
        require("mrmr", "studies")
    validation = selection_folds.cross_validate(
        selector.changed(k=len(selector.selected_)),
        source.features,
        labels,
        methods=METHODS if compare else METHODS[:2],
        classifiers=classifiers or (CLASSIFIERS if compare else CLASSIFIERS[:1]),
        folds=folds,
        training_rows=training_rows,
    )
    return validation, validation.results, validation.metrics


def stage() -> Pipeline:
    parameters = ("compare", "classifiers", "folds", "training_rows")
    inputs = named(*parameters, source="source", labels="source_labels", selector="selection")
    return Pipeline(
        [Node(cross_validate, inputs, ["evaluation", "results", "metrics"], name="cross_validate")]
    )
