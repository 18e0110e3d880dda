"""Making a prior: its regression, and the weights that fuse it with the other evidence.

The fusion is learnt on hunts: a lab's own logs, or its attacks mixed into another lab's benign logs. Each
hunt is scored by a regression that has seen neither lab, so the prior gets only the weight that it earns in a
new place.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from crosshunt.detectors.evidence import MIN_SPREAD, NOTABLE
from crosshunt.detectors.prior.corpus import Corpus
from crosshunt.detectors.prior.model import RARITY_IN_LOG_ODDS, Prior
from crosshunt.detectors.prior.rule_examples import rule_examples
from crosshunt.detectors.ranker import habits
from crosshunt.detectors.ranker.kinship import Kinship
from crosshunt.errors import UserError
from crosshunt.progress import progress
from crosshunt.records.behaviours import Behaviours, Lab
from crosshunt.rules.evidence import rule_signal
from crosshunt.rules.rule import Rule

# Where the weights start, in log odds for a unit of each signal, and where they stay if the labs say nothing.
OWN = {"prior": 1.0, "rarity": RARITY_IN_LOG_ODDS, "habit": 0.05, "acts": 1.0, "rules": 3.0}
PASSED = {"lineage": 0.5, "offspring": 0.5}
STIFFNESS = 0.2  # the loss for a weight that moves as far as its starting value
FALSE_LEADS = 10  # that a hunter will read; the loss hardly minds fewer
TREES_IN_A_HUNT, HUNTS_OF_A_PAIR = 20, 3
SMALLEST_BACKGROUND = 1000  # benign processes
ROUNDS = 2


@dataclass
class Hunt:
    """The signals on one mix of attacks and benign behaviours."""

    labs: tuple[str, str]
    signals: np.ndarray
    """(behaviours, OWN)."""
    kinship: Kinship
    benign: np.ndarray
    trees: list[np.ndarray]
    """The behaviours of each attack."""


class Pretraining:
    """Priors from a set of labs, with any of them left out."""

    def __init__(self, labs: Sequence[Lab], rules: Sequence[Rule] = (), seed: int = 0) -> None:
        self.labs, self.rules, self.seed = labs, rules, seed
        self.corpus = Corpus(labs, rule_examples(rules, seed) if rules else None, seed)
        if len(self.corpus.examples["attack"].drop_nulls().unique()) < 2:
            raise UserError(
                "A prior needs attacks and benign processes of Windows, and the labs lack one of them. "
                "Give each lab a table of process_id and label."
            )
        self._regression: Callable[[frozenset[str]], Prior] = cache(self.corpus.train)

    def prior(self, without: Collection[str] = ()) -> tuple[Prior, pl.DataFrame]:
        """The prior, and the share of attacks found in each pair of labs that its fusion learnt on."""
        labs = [lab for lab in self.labs if lab.name not in without]
        hunts = list(progress(self._hunts(labs, frozenset(without)), "Hunts with labs left out"))
        prior = self._regression(frozenset(without))
        # Where nothing can be left out, the labs' own logs give the scale, and the weights stay.
        benign = np.vstack([hunt.signals[hunt.benign] for hunt in hunts] or _ordinary(prior, labs))
        weights = _learnt(hunts, benign)
        spread = _spread(benign, weights)
        fusion = dict(zip(OWN | PASSED, weights / spread, strict=True))
        facts = {
            "labs": len(labs),
            "attack_processes": sum(int(lab.attack.sum()) for lab in labs),
            "processes": sum(len(lab.attack) for lab in labs),
            "rules": len(self.rules),
        }
        centres = dict(zip(OWN, benign.mean(axis=0), strict=True))
        simulated = any(lab.behaviours.simulated for lab in labs)
        finished = replace(prior, fusion=fusion, centres=centres, trained_on=facts, simulated=simulated)
        return finished, _found(hunts, benign, weights)

    def _hunts(self, labs: Sequence[Lab], without: frozenset[str]) -> Iterator[Hunt]:
        draw = np.random.default_rng(self.seed)
        backgrounds = [
            lab for lab in labs if not lab.attack.any() and lab.benign.sum() >= SMALLEST_BACKGROUND
        ]
        for lab in (lab for lab in labs if lab.attack.any()):
            mixes = [(lab, lab.name)] * bool(lab.benign.any())
            tree = _trees(lab)
            for background in backgrounds:
                order = draw.permutation(tree.max() + 1)[: TREES_IN_A_HUNT * HUNTS_OF_A_PAIR]
                for chosen in np.array_split(order, -(-len(order) // TREES_IN_A_HUNT)):
                    mixes.append((background.mixed_with(lab, np.isin(tree, chosen)), lab.name))
            for mix, attacker in mixes:
                left_out = without | {mix.name, attacker}
                rest = self.corpus.examples.filter(~pl.col("lab").is_in(list(left_out)))["attack"]
                if len(rest.drop_nulls().unique()) == 2 and (
                    hunt := _hunt(self._regression(left_out), mix, attacker)
                ):
                    yield hunt


def own_signals(prior_signals: dict[str, np.ndarray], target: Behaviours) -> np.ndarray:
    """(behaviours, OWN)."""
    signals = prior_signals | {"habit": habits.surprise(target), "rules": rule_signal(target)}
    return np.column_stack([signals[name] for name in OWN])


def _trees(lab: Lab) -> np.ndarray:
    """(processes,) a number for each attack, or -1. Parents, children and siblings are of one attack."""
    processes = lab.behaviours.processes.filter(lab.attack)
    own, parents = processes["process_id"], processes.get_column("parent_id", default=processes["process_id"])
    nodes = pl.concat([own, parents.fill_null(own)]).rank("dense").to_numpy().reshape(2, -1)
    links = csr_array((np.ones(len(own)), tuple(nodes)), shape=(nodes.max(initial=0) + 1,) * 2)
    tree = np.full(len(lab.attack), -1)
    tree[lab.attack] = np.unique(connected_components(links)[1][nodes[0]], return_inverse=True)[1]
    return tree


def _hunt(prior: Prior, lab: Lab, attacker: str) -> Hunt | None:
    target = lab.behaviours
    opinion = prior.opinion(target)
    if (
        opinion is None
        or not (benign := lab.having(lab.benign) & ~lab.having(lab.attack) & opinion.applies).any()
    ):
        return None
    tree = _trees(lab)
    trees = [np.unique(target.row_of[tree == number]) for number in range(tree.max() + 1)]
    return Hunt((attacker, lab.name), own_signals(opinion.signals, target), Kinship(target), benign, trees)


def _ordinary(prior: Prior, labs: Sequence[Lab]) -> list[np.ndarray]:
    """Each lab's signals, without its known attacks."""
    opinions = ((lab, prior.opinion(lab.behaviours)) for lab in labs)
    return [
        own_signals(opinion.signals, lab.behaviours)[opinion.applies & ~lab.having(lab.attack)]
        for lab, opinion in opinions
        if opinion
    ]


