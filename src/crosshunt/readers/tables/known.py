"""The public tables whose columns are known, as `known.toml` describes them."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from crosshunt.records.table import name_key


@dataclass(frozen=True)
class Layout:
    """The fields are explained at the top of `known.toml`. The defaults describe an unknown table."""

    name: str | None = None
    signature: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    optional: int = 0
    labels: list[str] = field(default_factory=list)
    benign: list[str] = field(default_factory=list)
    leave_out: dict[str, str] = field(default_factory=dict)
    keep: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    unknown: dict[str, float] = field(default_factory=dict)
    day_first: bool | None = None
    meanings: dict[str, tuple[str, float]] = field(default_factory=dict)
    families: dict[str, list[str]] = field(default_factory=dict)


@cache
def known_layouts() -> dict[str, Layout]:
    text = files("crosshunt.readers.tables").joinpath("known.toml").read_text(encoding="utf-8")
    return {name: Layout(name, **fields) for name, fields in tomllib.loads(text).items()}


def layout_of(columns: Iterable[str]) -> Layout:
    present = {name_key(column) for column in columns}
    for layout in known_layouts().values():
        if sum(name_key(column) not in present for column in layout.signature) <= 1:
            return layout
    return Layout()


def known_header(width: int) -> list[str] | None:
    """The column names of a known layout that is published without them, by its number of columns."""
    for layout in known_layouts().values():
        if layout.header and 0 <= len(layout.header) - width <= layout.optional:
            return layout.header[:width]
    return None
