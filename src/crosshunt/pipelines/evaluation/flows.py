"""The node that measures flows' scores against the truth."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.records.flows import Flows


def measure_scores(
    flows: Flows, contacts: Contacts, flow_scores: pl.DataFrame, truth: pl.DataFrame
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The only node that sees the truth."""
    from crosshunt.evaluation.flows import measure

    metrics = measure(flows, flow_scores, truth, contacts.window_seconds)
    return metrics, metrics


def measuring() -> Pipeline:
    inputs = ["target", "target_contacts", "flow_scores", "truth"]
    return Pipeline([Node(measure_scores, inputs, ["metrics", "evaluation"], name="measure_scores")])
