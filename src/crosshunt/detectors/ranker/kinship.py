"""Passing suspicion between related behaviours."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.detectors.evidence import row_max
from crosshunt.records.behaviours import Behaviours

GENERATIONS = 2


class Kinship:
    """Who started whom, and who runs the same program.

    A parent is the logged process where the log has it. Otherwise it is whatever runs the parent's name.
    """

    def __init__(self, behaviours: Behaviours) -> None:
        names = behaviours.attributes.filter(pl.col("view") == "exec")
        self._runs = behaviours.aligned(names)
        self._started_by = behaviours.aligned(names.with_columns(view=pl.lit("parent")))
        self._runners = np.bincount(self._runs.indices, minlength=len(names))
        self._logged = _logged_parents(behaviours)

    @property
    def is_logged(self) -> bool:
        """Whether the process tree is known, as it is from event logs and is not from matrices."""
        return bool(self._logged.nnz)

    def from_ancestors(self, suspicion: np.ndarray) -> np.ndarray:
        """The mean suspicion of each behaviour's parents, or of theirs if that is higher."""
        inherited = np.zeros(len(suspicion))
        for _ in range(GENERATIONS):
            passed = np.maximum(suspicion, inherited)
            by_name = row_max(
                self._started_by, (passed @ self._runs / self._runners)[self._started_by.indices]
            )
            inherited = np.where(np.diff(self._logged.indptr) > 0, self._logged @ passed, by_name)
        return inherited

    def from_children(self, suspicion: np.ndarray) -> np.ndarray:
        """The highest suspicion among what each behaviour started, shared out if only a name is known."""
        by_name = self._started_by.T.tocsr()
        by_name = row_max(by_name, suspicion[by_name.indices]) / self._runners
        logged = self._logged.T.tocsr()
        return np.maximum(
            row_max(self._runs, by_name[self._runs.indices]), row_max(logged, suspicion[logged.indices])
        )

    def from_namesakes(self, suspicion: np.ndarray) -> np.ndarray:
        """The suspicion of the other behaviours of the same program, over how many it has."""
        programs = self._runs.indices
        own = np.repeat(suspicion, np.diff(self._runs.indptr))
        return row_max(self._runs, ((suspicion @ self._runs)[programs] - own) / self._runners[programs])


def _logged_parents(behaviours: Behaviours) -> csr_array:
    """(child, parent) behaviours. A row gives the share of the child's logged parents that had each."""
    size, processes = len(behaviours), behaviours.processes
    if "parent_id" not in processes.columns:
        return csr_array((size, size))
    parents = processes.select(parent_id="process_id", parent="behaviour")
    edges = (
        processes.select(pl.col("parent_id").cast(pl.String), "behaviour")
        .join(parents, on="parent_id")
        .filter(pl.col("behaviour") != pl.col("parent"))
        .group_by("behaviour", "parent")
        .len()
        .sort("behaviour", "parent")
        .with_columns(share=pl.col("len") / pl.col("len").sum().over("behaviour"))
    )
    cells = edges["behaviour"].to_numpy(), edges["parent"].to_numpy()
    return csr_array((edges["share"].to_numpy(), cells), shape=(size, size))
