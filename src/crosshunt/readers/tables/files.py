"""Join a table's files, delimited, Parquet or a workbook's sheets, into one Arrow table."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.errors import UserError
from crosshunt.readers.tables.cells import decimal_mark_of
from crosshunt.readers.tables.known import Layout, known_header
from crosshunt.readers.text.columns import first_few
from crosshunt.readers.text.containers import Parquet, open_records
from crosshunt.readers.text.delimited import Delimited, open_delimited, unique_names
from crosshunt.readers.text.files import File, open_files, plain_name
from crosshunt.readers.text.records import in_threads
from crosshunt.readers.text.words import Mark
from crosshunt.records.table import find_column

logger = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".parquet", ".pq")
MAX_COLUMNS = 5_000
_NOTES = re.compile(r"(readme.*|licen[cs]e.*)\.txt")
_SHEET = re.compile(r"(?i).*\.(xls[xmb]|ods)/[^/]*")
_TOTAL = r"(?i)^ *(grand )?(totals?|sum):? *$"


class Part(NamedTuple):
    """One file's rows."""

    file: File
    cells: pa.Table
    is_named: bool
    mark: Mark


def read_cells(path: Path, encoding: str | None, known: Mapping[str, Layout]) -> tuple[pa.Table, list[Part]]:
    """The rows of the files in name order, and those files. A damaged one among others is left out."""

    def read(file: File) -> Part | UserError:
        try:
            return _read_file(file, known)
        except UserError as error:
            if isinstance(error.__cause__, UnicodeError):  # which `encoding` mends
                raise
            file.note(skipped=str(error))
            return error

    files = found = open_files(path, encoding)
    if len(found) > 1 or path.is_dir():
        files = [f for f in found if plain_name(f).endswith(SUFFIXES) and not _NOTES.fullmatch(plain_name(f))]
    if not files:
        raise UserError(f"{path}: holds no table. Its files must end in .xlsx, {', '.join(SUFFIXES)}.")
    results = list(in_threads(read, files))
    parts = _without_other_sheets([part for part in results if isinstance(part, Part)])
    for error in (error for error in results if isinstance(error, UserError)):
        if not parts:
            raise error
        logger.warning("Skipped %s", error)
    if others := sorted(file.name for file in set(found) - set(files)):
        logger.info("%s: passed over %s.", path, first_few(others))
    model = next((part for part in parts if part.is_named), parts[0])
    table = _concatenate([_align(part, model) for part in parts])
    if not table.num_rows:
        raise UserError(f"{path}: the table has a header but no rows.")
    return table, parts


def _read_file(file: File, known: Mapping[str, Layout]) -> Part:
    found = open_records(file)
    if len(found.names) > MAX_COLUMNS:
        raise UserError(
            f"{file}: {len(found.names):,} columns, which is past a table's limit of {MAX_COLUMNS:,}."
        )
    if isinstance(found, Parquet):
        return Part(
            file, _with_partitions(_flattened(found.table()), PurePosixPath(file.name)), True, "point"
        )
    if not isinstance(found, Delimited):
        raise UserError(f"{file}: {found.kind}, which is no table. Save it as CSV, Parquet or .xlsx.")
    names: list[str] | None = found.header
    if _holds_values(found.header):
        found, names = open_delimited(file, headerless=True), known_header(len(found.header), known)
    table = found.table(dict(enumerate(unique_names(names or [""] * len(found.header)))))
    table = _without_totals(_without_filler(table, found.header if names is found.header else []))
    return Part(file, table, names is not None, decimal_mark_of(table, found.separator))


def _without_other_sheets(parts: list[Part]) -> list[Part]:
    """A workbook keeps notes and summaries beside its table, which is the largest sheet."""
    largest = max(parts, key=lambda part: part.cells.num_rows * part.cells.num_columns, default=None)
    others = [
        part.file
        for part in parts
        if _SHEET.fullmatch(part.file.name) and _differences(part, largest or part)
    ]
    if others:
        logger.warning("Skipped %s: a sheet with other columns.", first_few([file.name for file in others]))
    return [part for part in parts if part.file not in others]


def _with_partitions(table: pa.Table, place: PurePosixPath) -> pa.Table:
    """Add the columns that a partitioned data set keeps in its folders' names, such as `label=1`."""
    for name, _, value in (map(unquote, folder.partition("=")) for folder in place.parent.parts):
        if value and name not in table.column_names:
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            table = table.append_column(name, pa.repeat(cell, len(table)))
    return table


def _without_totals(table: pa.Table) -> pa.Table:
    """Drop a last row that begins with a word such as Total, which no other row has there."""
    first = next((column for column in table.columns if len(column) and column[-1].is_valid), None)
    if first is None or not re.match(_TOTAL, first[-1].as_py()):
        return table
    return table[:-1] if pc.sum(pc.match_substring_regex(first, _TOTAL)).as_py() == 1 else table


def _flattened(table: pa.Table) -> pa.Table:
    """Lists, structures and bytes as text."""
    columns = [
        pa.array([str(value) for value in column.to_pylist()], pa.string())
        if pa.types.is_nested(column.type) or "binary" in str(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, names=unique_names([name.strip() for name in table.column_names]))


def _holds_values(row: list[str]) -> bool:
    """Whether a first row is mostly numbers, other than the 0, 1, 2 that pandas writes as names."""
    numbers = [cell for cell in row if cell.lstrip("-").replace(".", "").replace(",", "").isdecimal()]
    counted = any(numbers == [str(i + start) for i in range(len(numbers))] for start in (0, 1))
    return 2 * len(numbers) > len(row) and not (counted and len(numbers) > 2)


def _without_filler(table: pa.Table, header: list[str]) -> pa.Table:
    """Drop rows of empty cells or dashes, and the header where files were joined with it."""
    for cells in ([""] * table.num_columns, header) if header else ([""] * table.num_columns,):
        same = None
        for column, cell in zip(table.columns, cells, strict=True):
            equal = pc.equal(pc.utf8_trim(column.fill_null(""), " -\t\ufeff"), cell.strip("-"))
            same = equal if same is None else pc.and_(same, equal)
            if not pc.any(same).as_py():
                break
        else:
            table = table.filter(pc.invert(same))
    return table


def _differences(part: Part, model: Part) -> list[str]:
    """The columns that only one of two files has."""
    own, wanted = part.cells.column_names, model.cells.column_names
    pairs = () if own == wanted else ((wanted, own), (own, wanted))
    return [name for names, others in pairs for name in names if not find_column(name, others)]


def _align(part: Part, model: Part) -> pa.Table:
    table, wanted = part.cells, model.cells.column_names
    if not part.is_named and not (model.is_named and table.num_columns == len(wanted)):
        raise UserError(f"{part.file}: the first row holds values, not column names. Add a header row.")
    if part.is_named and (own := table.column_names) != wanted:
        if odd := _differences(part, model):
            raise UserError(
                f"{part.file}: its columns differ from those of {model.file.name} in {', '.join(odd[:5])}. "
                "A folder must hold one table: move the other files out, or name one file."
            )
        table = table.select([find_column(name, own) for name in wanted])
    return table.rename_columns(wanted)


def _concatenate(tables: list[pa.Table]) -> pa.Table:
    """A column whose type differs between files becomes text, and gets its type with the rest."""
    fields = [
        (same[0].name, same[0].type if len({field.type for field in same}) == 1 else pa.string())
        for same in zip(*(table.schema for table in tables), strict=True)
    ]
    return pa.concat_tables(table.cast(pa.schema(fields)) for table in tables)
