"""Nodes that read and split the tables of the DF-TransVAE jobs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError, suggest
from crosshunt.pipelines.ingestion.tables import (
    SOURCE_COLUMNS,
    TARGET_COLUMNS,
    Columns,
    check_named_columns,
    named,
    read,
)

if TYPE_CHECKING:
    import numpy as np

    from crosshunt.records.table import Labels, Table

PAPER_DATA_SETS = ("cybersecurity-intrusion", "ugransome")


def split_source(
    source: Table | None, labels: Labels | None, seed: int
) -> tuple[Labels, Labels, Labels, np.ndarray]:
    """The training, validation and test labels, each with the others hidden; and the test rows."""
    from crosshunt.detectors.transvae.splits import folds, split

    if source is None or labels is None:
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
    source: Table, test_labels: Labels, target: Path | None, **columns: Unpack[Columns]
) -> tuple[Table | None, Labels]:
    """The target and its truth. With no target, the truth is that of the source's test rows."""
    from crosshunt.records.encoding import TableEncoder

    if target is None:
        return None, test_labels
    kinds = TableEncoder().fit(source.features).kinds_
    table, truth = read(target, "target", columns, kinds=kinds, shared_settings=True)
    check_named_columns(columns, source, table)
    return table, truth


def read_study_tables(
    source: Path | None, tasks: list[str] | None, seed: int, **columns: Unpack[Columns]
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
