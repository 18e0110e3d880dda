"""Finding the layout of a file, and reading its records as that layout's fields."""

from __future__ import annotations

import logging
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.layouts.schema import Case, Envelope, Field, Layout, parse_file
from crosshunt.readers.layouts.unwrapping import views_of
from crosshunt.readers.text.columns import first_few, plain
from crosshunt.readers.text.containers import Lines, Parquet, Unreadable, open_records
from crosshunt.readers.text.delimited import Delimited, open_delimited
from crosshunt.readers.text.files import BLOCK_BYTES, NAME_THE_ENCODING, File, open_files, to_text
from crosshunt.readers.text.json_records import Json, load_object
from crosshunt.readers.text.records import Block, Record, Records

logger = logging.getLogger(__name__)
LAYOUTS_LOGGED = 20
USERS_PRIORITY = 100
NAMES_SHOWN = 12
TWIN_BYTES = 1 << 14  # below this, recognising a file would cost more than reading it


@dataclass(eq=False)
class Match:
    """A file's records, and the layout that explains them."""

    records: Records
    layout: Layout
    envelopes: tuple[Envelope, ...] = ()
    mapped: dict[str, str] = field(default_factory=dict)
    """The part of `column_map` whose columns are there."""
    columns: dict[str, str] = field(default_factory=dict)
    """For each field that the header or the first records have, its column."""
    first: Record = field(default_factory=dict)
    """The first record that the layout explains."""

    @property
    def cases(self) -> list[Case]:
        """The layout's fields, and then its cases, as `column_map` has changed them."""
        return _with_map(self.layout, self.mapped, self.records)

    def of_twin(self, file: File) -> Match:
        """The same match for a file that has the same header or keys."""
        twin = Match(
            self.records.of_twin(file), self.layout, self.envelopes, self.mapped, self.columns, self.first
        )
        twin.title = self.title
        return twin

    @cached_property
    def title(self) -> str:
        """The layout and what it came in, for people."""
        around = dict.fromkeys(envelope.name for envelope in reversed(self.envelopes) if envelope.name)
        return f"{self.layout.name} ({' in '.join(dict.fromkeys([*around, self.records.kind]))})"

    @property
    def shape(self) -> Hashable:
        """Equal for files whose chunks may be joined and read as one."""
        return self.layout, self.records.shape

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[Any]:
        """The records' chunks. Of Parquet, only the layout's columns are read."""
        if isinstance(self.records, Parquet):
            return self.records.chunks(size, self._plan(None)[0])
        return self.records.chunks(size)

    def read(self, chunk: Any, fields: Collection[str] | None = None, also: Collection[str] = ()) -> Block:
        """The layout's fields, or some of them, with each record's `row` in the chunk.

        A field that the records cannot have gets no column. `also` are names of the records' own, which
        come back after a colon.
        """
        names, columns = self._plan(None if fields is None else frozenset(fields))
        own = {f":{name}": spelt for name in also if (spelt := self.records.exactly(name))}
        block = self.records.parse(chunk, list(dict.fromkeys([*names, *own.values()])))
        frame = block.frame.with_row_index("\0row")
        if self.layout.where:
            frame = frame.filter(self.layout.condition(self.records))
        frame = frame.select(**columns, **own, row="\0row")
        return replace(block, frame=frame, others=len(block.frame) - len(frame))

    def note(self) -> None:
        """Put the layout and the fields found in the run's record."""
        self.records.file.note(layout=self.title, fields=self.columns)

    @cached_property
    def _plans(self) -> dict[frozenset[str] | None, tuple[list[str], dict[str, pl.Expr]]]:
        return {}

    def _plan(self, wanted: frozenset[str] | None) -> tuple[list[str], dict[str, pl.Expr]]:
        """The names to parse, and an expression for each field."""
        if wanted not in self._plans:
            records, (base, *cases) = self.records, self.cases
            columns: dict[str, pl.Expr] = {}
            for case in (base, *reversed(cases)):
                for name, one in case.fields.items():
                    possible = one.value is not None or any(map(records.spelt, one.names)) or name in columns
                    if possible and (wanted is None or name in wanted):
                        value = one.expression(records)
                        if case is not base:
                            value = pl.when(case.condition(records)).then(value).otherwise(columns.get(name))
                        columns[name] = value
            used = [*columns.values(), base.condition(records)]
            names = dict.fromkeys(name for column in used for name in column.meta.root_names())
            self._plans[wanted] = list(names), columns
        return self._plans[wanted]


@dataclass
class Layouts:
    """The layouts that ship, after a user's own."""

    layouts: list[Layout]
    envelopes: list[Envelope]
    _fits: dict[Hashable, list[tuple[Layout, dict[str, str], dict[str, str]]]] = field(default_factory=dict)
    _twins: dict[Hashable, list[Match]] = field(default_factory=dict)

    @classmethod
    def load(cls, paths: str | Path | Iterable[str | Path] | None = None) -> Layouts:
        """`paths` are TOML files, or folders of them."""
        layouts, envelopes = _shipped()[0].copy(), _shipped()[1].copy()
        for path in [paths] if isinstance(paths, str | Path) else paths or ():
            files = [file for file in open_files(path) if file.name.endswith(".toml") or Path(path).is_file()]
            if not files:
                raise UserError(f"layouts={path}: the folder holds no .toml file.")
            for file in files:
                own, around = parse_file(to_text(b"".join(file.blocks()), file), str(file))
                layouts += [replace(layout, priority=layout.priority + USERS_PRIORITY) for layout in own]
                envelopes += around
        return cls(layouts, envelopes)

    def recognise(
        self, file: File, family: str | None, column_map: Mapping[str, str] | None = None
    ) -> list[Match]:
        """The best match, and then others that explain records of the sample which it does not.

        There is none for a file of no known layout. A damaged file raises `UserError`.
        """
        outline = _outline(file.head)
        if twins := self._twins.get(key := (outline, family, *(column_map or {}).items())):
            return [match.of_twin(file) for match in twins]
        matches = self._matches(file, family, column_map)
        if outline and len(matches) == 1 and _follows_from_names(matches[0]):
            self._twins[key] = matches
        return matches

    def _matches(self, file: File, family: str | None, column_map: Mapping[str, str] | None) -> list[Match]:
        for records in self._containers(file, column_map or {}):
            found = [
                (Match(view, layout, envelopes, mapped, columns, sample[min(rows)] if rows else {}), rows)
                for view, sample, envelopes in views_of(records, self.envelopes)
                for layout, mapped, columns in self._fitting(view, family, column_map or {})
                if (rows := _explained(layout, view, sample, columns)) or not (sample or envelopes)
            ]
            found.sort(key=lambda pair: _merit(pair[0]), reverse=True)
            matches, explained = list[Match](), set[int]()
            for match, rows in found:
                beside = (
                    matches
                    and match.records.container is matches[0].records.container
                    and match.layout.priority >= 0
                )
                if not matches or (beside and rows - explained):
                    matches.append(match)
                    explained |= rows
            if matches:
                return matches
        return []

    def describe(self, file: File) -> tuple[str | None, str]:
        """The family of a file's layout, if it has one, and what the file is, in words with no full stop."""
        try:
            for match in self.recognise(file, None):
                return match.layout.family, match.title
            records = open_records(file, self._is_header)
        except UserError as error:
            return None, str(error).removeprefix(f"{file}: ").rstrip(".")
        if "\ufffd" in file.head[:-4].decode(errors="replace") and isinstance(records, Delimited):
            return None, f"not UTF-8 text. {NAME_THE_ENCODING.rstrip('.')}"
        if isinstance(records, Lines) or (isinstance(records, Delimited) and len(records.names) < 2):
            return None, "text of no known layout"
        if isinstance(records, Json):  # the records that an API's answer lists
            records = max(
                (view for view, _, _ in views_of(records, self.envelopes)), key=lambda view: len(view.names)
            )
        names = [name[:40] for name in records.names[:NAMES_SHOWN]]
        if isinstance(records, Delimited) and 2 * sum(name[:1].isdecimal() for name in names) > len(names):
            names = [
                f"{at} ({name})" for at, name in enumerate(names, 1)
            ]  # no header, so they go by position
        names += ["..."] * (len(records.names) > NAMES_SHOWN)
        return None, f"{records.kind} of no known layout, with the fields {', '.join(names)}"

    def _containers(self, file: File, column_map: Mapping[str, str]) -> Iterator[Records]:
        """Text that seems to have a header may yet be lines with none."""
        mapped = {plain(str(name)) for name in column_map.values()}
        records = None
        with suppress(Unreadable):
            yield (records := open_records(file, lambda cells: self._is_header(cells, mapped)))
        if isinstance(records, Delimited) and records.quoted:
            yield Lines(file)
            if mapped and all(map(str.isdecimal, mapped)):
                last = max(map(int, mapped))
                table = open_delimited(file, lambda cells: len(cells) >= last, headerless=True)
                yield replace(table, header=[str(at + 1) for at in range(len(table.header))])

    def _is_header(self, cells: list[str], mapped: Collection[str] = ()) -> bool:
        names = {plain(cell) for cell in cells if len(cell) < 80 and "=" not in cell}
        known = len(names & self._names) + 2 * len(names.intersection(mapped))
        return len(cells) > 1 and known >= 2 and known > sum(cell[:1].isdecimal() for cell in cells)

    @cached_property
    def _names(self) -> set[str]:
        """Every name that a layout knows."""
        groups = [names for signs in (*self.layouts, *self.envelopes) for names in signs.has]
        groups += [one.names for layout in self.layouts for one in layout.fields.values()]
        return {name for names in groups for name in map(plain, names) if name and not name.isdecimal()}

    def _fitting(
        self, view: Records, family: str | None, column_map: Mapping[str, str]
    ) -> list[tuple[Layout, dict[str, str], dict[str, str]]]:
        """The layouts whose names the view has, each with what is mapped and what is found."""
        key = view.names, isinstance(view, Delimited), family, *column_map.items()
        if key not in self._fits:
            mapped = {
                name: found for name, column in column_map.items() if (found := view.named(str(column)))
            }
            self._fits[key] = []
            for layout in self.layouts:
                if family in (None, layout.family) and layout.shows_in(view):
                    columns = _found(layout, mapped, view)
                    if all(not columns.keys().isdisjoint(names) for names in layout.needs):
                        self._fits[key].append((layout, mapped, columns))
        return self._fits[key]


