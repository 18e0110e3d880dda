"""The default model of a table with few labels: trees and networks, helped by a source where it does help."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from crosshunt.bundle import Storable
from crosshunt.detectors.table_transfer.model import Activation, Alpha, Size, TableModel
from crosshunt.detectors.table_transfer.perceptrons import (
    BATCH,
    LEARNING_RATE,
    STEPS,
    WEIGHT_DECAY,
    Perceptrons,
)
from crosshunt.detectors.table_transfer.prevalence import Calibration, calibrate
from crosshunt.detectors.table_transfer.shared_columns import as_target, shared_columns
from crosshunt.detectors.table_transfer.source_trees import SourceTrees
from crosshunt.detectors.table_transfer.tree_bag import TreeBag
from crosshunt.networks import Device
from crosshunt.records.encoding import TableEncoder
from crosshunt.records.table import Kind, Labels, Table
from crosshunt.selection.information import capped_sample

if TYPE_CHECKING:
    from crosshunt.detectors.table_transfer.mmd import StoredNetwork

FOLDS, MEMBERS = 10, 5  # each tree is blind to a tenth of the labels, and each network to a fifth
UNLABELLED_ROWS, LABELLED_ROWS, SOURCE_ROWS = 20_000, 20_000, (10_000, 5000)  # the last: benign, and attacks
BAG_ROWS = 2000  # of each class
LEAST_POPULATION = 200  # unlabelled rows, below which the labelled ones join them in calibration
UNLABELLED_WEIGHT, ALPHA = 1.5, 0.02  # in the networks' loss: of the unlabelled rows together, and of MMD
ROUNDS = ((60, 0), (100, 1), (200, 4))  # trees, and the unlabelled rows that each gets for every attack
WEIGHTS = (0.12, 0.2, 0.43, 0.25)  # of the rounds and of the networks, in the score
# Each use of a source, as the weights of the target's own score, the source's attacks and the surplus.
MIXES = {
    "none": (1.0, 0.0, 0.0),
    "mmd": (1.0, 0.0, 0.0),
    "attacks": (0.5, 0.5, 0.0),
    "attacks and benign rows": (0.34, 0.33, 0.33),
    "mostly benign rows": (0.2, 0.2, 0.6),
}
# The log likelihood that a use must add. It is least where the source has most of the target's columns.
SHARED_SHARES, DOUBTS = (0.35, 0.75), (3.5, 0.5)


class RankAndLog(Storable):
    """Each number twice, as a rank and as a logarithm, then the categories. All have about unit spread."""

    def fit_transform(self, frame: pd.DataFrame) -> np.ndarray:
        self.ranks_, self.logs_ = TableEncoder("quantile").fit(frame), TableEncoder("log", 24).fit(frame)
        rows = self._joined(frame)
        self.centre_, self.spread_ = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.1)
        return self._scaled(rows)

    @property
    def kinds_(self) -> dict[str, Kind]:
        return self.ranks_.kinds_

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        return self._scaled(self._joined(frame))

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.centre_) / self.spread_).clip(-6, 6)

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
        if len(unlabelled) < LEAST_POPULATION:
            return calibrate(scores, held_out, self.attack)
        return calibrate(unlabelled, held_out, self.attack, self.drawn(ROUNDS[-1][1]) / len(unlabelled))

    def drawn(self, ratio: int) -> int:
        """The unlabelled rows that a tree takes for benign. They are a tenth at most, so that the hidden
        attacks of a small table are not learnt as benign."""
        return min(ratio * min(self.attack.sum(), BAG_ROWS), len(self.unlabelled) // 10)

    def bags(
        self, trees: int, ratio: int, benign_chance: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Attacks and benign rows for each tree; tree t is blind to fold t % FOLDS."""
        count = self.drawn(ratio)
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
        return np.r_[trees.held_out_votes(self.labelled, FOLDS), trees.votes(self.unlabelled)]

    def network_scores(self, network: "Perceptrons | StoredNetwork") -> np.ndarray:
        held_out = network.chances(self.labelled)[self.fold % MEMBERS, np.arange(len(self.attack))]
        return np.r_[held_out, network.chances(self.unlabelled).mean(axis=0)]


