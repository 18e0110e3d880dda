"""A supervised network over a table: its inputs, its training and its scores."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from crosshunt.detectors.transvae.calibration import Calibration
from crosshunt.detectors.transvae.edges import number_edges, tree_thresholds
from crosshunt.detectors.transvae.settings import Recipe
from crosshunt.detectors.transvae.splits import Rows
from crosshunt.errors import UserError
from crosshunt.networks.checkpoints import fingerprint
from crosshunt.networks.devices import memory_advice, pick_device, threads_for
from crosshunt.networks.tokens import Basis
from crosshunt.networks.training import History, Schedule, Training, seeded, train_together
from crosshunt.networks.transvae import TableNetwork
from crosshunt.progress import progress
from crosshunt.records.encoding import TableEncoder

# Scoring goes in blocks of about this many cells: a CPU's cache holds the first, and the second fills a GPU.
BLOCK_CELLS = {"cpu": 2**12, "cuda": 2**16}
MOST_FEATURES = 512  # attention costs the square of this
ADVICE = "Lower d_model, num_layers or members"

Kind = Callable[[Basis, Any], TableNetwork]
Work = Callable[[TableNetwork, Tensor], Tensor]


class TableNetworks:
    """The members of one model, each built as `kind(basis, design)`. Their logits are averaged."""

    def __init__(self, kind: Kind, design: Any, recipe: Recipe, seed: int = 0, device: str = "auto") -> None:
        self.kind, self.design, self.recipe, self.seed = kind, design, recipe, seed
        self.device = pick_device(device)
        self.seeds = np.random.SeedSequence(seed).generate_state(recipe.members).tolist()
        self.calibration = Calibration()

    def build(self, encoder: TableEncoder, edges: list[np.ndarray]) -> None:
        """Make the untrained members."""
        self.encoder, self.edges, self.members = encoder, edges, []
        nominal = [name in encoder.categorical_ for name in encoder.columns_]
        for seed in self.seeds:
            with seeded(seed):
                self.members.append(self.kind(Basis(edges, nominal), self.design).to(self.device).eval())

    def inputs(self, features: pd.DataFrame) -> Tensor:
        """(rows, features) on the device."""
        return torch.from_numpy(np.ascontiguousarray(self.encoder.ordinal(features))).to(self.device)

    def logits(self, features: pd.DataFrame) -> np.ndarray:
        """(rows,) before calibration."""
        return self.mean(lambda member, block: member(block), features)

    def mean(self, work: Work, features: pd.DataFrame, members: int | None = None) -> np.ndarray:
        """What `work` gives for each row, averaged over the members or the first few of them."""
        with (
            torch.no_grad(),
            memory_advice("Scoring", ADVICE),
            threads_for(self.members[0], self.recipe.batch_size),
        ):
            means = [
                torch.stack([work(member, block) for member in self.members[:members]]).mean(0)
                for block in progress(blocks(self.inputs(features)), "Scoring")
            ]
            return torch.cat(means).cpu().double().numpy()

    def representation(self, features: pd.DataFrame) -> np.ndarray:
        """(rows, width): what the first member's last layer sees."""
        return self.mean(lambda member, block: member.represent(member.basis(block))[0], features, members=1)

    def prepare(self, train: Rows, validation: Rows, label: str, checkpoints: Path | None) -> list[Training]:
        """Learn the inputs' scales and pieces from the training rows, and set up each member's training."""
        recipe, columns = self.recipe, train.features.shape[1]
        if not 0 < columns <= MOST_FEATURES:
            raise UserError(
                f"{label} takes 1 to {MOST_FEATURES} features, but the table has {columns:,}. "
                "Choose among them with select=true, keep_columns or drop_columns."
            )
        self.encoder = TableEncoder(recipe.scaling).fit(train.features)
        (inputs, labels), (held, held_labels) = data = [
            (self.inputs(rows.features), torch.tensor(rows.attack, dtype=torch.float32, device=self.device))
            for rows in (train, validation)
        ]
        self.build(self.encoder, self._fit_edges(inputs.cpu().numpy(), train.attack))
        schedule = Schedule(
            recipe.epochs_for(*inputs.shape),
            recipe.batch_size,
            recipe.learning_rate,
            recipe.weight_decay,
            recipe.patience,
            decoupled=True,
            anneal=recipe.anneal,
        )
        name = checkpoints and fingerprint((self.design, recipe, self.device), *data[0], *data[1])
        held_blocks = list(zip(blocks(held), held_labels.split(len(blocks(held)[0])), strict=True))

        def training(member: TableNetwork, seed: int) -> Training:
            return Training(
                member,
                lambda index: member.loss(inputs[index], labels[index]),
                len(inputs),
                schedule,
                seed=seed,
                label=label,
                validate=lambda: sum(member.loss(x, y) * len(y) for x, y in held_blocks) / len(held),
                checkpoint=checkpoints and checkpoints / f"{name}-{seed}.safetensors",
                capture=True,
                bf16=True,
                compile=recipe.compile,
            )

        return list(map(training, self.members, self.seeds))

    def _fit_edges(self, inputs: np.ndarray, attack: np.ndarray) -> list[np.ndarray]:
        if not self.recipe.bins:
            return [np.zeros(0)] * inputs.shape[1]
        codes = dict(zip(self.encoder.categorical_, self.encoder.cardinalities_, strict=True))
        thresholds = tree_thresholds(inputs, attack, self.recipe.steps)
        return [
            np.linspace(0, 1, codes[name]) if name in codes else number_edges(values, self.recipe.bins, own)
            for name, values, own in zip(self.encoder.columns_, inputs.T, thresholds, strict=True)
        ]


def fit_together(
    models: Sequence[TableNetworks],
    data: Sequence[tuple[Rows, Rows]],
    label: str,
    checkpoints: Path | None = None,
) -> list[list[History]]:
    """Fit each model to its training and validation rows. Returns the histories of each one's members."""
    with memory_advice(label, ADVICE):
        pairs = zip(models, data, strict=True)
        trainings = [each for model, rows in pairs for each in model.prepare(*rows, label, checkpoints)]
    histories = iter(train_together(trainings))
    for model, (_, validation) in zip(models, data, strict=True):
        if model.recipe.calibrate:
            model.calibration = Calibration.fit(model.logits(validation.features), validation.attack)
    for training in trainings:
        if training.checkpoint:
            training.checkpoint.unlink(missing_ok=True)
    return [[next(histories) for _ in model.members] for model in models]


def blocks(inputs: Tensor) -> tuple[Tensor, ...]:
    return inputs.split(math.ceil(BLOCK_CELLS[inputs.device.type] / inputs.shape[1]))
