"""The default model of a table with few labels: trees and networks, helped by a source where it does help."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from crosshunt.bundle import Storable
from crosshunt.detectors.mmd import StoredNetwork, TableModel
from crosshunt.detectors.prevalence import Calibration, calibrate
from crosshunt.detectors.shared_columns import as_target, shared_columns
from crosshunt.detectors.tree_bag import TreeBag
from crosshunt.networks.mmd import ARCHITECTURES
from crosshunt.networks.training import Schedule
from crosshunt.records.encoding import TableEncoder
from crosshunt.records.table import Labels, Table
from crosshunt.selection.information import capped_sample

FOLDS, MEMBERS = 10, 5  # each tree is blind to a tenth of the labels, and each network to a fifth
UNLABELLED_ROWS, LABELLED_ROWS, SOURCE_ROWS = 20_000, 20_000, 10_000
BAG_ROWS = 2000  # of each class
BATCH, STEPS = 128, 100
# Trees, and unlabelled rows that each takes as benign for every attack that it gets, and their weight in the score
ROUNDS = ((100, 1, 0.3), (200, 4, 0.45))
NETWORK_WEIGHT = 0.25
SHARED_WEIGHTS = (0.0, 0.3, 0.6)
DOUBT = 1.0  # the log likelihood that each use of the source must add


class RankAndLog(Storable):
    """Each number twice, as a rank and as a logarithm, then the categories. All have about unit spread."""

    def fit(self, frame: pd.DataFrame) -> Self:
        self.ranks_, self.logs_ = TableEncoder("quantile").fit(frame), TableEncoder("log", 24).fit(frame)
        rows = self._joined(frame)
        self.centre_, self.spread_ = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.1)
        return self

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        return ((self._joined(frame) - self.centre_) / self.spread_).clip(-6, 6)

    def _joined(self, frame: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.ranks_.numbers(frame), self.logs_.one_hot(frame)])


@dataclass(frozen=True)
class _Known:
    """The target's encoded rows: the labelled ones first, each with its class and its fold."""

    rows: np.ndarray
    attack: np.ndarray
    fold: np.ndarray

    @property
    def count(self) -> int:
        return len(self.attack)

    def calibrate(self, scores: np.ndarray) -> Calibration:
        unlabelled = scores[self.count :]
        return calibrate(unlabelled if len(unlabelled) >= 200 else scores, scores[: self.count], self.attack)


