"""Nodes that read tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError, suggest

if TYPE_CHECKING:
    from crosshunt.pipelines.training.tables import SavedModel
    from crosshunt.records.table import Kind, Labels, Table

_NAMING = ("keep_columns", "drop_columns", "category_columns")
SOURCE_COLUMNS, TARGET_COLUMNS = (
    ("label", "benign", f"{side}_label", f"{side}_benign", "decimal_mark", "encoding", "layouts", *_NAMING)
    for side in ("source", "target")
)
SIMULATED_LABELS = 10  # a class


class Columns(TypedDict, total=False):
    """The parameters that say how a table is read. A node gets those of its own side."""

    label: str | None
    benign: list[str] | None
    source_label: str | None
    source_benign: list[str] | None
    target_label: str | None
    target_benign: list[str] | None
    decimal_mark: Literal["point", "comma"] | None
    encoding: str | None
    layouts: Path | None
    keep_columns: list[str] | None
    drop_columns: list[str] | None
    category_columns: list[str] | None


def named(*parameters: str, **datasets: str) -> dict[str, str]:
    """A node's inputs, by the names of its arguments."""
    return {name: f"params:{name}" for name in parameters} | datasets


def read(
    path: Path,
    side: Literal["source", "target"],
    columns: Columns,
    *,
    shared_settings: bool,
    kinds: dict[str, Kind] | None = None,
) -> tuple[Table, Labels]:
    """Read the `source` or the `target`, as the parameters in its `COLUMNS` say."""
    from crosshunt.readers.tables import read_table

    if side == "source":
        label, benign = columns["source_label"], columns["source_benign"]
    else:
        label, benign = columns["target_label"], columns["target_benign"]
    return read_table(
        path,
        label or columns["label"],
        benign or columns["benign"],
        need_label=side == "source" or bool(label),
        decimal_mark=columns["decimal_mark"],
        keep=columns["keep_columns"] or (),
        drop=columns["drop_columns"] or (),
        categories=columns["category_columns"] or (),
        kinds=kinds,
        encoding=columns["encoding"],
        layouts=columns["layouts"],
        shared_settings=shared_settings,
    )


def check_named_columns(columns: Columns, *tables: Table) -> None:
    """A setting for two tables may name a column that one lacks, but not one that both do."""
    from crosshunt.records.table import find_column

    present = [name for table in tables for name in (*table.features, *table.left_out)]
    labels = [columns["label"], columns["target_label"], "label"]
    listed = columns["keep_columns"], columns["drop_columns"], columns["category_columns"]
    for setting, names in zip(_NAMING, listed, strict=True):
        for name in names or ():
            if not find_column(name, [*present, *filter(None, labels)]):
                raise UserError(f"{setting}: neither table has a column '{name}'. {suggest(name, present)}")


def read_source(
    source: Path | None, seed: int, target: Path | None = None, **columns: Unpack[Columns]
) -> tuple[Table, Labels] | tuple[None, None]:
    """The labelled table: simulated if no path at all was given, and None if only the target was."""
    from crosshunt.simulate.tables import simulate_table

    if source is not None:
        return read(source, "source", columns, shared_settings=target is not None)
    return simulate_table(seed=seed) if target is None else (None, None)


def read_partly_labelled_target(
    target: Path | None,
    source: Table | None,
    labels_per_class: list[int] | None,
    seed: int,
    **columns: Unpack[Columns],
) -> tuple[Table, Labels, Labels]:
    """The target, its verdicts and its truth. Its labels are verdicts, unless only some are to be drawn."""
    from crosshunt.simulate.tables import simulate_table

    if labels_per_class and len(labels_per_class) > 1:
        raise UserError("labels_per_class takes one number here. The job mmd_study takes several.")
    if target is not None:
        table, labels = read(target, "target", columns, shared_settings=source is not None)
        if source is not None:
            check_named_columns(columns, source, table)
    elif source is not None and not source.simulated:
        raise UserError(
            "source was given without target. Give target=PATH, a table with a few labelled rows."
        )
    else:
        table, labels = simulate_table(seed=seed, sensor="target", attack_share=0.15)
        labels_per_class = labels_per_class or [SIMULATED_LABELS]
    verdicts = labels.draw(labels_per_class[0], seed) if labels_per_class else labels
    return table, verdicts, labels.only(~verdicts.known)


def read_table_to_score(
    classifier: SavedModel, target: Path | None, model: str, seed: int, **columns: Unpack[Columns]
) -> tuple[Table, Labels]:
    """The target and its truth, which may be empty. Both are read as the model's own table was."""
    from crosshunt.simulate.tables import simulate_table

    if target is None:
        sensor, share = ("target", 0.15) if model == "mmd" else ("source", 0.3)
        return simulate_table(seed=seed + 1, sensor=sensor, attack_share=share)
    label, benign = classifier.labelling
    columns["label"], columns["benign"] = (
        columns["label"] or label,
        columns["benign"] or list(benign or ()) or None,
    )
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
