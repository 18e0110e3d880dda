"""What the default model of a table and the MMD paper's have in common."""

from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import threadpool_limits

from crosshunt.detectors.contract import Estimator
from crosshunt.detectors.trained_rows import KnowsItsRows
from crosshunt.partitions.runner import in_threads
from crosshunt.records.table import Kind, Labelling

Size = Literal["small", "wide", "deep"]
Activation = Literal["relu", "leaky_relu", "prelu", "elu"]
Alpha = Annotated[float, Field(ge=0, le=1000)]

CHUNK = 8192


class TableModel(KnowsItsRows, Estimator):
    """A fitted model of the target: it scores any frame that has the target's feature columns."""

    threshold_: float
    simulated: bool
    encoder_: Any
    labelling: Labelling = (None, None)

    @property
    def kinds_(self) -> dict[str, Kind]:
        """For `read_table`: how the model takes each of its columns."""
        return self.encoder_.kinds_

    def score_rows(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows,) chance of an attack."""
        self.check_fitted()
        chunks = (frame.iloc[start : start + CHUNK] for start in range(0, max(len(frame), 1), CHUNK))
        with threadpool_limits(1, "blas"):
            return np.concatenate(list(in_threads(self._score, chunks)))

    def predictions(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`record, score, predicted`, a row for each of the frame's."""
        score = self.score_rows(frame)
        return pd.DataFrame(
            {
                "record": np.arange(len(frame)),
                "score": score,
                "predicted": (score >= self.threshold_).astype(int),
            }
        )

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError
