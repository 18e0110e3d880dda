"""The study's data: each system's six scenarios, through each view."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from crosshunt.evaluation.protocols.cache import digest, fingerprint
from crosshunt.evaluation.protocols.trials import Setup
from crosshunt.evaluation.protocols.workers import Failure, Workers
from crosshunt.metrics.ranking import auc, ndcg
from crosshunt.records.behaviours import Behaviours, pooled_attributes
from crosshunt.records.labels import attack_ids, count_attacks
from crosshunt.simulate.synthetic import Labelled, Method, imitate

SOURCE, TARGET = 1, 2
SYNTHETIC: dict[int, tuple[Method, int]] = {3: ("cgan", 1), 4: ("cgan", 2), 5: ("vae", 1), 6: ("vae", 2)}
"""The paper's scenarios 3 to 6: the generator, and the real scenario that it imitates."""
SCENARIOS = (SOURCE, TARGET, *SYNTHETIC)


@dataclass
class Scenario:
    """Processes to rank, and the truth to measure the ranking with."""

    data: Labelled
    listed: int
    """The attacks in the ground truth, some of which may not be among the processes."""

    @classmethod
    def real(cls, side: Behaviours | None, labels: pl.DataFrame | None) -> "Scenario":
        """A side that was read, or an empty scenario if there is none."""
        if side is None or labels is None:
            return cls(Labelled.unlabelled(side or Behaviours.empty()), 0)
        attacks = count_attacks(side, labels)
        return cls(Labelled(side, attacks), max(len(attack_ids(labels)), int(attacks.sum())))

    @cached_property
    def key(self) -> str:
        return digest(fingerprint(self.data), self.listed)

    def through(self, view: str) -> "Scenario":
        return self if view == "all" else Scenario(self.data.through(view), self.listed)

    def measure(self, scores: np.ndarray) -> dict[str, float]:
        """nDCG in both conventions and AUC. Scores that differ by a rounding error tie."""
        ranked = scores.astype(np.float32), self.data.attacks, self.data.behaviours.counts
        return {"ndcg": ndcg(*ranked), "ndcg_all_attacks": ndcg(*ranked, self.listed), "auc": auc(*ranked)}

    def describe(self) -> dict[str, Any]:
        """Its size, and the nDCG of a random order and of the best in which equal rows tie."""
        side, attacks = self.data.behaviours, self.data.attacks
        return {
            "processes": len(side.processes),
            "behaviours": len(side),
            "attributes": len(side.attributes),
            "attacks": int(attacks.sum()),
            "chance": self.measure(np.zeros(len(side)))["ndcg"],
            "ceiling": self.measure(attacks / side.counts)["ndcg"],
        }


@dataclass
class Group:
    """A system's scenarios through one view, under one seed."""

    system: str
    view: str
    setup: Setup
    scenarios: dict[int, Scenario | Failure]

    def __getitem__(self, number: int) -> Scenario:
        scenario = self.scenarios[number]
        assert isinstance(scenario, Scenario), "ask for its obstacle first"
        return scenario

    @property
    def place(self) -> dict[str, Any]:
        return {"system": self.system, "view": self.view, "seed": self.setup.seed}

    @cached_property
    def columns(self) -> pl.DataFrame:
        """Every attribute. Synthetic scenarios have none of their own."""
        return pooled_attributes(self[SOURCE].data.behaviours, self[TARGET].data.behaviours).select(
            "view", "name"
        )

    def key(self, number: int, *more: Any) -> str:
        """The cache key of a result on one scenario."""
        return digest([self[each].key for each in (SOURCE, TARGET, number)], number, self.setup, *more)

    def obstacle(self, number: int) -> str | None:
        """Why no detector can be measured on a scenario."""
        real = SYNTHETIC[number][1] if number in SYNTHETIC else number
        for side, name in {SOURCE: "source", real: "source" if real == SOURCE else "target"}.items():
            if not self[side].data.behaviours:
                return f"the {name} has no " + ("such system" if self.view == "all" else f"{self.view} view")
        if not self[real].data.attacks.any():
            return f"none of the {name}'s processes is a known attack"
        if isinstance(scenario := self.scenarios[number], Failure):
            return f"the generator {scenario.reason}"
        if not 0 < scenario.data.attacks.sum() < len(scenario.data.behaviours.processes):
            return "the scenario needs both attacks and benign processes"
        if not set(scenario.data.behaviours.views) & set(self[SOURCE].data.behaviours.views):
            return "the source and the target have no view in common"
        return None

    def through(self, view: str) -> "Group":
        seen = {
            number: each.through(view) if isinstance(each, Scenario) else each
            for number, each in self.scenarios.items()
        }
        return Group(self.system, view, self.setup, seen)


def with_synthetic(
    real: Mapping[str, dict[int, Scenario]],
    setups: Collection[Setup],
    wanted: Collection[int],
    workers: Workers,
) -> list[Group]:
    """A group of all views for each system and seed. Truth shapes the test data, and trains no detector."""
    groups = [Group(system, "all", setup, dict(sides)) for system, sides in real.items() for setup in setups]
    steps, places = {}, []
    for group in groups:
        for number in sorted(set(wanted) & set(SYNTHETIC)):
            method, model = SYNTHETIC[number][0], group[SYNTHETIC[number][1]]
            group.scenarios[number] = Failure("had no attack to learn from")
            if model.data.attacks.any():
                key = digest("scenario", model.key, method, group.setup.seed, group.setup.device)
                steps[key] = partial(imitate, model.data, method, None, group.setup.seed, group.setup.device)
                places.append((group, number, key))
    made = workers.run([{key: step} for key, step in steps.items()], "Synthetic scenarios")
    for group, number, key in places:
        found = made[key]
        group.scenarios[number] = (
            found if isinstance(found, Failure) else Scenario(found, int(found.attacks.sum()))
        )
    return groups
