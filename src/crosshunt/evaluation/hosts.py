"""Measures of a host ranking, and of how well the networks aligned a source with a target."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from crosshunt.bundle import Storable
from crosshunt.detectors.ranker.likeness import unit
from crosshunt.metrics.ranking import auc, ndcg
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import attack_ids, count_attacks

if TYPE_CHECKING:
    from crosshunt.detectors.ranker.transfer import SiameseTransfer

SAMPLE_ROWS = 3000  # of each side. Rows are in the order of their hashes, so the first are a fair sample


@dataclass
class RankingQuality(Storable):
    """Empty where there is no ground truth."""

    metrics: dict[str, float]
    places: pl.DataFrame
    """`rank`, `attacks`, `processes` and `behaviour` (in words) of each behaviour that has an attack."""


@dataclass
class Alignment(Storable):
    """What a target's labels are not needed for."""

    distance: float
    """The mean Siamese distance from a target behaviour to the nearest of the source. The margin is 1."""
    similarities: dict[str, np.ndarray]
    """Cosines of the Siamese outputs of sampled pairs, by their kind."""


def measure_ranking(target: Behaviours, evidence: pl.DataFrame, truth: pl.DataFrame) -> RankingQuality:
    """nDCG in both conventions and AUC. Behaviours with a verdict taught the ranker, so are left out."""
    attacks, scores = count_attacks(target, truth), evidence["score"].to_numpy()
    unjudged = evidence["verdict"].is_null().to_numpy()
    rows = np.flatnonzero(attacks)
    rows = rows[np.argsort(-scores[rows], kind="stable")][:200]
    places = pl.DataFrame(
        {
            "rank": target.ranks(scores)[rows],
            "attacks": attacks[rows],
            "processes": target.counts[rows],
            "behaviour": pl.Series([target.summary(row) for row in rows.tolist()], dtype=pl.String),
        }
    )
    listed = int(max(len(attack_ids(truth)), attacks.sum()) - attacks[~unjudged].sum())
    if not attacks[unjudged].any():
        return RankingQuality({}, places)
    ranked = scores[unjudged], attacks[unjudged], target.counts[unjudged]
    metrics = {
        "ndcg": ndcg(*ranked),
        "ndcg_all_attacks": ndcg(*ranked, all_attacks=listed),
        "auc": auc(*ranked),
        "attacks_ranked": int(attacks[unjudged].sum()),
        "attacks_listed": listed,
    }
    return RankingQuality(metrics, places)


def embeddings(before: SiameseTransfer, after: SiameseTransfer, sides: dict[str, Behaviours]) -> pl.DataFrame:
    """A row for each sampled behaviour: `side`, `behaviour_id`, its K-Means `group`, and three vectors.

    They are its latent vector `before` and `after` the steps that train on pairs, and its `siamese` output.
    """
    groups = before.groups(sides["source"], sides["target"])
    frames = []
    for (name, side), group in zip(sides.items(), groups, strict=True):
        latent, output = after.embed(side)
        columns = {"behaviour_id": side.behaviour_ids, "group": group, "before": before.encode(side)[0]}
        frame = pl.DataFrame({**columns, "after": latent, "siamese": output}).head(SAMPLE_ROWS)
        frames.append(frame.select(pl.lit(name).alias("side"), pl.all()))
    return pl.concat(frames)


def measure_alignment(embedded: pl.DataFrame, seed: int) -> Alignment:
    """From the frame that `embeddings` returns."""
    import torch
    from scipy.spatial import KDTree

    from crosshunt.networks.siamese import Pairs
    from crosshunt.networks.training import seeded

    outputs, groups = embedded["siamese"].to_numpy(), embedded["group"].to_numpy()
    in_target = (embedded["side"] == "target").to_numpy()
    distance = KDTree(outputs[~in_target]).query(outputs[in_target])[0].mean()
    similarities = {}
    for kind, rows in {
        "source": ~in_target,
        "target": in_target,
        "across": np.ones(len(groups), bool),
    }.items():
        directions, sides = unit(outputs[rows]), in_target[rows]
        anchors = torch.arange(len(sides)).repeat(4)
        with seeded(seed):
            partners = Pairs(groups[rows], sides, torch.device("cpu")).draw(anchors)
        for relation, others in zip(("similar", "dissimilar"), partners, strict=True):
            one, other = anchors.numpy(), others.numpy()
            wanted = (one != other) & ((sides[one] != sides[other]) == (kind == "across"))
            wanted &= (groups[rows][one] == groups[rows][other]) == (relation == "similar")
            similarities[f"{kind}, {relation}"] = (directions[one] * directions[other]).sum(axis=1)[wanted]
    return Alignment(float(distance), similarities)
