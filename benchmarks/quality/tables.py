"""Transfer between tables, beside a forest on the target alone."""

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from crosshunt.detectors.label_next import rows_to_label
from crosshunt.detectors.table_transfer import TableTransfer
from crosshunt.evaluation.mmd_study.study import run_study
from crosshunt.evaluation.mmd_study.tasks import TASKS, choose_tasks, read_data_sets
from crosshunt.metrics.classification import binary_scores


def quality():
    tasks = choose_tasks(["nsl-unsw"], TASKS)
    data_sets = read_data_sets(DATA / "tables", tasks)
    study = run_study(data_sets, tasks, (10, 100), range(5), ("default", "no-source", "forest"))
    print(
        study.results.pivot_table(index="task", columns=["labels", "method"], values="f1")
        .round(3)
        .to_string()
    )
    print(study.means().round(3).to_string(), flush=True)
    advice = [_advice(*task.cut(data_sets)[1], seed) for task in tasks.values() for seed in range(2)]
    print(pd.DataFrame(advice).mean().round(3).to_string())


def _advice(table, truth, seed):
    """How good the estimate of the share is at 10 labels a class, and F1 after 20 more labels."""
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
