"""What a layout file may say. `docs/formats.md` explains it by example."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import polars as pl

from crosshunt.errors import UserError, suggest
from crosshunt.readers.text.forms import FORMS
from crosshunt.readers.text.records import Record, Records, first_of

FAMILIES = ("hosts", "flows", "names", "tables")
Entry = TypeVar("Entry")
Where = Mapping[str, str]
"""For a name, or several apart by `|`, a pattern that the whole value must match, in any letter case."""


@dataclass(eq=False)
class Field:
    """Where a field's value comes from, and how it is converted, in this order."""

    names: list[str] = field(default_factory=list)
    """`from` in the file. The first that has a value is taken, unless they are joined."""
    join: str | None = None
    pattern: str | None = None
    values: dict[str, str] = field(default_factory=dict)
    otherwise: bool = False
    """Whether a value that `values` does not list stays as it is."""
    scale: float | None = None
    value: str | None = None

    def expression(self, records: Records) -> pl.Expr:
        """The field, from columns under the names that `records` gives them."""
        names = list(filter(None, map(records.spelt, self.names)))
        column = first_of(names)
        if self.join is not None and names:
            parts = [pl.when(~text.is_in(["", "-"])).then(text) for text in map(_text, names)]
            column = pl.concat_str(parts, separator=self.join, ignore_nulls=True).replace("", None)
        if self.pattern:
            column = column.cast(pl.String).str.extract(self.pattern)
        if self.values:
            words = [
                pl.when(_fits(column, pattern)).then(pl.lit(word)) for pattern, word in self.values.items()
            ]
            column = pl.coalesce(*words, *[column] * self.otherwise)
        if self.scale is not None:
            column = column.cast(pl.Float64, strict=False) * self.scale
        return column if self.value is None else column.fill_null(pl.lit(self.value))


@dataclass(eq=False)
class Signs:
    """How records are recognised."""

    name: str = ""
    has: list[list[str]] = field(default_factory=list)
    """One name of each list must be there."""
    lacks: list[str] = field(default_factory=list)
    where: Where = field(default_factory=dict)

    def shows_in(self, records: Records) -> bool:
        """Whether the records have the names."""

        def shows(name: str) -> bool:
            """`process.command_line` is Elastic's, and no sign of Defender's `ProcessCommandLine`."""
            return (found := records.named(name)) is not None and ("." in name or "." not in found)

        return all(any(map(shows, names)) for names in self.has) and not any(map(shows, self.lacks))

    def tests(self, records: Records) -> list[tuple[list[str], str]]:
        """`where`, under the names that `records` gives the fields."""
        return [
            (list(filter(None, map(records.spelt, names.split("|")))), pattern)
            for names, pattern in self.where.items()
        ]

    def accepted(self, records: Records, sample: list[Record]) -> Iterator[int]:
        """The positions of the records in a sample that meet `where`."""
        tests = [
            (names, re.compile(f"(?is) *(?:{pattern}) *").fullmatch) for names, pattern in self.tests(records)
        ]
        for at, record in enumerate(sample):
            if record and all(fits(next(filter(None, map(record.get, names)), "")) for names, fits in tests):
                yield at

    def condition(self, records: Records) -> pl.Expr:
        """The same test for columns. Constants are settled here, since Polars miscounts their rows."""
        tests = self.tests(records)
        if not all(names or re.fullmatch(pattern, "") for names, pattern in tests):
            return pl.lit(False)
        return pl.all_horizontal(
            [_fits(first_of(names), pattern) for names, pattern in tests if names] or [True]
        )


@dataclass(eq=False)
class Case(Signs):
    """Fields that differ in the records that meet `where`."""

    fields: dict[str, Field] = field(default_factory=dict)


