"""The cells of the grid and of the ablation: where each stands in its table, and the step that fills it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crosshunt.detectors.study.contract import trait
from crosshunt.detectors.study.registry import find_detector
from crosshunt.evaluation.protocols.cache import Cache, digest
from crosshunt.evaluation.protocols.scenarios import SOURCE, TARGET, Group, Scenario
from crosshunt.evaluation.protocols.trials import SWITCHES, Transfer, Trial
from crosshunt.evaluation.protocols.workers import Failure, Step
from crosshunt.simulate.synthetic import Augment

if TYPE_CHECKING:
    from crosshunt.detectors.evidence import Signals

WHOLE, UNTRAINED = "whole", "untrained"


@dataclass
class Cell:
    """A row of a table. Cells of one `batch` share what they train."""

    row: dict[str, Any]
    batch: str
    key: str
    step: Step | Failure


def grid_cells(
    group: Group, detectors: Mapping[str, str], scenarios: Collection[int], cache: Cache
) -> Iterator[Cell]:
    """P0 on the source, and P1 to P3 on each other scenario. `detectors` gives each one's code version."""
    source = group[SOURCE].data
    trials = {name: Trial(name, source, group.columns, group.setup) for name in detectors}
    for number in scenarios:
        obstacle = group.obstacle(number)
        scenario = group[SOURCE if obstacle else number]
        transfer = Transfer(source, scenario.data.behaviours, group.setup, cache)
        for protocol in ["P0"] if number == SOURCE else ["P1", "P2", "P3"]:
            for name, trial in trials.items():
                row = group.place | {"scenario": number, "protocol": protocol, "detector": name}
                row["uses_source_labels"] = trial.uses_source_labels(protocol)
                if obstacle or protocol not in trait(find_detector(name), "protocols"):
                    yield Cell(row, "", "", Failure(obstacle or f"the detector has no {protocol}"))
                    continue
                batch = digest(group.place, number if protocol == "P3" else name)
                key = group.key(number, protocol, name, detectors[name])
                yield Cell(row, batch, key, partial(_measure_trial, trial, protocol, scenario, transfer))


def _measure_trial(trial: Trial, protocol: str, scenario: Scenario, transfer: Transfer) -> dict[str, Any]:
    target = scenario.data.behaviours
    protocols: dict[str, Callable[[], np.ndarray]] = {
        "P0": trial.p0,
        "P1": partial(trial.p1, target),
        "P2": partial(trial.p2, target),
        "P3": partial(trial.p3, target, transfer),
    }
    measured = scenario.measure(protocols[protocol]())
    tuned = trial.tuned if protocol == "P2" else {}
    return measured | {"tuned": " ".join(f"{name}={value}" for name, value in tuned.items()) or None}


def ablation_cells(group: Group, detectors: Collection[str], cache: Cache) -> Iterator[Cell]:
    """P3 on the real target with one thing changed, for `aae` and `default`."""
    if group.obstacle(TARGET):
        return
    target = group[TARGET]

    def transfer(augment: Augment = group.setup.generators, without: str | None = None) -> Transfer:
        setup = replace(group.setup, augment=augment)
        return Transfer(group[SOURCE].data, target.data.behaviours, setup, cache, without)

    def cell(detector: str, variant: str, score: Callable[[], np.ndarray], batch: str) -> Cell:
        row = group.place | {"detector": detector, "variant": variant}
        key = group.key(TARGET, "ablation", detector, variant)
        return Cell(row, digest(group.place, detector, batch), key, partial(_measure, target, score))

    augmented: dict[Augment, str] = {
        "none": "without augmentation",
        "cgan": "with cGAN augmentation",
        "vae": "with VAE augmentation",
    }
    if "aae" in detectors:
        variants = {WHOLE: transfer()} | {
            f"without {switch}": transfer(without=switch) for switch in SWITCHES
        }
        # With generators, the one question is whether they help. Without, it is whether either would.
        others: list[Augment] = ["cgan", "vae"] if group.setup.generators == "none" else ["none"]
        variants |= {augmented[kind]: transfer(kind) for kind in others}
        yield cell("aae", UNTRAINED, partial(_untrained, variants[WHOLE]), WHOLE)
        for variant, each in variants.items():
            yield cell("aae", variant, partial(_reconstruction, each), variant)
    if "default" in detectors:
        weights, evidence = _weights(group), _Evidence(transfer("none"))
        yield cell("default", WHOLE, partial(evidence.score, weights), WHOLE)
        for part in filter(weights.get, weights):
            yield cell("default", f"without {part}", partial(evidence.score, weights | {part: 0}), WHOLE)
        for kind in ("cgan", "vae"):
            yield cell("default", augmented[kind], partial(_Evidence(transfer(kind)).score, weights), kind)


def _weights(group: Group) -> dict[str, float]:
    """What the default ranker gives each kind of evidence on this target."""
    from crosshunt.detectors.ranker import estimator as ranker
    from crosshunt.detectors.ranker.kinship import Kinship

    weights = ranker.LABELLED_WEIGHTS if group[SOURCE].data.attacks.any() else ranker.UNLABELLED_WEIGHTS
    return ranker.fitted_to(weights, Kinship(group[TARGET].data.behaviours))


def _measure(scenario: Scenario, score: Callable[[], np.ndarray]) -> dict[str, float]:
    return scenario.measure(score())


def _reconstruction(transfer: Transfer) -> np.ndarray:
    return transfer.networks.score(transfer.target)


def _untrained(transfer: Transfer) -> np.ndarray:
    return transfer.untrained.score(transfer.target)


@dataclass
class _Evidence:
    """The default ranker's evidence, gathered once and weighed with any part left out."""

    transfer: Transfer

    @cached_property
    def signals(self) -> "Signals":
        from crosshunt.detectors.ranker import TransferRanker

        source, target, setup = self.transfer.source, self.transfer.target, self.transfer.setup
        ranker = TransferRanker(seed=setup.seed, device=setup.device)
        networks = ranker.networks().fit(*self.transfer.training_data)
        return ranker.assemble(networks, source.behaviours, source.attacks, target).examine(target)[0]

    def score(self, weights: dict[str, float]) -> np.ndarray:
        from crosshunt.detectors.evidence import fuse

        return np.sum([part.round(5) for part in fuse(self.signals, weights).values()], axis=0).round(5)
