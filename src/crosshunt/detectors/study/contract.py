"""What a detector in the protocol study is given, and what it must return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.records.behaviours import Behaviours

if TYPE_CHECKING:
    from crosshunt.detectors.ranker.transfer import SiameseTransfer

PROTOCOLS = ("P0", "P1", "P2", "P3")


@dataclass(frozen=True, eq=False)
class Rows:
    """One side as a detector sees it: a row for each distinct behaviour. Both sides have the same columns."""

    matrix: csr_array
    """(rows, columns) float32: Boolean attributes, or under P3 the Siamese network's 16 outputs."""
    behaviours: Behaviours
    """The same rows with their attributes' views and names."""
    networks: SiameseTransfer | None = None
    """Under P3, the trained networks that made `matrix`."""

    @classmethod
    def of(cls, side: Behaviours, columns: pl.DataFrame) -> Rows:
        """The side's attributes under `columns`."""
        matrix = side.aligned(columns)
        indices, starts = (
            matrix.indices.astype(np.int32),
            matrix.indptr.astype(np.int32),
        )  # as scikit-learn needs
        return cls(csr_array((matrix.data, indices, starts), matrix.shape).sorted_indices(), side)

    @classmethod
    def embedded(cls, side: Behaviours, networks: SiameseTransfer) -> Rows:
        """The side's Siamese outputs."""
        return cls(csr_array(networks.embed(side)[1]), side, networks)

    @property
    def counts(self) -> np.ndarray:
        """(rows,) how many processes have each."""
        return self.behaviours.counts

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.matrix.toarray(), dtype)

    def take(self, mask: np.ndarray) -> Rows:
        """The rows under a Boolean mask."""
        return Rows(self.matrix[mask], self.behaviours.take(mask[self.behaviours.row_of]), self.networks)


class Detector:
    """A plug-in needs `fit` and `score`. It need not inherit from this class, which holds the defaults.

    A constructor gets those of `seed`, `preset` and `device` that it names.
    """

    uses_source_labels: ClassVar[bool] = True
    """If so, the results say so and P0 is scored out of fold. If not, `fit` gets None for the labels."""
    grid: ClassVar[dict[str, list[Any]]] = {}
    """Values of the constructor's arguments, among which P2 chooses by nDCG on the source."""
    embedded: ClassVar[bool] = True
    """Whether P3 gives it the Siamese outputs. If not, it gets the attributes, as under P2."""
    protocols: ClassVar[tuple[str, ...]] = PROTOCOLS

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Any:
        """Train. `source_labels` counts each source row's attacks. Under P0 and P1, `target is source`."""
        raise NotImplementedError

    def score(self, target: Rows) -> np.ndarray:
        """(rows,) finite numbers, higher for the more suspect."""
        raise NotImplementedError


def trait(detector: type, name: str) -> Any:
    """One of `Detector`'s attributes, for a class that may not have it."""
    return getattr(detector, name, getattr(Detector, name))


def checked_scores(detector: Detector, target: Rows) -> np.ndarray:
    """The detector's scores, if they meet the contract."""
    scores = np.asarray(detector.score(target), float)
    if scores.shape != (len(target),):
        raise ValueError(
            f"score must give one number for each of the {len(target)} rows, not shape {scores.shape}"
        )
    if not np.isfinite(scores).all():
        raise ValueError("score gave a value that is not a finite number")
    return scores
