"""Join a table's files, delimited or Parquet, into one Arrow table with a name for each column."""

import logging
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.errors import UserError
from crosshunt.readers.tables.cells import decimal_mark_of
from crosshunt.readers.tables.known import known_header
from crosshunt.readers.text.columns import first_few
from crosshunt.readers.text.delimited import open_delimited
from crosshunt.readers.text.files import find_files, plain_name
from crosshunt.readers.text.words import Mark
from crosshunt.records.table import name_key

logger = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".parquet", ".pq")
MAX_COLUMNS = 5_000
_NOTES = re.compile(r"(readme.*|licen[cs]e.*)\.txt")
_TOTAL = r"(?i)^ *(grand )?(totals?|sum):? *$"


class _Part(NamedTuple):
    cells: pa.Table
    is_named: bool
    mark: Mark


def read_cells(path: Path) -> tuple[pa.Table, list[tuple[int, Mark]]]:
    """The rows of the files in name order, and each file's count of rows and decimal mark."""
    files = found = find_files(path)
    if path.is_dir():
        files = [f for f in found if plain_name(f).endswith(SUFFIXES) and not _NOTES.fullmatch(plain_name(f))]
    if not files:
        raise UserError(f"{path}: the folder holds no table. Its files must end in {', '.join(SUFFIXES)}.")
    if others := sorted({file.name for file in set(found) - set(files)}):
        logger.info("%s: passed over %s.", path, first_few(others))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = dict(zip(files, pool.map(lambda file: _read_file(file, path), files), strict=True))
    first = next((file for file, part in parts.items() if part.is_named), files[0])
    model, tables = parts[first].cells, []
    for file, (cells, is_named, _) in parts.items():
        if not is_named and not (parts[first].is_named and cells.num_columns == model.num_columns):
            raise UserError(f"{file}: the first row holds values, not column names. Add a header row.")
        tables.append(
            _align(cells, file, model, first) if is_named else cells.rename_columns(model.column_names)
        )
    table = _concatenate(tables)
    if not table.num_rows:
        raise UserError(f"{path}: the table has a header but no rows.")
    return table, [(len(part.cells), part.mark) for part in parts.values()]


def _read_file(file: Path, root: Path) -> _Part:
    with file.open("rb") as stream:
        if stream.read(4) == b"PAR1":
            return _Part(_with_partitions(_read_parquet(file), file.relative_to(root)), True, "point")
    found = open_delimited(file)
    _check_width(file, len(found.header))
    names: list[str] | None = found.header
    if _holds_values(found.header):
        found = open_delimited(file, headerless=True)
        names = known_header(len(found.header))
    table = found.table(dict(enumerate(_unique(names or [""] * len(found.header)))))
    table = _without_totals(_without_filler(table, found.header if names is found.header else []))
    return _Part(table, names is not None, decimal_mark_of(table, found.separator))


def _with_partitions(table: pa.Table, place: Path) -> pa.Table:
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


def _read_parquet(file: Path) -> pa.Table:
    import pyarrow.parquet as parquet

    try:
        table = parquet.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file}: the Parquet data is damaged or cut short. Copy it again.") from error
    _check_width(file, table.num_columns)
    columns = [
        pa.array([str(value) for value in column.to_pylist()], pa.string())
        if pa.types.is_nested(column.type) or "binary" in str(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, names=_unique([name.strip() for name in table.column_names]))


def _check_width(file: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"{file}: {width:,} columns, which is past a table's limit of {MAX_COLUMNS:,}.")


def _holds_values(row: list[str]) -> bool:
    """Whether a first row is mostly numbers, other than the 0, 1, 2 that pandas writes as names."""
    numbers = [cell for cell in row if cell.lstrip("-").replace(".", "").replace(",", "").isdecimal()]
    counted = any(numbers == [str(i + start) for i in range(len(numbers))] for start in (0, 1))
    return 2 * len(numbers) > len(row) and not (counted and len(numbers) > 2)


def _unique(names: list[str]) -> list[str]:
    """Name the unnamed and number the repeats as pandas does, so that its copy of a file reads the same."""
    seen: Counter[str] = Counter()
    unique = []
    for position, name in enumerate(names):
        name = stem = name or f"Unnamed: {position}"
        while name in seen:
            name = f"{stem}.{seen[stem]}"
            seen[stem] += 1
        seen[name] += 1
        unique.append(name)
    return unique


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


def _align(table: pa.Table, file: Path, model: pa.Table, model_file: Path) -> pa.Table:
    if table.column_names == model.column_names:
        return table
    own, wanted = ({name_key(name): name for name in part.column_names} for part in (table, model))
    if odd := [name for key, name in (wanted | own).items() if (key in own) != (key in wanted)]:
        raise UserError(
            f"{file}: its columns differ from those of {model_file.name} in {', '.join(odd[:5])}. "
            "A folder must hold one table: move the other files out, or name one file."
        )
    return table.select([own[name_key(name)] for name in model.column_names]).rename_columns(
        model.column_names
    )


def _concatenate(tables: list[pa.Table]) -> pa.Table:
    """A column whose type differs between files becomes text, and gets its type with the rest."""
    fields = [
        (same[0].name, same[0].type if len({field.type for field in same}) == 1 else pa.string())
        for same in zip(*(table.schema for table in tables), strict=True)
    ]
    return pa.concat_tables(table.cast(pa.schema(fields)) for table in tables)
