"""DF-TransVAE: a Transformer and a VAE encoder, fused by cross-attention, under a residual classifier."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crosshunt.networks.architecture import Architecture
from crosshunt.networks.attention import CrossAttention, EncoderLayer
from crosshunt.networks.tokens import Basis, FeatureTokens, RowToken

HIDDEN = 128
REPRESENTATION = 32


class Transformer(nn.Module):
    """Expanded features to tokens that have seen each other, (rows, tokens, d_model)."""

    def __init__(self, basis: Basis, design: Architecture) -> None:
        super().__init__()
        width, distinct = design.d_model, 1 if design.share_layers else design.num_layers
        self.tokens = (FeatureTokens if design.tokens == "feature" else RowToken)(basis, width)
        self.layers = nn.ModuleList(
            EncoderLayer(width, design.nhead, design.feedforward * width, design.dropout, design.norm_first)
            for _ in range(distinct)
        )
        self.repeats = design.num_layers // distinct
        self.norm = nn.LayerNorm(width) if design.norm_first else nn.Identity()

    def forward(self, expanded: Tensor) -> Tensor:
        tokens = self.tokens(expanded)
        for layer in list(self.layers) * self.repeats:
            tokens = layer(tokens)
        return self.norm(tokens)


class GaussianEncoder(nn.Module):
    """A VAE's encoder, of three fully connected layers."""

    def __init__(self, inputs: int, latent: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, 2 * latent),
        )

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The latent, its mean, and each row's KL divergence from N(0, I). Only training draws the latent."""
        mean, log_variance = self.layers(inputs).float().chunk(2, dim=1)
        deviation = (log_variance / 2).exp()
        divergence = (mean.square() + deviation.square() - log_variance - 1).sum(1) / 2
        return mean + deviation * torch.randn_like(mean) if self.training else mean, mean, divergence


class ResidualClassifier(nn.Module):
    """Three fully connected layers, and a shortcut round them."""

    def __init__(self, inputs: int, shortcut: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, HIDDEN),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(HIDDEN, HIDDEN // 2),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(HIDDEN // 2, REPRESENTATION),
        )
        self.shortcut, self.norm = nn.Linear(shortcut, REPRESENTATION), nn.LayerNorm(REPRESENTATION)

    def forward(self, fused: Tensor, shortcut: Tensor) -> Tensor:
        return self.norm(self.layers(fused) + self.shortcut(shortcut))


class TableNetwork(nn.Module):
    """A network that gives each row of features in [0, 1] a logit of being an attack."""

    output: nn.Module

    def __init__(self, basis: Basis) -> None:
        super().__init__()
        self.basis = basis

    def represent(self, expanded: Tensor) -> tuple[Tensor, Tensor | float]:
        """What the last layer sees, (rows, width), and a penalty to add to the loss."""
        raise NotImplementedError

    def logits(self, expanded: Tensor) -> Tensor:
        return self.output(self.represent(expanded)[0])[:, 0]

    def forward(self, features: Tensor) -> Tensor:
        return self.logits(self.basis(features))

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        representation, penalty = self.represent(self.basis(features))
        return F.binary_cross_entropy_with_logits(self.output(representation)[:, 0].float(), labels) + penalty


class TransVAE(TableNetwork):
    """Equations 3 to 7, trained with equation 12."""

    def __init__(self, basis: Basis, design: Architecture) -> None:
        super().__init__(basis)
        self.design, latent = design, design.latent_dim
        fused = latent
        if design.transformer:
            self.transformer, self.narrow = Transformer(basis, design), nn.Linear(design.d_model, latent)
        if design.vae:
            spliced = design.d_model if design.transformer and design.splice else 0
            self.encoder = GaussianEncoder(basis.features + spliced, latent)
        if design.transformer and design.vae:
            if design.query == "none":
                fused = 2 * latent
            else:
                self.cross_attention = CrossAttention(latent, design.num_heads)
        if design.residual_classifier:
            self.classifier = ResidualClassifier(fused, latent, design.dropout)
        self.output = nn.Linear(REPRESENTATION if design.residual_classifier else fused, 1)

    def represent(self, expanded: Tensor) -> tuple[Tensor, Tensor | float]:
        design, inputs = self.design, expanded[..., 0]
        penalty: Tensor | float = 0.0
        if design.transformer:
            tokens = self.transformer(expanded)
            context = self.narrow(tokens)
            if design.splice:
                inputs = torch.cat([inputs, tokens.mean(1)], dim=1)
        if design.vae:
            latent, shortcut, divergence = self.encoder(inputs)
            fused = self.fuse(latent, context) if design.transformer else latent
            penalty = design.beta * divergence.mean()
        else:
            fused = shortcut = context.mean(1)
        return self.classifier(fused, shortcut) if design.residual_classifier else fused, penalty

    def fuse(self, latent: Tensor, context: Tensor) -> Tensor:
        """Join the latent, (rows, latent_dim), with the context, (rows, tokens, latent_dim)."""
        if self.design.query == "latent":
            return self.cross_attention(latent[:, None], context)[:, 0]
        if self.design.query == "context":
            return self.cross_attention(context, latent[:, None]).mean(1)
        return torch.cat([latent, context.mean(1)], dim=1)
