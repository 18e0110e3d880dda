"""Who started whom, as row numbers, so that a tree is found without a search through the ids."""

import numpy as np
import polars as pl

CHILDREN = 12  # of each process, most suspect first
GENERATIONS_UP, GENERATIONS_DOWN = 10, 2


class Family:
    """`parents` has the row of each process's parent, or null if the logs lack it."""

    def __init__(self, process_ids: pl.Series, parent_ids: pl.Series) -> None:
        keys = pl.select(key=pl.when(parent_ids.is_not_null()).then(parent_ids.hash()))
        rows = process_ids.hash().to_frame("key").with_row_index("parent")
        rows = rows.filter(pl.col("key").is_in(keys["key"].implode())).unique("key", keep="first")
        joined = keys.join(rows, on="key", how="left", maintain_order="left")
        self.parents = joined["parent"]
        self._size = len(process_ids)
        self._parents = self.parents.fill_null(self._size).to_numpy()
        self.children = np.bincount(self._parents, minlength=self._size + 1)[:-1].astype(np.uint32)

    def around(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The ancestors, siblings and descendants of these rows. `places` says how suspect each row is."""
        above = below = rows
        found = [self._children_of(self._parents_of(rows), places)]
        for _ in range(GENERATIONS_UP):
            found.append(above := self._parents_of(above))
        for _ in range(GENERATIONS_DOWN):
            found.append(below := self._children_of(below, places))
        return pl.Series(np.concatenate(found)).unique(maintain_order=True).to_numpy()

    def _parents_of(self, rows: np.ndarray) -> np.ndarray:
        parents = self._parents[rows]
        return parents[parents < self._size]

    def _children_of(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        wanted = np.zeros(self._size + 1, bool)
        wanted[rows] = True
        below = np.flatnonzero(wanted[self._parents]).astype(np.uint32)
        ranked = pl.DataFrame({"row": below, "parent": self._parents[below], "place": places[below]})
        ranked = ranked.sort("place", maintain_order=True)
        return ranked.filter(pl.int_range(pl.len()).over("parent") < CHILDREN)["row"].to_numpy()
