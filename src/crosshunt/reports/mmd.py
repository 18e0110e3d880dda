"""The report of `mmd_transfer`."""

import pandas as pd

from crosshunt.detectors.label_next import UNSURE
from crosshunt.detectors.table_transfer.estimator import TableTransfer
from crosshunt.detectors.table_transfer.model import TableModel
from crosshunt.evaluation.tables import Evaluation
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

USES = {
    "none": "The source did not make the held-out labels likely enough, so it is not used.",
    "mmd": "The source is used to align the networks, by MMD.",
    "attacks": "The source is used: rows that look like its attacks score higher.",
    "attacks and benign rows": "The source is used: rows score higher if they look like its attacks, or if "
    "its benign rows do not explain them.",
    "mostly benign rows": "The source is used: above all, rows score higher if its benign rows do not "
    "explain them.",
}


def transfer_report(
    source: Rows | None,
    target: Rows,
    verdicts: Labels,
    model: TableModel,
    predictions: pd.DataFrame,
    to_label: pd.DataFrame,
    evaluation: Evaluation,
) -> Report:
    benign, attacks = ((verdicts.attack == side).sum() for side in (0, 1))
    learnt = f"It learnt from {attacks:,} labelled attacks and {benign:,} labelled benign rows of the target."
    sections = [predictions_section(predictions, target, model.threshold_), *accuracy_sections(evaluation)]
    if len(to_label):
        unsure = to_label["score"].between(UNSURE, 1 - UNSURE)
        advice = "Each row is typical of a group of the rows that the model is least sure of. "
        if not unsure.all():
            advice += (
                f"Few rows are in doubt: {(~unsure).sum()} of these score below {UNSURE} or above "
                f"{1 - UNSURE}, so their labels will mostly confirm the model. "
            )
        advice += "Fill in the labels and run again."
        sections.insert(1, Section("Label these next", [advice, Table(with_cells(to_label, target))]))
    if isinstance(model, TableTransfer):
        fit = model.calibration_
        calibration = (
            f"It estimates that {fit.share:.1%} of the unlabelled rows are attacks (90% interval "
            f"{fit.share_interval[0]:.1%} to {fit.share_interval[1]:.1%}), supposing that the labelled rows "
            "are typical of their classes. A score is the chance of an attack; "
            f"from {fit.threshold:.2f} up, a row is predicted as one."
        )
        sections.append(
            Section(
                "The model", [f"{learnt} {calibration}", *([] if source is None else _source_blocks(model))]
            )
        )
    else:
        sections.append(
            Section(
                "The model",
                [f"{learnt} It is the paper's network, with a threshold of 0.5 and no calibration."],
            )
        )
    sections.append(
        columns_section({"Target": target} if source is None else {"Source": source, "Target": target})
    )
    notices = (
        [] if source is not None else ["No source was given, so the model learnt from the target alone."]
    )
    return Report(
        "Transfer between tables", flagged(predictions, evaluation), sections, notices, target.simulated
    )


def _source_blocks(model: TableTransfer) -> list[Block]:
    uses = model.source_uses_
    verdict = USES[uses.loc[uses["chosen"], "use"].iloc[0]]
    pairs = pd.DataFrame(
        [(theirs, ours) for ours, (theirs, _) in model.shared_columns_.items()], columns=["source", "target"]
    )
    return [
        verdict,
        Table(
            uses.drop(columns=["mmd", "shared_columns"]),
            "Evidence is the log likelihood that a use adds to the held-out labels. It must "
            "pass what is needed",
        ),
        Table(pairs, "Columns taken to mean the same")
        if len(pairs)
        else "No columns are known to mean the same. Pair some with same_columns.THEIRS=YOURS.",
    ]