class TableTransfer(TableModel):
    """Scores a table from a few of its labels, its unlabelled rows and, optionally, a labelled source.

    Three rounds of trees and a small ensemble of networks learn from the labels. The later ones also take
    unlabelled rows as benign, as far as the earlier ones believe them to be. The source trains
    `SourceTrees` on the columns that both tables have. It is used only if it makes the held-out labels more
    likely; otherwise the model is exactly the one that no source would give.

    With `architecture`, `activation` or `alpha`, the networks are the MMD paper's, on `device`, and the
    source is also tried for aligning them. That seldom helps, and takes three times as long.

    After `fit`, `calibration_` has the estimated share of attacks, `source_uses_` what was tried with the
    source, and `shared_columns_` the pairs of columns.
    """

    def __init__(
        self,
        architecture: Size | None = None,
        activation: Activation | None = None,
        alpha: Alpha | None = None,
        same_columns: Mapping[str, str] | None = None,
        seed: NonNegativeInt = 0,
        device: Device = "auto",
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
        """`verdicts` are the target's few labels. A source may have other columns."""
        self.check_settings()
        if self.device == "cuda":
            from crosshunt.networks.devices import pick_device

            pick_device(self.device)
        rng = np.random.default_rng(self.seed)
        frame, rows = self._encode(target, verdicts.of_both_classes("target"), rng)
        tree_scores, benign_chance = self._fit_trees(rows, rng)
        networks = {"none": self._fit_network(rows, benign_chance)}
        self.shared_columns_ = {} if source is None else shared_columns(source, target, self.same_columns)
        trees, seen = None, []
        if source is not None and source_labels is not None:
            sample, attack = _source_sample(source, source_labels, rng)
            theirs = sample.features
            if self._aligns:
                encoded = TableEncoder("normal", 24).fit(theirs).one_hot(theirs)
                networks["mmd"] = self._fit_network(rows, benign_chance, (encoded, attack))
            shared = as_target(theirs, frame, self.shared_columns_)
            trees = SourceTrees().fit(shared, attack, frame, self.seed) if self.shared_columns_ else None
            seen = [sample.all_columns.assign(**shared)]

        own = {
            use: np.average([*tree_scores, rows.network_scores(network)], axis=0, weights=WEIGHTS)
            for use, network in networks.items()
        }
        use = self._choose_use(rows, own, trees.votes(frame) if trees else [])
        self.network_ = networks.get(use, networks["none"])
        self.source_trees_ = None if use in networks else trees
        self.threshold_, self.simulated = self.calibration_.threshold, target.simulated
        self._note_rows(target.features[verdicts.known], *(seen if use != "none" else []))
        return self

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        trees, (*weights, shared) = state.pop("shared_trees_"), state["weights_"]
        mix = (1 - shared, shared) if trees else (1.0,)
        return state | {"source_trees_": trees, "weights_": tuple(weights), "mix_": mix}

    @property
    def _aligns(self) -> bool:
        return any(setting is not None for setting in (self.architecture, self.activation, self.alpha))

    @property
    def _reader(self) -> TableEncoder:
        return self.encoder_.ranks_

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        rows = self.encoder_.transform(frame)
        own = [*(trees.votes(rows) for trees in self.trees_), self.network_.chances(rows).mean(axis=0)]
        votes = self.source_trees_.votes(frame) if self.source_trees_ else []
        return self.calibration_(_mixed(self.mix_, np.average(own, axis=0, weights=self.weights_), votes))

    def _choose_use(self, rows: _Rows, own: dict[str, np.ndarray], votes: list[np.ndarray]) -> str:
        """Try each use of the source, and keep the mix and the calibration of the likeliest.

        `own` has the target's score with each network, and `votes` those of the source's trees.
        """
        uses = [*own, *(use for use, mix in MIXES.items() if 1 < np.count_nonzero(mix) <= 1 + len(votes))]
        fits = [rows.calibrate(_mixed(MIXES[use], own.get(use, own["none"]), votes)) for use in uses]
        evidence = np.array([fit.evidence - fits[0].evidence for fit in fits])
        doubt = np.interp(len(self.shared_columns_) / len(self.kinds_), SHARED_SHARES, DOUBTS)
        needed = np.array([{"none": 0, "mmd": DOUBTS[0]}.get(use, doubt) for use in uses])
        best = int(np.argmax(evidence - needed))
        self.source_uses_ = pd.DataFrame(
            {
                "use": uses,
                "mmd": [use == "mmd" for use in uses],
                "shared_columns": [use not in own for use in uses],
                "evidence": evidence,
                "needed": needed,
                "chosen": np.arange(len(uses)) == best,
            }
        )
        self.weights_, self.mix_, self.calibration_ = WEIGHTS, MIXES[uses[best]], fits[best]
        return uses[best]

    def _encode(
        self, target: Table, attack: np.ndarray, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, _Rows]:
        labelled = np.flatnonzero(attack >= 0)
        labelled = labelled[capped_sample(attack[labelled], LABELLED_ROWS, rng)]
        labelled = labelled[np.argsort(attack[labelled], kind="stable")]  # so that each fold has both classes
        frame = target.features.iloc[
            np.r_[labelled, rng.permutation(np.flatnonzero(attack < 0))[:UNLABELLED_ROWS]]
        ]
        self.encoder_ = RankAndLog()
        known, unknown = np.split(self.encoder_.fit_transform(frame), [len(labelled)])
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
        self, rows: _Rows, benign_chance: np.ndarray, source: tuple[np.ndarray, np.ndarray] | None = None
    ) -> "Perceptrons | StoredNetwork":
        """`source` has its encoded rows, and which of them are attacks."""
        visible = rows.fold % MEMBERS != np.arange(MEMBERS)[:, None]
        weight = min(len(rows.attack), BATCH) / BATCH  # at which a batch weighs as much as the labels
        benign_weight = UNLABELLED_WEIGHT * weight * benign_chance
        target = rows.labelled, rows.attack, visible, rows.unlabelled, benign_weight
        if not self._aligns:
            return Perceptrons().fit(*target, self.seed)

        from crosshunt.detectors.table_transfer.mmd import StoredNetwork
        from crosshunt.networks.mmd import ARCHITECTURES
        from crosshunt.networks.training import Schedule

        source = source or (np.zeros((0, 1)), np.zeros(0))
        design, widths = ARCHITECTURES[self.architecture or "small"], (source[0].shape[1], target[0].shape[1])
        return StoredNetwork(*widths, design, self.activation or "relu", MEMBERS, self.seed).fit(
            [*source, *target],
            Schedule(1, BATCH, LEARNING_RATE, WEIGHT_DECAY),
            STEPS * BATCH,
            self.device,
            alpha=ALPHA if self.alpha is None else self.alpha,
            source_weight=weight,
            seed=self.seed,
        )


def _mixed(mix: tuple[float, ...], own: np.ndarray, votes: list[np.ndarray]) -> np.ndarray:
    return np.sum([weight * score for weight, score in zip(mix, [own, *votes], strict=False)], axis=0)


def _source_sample(source: Table, labels: Labels, rng: np.random.Generator) -> tuple[Table, np.ndarray]:
    """Benign rows at random, and attacks with their rare kinds whole."""
    attack = labels.of_both_classes("source")
    benign, attacks = (np.flatnonzero(attack == side) for side in (0, 1))
    rows = np.r_[
        rng.permutation(benign)[: SOURCE_ROWS[0]],
        attacks[capped_sample(labels.codes[attacks], SOURCE_ROWS[1], rng)],
    ]
    return source.take(rows), attack[rows]
