"""Some of a partition's contacts, and the joining of several partitions' into one whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.kernels.keys import number_groups

HOME_ADDRESSES = 100_000  # that are kept, though no contact names them
_GROUPS = ("series", "pair", "service", "unit", "channel")


def take_contacts(contacts: Contacts, rows: np.ndarray, flows: np.ndarray) -> Contacts:
    """These contacts with these of their flows, both in order. Their groups are numbered once joined."""
    place = np.full(len(contacts), -1, np.int32)
    place[rows] = np.arange(len(rows))
    table, known = contacts.table[rows], contacts.addresses
    listed = known.select(col("capture").is_first_distinct() | _at_home()).to_series().to_numpy().copy()
    channels = contacts.channels.filter(col("channel").is_in(table["channel"].implode()))
    named = np.arange(len(contacts.names)) == 0
    for frame in (table, channels):
        listed[frame["host"].to_numpy()] = listed[frame["peer"].to_numpy()] = True
        named[frame["name"].to_numpy()] = True
    numbers = {"host": np.cumsum(listed) - 1, "peer": np.cumsum(listed) - 1, "name": np.cumsum(named) - 1}
    queries = contacts.queries.with_columns(contact=place[contacts.queries["contact"].to_numpy()])
    return replace(
        contacts,
        table=_renumbered(table, numbers),
        of_flow=place[contacts.of_flow[flows]],
        addresses=known.filter(listed),
        names=contacts.names.filter(named),
        channels=_renumbered(channels, numbers),
        queries=queries.filter(col("contact") >= 0),
    )


def join_contacts(parts: Sequence[Contacts]) -> Contacts:
    """Contacts of different hosts as one. Their flows follow each other too."""
    known = pl.concat(part.addresses for part in parts).unique("key").sort("capture", "address")
    names = pl.concat(part.names for part in parts).unique("name").sort("name")
    tables, channels, queries, of_flow, start = [], [], [], [], 0
    for number, part in enumerate(parts):
        ends = _places(part.addresses["key"], known["key"])
        numbers = {"host": ends, "peer": ends, "name": _places(part.names["name"], names["name"])}
        tables.append(_renumbered(part.table, numbers).with_columns(part=number))
        channels.append(_renumbered(part.channels, numbers).with_columns(part=number))
        queries.append(part.queries.with_columns(col("contact") + start))
        of_flow.append(part.of_flow + start)
        start += len(part)
    old = pl.concat(tables, how="vertical_relaxed")
    table = old.with_columns(**{name: number_groups(old["part"], old[name]) for name in _GROUPS})
    new = old.select("part", "channel", number=table["channel"]).unique()
    joined = pl.concat(channels, how="vertical_relaxed").join(new, on=["part", "channel"])
    return replace(
        parts[0],
        table=table.drop("part"),
        of_flow=np.concatenate(of_flow),
        addresses=known,
        names=names,
        channels=joined.with_columns(channel="number").drop("part", "number").sort("channel"),
        queries=pl.concat(queries),
    )


def _at_home() -> pl.Expr:
    return col("home") & (col("home").cum_sum() <= HOME_ADDRESSES)


def _places(values: pl.Series, among: pl.Series) -> np.ndarray:
    found = values.to_frame().join(
        among.to_frame().with_row_index(), on=values.name, how="left", nulls_equal=True, maintain_order="left"
    )
    return found["index"].to_numpy()


def _renumbered(rows: pl.DataFrame, numbers: dict[str, np.ndarray]) -> pl.DataFrame:
    return rows.with_columns(
        pl.Series(name, new[rows[name].to_numpy()]).cast(rows[name].dtype) for name, new in numbers.items()
    )
