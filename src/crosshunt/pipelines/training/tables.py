"""Nodes that fit a model of a table, or open a saved one, and predict with it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.tables import named

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.detectors.table_transfer.model import Activation, Size, TableModel
    from crosshunt.detectors.transvae import TransVAEClassifier
    from crosshunt.networks.devices import Device
    from crosshunt.records.table import Labels, Table

    SavedModel = TableModel | TransVAEClassifier

TRAINING_JOBS = {"mmd": "mmd_transfer", "transvae": "transvae"}
NETWORK = ("mmd_architecture", "activation", "alpha")


class Network(TypedDict):
    """None is the preset's."""

    mmd_architecture: Size | None
    activation: Activation | None
    alpha: float | None


def network_settings(parameters: Network) -> dict[str, Any]:
    """Those of NETWORK that were given, by the estimators' names."""
    return {name.removeprefix("mmd_"): value for name, value in parameters.items() if value is not None}


def fit(
    target: Table,
    verdicts: Labels,
    source: Table | None,
    source_labels: Labels | None,
    selection: list[str],
    preset: str,
    same_columns: dict[str, str],
    seed: int,
    device: Device,
    **network: Unpack[Network],
) -> TableModel:
    verdicts.of_both_classes("target")  # before the slow imports
    settings: dict[str, Any] = network_settings(network) | {"seed": seed, "device": device}
    if preset == "paper":
        from crosshunt.detectors.table_transfer.mmd import PaperTransfer

        model: PaperTransfer | TableTransfer = PaperTransfer(**settings)
    else:
        from crosshunt.detectors.table_transfer import TableTransfer

        model = TableTransfer(same_columns=same_columns, **settings)
    model.labelling = verdicts.column, verdicts.benign
    return model.fit(target, verdicts, None if source is None else source.keep(selection), source_labels)


def predict(
    model: TableModel, target: Table, verdicts: Labels, label_next: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predictions for every row, and the rows to label next."""
    from crosshunt.detectors.label_next import rows_to_label

    predictions = model.predictions(target.features).assign(
        trained_on=model.trained_on(target.features, verdicts.known)
    )
    return predictions, rows_to_label(
        target.features, predictions["score"].to_numpy(), ~verdicts.known, label_next, seed
    )


def load_model(target: Path | None, model: str, model_path: Path | None, data_dir: Path) -> SavedModel:
    """The bundle at `model_path`, or else the newest of the job that `model` names."""
    from crosshunt.bundle import load_bundle
    from crosshunt.datasets.bundles import choose_model

    path = choose_model(TRAINING_JOBS[model], data_dir, model_path, simulated_target=target is None)
    saved = load_bundle(path)
    if not hasattr(saved, "predictions"):
        raise UserError(f"{path}: not a model of a table. Give one that mmd_transfer or transvae saved.")
    if target is None and not saved.simulated:
        raise UserError(f"{path} was trained on your own data. Give the table to score with target=PATH.")
    return saved


def score(saved: SavedModel, target: Table) -> pd.DataFrame:
    """Predictions for every row, and whether the model was `trained_on` it."""
    try:
        frame = target.all_columns
        return saved.predictions(frame).assign(trained_on=saved.trained_on(frame))
    except UserError as error:
        raise UserError(f"{target.origin}: {error}") from error


def transfer_stage() -> Pipeline:
    data = {name: name for name in ("target", "verdicts", "source", "source_labels", "selection")}
    predicting = named("label_next", "seed", model="model", target="target", verdicts="verdicts")
    return Pipeline(
        [
            Node(
                fit,
                named("preset", "same_columns", "seed", "device", *NETWORK, **data),
                "model",
                name="train",
            ),
            Node(predict, predicting, ["predictions", "to_label"], name="predict"),
        ]
    )


def scoring_stage() -> Pipeline:
    choosing = named("target", "model", "model_path", "data_dir")
    return Pipeline(
        [
            Node(load_model, choosing, "classifier", name="load_model"),
            Node(score, ["classifier", "target"], "predictions", name="score"),
        ]
    )
