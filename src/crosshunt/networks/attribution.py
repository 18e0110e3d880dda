"""Which features drove a network's logit, by integrated gradients."""

import torch
from torch import Tensor

from crosshunt.networks.transvae import TableNetwork

PIECES = 12
REFINEMENTS = 2


@torch.no_grad()
def integrated_gradients(network: TableNetwork, features: Tensor, baseline: Tensor) -> Tensor:
    """(rows, features) shares that add up to the rise from the logit of `baseline` to that of each row.

    The path runs straight through the expanded features, where a category can be partly present.
    `baseline` is (features, channels).
    """
    gap = network.basis(features) - baseline

    def point(along: Tensor) -> Tensor:
        return baseline + gap * along[:, None, None]

    # A trained network jumps within a short stretch of the path, which even pieces would miss.
    knots = torch.linspace(0, 1, PIECES + 1, device=gap.device).repeat(len(gap), 1)
    for _ in range(REFINEMENTS):
        rises = torch.stack([network.logits(point(along)) for along in knots.T], dim=1).diff()
        knots = _crowd(knots, rises)

    shares = torch.zeros_like(features)
    for start, length in zip(knots.T[:-1], knots.diff().T, strict=True):
        with torch.enable_grad():
            middle = point(start + length / 2).requires_grad_()
            (slope,) = torch.autograd.grad(network.logits(middle).sum(), middle)
        shares += (slope * gap).sum(2) * length[:, None]
    missed = (rises.sum(1) - shares.sum(1))[:, None]
    return shares + missed * shares.abs() / shares.abs().sum(1, keepdim=True).clamp(min=1e-12)


def _crowd(knots: Tensor, rises: Tensor) -> Tensor:
    """Move each row's knots, (rows, pieces + 1), towards the pieces over which its logit changes most."""
    weight = rises.abs() + knots.diff()
    weight = weight / weight.sum(1, keepdim=True)
    wanted = torch.linspace(0, 1, PIECES + 1, device=knots.device)
    passed = (wanted[:, None] - (weight.cumsum(1) - weight)[:, None]) / weight[:, None].clamp(min=1e-12)
    return (passed.clamp(0, 1) * knots.diff()[:, None]).sum(2)
