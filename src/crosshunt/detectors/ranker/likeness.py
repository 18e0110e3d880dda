"""How alike behaviours are: the cosine over their attributes, in which rare ones count for more."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.bundle import Storable
from crosshunt.records.behaviours import ALL_VIEWS, Behaviours

ONE_SIDED_WEIGHT = 0.5  # a name that only one side has may be just a local detail, such as a port
# Of a behaviour with a reference. Past this, the commonest references stand for all.
COMPARISONS = 200_000_000
SLACK, LATENT_SLACK = 0.03, 0.07  # keep tiny distances from deciding which side a behaviour is nearer to
MIN_REFERENCES = 256
DENSE_COLUMNS = 256
CHUNK_CELLS = 1 << 20


@dataclass
class Hashed(Storable):
    """Behaviours over their attributes and the words in them, with hashes in place of the names."""

    matrix: csr_array
    counts: np.ndarray
    keys: np.ndarray
    views: np.ndarray
    """(columns,) a place in `ALL_VIEWS`."""

    @classmethod
    def of(cls, side: Behaviours) -> Self:
        """Leave the names behind."""
        worded = side.with_words
        views = worded.attributes["view"].cast(pl.Enum(ALL_VIEWS)).to_physical().to_numpy()
        return cls(worded.matrix, side.counts, worded.attribute_keys, views)

    @property
    def view_names(self) -> list[str]:
        """The views that have attributes."""
        return [ALL_VIEWS[view] for view in np.unique(self.views)]


def unit_vectors(sides: list[Hashed], views: Collection[str]) -> list[csr_array]:
    """Each side's behaviours in one space. A behaviour's views weigh the same, however full they are."""
    kept = [np.flatnonzero(np.isin(side.views, [ALL_VIEWS.index(view) for view in views])) for side in sides]
    cells = [side.matrix[:, own] for side, own in zip(sides, kept, strict=True)]
    keys, own_views = (
        np.concatenate([getattr(side, name)[own] for side, own in zip(sides, kept, strict=True)])
        for name in ("keys", "views")
    )
    _, first, column, having = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    processes = np.bincount(
        column, np.concatenate([side.counts @ own for side, own in zip(sides, cells, strict=True)])
    )
    weights = np.log1p(sum(side.counts.sum() for side in sides) / processes)
    weights = (weights * np.where(having == len(sides), 1, ONE_SIDED_WEIGHT)).astype(np.float32)
    view = own_views[first]
    squares = np.eye(len(ALL_VIEWS), dtype=np.float32)[view] * weights[:, None] ** 2
    vectors = []
    for own, columns in zip(
        cells, np.split(column.astype(np.int32), np.cumsum([len(own) for own in kept])), strict=False
    ):
        matrix = csr_array((own.data, columns[own.indices], own.indptr), (own.shape[0], len(weights)))
        lengths = matrix @ squares
        lengths = np.sqrt(lengths * (lengths > 0).sum(axis=1, keepdims=True, dtype=np.float32))
        rows = np.repeat(np.arange(own.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        matrix.data = weights[matrix.indices] / lengths[rows, view[matrix.indices]]
        vectors.append(matrix)
    return vectors


def phrase_vectors(features: csr_array) -> csr_array:
    """Rows of hashed features at length 1, in which the rare features count for more."""
    _, columns, having = np.unique(features.indices, return_inverse=True, return_counts=True)
    weights = np.sqrt(np.log1p(features.shape[0] / having)).astype(np.float32)[columns]
    row = np.repeat(np.arange(features.shape[0]), np.diff(features.indptr))
    weights /= np.sqrt(np.bincount(row, weights**2))[row]
    return csr_array((weights, columns.astype(np.int32), features.indptr), (features.shape[0], len(having)))


def commonest(counts: np.ndarray, compared_with: int) -> np.ndarray:
    """The rows to use as references: all that occur, or as many of the commonest as the budget allows."""
    limit = max(MIN_REFERENCES, COMPARISONS // compared_with)
    return np.argsort(-counts, kind="stable")[: min(limit, np.count_nonzero(counts))]


def nearest(
    vectors: csr_array | np.ndarray, references: csr_array | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each unit vector, one minus its cosine with the nearest reference, and which reference that is."""
    distances, which = [], []
    for cosines in _cosines(vectors, references):
        which.append(cosines.argmax(axis=1))
        distances.append(1 - cosines[np.arange(len(cosines)), which[-1]])
    return np.concatenate(distances).astype(float).round(5).clip(0), np.concatenate(which)


def _cosines(vectors: csr_array | np.ndarray, references: csr_array | np.ndarray) -> Iterator[np.ndarray]:
    step = max(64, CHUNK_CELLS // max(references.shape[0], DENSE_COLUMNS))
    starts = range(0, vectors.shape[0], step)
    if isinstance(vectors, np.ndarray) or isinstance(references, np.ndarray):
        yield from (vectors[start : start + step] @ references.T for start in starts)
        return
    width = vectors.shape[1]
    if width <= DENSE_COLUMNS:
        dense = references.toarray().T
        yield from (vectors[start : start + step].toarray() @ dense for start in starts)
        return
    # The few columns that many rows share are fastest as a dense product, and the long tail as a sparse one.
    work = np.bincount(vectors.indices, minlength=width) * np.bincount(references.indices, minlength=width)
    head, tail = np.split(np.argsort(-work, kind="stable")[: np.count_nonzero(work)], [DENSE_COLUMNS])
    dense, sparse = references[:, head].toarray().T, references[:, tail].T.tocsr()
    for start in starts:
        part = vectors[start : start + step]
        yield part[:, head].toarray() @ dense + (part[:, tail] @ sparse).toarray()


def nearer_to_attack(to_attack: np.ndarray, to_benign: np.ndarray, slack: float = SLACK) -> np.ndarray:
    """From 0, at a benign behaviour, to 1, at an attack."""
    return (to_benign + slack) / (to_attack + to_benign + 2 * slack)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
