"""The validation that steers the selector (section 3.7, step 8)."""

from typing import NamedTuple

import numpy as np

from crosshunt.metrics.classification import confusion, macro_scores
from crosshunt.selection.forest import Forest
from crosshunt.selection.mrmr import Pick

SIZES = (1, 2, 3, 4, 6, 8, 10, 12, 15, 20, 30, 50)
TOLERANCE = 0.003  # of the score: a smaller gain is not worth a change
ONE_FOLD_ROWS = 3000


class Feedback(NamedTuple):
    macro_f1: float
    macro_recall: float
    standard_error: float

    @property
    def score(self) -> float:
        return (self.macro_f1 + self.macro_recall) / 2


class Validator:
    """Tries sets of binned columns on a held-out third of the rows; on each third in turn if rows are few."""

    def __init__(self, classifier: Forest, levels: np.ndarray, classes: np.ndarray) -> None:
        self._classifier, self._levels, self._classes = classifier, levels, classes
        third = np.argsort(np.argsort(classes, kind="stable")) % 3
        self._folds = [third == i for i in range(1 if len(classes) > ONE_FOLD_ROWS else min(3, len(classes)))]
        self._known: dict[tuple[int, ...], Feedback] = {}

    def __call__(self, picks: list[Pick]) -> Feedback:
        columns = tuple(sorted(pick.column for pick in picks))
        if columns not in self._known:
            self._known[columns] = self._try(self._levels[list(columns)].T)
        return self._known[columns]

    def fewest(self, picks: list[Pick]) -> list[Pick]:
        """The shortest start of the ranking that scores within one standard error of the best."""
        tried = {size: self(picks[:size]) for size in sorted({min(size, len(picks)) for size in SIZES})}
        best = max(tried.values(), key=lambda feedback: feedback.score)
        enough = best.score - max(best.standard_error, TOLERANCE)
        return picks[: next(size for size, feedback in tried.items() if feedback.score >= enough)]

    def _try(self, rows: np.ndarray) -> Feedback:
        classes, counts = self._classes, np.zeros((self._classes.max() + 1,) * 2)
        for held in self._folds:
            votes = self._classifier.fit(rows[~held], classes[~held]).predict_proba(rows[held])
            counts += confusion(classes[held], votes.argmax(axis=1), len(counts))
        scores, sizes = macro_scores(counts), counts.sum(axis=1).clip(min=1)
        recall = np.diag(counts) / sizes
        error = np.sqrt((recall * (1 - recall) / sizes).sum()) / len(sizes)
        return Feedback(scores["macro_f1"], scores["macro_recall"], float(error))
