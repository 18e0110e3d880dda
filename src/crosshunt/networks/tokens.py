"""From a row of features to the tokens that a Transformer reads."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


class Basis(nn.Module):
    """Expands (rows, features) to (rows, features, channels), of which channel 0 is the feature itself.

    `edges` has a rising array for each feature. A number gets a ramp from each edge to the next. A
    `nominal` feature gets a flag for each edge but the first, which stands for an unseen category.
    """

    starts: Tensor
    slopes: Tensor
    nominal: Tensor

    def __init__(self, edges: Sequence[np.ndarray], nominal: Sequence[bool]) -> None:
        super().__init__()
        self.features, self.channels = len(edges), max(1, *map(len, edges))
        starts, slopes = np.zeros((2, self.features, self.channels - 1), dtype=np.float32)
        for feature, own in enumerate(edges):
            pieces = len(own[1:])
            starts[feature, :pieces], slopes[feature, :pieces] = own[:-1], 1 / np.diff(own)
        self.register_buffer("starts", torch.from_numpy(starts), persistent=False)
        self.register_buffer("slopes", torch.from_numpy(slopes), persistent=False)
        self.register_buffer("nominal", torch.tensor(nominal)[:, None], persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        past = (features[..., None] - self.starts) * self.slopes
        pieces = torch.where(self.nominal, 1 - (past - 1).abs(), past).clamp(0, 1)
        return torch.cat([features[..., None], pieces], dim=2)


class FeatureTokens(nn.Module):
    """A token for each feature: (rows, features, channels) to (rows, features, width)."""

    def __init__(self, basis: Basis, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(basis.features, basis.channels, width) * 0.05)
        self.identity = nn.Parameter(torch.randn(basis.features, width) * 0.05)

    def forward(self, expanded: Tensor) -> Tensor:
        return (torch.bmm(expanded.transpose(0, 1), self.weight).transpose(0, 1) + self.identity).contiguous()


class RowToken(nn.Module):
    """One token for all features: (rows, features, channels) to (rows, 1, width)."""

    def __init__(self, basis: Basis, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(basis.features * basis.channels, width)

    def forward(self, expanded: Tensor) -> Tensor:
        return self.project(expanded.flatten(1))[:, None]
