"""Score the source's attributes by reconstruction error, entropy and SHAP."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.selection.attributes import AttributeSelection
    from crosshunt.simulate.synthetic import Augmentation


def score_attributes(
    ranker: TransferRanker, source: Behaviours | None, target: Behaviours, synthetic: Augmentation | None
) -> AttributeSelection | None:
    """With no source, the target stands in for it. None where the networks are not trained."""
    if synthetic is None:
        return None
    return ranker.networks().select(synthetic.apply(source or target, None, target)[0])


def stage() -> Pipeline:
    """`selection`."""
    inputs = ["untrained", "source", "target", "synthetic"]
    return Pipeline([Node(score_attributes, inputs, "selection", name="score_attributes")])
