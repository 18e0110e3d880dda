"""Compare transfer between tables with its baselines, by the number of target labels."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

from crosshunt.detectors.table_transfer import TableTransfer
from crosshunt.detectors.table_transfer.mmd import PaperTransfer
from crosshunt.evaluation.mmd_study import linear_transfer
from crosshunt.evaluation.mmd_study.tasks import DataSets, Domain, Task
from crosshunt.metrics.classification import binary_scores
from crosshunt.networks.devices import Device
from crosshunt.progress import progress
from crosshunt.records.encoding import TableEncoder
from crosshunt.selection.information import capped_sample

DEFAULT, NO_SOURCE, PAPER, FOREST = "default", "no-source", "paper", "forest"
METHODS = (DEFAULT, NO_SOURCE, PAPER, FOREST, *linear_transfer.METHODS)
ACTIVATIONS = tuple(f"{PAPER}-{name}" for name in ("leaky_relu", "prelu", "elu"))  # Figure 2, beside ReLU
METRICS = ("f1", "pr_auc", "precision", "recall", "accuracy", "auc", "macro_f1")
LABEL_COUNTS = (5, 10, 50, 100, 500)
LEAST_HIDDEN = 5  # rows of each class that must be left to measure on
LINEAR_SOURCE_ROWS, SHOWN_ROWS = 10_000, 400

Space = dict[str, np.ndarray]
"""Points in two dimensions, by domain and class."""


@dataclass
class MmdResults:
    results: pd.DataFrame
    """`task, group, method, seed, labels`, the METRICS, `seconds`, `skipped_reason`."""
    spaces: dict[str, list[Space]]
    """For each task, the two domains before and after the paper's model, at the most labels."""
    simulated: bool

    def means(self) -> pd.DataFrame:
        """Each metric's mean over tasks and seeds, and the deviation of the seeds' mean F1."""
        done, keys = self.results.dropna(subset="f1"), ["group", "labels", "method"]
        by_seed = done.groupby([*keys, "seed"], sort=False)[list(METRICS)].mean().groupby(keys, sort=False)
        tasks = done.groupby(keys, sort=False)["task"].nunique()
        return by_seed.mean().assign(f1_deviation=by_seed["f1"].std(), tasks=tasks).reset_index()

    def summary(self) -> pd.DataFrame:
        """The first group's means, at the number of labels nearest to 10."""
        means = self.means()
        first = means[means["group"] == means["group"].iloc[0]]
        return first[first["labels"] == min(first["labels"], key=lambda count: abs(count - 10))]


def run_study(
    data_sets: DataSets,
    tasks: Mapping[str, Task],
    label_counts: Sequence[int] = LABEL_COUNTS,
    seeds: Sequence[int] = (0,),
    methods: Sequence[str] | None = None,
    device: Device = "auto",
    **network: Any,
) -> MmdResults:
    """Every method gets the same drawn labels. `network` overrides settings of the paper's model.

    Without `methods` all run, but the other activations only on the tasks for which the paper compares them.
    """
    chosen = {
        name: methods or METHODS + ACTIVATIONS * (task.architecture == "deep") for name, task in tasks.items()
    }
    absent = {name for name, task in tasks.items() if not {task.source, task.target} <= set(data_sets)}
    runs = list(product([name for name in tasks if name not in absent], seeds))
    calls = (
        delayed(_run)(
            *tasks[name].cut(data_sets),
            label_counts,
            chosen[name],
            seed,
            device,
            {"architecture": tasks[name].architecture} | network,
            seed == seeds[0],
        )
        for name, seed in runs
    )
    outputs = Parallel(n_jobs=-1 if len(runs) > 2 else 1, return_as="generator")(calls)
    rows: list[dict[str, Any]] = []
    spaces: dict[str, list[Space]] = {}
    for (name, seed), (found, space) in zip(
        runs, progress(outputs, "Tasks and seeds", len(runs)), strict=True
    ):
        rows += [{"task": name, "group": tasks[name].group, "seed": seed} | row for row in found]
        spaces |= {name: space} if space else {}
    for name, seed, count, method in product(sorted(absent), seeds, label_counts, methods or METHODS):
        reason = f"needs the subfolders {tasks[name].source} and {tasks[name].target}"
        rows.append(
            {
                "task": name,
                "group": tasks[name].group,
                "seed": seed,
                "labels": count,
                "method": method,
                "skipped_reason": reason,
            }
        )
    columns = ["task", "group", "method", "seed", "labels", *METRICS, "seconds", "skipped_reason"]
    results = pd.DataFrame(rows, columns=columns).astype({"skipped_reason": "string"})
    return MmdResults(results, spaces, any(table.simulated for table, _ in data_sets.values()))


