"""How far a process departs from the habits of its own program.

In an office's logs most behaviours are rare: a browser visits a new site, a script gets a new file name.
Rarity alone cannot tell these from an attack. So each view is judged against the program's other runs, where
a new value is no surprise if new values are usual.
"""

import numpy as np
import polars as pl

from crosshunt.detectors.ranker.kinship import row_max
from crosshunt.records.behaviours import Behaviours


def surprise(target: Behaviours) -> np.ndarray:
    """(behaviours,) in nats: of its parent starting its program, and of each view given the program."""
    rows = pl.DataFrame(
        {
            "count": target.counts,
            "program": _program(target, "exec"),
            "parent": _program(target, "parent"),
            "all": np.zeros(len(target), bool),
            **{view: target.patterns(view) for view in ("event", "exec", "netflow")},
        }
    )
    processes, has_parent = len(target.processes), rows["parent"].to_numpy() > 0
    pair = rows.select(pl.col("count").sum().over("parent", "program")).to_series().to_numpy()
    # Where a command often comes from a new parent, as each installer's clean-up does, they count as one.
    pair = np.maximum(pair, _as_rare(rows, "parent", "exec")[0])
    as_rare, siblings = _as_rare(rows, "program", "parent")
    total = has_parent * (2 * np.log(processes / pair) + np.log(siblings / as_rare))
    for view in ("event", "exec", "netflow"):
        overall = _as_rare(rows, view, "all")[0] / processes
        as_rare, runs = _as_rare(rows, view, "program")
        # All processes count as one more run, so a program that is seen once is judged against them.
        total += np.log((runs + 1) / (as_rare + overall))
        if view == "event":  # the one view whose values mean the same for every program
            total -= np.log(overall)
    return total


def _as_rare(rows: pl.DataFrame, value: str, context: str) -> np.ndarray:
    """(2, behaviours): the processes in its `context` with as rare a `value`, and all in that context."""
    count = pl.col("count")
    rows = rows.select(context, count, seen=count.sum().over(context, value))
    levels = rows.group_by(context, "seen").agg(count.sum()).sort("seen")
    levels = levels.select(
        context, "seen", as_rare=count.cum_sum().over(context), total=count.sum().over(context)
    )
    return (
        rows.join(levels, on=[context, "seen"], maintain_order="left").select("as_rare", "total").to_numpy().T
    )


def _program(target: Behaviours, view: str) -> np.ndarray:
    """(behaviours,) a number for each row's commonest name in `view`, which is its program, or else 0."""
    columns = target.columns_of(view)
    # A program's name sorts before that name with arguments, which may be just as common.
    order = np.lexsort((-columns, target.attribute_counts[columns]))
    cells = target.matrix[:, columns]
    return row_max(cells, np.argsort(order)[cells.indices] + 1).astype(np.int64)
