"""The columns that mean the same in two tables."""

from collections.abc import Mapping

import pandas as pd

from crosshunt.errors import UserError, suggest
from crosshunt.records.encoding import is_number
from crosshunt.records.table import Table, find_column, name_key, value_key

# Other spellings of protocols and services.
SYNONYMS = {
    "1": "icmp",
    "6": "tcp",
    "17": "udp",
    "domain": "dns",
    "domainu": "dns",
    "http443": "ssl",
    "https": "ssl",
}


def shared_columns(
    source: Table, target: Table, named: Mapping[str, str] | None = None
) -> dict[str, tuple[str, float]]:
    """Target column -> (source column, factor to the target's unit): by name, by meaning, or as `named`
    pairs them, from source to target."""
    by_key = {name_key(name): name for name in source.features}
    pairs = {name: (by_key[name_key(name)], 1.0) for name in target.features if name_key(name) in by_key}
    for meaning, (name, unit) in target.meanings.items():
        if meaning in source.meanings:
            pairs[name] = source.meanings[meaning][0], source.meanings[meaning][1] / unit
    for theirs, ours in (named or {}).items():
        pairs[_column(ours, target)] = _column(theirs, source), 1.0
    return {
        ours: pair
        for ours, pair in pairs.items()
        if is_number(target.features[ours]) == is_number(source.features[pair[0]])
    }


def as_target(
    source: pd.DataFrame, target: pd.DataFrame, pairs: Mapping[str, tuple[str, float]]
) -> pd.DataFrame:
    """The source's shared columns, in the target's names, units and spellings."""

    def convert(ours: str, theirs: str, factor: float) -> pd.Series:
        if is_number(source[theirs]):
            return source[theirs] * factor
        own = target[ours].dropna().unique()
        exact, alike = ({key(value): value for value in own} for key in (value_key, _plain))
        return source[theirs].map(
            {
                value: exact.get(value_key(value), alike.get(_plain(value), value))
                for value in source[theirs].dropna().unique()
            }
        )

    return pd.DataFrame({ours: convert(ours, *pair) for ours, pair in pairs.items()})


def _plain(value: object) -> str:
    key = name_key(value_key(value)).replace("-", "")
    return SYNONYMS.get(key, key)


def _column(name: str, table: Table) -> str:
    if (found := find_column(name, table.features)) is None:
        raise UserError(
            f"same_columns: {table.origin} has no feature '{name}'. {suggest(name, table.features)}"
        )
    return found
