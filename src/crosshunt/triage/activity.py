"""How much happened when, finely enough that the page can zoom in."""

from typing import Any

import polars as pl

MOST_SLOTS = 5000  # that are not empty
STEPS = [1000 * seconds for seconds in (1, 10, 60, 600, 3600, 86400)]


def activity(events: pl.DataFrame, finest: int = STEPS[0]) -> dict[str, Any] | None:
    """For each slot of `step` milliseconds, its `start`, its `count`, and how many of those are `suspect`.

    `events` has a `time`, a `count` and `suspect`. They may be slots already, of `finest` milliseconds.
    """
    slots = events.select("count", "suspect", start=pl.col("time").dt.epoch("ms")).drop_nulls()
    if slots.is_empty():
        return None
    for step in STEPS[STEPS.index(finest) :]:
        slots = slots.group_by(pl.col("start") // step * step).agg(pl.col("count", "suspect").sum())
        if len(slots) <= MOST_SLOTS:
            break
    return {"step": step} | slots.sort("start").to_dict(as_series=False)
