"""The tables whose columns are known: those in `layouts/tables`, and a user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crosshunt.errors import UserError
from crosshunt.readers.layouts import Layouts
from crosshunt.records.table import name_key

LONG_SIGNATURE = 4  # columns, from which on one may be missing


@dataclass(frozen=True)
class Layout:
    """A layout's `has`, and its `options`. The defaults describe an unknown table."""

    name: str | None = None
    signature: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    """The columns of a file that has no header. The last `optional` of them may be absent."""
    optional: int = 0
    labels: list[str] = field(default_factory=list)
    """Label columns, the preferred one first."""
    benign: list[str] = field(default_factory=list)
    leave_out: dict[str, str] = field(default_factory=dict)
    """Columns and the reasons, beyond the identifiers, addresses and times that are found in any table."""
    keep: list[str] = field(default_factory=list)
    """Features whose names only look like those."""
    categories: list[str] = field(default_factory=list)
    """Columns of numbers that are names, not amounts."""
    unknown: dict[str, float] = field(default_factory=dict)
    """For a column, the number that stands for a missing value."""
    day_first: bool | None = None
    meanings: dict[str, tuple[str, float]] = field(default_factory=dict)
    """For a meaning, its column and the factor to seconds, bytes or packets."""
    families: dict[str, list[str]] = field(default_factory=dict)
    """For a family of attacks, its classes."""


def known_layouts(own: str | Path | None = None) -> dict[str, Layout]:
    """By name, those in the files at `own` first."""
    known: dict[str, Layout] = {}
    for one in sorted(Layouts.load(own).layouts, key=lambda one: -one.priority):
        try:
            if one.family == "tables":
                known.setdefault(one.name, Layout(one.name, [names[0] for names in one.has], **one.options))
        except TypeError as error:
            raise UserError(f"layouts: '{one.name}' has an option that tables lack ({error}).") from error
    return known


def layout_of(columns: Iterable[str], known: Mapping[str, Layout]) -> Layout:
    """The first whose signature is among the columns."""
    present = set(map(name_key, columns))
    for layout in known.values():
        missing = sum(name_key(column) not in present for column in layout.signature)
        if missing <= (len(layout.signature) >= LONG_SIGNATURE):
            return layout
    return Layout()


def known_header(width: int, known: Mapping[str, Layout]) -> list[str] | None:
    """The column names of a known layout that is published without them, by its number of columns."""
    fitting = (one for one in known.values() if one.header and 0 <= len(one.header) - width <= one.optional)
    return next((layout.header[:width] for layout in fitting), None)
