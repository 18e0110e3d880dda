"""The three stages of MI-SU-mRMR for one choice of thresholds (section 3.7, steps 2 to 7)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crosshunt.selection.information import Information

PASSED, WEAK, REDUNDANT, CONSTANT = range(4)


class Thresholds(NamedTuple):
    """One setting of the stages."""

    criterion: str
    """`difference` is Equation 9. `conditional` takes as relevance what is left of it given any one chosen
    feature. `relevance` and `uncertainty` rank by MI and by SU with the class alone."""
    su_cutoff: float
    """Of two features with a higher symmetric uncertainty, the less relevant is removed."""
    mi_deviations: float
    """The least relevance, in standard deviations above the mean of all features."""

    def least_relevance(self, relevance: np.ndarray) -> float:
        if self.mi_deviations == -np.inf:
            return 0.0
        return float(np.clip(relevance.mean() + self.mi_deviations * relevance.std(), 0, relevance.max()))


class Pick(NamedTuple):
    column: int
    score: float
    standing: int


def ranked(information: Information, thresholds: Thresholds) -> Iterator[Pick]:
    """Every column, best first: those that pass both filters, then the weak, redundant and constant ones.

    The redundancy filter looks at a column only when its turn comes. That gives the order that filtering
    all pairs first would, at a cost that grows with the columns taken and not with the square of all.
    """
    relevance = information.relevance
    standing = np.where(relevance < thresholds.least_relevance(relevance), WEAK, PASSED)
    standing[information.entropy < 1e-12] = CONSTANT
    left = np.ones(len(relevance), dtype=bool)
    scores = information.class_uncertainty if thresholds.criterion == "uncertainty" else relevance
    redundancy, taken = np.zeros(len(relevance)), 0
    while left.any():
        column = int(np.argmax(np.where(left & (standing == standing[left].min()), scores, -np.inf)))
        if (
            standing[column] < REDUNDANT
            and better_twin(information, column, thresholds.su_cutoff) is not None
        ):
            standing[column] = REDUNDANT
            continue
        yield Pick(column, float(scores[column]), int(standing[column]))
        left[column], taken = False, taken + 1
        if thresholds.criterion == "difference":
            redundancy += information.shared_with(column).information
            scores = relevance - redundancy / taken
        elif thresholds.criterion == "conditional":
            # Once one feature says it all, nothing is left of any other, and relevance breaks the tie.
            conditional = information.shared_with(column).conditional + 0.001 * relevance
            scores = conditional if taken == 1 else np.minimum(scores, conditional)


def better_twin(information: Information, column: int, cutoff: float) -> int | None:
    """The more relevant column that this one is most like, if they are more alike than `cutoff`."""
    if cutoff >= 1:
        return None
    lead = (information.relevance - information.relevance[column]).round(9)
    better = (lead > 0) | ((lead == 0) & (np.arange(len(lead)) < column))
    alike = np.where(better, information.shared_with(column).uncertainty, 0)
    return int(alike.argmax()) if alike.max() > cutoff else None


def why_dropped(
    information: Information, thresholds: Thresholds, chosen: list[int], names: list[str]
) -> list[str]:
    """For each column, the stage that dropped it, in words. The chosen ones get an empty text."""
    least = thresholds.least_relevance(information.relevance)
    alike = np.array([information.shared_with(column).uncertainty for column in chosen])

    def reason(column: int) -> str:
        if information.entropy[column] < 1e-12:
            return "constant in the rows examined"
        if not chosen or not information.informative[column]:
            return "tells no more about the label than chance would"
        nearest, su = names[chosen[alike[:, column].argmax()]], alike[:, column].max()
        if information.relevance[column] < least:
            return f"MI below the threshold of {least:.3f} bits"
        if su > thresholds.su_cutoff:
            return f"redundant with {nearest} (SU {su:.2f})"
        if (
            information.has_counted(column)
            and (twin := better_twin(information, column, thresholds.su_cutoff)) is not None
        ):
            return (
                f"redundant with {names[twin]} (SU {information.shared_with(column).uncertainty[twin]:.2f})"
            )
        return "mRMR: adds less than the chosen features" + (
            f"; most like {nearest} (SU {su:.2f})" if su > 0.3 else ""
        )

    return ["" if column in chosen else reason(column) for column in range(len(names))]
