"""The networks that DF-TransVAE is compared with. The paper names them and gives no sizes."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from crosshunt.networks.architecture import Architecture
from crosshunt.networks.tokens import Basis
from crosshunt.networks.transvae import GaussianEncoder, TableNetwork, Transformer


@dataclass(frozen=True)
class Size:
    """The size of a baseline."""

    width: int = 64
    depth: int = 2
    dropout: float = 0.1


class Dnn(TableNetwork):
    """Fully connected layers."""

    def __init__(self, basis: Basis, size: Size) -> None:
        super().__init__(basis)
        self.layers = nn.Sequential(nn.Flatten())
        for inputs in [basis.features * basis.channels] + [size.width] * (size.depth - 1):
            self.layers.extend([nn.Linear(inputs, size.width), nn.ReLU(), nn.Dropout(size.dropout)])
        self.output = nn.Linear(size.width, 1)

    def represent(self, expanded: Tensor) -> tuple[Tensor, float]:
        return self.layers(expanded), 0.0


def convolutions(basis: Basis, size: Size) -> nn.Sequential:
    """Convolutions along the features: (rows, channels, features) to (rows, width, features)."""
    layers = nn.Sequential()
    for inputs in [basis.channels] + [size.width] * (size.depth - 1):
        layers.extend([nn.Conv1d(inputs, size.width, 3, padding=1), nn.ReLU(), nn.Dropout(size.dropout)])
    return layers


class Cnn(TableNetwork):
    """Convolutions, then one fully connected layer."""

    def __init__(self, basis: Basis, size: Size) -> None:
        super().__init__(basis)
        self.layers = convolutions(basis, size)
        self.layers.extend([nn.Flatten(), nn.Linear(basis.features * size.width, size.width), nn.ReLU()])
        self.output = nn.Linear(size.width, 1)

    def represent(self, expanded: Tensor) -> tuple[Tensor, float]:
        return self.layers(expanded.transpose(1, 2)), 0.0


class CnnLstm(TableNetwork):
    """Convolutions, then an LSTM that reads the features in their order."""

    def __init__(self, basis: Basis, size: Size) -> None:
        super().__init__(basis)
        self.layers, self.cell = convolutions(basis, size), nn.LSTMCell(size.width, size.width)
        self.output = nn.Linear(size.width, 1)

    def represent(self, expanded: Tensor) -> tuple[Tensor, float]:
        first, *others = self.layers(expanded.transpose(1, 2)).permute(2, 0, 1).contiguous()
        state = self.cell(first)
        for feature in others:
            state = self.cell(feature, state)
        return state[0], 0.0


class TransformerVae(TableNetwork):
    """A VAE with a Transformer for its encoder. It learns benign rows, and scores by reconstruction error."""

    def __init__(self, basis: Basis, design: Architecture) -> None:
        super().__init__(basis)
        self.beta, self.transformer = design.beta, Transformer(basis, design)
        self.encoder = GaussianEncoder(design.d_model, design.latent_dim)
        self.decoder = nn.Sequential(
            nn.Linear(design.latent_dim, design.d_model), nn.ReLU(), nn.Linear(design.d_model, basis.features)
        )

    def reconstruct(self, expanded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's squared error, latent mean and KL divergence."""
        latent, mean, divergence = self.encoder(self.transformer(expanded).mean(1))
        return (self.decoder(latent) - expanded[..., 0]).square().sum(1), mean, divergence

    def represent(self, expanded: Tensor) -> tuple[Tensor, float]:
        return self.reconstruct(expanded)[1], 0.0

    def logits(self, expanded: Tensor) -> Tensor:
        return torch.log(self.reconstruct(expanded)[0] + 1e-9)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        error, _, divergence = self.reconstruct(self.basis(features))
        benign = 1 - labels
        return ((error + self.beta * divergence) * benign).sum() / benign.sum().clamp(min=1)
