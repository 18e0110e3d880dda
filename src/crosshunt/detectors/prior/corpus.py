"""The examples that a prior's regression learns from, and its training."""

import random
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from crosshunt.detectors import regression
from crosshunt.detectors.prior.features import features_of
from crosshunt.detectors.prior.model import ATTACK_WEIGHT, Prior
from crosshunt.detectors.prior.phrases import FIELDS
from crosshunt.detectors.prior.wording import Wording
from crosshunt.records.behaviours import Lab

STEPS = 60
ORPHAN_WEIGHT = (
    0.5  # of a copy without its origin, since logs often lack parents, and labs have tell-tale ones
)
# A rule's example is a few words with no context. Benign phrases are cut up alike, or shortness would be the
# sign.
FRAGMENTS, FRAGMENT_WEIGHT, LONGEST_FRAGMENT, KEEPS_HEAD = 2, 0.5, 4, 0.75
# The system often does an attack's work for it, as when it installs a service, so such an act may be
# mislabelled.
LONE_ACT_WEIGHT = 0.2
# Unlabelled labs first count as faintly benign. A stiff fit then labels the phrases that it is sure of.
UNLABELLED_WEIGHT, FIRST_LOOSENESS = 0.1, 1.0
SURE_ATTACK, SURE_BENIGN = 0.85, -0.4  # log odds
RULES = ""  # in place of a lab's name


class Corpus:
    """Every lab's phrases and their variants, hashed once, so that any lab can be left out of a fit."""

    def __init__(self, labs: Sequence[Lab], from_rules: pl.DataFrame | None, seed: int) -> None:
        draw = random.Random(seed)
        frames = [_with_variants(_phrases(lab), draw) for lab in labs]
        frames += (
            [] if from_rules is None else [from_rules.with_columns(lab=pl.lit(RULES), role=pl.lit("rule"))]
        )
        examples = pl.concat(frames, how="diagonal_relaxed")
        self.features = features_of(examples)
        whole = pl.col("row").filter(role="whole").first().over("lab", "number")
        self.examples = examples.with_columns(row=self.features.row_of).with_columns(whole=whole).drop(FIELDS)

    def labelled(self, without: Collection[str] = ()) -> pl.DataFrame:
        """`row` of the features, `attack` and `weight`, once the unlabelled labs have been labelled."""
        examples = self.examples.filter(~pl.col("lab").is_in(list(without)))
        unlabelled = pl.col("attack").is_null()
        if examples["attack"].has_nulls():
            faint = pl.when(unlabelled).then(UNLABELLED_WEIGHT).otherwise(1) * pl.col("weight")
            first = self._fit(
                _distinct(examples.with_columns(weight=faint).fill_null(False)), FIRST_LOOSENESS
            )
            odds = pl.Series(first.log_odds(self.features.matrix)).gather(examples["whole"])
            guess = pl.when(odds > SURE_ATTACK).then(True).when(odds < SURE_BENIGN).then(False)
            examples = examples.with_columns(attack=pl.coalesce("attack", guess)).drop_nulls("attack")
        return _distinct(examples)

    def train(self, without: Collection[str] = ()) -> Prior:
        """A prior that has seen none of these labs. Its fusion is still to be learnt."""
        return self._fit(self.labelled(without), regression.LOOSENESS)

    def _fit(self, examples: pl.DataFrame, looseness: float) -> Prior:
        rows = self.features.matrix[examples["row"].to_numpy()]
        attack, weights = examples["attack"].to_numpy(), examples["weight"].to_numpy()
        buckets = np.unique(rows.indices)
        matrix = csr_array(hstack([rows[:, buckets], np.ones((len(attack), 1))]))
        found = regression.fit(matrix, attack, weights[:, None], np.zeros(len(attack)), STEPS, looseness)[
            :, 0
        ]
        attacks = rows[attack], weights[attack].astype(np.float32)
        return Prior(buckets, found[:-1].astype(np.float32), float(found[-1]), *attacks)


def _phrases(lab: Lab) -> pl.DataFrame:
    """The `FIELDS`, with `attack` (null in an unlabelled lab) and `weight`."""
    wording = Wording.of(lab.behaviours)
    if wording is None:
        schema = dict.fromkeys([*FIELDS, "lab"], pl.String) | {"attack": pl.Boolean, "weight": pl.Float64}
        return pl.DataFrame(schema=schema)
    lone = wording.phrases["is_act"].to_numpy() & (wording.occasions[0] == 1)[wording.features.row_of]
    benign_weight = np.where(lone & lab.attack.any(), LONE_ACT_WEIGHT, 1.0)
    kinds: list[tuple[np.ndarray, bool | None, float | np.ndarray]] = [
        (lab.attack, True, ATTACK_WEIGHT),
        (lab.benign, False, benign_weight),
    ]
    if not lab.labelled:
        kinds = [(np.ones(len(lab.attack), bool), None, 1.0)]
    frames = [
        wording.phrases.select(
            *FIELDS, lab=pl.lit(lab.name), attack=pl.lit(label, pl.Boolean), weight=weight
        ).filter(lab.having(processes)[wording.owners])
        for processes, label, weight in kinds
    ]
    return pl.concat(frames).unique(maintain_order=True)


def _with_variants(phrases: pl.DataFrame, draw: random.Random) -> pl.DataFrame:
    whole = phrases.with_row_index("number").with_columns(role=pl.lit("whole"))
    bare = whole.with_columns(origin=pl.lit(""), integrity=pl.lit(""))
    orphans = bare.with_columns(role=pl.lit("orphan"), weight=pl.col("weight") * ORPHAN_WEIGHT)
    fragments = pl.concat([bare] * FRAGMENTS)
    cut = [_fragment(head, text, draw) for head, text in fragments.select("head", "text").iter_rows()]
    fragments = fragments.with_columns(
        pl.DataFrame(cut, dict.fromkeys(["head", "text"], pl.String), orient="row"),
        role=pl.lit("fragment"),
        weight=pl.col("weight") * FRAGMENT_WEIGHT,
    )
    return pl.concat([whole, orphans, fragments])


def _fragment(head: str, text: str, draw: random.Random) -> tuple[str, str]:
    words, length = text.split(), draw.randint(1, LONGEST_FRAGMENT)
    start = draw.randint(0, max(0, len(words) - length))
    keeps_head = not words or draw.random() < KEEPS_HEAD
    return head.rpartition("\\")[2] * keeps_head, " ".join(words[start : start + length])


def _distinct(examples: pl.DataFrame) -> pl.DataFrame:
    """However often a lab repeats a phrase, it is one example. A fragment of an attack may be harmless."""
    examples = examples.filter(~(pl.col("attack") & (pl.col("role") == "fragment")))
    return examples.group_by("row", "attack").agg(pl.max("weight")).sort("row", "attack")
