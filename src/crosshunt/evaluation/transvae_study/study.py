"""DF-TransVAE against its baselines and its own ablations, over several splits."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from crosshunt import __version__
from crosshunt.bundle import load_bundle, save_bundle
from crosshunt.detectors.transvae.network import TableNetworks
from crosshunt.detectors.transvae.settings import settings
from crosshunt.detectors.transvae.splits import FOLDS, TEST_FOLDS, Rows, folds, repeat_groups, split
from crosshunt.errors import UserError
from crosshunt.evaluation.transvae_study.methods import QUOTED, Method, Model, fit, methods
from crosshunt.evaluation.transvae_study.search import Choice, search
from crosshunt.metrics.classification import binary_scores, roc_curve
from crosshunt.networks.devices import pick_device
from crosshunt.networks.training import Diverged
from crosshunt.progress import progress
from crosshunt.records.table import Labels, Table

logger = logging.getLogger(__name__)

METRICS = ["auc", "accuracy", "f1"]
APART = "-apart"
REPETITIVE = 10  # rows in the average group
SEARCH_ROWS = 10_000
DRAWN_ROWS = 500
PARALLEL_ROWS = 2000  # from here a process for each core repays its start


@dataclass(frozen=True)
class Budget:
    """How much a study may train."""

    seeds: int
    trials: int
    widest: int
    rows: int | None = None
    """The most that a model trains on. A quarter as many validate it, and every test row tests it."""
    most_epochs: int | None = None
    """Of DF-TransVAE with the preset's inputs. The baselines are never cut short."""
    search_each_task: bool = True
    """Otherwise the baselines keep the settings that the first task chose, and the searched DF-TransVAE,
    which costs the most by far, runs on that task alone."""


BUDGETS = {
    "quick": Budget(2, 4, 32, rows=8000, most_epochs=10, search_each_task=False),
    "full": Budget(5, 16, 1024),
}


class Measured(TypedDict):
    """One method on one task."""

    task: str
    layout: str | None
    method: str
    part: str
    trials: list[tuple[Choice, float]]
    chosen: Choice
    training_rows: int
    scores: list[dict[str, float]]
    """Of each split. The fields below are of the first."""
    roc: NotRequired[tuple[np.ndarray, np.ndarray]]
    vectors: NotRequired[np.ndarray]
    attack: NotRequired[np.ndarray]


@dataclass(frozen=True)
class Task:
    """Labelled rows, dealt into folds."""

    name: str
    rows: Rows
    fold: np.ndarray
    layout: str | None = None


def tasks_of(name: str, table: Table, labels: Labels, seed: int) -> Iterator[Task]:
    """A random split and, if the rows repeat a few combinations, one that keeps those apart."""
    rows = Rows(table.features, labels.attack)
    try:
        yield Task(name, rows, folds(rows.attack, seed), table.layout)
    except UserError as error:
        raise UserError(f"{table.origin}: {error}") from error
    groups = repeat_groups(table.features)
    if len(groups) >= REPETITIVE * (groups.max() + 1):
        try:
            yield Task(name + APART, rows, folds(rows.attack, seed, groups))
        except UserError as error:
            logger.info("%s has no split that keeps repeated rows apart: %s", name, error)


