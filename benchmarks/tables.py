"""Transfer between tables: quality beside a forest on the target alone, and speed beside plain PyTorch."""

from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.harness import DATA, Comparison, call, job
from crosshunt.detectors.label_next import rows_to_label
from crosshunt.detectors.table_transfer import TableTransfer
from crosshunt.evaluation.mmd_study import run_study
from crosshunt.evaluation.mmd_tasks import TASKS, choose_tasks, read_data_sets
from crosshunt.metrics.classification import binary_scores
from crosshunt.networks.mmd import ARCHITECTURES, Domains, TransferNetwork, train_transfer
from crosshunt.networks.training import Schedule
from crosshunt.records.encoding import TableEncoder

DESIGN = ARCHITECTURES["wide"]


def plain_loop(domains, alpha=0.1, epochs=3):
    """The paper's model as it is usually written: nn.Linear, DataLoader and torch.optim."""

    def perceptron(*widths):
        return nn.Sequential(
            *[part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())][:-1]
        )

    theirs = perceptron(domains.source.shape[1], *DESIGN.source, DESIGN.common)
    ours = perceptron(domains.labelled.shape[1], *DESIGN.target, DESIGN.common)
    classifier = perceptron(DESIGN.common, *DESIGN.classifier, 2)
    optimiser = torch.optim.Adam(nn.ModuleList([theirs, ours, classifier]).parameters())
    batches = DataLoader(TensorDataset(domains.source, domains.source_classes.long()), 1024, shuffle=True)
    unlabelled_batches = cycle(DataLoader(TensorDataset(domains.unlabelled), 1024, shuffle=True))
    classes, steps = domains.classes.long(), epochs * len(batches)
    for step, (rows, source_classes) in enumerate(batch for _ in range(epochs) for batch in batches):
        source, labelled, unlabelled = theirs(rows), ours(domains.labelled), ours(*next(unlabelled_batches))
        loss = nn.functional.cross_entropy(classifier(source), source_classes)
        loss = (loss + nn.functional.cross_entropy(classifier(labelled), classes)) / 2
        with torch.no_grad():
            soft = classifier(unlabelled).softmax(dim=1) * (step + 1) / steps
        mmd = (source.mean(0) - torch.cat([labelled, unlabelled]).mean(0)).square().sum()
        for k in (0, 1):
            own = labelled[classes == k]
            centroid = (own.sum(0) + soft[:, k] @ unlabelled) / (len(own) + soft[:, k].sum())
            mmd = mmd + (source[source_classes == k].mean(0) - centroid).square().sum()
        optimiser.zero_grad()
        (loss + alpha * mmd).backward()
        optimiser.step()


def our_loop(domains):
    network = TransferNetwork(domains.source.shape[1], domains.labelled.shape[1], DESIGN)
    train_transfer(
        network, domains, Schedule(3, 1024), len(domains.source), alpha=0.1, source_weight=20 / 1024
    )


def speed(folder, large):
    task = TASKS["dos-dos"]
    source, (table, truth) = task.cut(read_data_sets(DATA / "tables", {"": task}))
    rows = np.tile(np.arange(len(table)), 10 if large else 1)
    table, verdicts = table.take(rows), truth.take(rows).draw(10, 0)
    size = f"{len(source[0]):,} source and {len(table):,} target rows"
    if not large:
        theirs, ours = (
            TableEncoder("minmax").fit(frame).one_hot(frame) for frame in (source[0].features, table.features)
        )
        known = verdicts.known
        arrays = theirs, source[1].attack, ours[known], verdicts.attack[known], np.ones((1, 20)), ours[~known]
        domains = Domains(*(torch.tensor(array, dtype=torch.float32) for array in arrays))
        costs = call(lambda: our_loop(domains), 2), "plain PyTorch", call(lambda: plain_loop(domains), 2)
        yield Comparison(f"Train the paper's MMD network, {size}, library", *costs)

    model = TableTransfer()
    yield Comparison(
        f"Fit the default table model, {size}, library", call(lambda: model.fit(table, verdicts, *source), 2)
    )
    yield Comparison(
        f"Score {len(table):,} table rows, library", call(lambda: model.predictions(table.features))
    )
    paths = {name: Path(folder, f"{name}.csv") for name in ("source", "target")}
    for path, (own, labels) in zip(paths.values(), (source, (table, verdicts)), strict=True):
        pl.from_pandas(own.features.assign(label=pd.Series(labels.attack).where(labels.known))).write_csv(
            path
        )
    model.save(folder / "model.zip")
    yield Comparison(f"mmd_transfer, {size}, job", job("mmd_transfer", **paths))
    cost = job("score_table", target=paths["target"], model_path=folder / "model.zip")
    yield Comparison(f"score_table, {len(table):,} rows, job", cost)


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
