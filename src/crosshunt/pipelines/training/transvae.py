"""Nodes that train DF-TransVAE and predict with it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.tables import named
from crosshunt.pipelines.table_parameters import Preset
from crosshunt.pipelines.training.tables import score

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from crosshunt.detectors.transvae import TransVAEClassifier
    from crosshunt.networks.devices import Device
    from crosshunt.records.table import Labels, Table


def train(
    source: Table,
    target: Table | None,
    selection: list[str],
    training: Labels,
    validation: Labels,
    transvae: dict[str, Any],
    explain: str,
    data_dir: Path,
    preset: Preset,
    seed: int,
    device: Device,
) -> TransVAEClassifier:
    from crosshunt.detectors.transvae import TransVAEClassifier
    from crosshunt.records.encoding import take_columns

    if target is not None:
        try:  # before the training, which may be long
            take_columns(target.all_columns, selection)
        except UserError as error:
            raise UserError(f"{target.origin}: {error}") from error
    rows, held = (
        (source.features.loc[own.known, selection], own.attack[own.known]) for own in (training, validation)
    )
    explained = None if explain == "all" else int(explain)
    model = TransVAEClassifier(preset, seed, device, explained, source.simulated, **transvae)
    model.labelling = training.column, training.benign
    return model.fit(*rows, held, checkpoints=data_dir / "05_model_input" / "transvae" / "checkpoints")


def predict(
    model: TransVAEClassifier, source: Table, target: Table | None, rows: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The job's predictions, and those for the source's test rows. With no target, they are the same."""
    test = model.predictions(source.features.iloc[rows]).assign(record=rows, trained_on=False)
    return test if target is None else score(model, target), test


def stage() -> Pipeline:
    tables = {name: name for name in ("source", "target", "selection")}
    labels = {"training": "training_labels", "validation": "validation_labels"}
    inputs = named("transvae", "explain", "data_dir", "preset", "seed", "device", **tables, **labels)
    return Pipeline(
        [
            Node(train, inputs, "model", name="train"),
            Node(
                predict,
                ["model", "source", "target", "test_rows"],
                ["predictions", "test_predictions"],
                name="predict",
            ),
        ]
    )