class TransVaeStudy:
    """Measures methods on tasks. Finished searches and fits are kept in `folder`, and not run again."""

    def __init__(
        self,
        folder: Path,
        *,
        preset: str = "default",
        changes: Mapping[str, Any] | None = None,
        seed: int = 0,
        budget: Literal["quick", "full"] | None = None,
        seeds: int | None = None,
        trials: int | None = None,
        widest: int | None = None,
        device: str = "auto",
    ) -> None:
        """`budget` is by default `full` on a GPU and `quick` on a CPU. The next three change it."""
        self.folder, self.seed, self.device = folder, seed, pick_device(device).type
        given: dict[str, Any] = {"seeds": seeds, "trials": trials, "widest": widest}
        self.budget = replace(
            BUDGETS[budget or ("full" if self.device == "cuda" else "quick")],
            **{name: value for name, value in given.items() if value is not None},
        )
        self.methods = methods(*settings(preset, changes or {}), self.budget.widest, self.budget.most_epochs)
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, tasks: list[Task], parts: Collection[str]) -> list[Measured]:
        """What `measure` finds. As in the paper, the first task alone gets the ablations and the sweep."""
        wanted = [
            method
            for method in self.methods
            if method.part in {"model", *parts} and (self.budget.trials or method.part != "search")
        ]
        repeated = {"model", "baselines", *["search"] * self.budget.search_each_task}
        spread = self.device == "cpu" and max(len(task.fold) for task in tasks) >= PARALLEL_ROWS
        with Parallel(n_jobs=-1 if spread else 1, return_as="generator") as parallel:

            def measured(calls: list[tuple[Method, Task, Choice | None]]) -> list[Measured]:
                return list(
                    progress(parallel(delayed(self.measure)(*call) for call in calls), "Methods", len(calls))
                )

            first = measured([(method, tasks[0], None) for method in wanted])
            return first + measured(
                [
                    (method, task, None if self.budget.search_each_task else found["chosen"])
                    for task in tasks[1:]
                    for method, found in zip(wanted, first, strict=True)
                    if method.part in repeated
                ]
            )

    def measure(self, method: Method, task: Task, chosen: Choice | None = None) -> Measured:
        """Search for the method's settings, unless they are `chosen`, and test it on each split."""
        logger.info("%s: %s", task.name, method.name)
        trials = self._search(method, task) if chosen is None and method.ranges and self.budget.trials else []
        chosen = max(trials, key=lambda trial: trial[1])[0] if trials else chosen or {}
        method = method.with_changes(chosen)
        path = self._path(method, task, (self.budget.seeds, self.budget.rows)).with_suffix(".zip")
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}.partial")
            save_bundle(self._test(method, task), draft)
            draft.replace(path)
        names = {"task": task.name, "layout": task.layout, "method": method.name, "part": method.part}
        rows = len(self._split(task, 0)[0])
        return names | {"trials": trials, "chosen": chosen, "training_rows": rows} | load_bundle(path)

    def _split(self, task: Task, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        train, validation, test = split(task.fold, number)
        if (most := self.budget.rows) and len(train) > most:
            random = np.random.default_rng([self.seed, number])
            train, validation = random.permutation(train)[:most], random.permutation(validation)[: most // 4]
        return train, validation, test

    def _test(self, method: Method, task: Task) -> dict[str, Any]:
        splits = [[task.rows.take(rows) for rows in self._split(task, n)] for n in range(self.budget.seeds)]
        try:
            models = fit(
                [(method, self.seed + n, own[0], own[1]) for n, own in enumerate(splits)], self.device
            )
        except Diverged as error:
            logger.warning("%s", error)
            return {"scores": []}
        scores = [
            {"seed": self.seed + n} | _scores(model, own[2])
            for n, (model, own) in enumerate(zip(models, splits, strict=True))
        ]
        model, test = models[0], splits[0][2]
        found: dict[str, Any] = {"scores": scores, "roc": roc_curve(test.attack, model.logits(test.features))}
        if isinstance(model, TableNetworks):
            drawn = test.take(np.random.default_rng(self.seed).permutation(len(test.attack))[:DRAWN_ROWS])
            found |= {"vectors": model.representation(drawn.features), "attack": drawn.attack}
        return found

    def _search(self, method: Method, task: Task) -> list[tuple[Choice, float]]:
        """Search by validation accuracy, as the paper does, on rows that no split tests."""
        random = np.random.default_rng(self.seed)
        train, validation = (
            task.rows.take(random.permutation(np.flatnonzero(mask))[:SEARCH_ROWS])
            for mask in ((task.fold >= TEST_FOLDS) & (task.fold < FOLDS - 1), task.fold == FOLDS - 1)
        )

        def allowed(choice: Choice) -> bool:
            try:
                return bool(method.with_changes(choice))
            except UserError:
                return False

        def accuracies(choices: list[Choice]) -> list[float]:
            try:
                models = fit(
                    [(method.with_changes(c), self.seed, train, validation) for c in choices], self.device
                )
            except Diverged:
                return [0.0] if len(choices) == 1 else [accuracies([choice])[0] for choice in choices]
            return [_scores(model, validation)["accuracy"] for model in models]

        journal = self._path(method, task, "search").with_suffix(".journal")
        return search(method.ranges, allowed, accuracies, self.budget.trials, self.seed, journal)

    def _path(self, method: Method, task: Task, purpose: object) -> Path:
        """A name that changes with all that could change the result."""
        alike = replace(method, name="", part="")
        digest = hashlib.sha256(repr((__version__, alike, purpose, self.seed, self.device)).encode())
        for array in (pd.util.hash_pandas_object(task.rows.features).to_numpy(), task.rows.attack, task.fold):
            digest.update(array.tobytes())
        return self.folder / digest.hexdigest()[:24]


def _scores(model: Model, rows: Rows) -> dict[str, float]:
    logits = model.logits(rows.features)
    return binary_scores(
        rows.attack, model.calibration.probability(logits) >= model.calibration.threshold, logits
    )


def results(found: list[Measured]) -> pd.DataFrame:
    """A row for each task, method and seed."""
    rows = [
        {"task": e["task"], "method": e["method"]} | own | {"part": e["part"]}
        for e in found
        for own in e["scores"]
    ]
    if not rows:
        raise UserError("Every training diverged. Lower transvae.learning_rate.")
    return pd.DataFrame(rows)


def summary(found: list[Measured]) -> pd.DataFrame:
    """Means and standard deviations over the seeds, and the paper's own figures, marked as quoted."""
    rows = []
    for each in found:
        scores = pd.DataFrame(each["scores"], columns=METRICS, dtype=float)
        spread = {f"{name}_sd": value for name, value in scores.std().items()}
        names = {"task": each["task"], "method": each["method"], "part": each["part"]}
        rows.append(
            names | {"figures": "measured" if len(scores) else "diverged"} | dict(scores.mean()) | spread
        )
    for task, layout in {each["task"]: each["layout"] for each in found}.items():
        for method, figures in QUOTED.get(layout or "", {}).items():
            names = {"task": task, "method": method, "part": "paper", "figures": "quoted"}
            rows.append(names | dict(zip(METRICS, figures, strict=True)))
    return pd.DataFrame(rows)


def trial_table(found: list[Measured]) -> pd.DataFrame:
    """A row for each trial of each search."""
    rows = [
        (each["task"], each["method"], number, accuracy, choice == each["chosen"], in_words(choice))
        for each in found
        for number, (choice, accuracy) in enumerate(each["trials"], start=1)
    ]
    return pd.DataFrame(
        rows, columns=["task", "method", "trial", "validation_accuracy", "chosen", "settings"]
    )


def in_words(choice: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in choice.items())
