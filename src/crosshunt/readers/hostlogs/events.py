"""What the formats of host logs share while they are read."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from crosshunt.readers.text.columns import first_few, no_column
from crosshunt.readers.text.files import BYTE_ORDER_MARK, line_blocks, open_bytes
from crosshunt.readers.text.json_arrays import is_not_lines
from crosshunt.records.host_events import RECORD_BITS

RAW = "_raw"
_ROTATION = re.compile(r"(\.(log|jsonl?|ndjson|csv)([.-][\d-]+)?)?(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Log:
    """One file among those being read."""

    path: Path
    name: str
    """Its path below the folder that the user gave."""
    number: int

    @property
    def host(self) -> str:
        """What stands for the host where records name none: the file's name, less any mark of rotation."""
        return _ROTATION.sub("", self.name)

    def head(self) -> bytes:
        """The first lines, from which the format is told."""
        with open_bytes(self.path) as stream:
            start = stream.read(1 << 18).removeprefix(BYTE_ORDER_MARK)
        if is_not_lines(start):  # an array may be one line of any length
            return start
        with closing(line_blocks(self.path, size=1 << 16)) as blocks:  # type: ignore[type-var]
            return next(blocks, b"")

    def places(self, first: int, count: int) -> pl.Series:
        """The file's number and a record's, in one integer that sorts as the records do."""
        start = (self.number << RECORD_BITS) + first
        return pl.int_range(start, start + count, eager=True).alias("place")


@dataclass
class Reading:
    """The user's settings, and what was skipped so far."""

    timezone: str = "UTC"
    date_order: str | None = None
    column_map: Mapping[str, str] = field(default_factory=dict)
    native: Collection[str] = ()
    """The records' own fields that are wanted as `native.FIELD` columns. `RAW` is the whole record."""
    skipped: dict[str, Counter[str]] = field(default_factory=dict)
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """For a field, the tables that have no known column for it, though they have unknown ones."""
    untimed: Counter[str] = field(default_factory=Counter)
    """For each file, the records whose time could not be read."""

    def skip(self, reason: str, log: Log, count: int = 1) -> None:
        """Count records that were left out. `reason` completes "Skipped records ..."."""
        if count:
            self.skipped.setdefault(reason, Counter())[log.name] += count

    def notices(self) -> list[str]:
        """What the user should know, in sentences."""
        notices = []
        for reason, counts in self.skipped.items():
            files = first_few([name for name, _ in counts.most_common()])
            noun = "record" if counts.total() == 1 else "records"
            notices.append(f"Skipped {counts.total():,} {noun} {reason} ({files}).")
        for name, tables in self.lacking.items():
            notices.append(no_column(name, tables))
        if untimed := +self.untimed:
            notices.append(f"Could not read {untimed.total():,} of the times ({first_few(list(untimed))}).")
        return notices


def integer(text: pl.Expr) -> pl.Expr:
    """A whole number written in decimal, or in hexadecimal after `0x`. Null for anything else."""
    hexadecimal = pl.when(text.str.starts_with("0x")).then(text.str.slice(2))
    return text.cast(pl.Int64, strict=False).fill_null(hexadecimal.str.to_integer(base=16, strict=False))


def each_distinct(values: pl.Series, convert: Callable[[Any], Any], kind: Any = pl.String) -> pl.Series:
    """`convert` of each value, called once for each distinct one. Null stays null."""
    distinct = values.drop_nulls().unique()
    converted = pl.Series([convert(value) for value in distinct.to_list()], dtype=kind)
    if distinct.is_empty():
        return converted.extend_constant(None, len(values)).alias(values.name)
    return values.replace_strict(distinct, converted, default=None, return_dtype=kind)
