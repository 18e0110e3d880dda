"""The Siamese paper's choice of attributes: reconstruction error, entropy and SHAP (Equations 1 to 3)."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from crosshunt.bundle import Storable
from crosshunt.networks.autoencoder import Autoencoder
from crosshunt.networks.devices import one_thread
from crosshunt.records.behaviours import Behaviours

TERM_WEIGHT = 0.5  # alpha, beta and gamma
EXPLAINED_ROWS = 96
SHAP_SAMPLES = 24
SHOWN = 64


@dataclass
class AttributeSelection(Storable):
    """Scores of a source's attributes, best first."""

    scores: pl.DataFrame
    """`view`, `name`, `frequency`, the scaled terms `error`, `entropy` and `shap`, `score` and `kept`."""
    shap_values: np.ndarray
    """(explained rows, attributes), for the first `SHOWN` attributes of `scores`."""
    present: np.ndarray
    """The explained rows themselves, in the same shape."""

    @property
    def dropped(self) -> pl.DataFrame:
        """What to leave out. An attribute that the source never had is not among them."""
        return self.scores.filter(~pl.col("kept")).select("view", "name")


def select_attributes(
    source: Behaviours,
    columns: np.ndarray,
    surrogate: Autoencoder,
    rows: Tensor,
    counts: np.ndarray,
    *,
    share: float,
    seed: int,
) -> AttributeSelection:
    """Keep the best attributes until they hold `share` of the total score.

    `surrogate` was trained on `rows`, the source's distinct rows under the attribute keys `columns`,
    which occur `counts` times. An attribute outside `columns` is never reconstructed: its error is its
    frequency, and its SHAP value 0.
    """
    from scipy.special import entr

    weights = counts / counts.sum()
    with torch.no_grad():
        parts = zip(rows.split(4096), np.split(weights, range(4096, len(rows), 4096)), strict=True)
        error = np.sum([weight @ surrogate(part.float()).numpy() for part, weight in parts], axis=0)
    generator = np.random.default_rng(seed)
    explained = np.sort(generator.permutation(len(rows))[:EXPLAINED_ROWS])
    background = generator.choice(len(rows), EXPLAINED_ROWS, p=weights)
    values = _shap_values(surrogate, rows[background].float(), rows[explained].float(), seed)
    modelled = pl.DataFrame({"key": columns}).with_row_index("column")
    modelled = modelled.with_columns(error=pl.Series(error), shap=pl.Series(np.abs(values).mean(axis=0)))

    frequency = source.attribute_counts / len(source.processes)
    terms = pl.col("error", "entropy", "shap")
    score = pl.col("score")
    scores = (
        source.attributes.with_columns(frequency=frequency, entropy=entr(frequency) + entr(1 - frequency))
        .with_columns(key=source.attribute_keys)
        .join(modelled, on="key", how="left")
        .with_columns(pl.col("error").fill_null(pl.col("frequency")), pl.col("shap").fill_null(0))
        .with_columns(((terms - terms.min()) / (terms.max() - terms.min())).fill_nan(1))
        .with_columns(score=TERM_WEIGHT * pl.sum_horizontal(terms))
        .sort("score", "view", "name", descending=[True, False, False])
        .with_columns(kept=(score.cum_sum() - score < share * score.sum()) | (share >= 1))
    )
    order = scores["column"].fill_null(len(columns)).to_numpy()
    padded = [
        np.pad(table, ((0, 0), (0, 1)))[:, order[:SHOWN]] for table in (values, rows[explained].cpu().numpy())
    ]
    return AttributeSelection(scores.drop("column", "key"), *padded)


class _RowError(nn.Module):
    def __init__(self, autoencoder: Autoencoder) -> None:
        super().__init__()
        self.autoencoder = autoencoder

    def forward(self, rows: Tensor) -> Tensor:
        return self.autoencoder(rows).sum(dim=1, keepdim=True)


def _shap_values(surrogate: Autoencoder, background: Tensor, rows: Tensor, seed: int) -> np.ndarray:
    """Each attribute's part in each row's reconstruction error, (rows, attributes)."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # shap's plotting code warns when it is imported
        import shap

    state = np.random.get_state()  # noqa: NPY002 (shap seeds NumPy's global generator)
    try:
        explainer = shap.GradientExplainer(_RowError(surrogate), background, batch_size=SHAP_SAMPLES)
        with one_thread():
            values = explainer.shap_values(rows, nsamples=SHAP_SAMPLES, rseed=seed)
    finally:
        np.random.set_state(state)  # noqa: NPY002
    return np.reshape(values, rows.shape)