def log_layouts(read: Iterable[tuple[str, Match]]) -> None:
    """Say each file's layout and fields. Files that are alike share a line."""
    alike: dict[str, list[str]] = {}
    for name, match in read:
        alike.setdefault(f"{match.title}, with {', '.join(match.columns) or 'its own fields'}", []).append(
            name
        )
    for reading, names in list(alike.items())[:LAYOUTS_LOGGED]:
        logger.info("%s: %s.", first_few(names), reading)
    if len(alike) > LAYOUTS_LOGGED:
        logger.info("run.json has the layouts and fields of the other files.")


def _outline(head: bytes) -> Hashable:
    """Of a small file, its first line, or the keys of each of its JSON lines."""
    if len(head) > TWIN_BYTES:
        return None
    if head.startswith(b'{"'):
        return frozenset(map(_keys, map(load_object, head.splitlines())))
    return head.partition(b"\n")[0]


def _keys(record: dict[str, Any] | None) -> Hashable:
    record = record or {}
    if dict not in map(type, record.values()):
        return tuple(record)
    return *record, *(_keys(value) for value in record.values() if type(value) is dict)


def _follows_from_names(match: Match) -> bool:
    """Whether a file's outline is all that it takes, and no record lies within a text or a list."""
    container = match.records.container
    if isinstance(container, Delimited):
        is_plain = container.first_line == 2
    else:
        is_plain = type(container) is Json and container.is_lines and container.file.head.startswith(b'{"')
    return is_plain and not any(one.inside for one in match.envelopes)


def _with_map(layout: Layout, mapped: Mapping[str, str], records: Records) -> list[Case]:
    """The layout's fields and its cases. `column_map` has the last word on its fields and its columns."""
    if not mapped:
        return [layout, *layout.case]

    def free(case: Case) -> dict[str, Field]:
        return {
            name: replace(one, names=[own for own in one.names if records.named(own) not in taken])
            for name, one in case.fields.items()
            if name not in mapped
        }

    taken = set(mapped.values()) if layout.priority < 0 else set()
    own = {name: Field([column]) for name, column in mapped.items()}
    # A column that the layout knows keeps its unit.
    own |= {
        name: replace(one, names=[mapped[name]], join=None)
        for name, one in layout.fields.items()
        if name in mapped and mapped[name] in map(records.named, one.names)
    }
    cases = [replace(case, fields=free(case)) for case in layout.case]
    return [replace(layout, fields=free(layout) | own), *cases]


def _found(layout: Layout, mapped: Mapping[str, str], records: Records) -> dict[str, str]:
    found: dict[str, str] = {}
    for case in _with_map(layout, mapped, records):
        for name, one in case.fields.items():
            if column := next(filter(None, map(records.named, one.names)), None):
                found.setdefault(name, column)
    return found


def _explained(layout: Layout, view: Records, sample: list[Record], columns: Mapping[str, str]) -> set[int]:
    """The records of a sample that meet `where`, and have a value under one of the layout's telling names."""
    telling = [view.named(name) or "" for name in layout.has[0]] if layout.has else list(columns.values())
    accepted = set((replace(layout, where=layout.sign) if layout.sign else layout).accepted(view, sample))
    return {
        at for at in accepted if any(sample[at].get(name, "") not in ("", "-") for name in telling)
    } or accepted


def _merit(match: Match) -> tuple[int, ...]:
    return (
        len(match.mapped),
        match.layout.priority,
        sum(one.priority for one in match.envelopes),
        len(match.columns),
        -len(match.envelopes),
    )


@cache
def _shipped() -> tuple[list[Layout], list[Envelope]]:
    files = [
        parse_file(path.read_text("utf-8"), path.name)
        for path in sorted(Path(__file__).parent.rglob("*.toml"))
    ]
    return [one for own, _ in files for one in own], [one for _, around in files for one in around]
