"""The attention autoencoder, and its training on distinct rows."""

import numpy as np
import torch
from torch import Tensor, nn

from crosshunt.networks.training import History, Schedule, train

ATTENTION_RANK = 16  # a full attention matrix would grow with the square of the attributes
ATTENTION_PENALTY = 0.1


class Autoencoder(nn.Module):
    """One layer each way (Equations 4 and 5), after attention over the attributes (7 to 9) if it is on."""

    def __init__(self, width: int, latent: int, attention: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        rank = min(width, ATTENTION_RANK)
        self.attention = (
            nn.Sequential(nn.Linear(width, rank, bias=False), nn.Linear(rank, width, bias=False))
            if attention
            else None
        )
        self.encoder = nn.Sequential(nn.Linear(width, latent), nn.ReLU())
        self.dropout = nn.Dropout(dropout)
        self.decoder = nn.Linear(latent, width)

    def encode(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, width) to their latent vectors, and each row's regulariser from Equation 10."""
        if self.attention is None:
            return self.encoder(rows), rows.new_zeros(len(rows))
        width = rows.shape[1]
        weights = self.attention(rows).softmax(dim=1)
        # The weights sum to 1, so without `width` they would shrink every input by that much.
        return self.encoder(rows * weights * width), (weights - 1 / width).square().sum(dim=1)

    def decode(self, latent: Tensor) -> Tensor:
        return self.decoder(self.dropout(latent)).sigmoid()

    def forward(self, rows: Tensor) -> Tensor:
        """The squared error of each cell, (rows, width)."""
        return (self.decode(self.encode(rows)[0]) - rows).square()

    def loss(self, rows: Tensor, encoded: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """Equation 10 for each row."""
        latent, penalty = encoded or self.encode(rows)
        return (self.decode(latent) - rows).square().sum(dim=1) + ATTENTION_PENALTY * penalty


def split_counts(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often to draw each distinct row, and its weight once drawn, so that together they give its count.

    Drawing by count alone would hardly ever show a rare row, and weighting alone would make batches uneven.
    """
    root = np.sqrt(counts)
    return root / root.sum(), (root * root.sum() / counts.sum()).astype(np.float32)


def reconstruct(
    autoencoder: Autoencoder,
    rows: Tensor,
    counts: np.ndarray,
    schedule: Schedule,
    *,
    seed: int,
    label: str,
    held_out: np.ndarray | None = None,
) -> History:
    """Minimise the mean of Equation 10 over a matrix in which each of `rows` occurs `counts` times.

    `held_out` counts further occurrences, which give a validation loss and change nothing.
    """
    chances, weights = split_counts(counts)
    weight = torch.from_numpy(weights).to(rows.device)
    held = np.zeros(len(rows)) if held_out is None else held_out
    held_rows = rows[np.flatnonzero(held)].float()
    shares = torch.from_numpy(held[held > 0] / held.sum()).float().to(rows.device)

    def loss(index: Tensor) -> Tensor:
        return (autoencoder.loss(rows[index].float()) * weight[index]).mean()

    return train(
        autoencoder,
        loss,
        len(rows),
        schedule,
        seed=seed,
        label=label,
        weights=chances,
        validate=(lambda: autoencoder.loss(held_rows) @ shares) if held.any() else None,
        keep_best=False,
        capture=True,
    )


@torch.no_grad()
def start_at_the_mean(autoencoder: Autoencoder, means: np.ndarray) -> None:
    """Begin with each attribute's frequency as the output, which would take most of the training."""
    autoencoder.decoder.bias.copy_(torch.from_numpy(means).logit(eps=0.01))
