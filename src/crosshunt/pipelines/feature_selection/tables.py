"""Selection as a stage of the table jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.feature_selection.selection import check_informative
from crosshunt.pipelines.ingestion.tables import named
from crosshunt.pipelines.table_parameters import Preset

if TYPE_CHECKING:
    from crosshunt.records.table import Labels, Table


def select_columns(
    source: Table | None, labels: Labels | None, select: bool, k: int | None, preset: Preset, seed: int
) -> list[str]:
    """The source's features that the model gets: all, or with `select` those that tell attacks from the rest.

    Only labelled rows count, so hide the labels of a test split first.
    """
    if k is not None and not select:
        raise UserError(f"k={k} is the number of features to select. Add select=true, or leave k out.")
    if source is None or labels is None:
        return []
    if not select:
        return list(source.features)
    from crosshunt.selection.selector import Selector

    selector = Selector(k, preset=preset, random_state=seed)
    check_informative(selector.fit(source.features[labels.known], labels.attack[labels.known]), source)
    return selector.selected_


def stage(labels: str = "source_labels") -> Pipeline:
    """Gives `selection`, a list of columns. The job's parameters include `SelectionStage`."""
    inputs = named("select", "k", "preset", "seed", source="source", labels=labels)
    return Pipeline([Node(select_columns, inputs, "selection", name="select_columns")])
