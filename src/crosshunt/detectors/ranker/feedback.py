"""What a hunter's verdicts say about the behaviours that are still unjudged."""

from collections import deque
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.detectors.evidence import PARTS, row_max
from crosshunt.detectors.prior.wording import Wording
from crosshunt.detectors.ranker import likeness
from crosshunt.detectors.ranker.kinship import Kinship
from crosshunt.records.behaviours import Behaviours

# The lift, in the score's standard deviations, from each relation to a confirmed attack.
LIFTS = {"descends": 16.0, "started": 8.0, "resembles": 5.0, "shares": 4.0}
# The unjudged behaviours that a cleared one counts as, among those that share an attribute.
CLEARED_WEIGHT = 3
DECIMALS = 5
ANSWERS_KEPT = 8
FEW = 8  # references, which are quickest as dense vectors


class Feedback:
    """Applies verdicts to a target's evidence. It needs no model, and each call after the first is quick."""

    def __init__(self, target: Behaviours, kinship: Kinship | None = None) -> None:
        self.target, self.kinship = target, kinship or Kinship(target)

    def prepare(self) -> None:
        """Do now what the first verdict would have to."""
        nothing = np.zeros(len(self.target))
        self._resemblance(nothing)
        if self._wording is not None:
            self._phrase_resemblance(self._wording, nothing)

    def applied(self, evidence: pl.DataFrame, verdicts: Mapping[str, bool] | None) -> pl.DataFrame:
        """`evidence` under these verdicts alone, which say of each `behaviour_id` whether it is an attack."""
        judged = self.target.behaviour_ids.replace_strict(
            dict(verdicts or {}), default=None, return_dtype=pl.Boolean
        )
        score = pl.sum_horizontal(name for name in PARTS if name in evidence.columns)
        evidence = evidence.with_columns(feedback=0.0)
        if judged.is_not_null().any():
            change = self._change(evidence.select(score).to_series().to_numpy(), judged)
            evidence = evidence.with_columns(feedback=change.round(DECIMALS) + 0.0)
        words = judged.replace_strict({True: "attack", False: "benign"}, default=None, return_dtype=pl.String)
        return evidence.with_columns(score=score.round(DECIMALS), verdict=words)

    def _change(self, score: np.ndarray, judged: pl.Series) -> np.ndarray:
        """What to add to `score`. Confirmed attacks go above all else, and cleared behaviours below."""
        attack, benign = (flags.fill_null(False).to_numpy().astype(float) for flags in (judged, ~judged))
        like_attack, like_benign = self._resemblance(attack) ** 4, self._resemblance(benign)
        resembles = (like_attack - like_benign**4).clip(0)
        if (wording := self._wording) is not None:
            # One phrase like an attack's is enough, but a behaviour is cleared only as far as all of its are.
            least, most = np.ones(len(score)), np.zeros(len(score))
            cleared, confirmed = (self._phrase_resemblance(wording, rows) ** 2 for rows in (benign, attack))
            np.minimum.at(least, wording.owners, cleared)
            np.maximum.at(most, wording.owners, confirmed - cleared)
            like_benign[wording.owners], resembles = least[wording.owners], np.maximum(resembles, most)
        matrix = self.target.matrix
        guilt = attack @ matrix / (1 + (1 + CLEARED_WEIGHT * benign) @ matrix)
        relations = {
            "descends": self.kinship.from_ancestors(attack),
            "started": np.sqrt(self.kinship.from_children(attack)),
            "resembles": resembles,
            "shares": np.sqrt(row_max(matrix, guilt[matrix.indices])),
        }
        change = np.sum([LIFTS[name] * values for name, values in relations.items()], axis=0)
        change -= score.clip(0) * like_benign
        return change + (np.ptp(score + change) + 1) * (attack - benign)

    def _resemblance(self, rows: np.ndarray) -> np.ndarray:
        """(behaviours,) the cosine with the nearest of these."""
        return self._behaviours.nearest(rows * self.target.counts)

    def _phrase_resemblance(self, wording: Wording, behaviours: np.ndarray) -> np.ndarray:
        """(phrases,) the cosine with the nearest phrase of these behaviours."""
        return self._phrases.nearest(wording.rows_of(behaviours).astype(float))[wording.features.row_of]

    @cached_property
    def _behaviours(self) -> "_Cosines":
        return _Cosines(likeness.unit_vectors([likeness.Hashed.of(self.target)], self.target.views)[0])

    @cached_property
    def _wording(self) -> Wording | None:
        return Wording.of(self.target)

    @cached_property
    def _phrases(self) -> "_Cosines":
        assert self._wording is not None
        return _Cosines(likeness.phrase_vectors(self._wording.features.matrix))


class _Cosines:
    """Verdicts come one at a time, so the last answers are kept, and only new references are compared."""

    def __init__(self, vectors: csr_array) -> None:
        self.vectors = vectors
        self._answers: deque[tuple[set[int], np.ndarray]] = deque(maxlen=ANSWERS_KEPT)

    def nearest(self, counts: np.ndarray) -> np.ndarray:
        """(vectors,) the cosine with the nearest of those that have a count."""
        references = set(likeness.commonest(counts, len(counts)).tolist())
        earlier = [answer for answer in self._answers if answer[0] <= references]
        done, cosines = max(
            earlier, key=lambda answer: len(answer[0]), default=(set(), np.zeros(len(counts)))
        )
        if new := sorted(references - done):
            cosines = np.maximum(cosines, self._nearest_of(self.vectors[new]))
        self._answers.append((references, cosines))
        return cosines.copy()

    def _nearest_of(self, references: csr_array) -> np.ndarray:
        if references.shape[0] > FEW:
            return 1 - likeness.nearest(self.vectors, references)[0]
        cosines = (self.vectors @ references.toarray().T).max(axis=1)
        return cosines.astype(float).round(DECIMALS).clip(max=1)
