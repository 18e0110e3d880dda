"""The default model of a table with few labels: trees and networks, helped by a source where it does help."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from crosshunt.bundle import Storable
from crosshunt.detectors.table_transfer.mmd import StoredNetwork, TableModel
from crosshunt.detectors.table_transfer.prevalence import Calibration, calibrate
from crosshunt.detectors.table_transfer.shared_columns import SharedTrees, as_target, shared_columns
from crosshunt.detectors.table_transfer.tree_bag import TreeBag
from crosshunt.metrics.classification import binary_scores
from crosshunt.networks.mmd import ARCHITECTURES
from crosshunt.networks.training import Schedule
from crosshunt.records.encoding import TableEncoder
from crosshunt.records.table import Kind, Labels, Table
from crosshunt.selection.information import capped_sample

FOLDS, MEMBERS = 10, 5  # each tree is blind to a tenth of the labels, and each network to a fifth
UNLABELLED_ROWS, LABELLED_ROWS, SOURCE_ROWS = 20_000, 20_000, 10_000
BAG_ROWS = 2000  # of each class
BATCH, STEPS = 128, 100
ROUNDS = ((60, 0), (100, 1), (200, 4))  # trees, and the unlabelled rows that each gets for every attack
WEIGHTS = (0.12, 0.2, 0.43, 0.25)  # of the rounds and of the networks, in the score
SHARED_WEIGHT = 0.3
SHARED_AUC = 0.8  # on the target's labels, below which the shared columns are not even tried
DOUBT = 0.5  # the log likelihood that each use of the source must add


class RankAndLog(Storable):
    """Each number twice, as a rank and as a logarithm, then the categories. All have about unit spread."""

    def fit(self, frame: pd.DataFrame) -> Self:
        self.ranks_, self.logs_ = TableEncoder("quantile").fit(frame), TableEncoder("log", 24).fit(frame)
        rows = self._joined(frame)
        self.centre_, self.spread_ = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.1)
        return self

    @property
    def kinds_(self) -> dict[str, Kind]:
        return self.ranks_.kinds_

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        return ((self._joined(frame) - self.centre_) / self.spread_).clip(-6, 6)

    def _joined(self, frame: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.ranks_.numbers(frame), self.logs_.one_hot(frame)])


@dataclass(frozen=True)
class _Rows:
    """The target's encoded rows. A list of scores has the labelled rows' held-out ones first."""

    labelled: np.ndarray
    attack: np.ndarray
    unlabelled: np.ndarray

    @property
    def fold(self) -> np.ndarray:
        return np.arange(len(self.attack)) % FOLDS

    def calibrate(self, scores: np.ndarray) -> Calibration:
        held_out, unlabelled = np.split(scores, [len(self.attack)])
        return calibrate(unlabelled if len(unlabelled) >= 200 else scores, held_out, self.attack)

    def bags(
        self, trees: int, ratio: int, benign_chance: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Attacks and benign rows for each tree; tree t is blind to fold t % FOLDS. A tree gets a tenth of
        the unlabelled rows at most, so that the hidden attacks of a small table are not learnt as benign."""
        count = min(ratio * min(self.attack.sum(), BAG_ROWS), len(self.unlabelled) // 10)
        drawn = benign_chance.cumsum().searchsorted(
            rng.random((trees, count)) * benign_chance.sum() * (1 - 1e-9)
        )
        for tree in range(trees):
            seen = rng.permutation(np.flatnonzero(self.fold != tree % FOLDS))
            attacks, benign = (
                self.labelled[seen[self.attack[seen] == side][:BAG_ROWS]] for side in (True, False)
            )
            yield attacks, np.r_[benign, self.unlabelled[drawn[tree]]]

    def tree_scores(self, trees: TreeBag) -> np.ndarray:
        held_out = np.zeros(len(self.attack))
        for fold in range(FOLDS):
            held_out[self.fold == fold] = trees.votes(
                self.labelled[self.fold == fold], slice(fold, None, FOLDS)
            )
        return np.r_[held_out, trees.votes(self.unlabelled)]

    def network_scores(self, network: StoredNetwork) -> np.ndarray:
        held_out = network.chances(self.labelled)[self.fold % MEMBERS, np.arange(len(self.attack))]
        return np.r_[held_out, network.chances(self.unlabelled).mean(axis=0)]


class TableTransfer(TableModel):
    """Scores a table from a few of its labels, its unlabelled rows and, optionally, a labelled source.

    Three rounds of trees and a small ensemble of networks learn from the labels. The later ones also take
    unlabelled rows as benign, as far as the earlier ones believe them to be. The source can add two things:
    MMD alignment of the networks, and trees on the columns that both tables have. Each is used only if it
    makes the held-out labels more likely; otherwise the model is exactly the one that no source would give.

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
        frame, rows = self._encode(target, verdicts.of_both_classes("target"), rng)
        tree_scores, benign_chance = self._fit_trees(rows, rng)
        networks = [self._fit_network(rows, benign_chance, np.zeros((0, 1)), np.zeros(0))]
        shared: list[tuple[SharedTrees | None, np.ndarray | None]] = [(None, None)]
        self.shared_columns_ = shared_columns(source, target, self.same_columns) if source else {}
        if source is not None and source_labels is not None:
            theirs, attack = _source_sample(source, source_labels, rng)
            encoded = TableEncoder("normal", 24).fit(theirs).one_hot(theirs)
            networks.append(self._fit_network(rows, benign_chance, encoded, attack))
            if self.shared_columns_:
                trees = SharedTrees().fit(as_target(theirs, frame, self.shared_columns_), attack, self.seed)
                votes = trees.votes(frame)
                if binary_scores(rows.attack, rows.attack, votes[: len(rows.attack)])["auc"] >= SHARED_AUC:
                    shared.append((trees, votes))

        self.weights_ = (*WEIGHTS, SHARED_WEIGHT)
        network_scores = [rows.network_scores(network) for network in networks]
        uses = np.array(list(product(range(len(networks)), range(len(shared)))))
        fits = [rows.calibrate(self._mixed([*tree_scores, network_scores[i]], shared[j][1])) for i, j in uses]
        evidence = np.array([fit.evidence - fits[0].evidence for fit in fits])
        best = int(np.argmax(evidence - DOUBT * uses.sum(axis=1)))
        tried = pd.DataFrame(uses.astype(bool), columns=["mmd", "shared_columns"])
        self.source_uses_ = tried.assign(evidence=evidence, chosen=tried.index == best)
        self.network_, self.shared_trees_ = networks[uses[best, 0]], shared[uses[best, 1]][0]
        self.calibration_, self.threshold_, self.simulated = (
            fits[best],
            fits[best].threshold,
            target.simulated,
        )
        return self

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        rows = self.encoder_.transform(frame)
        own = [*(trees.votes(rows) for trees in self.trees_), self.network_.chances(rows).mean(axis=0)]
        return self.calibration_(
            self._mixed(own, self.shared_trees_.votes(frame) if self.shared_trees_ else None)
        )

    def _mixed(self, own: list[np.ndarray], shared: np.ndarray | None) -> np.ndarray:
        *weights, shared_weight = self.weights_
        score = np.average(own, axis=0, weights=weights)
        return score if shared is None else score + shared_weight * (shared - score)

    def _encode(
        self, target: Table, attack: np.ndarray, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, _Rows]:
        labelled = np.flatnonzero(attack >= 0)
        labelled = labelled[capped_sample(attack[labelled], LABELLED_ROWS, rng)]
        labelled = labelled[np.argsort(attack[labelled], kind="stable")]  # so that each fold has both classes
        frame = target.features.iloc[
            np.r_[labelled, rng.permutation(np.flatnonzero(attack < 0))[:UNLABELLED_ROWS]]
        ]
        self.encoder_ = RankAndLog().fit(frame)
        known, unknown = np.split(self.encoder_.transform(frame), [len(labelled)])
        return frame, _Rows(known, attack[labelled] == 1, unknown)

    def _fit_trees(self, rows: _Rows, rng: np.random.Generator) -> tuple[list[np.ndarray], np.ndarray]:
        """Each round's scores, and the chance that each unlabelled row is benign."""
        self.trees_: list[TreeBag] = []
        scores, benign_chance = [], np.ones(len(rows.unlabelled))
        for trees, ratio in ROUNDS:
            self.trees_.append(TreeBag.grow(rows.bags(trees, ratio, benign_chance, rng), self.seed))
            scores.append(rows.tree_scores(self.trees_[-1]))
            if ratio == 1:
                benign_chance = 1 - rows.calibrate(scores[-1])(scores[-1][len(rows.attack) :])
        return scores, benign_chance

    def _fit_network(
        self, rows: _Rows, benign_chance: np.ndarray, source: np.ndarray, source_attack: np.ndarray
    ) -> StoredNetwork:
        visible = rows.fold % MEMBERS != np.arange(MEMBERS)[:, None]
        # In a step, the source weighs as much as the labels, and the unlabelled rows half as much again.
        weight = min(len(rows.attack), BATCH) / BATCH
        arrays = [
            source,
            source_attack,
            rows.labelled,
            rows.attack,
            visible,
            rows.unlabelled,
            1.5 * weight * benign_chance,
        ]
        design = ARCHITECTURES[self.architecture]
        network = StoredNetwork(
            source.shape[1], rows.labelled.shape[1], design, self.activation, MEMBERS, self.seed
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


def _source_sample(
    source: Table, labels: Labels, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    attack, labelled = labels.of_both_classes("source"), np.flatnonzero(labels.known)
    rows = labelled[capped_sample(attack[labelled], SOURCE_ROWS, rng)]
    return source.features.iloc[rows], attack[rows]
