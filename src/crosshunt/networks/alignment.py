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
    whole_batch: bool = False,
) -> History:
    """Minimise the sum of `terms`. The Siamese term alone leaves the autoencoder as it is.

    `anchors` are each row's chances of anchoring a pair, if not those of `split_counts`. `noise` is the share
    of a row's attributes hidden at each step, so that what is learnt cannot hang on one name.
    `whole_batch` is that of `info_nce`.
    """
    chances = split_counts(counts)[0] if anchors is None else anchors / anchors.sum()
    weights = np.divide(counts / counts.sum(), chances, out=np.zeros(len(counts)), where=chances > 0)
    weight = torch.from_numpy(weights).float().to(rows.device)
    frozen = set(terms) == {"siamese"}

    # A frozen encoder gives a row the same latent vector in every step, unless attributes are hidden.
    with torch.no_grad():
        fixed = autoencoder.encode(rows.float())[0] if frozen and not noise else None

    def siamese_loss(latent: Tensor, members: Tensor) -> Tensor:
        """Both hold the anchors, then their positives, then their negatives."""
        embedded, groups = siamese(latent).unflatten(0, (3, -1)), pairs.groups[members].view(3, -1)
        return margin_loss(functional.pairwise_distance(embedded[:1], embedded[1:]), groups[:1] != groups[1:])

    def loss(index: Tensor) -> Tensor:
        positive, negative = pairs.draw(index)
        members = torch.cat([index, positive, negative] if "siamese" in terms else [index, positive])
        if fixed is not None:
            return siamese_loss(fixed[members], members)
        batch = rows[members].float()
        size = len(index)
        with torch.set_grad_enabled(not frozen):
            latent, penalty = autoencoder.encode(
                batch * (torch.rand_like(batch) >= noise) if noise else batch
            )
        total = batch.new_zeros(())
        if "contrast" in terms:
            total = total + info_nce(latent[:size], latent[size : 2 * size], pairs.groups[index], whole_batch)
        if "reconstruction" in terms:
            total = (
                total
                + (autoencoder.loss(batch[:size], (latent[:size], penalty[:size])) * weight[index]).mean()
            )
        if "siamese" in terms:
            total = total + siamese_loss(latent, members)
        return total

    trained = nn.ModuleList([autoencoder] * (not frozen) + [siamese] * ("siamese" in terms))
    rates: dict[nn.Module, float] = (
        {siamese: max(SIAMESE_RATE, schedule.learning_rate)} if "siamese" in terms else {}
    )
    return train(
        trained, loss, len(rows), schedule, seed=seed, label=label, weights=chances, rates=rates, capture=True
    )
