"""How a detector is trained and scored under each protocol. No target's truth comes in here."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crosshunt.detectors.study.contract import Detector, Rows, checked_scores, trait
from crosshunt.detectors.study.registry import build_detector, find_detector
from crosshunt.errors import UserError
from crosshunt.evaluation.protocols.cache import Cache, digest, fingerprint
from crosshunt.metrics.ranking import ndcg
from crosshunt.records.behaviours import Behaviours
from crosshunt.simulate.synthetic import Augment, Augmentation, Labelled

if TYPE_CHECKING:
    from crosshunt.detectors.ranker.transfer import SiameseTransfer
    from crosshunt.networks.devices import Device
    from crosshunt.selection.attributes import AttributeSelection

FOLDS = 3
SWITCHES = ("attention", "selection", "contrastive", "siamese")
STAGES = {"fine_tune": SWITCHES[:2], "refine": SWITCHES[:3], "align": SWITCHES}  # and what reaches each


@dataclass(frozen=True)
class Setup:
    """The parameters that a cell's result depends on."""

    seed: int = 0
    preset: str = "default"
    device: "Device" = "cpu"
    augment: Augment | None = None
    """None is the preset's: both generators under `paper`, as in Algorithm 1, and else none."""

    @property
    def generators(self) -> Augment:
        return self.augment or ("both" if self.preset == "paper" else "none")


@dataclass
class Trial:
    """One detector under P0 to P2. Its tuning and its P1 model serve every target."""

    name: str
    source: Labelled
    columns: pl.DataFrame
    """The attributes of the source and of every target."""
    setup: Setup

    def p0(self, **settings: Any) -> np.ndarray:
        """Scores of the source. A detector never sees the label of a behaviour that it scores."""
        rows = Rows.of(self.source.behaviours, self.source.behaviours.attributes)
        if self.labels is None:
            return self.run(rows, None, rows, **settings)
        attack = self.labels > 0
        if attack.sum() < 2:
            raise UserError("scoring out of fold needs two behaviours with attacks in the source")
        order = np.lexsort([np.random.default_rng(self.setup.seed).random(len(rows)), ~attack])
        scores = np.empty(len(rows))
        for fold in range(min(FOLDS, len(rows))):
            held = np.isin(np.arange(len(rows)), order[fold::FOLDS])
            scores[held] = self.run(rows.take(~held), self.labels[~held], rows, **settings)[held]
        return scores

    def p1(self, target: Behaviours) -> np.ndarray:
        """Scores by a model that has seen the source alone."""
        return checked_scores(self._unadapted, deepcopy(self._rows(target)))

    def p2(self, target: Behaviours) -> np.ndarray:
        """Scores by a model that was tuned on the source, and fitted with the target at hand."""
        return self.run(self._rows(self.source.behaviours), self.labels, self._rows(target), **self.tuned)

    def p3(self, target: Behaviours, transfer: "Transfer") -> np.ndarray:
        """Scores by a model of the Siamese outputs."""
        if trait(find_detector(self.name), "embedded"):
            return self.run(transfer.rows[0], self.labels, transfer.rows[1])
        return self.run(self._rows(self.source.behaviours), self.labels, self._rows(target))

    def run(self, source: Rows, labels: np.ndarray | None, target: Rows, **settings: Any) -> np.ndarray:
        """Fit and score, on copies that the detector is free to spoil."""
        source, labels, target = deepcopy((source, labels, target))
        return checked_scores(self._fit(source, labels, target, **settings), target)

    def uses_source_labels(self, protocol: str) -> bool:
        """Whether they reach its scores: through the detector, its tuning, or augmentation by class."""
        kind = find_detector(self.name)
        tuned = protocol == "P2" and bool(trait(kind, "grid"))
        augmented = protocol == "P3" and trait(kind, "embedded") and self.setup.generators != "none"
        return bool(self.source.attacks.any() and (trait(kind, "uses_source_labels") or tuned or augmented))

    @property
    def labels(self) -> np.ndarray | None:
        """What the detector is shown of the source's labels."""
        return self.source.attacks if self.uses_source_labels("P1") else None

    @cached_property
    def tuned(self) -> dict[str, Any]:
        """The settings of its grid with the best nDCG under P0. The first wins a tie."""
        grid, source = trait(find_detector(self.name), "grid"), self.source
        if not grid or not source.attacks.any():
            return {}
        choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return max(choices, key=lambda each: ndcg(self.p0(**each), source.attacks, source.behaviours.counts))

    @cached_property
    def _unadapted(self) -> Detector:
        rows, labels = deepcopy((self._rows(self.source.behaviours), self.labels))
        return self._fit(rows, labels, rows)

    def _fit(self, source: Rows, labels: np.ndarray | None, target: Rows, **settings: Any) -> Detector:
        offered = {name: getattr(self.setup, name) for name in ("seed", "preset", "device")}
        detector = build_detector(self.name, offered, **settings)
        detector.fit(source, labels, target)
        return detector

    def _rows(self, side: Behaviours) -> Rows:
        return Rows.of(side, self.columns)


