"""The node that measures flows' scores against the truth."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import RUNNER, Running

if TYPE_CHECKING:
    from crosshunt.detectors.flows.partitioned import PartitionedContacts
    from crosshunt.explain.flow_partitions import PartitionedScores
    from crosshunt.readers.flows.spilt import SpiltFlows, SpiltLabels


def measure_scores(
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    scores: PartitionedScores,
    truth: SpiltLabels,
    partition_rows: int,
    **running: Unpack[Running],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The only node that sees the truth."""
    from crosshunt.evaluation.flows import measure_partitions
    from crosshunt.partitions.runner import open_runner

    if not truth:
        return {}, {}
    with open_runner(**running) as runner:
        partitions = flows.partitions(partition_rows)
        metrics = measure_partitions(
            flows, truth, scores.of_sources, partitions, contacts.window_seconds, runner
        )
    return metrics, metrics


def measuring() -> Pipeline:
    inputs = {"flows": "target_flows", "contacts": "target_partitions", "scores": "scored_partitions"}
    inputs |= {"truth": "flow_truth", "partition_rows": "params:partition_rows"} | RUNNER
    return Pipeline([Node(measure_scores, inputs, ["metrics", "evaluation"], name="measure_scores")])
