"""The flows of some hosts, or of all. Whatever looks beyond one host goes through `Each`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.detectors.flows.naming import match_records
from crosshunt.partitions.shuffle import EVERY_BUCKET, are_in
from crosshunt.readers.flows.spilt import SpiltFlows, address_buckets
from crosshunt.records.flows import Flows, capture_numbers


class Part:
    """Flows in memory, which are all there are."""

    def __init__(self, flows: Flows) -> None:
        self.flows = flows

    def holds(self, packed: np.ndarray) -> np.ndarray:
        """Which of these addresses are this part's hosts."""
        return np.ones(len(packed), bool)

    def started(self, columns: list[str]) -> tuple[pa.Table, np.ndarray]:
        """Some columns of the flows whose source is one of its hosts, and their captures' numbers."""
        return self.flows.table.select(columns), self.flows.capture_numbers()

    @cached_property
    def records(self) -> pl.DataFrame:
        """The records of names, each with the `flow` that it belongs to, if that was logged."""
        return match_records(self.flows)


class SpiltPart(Part):
    """One partition's flows, with those of other hosts that may be turned to face from its own."""

    def __init__(self, spilt: SpiltFlows, partition: range = EVERY_BUCKET) -> None:
        self.spilt, self.partition = spilt, partition

    @cached_property
    def flows(self) -> Flows:  # type: ignore[override]
        return self.spilt.part(self.partition)

    def holds(self, packed: np.ndarray) -> np.ndarray:
        return are_in(address_buckets(packed), self.partition)

    def started(self, columns: list[str]) -> tuple[pa.Table, np.ndarray]:
        table, files = self.spilt.started(self.partition, columns)
        return table, capture_numbers(self.spilt.files)[files]


Each = Callable[[Callable[[Part], Any]], Iterable[Any]]
"""Gives a function's result for every part."""
