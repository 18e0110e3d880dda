"""Selection that adapts: to each window of time, and to each class of attack."""

import numpy as np
import pandas as pd

from crosshunt.errors import UserError
from crosshunt.progress import progress
from crosshunt.records.table import Labels
from crosshunt.selection.selector import Selector

MAX_WINDOWS = 500
LEAST_ROWS = 30


def select_by_class(selector: Selector, features: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """`class, records, feature, rank`: what tells each class from the benign rows, or else from the rest."""
    has_benign = bool(labels.benign)
    rest = labels.attack == 0 if has_benign else labels.known
    found = []
    for code, name in enumerate(progress(labels.names, "Selecting for each class")):
        own = labels.codes == code
        if name not in (labels.benign or ()) and own.any() and (rest & ~own).any():
            classes = pd.Series(own, dtype=float).where(own | rest)
            chosen = selector.rank(features, classes, informative=True)
            found += [(name, int(own.sum()), feature, rank) for rank, feature in enumerate(chosen, start=1)]
    return pd.DataFrame(found, columns=["class", "records", "feature", "rank"])


def select_by_window(
    selector: Selector,
    features: pd.DataFrame,
    labels: Labels,
    times: np.ndarray,
    width: pd.Timedelta | None = None,
) -> pd.DataFrame:
    """`start, end, records, overlap, feature, rank` for windows that slide by half their width.

    `times` is (rows,) datetime64, and the default width is a fifth of their span. `overlap` is the Jaccard
    index with the window before. A window with one class, or with few rows, is passed over.
    """
    usable = np.flatnonzero(~np.isnat(times) & labels.known)
    order = usable[np.argsort(times[usable], kind="stable")]
    ordered = pd.DatetimeIndex(times[order])
    found, before = [], None
    for start, end in progress(_windows(ordered, width), "Selecting in each window"):
        rows = order[ordered.searchsorted(start) : ordered.searchsorted(end)]
        if len(rows) < LEAST_ROWS or np.ptp(labels.codes[rows]) == 0:
            continue
        chosen = selector.rank(features.iloc[rows], labels.codes[rows], informative=True)
        overlap = len(before & set(chosen)) / len(before | set(chosen)) if before else np.nan
        found += [(start, end, len(rows), overlap, name, rank) for rank, name in enumerate(chosen, start=1)]
        before = set(chosen)
    return pd.DataFrame(found, columns=["start", "end", "records", "overlap", "feature", "rank"])


def _windows(times: pd.DatetimeIndex, width: pd.Timedelta | None) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    if times.empty:
        return []
    first = times[0].floor("s")
    span = times[-1] - first
    width = width or (span / 5).floor("2s") + pd.Timedelta("2s")
    count = max(int(span / (width / 2)), 1)
    if count > MAX_WINDOWS:
        raise UserError(
            f"drift_window gives {count:,} windows over {span}, past the limit of {MAX_WINDOWS}. Widen it."
        )
    return [(first + i * width / 2, first + (i + 2) * width / 2) for i in range(count)]
