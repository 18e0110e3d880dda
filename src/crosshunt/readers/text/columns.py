"""The names of a log's columns, and of the fields that `column_map` assigns them to."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from crosshunt.errors import UserError, suggest


@lru_cache(1 << 13)
def plain(name: str) -> str:
    """A name without its letter case, spaces, marks and Kibana's `.keyword`, which exports change."""
    return re.sub(r"[\W_]", "", name.lower().removesuffix(".keyword"))


def by_field(column_map: Mapping[str, str], fields: Mapping[str, Iterable[str]], logs: str) -> dict[str, str]:
    """`column_map` under the fields' own names. `fields` has the other names that each goes by."""
    known = {plain(name): field for field, names in fields.items() for name in names}
    known |= {plain(field): field for field in fields}
    columns: dict[str, str] = {}
    for name, column in column_map.items():
        if (field := known.get(plain(name))) is None:
            raise UserError(f"column_map.{name}: {logs} have no such field. {suggest(name, fields)}")
        if columns.setdefault(field, column) != column:
            raise UserError(f"column_map.{name}: the field {field} is already the column '{columns[field]}'.")
    return columns


def no_column(field: str, files: list[str]) -> str:
    """The notice for files that were read without a field that matters."""
    return f"Found no column for {field} ({first_few(files)}). If there is one, set column_map.{field}=NAME."


def first_few(names: list[str]) -> str:
    """Up to three names, and a count of the others."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
