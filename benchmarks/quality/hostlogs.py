"""How well attacks are found in real Windows logs. What is tested is left out of the prior that scores it."""

import time
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import permutations

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from benchmarks.harness import DATA
from benchmarks.quality import hunts as data
from benchmarks.quality import text_network
from crosshunt import TransferRanker, read_hosts
from crosshunt.detectors.prior.wording import Wording
from crosshunt.records.behaviours import Behaviours
from crosshunt.rules.evidence import LEVEL_WEIGHTS

RULES = {"none": pl.lit(False), "built-in": pl.col("builtin"), "all": pl.lit(True)}
TOP_BEHAVIOURS = 100


def scores(target, prior="builtin", rules="built-in", source=(None, None)):
    """By default as `transfer_p3` scores a target alone."""
    target = replace(target, matches=target.matches.filter(RULES[rules]))
    return TransferRanker(prior=prior).fit(*source, target).score(target)


def by_level(target):
    """SigmaHQ's rules alone, as a tool that sorts matches by level would rank them."""
    matches, score = target.matches.filter(builtin=False), np.zeros(len(target))
    levels = matches["level"].replace_strict(LEVEL_WEIGHTS, return_dtype=pl.Float64).to_numpy()
    np.maximum.at(score, target.row_of[matches["process"].to_numpy()], levels)
    return score


def unadapted(target, prior):
    wording, score = Wording.of(target), np.full(len(target), -np.inf)
    np.maximum.at(score, wording.owners, prior.log_odds(wording.features.matrix)[wording.features.row_of])
    return score


def adapted(target, prior):
    return prior.opinion(target).signals["prior"]


def show(name, scoring, prior_of=data.prior_without, seed=0):
    """A row of the six hunts. `scoring` takes a target, and the prior that has seen neither of its labs."""
    shares = []
    for pair in data.PAIRS:
        prior = prior_of(data.labs_of(*pair))
        shares.append(data.found(data.hunts(*pair, seed), lambda target, prior=prior: scoring(target, prior)))
    print(
        f"| {name} | {' | '.join(f'{share:.2f}' for share in shares)} | {np.mean(shares):.3f} |", flush=True
    )


def six_hunts():
    print(f"| Found | {' | '.join(f'{b}: {a}' for b, a in data.PAIRS)} | Mean |\n|{'---|' * 8}")
    show("Default", scores)
    show("With SigmaHQ's rules", lambda target, prior: scores(target, prior, "all"))
    show("Without the built-in rules", lambda target, prior: scores(target, prior, "none"))
    show("SigmaHQ's rules alone, by level", lambda target, _: by_level(target))
    show("Neither prior nor rules", lambda target, _: scores(target, "none", "none"))
    show("The regression alone", unadapted)
    show("The regression, adapted", adapted)
    show("The encoder alone", unadapted, text_network.prior_without)
    show("The encoder, adapted", adapted, text_network.prior_without)
    show("… trained without pairs", adapted, partial(text_network.prior_without, by_pairs=False))
    show("The mean of both, adapted", adapted, partial(text_network.prior_without, share=0.5))
    show("Default, with the mean of both", scores, partial(text_network.prior_without, share=0.5))
    show("Default, trained without Sigma's examples", scores, lambda names: data.prior_without(names, False))
    print(
        f"\nThe shipped prior, desktop with atomic: {data.found(data.hunts('desktop', 'atomic'), scores):.2f}"
    )


@cache
def families():
    return {lab.name: lab for lab in data.labs() if lab.name in data.FAMILIES}


def one_target(rules="built-in"):
    """All of OTRF at once. A behaviour takes the lowest score from the priors without its families.

    Gives the attack processes at the top, without and with the behaviours that are labelled `unsure`.
    """
    labs = list(families().values())
    target = reduce(Behaviours.joined, [lab.behaviours for lab in labs])
    family = np.repeat(np.arange(len(labs)), [len(lab.attack) for lab in labs])
    each = np.array([scores(target, data.prior_without(frozenset([lab.name])), rules) for lab in labs])
    score = np.full(len(target), np.inf)
    np.minimum.at(score, target.row_of, each[family, target.row_of])
    attack, benign = (np.concatenate([getattr(lab, name) for lab in labs]) for name in ("attack", "benign"))
    order = np.argsort(-score, kind="stable")
    sure = order[np.isin(order, target.row_of[attack | benign])]
    return [int(attack[np.isin(target.row_of, rows[:TOP_BEHAVIOURS])].sum()) for rows in (sure, order)]


@cache
def without_a_start():
    """The recordings whose attack starts no process, each with the ids of its attack processes."""
    truth = pl.read_csv(DATA / "hostlogs/otrf-truth.csv").filter(label="attack")
    chosen = truth.filter(~pl.col("starts_in_log").any().over("recording")).sort("recording")
    return [
        (name, read_hosts(DATA / "hostlogs/otrf" / name), rows["process_id"])
        for (name,), rows in chosen.group_by("recording", maintain_order=True)
    ]


def places_without_a_start(rules="built-in"):
    """The place of each one's best attack behaviour, behind all that tie with it."""
    places = []
    for name, target, attacks in without_a_start():
        score = scores(target, data.prior_without(frozenset([data.family_of(name)])), rules)
        places.append(int((score >= score[target.count_among(attacks) > 0].max()).sum()))
    return places


def source_gains(source_seen):
    """Average precision without and with another family as the source, which the prior may have seen."""
    for source, target in permutations(families().values(), 2):
        prior = data.prior_without(frozenset([target.name] + [source.name] * (not source_seen)))
        labels = np.bincount(source.behaviours.row_of, source.attack, len(source.behaviours)).astype(int)
        known = target.attack | target.benign
        precisions = [
            average_precision_score(
                target.attack[known],
                scores(target.behaviours, prior, source=given)[target.behaviours.row_of][known],
            )
            for given in ((None, None), (source.behaviours, labels))
        ]
        yield source.name, target.name, *precisions


def added_time():
    target = data.hunts("desktop", "atomic")[0].target
    seconds = {}
    for prior in ("builtin", "none"):
        start = time.perf_counter()
        scores(target, prior)
        seconds[prior] = time.perf_counter() - start
    return len(target.processes), seconds["builtin"] - seconds["none"]


def quality():
    six_hunts()
    for rules in ("built-in", "none"):
        places, in_top = places_without_a_start(rules), one_target(rules)
        print(f"\nRules: {rules}. Attack processes in OTRF's top {TOP_BEHAVIOURS} behaviours: {in_top}")
        print(f"Attacks that start no process, in the top 3: {sum(p <= 3 for p in places)}, of {places}")
    for source_seen in (False, True):
        print(f"\nThe prior has{' not' * (not source_seen)} seen the source.\n")
        print("| Source | Target | Alone | With it |\n|---|---|---|---|")
        for source, target, alone, helped in source_gains(source_seen):
            print(f"| {source} | {target} | {alone:.3f} | {helped:.3f} |", flush=True)
    print("\nThe prior adds, for {:,} processes, {:.2f} s".format(*added_time()))
