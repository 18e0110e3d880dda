"""Nodes that read and split the tables of the DF-TransVAE jobs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError, suggest
from crosshunt.pipelines.ingestion.tables import (
    SOURCE_COLUMNS,
    TARGET_COLUMNS,
    check_named_columns,
    named,
    read,
)

if TYPE_CHECKING:
    import numpy as np

    from crosshunt.records.table import Labels, Table

PAPER_DATA_SETS = ("cybersecurity-intrusion", "ugransome")


def split_source(source: Table, labels: Labels, seed: int) -> tuple[Labels, Labels, Labels, np.ndarray]:
    """The training, validation and test labels, each with the others hidden; and the test rows."""
    from crosshunt.detectors.transvae.splits import folds, split

    if not len(source):
        raise UserError(
            "target was given without source. Give source=PATH, a labelled table to learn from, "
            "or score with a saved model: the job score_table, with model=transvae."
        )
    attack = labels.attack
    try:
        training, validation, test = split(folds(attack, seed))
    except UserError as error:
        raise UserError(f"{source.origin}: {error}") from error
    return labels.only(training), labels.only(validation), labels.only(test), test


def read_target(
    source: Table, test_labels: Labels, target: Path | None, **columns: Any
) -> tuple[Table, Labels]:
    """The target and its truth. Of the source's own rows, only the test rows' labels are truth."""
    from crosshunt.records.encoding import kinds_of
    from crosshunt.records.table import Table

    if target is None:
        return Table.empty(), test_labels
    table, truth = read(target, "target", columns, kinds=kinds_of(source.features), shared_settings=True)
    check_named_columns(columns, source, table)
    return table, test_labels if target.resolve() == Path(source.origin).resolve() else truth


def read_study_tables(
    source: Path | None, tasks: list[str] | None, seed: int, **columns: Any
) -> dict[str, tuple[Table, Labels]]:
    """`source`'s subfolders: those in `tasks`, else the paper's, else all. With none, `source` itself."""
    from crosshunt.evaluation.data_sets import data_sets_in, find_data_set
    from crosshunt.simulate.tables import simulate_table

    if source is None:
        if tasks:
            raise UserError("tasks names subfolders of source. Give source=PATH, or leave tasks out.")
        return {"simulated": simulate_table(800, seed)}
    present = list(data_sets_in(source))
    names = tasks or [name for name in PAPER_DATA_SETS if find_data_set(source, name)] or present
    found = {}
    for name in names:
        if (path := find_data_set(source, name)) is None:
            raise UserError(f"{source} has no data set '{name}'. {suggest(name, present)}")
        found[name] = read(path, "source", columns, shared_settings=len(names) > 1)
    return found


def stage() -> Pipeline:
    parts = ["training_labels", "validation_labels", "test_labels", "test_rows"]
    inputs = named("target", *TARGET_COLUMNS, source="source", test_labels="test_labels")
    return Pipeline(
        [
            Node(split_source, ["source", "source_labels", "params:seed"], parts, name="split_source"),
            Node(read_target, inputs, ["target", "truth"], name="read_target"),
        ]
    )


def study_stage() -> Pipeline:
    inputs = named("source", "tasks", "seed", *SOURCE_COLUMNS)
    return Pipeline([Node(read_study_tables, inputs, "source", name="read_data_sets")])
