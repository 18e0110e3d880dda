"""DF-TransVAE as an estimator that can be fitted, saved and asked why."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from crosshunt.detectors.contract import Estimator
from crosshunt.detectors.trained_rows import KnowsItsRows
from crosshunt.detectors.transvae.network import TableNetworks, fit_together
from crosshunt.detectors.transvae.settings import settings
from crosshunt.detectors.transvae.splits import FOLDS, Rows, folds
from crosshunt.errors import UserError
from crosshunt.networks.attribution import integrated_gradients
from crosshunt.networks.devices import Device
from crosshunt.networks.transvae import TransVAE
from crosshunt.records.encoding import TableEncoder, take_columns
from crosshunt.records.table import Kind, Labelling

BASELINE_ROWS = 2000
DRIVERS = 3
SMALLEST_DRIVER = 0.1  # of the row's largest, and of 1

Features: TypeAlias = pd.DataFrame | ArrayLike


class TransVAEClassifier(KnowsItsRows, Estimator, ClassifierMixin, BaseEstimator):
    """Tells attacks from benign rows in a frame of numbers and categories, or in an array of numbers.

    Of the two labels, the greater is the attack, as 1 is beside 0. `changes` replace settings of the preset,
    as in `d_model=64`, and count as parameters. `predictions` names the drivers of the `explain` most suspect
    rows, or with None of every row. A saved model opens on the CPU.
    """

    labelling: Labelling = (None, None)

    def __init__(
        self,
        preset: Literal["default", "paper"] = "default",
        seed: NonNegativeInt = 0,
        device: Device = "auto",
        explain: NonNegativeInt | None = 500,
        simulated: bool = False,
        **changes: Any,
    ) -> None:
        self.preset, self.seed, self.device, self.explain = preset, seed, device, explain
        self.simulated, self._changes = simulated, changes

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._changes

    def set_params(self, **given: Any) -> Self:
        own = self._get_param_names()
        self._changes = self._changes | {name: value for name, value in given.items() if name not in own}
        return super().set_params(**{name: value for name, value in given.items() if name in own})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.allow_nan = False, True
        return tags

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        validation: tuple[Features, ArrayLike] | None = None,
        checkpoints: str | Path | None = None,
    ) -> Self:
        """Train, then choose the epoch, the calibration and the threshold on `validation`.

        By default that is a tenth of the rows. With fewer than ten of a class, every row trains, and the
        threshold is one half. An interrupted fit resumes from the folder `checkpoints`.
        """
        self.check_settings()
        design, recipe = settings(self.preset, self._changes)
        frame = self._frame(X, fitting=True)
        classes = _classes(y)
        train = held = _rows(frame, y, classes)
        if validation is not None:
            held = _rows(self._frame(validation[0], fitting=True), validation[1], classes)
        elif np.bincount(train.attack).min() >= FOLDS:
            fold = folds(train.attack, self.seed)
            train, held = train.take(np.flatnonzero(fold > 0)), train.take(np.flatnonzero(fold == 0))
        else:
            recipe = replace(recipe, calibrate=False)
        model = TableNetworks(TransVAE, design, recipe, self.seed, self.device)
        folder = None if checkpoints is None else Path(checkpoints)
        (histories,) = fit_together([model], [(train, held)], "DF-TransVAE", folder)
        self.classes_, self.losses_ = classes, [vars(history) for history in histories]
        benign = np.random.default_rng(self.seed).permutation(np.flatnonzero(train.attack == 0))
        expanded = model.members[0].basis(model.inputs(train.features.iloc[benign[:BASELINE_ROWS]]))
        self.baseline_, self._fitted = expanded.mean(0).cpu(), model
        self._note_rows(*([frame] if validation is None else [frame, held.features]))
        return self

    @property
    def _model(self) -> TableNetworks:
        self.check_fitted()
        return self._fitted

    @property
    def _reader(self) -> TableEncoder:
        return self._model.encoder

    def _frame(self, X: Features, fitting: bool = False) -> pd.DataFrame:
        """A frame's columns are found by name, and an array's by their place."""
        if isinstance(X, pd.DataFrame):
            if fitting:
                validate_data(self, X.rename(columns=str), skip_check_array=True)
            return X
        array = validate_data(self, X, reset=fitting, ensure_all_finite=False)
        return pd.DataFrame(array, columns=None if fitting else self.columns_)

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

    def decision_function(self, X: Features) -> np.ndarray:
        """(rows,) log-odds of an attack."""
        return self._model.calibration.log_odds(self._model.logits(self._frame(X)))

    def predict_proba(self, X: Features) -> np.ndarray:
        """(rows, 2): the probability of being benign, and of being an attack."""
        score = expit(self.decision_function(X))
        return np.column_stack([1 - score, score])

    def predict(self, X: Features) -> np.ndarray:
        """(rows,) the attack's label from `threshold_` up, which need not be one half."""
        called = self.predict_proba(X)[:, 1] >= self.threshold_
        return self.classes_[called.astype(int)]

    def contributions(self, X: Features) -> pd.DataFrame:
        """How far each feature raises each row's log-odds above those of the average benign row."""
        model, features = self._model, self._frame(X)
        baseline = self.baseline_.to(model.device)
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
        return super().to_state() | {
            "device": "cpu",
            "changes": self._changes,
            "model": fitted | {"weights": weights},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fitted = state.pop("model")
        model = TableNetworks(TransVAE, fitted["design"], fitted["recipe"], state["seed"], state["device"])
        model.build(fitted["encoder"], fitted["edges"])
        model.calibration = fitted["calibration"]
        for member, weights in zip(model.members, fitted["weights"], strict=True):
            member.load_state_dict(weights)
        state["_changes"] = state.pop("changes")
        return super().from_state(state | {"_fitted": model})

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return state | {
            "classes_": np.array([0, 1]),
            "n_features_in_": len(state["model"]["encoder"].columns_),
        }


def _classes(y: ArrayLike) -> np.ndarray:
    """The benign label, and the attack's."""
    if y is None:
        raise UserError("DF-TransVAE requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise UserError("Some labels are missing (NaN). Leave those rows out.")
    check_classification_targets(labels)
    if len(classes := np.unique(labels)) != 2:
        found = f"{len(classes)} classes" if len(classes) != 1 else "one class"
        raise UserError(
            f"Only binary classification is supported, but the labels hold {found}. "
            "Give 1 for an attack and 0 for a benign row."
        )
    return classes


def _rows(features: pd.DataFrame, y: ArrayLike, classes: np.ndarray) -> Rows:
    labels = column_or_1d(y)
    if len(labels) != len(features):
        raise UserError(
            f"There are {len(features):,} rows but {len(labels):,} labels. Give one for each row."
        )
    if not np.array_equal(np.unique(labels), classes):
        raise UserError(
            f"The validation rows must have both labels, {classes[0]} and {classes[1]}, and no other."
        )
    return Rows(features, (labels == classes[1]).astype(np.int8))


def _as_text(cell: Any) -> str:
    if pd.isna(cell):
        return "(empty)"
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e3 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return str(cell)
