"""Nodes that train or load the flow detector."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import parameters


def train_detector(flows: Any, source: Any, labels: Any, target: Any, verdicts: Any, **settings: Any) -> Any:
    """Fit on whatever labels there are: the source's, the target's shots, both or neither."""
    from crosshunt.detectors.flows.detector import FlowDetector

    detector = FlowDetector(**settings, simulated=flows.simulated)
    return detector.fit(source or None, labels if source else None, target, verdicts)


def load_detector(target: Path | None, data_dir: Path, model_path: Path | None) -> Any:
    """The bundle at `model_path`, or else `flow_transfer`'s newest."""
    from crosshunt.datasets.bundles import choose_model
    from crosshunt.detectors.flows.detector import FlowDetector

    return FlowDetector.load(
        choose_model("flow_transfer", data_dir, model_path, simulated_target=target is None)
    )


def training() -> Pipeline:
    inputs = {"flows": "target", "source": "source_contacts", "labels": "source_labels"}
    inputs |= {
        "target": "target_contacts",
        "verdicts": "verdicts",
        **parameters("preset", "adaptation", "seed"),
    }
    return Pipeline([Node(train_detector, inputs, "model", name="train_detector")])


def loading() -> Pipeline:
    inputs = parameters("target", "data_dir", "model_path")
    return Pipeline([Node(load_detector, inputs, "detector", name="load_detector")])
