"""Run the protocol study's grid, and test its results."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.evaluation.protocols.study import StudyResults
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.simulate.synthetic import Augment

PARAMETERS = (
    *("data_dir", "detectors", "views", "scenarios", "seeds", "ablation", "workers"),
    *("seed", "preset", "device", "augment"),
)


def run_grid(
    source: dict[str, Behaviours],
    source_labels: dict[str, pl.DataFrame],
    target: dict[str, Behaviours],
    truth: dict[str, pl.DataFrame],
    *,
    data_dir: Path,
    seed: int,
    preset: str,
    device: str,
    augment: Augment | None,
    detectors: list[str] | None,
    views: list[str] | None,
    scenarios: list[int],
    seeds: int | None,
    ablation: bool,
    workers: int | None,
) -> StudyResults:
    from crosshunt.evaluation.protocols.study import Study
    from crosshunt.evaluation.protocols.trials import Setup

    if any(host.simulated for host in source.values()):
        views = views or ["all"]  # a demonstration should be quick
    # The networks are tiny, and every worker would hold its own share of a GPU's memory.
    setup = Setup(seed, preset, "cuda" if device == "cuda" else "cpu", augment)
    study = Study(detectors or Study.detectors, views, scenarios, seeds or 1, ablation, setup, workers)
    return study.run(source, source_labels, target, truth, data_dir / "07_model_output/protocol_study/cells")


def compute_statistics(
    findings: StudyResults,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, dict[str, Any]]:
    from crosshunt.evaluation.protocols.significance import best_detector, significance, summary

    tests = significance(findings.results)
    return tests, tests, summary(findings.results), best_detector(findings.results)


def stage() -> Pipeline:
    """`findings`, and from them `evaluation` (the tests), `significance`, `summary` and `metrics`."""
    inputs = {name: name for name in ("source", "source_labels", "target", "truth")}
    outputs = ["evaluation", "significance", "summary", "metrics"]
    return Pipeline(
        [
            Node(
                run_grid,
                inputs | {name: f"params:{name}" for name in PARAMETERS},
                "findings",
                name="run_grid",
            ),
            Node(compute_statistics, "findings", outputs, name="compute_statistics"),
        ]
    )
