"""Nodes that score flows, and measure the scores against the truth."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from kedro.pipeline import Node, Pipeline


def score_contacts(detector: Any, flows: Any, contacts: Any, trained_on: Any, allow_list: Path | None) -> Any:
    """The findings, and from them the alerts, the leads and every flow's score."""
    from crosshunt.explain.flows import find_incidents
    from crosshunt.readers.flows.allow_list import read_allow_list

    rules = read_allow_list(allow_list) if allow_list else []
    findings = find_incidents(contacts, detector.score(contacts), rules)
    return findings, findings.alerts, findings.leads, findings.flow_scores(flows, contacts, trained_on)


def measure_scores(flows: Any, contacts: Any, flow_scores: Any, truth: Any) -> tuple[Any, Any]:
    """The only node that sees the truth."""
    from crosshunt.evaluation.flows import measure

    metrics = measure(flows, flow_scores, truth, contacts.window_seconds)
    return metrics, metrics


def scoring(detector: str) -> Pipeline:
    """`detector` names the dataset that holds it."""
    scored = [detector, "target", "target_contacts", "trained_on", "params:allow_list"]
    measured = ["target", "target_contacts", "flow_scores", "truth"]
    return Pipeline(
        [
            Node(
                score_contacts, scored, ["findings", "alerts", "leads", "flow_scores"], name="score_contacts"
            ),
            Node(measure_scores, measured, ["metrics", "evaluation"], name="measure_scores"),
        ]
    )