@dataclass
class Transfer:
    """P3's networks for a source and a target. They are trained once, for all detectors and workers."""

    source: Labelled
    target: Behaviours
    setup: Setup
    cache: Cache
    without: str | None = None
    """A switch of the `Recipe` to turn off."""

    @cached_property
    def rows(self) -> tuple[Rows, Rows]:
        """The Siamese outputs of the source and of the target."""
        return Rows.embedded(self.source.behaviours, self.networks), Rows.embedded(self.target, self.networks)

    @cached_property
    def networks(self) -> "SiameseTransfer":
        return self._after("align")

    @property
    def untrained(self) -> "SiameseTransfer":
        """The same networks on the same attributes, before their first step."""
        source, _, target = self.training_data
        return self._new().untrained([source, target], self.select(source), attention=True)

    def select(self, side: Behaviours) -> "AttributeSelection":
        """The scores of a side's attributes."""
        key = digest("selection", fingerprint(Labelled.unlabelled(side)), replace(self.setup, augment="none"))
        return self.cache.remember(key, lambda: self._new().select(side))

    @cached_property
    def training_data(self) -> tuple[Behaviours, np.ndarray | None, Behaviours]:
        """The source, its labels and the target, with any synthetic rows."""
        real, setup = (self.source.behaviours, self.source.attacks, self.target), self.setup
        if setup.generators == "none":
            return real
        made = self.cache.remember(
            self._key("augmentation"),
            lambda: Augmentation.make(*real, setup.generators, setup.seed, setup.device),
        )
        return made.apply(*real)

    def _key(self, *parts: object) -> str:
        sides = fingerprint(self.source), fingerprint(Labelled.unlabelled(self.target))
        return digest(sides, replace(self.setup, augment=self.setup.generators), *parts)

    def _new(self) -> "SiameseTransfer":
        from crosshunt.detectors.ranker.transfer import SiameseTransfer
        from crosshunt.detectors.study.deep import study_recipe

        switches: dict[str, Any] = {self.without: False} if self.without else {}
        recipe = replace(study_recipe(self.setup.preset), **switches)
        return SiameseTransfer("p3", recipe, self.setup.seed, self.setup.device)

    def _after(self, stage: str) -> "SiameseTransfer":
        """The networks after a stage. Variants share the stages that their switch does not reach."""
        key = self._key(stage, self.without if self.without in STAGES[stage] else None)
        model = self.cache.remember(key, lambda: self._train(stage))
        model.recipe = self._new().recipe
        return model

    def _train(self, stage: str) -> "SiameseTransfer":
        source, _, target = self.training_data
        if stage == "fine_tune":
            selection = None if self.without == "selection" else self.select(source)
            return self._new().pretrain(source, target, selection).fine_tune(source, target)
        if stage == "refine":
            return self._after("fine_tune").refine(source, None, target)
        return self._after("refine").align(source, None, target)