def _run(
    source: Domain,
    target: Domain,
    counts: Sequence[int],
    methods: Sequence[str],
    seed: int,
    device: Device,
    network: dict[str, Any],
    draw: bool,
) -> tuple[list[dict[str, Any]], list[Space]]:
    table, truth = target
    rng, rarer = np.random.default_rng(seed), min((truth.attack == side).sum() for side in (0, 1))
    sample = capped_sample(source[1].attack, LINEAR_SOURCE_ROWS, rng)

    @cache
    def scaled() -> list[np.ndarray]:
        """The source's sample and the target, for the linear baselines."""
        frames = source[0].features.iloc[sample], table.features
        return [TableEncoder("minmax").fit(frame).one_hot(frame) for frame in frames]

    rows: list[dict[str, Any]] = []
    paper = None
    for count, method in product(sorted(counts), methods):
        if rarer < count + LEAST_HIDDEN:
            rows.append(
                {
                    "labels": count,
                    "method": method,
                    "skipped_reason": f"the target's rarer class has {rarer} rows",
                }
            )
            continue
        verdicts, start, threshold = truth.draw(count, seed), time.perf_counter(), 0.5
        if method == FOREST:
            # Ranks, since min-max scaling squeezes long-tailed columns.
            ranks = TableEncoder().fit(table.features).ordinal(table.features)
            forest = RandomForestClassifier(random_state=seed).fit(
                ranks[verdicts.known], verdicts.attack[verdicts.known]
            )
            score = forest.predict_proba(ranks)[:, 1]
        elif method in linear_transfer.METHODS:
            theirs, ours = scaled()
            score = linear_transfer.linear_transfer(
                method, theirs, source[1].attack[sample], ours, verdicts.attack, seed
            )
        elif method.startswith(PAPER):
            own: dict[str, Any] = {"activation": method.partition("-")[2]} if method in ACTIVATIONS else {}
            published = PaperTransfer(seed=seed, device=device, **network | own).fit(table, verdicts, *source)
            score, paper = published.score_rows(table.features), paper if own else published
        else:
            model = TableTransfer(seed=seed, device=device).fit(
                table, verdicts, *(source if method == DEFAULT else ())
            )
            score, threshold = model.score_rows(table.features), model.threshold_
        hidden, seconds = ~verdicts.known, time.perf_counter() - start
        scores = binary_scores(truth.attack[hidden], score[hidden] >= threshold, score[hidden])
        rows.append({"labels": count, "method": method, "seconds": seconds} | scores)
    return rows, _spaces(paper, source, target, rng) if paper and draw else []


def _spaces(model: PaperTransfer, source: Domain, target: Domain, rng: np.random.Generator) -> list[Space]:
    """Before: each domain on its own two principal components. After: the common space, on its two."""
    before, after, names = [], [], []
    domains: dict[Literal["source", "target"], Domain] = {"source": source, "target": target}
    for domain, (table, labels) in domains.items():
        rows = capped_sample(labels.attack, SHOWN_ROWS, rng)
        encoded, common = model.spaces(table.features.iloc[rows], domain)
        before.append(linear_transfer.principal_components(encoded, 2))
        after.append(common)
        names += [f"{domain}, {'attack' if attack else 'benign'}" for attack in labels.attack[rows]]
    spaces = np.concatenate(before), linear_transfer.principal_components(np.concatenate(after), 2)
    return [{name: points[np.array(names) == name] for name in sorted(set(names))} for points in spaces]
