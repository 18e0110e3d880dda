"""What every container gives: chunks of whole records, and from each a frame of the fields asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import polars as pl

from crosshunt.partitions.runner import in_threads as in_threads
from crosshunt.readers.text.columns import plain
from crosshunt.readers.text.files import BLOCK_BYTES, File

Record = dict[str, str]
WHOLE = "_raw"
"""The name under which `parse` gives the whole record as text, as in Splunk."""
SAMPLE_RECORDS = 200


@dataclass
class Block:
    """One chunk's records. Lines count from 0 at the chunk's start."""

    frame: pl.DataFrame
    line_count: int
    bad: list[tuple[int, str]] = field(default_factory=list)
    """The line and the cause of each record that could not be read."""
    line: Callable[[int], int] = int
    """The line on which a row starts."""
    others: int = 0
    """Records that a layout left out as of another kind."""


class Records(ABC):
    """A file whose container is known."""

    file: File
    kind: str
    names: tuple[str, ...]
    """The fields of the header, or of the first records."""
    first_line = 1
    counts_in = "line"
    is_open_ended = True
    """Whether later records may have fields that the first ones lack."""

    @abstractmethod
    def sample(self) -> list[Record]:
        """The first records."""

    @abstractmethod
    def parse(self, chunk: Any, names: Collection[str]) -> Block:
        """A column for each name, of text unless the container has types. Threads may share this."""

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[Any]:
        """The content, in pieces that `parse` can take in any order."""
        return self.file.blocks(size=size)

    def count(self, chunk: bytes) -> int:
        """The rows that a chunk gives if it has no empty line and no damage."""
        return count_of(chunk, ord("\n")) + (not chunk.endswith(b"\n"))

    @property
    def shape(self) -> Hashable:
        """Equal for files whose chunks may be joined and parsed as one."""
        return self.kind, self.names

    def named(self, name: str) -> str | None:
        """The field among `names` that is called so, give or take letter case, spaces and marks."""
        known = self._known
        return known.get(name) or known.get("\0" + name.lower()) or known.get("\1" + plain(name))

    def spelt(self, name: str) -> str | None:
        """What to ask `parse` for, if any record could have this field."""
        return self.named(name) or (name if self.is_open_ended else None)

    def exactly(self, name: str) -> str | None:
        """The same for a vendor's own spelling: beside `ProcessID`, a later record may have `ProcessId`."""
        return name if self.is_open_ended else self.named(name) or (name if name == WHOLE else None)

    def of_twin(self, file: File) -> Self:
        """The same reading of another file, which has the same header or keys."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | {"file": file}
        return twin

    @property
    def container(self) -> Records:
        """The records outside all envelopes."""
        return self

    def origins(self, name: str) -> list[str] | None:
        """The container's fields that hold this one as it is, in order. None if it lies within a text."""
        return [name]

    @cached_property
    def _known(self) -> dict[str, str]:
        return _spellings(self.names)


@lru_cache(256)
def _spellings(names: tuple[str, ...]) -> dict[str, str]:
    """`Timestamp [UTC]` also goes by `Timestamp`."""
    known = {"\1" + plain(name).removesuffix("utc"): name for name in reversed(names)}
    for name in reversed(names):
        known |= {name: name, "\0" + name.lower(): name, "\1" + plain(name): name}
    return known


def count_of(content: bytes, byte: int) -> int:
    """On a long text, several times as quick as `bytes.count`, and other threads can run meanwhile."""
    if len(content) < 4096:
        return content.count(byte)
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == byte))


def names_in(sample: Iterable[Record]) -> tuple[str, ...]:
    """Every field that these records have."""
    return tuple({name: None for record in sample for name in record})


def first_of(names: Iterable[str | None]) -> pl.Expr:
    """The first of these columns that has a value. An empty cell or a dash yields to a later column."""
    *earlier, last = [pl.col(name) for name in dict.fromkeys(filter(None, names))] or [
        pl.lit(None, pl.String)
    ]
    if not earlier:
        return last
    texts = [column.cast(pl.String) for column in (*earlier, last)]
    return pl.coalesce(*(pl.when(text != "-", text != "").then(text) for text in texts[:-1]), *texts[::-1])


def each_distinct(values: pl.Series, convert: Callable[[Any], Any], kind: Any = pl.String) -> pl.Series:
    """`convert` of each value, called once for each distinct one. Null stays null."""
    distinct = values.drop_nulls().unique()
    converted = pl.Series([convert(value) for value in distinct.to_list()], dtype=kind)
    if distinct.is_empty():
        return converted.extend_constant(None, len(values)).alias(values.name)
    return values.replace_strict(distinct, converted, default=None, return_dtype=kind)
