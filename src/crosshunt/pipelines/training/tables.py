"""Nodes that fit a model of a table, or open a saved one, and predict with it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.tables import named

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.records.table import Table

TRAINING_JOBS = {"mmd": "mmd_transfer", "transvae": "transvae"}


def score(target: Table, model: str, model_path: Path | None, data_dir: Path) -> tuple[pd.DataFrame, bool]:
    """Predictions of the saved model, and whether it was trained on simulated data."""
    from crosshunt.bundle import load_bundle
    from crosshunt.datasets.bundles import choose_model

    path = choose_model(TRAINING_JOBS[model], data_dir, model_path, simulated_target=target.simulated)
    saved = load_bundle(path)
    if not hasattr(saved, "predictions"):
        raise UserError(f"{path}: not a model of a table. Give one that mmd_transfer or transvae saved.")
    if target.simulated and not saved.simulated:
        raise UserError(f"{path} was trained on your own data. Give the table to score with target=PATH.")
    try:
        return saved.predictions(target.all_columns), saved.simulated
    except UserError as error:
        raise UserError(f"{target.origin}: {error}") from error


def scoring_stage() -> Pipeline:
    inputs = named("model", "model_path", "data_dir", target="target")
    return Pipeline([Node(score, inputs, ["predictions", "simulated_model"], name="score")])
