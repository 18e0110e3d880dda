"""DF-TransVAE's sizes and switches. They are apart from the network, so that checking them needs no torch."""

from dataclasses import dataclass
from typing import Literal

from crosshunt.errors import UserError


def check_at_least(settings: object, least: float, *names: str) -> None:
    """Refuse a setting that is below `least`, or not a number. None stands for a default, and passes."""
    for name in names:
        if (value := getattr(settings, name)) is not None and not value >= least:
            raise UserError(f"{name}={value} is too low. Give at least {least:g}.")


@dataclass(frozen=True)
class Architecture:
    """Sizes under the paper's names, then the switches of its ablations."""

    d_model: int = 32
    nhead: int = 2
    num_layers: int = 1
    feedforward: int = 2  # times d_model
    latent_dim: int = 32
    num_heads: int = 2  # of the cross-attention
    dropout: float = 0.0
    beta: float = 0.01
    tokens: Literal["feature", "row"] = "feature"
    norm_first: bool = True
    share_layers: bool = False
    splice: bool = True
    transformer: bool = True
    vae: bool = True
    query: Literal["latent", "context", "none"] = "latent"  # 'none' concatenates the two instead
    residual_classifier: bool = True

    def __post_init__(self) -> None:
        check_at_least(self, 1, "d_model", "nhead", "num_layers", "feedforward", "latent_dim", "num_heads")
        check_at_least(self, 0, "dropout", "beta")
        if self.dropout >= 1:
            raise UserError(f"dropout={self.dropout} drops everything. Give less than 1.")
        for heads, width in (("nhead", "d_model"), ("num_heads", "latent_dim")):
            if getattr(self, width) % getattr(self, heads):
                given = f"{heads}={getattr(self, heads)} does not divide {width}={getattr(self, width)}"
                raise UserError(f"{given}. Change one of them.")
        if not (self.transformer or self.vae):
            raise UserError("transformer=false and vae=false leave no model. Switch one of them on.")
