"""How well hosts are ranked on the six ADAPT tasks: each system, from each exercise to the other."""

from functools import cache
from itertools import product

import numpy as np

from benchmarks.harness import DATA
from crosshunt.detectors.evidence import fuse
from crosshunt.detectors.ranker.estimator import LABELLED_WEIGHTS, UNLABELLED_WEIGHTS, TransferRanker
from crosshunt.metrics.ranking import ndcg
from crosshunt.readers.hosts import read_hosts
from crosshunt.readers.labels import find_labels
from crosshunt.records.labels import count_attacks

SYSTEMS = {"5dir": "Windows", "cadets": "BSD", "clearscope": "Android"}
TASKS = [(system, *pair) for pair in (("pandex", "bovia"), ("bovia", "pandex")) for system in SYSTEMS]
WITHOUT_NETFLOW = ("event", "exec", "parent")
SEEDS = range(5)


@cache
def side(exercise, system, views=None):
    folder = DATA / "adapt" / exercise / system
    behaviours = read_hosts(folder, views)
    return behaviours, count_attacks(behaviours, find_labels(folder))


@cache
def examined(task, seed=0, source="labelled", views=None):
    """The fitted ranker, the target, its attacks, and its unweighted evidence."""
    system, old, new = task
    (behaviours, labels), (target, attacks) = side(old, system, views), side(new, system, views)
    ranker = TransferRanker(seed=seed)
    ranker.fit(None if source == "none" else behaviours, labels if source == "labelled" else None, target)
    return ranker, target, attacks, ranker.examine(target)


def measure(task, weights=None, **settings):
    ranker, target, attacks, (signals, facts) = examined(task, **settings)
    scores = (
        sum(fuse(signals, weights).values()).round(5)
        if weights
        else ranker.weigh(target, signals, facts)["score"]
    )
    return ndcg(np.asarray(scores), attacks, target.counts)


def reviewed(task, seed, with_verdicts):
    """The share of attack processes found after each 5 reviewed behaviours, up to 50."""
    ranker, target, attacks, evidence = examined(task, seed=seed)
    seen, found = [], []
    for _ in range(10):
        verdicts = {target.behaviour_ids[row]: bool(attacks[row]) for row in seen} if with_verdicts else None
        order = np.argsort(-ranker.weigh(target, *evidence, verdicts)["score"].to_numpy(), kind="stable")
        seen += [row for row in order.tolist() if row not in seen][:5]
        found.append(attacks[seen].sum() / attacks.sum())
    return found


def left_out(weights, seeds, **settings):
    """(seeds, tasks) nDCG under the weights that do best on the other two systems. Rarity's stays at 1."""
    choices = {
        name: (0, weight / 2, weight, weight * 2) for name, weight in weights.items() if name != "rarity"
    }
    grid = [{"rarity": 1, **dict(zip(choices, values, strict=True))} for values in product(*choices.values())]
    table = np.array(
        [[[measure(task, each, seed=seed, **settings) for task in TASKS] for seed in seeds] for each in grid]
    )
    others = [[other[0] != task[0] for other in TASKS] for task in TASKS]
    # Many settings tie on the other systems, so the result is the mean over the best tenth of them.
    best = [
        np.argsort(-table[:, :, mask].mean(axis=(1, 2)), kind="stable")[: len(grid) // 10] for mask in others
    ]
    return np.column_stack([table[rows, :, at].mean(axis=0) for at, rows in enumerate(best)])


def avf(task):
    target, attacks = side(task[2], task[0])
    return ndcg(
        (target.matrix @ (1 - 2 * target.attribute_counts / len(target.processes))).round(9),
        attacks,
        target.counts,
    )


def quality():
    def show(name, table):
        table = np.atleast_2d(table)
        deviation = table.mean(axis=1).std(ddof=1) if len(table) > 1 else 0
        spread = f" ± {deviation:.3f}" if deviation > 5e-4 else ""
        cells = " | ".join(f"{value:.2f}" for value in table.mean(axis=0))
        print(f"| {name} | {cells} | {table.mean():.3f}{spread} |", flush=True)

    def row(name, weights=None, seeds=SEEDS, **settings):
        show(name, [[measure(task, weights, seed=seed, **settings) for task in TASKS] for seed in seeds])

    names = [f"{SYSTEMS[system]} {old[0].upper()}>{new[0].upper()}" for system, old, new in TASKS]
    print(f"| nDCG | {' | '.join(names)} | Mean |\n|{'---|' * 8}")
    row("Default, labelled source")
    show("… weights chosen with the system left out", left_out(LABELLED_WEIGHTS, [0]))
    row("… without the Netflow view", views=WITHOUT_NETFLOW)
    row("Default, unlabelled source", seeds=[0], source="unlabelled")
    show("… weights chosen with the system left out", left_out(UNLABELLED_WEIGHTS, [0], source="unlabelled"))
    row("… without the Netflow view", seeds=[0], source="unlabelled", views=WITHOUT_NETFLOW)
    row("Default, target alone", seeds=[0], source="none")
    show("AVF", [avf(task) for task in TASKS])
    for part in ("rarity", "likeness", "regression", "alignment", "misfit"):
        row(f"`{part}` alone", {part: 1})
    for part in LABELLED_WEIGHTS:
        row(f"Default without `{part}`", LABELLED_WEIGHTS | {part: 0})
    row("Default with `misfit` added at 0.5", LABELLED_WEIGHTS | {"misfit": 0.5})
    for part in ("novelty", "namesakes"):
        row(f"Unlabelled source, without `{part}`", UNLABELLED_WEIGHTS | {part: 0}, [0], source="unlabelled")
    for with_verdicts in (False, True):
        found = np.array([[reviewed(task, seed, with_verdicts) for task in TASKS] for seed in SEEDS])
        for count in (20, 50):
            show(
                f"Found in {count}, {'with' if with_verdicts else 'no'} verdicts", found[:, :, count // 5 - 1]
            )
