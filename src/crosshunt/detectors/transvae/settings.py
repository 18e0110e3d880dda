"""DF-TransVAE's presets, and changes to them by name."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from crosshunt.errors import UserError, suggest
from crosshunt.networks.architecture import Architecture, check_at_least

Settings = TypeVar("Settings")

FEWEST_STEPS, CELLS = 300, 16e6


@dataclass(frozen=True)
class Recipe:
    """How a table is prepared, and a network trained on it."""

    scaling: Literal["quantile", "minmax"] = "quantile"
    bins: int = 4  # quantile pieces of a number; with 0, each feature enters as one plain number
    steps: int = 32  # the most sharp steps of a number
    members: int = 1  # networks whose logits are averaged
    epochs: int | None = None  # by default, fewer as the table grows
    batch_size: int = 256
    learning_rate: float = 2e-3
    weight_decay: float = 0.01
    anneal: bool = True
    patience: int | None = None
    calibrate: bool = True  # otherwise scores are the network's own, and the threshold 0.5
    compile: bool = False
    most_epochs: int = 20  # of that default, unless they give too few steps

    def __post_init__(self) -> None:
        check_at_least(self, 1, "members", "epochs", "most_epochs", "batch_size", "patience")
        check_at_least(self, 0, "bins", "steps", "weight_decay")
        check_at_least(self, 1e-9, "learning_rate")

    def epochs_for(self, rows: int, features: int) -> int:
        """As many as pass over a set number of cells, within bounds."""
        fewest = max(3, math.ceil(FEWEST_STEPS / math.ceil(rows / self.batch_size)))
        return self.epochs or max(min(round(CELLS / (rows * features)), self.most_epochs), fewest)


PRESETS = {
    "default": (Architecture(), Recipe()),
    # Table 2, and sections 3.2.1 and 4.1. What they leave open follows the authors' public model, or is
    # common practice.
    "paper": (
        Architecture(
            d_model=256,
            nhead=8,
            num_layers=4,
            feedforward=8,
            latent_dim=64,
            num_heads=4,
            dropout=0.1,
            beta=0.1,
            tokens="row",
            norm_first=False,
            share_layers=True,
        ),
        Recipe(
            scaling="minmax",
            bins=0,
            epochs=100,
            batch_size=128,
            learning_rate=1e-4,
            weight_decay=0,
            anneal=False,
            patience=10,
            calibrate=False,
        ),
    ),
}


def settings(preset: str, changes: Mapping[str, Any]) -> tuple[Architecture, Recipe]:
    """A preset, with `changes` to any field of its two parts."""
    if preset not in PRESETS:
        raise UserError(f"There is no preset '{preset}'. {suggest(preset, PRESETS)}")
    design, recipe = PRESETS[preset]
    known = asdict(design) | asdict(recipe)
    for name in changes:
        if name not in known:
            raise UserError(f"DF-TransVAE has no setting '{name}'. {suggest(str(name), known)}")
    return changed(design, changes), changed(recipe, changes)


def changed(base: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy of the dataclass `base`, with those of `changes` that name its fields."""
    values = {field.name: changes.get(field.name, getattr(base, field.name)) for field in fields(base)}  # type: ignore[arg-type]
    try:
        return TypeAdapter(type(base)).validate_python(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        if not error["loc"]:
            raise error["ctx"]["error"] from None
        cause = error["msg"].replace("Input should", "it should")
        raise UserError(f"{error['loc'][0]}={error['input']}: {cause}.") from errors
