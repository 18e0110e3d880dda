"""The quick way from a chunk to its columns, for layouts whose fields stand in the file as they are.

The compiled cutters only note where the wanted cells lie. `benchmarks/readers.py` times them and Arrow.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.kernels.cells import Cells, cut_delimited
from crosshunt.kernels.json_cells import cut_json
from crosshunt.readers.flows.columns import Column, Columns
from crosshunt.readers.flows.fields import options_of
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.containers import Parquet
from crosshunt.readers.text.delimited import Delimited
from crosshunt.readers.text.json_records import NOT_AN_OBJECT, Json
from crosshunt.readers.text.records import Records


@dataclass
class Cutter:
    """Where a container has each field. Files with equal cutters can be cut as one."""

    container: Records = field(compare=False)
    names: dict[str, str] = field(compare=False)
    places: dict[str, list[Any]]
    """For each field and each test: positions in a row, paths of JSON keys, or names in Parquet."""
    tests: dict[str, str]
    scales: dict[str, float]
    summary: str | None
    form: object

    @classmethod
    def of(cls, match: Match) -> Cutter | None:
        """None if some field has to be worked out, or lies within another's text."""
        (base, *cases), records, container = match.cases, match.records, match.records.container
        spelt = {name: list(filter(None, map(records.spelt, one.names))) for name, one in base.fields.items()}
        used = {name: one for name, one in base.fields.items() if spelt[name] or one.value is not None}
        if cases or any(one.join or one.pattern or one.values or one.value for one in used.values()):
            return None
        tests = {f"where {at}": test for at, test in enumerate(base.tests(records))}
        places: dict[str, list[Any]] = {}
        for name, names in (spelt | {name: names for name, (names, _) in tests.items()}).items():
            origins = [records.origins(own) for own in names]
            if None in origins or not isinstance(container, Delimited | Json | Parquet):
                return None
            if found := [at for some in origins for own in some or () for at in _places(container, own)]:
                places[name] = list(dict.fromkeys(found))
        patterns = {name: pattern for name, (_, pattern) in tests.items() if name in places}
        scales = {name: one.scale for name, one in used.items() if one.scale is not None}
        form = container.shape if isinstance(container, Delimited) else container.kind
        return cls(container, match.columns, places, patterns, scales, options_of(match.layout).summary, form)

    def cut(self, chunk: Any, fields: Collection[str]) -> Columns:
        """These fields, as far as the chunk has them. Rows that fail a test are turned away."""
        places = {name: at for name, at in self.places.items() if name in fields or name in self.tests}
        if isinstance(self.container, Delimited):
            columns = self._delimited(self.container, chunk, places)
        elif isinstance(self.container, Json):
            found, lines, wrong, line_count = cut_json(chunk, places)
            bad = [(line, NOT_AN_OBJECT) for line in wrong]
            columns = Columns({**found}, self.names, len(lines), lines.take, line_count, bad)
        else:
            stored = {
                name: reduce(_either, (chunk[own].chunk(0) for own in at)) for name, at in places.items()
            }
            columns = Columns(stored, self.names, len(chunk), int, len(chunk), [])
        for name, pattern in self.tests.items():
            columns.turn_away(~columns.meaning(name, re.compile(f"(?is){pattern}").fullmatch))
        return columns

    def _delimited(self, table: Delimited, chunk: bytes, places: dict[str, list[int]]) -> Columns:
        width = max(at for at, name in enumerate(table.header, 1) if name)  # a spreadsheet pads the header
        wanted = sorted({at for found in places.values() for at in found})
        cells, lines, odd, line_count = cut_delimited(chunk, table.separator, width, wanted, table.quoted)
        columns: dict[str, Column] = {
            name: reduce(Cells.otherwise, (cells[at] for at in found)) for name, found in places.items()
        }
        bad = []
        for line, text, count in odd:
            # A spreadsheet's #N/A at the start of a whole row makes no remark of it.
            if text.startswith(b"#") and (count != width or text[1:2].islower()):
                table.pass_remark(text)
            elif self._is_row(text.decode(errors="replace").strip(f' "\t\x1a{table.separator}')):
                uneven = f"{count} cells, but the header has {width}"
                bad.append((line, uneven if count != width else "no readable time or address"))
        return Columns(columns, self.names, len(lines), lines.take, line_count, bad)

    def _is_row(self, text: str) -> bool:
        return bool(text) and not (self.summary and re.fullmatch(self.summary, text))


def _places(container: Records, name: str) -> list[Any]:
    if isinstance(container, Json):
        return [*container.fields.keys_of(name), (name,)]
    if isinstance(container, Delimited):  # what a remark gives to every row was tested with the layout
        return [] if name in container.constants else [container.names.index(name)]
    return [name]


def _either(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.coalesce(first.cast(pa.string()), second.cast(pa.string())) if first.null_count else first
