"""Nodes that train or load the flow detector, and score with it."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import RUNNER, Running, parameters

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import Adaptation, FlowDetector, Preset
    from crosshunt.detectors.flows.partitioned import PartitionedContacts
    from crosshunt.explain.flow_partitions import PartitionedScores
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.readers.flows.spilt import SpiltFlows
    from crosshunt.records.flows import Flows


def train_detector(
    flows: SpiltFlows,
    source: Contacts | None,
    labels: pl.DataFrame | None,
    target: PartitionedContacts,
    shots: pl.DataFrame | None,
    preset: Preset,
    adaptation: Adaptation,
    seed: int,
) -> FlowDetector:
    """Fit on whatever labels there are: the source's, the target's shots, both or neither."""
    from crosshunt.detectors.flows.detector import FlowDetector

    contacts = None if shots is None else target.part()[0]
    detector = FlowDetector(preset, adaptation, seed, flows.simulated).fit(source, labels, contacts, shots)
    detector.window_seconds_ = target.window_seconds
    return detector


def load_detector(target: Path | None, data_dir: Path, model_path: Path | None) -> FlowDetector:
    """The bundle at `model_path`, or else `flow_transfer`'s newest."""
    from crosshunt.datasets.bundles import choose_model
    from crosshunt.detectors.flows.detector import FlowDetector

    return FlowDetector.load(
        choose_model("flow_transfer", data_dir, model_path, simulated_target=target is None)
    )


def score_contacts(
    detector: FlowDetector,
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    trained_on: np.ndarray,
    verdicts: pl.DataFrame,
    allow_list: Path | None,
    intel: Path | None,
    **running: Unpack[Running],
) -> tuple[PartitionedScores, pl.DataFrame, pl.DataFrame, Path]:
    """The contacts' scores, and from them the alerts, the leads and a file of every flow's score."""
    from crosshunt.explain.flow_partitions import Scoring, score_partitions
    from crosshunt.partitions.runner import open_runner

    scoring = Scoring.with_lists(detector, intel, allow_list, verdicts, trained_on)
    with open_runner(**running) as runner:
        flow_scores = runner.scratch / "flow_scores.parquet"
        scores = score_partitions(flows, contacts, scoring, runner, flow_scores).kept(runner)
        return scores, scores.findings.alerts, scores.findings.leads, runner.keep(flow_scores)


def take_excerpt(
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    scores: PartitionedScores,
    peers: Collection[str] | None = None,
    **running: Unpack[Running],
) -> tuple[Flows, Contacts, FlowFindings]:
    """What the page shows of the flows. `peers` are addresses whose traffic is wanted too."""
    from crosshunt.explain.flow_partitions import excerpt
    from crosshunt.partitions.runner import open_runner

    with open_runner(**running) as runner:
        return excerpt(flows, contacts, scores, runner, peers)


def training() -> Pipeline:
    inputs = ["target_flows", "source_contacts", "source_labels", "target_partitions", "shot_labels"]
    inputs += parameters("preset", "adaptation", "seed").values()
    return Pipeline([Node(train_detector, inputs, "model", name="train_detector")])


def loading() -> Pipeline:
    inputs = parameters("target", "data_dir", "model_path")
    return Pipeline([Node(load_detector, inputs, "detector", name="load_detector")])


def scoring(detector: str) -> Pipeline:
    """`detector` names the dataset that holds it."""
    stored = {"flows": "target_flows", "contacts": "target_partitions"} | RUNNER
    inputs = {"detector": detector, "trained_on": "trained_on", "verdicts": "flow_verdicts"}
    inputs |= stored | parameters("allow_list", "intel")
    shown = ["target", "target_contacts", "findings"]
    return Pipeline(
        [
            Node(
                score_contacts,
                inputs,
                ["scored_partitions", "alerts", "leads", "flow_scores"],
                name="score_contacts",
            ),
            Node(take_excerpt, stored | {"scores": "scored_partitions"}, shown, name="take_excerpt"),
        ]
    )
