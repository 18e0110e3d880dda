"""Nodes that select features: from the whole table, for each class, and in windows of time."""

from __future__ import annotations

import logging
from datetime import timedelta
from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.tables import named
from crosshunt.pipelines.table_parameters import Preset

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.records.table import Labels, Table
    from crosshunt.selection.selector import Selector

logger = logging.getLogger(__name__)

SUBSET_SIZE, SUBSET_ROWS = 10, 3001  # of a class's or a window's selection


def select(
    source: Table, labels: Labels, k: int | None, preset: Preset, seed: int
) -> tuple[Selector, pd.DataFrame]:
    """The fitted selector, and the chosen features alone."""
    from crosshunt.selection.selector import Selector

    try:
        selector = Selector(k, preset=preset, random_state=seed).fit(source.features, labels.series)
    except UserError as error:
        raise UserError(f"{source.origin}: {error}") from error
    check_informative(selector, source)
    return selector, selector.scores_.dropna(subset="rank").sort_values("rank").drop(columns="dropped")


def check_informative(selector: Selector, table: Table) -> None:
    if not selector.selected_:
        raise UserError(
            f"{table.origin}: no feature tells more about the label than chance would. "
            "Check the label column, label more rows, or give k to keep the best few anyway."
        )


def select_for_each_class(source: Table, labels: Labels, selector: Selector) -> pd.DataFrame:
    from crosshunt.selection.adaptive import select_by_class

    classes = labels if len(labels.names) > 2 else labels.none(len(labels))
    return select_by_class(_smaller(selector), source.features, classes)


def select_in_each_window(
    source: Table,
    labels: Labels,
    selector: Selector,
    time_column: str | None,
    drift_window: timedelta | None,
    timezone: str,
    date_order: str | None,
) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    from crosshunt.readers.tables.reading import read_times
    from crosshunt.selection.adaptive import select_by_window

    try:
        times = read_times(source, time_column, timezone, date_order)
    except UserError as error:
        if time_column or drift_window:
            raise
        logger.info("Drift is not measured. %s", error)
        times = np.full(len(source), np.datetime64("NaT", "us"))
    width = pd.Timedelta(drift_window) if drift_window else None
    return select_by_window(_smaller(selector), source.features, labels, times, width)


def _smaller(selector: Selector) -> Selector:
    """With one set of thresholds for all subsets, so that they differ by their rows alone."""
    from crosshunt.selection.selector import first_thresholds

    return selector.changed(
        k=selector.k or min(len(selector.selected_), SUBSET_SIZE),
        max_rows=SUBSET_ROWS,
        thresholds=first_thresholds(selector.preset),
    )


def stage() -> Pipeline:
    table = {"source": "source", "labels": "source_labels"}
    fitted = table | {"selector": "selection"}
    times = ("time_column", "drift_window", "timezone", "date_order")
    return Pipeline(
        [
            Node(select, named("k", "preset", "seed", **table), ["selection", "selected"], name="select"),
            Node(select_for_each_class, fitted, "subsets", name="select_for_each_class"),
            Node(select_in_each_window, named(*times, **fitted), "windows", name="select_in_each_window"),
        ]
    )
