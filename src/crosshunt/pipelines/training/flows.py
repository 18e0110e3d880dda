"""Nodes that train or load the flow detector, and score with it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import parameters

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import Adaptation, FlowDetector, Preset
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.records.flows import Flows


def train_detector(
    flows: Flows,
    source: Contacts | None,
    labels: pl.DataFrame | None,
    target: Contacts,
    shots: pl.DataFrame,
    preset: Preset,
    adaptation: Adaptation,
    seed: int,
) -> FlowDetector:
    """Fit on whatever labels there are: the source's, the target's shots, both or neither."""
    from crosshunt.detectors.flows.detector import FlowDetector

    return FlowDetector(preset, adaptation, seed, flows.simulated).fit(source, labels, target, shots)


def load_detector(target: Path | None, data_dir: Path, model_path: Path | None) -> FlowDetector:
    """The bundle at `model_path`, or else `flow_transfer`'s newest."""
    from crosshunt.datasets.bundles import choose_model
    from crosshunt.detectors.flows.detector import FlowDetector

    return FlowDetector.load(
        choose_model("flow_transfer", data_dir, model_path, simulated_target=target is None)
    )


def score_contacts(
    detector: FlowDetector,
    flows: Flows,
    contacts: Contacts,
    trained_on: np.ndarray,
    verdicts: pl.DataFrame,
    allow_list: Path | None,
    intel: Path | None,
) -> tuple[FlowFindings, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The findings, and from them the alerts, the leads and every flow's score."""
    from crosshunt.explain.flows import find_incidents
    from crosshunt.readers.flows.allow_list import read_allow_list
    from crosshunt.readers.intel import read_intel

    rules = read_allow_list(allow_list) if allow_list else []
    scores = detector.score(contacts, read_intel(intel) if intel else None)
    findings = find_incidents(contacts, scores, rules, verdicts)
    return findings, findings.alerts, findings.leads, findings.flow_scores(flows, contacts, trained_on)


def training() -> Pipeline:
    inputs = ["target", "source_contacts", "source_labels", "target_contacts", "shot_labels"]
    inputs += parameters("preset", "adaptation", "seed").values()
    return Pipeline([Node(train_detector, inputs, "model", name="train_detector")])


def loading() -> Pipeline:
    inputs = parameters("target", "data_dir", "model_path")
    return Pipeline([Node(load_detector, inputs, "detector", name="load_detector")])


def scoring(detector: str) -> Pipeline:
    """`detector` names the dataset that holds it."""
    inputs = [detector, "target", "target_contacts", "trained_on", "flow_verdicts"]
    inputs += parameters("allow_list", "intel").values()
    outputs = ["findings", "alerts", "leads", "flow_scores"]
    return Pipeline([Node(score_contacts, inputs, outputs, name="score_contacts")])
