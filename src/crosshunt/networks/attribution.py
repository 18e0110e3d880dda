"""Which features drove a network's logit, by integrated gradients."""

import torch
from torch import Tensor

from crosshunt.networks.transvae import TableNetwork

POINTS = 16


def integrated_gradients(network: TableNetwork, features: Tensor, baseline: Tensor) -> Tensor:
    """(rows, features) shares of the rise from the logit of `baseline` to that of each row.

    The path runs straight through the expanded features, where a category can be partly present.
    `baseline` is (features, channels).
    """
    gap = network.basis(features) - baseline
    slopes = torch.zeros_like(gap)
    with torch.enable_grad():
        for point in range(POINTS):
            between = (baseline + gap * (point + 0.5) / POINTS).requires_grad_()
            slopes += torch.autograd.grad(network.logits(between).sum(), between)[0]
    return (slopes * gap).sum(2) / POINTS
