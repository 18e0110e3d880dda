"""Make a prior from the labelled logs of several labs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.hosts import RULE_CACHE

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.prior.model import Prior
    from crosshunt.records.behaviours import Lab


def train_prior(
    labs: list[Lab], rules: Path | None, data_dir: Path, seed: int
) -> tuple[Prior, pl.DataFrame, dict[str, Any]]:
    """The prior, what it finds with labs left out, and both in figures."""
    from crosshunt.detectors.ranker.pretraining import Pretraining
    from crosshunt.rules.loading import load_rules

    given = [rule for rule in load_rules(rules, data_dir / RULE_CACHE) if not rule.builtin]
    prior, found = Pretraining(labs, given, seed).prior()
    metrics = {**prior.trained_on, "fusion": prior.fusion, "labs_left_out": found.to_dicts()}
    return prior, found, metrics | {"found": found["found"].mean()}


def stage() -> Pipeline:
    """`model`, `evaluation` and `metrics`."""
    inputs = ["source", "params:rules", "params:data_dir", "params:seed"]
    return Pipeline([Node(train_prior, inputs, ["model", "evaluation", "metrics"], name="train_prior")])
