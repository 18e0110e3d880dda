"""Score the source's attributes by reconstruction error, entropy and SHAP."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.selection.attributes import AttributeSelection


def score_attributes(ranker: TransferRanker, source: Behaviours, target: Behaviours) -> AttributeSelection:
    """With no source, the target stands in for it."""
    return ranker.networks().select(source or target)


def stage() -> Pipeline:
    """`selection`."""
    return Pipeline(
        [Node(score_attributes, ["untrained", "source", "target"], "selection", name="score_attributes")]
    )
