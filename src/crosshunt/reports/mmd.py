"""The reports of `mmd_transfer` and `mmd_study`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from crosshunt.detectors.table_transfer.estimator import DOUBT, TableTransfer
from crosshunt.detectors.table_transfer.mmd import TableModel
from crosshunt.records.table import Labels
from crosshunt.records.table import Table as Rows
from crosshunt.reports.frame import Block, Report, Section, Table
from crosshunt.reports.tables import (
    accuracy_sections,
    columns_section,
    flagged,
    predictions_section,
    with_cells,
)


def transfer_report(
    source: Rows,
    target: Rows,
    verdicts: Labels,
    model: TableModel,
    predictions: pd.DataFrame,
    to_label: pd.DataFrame,
    evaluation: Mapping[str, Any],
) -> Report:
    benign, attacks = ((verdicts.attack == side).sum() for side in (0, 1))
    learnt = f"It learnt from {attacks:,} labelled attacks and {benign:,} labelled benign rows of the target."
    sections = [predictions_section(predictions, target), *accuracy_sections(evaluation)]
    if len(to_label):
        advice = (
            "Each of these rows is typical of a group that the model is unsure of. "
            "Fill in their labels and run again."
        )
        sections.insert(1, Section("Label these next", [advice, Table(with_cells(to_label, target))]))
    if isinstance(model, TableTransfer):
        fit = model.calibration_
        calibration = (
            f"It estimates that {fit.share:.1%} of the unlabelled rows are attacks (90% interval "
            f"{fit.share_interval[0]:.1%} to {fit.share_interval[1]:.1%}), supposing that "
            "the labelled rows are "
            f"typical of their classes. A score is the chance of an attack; "
            f"from {fit.threshold:.2f} up, a row is predicted as one."
        )
        sections.append(Section("The model", [f"{learnt} {calibration}", *_source_blocks(model, source)]))
    else:
        sections.append(
            Section(
                "The model",
                [f"{learnt} It is the paper's network, with a threshold of 0.5 and no calibration."],
            )
        )
    sections.append(
        columns_section({"Source": source, "Target": target} if len(source) else {"Target": target})
    )
    notices = [] if len(source) else ["No source was given, so the model learnt from the target alone."]
    return Report(
        "Transfer between tables", flagged(predictions, evaluation), sections, notices, target.simulated
    )


def _source_blocks(model: TableTransfer, source: Rows) -> list[Block]:
    if not len(source):
        return []
    chosen = model.source_uses_[model.source_uses_["chosen"]].iloc[0]
    uses = ["MMD alignment"] * bool(chosen["mmd"]) + ["the columns that both tables have"] * bool(
        chosen["shared_columns"]
    )
    verdict = (
        f"The source is used through {' and '.join(uses)}."
        if uses
        else "The source did not make the held-out labels more likely, so it is not used."
    )
    pairs = pd.DataFrame(
        [(theirs, ours) for ours, (theirs, _) in model.shared_columns_.items()], columns=["source", "target"]
    )
    return [
        verdict,
        Table(model.source_uses_, f"Evidence is the log likelihood gained; each use must add {DOUBT:g}"),
        Table(pairs, "Columns taken to mean the same")
        if len(pairs)
        else "No columns are known to mean the same. Pair some with same_columns.THEIRS=YOURS.",
    ]
