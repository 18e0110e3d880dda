"""Read a table of features, and its labels, from CSV, Parquet or .xlsx, packed or in a folder."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from crosshunt.errors import UserError, suggest
from crosshunt.readers.tables import roles
from crosshunt.readers.tables.cells import typed_column
from crosshunt.readers.tables.files import read_cells
from crosshunt.readers.tables.known import Layout, known_layouts, layout_of
from crosshunt.readers.tables.labels import in_words, read_label_column
from crosshunt.readers.text.records import in_threads
from crosshunt.readers.text.remote import locate
from crosshunt.readers.text.times import parse_times
from crosshunt.readers.text.words import Mark
from crosshunt.records.table import Kind, Labels, Table, find_column

logger = logging.getLogger(__name__)


def read_table(
    path: str | Path,
    label: str | None = None,
    benign: str | Sequence[str] | None = None,
    *,
    need_label: bool = True,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    decimal_mark: Mark = None,
    kinds: Mapping[str, Kind] | None = None,
    shared_settings: bool = False,
    encoding: str | None = None,
    layouts: str | Path | None = None,
) -> tuple[Table, Labels]:
    """Read the features and, apart from them, the labels. An empty label means that a row is unlabelled.

    `label` names the label column and `benign` its values that mean no attack; a known layout, or a column
    `label` of 0 and 1, needs neither. Without `need_label`, a table with no label column is unlabelled.
    Identifiers, addresses, times and other label columns are left out, unless named in `keep`. `drop` leaves
    out more, and `categories` names columns of numbers that are names. `kinds`, such as a model's `kinds_`,
    makes just those columns the features, of those kinds. With `shared_settings`, the settings were given
    for two tables at once, so this one need not have what they name. `encoding` is for text that is not
    UTF-8 and has no byte-order mark, and `layouts` names layout files of the user's own.
    """
    origin, candidates = str(path), known_layouts(layouts)
    cells, parts = read_cells(locate(path), encoding, candidates)
    columns, layout = cells.column_names, layout_of(cells.column_names, candidates)
    kept, dropped, named = (
        _named(names, columns, origin, shared_settings) for names in (keep, drop, categories)
    )
    kept += _present(layout.keep, columns)
    own_labels = _present(layout.labels, columns) or _present(["label"], columns)
    label_column = find_column(label, columns) if label else None
    must_have = need_label or bool(label and not shared_settings)
    if label_column is None and not (label and must_have):
        label_column = _sparsest(cells, own_labels)

    reasons = {column: why for name, why in layout.leave_out.items() for column in _present([name], columns)}
    reasons |= dict.fromkeys(own_labels, roles.LABEL)
    reasons = {name: why for name, why in reasons.items() if name not in kept}
    reasons |= dict.fromkeys(dropped, "named in drop_columns")
    as_text = [*named, *_present(layout.categories, columns), *reasons, *filter(None, [label_column])]
    known: dict[str, Kind] = dict.fromkeys(as_text, "category")
    unused = []
    if kinds is not None:
        wanted_kinds = {column: kind for name, kind in kinds.items() for column in _present([name], columns)}
        known, kept = known | wanted_kinds, list(wanted_kinds)
        unused = [name for name in columns if name not in kept]
        reasons = {name: reasons.get(name, "not used by the model") for name in unused}
    marks = [(len(part.cells), decimal_mark or part.mark) for part in parts]
    frame = _typed(cells, origin, marks, known, unused, layout)

    if label_column is None and must_have:
        likely = ", ".join(roles.likely_labels(frame, label) or columns[-5:])
        problem = f"there is no column '{label}'" if label else "no label column was found"
        raise UserError(f"{origin}: {problem}. Name it with label=COLUMN. The likely ones are: {likely}.")
    labels = Labels.none(len(frame), origin)
    if label_column is not None:
        wanted = [benign] if isinstance(benign, str | int) else list(benign or ())
        labels = read_label_column(cells, label_column, origin, wanted, layout, may_lack=shared_settings)
        frame = frame.drop(columns=label_column)
    for name in frame:
        if (
            name not in kept
            and name not in reasons
            and (why := roles.why_not_a_feature(name, frame[name], labels))
        ):
            reasons[name] = why
    reasons = {name: reasons[name] for name in frame if name in reasons}
    reasons |= {name: why for name, why in _repeats(frame).items() if name not in kept}
    features = frame.drop(columns=list(reasons))
    if kinds is None and not features.shape[1]:
        raise UserError(f"{origin}: no feature column is left. Name the ones to use in keep_columns.")
    table = Table(
        features,
        aside=frame[[name for name in reasons if name not in own_labels]],
        left_out=reasons,
        meanings={
            meaning: (column, float(factor))
            for meaning, (name, factor) in layout.meanings.items()
            for column in _present([name], list(features))
        },
        time_column=next((name for name, why in reasons.items() if why == roles.TIME), None),
        day_first=layout.day_first,
        layout=layout.name,
        origin=origin,
    )
    for part in parts:
        part.file.note(layout=layout.name or "table", fields={"label": label_column}, left_out=reasons)
    left_out = f" Left out: {', '.join(reasons)}." if reasons else ""
    logger.info(
        "%s: %d rows, %d features, %s.%s",
        origin + f" ({layout.name})" * bool(layout.name),
        len(table),
        features.shape[1],
        in_words(labels),
        left_out,
    )
    return table, labels


def read_times(
    table: Table, column: str | None = None, timezone: str = "UTC", date_order: str | None = None
) -> np.ndarray:
    """(rows,) datetime64 in UTC, from `column` or else the table's first column of times."""
    if not (column := column or table.time_column):
        raise UserError(f"{table.origin}: no column of times was found. Name one with time_column.")
    frame = table.all_columns
    (name,) = _named([column], list(frame), table.origin, may_lack=False)
    order = date_order or ("dmy" if table.day_first else None)
    place = f"{table.origin}, column '{name}'"
    times = parse_times(pl.Series(frame[name]), timezone, date_order=order, place=place, spreadsheet=True)
    if times.is_null().all():
        raise UserError(f"{table.origin}: column '{name}' holds no dates. Name another with time_column.")
    return times.dt.replace_time_zone(None).to_numpy()