@dataclass(eq=False)
class Layout(Case):
    """One kind of record of one vendor."""

    family: str = ""
    priority: int = 0
    needs: list[list[str]] = field(default_factory=list)
    """One field of each list must be found, by the layout or by `column_map`."""
    sign: Where = field(default_factory=dict)
    """In place of `where`, what one of the first records must meet."""
    case: list[Case] = field(default_factory=list)
    advice: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    """Switches that the family's reader interprets."""

    def check_fields(self, known: Collection[str]) -> None:
        """Refuse a field that the family does not have."""
        for name in (name for case in (self, *self.case) for name in case.fields if name not in known):
            raise UserError(
                f"layouts: '{self.name}' sets {name}, which {self.family} lack. {suggest(name, known)}"
            )


@dataclass(eq=False)
class Envelope(Signs):
    """What a shipper puts around a record."""

    priority: int = 0
    """Among views of one layout, the one through the envelopes of higher priority is read."""
    under: list[str] = field(default_factory=list)
    """Prefixes of the record's fields."""
    inside: list[str] = field(default_factory=list)
    """Fields whose text, joined by line ends, is the record in `form`, or matches `pattern`, or has cells."""
    form: str = ""
    pattern: str = ""
    separator: str = ""
    each: str = ""
    """The path to lists of records, in JSON."""
    keep: dict[str, list[str]] = field(default_factory=dict)
    """Fields that the record gets from the envelope, if it lacks them."""
    lower_first: bool = False
    unescape: dict[str, str] = field(default_factory=dict)


def parse_file(text: str, place: str) -> tuple[list[Layout], list[Envelope]]:
    """The layouts and envelopes of a TOML file."""
    try:
        content = tomllib.loads(text)
        for key in content.keys() - {"layout", "envelope"}:
            raise ValueError(f"'{key}' is neither [[layout]] nor [[envelope]]")
        layouts = [_entry(Layout, table) for table in content.get("layout", [])]
        if not all(layout.name and layout.family and (layout.has or layout.needs) for layout in layouts):
            raise ValueError("each [[layout]] needs a name, a family, and in `has` the columns that tell it")
        for family in {layout.family for layout in layouts} - set(FAMILIES):
            raise ValueError(f"there is no family '{family}'. {suggest(family, FAMILIES)}")
        return layouts, [_entry(Envelope, table) for table in content.get("envelope", [])]
    except (ValueError, TypeError, AttributeError, re.error) as error:
        raise UserError(f"{place}: not a layout file: {str(error).rstrip('.')}.") from error


def _entry(kind: type[Entry], table: dict[str, Any]) -> Entry:
    known = {"from" if one.name == "names" else one.name for one in fields(kind)}  # type: ignore[arg-type]
    for key in table.keys() - known:
        raise ValueError(f"there is no key '{key}'. {suggest(key, known)}")
    for pattern in [*table.get("where", {}).values(), *table.get("values", {}), table.get("pattern", "")]:
        re.compile(pattern)
        if re.search(r"\(\?<?[=!]|\\[1-9]", pattern.replace("\\\\", "")):
            raise ValueError(f"the pattern {pattern} has a look-ahead, a look-behind or a back-reference")
    if table.get("form", "json") not in FORMS:
        raise ValueError(f"there is no form '{table['form']}'. {suggest(table['form'], FORMS)}")
    return kind(**{"names" if key == "from" else key: _value(key, value) for key, value in table.items()})


def _value(key: str, value: Any) -> Any:
    match key:
        case "from" | "under" | "inside" | "lacks":
            return _listed(value)
        case "has" | "needs":
            return [_listed(names) for names in ([value] if isinstance(value, str) else value)]
        case "keep":
            return {name: _listed(names) for name, names in value.items()}
        case "fields":
            return {
                name: _entry(Field, one if isinstance(one, dict) else {"from": one})
                for name, one in value.items()
            }
        case "case":
            return [_entry(Case, table) for table in value]
    return value


def _listed(names: Any) -> list[str]:
    return [str(name) for name in (names if isinstance(names, list) else [names])]


def _text(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String)


def _fits(column: pl.Expr, pattern: str) -> pl.Expr:
    return column.cast(pl.String).fill_null("").str.contains(f"(?is)^ *(?:{pattern}) *$")
