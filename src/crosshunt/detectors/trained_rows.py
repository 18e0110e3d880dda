"""Which rows of a table a model learnt from, so that none of them is ever measured."""

from contextlib import suppress

import numpy as np
import pandas as pd

from crosshunt.errors import UserError
from crosshunt.records.encoding import TableEncoder


class KnowsItsRows:
    """A model of a table that keeps a hash of each row whose label it saw."""

    trained_rows_: np.ndarray | None = None
    """None in a model of bundle format 1, which kept none."""

    @property
    def _reader(self) -> TableEncoder:
        """An encoder that has every column of the model."""
        raise NotImplementedError

    def trained_on(self, frame: pd.DataFrame, certain: np.ndarray | None = None) -> np.ndarray:
        """(rows,) whether the model saw each row's label. Rows are known by their cells, in any order.

        Of equal rows, as many are marked as it saw: those under the mask `certain`, and then the first.
        """
        if self.trained_rows_ is None:
            return np.zeros(len(frame), bool) if certain is None else certain
        keys = pd.Series(self._reader.row_keys(frame))
        keys = keys if certain is None else keys.iloc[np.argsort(~certain, kind="stable")]
        seen = keys.map(pd.Series(self.trained_rows_).value_counts()).dropna()
        marked = np.zeros(len(frame), bool) if certain is None else certain.copy()
        marked[seen.index[seen.groupby(keys[seen.index]).cumcount() < seen]] = True
        return marked

    def _note_rows(self, *frames: pd.DataFrame) -> None:
        """A source with other columns than the model's cannot be scored, and is passed over."""
        keys = []
        for frame in frames:
            with suppress(UserError):
                keys.append(self._reader.row_keys(frame))
        self.trained_rows_ = np.sort(np.concatenate(keys))
