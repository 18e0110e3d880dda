"""The study's neural detectors. Each trains on the source, and then adapts if `target` is another side."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from crosshunt.detectors.ranker.recipes import PAPER, QUICK, Recipe
from crosshunt.detectors.ranker.transfer import Protocol, SiameseTransfer
from crosshunt.detectors.study.contract import Detector, Rows
from crosshunt.errors import UserError
from crosshunt.networks import one_class
from crosshunt.networks.autoencoder import Autoencoder, reconstruct, start_at_the_mean
from crosshunt.networks.devices import Device, pick_device
from crosshunt.networks.training import seeded

OWN_RATE = 1e-3  # the Siamese paper gives none for Deep SVDD and DevNet
SMALL_LATENT = 8  # of the plain autoencoder of the 16 Siamese outputs


def study_recipe(preset: str) -> Recipe:
    """The paper's method under either preset. The default takes fewer and larger steps."""
    return PAPER if preset == "paper" else QUICK


class Deep(Detector):
    uses_source_labels = False

    def __init__(self, seed: int = 0, preset: str = "default", device: Device = "cpu") -> None:
        self.seed = seed
        self.recipe = study_recipe(preset)
        self.device = device


class Autoencoding(Deep):
    """Reconstruction error, as in the jobs `transfer_p0` to `transfer_p2`."""

    attention: bool

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        protocol: Protocol = "p1" if target is source else "p2"
        model = SiameseTransfer(
            protocol, replace(self.recipe, attention=self.attention), self.seed, self.device
        )
        self.model_ = model.fit(source.behaviours, None, target.behaviours)
        return self

    def score(self, target: Rows) -> np.ndarray:
        return self.model_.score(target.behaviours)


class AttentionAutoencoder(Autoencoding):
    """Under P3 it is the network that made the other detectors' rows."""

    attention = True

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        if target.networks is None:
            return super().fit(source, source_labels, target)
        self.model_ = target.networks
        return self


class PlainAutoencoder(Autoencoding):
    """Under P3 it reconstructs the target's Siamese outputs, scaled to lie between 0 and 1."""

    attention = False

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        if target.networks is None:
            return super().fit(source, source_labels, target)
        self.scale_ = max(float(target.matrix.max()), 1e-6)
        vectors, device = np.asarray(target) / self.scale_, pick_device(self.device)
        with seeded(self.seed):
            self.small_ = Autoencoder(vectors.shape[1], SMALL_LATENT, attention=False)
        if self.recipe.warm_start:
            start_at_the_mean(self.small_, np.average(vectors, axis=0, weights=target.counts))
        rows, schedule = torch.from_numpy(vectors).to(device), self.recipe.schedule(target.counts.sum())
        reconstruct(
            self.small_.to(device), rows, target.counts, schedule, seed=self.seed, label="Autoencoder"
        )
        self.small_.cpu()
        return self

    def score(self, target: Rows) -> np.ndarray:
        if target.networks is None:
            return super().score(target)
        return np.sqrt(_outputs(self.small_, target.matrix / self.scale_).sum(axis=1))


class Narrowed(Deep):
    """Reads the commonest columns, as many as the autoencoders do."""

    network_: nn.Module

    def score(self, target: Rows) -> np.ndarray:
        return _outputs(self.network_.cpu(), target.matrix[:, self.columns_])

    def _read(self, source: Rows, target: Rows) -> list[Tensor]:
        """Choose the columns, and return each side under them."""
        used = np.bincount(np.concatenate([source.matrix.indices, target.matrix.indices]), minlength=1)
        self.columns_ = np.argsort(-used, kind="stable")[
            : np.clip(np.count_nonzero(used), 1, self.recipe.max_width)
        ]
        dense = (side.matrix[:, self.columns_].toarray() for side in (source, target))
        return [torch.from_numpy(cells).to(pick_device(self.device)) for cells in dense]


class DeepSvdd(Narrowed):
    """P2 fine-tunes it on the target. Under P3 it trains on the target alone."""

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        sides = list(zip(self._read(source, target), (source.counts, target.counts), strict=True))
        sides = sides[1:] if target is source or target.networks else sides
        with seeded(self.seed):
            self.network_ = network = one_class.DeepSvdd(len(self.columns_)).to(sides[0][0].device)
        network.centre_on(*sides[0])
        for rows, counts in sides:
            schedule = replace(self.recipe.schedule(counts.sum()), learning_rate=OWN_RATE, weight_decay=1e-6)
            network.fit(rows, counts, schedule, seed=self.seed)
        return self


class DevNet(Narrowed):
    """The source's attacks are its known anomalies, and all other processes its unlabelled data.

    Against the target's processes alone, it would learn to tell the two sides apart instead.
    """

    uses_source_labels = True

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        if source_labels is None or not source_labels.any():
            raise UserError("DevNet needs a known attack in the source")
        rows = torch.cat(self._read(source, target))
        unlabelled = np.concatenate([source.counts - source_labels, target.counts * (target is not source)])
        schedule = self.recipe.schedule(target.counts.sum())
        with seeded(self.seed):
            self.network_ = network = one_class.DevNet(len(self.columns_)).to(rows.device)
        network.fit(
            rows,
            unlabelled,
            np.pad(source_labels, (0, len(target))),
            replace(schedule, learning_rate=max(schedule.learning_rate, OWN_RATE), weight_decay=1e-3),
            seed=self.seed,
        )
        return self


@torch.no_grad()
def _outputs(network: nn.Module, matrix: csr_array) -> np.ndarray:
    """Equal rows must tie, which a matrix product does not promise for rows in different places."""
    distinct, which = np.unique(matrix.toarray(), axis=0, return_inverse=True)
    return network(torch.from_numpy(distinct).float()).double().numpy()[which]
