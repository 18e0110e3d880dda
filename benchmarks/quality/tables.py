"""Transfer between tables: `python -m benchmarks.quality.tables [PART ...]` runs some of PARTS."""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from crosshunt import TableTransfer
from crosshunt.detectors.label_next import rows_to_label
from crosshunt.evaluation.mmd_study.study import ACTIVATIONS, METHODS, run_study
from crosshunt.evaluation.mmd_study.tasks import (
    ANY,
    CIC,
    CIC_IMPROVED,
    PAPER_TASKS,
    TASKS,
    UNSW,
    Task,
    choose_tasks,
    read_data_sets,
)
from crosshunt.metrics.classification import binary_scores

FIRST_SEED = 100  # settings were chosen on lower ones
UNSEEN_TASKS = {  # and without these
    "unsw-new-generic": Task("unseen", UNSW, ANY, UNSW, ("Generic",), split="new"),
    "unsw-new-shellcode": Task("unseen", UNSW, ANY, UNSW, ("Shellcode",), split="new"),
    "improved-new-botnet": Task("unseen", CIC_IMPROVED, ANY, CIC_IMPROVED, ("Botnet",), split="new"),
    "improved-to-cic": Task("unseen", CIC_IMPROVED, ANY, CIC, ANY),
    "ugransome-later": Task("unseen", "ugransome", ANY, "ugransome", ANY, split="later"),
}


def source():
    """What the source adds with 5 labels a class."""
    tasks = TASKS | UNSEEN_TASKS
    results = _run(tasks, [5], 3, ["default", "no-source"])
    f1 = results.pivot_table(index=["group", "task", "seed"], columns="method", values="f1", sort=False)
    f1["added"] = f1["default"] - f1["no-source"]
    by_task = f1.groupby(["group", "task"], sort=False)
    _show(by_task.mean().assign(worst_draw=by_task["added"].min()))
    _show(f1.groupby("group", sort=False).mean())


def rare():
    """20 hidden attacks among 10,600 rows."""
    results = _run(choose_tasks(["cic-brute-force"], TASKS), [50], 10, ["default", "forest"])
    _show(results.groupby("method")["f1"].agg(["mean", "std", "min"]))


def labels():
    """More labels, beside a forest on the target's labels alone."""
    results = _run(choose_tasks(["nsl-unsw"], TASKS), [10, 100], 3, ["default", "forest"])
    _show(results.pivot_table(index="task", columns=["labels", "method"], values="f1", margins=True))


def paper():
    """The paper's network, its baselines and its activations, on its own tasks."""
    for group, more in (("nsl-unsw", METHODS[4:]), ("unsw-cic", ACTIVATIONS)):
        results = _run(choose_tasks([group], PAPER_TASKS), [10, 500], 1, ["paper", *more])
        measures = ["accuracy", "precision", "recall", "f1"]
        _show(results.groupby(["labels", "method"], sort=False)[measures].mean())
        _show(results.query("method == 'paper'").set_index(["labels", "task"])[measures].dropna())


def advice():
    """How good the estimate of the share is at 10 labels a class, and F1 after 20 more labels."""
    tasks = choose_tasks(["nsl-unsw"], TASKS)
    data_sets = read_data_sets(DATA / "tables", tasks)
    seeds = range(FIRST_SEED, FIRST_SEED + 2)
    _show(
        pd.DataFrame(
            [_advice(*task.cut(data_sets)[1], seed) for task in tasks.values() for seed in seeds]
        ).mean()
    )


PARTS = {part.__name__: part for part in (source, rare, labels, paper, advice)}


def quality(names=PARTS):
    for name in names:
        print(f"\n{PARTS[name].__doc__}")
        PARTS[name]()


def _run(tasks, counts, seeds, methods):
    data_sets = read_data_sets(DATA / "tables", tasks)
    return run_study(data_sets, tasks, counts, range(FIRST_SEED, FIRST_SEED + seeds), methods).results


def _show(table):
    print(table.round(3).to_string(), flush=True)


def _advice(table, truth, seed):
    verdicts = truth.draw(10, seed)
    model = TableTransfer(seed=seed).fit(table, verdicts)
    score, (low, high) = model.score_rows(table.features), model.calibration_.share_interval
    more = {
        "no more labels": [],
        "20 suggested": rows_to_label(table.features, score, ~verdicts.known, 20, seed)["record"],
        "20 at random": np.random.default_rng(seed).choice(len(table), 20),
    }
    share = truth.attack.mean()
    found = {
        "error of the share": abs(model.calibration_.share - share),
        "share in its interval": low <= share <= high,
    }
    for name, rows in more.items():
        known = truth.only(np.r_[np.flatnonzero(verdicts.known), rows].astype(int))
        predicted = TableTransfer(seed=seed).fit(table, known).predictions(table.features)["predicted"]
        found[f"F1, {name}"] = binary_scores(truth.attack[~known.known], predicted[~known.known])["f1"]
    return found


if __name__ == "__main__":
    quality(sys.argv[1:] or PARTS)
