"""Nodes that read tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError, suggest

if TYPE_CHECKING:
    from crosshunt.detectors.table_transfer.mmd import TableModel
    from crosshunt.records.table import Labels, Table

_NAMING = {"keep_columns": "keep", "drop_columns": "drop", "category_columns": "categories"}
SOURCE_COLUMNS, TARGET_COLUMNS = (
    ("label", "benign", f"{side}_label", f"{side}_benign", "decimal_mark", *_NAMING)
    for side in ("source", "target")
)
SIMULATED_LABELS = 10  # a class


def named(*parameters: str, **datasets: str) -> dict[str, str]:
    """A node's inputs, by the names of its arguments."""
    return {name: f"params:{name}" for name in parameters} | datasets


def read(path: Path, side: str, columns: dict[str, Any], **options: Any) -> tuple[Table, Labels]:
    """Read the `source` or the `target`, as the parameters in its `COLUMNS` say."""
    from crosshunt.readers.tables import read_table

    label, benign = (columns[f"{side}_{name}"] or columns[name] for name in ("label", "benign"))
    options |= {argument: columns[name] or () for name, argument in _NAMING.items()}
    need_label = side == "source" or bool(columns["target_label"])
    return read_table(
        path, label, benign, need_label=need_label, decimal_mark=columns["decimal_mark"], **options
    )


def check_named_columns(columns: dict[str, Any], *tables: Table) -> None:
    """A setting for two tables may name a column that one lacks, but not one that both do."""
    from crosshunt.records.table import find_column

    present = [name for table in tables for name in (*table.features, *table.left_out)]
    labels = [columns["label"], columns["target_label"], "label"]
    for setting in _NAMING:
        for name in columns[setting] or ():
            if not find_column(name, [*present, *filter(None, labels)]):
                raise UserError(f"{setting}: neither table has a column '{name}'. {suggest(name, present)}")


def read_source(
    source: Path | None, seed: int, target: Path | None = None, **columns: Any
) -> tuple[Table, Labels]:
    """The labelled table: simulated if no path at all was given, and empty if only the target was."""
    from crosshunt.records.table import Labels, Table
    from crosshunt.simulate.tables import simulate_table

    if source is not None:
        return read(source, "source", columns, shared_settings=target is not None)
    return simulate_table(seed=seed) if target is None else (Table.empty(), Labels.none(0))


def read_partly_labelled_target(
    target: Path | None, source: Table, labels_per_class: list[int] | None, seed: int, **columns: Any
) -> tuple[Table, Labels, Labels]:
    """The target, its verdicts and its truth. Its labels are verdicts, unless only some are to be drawn."""
    from crosshunt.simulate.tables import simulate_table

    if labels_per_class and len(labels_per_class) > 1:
        raise UserError("labels_per_class takes one number here. The job mmd_study takes several.")
    if target is not None:
        table, labels = read(target, "target", columns, shared_settings=len(source) > 0)
        if len(source):
            check_named_columns(columns, source, table)
    elif not source.simulated:
        raise UserError(
            "source was given without target. Give target=PATH, a table with a few labelled rows."
        )
    else:
        table, labels = simulate_table(seed=seed, sensor="target", attack_share=0.15)
        labels_per_class = labels_per_class or [SIMULATED_LABELS]
    verdicts = labels.draw(labels_per_class[0], seed) if labels_per_class else labels
    return table, verdicts, labels.only(~verdicts.known)


def read_table_to_score(
    classifier: TableModel, target: Path | None, model: str, seed: int, **columns: Any
) -> tuple[Table, Labels]:
    """The target and its truth, which may be empty. Both are read as the model's own table was."""
    from crosshunt.simulate.tables import simulate_table

    if target is None:
        sensor, share = ("target", 0.15) if model == "mmd" else ("source", 0.3)
        return simulate_table(seed=seed + 1, sensor=sensor, attack_share=share)
    label, benign = classifier.labelling
    columns |= {"label": columns["label"] or label, "benign": columns["benign"] or benign}
    return read(target, "target", columns, kinds=classifier.kinds_, shared_settings=True)


def read_study_tables(
    source: Path | None, tasks: list[str] | None, seed: int
) -> dict[str, tuple[Table, Labels]]:
    """The data sets that the tasks need, by name."""
    from crosshunt.evaluation.mmd_study.tasks import TASKS, choose_tasks, read_data_sets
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
    inputs = named("source", "seed", *SOURCE_COLUMNS, *["target"] * with_target)
    return Pipeline([Node(read_source, inputs, ["source", "source_labels"], name="read_source")])


def partly_labelled_target_stage() -> Pipeline:
    inputs = named("target", "labels_per_class", "seed", *TARGET_COLUMNS, source="source")
    return Pipeline(
        [Node(read_partly_labelled_target, inputs, ["target", "verdicts", "truth"], name="read_target")]
    )


def scoring_stage() -> Pipeline:
    inputs = named("target", "model", "seed", *TARGET_COLUMNS, classifier="classifier")
    return Pipeline([Node(read_table_to_score, inputs, ["target", "truth"], name="read_target")])
