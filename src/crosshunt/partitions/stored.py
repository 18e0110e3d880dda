"""Results that are too large for memory: a small record, beside a folder of files that it names."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import polars as pl
import pyarrow as pa

from crosshunt.bundle import Storable
from crosshunt.partitions.runner import Runner
from crosshunt.partitions.shuffle import gather


@dataclass
class InFolder(Storable):
    """Names are relative to `folder`, so that it can be moved as a whole."""

    folder: Path

    def to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "folder"}

    def kept(self, runner: Runner) -> Self:
        """Itself, moved out of the runner's scratch folder."""
        self.folder = runner.keep(self.folder)
        return self

    def gather(self, spills: Iterable[str], partition: range, columns: list[str] | None = None) -> pa.Table:
        """A partition's rows from these spills."""
        return gather(self.folder, spills, partition, columns)

    def frame(self, name: str) -> pl.DataFrame:
        """What `keep_frame` wrote."""
        with (self.folder / name).open("rb") as file:
            return pl.read_ipc(file)


def keep_frame(folder: Path, frame: pl.DataFrame) -> str:
    """Write a frame under a new name, and return that."""
    name = f"{uuid4().hex}.arrow"
    with (folder / name).open("wb") as file:
        frame.write_ipc(file)
    return name
