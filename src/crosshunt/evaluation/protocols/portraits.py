"""What the report draws of a system's scenarios: attribute scores, learning curves and embeddings."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import polars as pl

from crosshunt.evaluation.projection import project
from crosshunt.evaluation.protocols.cache import Cache
from crosshunt.evaluation.protocols.scenarios import SOURCE, TARGET, Group
from crosshunt.evaluation.protocols.trials import Transfer

BEHAVIOURS = 70  # of a scenario


def attribute_scores(group: Group, scenarios: Collection[int], cache: Cache) -> pl.DataFrame:
    """`score` and `kept` of each attribute, were each `scenario` the source."""
    transfer = _transfer(group, cache)
    sides = {number: group[number].data.behaviours for number in scenarios}
    sides[SOURCE] = transfer.training_data[0]
    frames = [
        transfer.select(sides[number]).scores.select("score", "kept", scenario=number) for number in scenarios
    ]
    return pl.concat(frames)


def learning_curves(group: Group, cache: Cache) -> pl.DataFrame:
    """A row an epoch of pretraining: the `training` loss, and the `validation` loss if there is one."""
    curves = _transfer(group, cache).networks.curves_
    names = {"Pretraining": "training", "Pretraining, validation": "validation"}
    return pl.DataFrame({name: curves[stage] for stage, name in names.items() if stage in curves})


def projection(
    group: Group, scenarios: Collection[int], cache: Cache, method: Literal["tsne", "umap"]
) -> pl.DataFrame:
    """`x`, `y`, `scenario` and `attack` of sampled behaviours, in each `space` of the target's networks."""
    networks, vectors, marks = _transfer(group, cache).networks, [], []
    for number in scenarios:
        side = group[number].data
        # Rows are in the order of their hashes, so the first are a fair sample.
        rows = np.union1d(
            np.flatnonzero(side.attacks)[: BEHAVIOURS // 4], np.arange(len(side.attacks))[:BEHAVIOURS]
        )
        vectors.append([space[rows] for space in networks.embed(side.behaviours)])
        marks.append(pl.DataFrame({"scenario": number, "attack": side.attacks[rows] > 0}))
    frames = []
    for space, parts in zip(("latent", "siamese"), zip(*vectors, strict=True), strict=True):
        x, y = project(np.vstack(parts), method, group.setup.seed).T.astype(float)
        frames.append(pl.concat(marks).with_columns(space=pl.lit(space), x=x, y=y))
    return pl.concat(frames)


def _transfer(group: Group, cache: Cache) -> Transfer:
    return Transfer(group[SOURCE].data, group[TARGET].data.behaviours, group.setup, cache)
