"""What the paper's nine detectors are measured against. Both read attributes under every protocol."""

from typing import Self

import numpy as np

from crosshunt.detectors.study.contract import Detector, Rows
from crosshunt.networks import Device


class Avf(Detector):
    """Attribute value frequency, counted in the rows that it ranks. It does not train, so P1 to P3 agree."""

    uses_source_labels = False
    embedded = False

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        return self

    def score(self, target: Rows) -> np.ndarray:
        side = target.behaviours
        processes, having = len(side.processes), side.attribute_counts
        # Whole numbers until the last step, so that equal scores tie.
        agreeing = (processes - having).sum() + side.matrix @ (2 * having - processes)
        return -agreeing / (processes * max(len(having), 1))


class Default(Detector):
    """crosshunt's own ranker: `transfer_p3` under P3. Under P1 it never trains on the target."""

    embedded = False
    protocols = ("P0", "P1", "P3")

    def __init__(self, seed: int = 0, device: Device = "cpu") -> None:
        self.seed = seed
        self.device = device

    def fit(self, source: Rows, source_labels: np.ndarray | None, target: Rows) -> Self:
        from crosshunt.detectors.ranker import TransferRanker

        ranker = TransferRanker(seed=self.seed, device=self.device)
        self.ranker_ = ranker.fit(source.behaviours, source_labels, target.behaviours)
        return self

    def score(self, target: Rows) -> np.ndarray:
        return self.ranker_.score(target.behaviours)
