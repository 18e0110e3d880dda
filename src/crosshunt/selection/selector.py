"""MI-SU-mRMR, from "A Hybrid Feature Selection Method for Advanced Persistent Threat Detection"."""

from itertools import islice, takewhile
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from crosshunt.bundle import Storable
from crosshunt.checks import check_settings, settings_of
from crosshunt.errors import UserError
from crosshunt.selection.feedback import SIZES, TOLERANCE, Feedback, Validator
from crosshunt.selection.forest import Forest
from crosshunt.selection.information import Information, bin_columns, capped_sample
from crosshunt.selection.mrmr import PASSED, Pick, Thresholds, ranked, why_dropped

# The feedback loop starts from the first value of each threshold, and tries the others in turn.
CHOICES: dict[str, dict[str, tuple[Any, ...]]] = {
    "default": {
        "criterion": ("conditional", "difference"),
        "su_cutoff": (0.95, 0.8),
        "mi_deviations": (-np.inf, -1.0),
    },
    "paper": {
        "criterion": ("difference",),
        "su_cutoff": (0.9, 0.8, 0.7),
        "mi_deviations": (0.0, 0.5, -0.5, -1.0),
    },
}
MAX_CLASSES = 200
VALIDATING_TREES = 12


def first_thresholds(preset: str) -> Thresholds:
    """Where the feedback loop starts."""
    return Thresholds(*(values[0] for values in CHOICES[preset].values()))


class Selector(Storable):
    """All that `HybridSelector` does to choose from a frame. The jobs use this, since it needs no import of
    scikit-learn, which would take longer than the selection."""

    def __init__(
        self,
        k: int | None = None,
        *,
        preset: Literal["default", "paper"] = "default",
        thresholds: Thresholds | None = None,
        max_rows: PositiveInt = 8000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.k = k
        self.preset = preset
        self.thresholds = thresholds
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self._describe(list(X), *self._choose(X, y))
        return self

    def rank(self, X: pd.DataFrame, y: Any, least: int = 0, informative: bool = False) -> list[str]:
        """The names that `fit` would choose, best first, without the cost of saying why. If they are fewer
        than `least`, those that mRMR would take next follow. `informative` leaves out any that tells no
        more than chance would."""
        information, thresholds, picks = self._choose(X, y)
        more = islice(ranked(information, thresholds), least) if len(picks) < least else picks
        kept = information.informative if informative else np.ones(X.shape[1], bool)
        return [X.columns[pick.column] for pick in more if kept[pick.column]]

    def changed(self, **settings: Any) -> "Selector":
        """An unfitted copy with other settings."""
        return Selector(**{name: getattr(self, name) for name in settings_of(Selector)} | settings)

    def _choose(self, frame: pd.DataFrame, labels: Any) -> tuple[Information, Thresholds, list[Pick]]:
        known, classes = self._checked(frame, labels)
        state = self.random_state
        state = state if isinstance(state, np.random.RandomState) else np.random.RandomState(state)
        seed = state.randint(2**31 - 1)
        rng, paper = np.random.default_rng(seed), self.preset == "paper"
        rows = capped_sample(classes, max(self.max_rows, 20 * classes.max()), rng)
        sampled, counts = classes[rows], np.bincount(classes[rows])
        bins = 10 if paper else int(np.clip(np.sqrt(len(rows) / (3 * len(counts))), 4, 32))
        levels = bin_columns(frame.iloc[known[rows]].infer_objects(), bins)
        # The paper's classes count by their size. By default the rare ones count for more, as in macro F1.
        weights = np.bincount(classes) / counts if paper else counts**-0.5
        information = Information(levels, sampled, weights, debias=not paper)

        thresholds = self._adjust(information, Validator(Forest(1, seed), levels, sampled))
        picks = self._picks(information, thresholds, SIZES[-1])
        if self.k is None:
            picks = [pick for pick in picks if information.informative[pick.column]]
            forest = Forest(VALIDATING_TREES, seed, balanced=paper)
            picks = Validator(forest, levels, sampled).fewest(picks) if picks else []
        return information, thresholds, picks

    def _checked(self, frame: pd.DataFrame, labels: Any) -> tuple[np.ndarray, np.ndarray]:
        """The places of the rows that have a label, and their classes as codes."""
        check_settings(self)
        classes, names = pd.factorize(labels, sort=True)
        if len(names) < 2:
            found = f"one class only, '{names[0]}'" if len(names) else "no class"
            raise UserError(f"The labels hold {found}. Selection needs labelled rows of two classes or more.")
        if len(names) > MAX_CLASSES:
            raise UserError(
                f"The labels hold {len(names):,} classes, past the limit of {MAX_CLASSES}. "
                "Is that the label column?"
            )
        if self.k is not None and self.k not in range(1, frame.shape[1] + 1):
            raise UserError(
                f"k={self.k}, but the table has {frame.shape[1]} feature(s). "
                f"Give a k from 1 to {frame.shape[1]}."
            )
        return np.flatnonzero(classes >= 0), classes[classes >= 0]

    def _picks(self, information: Information, thresholds: Thresholds, most: int) -> list[Pick]:
        picks = ranked(information, thresholds)
        if self.k is not None:
            return list(islice(picks, self.k))
        return [next(picks), *takewhile(lambda pick: pick.standing == PASSED, islice(picks, most - 1))]

    def _adjust(self, information: Information, validate: Validator) -> Thresholds:
        """Step 8: move one threshold at a time, and keep the move if validation F1 and recall gain."""
        trials: dict[Thresholds, Feedback] = {}

        def score(thresholds: Thresholds) -> float:
            trials[thresholds] = validate(self._picks(information, thresholds, 15))
            return trials[thresholds].score

        choices = CHOICES[self.preset]
        best = Thresholds(*self.thresholds) if self.thresholds else first_thresholds(self.preset)
        for name, values in choices.items() if self.thresholds is None else ():
            for value in values[1:]:
                moved = best._replace(**{name: value})
                best = moved if score(best) + TOLERANCE < score(moved) else best
        rows = [(*tried, *scores[:2], tried == best) for tried, scores in trials.items()]
        self.trials_ = pd.DataFrame(rows, columns=[*Thresholds._fields, "macro_f1", "macro_recall", "kept"])
        return best

    def _describe(
        self, names: list[str], information: Information, thresholds: Thresholds, picks: list[Pick]
    ) -> None:
        count, chosen = len(names), [pick.column for pick in picks]
        rank, score = np.full((2, count), np.nan)
        rank[chosen], score[chosen] = np.arange(1, len(picks) + 1), [pick.score for pick in picks]
        self.support_ = ~np.isnan(rank)
        self.selected_ = [names[column] for column in chosen]
        filtered = ranked(information, thresholds._replace(criterion="relevance"))
        self.before_mrmr_ = [names[pick.column] for pick in islice(filtered, len(picks))]
        self.thresholds_ = thresholds._asdict() | {
            "least_mi": thresholds.least_relevance(information.relevance)
        }
        self.redundancy_ = np.array([information.shared_with(column).uncertainty for column in chosen])
        self.scores_ = pd.DataFrame(
            {
                "feature": names,
                "rank": pd.array(rank, dtype="Int64"),
                "mi": information.relevance,
                "su": information.class_uncertainty,
                "mrmr": score,
                "dropped": why_dropped(information, thresholds, chosen, names),
            }
        )