def _present(names: Sequence[str], columns: list[str]) -> list[str]:
    return [column for name in names if (column := find_column(name, columns))]


def _named(names: Sequence[str], columns: list[str], origin: str, may_lack: bool) -> list[str]:
    for name in names:
        if not may_lack and find_column(name, columns) is None:
            raise UserError(f"{origin}: there is no column '{name}'. {suggest(name, columns)}")
    return _present(names, columns)


def _sparsest(cells: pa.Table, candidates: list[str]) -> str | None:
    """The label column with the most empty cells, so that a label hidden in one is not read from another."""
    empty = {name: cells[name].null_count for name in candidates}
    return max(candidates, key=lambda name: empty[name] if empty[name] < len(cells) else -1, default=None)


def _typed(
    cells: pa.Table,
    origin: str,
    marks: list[tuple[int, Mark]],
    kinds: Mapping[str, Kind],
    unused: list[str],
    layout: Layout,
) -> pd.DataFrame:
    """A column that is `unused` is never at fault."""
    unknown = {
        column: value
        for name, value in layout.unknown.items()
        for column in _present([name], cells.column_names)
    }
    if len(told := {mark for _, mark in marks if mark}) < 2:
        marks = [(len(cells), next(iter(told), None))]
    starts = np.cumsum([0, *(rows for rows, _ in marks)])

    def convert(name: str) -> np.ndarray | pd.Categorical:
        column = cells[name]
        try:
            parts = [
                typed_column(column.slice(start, rows), name, origin, mark, kinds.get(name))
                for start, (rows, mark) in zip(starts, marks, strict=False)
            ]
        except UserError:
            if name not in unused:
                raise
            return typed_column(column, name, origin, kind="category")
        values = parts[0]
        if len(parts) > 1:  # files that write their numbers differently
            numbers = all(isinstance(part, np.ndarray) for part in parts)
            values = np.concatenate(parts) if numbers else typed_column(column, name, origin, kind="category")
        if name in unknown and isinstance(values, np.ndarray):
            return np.where(values == unknown[name], np.nan, values)
        return values

    names = cells.column_names
    return pd.DataFrame(dict(zip(names, in_threads(convert, names), strict=True)), copy=False)


def _repeats(frame: pd.DataFrame) -> dict[str, str]:
    """Columns that the header names twice, with the same values."""
    stems = {name: name.removesuffix(".1") for name in frame if name.endswith(".1")}
    return {
        name: f"a repeat of {stem}"
        for name, stem in stems.items()
        if stem in frame and frame[name].equals(frame[stem])
    }
