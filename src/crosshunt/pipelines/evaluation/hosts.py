"""Measure a host ranking against the target's ground truth, and the alignment without it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.ranker.transfer import SiameseTransfer
    from crosshunt.evaluation.hosts import Alignment, RankingQuality
    from crosshunt.records.behaviours import Behaviours


def measure_ranking(
    target: Behaviours, evidence: pl.DataFrame, truth: pl.DataFrame, alignment: Alignment | None = None
) -> tuple[RankingQuality, dict[str, float]]:
    from crosshunt.evaluation import hosts

    quality = hosts.measure_ranking(target, evidence, truth)
    distance = {"siamese_distance": alignment.distance} if alignment and quality.metrics else {}
    return quality, quality.metrics | distance


def measure_alignment(
    before: SiameseTransfer | None,
    after: SiameseTransfer | None,
    source: Behaviours | None,
    target: Behaviours,
    seed: int,
) -> tuple[pl.DataFrame, Alignment | None]:
    """Nothing where the networks were not trained."""
    import polars as pl

    from crosshunt.evaluation import hosts

    if before is None or after is None:
        return pl.DataFrame(schema={"side": pl.String}), None
    embedded = hosts.embeddings(before, after, {"source": source or target, "target": target})
    return embedded, hosts.measure_alignment(embedded, seed)


def stage(aligned: bool) -> Pipeline:
    """`evaluation` and `metrics`, and with `aligned` also `embeddings` and `alignment`."""
    inputs = ["target", "evidence", "truth"] + ["alignment"] * aligned
    nodes = [Node(measure_ranking, inputs, ["evaluation", "metrics"], name="measure_ranking")]
    if aligned:
        inputs = ["fine_tuned", "aligned", "source", "target", "params:seed"]
        nodes.append(Node(measure_alignment, inputs, ["embeddings", "alignment"], name="measure_alignment"))
    return Pipeline(nodes)
