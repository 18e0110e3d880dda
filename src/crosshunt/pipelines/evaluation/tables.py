"""Nodes that measure predictions for a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.tables import named
from crosshunt.pipelines.training.tables import NETWORK, Network, network_settings

if TYPE_CHECKING:
    import pandas as pd

    from crosshunt.evaluation.mmd_study.study import MmdResults
    from crosshunt.evaluation.mmd_study.tasks import DataSets
    from crosshunt.evaluation.tables import Evaluation
    from crosshunt.networks.devices import Device
    from crosshunt.records.table import Labels


def measure(predictions: pd.DataFrame, truth: Labels) -> tuple[Evaluation, dict[str, float]]:
    from crosshunt.evaluation import tables

    evaluation = tables.measure(predictions, truth)
    return evaluation, evaluation.get("metrics", {})


def run_study(
    data_sets: DataSets,
    tasks: list[str] | None,
    labels_per_class: list[int] | None,
    mmd_methods: list[str] | None,
    seeds: int | None,
    seed: int,
    device: Device,
    **network: Unpack[Network],
) -> tuple[MmdResults, pd.DataFrame, dict[str, float]]:
    from crosshunt.evaluation.mmd_study import study as mmd_study
    from crosshunt.evaluation.mmd_study import tasks as mmd_tasks

    simulated = "source" in data_sets
    study = mmd_study.run_study(
        data_sets,
        mmd_tasks.choose_tasks(tasks, mmd_tasks.SIMULATED_TASKS if simulated else mmd_tasks.TASKS),
        labels_per_class or mmd_study.LABEL_COUNTS[: 3 if simulated else None],
        range(seed, seed + (seeds or 1)),
        mmd_methods,
        device,
        **network_settings(network),
    )
    if study.results["f1"].isna().all():
        raise UserError(f"No task could run: {study.results['skipped_reason'][0]}. Lower labels_per_class.")
    first = study.summary().iloc[0]
    return study, study.results, {name: float(first[name]) for name in ("labels", *mmd_study.METRICS)}


def study_stage() -> Pipeline:
    inputs = named(
        "tasks", "labels_per_class", "mmd_methods", "seeds", "seed", "device", *NETWORK, data_sets="source"
    )
    return Pipeline([Node(run_study, inputs, ["evaluation", "results", "metrics"], name="run_study")])


def stage() -> Pipeline:
    """Gives `evaluation` and `metrics` from `predictions` and `truth`."""
    return Pipeline([Node(measure, ["predictions", "truth"], ["evaluation", "metrics"], name="measure")])
