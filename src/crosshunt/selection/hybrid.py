"""MI-SU-mRMR as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from crosshunt.errors import UserError
from crosshunt.selection.selector import Selector


class HybridSelector(SelectorMixin, BaseEstimator, Selector):
    """Selects features by mutual information, symmetric uncertainty and mRMR, with validation as feedback.

    It takes numbers, categories and missing values. With `k` it keeps exactly that many features, and
    without, the fewest that validate about as well as any number, or none if none is informative. It looks
    at `max_rows` rows at most, among them every row of the rare classes. `thresholds` fixes the stages'
    settings, so that nothing is tried.

    After `fit`: `selected_` holds the chosen names, best first; `before_mrmr_` as many by the two filters
    alone; `scores_` every feature's scores and why it was dropped; `redundancy_` the symmetric uncertainty
    of each chosen feature with all; `trials_` what the feedback loop tried; and `thresholds_` what it
    settled on.
    """

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise UserError("Selection requires y to be passed, but the target y is None.")
        if isinstance(X, pd.DataFrame):
            frame = validate_data(self, X, skip_check_array=True)
        else:
            frame = pd.DataFrame(validate_data(self, X, dtype=None, ensure_all_finite=False), copy=False)
        labels = y if isinstance(y, pd.Series) else column_or_1d(y)
        check_consistent_length(frame, labels)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        return super().fit(frame.set_axis(list(names), axis=1), labels)

    def transform(self, X: Any) -> Any:
        """The chosen columns in their original order. A frame stays a frame, and keeps its categories."""
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=False, skip_check_array=True).iloc[:, self.support_]
        return validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)[:, self.support_]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
