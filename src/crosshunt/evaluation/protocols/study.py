"""The whole study: system x view x scenario x protocol x detector x seed, and the ablation."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from crosshunt.bundle import Storable
from crosshunt.detectors.study.registry import BUILT_IN, code_version
from crosshunt.evaluation.protocols import portraits
from crosshunt.evaluation.protocols.cache import Cache, installation
from crosshunt.evaluation.protocols.cells import Cell, ablation_cells, grid_cells
from crosshunt.evaluation.protocols.scenarios import (
    SCENARIOS,
    SOURCE,
    SYNTHETIC,
    TARGET,
    Group,
    Scenario,
    with_synthetic,
)
from crosshunt.evaluation.protocols.trials import Setup
from crosshunt.evaluation.protocols.workers import Failure, Step, Workers
from crosshunt.records.behaviours import VIEWS, Behaviours
from crosshunt.simulate.synthetic import fidelity

_MEASURES = dict.fromkeys(("ndcg", "auc"), pl.Float64)
RESULTS: dict[str, Any] = {
    "system": pl.String,
    "view": pl.String,
    "scenario": pl.Int64,
    "protocol": pl.String,
    "detector": pl.String,
    "seed": pl.Int64,
    **_MEASURES,
    "uses_source_labels": pl.Boolean,
    "skipped_reason": pl.String,
    "ndcg_all_attacks": pl.Float64,
    "tuned": pl.String,
}
ABLATION: dict[str, Any] = {
    **dict.fromkeys(("system", "view", "detector", "variant"), pl.String),
    "seed": pl.Int64,
    **_MEASURES,
    "skipped_reason": pl.String,
}
FIDELITY: dict[str, Any] = {
    "system": pl.String,
    "scenario": pl.Int64,
    "seed": pl.Int64,
    "class": pl.String,
    **dict.fromkeys(("processes", "behaviours"), pl.Int64),
    **dict.fromkeys(("frequency_correlation", "frequency_error", "copies"), pl.Float64),
}


@dataclass
class StudyResults(Storable):
    """All that a study measured."""

    results: pl.DataFrame
    ablation: pl.DataFrame
    fidelity: pl.DataFrame
    data_sets: pl.DataFrame
    """`Scenario.describe` of each real scenario that was ranked."""
    portraits: dict[tuple[str, str], pl.DataFrame]
    """By system and kind: `scores`, `curves`, `tsne` or `umap`."""
    notices: list[str]
    setup: Setup
    simulated: bool


@dataclass(frozen=True)
class Study:
    """What to run. `views` may name `all`; None is each view that a system has, and all."""

    detectors: Sequence[str] = tuple(BUILT_IN)
    views: Sequence[str] | None = None
    scenarios: Sequence[int] = SCENARIOS
    seeds: int = 1
    ablation: bool = True
    setup: Setup = field(default_factory=Setup)
    """Its seed is the first."""
    workers: int | None = None

    def run(
        self,
        sources: Mapping[str, Behaviours],
        source_labels: Mapping[str, pl.DataFrame],
        targets: Mapping[str, Behaviours],
        truth: Mapping[str, pl.DataFrame],
        folder: str | Path,
    ) -> StudyResults:
        """Each mapping is by system. `folder` keeps finished cells, so that a later run resumes."""
        versions = {name: code_version(name) for name in self.detectors}
        real = {
            system: {
                SOURCE: Scenario.real(sources.get(system), source_labels.get(system)),
                TARGET: Scenario.real(targets.get(system), truth.get(system)),
            }
            for system in sorted({*sources, *targets})
        }
        setups = [replace(self.setup, seed=self.setup.seed + more) for more in range(self.seeds)]
        cache = Cache(Path(folder), installation())
        with Workers(self.workers, cache) as workers:
            wholes = with_synthetic(real, setups, self.scenarios, workers)
            groups = [whole.through(view) for whole in wholes for view in self._views(whole)]
            widest = [group for group in groups if group.view == "all"] or groups
            drawings = list(self._drawings(widest, cache))
            ablation = [
                cell
                for group in widest * self.ablation
                for cell in ablation_cells(group, self.detectors, cache)
            ]
            grid = [cell for group in groups for cell in grid_cells(group, versions, self.scenarios, cache)]
            done = workers.run(_batches([*grid, *drawings, *ablation]), "Cells")

        drawn = {(cell.row["system"], cell.row["kind"]): done[cell.key] for cell in drawings}
        sides = [*sources.values(), *targets.values()]
        left_out = {
            f"The {kind} figures are left out. {found.reason}": None
            for (_, kind), found in drawn.items()
            if isinstance(found, Failure)
        }
        return StudyResults(
            _table(grid, done, RESULTS),
            _table(ablation, done, ABLATION),
            pl.DataFrame([row for whole in wholes for row in _fidelity(whole)], FIDELITY).fill_nan(None),
            pl.DataFrame(
                [row for group in groups if group.setup == self.setup for row in self._data_sets(group)]
            ),
            {place: found for place, found in drawn.items() if not isinstance(found, Failure)},
            [*left_out, *(notice for side in sides for notice in side.notices)],
            self.setup,
            any(side.simulated for side in sides),
        )

    def _views(self, whole: Group) -> Sequence[str]:
        present = {view for number in (SOURCE, TARGET) for view in whole[number].data.behaviours.views}
        return self.views or ["all", *(view for view in VIEWS if view in present)]

    def _data_sets(self, group: Group) -> Iterator[dict[str, Any]]:
        for number in (SOURCE, TARGET):
            if not group.obstacle(number):
                yield {"system": group.system, "view": group.view, "scenario": number} | group[
                    number
                ].describe()

    def _drawings(self, groups: list[Group], cache: Cache) -> Iterator[Cell]:
        """For each system's first view and seed. UMAP compiles for long, so one worker does it all."""
        ready = [group for group in groups if "aae" in self.detectors and not group.obstacle(TARGET)]
        for group in {group.system: group for group in reversed(ready)}.values():
            shown = [number for number in sorted(group.scenarios) if not group.obstacle(number)]
            steps = {
                "umap": partial(portraits.projection, group, shown, cache, "umap"),
                "tsne": partial(portraits.projection, group, shown, cache, "tsne"),
                "scores": partial(portraits.attribute_scores, group, shown, cache),
                "curves": partial(portraits.learning_curves, group, cache),
            }
            for kind, step in steps.items():
                key = group.key(TARGET, kind, [group[number].key for number in shown])
                yield Cell({"system": group.system, "kind": kind}, kind, key, step)


def _batches(cells: list[Cell]) -> list[dict[str, Step]]:
    batches: dict[str, dict[str, Step]] = defaultdict(dict)
    for cell in cells:
        if not isinstance(cell.step, Failure):
            batches[cell.batch][cell.key] = cell.step
    return list(batches.values())


def _table(cells: list[Cell], done: Mapping[str, Any], schema: dict[str, Any]) -> pl.DataFrame:
    rows = []
    for cell in cells:
        found = cell.step if isinstance(cell.step, Failure) else done[cell.key]
        rows.append(cell.row | ({"skipped_reason": found.reason} if isinstance(found, Failure) else found))
    return pl.DataFrame(rows, schema)


def _fidelity(whole: Group) -> Iterator[dict[str, Any]]:
    for number, made in whole.scenarios.items():
        if number in SYNTHETIC and isinstance(made, Scenario):
            for row in fidelity(whole[SYNTHETIC[number][1]].data, made.data):
                yield whole.place | {"scenario": number} | row
