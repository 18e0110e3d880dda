"""DF-TransVAE as an estimator that can be fitted, saved and asked why."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crosshunt.bundle import Storable
from crosshunt.detectors.transvae.network import TableNetworks, fit_together
from crosshunt.detectors.transvae.settings import settings
from crosshunt.detectors.transvae.splits import Rows, folds
from crosshunt.errors import UserError
from crosshunt.networks.attribution import integrated_gradients
from crosshunt.networks.transvae import TransVAE
from crosshunt.records.encoding import take_columns
from crosshunt.records.table import Kind, Labelling

BASELINE_ROWS = 2000
DRIVERS = 3
SMALLEST_DRIVER = 0.1  # of the row's largest, and of 1


class TransVAEClassifier(Storable):
    """Tells attacks (1) from benign rows (0) in a frame of numbers and categories.

    `changes` replace settings of the preset, as in `d_model=64`. `predictions` names the drivers of the
    `explain` most suspect rows, or with None of every row. A saved model opens on the CPU.
    """

    labelling: Labelling = (None, None)

    def __init__(
        self,
        preset: str = "default",
        seed: int = 0,
        device: str = "auto",
        explain: int | None = 500,
        simulated: bool = False,
        **changes: Any,
    ) -> None:
        self.preset, self.seed, self.device, self.explain = preset, seed, device, explain
        self.simulated, self.changes = simulated, changes

    def fit(
        self,
        features: pd.DataFrame,
        attack: ArrayLike,
        validation: tuple[pd.DataFrame, ArrayLike] | None = None,
        checkpoints: str | Path | None = None,
    ) -> Self:
        """Train, then choose the epoch, the calibration and the threshold on `validation`.

        By default that is a tenth of the rows. An interrupted fit resumes from the folder `checkpoints`.
        """
        train = _checked(features, attack)
        if validation is None:
            fold = folds(train.attack, self.seed)
            train, held = train.take(np.flatnonzero(fold > 0)), train.take(np.flatnonzero(fold == 0))
        else:
            held = _checked(*validation)
        model = TableNetworks(TransVAE, *settings(self.preset, self.changes), self.seed, self.device)
        folder = None if checkpoints is None else Path(checkpoints)
        (histories,) = fit_together([model], [(train, held)], "DF-TransVAE", folder)
        self.losses_ = [vars(history) for history in histories]
        benign = np.random.default_rng(self.seed).permutation(np.flatnonzero(train.attack == 0))
        expanded = model.members[0].basis(model.inputs(train.features.iloc[benign[:BASELINE_ROWS]]))
        self.baseline_, self._model = expanded.mean(0).cpu(), model
        return self

    @property
    def columns_(self) -> list[str]:
        return self._model.encoder.columns_

    @property
    def kinds_(self) -> dict[str, Kind]:
        """For `read_table`: how the model takes each of its columns."""
        return self._model.encoder.kinds_

    @property
    def settings_(self) -> dict[str, Any]:
        return vars(self._model.design) | vars(self._model.recipe)

    @property
    def threshold_(self) -> float:
        return self._model.calibration.threshold

    def decision_function(self, features: pd.DataFrame) -> np.ndarray:
        """(rows,) log-odds of an attack."""
        return self._model.calibration.log_odds(self._model.logits(features))

    def predict_proba(self, features: pd.DataFrame) -> np.ndarray:
        """(rows, 2): the probability of being benign, and of being an attack."""
        score = self._model.calibration.probability(self._model.logits(features))
        return np.column_stack([1 - score, score])

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        return (self.predict_proba(features)[:, 1] >= self.threshold_).astype(int)

    def contributions(self, features: pd.DataFrame) -> pd.DataFrame:
        """How far each feature raises each row's log-odds above those of the average benign row."""
        model, baseline = self._model, self.baseline_.to(self._model.device)
        shares = model.mean(lambda member, block: integrated_gradients(member, block, baseline), features)
        return pd.DataFrame(shares * model.calibration.slope, features.index, self.columns_)

    def predictions(self, features: pd.DataFrame) -> pd.DataFrame:
        """`record`, `score`, `predicted` and `drivers`, for each row."""
        score = self.predict_proba(features)[:, 1]
        predicted = (score >= self.threshold_).astype(int)
        explained = np.argsort(-score, kind="stable")[: self.explain]
        drivers = np.full(len(score), "", dtype=object)
        if explained.size:
            drivers[explained] = self._drivers(features.iloc[explained], predicted[explained])
        columns = {
            "record": np.arange(len(score)),
            "score": score,
            "predicted": predicted,
            "drivers": drivers,
        }
        return pd.DataFrame(columns)

    def _drivers(self, features: pd.DataFrame, predicted: np.ndarray) -> list[str]:
        """The cells that pushed each row furthest towards its prediction."""
        shares, cells = self.contributions(features).to_numpy(), take_columns(features, self.columns_)
        values = [column.to_numpy() for column in cells]
        return [
            "; ".join(
                f"{self.columns_[i]}={_as_text(values[i][row])} ({shares[row, i]:+.1f})"
                for i in np.argsort(-push)[:DRIVERS]
                if push[i] > SMALLEST_DRIVER * max(push.max(), 1)
            )
            for row, push in enumerate(shares * (2 * predicted[:, None] - 1))
        ]

    def to_state(self) -> dict[str, Any]:
        model = self._model
        fitted = {
            name: getattr(model, name) for name in ("design", "recipe", "encoder", "edges", "calibration")
        }
        weights = [dict(member.state_dict()) for member in model.members]
        return super().to_state() | {"device": "cpu", "model": fitted | {"weights": weights}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fitted = state.pop("model")
        model = TableNetworks(TransVAE, fitted["design"], fitted["recipe"], state["seed"], state["device"])
        model.build(fitted["encoder"], fitted["edges"])
        model.calibration = fitted["calibration"]
        for member, weights in zip(model.members, fitted["weights"], strict=True):
            member.load_state_dict(weights)
        return super().from_state(state | {"_model": model})


def _checked(features: pd.DataFrame, attack: ArrayLike) -> Rows:
    labels = np.asarray(attack)
    if labels.shape != (len(features),):
        raise UserError(
            f"There are {len(features):,} rows but {labels.size:,} labels. Give one for each row."
        )
    if set(pd.unique(labels).tolist()) != {0, 1}:
        raise UserError("Labels must be 1 for an attack and 0 for a benign row, and both must occur.")
    return Rows(features, labels.astype(np.int8))


def _as_text(cell: Any) -> str:
    if pd.isna(cell):
        return "(empty)"
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e3 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return str(cell)
