"""Nodes that read tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError

if TYPE_CHECKING:
    from crosshunt.records.table import Labels, Table

COLUMNS = ("label", "benign", "keep_columns", "drop_columns", "category_columns")
SIMULATED_LABELS = 10  # a class


def named(*parameters: str, **datasets: str) -> dict[str, str]:
    """A node's inputs, by the names of its arguments."""
    return {name: f"params:{name}" for name in parameters} | datasets


def read(path: Path, own_label: str | None, columns: dict[str, Any], **options: bool) -> tuple[Table, Labels]:
    """Read a table as the parameters in COLUMNS say. `own_label` is `source_label` or `target_label`."""
    from crosshunt.readers.tables import read_table

    keep, drop, categories = (columns[f"{name}_columns"] or () for name in ("keep", "drop", "category"))
    label = own_label or columns["label"]
    return read_table(path, label, columns["benign"], keep=keep, drop=drop, categories=categories, **options)


def read_source(
    source: Path | None, source_label: str | None, seed: int, target: Path | None = None, **columns: Any
) -> tuple[Table, Labels]:
    """The labelled table: simulated if no path at all was given, and empty if only the target was."""
    from crosshunt.records.table import Labels, Table
    from crosshunt.simulate.tables import simulate_table

    if source is not None:
        return read(source, source_label, columns, shared_settings=target is not None)
    return simulate_table(seed=seed) if target is None else (Table.empty(), Labels.none(0))


def read_partly_labelled_target(
    target: Path | None,
    source: Path | None,
    target_label: str | None,
    labels_per_class: list[int] | None,
    seed: int,
    **columns: Any,
) -> tuple[Table, Labels, Labels]:
    """The target, its verdicts and its truth. Its labels are verdicts, unless only some are to be drawn."""
    from crosshunt.simulate.tables import simulate_table

    if labels_per_class and len(labels_per_class) > 1:
        raise UserError("labels_per_class takes one number here. The job mmd_study takes several.")
    if target is not None:
        table, labels = read(
            target, target_label, columns, need_label=False, shared_settings=source is not None
        )
    elif source is not None:
        raise UserError(
            "source was given without target. Give target=PATH, a table with a few labelled rows."
        )
    else:
        table, labels = simulate_table(seed=seed, sensor="target", attack_share=0.15)
        labels_per_class = labels_per_class or [SIMULATED_LABELS]
    verdicts = labels.draw(labels_per_class[0], seed) if labels_per_class else labels
    return table, verdicts, labels.only(~verdicts.known)


def read_table_to_score(
    target: Path | None, target_label: str | None, model: str, seed: int, **columns: Any
) -> tuple[Table, Labels]:
    """The target and its truth, which may be empty."""
    from crosshunt.simulate.tables import simulate_table

    if target is None:
        sensor, share = ("target", 0.15) if model == "mmd" else ("source", 0.3)
        return simulate_table(seed=seed + 1, sensor=sensor, attack_share=share)
    return read(target, target_label, columns, need_label=False, shared_settings=True)


def read_study_tables(
    source: Path | None, tasks: list[str] | None, seed: int
) -> dict[str, tuple[Table, Labels]]:
    """The data sets that the tasks need, by name."""
    from crosshunt.evaluation.mmd_tasks import TASKS, choose_tasks, read_data_sets
    from crosshunt.simulate.tables import simulate_table

    if source is not None:
        return read_data_sets(source, choose_tasks(tasks, TASKS))
    return {
        "source": simulate_table(seed=seed),
        "target": simulate_table(seed=seed, sensor="target", attack_share=0.15),
    }


def study_stage() -> Pipeline:
    return Pipeline(
        [Node(read_study_tables, named("source", "tasks", "seed"), "source", name="read_data_sets")]
    )


def source_stage(*, with_target: bool) -> Pipeline:
    """Gives `source` and `source_labels`. The job's parameters include `Source` and `SourceColumns`."""
    inputs = named("source", "source_label", "seed", *COLUMNS, *["target"] * with_target)
    return Pipeline([Node(read_source, inputs, ["source", "source_labels"], name="read_source")])


def partly_labelled_target_stage() -> Pipeline:
    inputs = named("target", "source", "target_label", "labels_per_class", "seed", *COLUMNS)
    return Pipeline(
        [Node(read_partly_labelled_target, inputs, ["target", "verdicts", "truth"], name="read_target")]
    )


def scoring_stage() -> Pipeline:
    inputs = named("target", "target_label", "model", "seed", *COLUMNS)
    return Pipeline([Node(read_table_to_score, inputs, ["target", "truth"], name="read_target")])
