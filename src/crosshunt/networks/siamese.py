"""The Siamese network, the two losses on pairs, and the drawing of pairs."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

MARGIN = 1.0
TEMPERATURE = 0.1
HARD_SIMILARITY = 0.8
HARD_WEIGHT = 2.0


class Siamese(nn.Sequential):
    """The branch that both sides of a pair share (section 4.6): a latent vector to 16 numbers."""

    def __init__(self, latent: int) -> None:
        first, second = nn.Linear(latent, 128), nn.Linear(128, 64)
        for layer in (first, second):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        super().__init__(
            *(first, nn.ReLU(), nn.BatchNorm1d(128)),
            *(second, nn.ReLU(), nn.BatchNorm1d(64)),
            *(nn.Linear(64, 32), nn.ReLU()),
            *(nn.Linear(32, 16), nn.ReLU()),
        )


def margin_loss(distance: Tensor, dissimilar: Tensor, margin: float = MARGIN) -> Tensor:
    """Pull similar pairs together and push the others `margin` apart. Inputs are (pairs,)."""
    gap = torch.where(dissimilar, (margin - distance).clamp(min=0), distance)
    return gap.square().mean() / 2


def info_nce(anchors: Tensor, positives: Tensor, groups: Tensor, whole_batch: bool = False) -> Tensor:
    """Equation 15 on (pairs, latent) inputs.

    With `whole_batch` its denominator sums over every pair's positive, as written. Otherwise it leaves out
    those of the anchor's own group. A hard negative, one more similar than Equation 17's threshold, counts
    `HARD_WEIGHT` times.
    """
    similarity = functional.normalize(anchors, dim=1) @ functional.normalize(positives, dim=1).T
    negative = groups[:, None] != groups[None, :]
    hard = (negative & (similarity > HARD_SIMILARITY)).to(similarity.dtype)
    logits = torch.add(similarity / TEMPERATURE, hard, alpha=math.log(HARD_WEIGHT))
    own = torch.arange(len(groups), device=groups.device)
    if not whole_batch:
        logits = logits.masked_fill(~(negative | (own[:, None] == own)), -math.inf)
    return functional.cross_entropy(logits, own)


class Pairs:
    """Draws a row's partners: one of its group, from the other domain if possible, and one of another."""

    def __init__(self, groups: np.ndarray, in_target: np.ndarray, device: torch.device) -> None:
        cells = groups * 2 + in_target
        sizes = np.bincount(cells, minlength=2 * groups.max() + 2)
        starts = np.cumsum(sizes) - sizes
        across = np.where(sizes[cells ^ 1] > 0, cells ^ 1, cells)
        spans = [starts[across], sizes[across], starts[groups * 2], sizes[groups * 2] + sizes[groups * 2 + 1]]
        self.groups = torch.from_numpy(groups.astype(np.int64)).to(device)
        self._order = torch.from_numpy(np.argsort(cells, kind="stable")).to(device)
        self._spans = torch.from_numpy(np.stack(spans, axis=1)).to(device)

    def draw(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """The row numbers of a positive and a negative for each row. With one group, both are positives."""
        start, size, group_start, group_size = self._spans[index].unbind(dim=1)
        chance = torch.rand(2, len(index), dtype=torch.float64, device=index.device)
        positive = start + (chance[0] * size).long()
        negative = (chance[1] * (len(self._order) - group_size)).long()
        negative = (negative + (negative >= group_start) * group_size) % len(self._order)
        return self._order[positive], self._order[negative]