class TableTransfer(TableModel):
    """Scores a table from a few of its labels, its unlabelled rows and, optionally, a labelled source.

    Two rounds of trees and a small ensemble of networks learn from the labels, and take unlabelled rows as
    benign as far as the round before believes them to be. The source can add two things: MMD alignment of
    the networks, and trees on the columns that both tables have. Each is used only if it makes the held-out
    labels clearly more likely; otherwise the model is exactly the one that no source would give.

    After `fit`, `calibration_` has the estimated share of attacks, `source_uses_` what was tried with the
    source, and `shared_columns_` the pairs of columns.
    """

    def __init__(
        self,
        architecture: str = "small",
        activation: str = "relu",
        alpha: float = 0.02,
        same_columns: Mapping[str, str] | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.architecture = architecture
        self.activation = activation
        self.alpha = alpha
        self.same_columns = same_columns
        self.seed = seed
        self.device = device

    def fit(
        self,
        target: Table,
        verdicts: Labels,
        source: Table | None = None,
        source_labels: Labels | None = None,
    ) -> Self:
        rng = np.random.default_rng(self.seed)
        frame, known = self._encode(target, verdicts.of_both_classes("target"), rng)
        self.trees_: list[TreeBag] = []
        tree_score, benign_chance = np.zeros(len(frame)), np.ones(len(frame) - known.count)
        for trees, unlabelled, weight in ROUNDS:
            self.trees_.append(
                TreeBag.grow(known.rows, _bags(known, benign_chance, trees, unlabelled, rng), self.seed)
            )
            votes = _held_out_votes(self.trees_[-1], known)
            tree_score += weight * votes
            if len(self.trees_) == 1:
                benign_chance = 1 - known.calibrate(votes)(votes[known.count :])

        networks = [self._fit_network(known, benign_chance, np.zeros((0, 1)), np.zeros(0))]
        self.shared_columns_: dict[str, tuple[str, float]] = {}
        shared_score = np.zeros(len(frame))
        if source is not None and source_labels is not None:
            source_rows, source_attack = _source_sample(source, source_labels, rng)
            encoded = TableEncoder("normal", 24).fit(source_rows).one_hot(source_rows)
            networks.append(self._fit_network(known, benign_chance, encoded, source_attack))
            self.shared_columns_ = shared_columns(source, target, self.same_columns)
            if self.shared_columns_:
                self._fit_shared(as_target(source_rows, frame, self.shared_columns_), source_attack, rng)
                shared_score = self._shared_votes(frame)

        own_scores = [tree_score + NETWORK_WEIGHT * _held_out_chances(network, known) for network in networks]
        uses = list(product(range(len(networks)), SHARED_WEIGHTS if self.shared_columns_ else [0.0]))
        fits = [
            known.calibrate(_mixed(own_scores[aligned], shared_score, weight)) for aligned, weight in uses
        ]
        tried = pd.DataFrame(uses, columns=["mmd", "shared_weight"]).astype({"mmd": bool})
        tried["evidence"] = [fit.evidence - fits[0].evidence for fit in fits]
        best = int(np.argmax(tried["evidence"] - DOUBT * tried["mmd"] - DOUBT * (tried["shared_weight"] > 0)))
        self.source_uses_ = tried.assign(chosen=tried.index == best)
        self.weights_ = [*(weight for _, _, weight in ROUNDS), NETWORK_WEIGHT]
        self.network_, self.shared_weight_ = networks[uses[best][0]], uses[best][1]
        self.calibration_, self.threshold_, self.simulated = (
            fits[best],
            fits[best].threshold,
            target.simulated,
        )
        return self

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        rows = self.encoder_.transform(frame)
        own = np.dot(
            self.weights_,
            [*(trees.votes(rows) for trees in self.trees_), self.network_.chances(rows).mean(axis=0)],
        )
        return self.calibration_(
            _mixed(own, self._shared_votes(frame) if self.shared_weight_ else own, self.shared_weight_)
        )

    def _encode(
        self, target: Table, attack: np.ndarray, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, _Known]:
        labelled = np.flatnonzero(attack >= 0)
        labelled = (
            labelled[capped_sample(attack[labelled], LABELLED_ROWS, rng)]
            if len(labelled) > LABELLED_ROWS
            else rng.permutation(labelled)
        )
        labelled = labelled[np.argsort(attack[labelled], kind="stable")]
        frame = target.features.iloc[
            np.r_[labelled, rng.permutation(np.flatnonzero(attack < 0))[:UNLABELLED_ROWS]]
        ]
        self.encoder_ = RankAndLog().fit(frame)
        return frame, _Known(
            self.encoder_.transform(frame), attack[labelled] == 1, np.arange(len(labelled)) % FOLDS
        )

    def _fit_network(
        self, known: _Known, benign_chance: np.ndarray, source: np.ndarray, source_attack: np.ndarray
    ) -> StoredNetwork:
        labelled, unlabelled = np.split(known.rows, [known.count])
        visible = known.fold % MEMBERS != np.arange(MEMBERS)[:, None]
        # In a step, the source weighs as much as the labels, and the unlabelled rows half as much again.
        weight = min(known.count, BATCH) / BATCH
        arrays = [
            source,
            source_attack,
            labelled,
            known.attack,
            visible,
            unlabelled,
            1.5 * weight * benign_chance,
        ]
        network = StoredNetwork(
            source.shape[1],
            labelled.shape[1],
            ARCHITECTURES[self.architecture],
            self.activation,
            MEMBERS,
            self.seed,
        )
        schedule = Schedule(1, BATCH, learning_rate=5e-3, weight_decay=0.01)
        return network.fit(
            arrays,
            schedule,
            STEPS * BATCH,
            self.device,
            alpha=self.alpha,
            source_weight=weight,
            seed=self.seed,
        )

    def _fit_shared(self, frame: pd.DataFrame, attack: np.ndarray, rng: np.random.Generator) -> None:
        self.shared_encoder_ = TableEncoder("log", 24).fit(frame)
        attacks, benign = np.flatnonzero(attack), np.flatnonzero(attack == 0)
        bags = ((rng.choice(attacks, BAG_ROWS // 2), rng.choice(benign, BAG_ROWS)) for _ in range(60))
        self.shared_trees_ = TreeBag.grow(self.shared_encoder_.one_hot(frame), bags, self.seed, leaf=3)

    def _shared_votes(self, frame: pd.DataFrame) -> np.ndarray:
        return self.shared_trees_.votes(self.shared_encoder_.one_hot(frame))


def _mixed(own: np.ndarray, shared: np.ndarray, weight: float) -> np.ndarray:
    return ((1 - weight) * own + weight * shared).clip(0, 1)


def _source_sample(
    source: Table, labels: Labels, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    attack, labelled = labels.of_both_classes("source"), np.flatnonzero(labels.known)
    rows = labelled[capped_sample(attack[labelled], SOURCE_ROWS, rng)]
    return source.features.iloc[rows], attack[rows]


def _bags(
    known: _Known, benign_chance: np.ndarray, trees: int, unlabelled: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Tree t is blind to fold t % FOLDS. It gets a tenth of the unlabelled rows at most, so that the hidden
    attacks of a small table are not learnt as benign."""
    count = min(
        unlabelled * min(known.attack.sum(), BAG_ROWS) + 10 * (unlabelled > 1), len(benign_chance) // 10
    )
    drawn = known.count + np.searchsorted(
        benign_chance.cumsum(), rng.random((trees, count)) * benign_chance.sum() * (1 - 1e-9)
    )
    for tree in range(trees):
        seen = rng.permutation(np.flatnonzero(known.fold != tree % FOLDS))
        yield seen[known.attack[seen]][:BAG_ROWS], np.r_[seen[~known.attack[seen]][:BAG_ROWS], drawn[tree]]


def _held_out_votes(trees: TreeBag, known: _Known) -> np.ndarray:
    """Every row's score; a labelled row's comes from the trees that were blind to it."""
    votes = np.r_[np.zeros(known.count), trees.votes(known.rows[known.count :])]
    for fold in range(FOLDS):
        rows = np.flatnonzero(known.fold == fold)
        votes[rows] = trees.votes(known.rows[rows], slice(fold, None, FOLDS))
    return votes


def _held_out_chances(network: StoredNetwork, known: _Known) -> np.ndarray:
    chances = network.chances(known.rows)
    return np.r_[
        chances[known.fold % MEMBERS, np.arange(known.count)], chances[:, known.count :].mean(axis=0)
    ]
