"""Contrastive refinement, Siamese alignment and their joint loss (Equation 20)."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crosshunt.networks.autoencoder import Autoencoder, split_counts
from crosshunt.networks.siamese import Pairs, Siamese, info_nce, margin_loss
from crosshunt.networks.training import History, Schedule, train

Term = Literal["contrast", "reconstruction", "siamese"]
SIAMESE_RATE = 1e-3


def align(
    autoencoder: Autoencoder,
    siamese: Siamese,
    rows: Tensor,
    counts: np.ndarray,
    pairs: Pairs,
    terms: Collection[Term],
    schedule: Schedule,
    *,
    seed: int,
    label: str,
    anchors: np.ndarray | None = None,
    noise: float = 0.0,
) -> History:
    """Minimise the sum of `terms`. The Siamese term alone leaves the autoencoder as it is.

    `anchors` are each row's chances of anchoring a pair, if not those of `split_counts`. `noise` is the share
    of a row's attributes hidden at each step, so that what is learnt cannot hang on one name.
    """
    chances = split_counts(counts)[0] if anchors is None else anchors / anchors.sum()
    weights = np.divide(counts / counts.sum(), chances, out=np.zeros(len(counts)), where=chances > 0)
    weight = torch.from_numpy(weights).float().to(rows.device)
    frozen = set(terms) == {"siamese"}

    def loss(index: Tensor) -> Tensor:
        positive, negative = pairs.draw(index)
        batch = rows[
            torch.cat([index, positive, negative] if "siamese" in terms else [index, positive])
        ].float()
        size = len(index)
        with torch.set_grad_enabled(not frozen):
            latent, penalty = autoencoder.encode(
                batch * (torch.rand_like(batch) >= noise) if noise else batch
            )
        total = batch.new_zeros(())
        if "contrast" in terms:
            total = total + info_nce(latent[:size], latent[size : 2 * size], pairs.groups[index])
        if "reconstruction" in terms:
            total = (
                total
                + (autoencoder.loss(batch[:size], (latent[:size], penalty[:size])) * weight[index]).mean()
            )
        if "siamese" in terms:
            embedded = siamese(latent)
            distance = functional.pairwise_distance(embedded[:size].repeat(2, 1), embedded[size:])
            dissimilar = pairs.groups[index].repeat(2) != pairs.groups[torch.cat([positive, negative])]
            total = total + margin_loss(distance, dissimilar)
        return total

    trained = nn.ModuleList([autoencoder] * (not frozen) + [siamese] * ("siamese" in terms))
    rates: dict[nn.Module, float] = (
        {siamese: max(SIAMESE_RATE, schedule.learning_rate)} if "siamese" in terms else {}
    )
    return train(
        trained, loss, len(rows), schedule, seed=seed, label=label, weights=chances, rates=rates, capture=True
    )
