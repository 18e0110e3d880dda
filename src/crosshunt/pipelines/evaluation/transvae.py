"""Nodes that test DF-TransVAE, and that run its study."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import require
from crosshunt.pipelines.ingestion.tables import named

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from crosshunt.evaluation.tables import Evaluation
    from crosshunt.evaluation.transvae_study.study import Measured
    from crosshunt.records.table import Labels, Table

# The simulated table only shows what the study does.
SIMULATED_BUDGET = {"seeds": 2, "trials": 2, "widest": 32}
SIMULATED_SETTINGS = {"epochs": 4, "batch_size": 64}


def measure_test_rows(predictions: pd.DataFrame, test: Labels, source: Table, training: Labels) -> Evaluation:
    """The usual measures, and the share of test rows that are `repeated` among the training rows."""
    import pandas as pd

    from crosshunt.evaluation.tables import measure

    hashes = pd.util.hash_pandas_object(source.features, index=False)
    evaluation = measure(predictions, test)
    evaluation["repeated"] = float(hashes[test.known].isin(hashes[training.known]).mean())
    return evaluation


def run_study(
    data_sets: dict[str, tuple[Table, Labels]],
    parts: list[str],
    transvae: dict[str, Any],
    data_dir: Path,
    max_d_model: int | None,
    budget: Literal["quick", "full"] | None,
    seeds: int | None,
    trials: int | None,
    preset: str,
    seed: int,
    device: str,
) -> list[Measured]:
    from crosshunt.evaluation.transvae_study.study import TransVaeStudy, tasks_of

    if "umap" in parts:
        require("umap", "studies")  # now, and not after the training
    sizes: dict[str, Any] = {"seeds": seeds, "trials": trials, "widest": max_d_model}
    if any(table.simulated for table, _ in data_sets.values()):
        sizes = SIMULATED_BUDGET | {name: size for name, size in sizes.items() if size is not None}
        transvae = SIMULATED_SETTINGS | transvae
    folder = data_dir / "05_model_input" / "transvae_study"
    study = TransVaeStudy(
        folder, preset=preset, changes=transvae, seed=seed, budget=budget, device=device, **sizes
    )
    tasks = [task for name, labelled in data_sets.items() for task in tasks_of(name, *labelled, study.seed)]
    return study.run(tasks, parts)


def tabulate(
    found: list[Measured],
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, dict[str, float]]:
    """The result files. The metrics are DF-TransVAE's means on the first task."""
    from crosshunt.evaluation.transvae_study.study import results, summary, trial_table

    scores = found[0]["scores"]
    metrics = {
        name: sum(own[name] for own in scores) / len(scores) for name in ("f1", "macro_f1", "auc") if scores
    }
    return results(found), summary(found), trial_table(found), metrics


def draw_maps(found: list[Measured], parts: list[str], seed: int) -> dict[tuple[str, str], np.ndarray]:
    """The UMAP of each compared network's representation."""
    from crosshunt.evaluation.projection import project

    return {
        (each["task"], each["method"]): project(each["vectors"], "umap", seed)
        for each in found
        if "umap" in parts and "vectors" in each and each["part"] in {"model", "baselines"}
    }


def stage() -> Pipeline:
    inputs = ["test_predictions", "test_labels", "source", "training_labels"]
    return Pipeline([Node(measure_test_rows, inputs, "test_evaluation", name="measure_test_rows")])


def study_stage() -> Pipeline:
    settings = (
        "parts",
        "transvae",
        "data_dir",
        "max_d_model",
        "budget",
        "seeds",
        "trials",
        "preset",
        "seed",
        "device",
    )
    return Pipeline(
        [
            Node(run_study, named(*settings, data_sets="source"), "evaluation", name="run_study"),
            Node(tabulate, "evaluation", ["results", "summary", "trials", "metrics"], name="tabulate"),
            Node(draw_maps, ["evaluation", "params:parts", "params:seed"], "maps", name="draw_maps"),
        ]
    )
