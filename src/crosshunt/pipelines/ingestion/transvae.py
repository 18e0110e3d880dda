"""Nodes that read and split the tables of the DF-TransVAE jobs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError, suggest
from crosshunt.pipelines.ingestion.tables import COLUMNS, named, read

if TYPE_CHECKING:
    import numpy as np

    from crosshunt.records.table import Labels, Table

PAPER_DATA_SETS = ("cybersecurity-intrusion", "ugransome")


def split_source(source: Table, labels: Labels, seed: int) -> tuple[Labels, Labels, Labels, np.ndarray]:
    """The training, validation and test labels, each with the others hidden; and the test rows."""
    from crosshunt.detectors.splits import folds, split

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
    test_labels: Labels, target: Path | None, target_label: str | None, **columns: Any
) -> tuple[Table, Labels]:
    """The target and its truth. Without one, an empty table and the labels of the source's test rows."""
    from crosshunt.records.table import Table

    if target is None:
        return Table.empty(), test_labels
    return read(target, target_label, columns, need_label=False, shared_settings=True)


def read_data_sets(
    source: Path | None, tasks: list[str] | None, source_label: str | None, seed: int, **columns: Any
) -> dict[str, tuple[Table, Labels]]:
    """`source`'s subfolders: those in `tasks`, else the paper's, else all. With none, `source` itself."""
    from crosshunt.simulate.tables import simulate_table

    if source is None:
        if tasks:
            raise UserError("tasks names subfolders of source. Give source=PATH, or leave tasks out.")
        return {"simulated": simulate_table(800, seed)}
    paths = {path.name: path for path in sorted(source.glob("[!.]*")) if path.is_dir()}
    paths = paths or {source.resolve().name.split(".")[0]: source}
    for name in tasks or ():
        if name not in paths:
            raise UserError(f"{source} has no data set '{name}'. {suggest(name, paths)}")
    names = tasks or [name for name in PAPER_DATA_SETS if name in paths] or list(paths)
    return {name: read(paths[name], source_label, columns, shared_settings=len(names) > 1) for name in names}


def stage() -> Pipeline:
    parts = ["training_labels", "validation_labels", "test_labels", "test_rows"]
    inputs = named("target", "target_label", *COLUMNS, test_labels="test_labels")
    return Pipeline(
        [
            Node(split_source, ["source", "source_labels", "params:seed"], parts, name="split_source"),
            Node(read_target, inputs, ["target", "truth"], name="read_target"),
        ]
    )


def study_stage() -> Pipeline:
    inputs = named("source", "tasks", "source_label", "seed", *COLUMNS)
    return Pipeline([Node(read_data_sets, inputs, "source", name="read_data_sets")])
