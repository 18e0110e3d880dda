"""Selection as a stage of the table jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.tables import named

if TYPE_CHECKING:
    from crosshunt.records.table import Labels, Table


def select_columns(
    source: Table, labels: Labels, select: bool, k: int | None, preset: str, seed: int
) -> list[str]:
    """The source's features that the model gets: all, or with `select` those that tell attacks from the rest.

    Only labelled rows count, so hide the labels of a test split first.
    """
    if k is not None and not select:
        raise UserError(f"k={k} is the number of features to select. Add select=true, or leave k out.")
    if not select or not len(source):
        return list(source.features)
    from crosshunt.selection.hybrid import HybridSelector

    selector = HybridSelector(k, preset=preset, random_state=seed)
    return selector.fit(source.features[labels.known], labels.attack[labels.known]).selected_


def stage(labels: str = "source_labels") -> Pipeline:
    """Gives `selection`, a list of columns. The job's parameters include `SelectionStage`."""
    inputs = named("select", "k", "preset", "seed", source="source", labels=labels)
    return Pipeline([Node(select_columns, inputs, "selection", name="select_columns")])
