"""The method of "From One Attack Domain to Another", step by step: its protocols P0 to P3."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal, Self

import numpy as np
import polars as pl
import torch
from pydantic import NonNegativeInt
from scipy.sparse import csr_array
from torch import Tensor

from crosshunt.detectors.contract import Estimator
from crosshunt.detectors.ranker.recipes import PAPER, Recipe
from crosshunt.networks import alignment
from crosshunt.networks.autoencoder import Autoencoder, reconstruct, start_at_the_mean
from crosshunt.networks.devices import Device, pick_device
from crosshunt.networks.siamese import Pairs, Siamese
from crosshunt.networks.training import seeded
from crosshunt.records.behaviours import Behaviours, attribute_keys, pooled_attributes
from crosshunt.selection.attributes import AttributeSelection, select_attributes
from crosshunt.simulate.synthetic import Augment, Augmentation

Protocol = Literal["p0", "p1", "p2", "p3"]

MAX_TRAINING_ROWS = 20_000  # of each side; about as many as training draws
CHUNK_ROWS = 2048
ATTACK_SHARE = 0.2  # of the anchors of attack-aware pairs


class SiameseTransfer(Estimator):
    """An attention autoencoder, trained on a source and adapted to a target as far as `protocol` says.

    `fit` runs the protocol's steps. Each step also stands alone, and returns a new model.
    `attacks` is always the number of known attack processes in each of the source's behaviours.
    """

    columns_: np.ndarray
    """The hashed keys of the attributes that the networks read. A saved model holds no names."""
    dropped_: np.ndarray
    """The keys of those that selection left out."""
    autoencoder_: Autoencoder
    siamese_: Siamese
    curves_: dict[str, list[float]]

    def __init__(
        self,
        protocol: Protocol = "p3",
        recipe: Recipe = PAPER,
        seed: NonNegativeInt = 0,
        device: Device = "auto",
    ) -> None:
        self.protocol = protocol
        self.recipe = recipe
        self.seed = seed
        self.device = device

    def fit(self, source: Behaviours, attacks: np.ndarray | None, target: Behaviours) -> Self:
        """Train under the protocol."""
        self.check_settings()
        if self.protocol in ("p0", "p1"):
            model = self.pretrain(source)
        elif self.protocol == "p2":
            model = self.pretrain(source, target).fine_tune(source, target)
        else:
            source, attacks, target = self.augment(source, attacks, target).apply(source, attacks, target)
            selection = self.select(source) if self.recipe.selection and self.recipe.share < 1 else None
            model = self.pretrain(source, target, selection).fine_tune(source, target)
            model = model.refine(source, attacks, target).align(source, attacks, target)
        vars(self).update(vars(model))
        return self

    def augment(
        self,
        source: Behaviours,
        attacks: np.ndarray | None,
        target: Behaviours,
        method: Augment | None = None,
    ) -> Augmentation:
        """Step 1: synthetic rows for both sides, from `method` or else the recipe's generators."""
        method = method or self.recipe.augment
        return Augmentation.make(source, attacks, target, method, self.seed, self.device)

    def select(self, source: Behaviours) -> AttributeSelection:
        """Step 2: score the attributes through a surrogate autoencoder that has no attention."""
        surrogate = self.untrained([source], None, attention=False)
        rows, counts, _ = surrogate._training_rows(source)
        surrogate._reconstruct(rows, counts, len(source.processes), "Surrogate")
        share = self.recipe.share if self.recipe.selection else 1.0
        return select_attributes(
            self._seen(source),
            surrogate.columns_,
            surrogate.autoencoder_,
            rows,
            counts,
            share=share,
            seed=self.seed,
        )

    def pretrain(
        self,
        source: Behaviours,
        target: Behaviours | None = None,
        selection: AttributeSelection | None = None,
    ) -> Self:
        """Step 3: train on the source. The target only lends its columns, for fine-tuning to fill."""
        model = self.untrained(
            [source] if target is None else [source, target], selection, self.recipe.attention
        )
        rows, counts, _ = model._training_rows(source)
        held = np.random.default_rng(self.seed).binomial(counts.astype(int), self.recipe.validation_share)
        held *= held.sum() < counts.sum()
        model._reconstruct(rows, counts - held, len(source.processes), "Pretraining", held)
        return model

    def fine_tune(self, source: Behaviours, target: Behaviours) -> Self:
        """Step 4: train on the target. P3 replays the source (Equation 14); P2 has dropout instead."""
        model = deepcopy(self)
        rows, counts, _ = self._training_rows(target)
        if self.protocol == "p2":
            model.autoencoder_.dropout.p = self.recipe.dropout
        else:
            old_rows, old_counts, _ = self._training_rows(source)
            rows, counts = (
                torch.cat([rows, old_rows]),
                np.concatenate([counts, self.recipe.replay * old_counts]),
            )
        model._reconstruct(rows, counts, len(target.processes), "Fine-tuning")
        return model

    def refine(self, source: Behaviours, attacks: np.ndarray | None, target: Behaviours) -> Self:
        """Step 5: refine the latent space by InfoNCE."""
        steps: dict[str, set[alignment.Term]] = (
            {"Contrastive": {"contrast"}} if self.recipe.contrastive else {}
        )
        return self._train_on_pairs(source, attacks, target, steps)

    def align(self, source: Behaviours, attacks: np.ndarray | None, target: Behaviours) -> Self:
        """Step 6: train the Siamese network, and then everything under the joint loss."""
        steps: dict[str, set[alignment.Term]] = {
            "Siamese": {"siamese"},
            "Joint": {"reconstruction", "siamese"},
        }
        if not self.recipe.siamese:
            steps = {"Joint": {"reconstruction"}}
        if self.recipe.contrastive:
            steps["Joint"].add("contrast")
        return self._train_on_pairs(source, attacks, target, steps)

    def score(self, target: Behaviours) -> np.ndarray:
        """Step 7: each behaviour's reconstruction error (Equation 21)."""
        return self.encode(target)[1]

    @torch.no_grad()
    def encode(self, side: Behaviours) -> tuple[np.ndarray, np.ndarray]:
        """Each behaviour's latent vector, and its reconstruction error.

        An attribute that the network has no column for is reconstructed as 0, unless selection dropped it.
        """
        self.check_fitted()
        seen = self._seen(side)
        inside = seen.aligned(self.columns_)
        outside = np.diff(seen.matrix.indptr) - np.diff(inside.indptr)
        if len(self.dropped_):
            outside -= np.diff(seen.aligned(self.dropped_).indptr)
        latent, squared = torch.empty(len(side), self.recipe.latent), torch.empty(len(side))
        for part, rows in _chunks(inside):
            latent[part] = self.autoencoder_.encode(rows)[0]
            squared[part] = self.autoencoder_.decode(latent[part]).sub_(rows).square_().sum(dim=1)
        return latent.numpy(), np.sqrt(squared.double().numpy() + outside).round(5)

    @torch.no_grad()
    def latent(self, side: Behaviours) -> np.ndarray:
        """Each behaviour's latent vector alone, which needs no decoding."""
        self.check_fitted()
        latent = torch.empty(len(side), self.recipe.latent)
        for part, rows in _chunks(self._seen(side).aligned(self.columns_)):
            latent[part] = self.autoencoder_.encode(rows)[0]
        return latent.numpy()

    @torch.no_grad()
    def embed(self, side: Behaviours) -> tuple[np.ndarray, np.ndarray]:
        """Each behaviour's latent vector, and the Siamese network's 16 outputs for it."""
        latent = self.latent(side)
        outputs = [self.siamese_(part) for part in torch.from_numpy(latent).split(CHUNK_ROWS)]
        return latent, torch.cat(outputs).numpy()

    def groups(self, source: Behaviours, target: Behaviours) -> list[np.ndarray]:
        """Each side's pseudo-labels: the nearest of the source's K-Means centres in the latent space."""
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        latent = [self.latent(side) for side in (source, target)]
        clusters = min(self.recipe.clusters, len(np.unique(latent[0][:MAX_TRAINING_ROWS].round(3), axis=0)))
        with threadpool_limits(1, "openmp"):  # the order of a sum over threads would vary from run to run
            means = KMeans(clusters, n_init=1, random_state=self.seed)
            means.fit(latent[0][:MAX_TRAINING_ROWS], sample_weight=self._counts(source)[:MAX_TRAINING_ROWS])
            return [means.predict(side) for side in latent]

    def to_state(self) -> dict[str, Any]:
        weights = {name: getattr(self, name).state_dict() for name in ("autoencoder_", "siamese_")}
        return {**super().to_state(), **weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model._build("attention.0.weight" in state["autoencoder_"])
        model.autoencoder_.load_state_dict(state["autoencoder_"])
        model.siamese_.load_state_dict(state["siamese_"])
        return model

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return state | {name: attribute_keys(state[name]) for name in ("columns_", "dropped_")}

    def _seen(self, side: Behaviours) -> Behaviours:
        return side.with_words if self.recipe.attack_aware else side

    def _counts(self, side: Behaviours) -> np.ndarray:
        return np.ones(len(side)) if self.recipe.attack_aware else side.counts.astype(float)

    def _build(self, attention: bool) -> None:
        with seeded(self.seed):
            self.autoencoder_ = Autoencoder(len(self.columns_), self.recipe.latent, attention).eval()
            self.siamese_ = Siamese(self.recipe.latent).eval()

    def untrained(
        self, sides: list[Behaviours], selection: AttributeSelection | None, attention: bool
    ) -> Self:
        """The networks as training finds them, with columns for `sides`, of which the source is first."""
        model = type(self)(self.protocol, self.recipe, self.seed, self.device)
        source = self._seen(sides[0])
        pooled = pooled_attributes(*map(self._seen, sides))
        dropped = selection.dropped if selection else source.attributes.clear()
        pooled = pooled.join(dropped, on=["view", "name"], how="anti")
        if self.recipe.attack_aware:
            # A view that the source lacks, or an attribute of one behaviour, has nothing to be aligned with.
            repeated = pl.col("behaviours") >= min(2, pooled["behaviours"].to_numpy().max())
            pooled = pooled.filter(pl.col("view").is_in(source.views), repeated)
        pooled = pooled.sort("behaviours", "processes", "view", "name", descending=[True, True, False, False])
        model.columns_ = attribute_keys(pooled.head(self.recipe.max_width).select("view", "name"))
        model.dropped_, model.curves_ = attribute_keys(dropped), {}
        model._build(attention)
        if self.recipe.warm_start:
            counts = self._counts(source)
            start_at_the_mean(model.autoencoder_, counts @ source.aligned(model.columns_) / counts.sum())
        return model

    def _training_rows(
        self, side: Behaviours, keep: np.ndarray | None = None
    ) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """Distinct rows as bytes, their counts and their places. Too many are sampled, all but `keep`."""
        counts, chosen = self._counts(side), np.arange(len(side))
        if len(side) > MAX_TRAINING_ROWS:
            chances = np.minimum(1, MAX_TRAINING_ROWS * np.sqrt(counts) / np.sqrt(counts).sum())
            chances = chances if keep is None else np.maximum(chances, keep)
            chosen = np.flatnonzero(np.random.default_rng(self.seed).random(len(side)) < chances)
            counts = counts[chosen] / chances[chosen]
        cells = self._seen(side).aligned(self.columns_)[chosen].astype(np.uint8).toarray()
        return torch.from_numpy(cells), counts, chosen

    def _reconstruct(
        self, rows: Tensor, counts: np.ndarray, processes: int, label: str, held_out: np.ndarray | None = None
    ) -> None:
        device, schedule = pick_device(self.device), self.recipe.schedule(processes)
        history = reconstruct(
            self.autoencoder_.to(device),
            rows.to(device),
            counts,
            schedule,
            seed=self.seed,
            label=label,
            held_out=held_out,
        )
        self.autoencoder_.cpu()
        self.curves_[label] = history.train
        if history.validation:
            self.curves_[f"{label}, validation"] = history.validation

    def _train_on_pairs(
        self,
        source: Behaviours,
        attacks: np.ndarray | None,
        target: Behaviours,
        steps: dict[str, set[alignment.Term]],
    ) -> Self:
        known = (
            attacks > 0 if attacks is not None and self.recipe.attack_aware else np.zeros(len(source), bool)
        )
        old_rows, old_counts, old = self._training_rows(source, known)
        new_rows, new_counts, new = self._training_rows(target)
        old_groups, new_groups = self.groups(source, target)
        is_attack = np.concatenate([known[old], np.zeros(len(new), bool)])
        groups = np.where(is_attack, self.recipe.clusters, np.concatenate([old_groups[old], new_groups[new]]))
        counts = np.concatenate([self.recipe.replay * old_counts, new_counts])
        anchors = counts if self.recipe.plain_pairs else None
        if is_attack.any():
            anchors = np.where(is_attack, ATTACK_SHARE / is_attack.mean(), 1 - ATTACK_SHARE)

        model, device = deepcopy(self), pick_device(self.device)
        rows = torch.cat([old_rows, new_rows]).to(device)
        pairs = Pairs(groups, np.arange(len(groups)) >= len(old), device)
        for label, terms in steps.items():
            history = alignment.align(
                model.autoencoder_.to(device),
                model.siamese_.to(device),
                rows,
                counts,
                pairs,
                terms,
                self.recipe.schedule(len(target.processes), pairs=True),
                seed=self.seed,
                label=label,
                anchors=anchors,
                noise=self.recipe.noise,
                whole_batch=self.recipe.plain_pairs,
            )
            model.curves_[label] = history.train
        model.autoencoder_.cpu()
        model.siamese_.cpu()
        return model


def _chunks(matrix: csr_array) -> Iterator[tuple[slice, Tensor]]:
    for start in range(0, matrix.shape[0], CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        yield part, torch.from_numpy(matrix[part].toarray())
