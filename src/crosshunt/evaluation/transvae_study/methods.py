"""The methods of the DF-TransVAE study: ablations, baselines, search ranges and the paper's own figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crosshunt.detectors.transvae.calibration import Calibration
from crosshunt.detectors.transvae.network import Kind, TableNetworks, fit_together
from crosshunt.detectors.transvae.settings import Recipe, changed
from crosshunt.detectors.transvae.splits import Rows
from crosshunt.errors import require
from crosshunt.networks.architecture import Architecture
from crosshunt.networks.table_baselines import Cnn, CnnLstm, Dnn, Size, TransformerVae
from crosshunt.networks.transvae import TransVAE
from crosshunt.records.encoding import TableEncoder

# Table 4
ABLATIONS: dict[str, dict[str, Any]] = {
    "Model_1": {"splice": False},
    "Model_2": {"query": "none"},
    "Model_3": {"residual_classifier": False},
    "Model_4": {"splice": False, "query": "none"},
    "Model_5": {"query": "none", "residual_classifier": False},
    "Model_6": {"splice": False, "residual_classifier": False},
    "Model_7": {"transformer": False},
    "Model_8": {"vae": False},
    "Model_9": {"query": "context"},
}

# Section 4.4
WIDTHS = [16, 32, 64, 128, 256, 512, 1024]
NARROW = 64  # a search this narrow is meant for a CPU, where each deep trial takes minutes
TRAINING_RANGES: dict[str, list[Any]] = {
    "learning_rate": [5e-3, 2e-3, 1e-3, 5e-4, 2e-4, 1e-4],
    "dropout": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
}
RANGES: dict[str, list[Any]] = TRAINING_RANGES | {
    "d_model": WIDTHS,
    "nhead": [4, 6, 8, 10, 12],
    "num_layers": [4, 6, 8, 10, 12],
    "latent_dim": [32, 64, 128, 256],
    "num_heads": [4, 6, 8, 10],
    "beta": [0.01, 0.05, 0.1, 0.2, 0.3],
}

# The paper gives no ranges for its baselines.
SIZE_RANGES = TRAINING_RANGES | {"width": [32, 64, 128], "depth": [1, 2, 3]}
VAE_RANGES = {name: RANGES[name] for name in (*TRAINING_RANGES, "latent_dim", "beta")} | {
    "d_model": [16, 32, 64]
}
TREE_RANGES: dict[str, list[Any]] = {
    "n_estimators": [100, 200, 400],
    "learning_rate": [0.02, 0.05, 0.1],
    "num_leaves": [7, 15, 31, 63, 127],
    "min_child_samples": [5, 20, 50],
    "colsample_bytree": [0.6, 0.8, 1.0],
    "reg_lambda": [0.1, 1.0, 10.0],
}

# Table 3, by layout: AUC, accuracy and F1
QUOTED = {
    "cybersecurity-intrusion": {
        "DF-TransVAE": (0.8830, 0.8993, 0.8713),
        "DNN": (0.8786, 0.8657, 0.8266),
        "CNN": (0.8604, 0.8300, 0.7891),
        "CNN-LSTM": (0.8376, 0.8027, 0.7650),
        "Transformer-VAE": (0.6298, 0.6170, 0.6225),
        "SS-DeepCAE": (0.8750, 0.8636, 0.8209),
        "DLTML-RTADPM": (0.7920, 0.7629, 0.7065),
        "Deep-Belief-MobileNet 1D": (0.8301, 0.8132, 0.7688),
    },
    "ugransome": {
        "DF-TransVAE": (0.9995, 0.9894, 0.9926),
        "DNN": (0.9987, 0.9845, 0.9892),
        "CNN": (0.9844, 0.9479, 0.9640),
        "CNN-LSTM": (0.9969, 0.9757, 0.9830),
        "Transformer-VAE": (0.7487, 0.6934, 0.7671),
        "SS-DeepCAE": (0.9979, 0.9830, 0.9881),
        "DLTML-RTADPM": (0.8236, 0.8654, 0.9065),
        "Deep-Belief-MobileNet 1D": (0.9993, 0.9871, 0.9909),
    },
}
ONLY_QUOTED = ("SS-DeepCAE", "DLTML-RTADPM", "Deep-Belief-MobileNet 1D")


@dataclass(frozen=True)
class Method:
    """A network, or boosted trees where `network` is None. With `ranges`, its settings are searched for."""

    name: str
    part: str
    network: Kind | None
    design: Any
    recipe: Recipe
    ranges: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def with_changes(self, changes: Mapping[str, Any]) -> "Method":
        if self.network is None:
            return replace(self, design={**self.design, **changes})
        return replace(self, design=changed(self.design, changes), recipe=changed(self.recipe, changes))


def methods(
    design: Architecture, recipe: Recipe, widest: int, most_epochs: int | None = None
) -> list[Method]:
    """Every method. The baselines get the paper's inputs (section 4.1), whatever the preset.

    Where the preset has other inputs, two more methods part what those add from what the network does.
    """
    ours = Method("DF-TransVAE", "model", TransVAE, design, recipe)
    if most_epochs:
        ours = ours.with_changes({"most_epochs": min(most_epochs, recipe.most_epochs)})
    widths = [width for width in WIDTHS if width <= widest]
    ranges = RANGES | {"d_model": widths}
    if widest <= NARROW:
        ranges["num_layers"] = RANGES["num_layers"][:1]
    plain = replace(recipe, scaling="minmax", bins=0)
    swapped = [
        replace(ours, name="DF-TransVAE, the paper's inputs", part="baselines", recipe=plain),
        Method("DNN, crosshunt's inputs", "baselines", Dnn, Size(), recipe),
    ]
    return [
        ours,
        replace(ours, name="DF-TransVAE, searched", part="search", ranges=ranges),
        Method("DNN", "baselines", Dnn, Size(), plain, SIZE_RANGES),
        Method("CNN", "baselines", Cnn, Size(), plain, SIZE_RANGES),
        Method("CNN-LSTM", "baselines", CnnLstm, Size(), plain, SIZE_RANGES),
        Method("Transformer-VAE", "baselines", TransformerVae, Architecture(), plain, VAE_RANGES),
        *(swapped if plain != recipe else []),
        Method("Boosted trees", "baselines", None, {}, recipe, TREE_RANGES),
        Method("LightGBM, untuned", "baselines", None, {}, replace(recipe, calibrate=False)),
        *(replace(ours, name=name, part="ablations").with_changes(own) for name, own in ABLATIONS.items()),
        *(
            replace(ours, name=f"d_model={width}", part="sweep").with_changes({"d_model": width})
            for width in widths
            if width % design.nhead == 0
        ),
    ]


class BoostedTrees:
    """LightGBM on the numbers as they are, and on categories as categories."""

    def __init__(self, method: Method, seed: int, train: Rows, validation: Rows) -> None:
        self.encoder = TableEncoder("minmax").fit(train.features)
        nominal = list(range(len(self.encoder.numeric_), len(self.encoder.columns_)))
        self.trees = require("lightgbm").LGBMClassifier(
            random_state=seed, n_jobs=1, verbose=-1, force_col_wise=True, **method.design
        )
        self.trees.fit(self._inputs(train.features), train.attack, categorical_feature=nominal)
        self.calibration = Calibration()
        if method.recipe.calibrate:
            self.calibration = Calibration.fit(self.logits(validation.features), validation.attack)

    def logits(self, features: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.trees.booster_.predict(self._inputs(features), raw_score=True, num_threads=1))

    def _inputs(self, features: pd.DataFrame) -> np.ndarray:
        return np.hstack([features[self.encoder.numeric_].to_numpy(float), self.encoder.codes(features)])


Model = TableNetworks | BoostedTrees


def fit(fits: Sequence[tuple[Method, int, Rows, Rows]], device: str) -> Sequence[Model]:
    """Fit variants of one method, each with its seed, training rows and validation rows."""
    first = fits[0][0]
    if first.network is None:
        return [BoostedTrees(*each) for each in fits]
    models = [TableNetworks(first.network, own.design, own.recipe, seed, device) for own, seed, _, _ in fits]
    fit_together(models, [(train, validation) for _, _, train, validation in fits], first.name)
    return models