def _spread(benign: np.ndarray, weights: np.ndarray) -> float:
    return max(float((benign @ weights[: len(OWN)]).std()), MIN_SPREAD)


def _with_relatives(hunt: Hunt, benign: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(behaviours, OWN and PASSED): the signals, and the suspicion that relatives pass on."""
    score = (hunt.signals - benign.mean(axis=0)) @ weights[: len(OWN)] / _spread(benign, weights)
    suspicion = (score - NOTABLE).clip(0)
    passed = hunt.kinship.from_ancestors(suspicion), hunt.kinship.from_children(suspicion)
    return np.column_stack([hunt.signals, *passed])


def _learnt(hunts: Sequence[Hunt], benign: np.ndarray) -> np.ndarray:
    """The weights under which few benign behaviours stand above each attack's."""
    start = weights = np.array([*OWN.values(), *PASSED.values()])

    def loss(shares: np.ndarray, tables: list[np.ndarray]) -> float:
        losses = []
        for hunt, table in zip(hunts, tables, strict=True):
            score = table @ (shares * start)
            above = np.logaddexp(0, logsumexp(score[hunt.benign]) - np.log(FALSE_LEADS) - score)
            # An attack is found by its best behaviour, and understood by them all.
            losses += [(above[tree].min() + above[tree].mean()) / 2 for tree in hunt.trees]
        return float(np.mean(losses) + STIFFNESS * np.square(shares - 1).sum())

    for _ in range(ROUNDS if hunts else 0):
        tables = [_with_relatives(hunt, benign, weights) for hunt in hunts]
        weights = (
            minimize(loss, weights / start, (tables,), "L-BFGS-B", bounds=[(0, None)] * len(start)).x * start
        )
    return weights


def _found(hunts: Sequence[Hunt], benign: np.ndarray, weights: np.ndarray) -> pl.DataFrame:
    rows = []
    for hunt in hunts:
        score = _with_relatives(hunt, benign, weights) @ weights
        rows += [
            (*hunt.labs, bool((score[hunt.benign] >= score[tree].max()).sum() <= FALSE_LEADS))
            for tree in hunt.trees
        ]
    schema = {"attacks_of": pl.String, "among": pl.String, "found": pl.Boolean}
    each = pl.DataFrame(rows, schema, orient="row").group_by("attacks_of", "among", maintain_order=True)
    return each.agg(attacks=pl.len(), found=pl.mean("found"))
