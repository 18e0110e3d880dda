"""How much happened when, finely enough that the page can zoom in."""

from typing import Any

import polars as pl

MOST_SLOTS = 5000  # that are not empty
STEPS = [1000 * seconds for seconds in (1, 10, 60, 600, 3600, 86400)]


def activity(times: pl.Series, suspect: pl.Series | None = None) -> dict[str, Any] | None:
    """For each slot of `step` milliseconds, its `start`, its `count`, and how many of those are `suspect`."""
    slots = pl.DataFrame({"start": times.dt.epoch("ms")}).drop_nulls().with_columns(count=1, suspect=0)
    if slots.is_empty():
        return None
    if suspect is not None:
        slots = slots.with_columns(suspect=suspect.filter(times.is_not_null()))
    for step in STEPS:
        slots = slots.group_by(pl.col("start") // step * step).agg(pl.col("count", "suspect").sum())
        if len(slots) <= MOST_SLOTS:
            break
    return {"step": step} | slots.sort("start").to_dict(as_series=False)
