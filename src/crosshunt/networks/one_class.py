"""Deep SVDD (Ruff and others, 2018) and DevNet (Pang and others, 2019), trained on distinct rows."""

import numpy as np
import torch
from torch import Tensor, nn

from crosshunt.networks.autoencoder import split_counts
from crosshunt.networks.training import History, Schedule, train

DEVIATION_MARGIN = 5.0


class DeepSvdd(nn.Module):
    """Scores a row by its squared distance from a centre. With biases it could map every row there."""

    centre: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, 64, bias=False), nn.LeakyReLU(0.1), nn.Linear(64, 32, bias=False)
        )
        self.register_buffer("centre", torch.zeros(32))

    def forward(self, rows: Tensor) -> Tensor:
        return (self.layers(rows) - self.centre).square().sum(dim=1)

    @torch.no_grad()
    def centre_on(self, rows: Tensor, counts: np.ndarray) -> None:
        """Fix the centre at the mean output, but away from 0, which zero weights would reach."""
        mean = torch.from_numpy(counts / counts.sum()).to(rows) @ self.layers(rows)
        self.centre.copy_(mean.abs().clamp(min=0.1).copysign(mean))

    def fit(self, rows: Tensor, counts: np.ndarray, schedule: Schedule, *, seed: int) -> History:
        """Minimise the mean score of a matrix in which each of `rows` occurs `counts` times."""
        chances, weights = split_counts(counts)
        weight = torch.from_numpy(weights).to(rows.device)

        def loss(index: Tensor) -> Tensor:
            return (self(rows[index]) * weight[index]).mean()

        return train(
            self, loss, len(rows), schedule, seed=seed, label="Deep SVDD", weights=chances, capture=True
        )


class DevNet(nn.Module):
    """Scores a row in standard deviations of a normal prior."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, 20), nn.ReLU(), nn.Linear(20, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return self.layers(rows).squeeze(1)

    def fit(
        self, rows: Tensor, unlabelled: np.ndarray, attacks: np.ndarray, schedule: Schedule, *, seed: int
    ) -> History:
        """`unlabelled` and `attacks` count each row's copies. About half of a batch is known attacks."""
        sides = [np.flatnonzero(counts) for counts in (unlabelled, attacks)]
        chances, weights = np.hstack([split_counts(unlabelled[sides[0]]), split_counts(attacks[sides[1]])])
        rows = rows[torch.from_numpy(np.concatenate(sides))]
        known = torch.arange(len(rows), device=rows.device) >= len(sides[0])
        weight = torch.from_numpy(weights).to(rows)

        def loss(index: Tensor) -> Tensor:
            return (deviation_loss(self(rows[index]), known[index]) * weight[index]).mean()

        return train(
            self, loss, len(rows), schedule, seed=seed, label="DevNet", weights=chances, capture=True
        )


def deviation_loss(scores: Tensor, attack: Tensor) -> Tensor:
    """Hold unlabelled rows at the prior's mean of 0, and attacks a margin above it. All are (rows,)."""
    return torch.where(attack, (DEVIATION_MARGIN - scores).clamp(min=0), scores.abs())
