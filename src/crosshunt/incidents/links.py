"""Links between findings. A finding is a node: a process by its row, and an alert by a number after those."""

from datetime import timedelta

import polars as pl
from polars import col

LINKS = pl.Schema({"a": pl.Int64, "b": pl.Int64, "why": pl.String})
"""`why` is a sentence for the hunter, or null where the story shows the reason by itself."""


def links(rows: pl.DataFrame, a: str, b: str, why: pl.Expr | None = None) -> pl.DataFrame:
    """A link for each row, between the nodes in the columns `a` and `b`."""
    return rows.with_columns(why=why).select(a=a, b=b, why="why").cast(LINKS)


def chained(rows: pl.DataFrame, key: str, why: pl.Expr) -> pl.DataFrame:
    """Link each `node` to the one before it with the same `key`."""
    rows = rows.drop_nulls(key).sort("node").with_columns(before=col("node").shift().over(key))
    return links(rows.drop_nulls("before"), "before", "node", why)


def around(rows: pl.DataFrame, others: pl.DataFrame, key: str, reach: timedelta) -> pl.DataFrame:
    """Pairs with the same `key`, whose `time` and `first_seen` are at most `reach` apart, at linear cost."""
    slot = reach // timedelta(microseconds=1)
    slots = rows.with_columns(slot=col("time").dt.epoch("us") // slot)
    slots = pl.concat([slots.with_columns(col("slot") + step) for step in (-1, 0, 1)])
    pairs = slots.join(others.with_columns(slot=col("first_seen").dt.epoch("us") // slot), on=[key, "slot"])
    return pairs.filter((col("time") - col("first_seen")).abs() <= reach).drop("slot")
