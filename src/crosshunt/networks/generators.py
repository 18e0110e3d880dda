"""A conditional GAN and a conditional VAE of Boolean rows. A row's class is 0 (benign) or 1 (attack)."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from crosshunt.networks.autoencoder import split_counts
from crosshunt.networks.training import History, Schedule, train

NOISE = 8
HIDDEN = 64
MATCHING = 2.0  # the weight of the frequencies in the cGAN's loss
ATTACK_SHARE = 0.2  # of the rows drawn in training, however rare attacks are


class Decoder(nn.Module):
    """Noise and a class to each attribute's logit. It starts at the class's attribute frequencies."""

    def __init__(self, frequencies: Tensor) -> None:
        super().__init__()
        self.layers = _perceptron(NOISE, frequencies.shape[1])
        self.base = nn.Parameter(frequencies.logit(eps=1e-6).float())

    def forward(self, noise: Tensor, classes: Tensor) -> Tensor:
        return self.layers(_with_class(noise, classes)) + self.base[classes]


class Generator(nn.Module, ABC):
    """Built from the frequency of each attribute in each class, (2, width)."""

    schedule: Schedule

    def __init__(self, frequencies: Tensor) -> None:
        super().__init__()
        self.decoder = Decoder(frequencies)

    @abstractmethod
    def loss(self, rows: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        """The loss of a batch of real rows, (rows, width), whose weights average 1."""

    def fit(self, rows: Tensor, classes: np.ndarray, counts: np.ndarray, *, seed: int) -> History:
        """Train on distinct rows that occur `counts` times."""
        chances, weights = np.zeros(len(rows)), np.zeros(len(rows), np.float32)
        for own, share in ((classes == 0, 1 - ATTACK_SHARE), (classes == 1, ATTACK_SHARE)):
            if own.any():
                chances[own], weights[own] = split_counts(counts[own])
                chances[own] *= share
        kinds, weight = (
            torch.from_numpy(each).to(rows.device) for each in (classes.astype(np.int64), weights)
        )

        def loss(index: Tensor) -> Tensor:
            return self.loss(rows[index].float(), kinds[index], weight[index])

        label = type(self).__name__
        return train(
            self, loss, len(rows), self.schedule, seed=seed, label=label, weights=chances, capture=True
        )

    @torch.no_grad()
    def sample(self, classes: Tensor) -> Tensor:
        """A new Boolean row for each class given."""
        return self._noisy_logits(classes) > 0

    def _noisy_logits(self, classes: Tensor) -> Tensor:
        """Positive with the chance that the decoder gives each attribute."""
        logits = self.decoder(torch.randn(len(classes), NOISE, device=classes.device), classes)
        return logits + torch.rand_like(logits).logit(eps=1e-7)


class ConditionalVae(Generator):
    """Trained on the evidence lower bound, and sampled from the prior."""

    schedule = Schedule(20, 128, 3e-2, draws=20 * 128, anneal=True)

    def __init__(self, frequencies: Tensor) -> None:
        super().__init__(frequencies)
        self.encoder = _perceptron(frequencies.shape[1], 2 * NOISE)

    def loss(self, rows: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        mean, log_variance = self.encoder(_with_class(rows, classes)).chunk(2, dim=1)
        log_variance = log_variance.clamp(-10, 4)
        logits = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp(), classes)
        misfit = functional.binary_cross_entropy_with_logits(logits, rows, reduction="none").sum(dim=1)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
        return ((misfit + divergence) * weights).mean()


class ConditionalGan(Generator):
    """Both players move in each step, under the non-saturating loss.

    The generator also matches each class's attribute frequencies, or it would collapse to the commonest row.
    """

    frequencies: Tensor
    schedule = Schedule(20, 128, 1.5e-2, betas=(0.5, 0.99), draws=20 * 128, anneal=True)

    def __init__(self, frequencies: Tensor) -> None:
        super().__init__(frequencies)
        self.register_buffer("frequencies", frequencies.float())
        self.discriminator = _perceptron(frequencies.shape[1], 1)

    def loss(self, rows: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        # Fractions would give fake rows away, so they are Boolean and gradients pass straight through.
        logits = self._noisy_logits(classes)
        soft = logits.sigmoid()
        fake = _with_class((logits > 0).float() + soft - soft.detach(), classes)
        real_verdict, fake_verdict = (
            self.discriminator(torch.cat([_with_class(rows, classes), fake.detach()])).squeeze(1).chunk(2)
        )
        telling = functional.softplus(-real_verdict) * weights + functional.softplus(fake_verdict)
        frozen = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        fooling = functional.softplus(-functional_call(self.discriminator, frozen, fake))
        members = torch.stack([1 - classes, classes]).float()
        gap = (
            members
            @ (fake[:, :-1] - self.frequencies[classes])
            / members.sum(dim=1, keepdim=True).clamp(min=1)
        )
        return telling.mean() + fooling.mean() + MATCHING * members.mean(dim=1) @ gap.square().sum(dim=1)


GENERATORS: dict[str, type[ConditionalGan | ConditionalVae]] = {"cgan": ConditionalGan, "vae": ConditionalVae}


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs + 1, HIDDEN), nn.LeakyReLU(0.2), nn.Linear(HIDDEN, outputs))


def _with_class(values: Tensor, classes: Tensor) -> Tensor:
    return torch.cat([values, classes[:, None].to(values.dtype)], dim=1)
