"""How alike behaviours are: the cosine over their attributes, in which rare ones count for more."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.records.behaviours import ALL_VIEWS, Behaviours, pooled_attributes

ONE_SIDED_WEIGHT = 0.5  # a name that only one side has may be just a local detail, such as a port
COMPARISONS = (
    200_000_000  # of a behaviour with a reference; past this, the commonest references stand for all
)
MIN_REFERENCES = 256
DENSE_COLUMNS = 256
CHUNK_CELLS = 1 << 20


def unit_vectors(sides: list[Behaviours], views: Collection[str]) -> list[csr_array]:
    """Each side's behaviours in one space. A behaviour's views weigh the same, however full they are."""
    sides = [side.with_words for side in sides]
    columns = pooled_attributes(*sides).filter(pl.col("view").is_in(list(views)))
    weights = np.log1p(sum(len(side.processes) for side in sides) / columns["processes"].to_numpy())
    weights = (weights * np.where(columns["sides"] == len(sides), 1, ONE_SIDED_WEIGHT)).astype(np.float32)
    view = columns["view"].cast(pl.Enum(ALL_VIEWS)).to_physical().to_numpy()
    squares = np.eye(len(ALL_VIEWS), dtype=np.float32)[view] * weights[:, None] ** 2
    vectors = []
    for side in sides:
        matrix = side.aligned(columns)
        lengths = matrix @ squares
        lengths = np.sqrt(lengths * (lengths > 0).sum(axis=1, keepdims=True, dtype=np.float32))
        rows = np.repeat(np.arange(len(side), dtype=np.int32), np.diff(matrix.indptr))
        matrix.data = weights[matrix.indices] / lengths[rows, view[matrix.indices]]
        vectors.append(matrix)
    return vectors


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


def nearer_to_attack(to_attack: np.ndarray, to_benign: np.ndarray, slack: float = 0.03) -> np.ndarray:
    """From 0, at a benign behaviour, to 1, at an attack. `slack` keeps tiny distances from deciding it."""
    return (to_benign + slack) / (to_attack + to_benign + 2 * slack)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
