"""Join a table's files, delimited or Parquet, into one Arrow table with a name for each column."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.errors import UserError
from crosshunt.readers.cells import writes_decimal_commas
from crosshunt.readers.delimited import open_delimited
from crosshunt.readers.files import find_files, plain_name
from crosshunt.readers.layouts import known_header
from crosshunt.records.table import name_key

SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet", ".pq")
NOTES = ("readme", "license", "licence")
MAX_COLUMNS = 5_000


def read_cells(path: Path) -> tuple[pa.Table, bool]:
    """The rows of the files in name order, and whether they write numbers with a decimal comma."""
    files = find_files(path)
    if path.is_dir():
        files = [f for f in files if plain_name(f).endswith(SUFFIXES) and not plain_name(f).startswith(NOTES)]
    if not files:
        raise UserError(f"{path}: the folder holds no table. Its files must end in {', '.join(SUFFIXES)}.")
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = list(pool.map(_read_file, files))
    named = next(((file, part) for file, (part, headed, _) in zip(files, parts, strict=True) if headed), None)
    first, model = named or (files[0], parts[0][0])
    tables = []
    for file, (part, headed, _) in zip(files, parts, strict=True):
        if not headed and not (named and part.num_columns == model.num_columns):
            raise UserError(f"{file}: the first row holds values, not column names. Add a header row.")
        tables.append(_align(part, file, model, first) if headed else part.rename_columns(model.column_names))
    table = _concatenate(tables)
    if not table.num_rows:
        raise UserError(f"{path}: the table has a header but no rows.")
    return table, any(decimal_comma for _, _, decimal_comma in parts)


def _read_file(file: Path) -> tuple[pa.Table, bool, bool]:
    """The file's cells, whether their column names are known, and whether it writes decimal commas."""
    with file.open("rb") as stream:
        if stream.read(4) == b"PAR1":
            return _read_parquet(file), True, False
    found = open_delimited(file)
    _check_width(file, len(found.header))
    names: list[str] | None = found.header
    if _holds_values(found.header):
        found = open_delimited(file, headerless=True)
        names = known_header(len(found.header))
    unique = _unique(names or [""] * len(found.header))
    table = found.table(dict(enumerate(unique)))
    table = _without_filler(table, found.header if names is found.header else [])
    return table, names is not None, writes_decimal_commas(table, found.separator)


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
