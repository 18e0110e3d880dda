"""Sigma's correlation rules, over the matches of the rules that they refer to.

A condition that more events can only help, such as "at least ten", is tried on the window that ends at each
event. Any other, such as "fewer than ten" or an average, would hold by chance on part of a burst. It is
tried on whole windows, each opened by the first event that no earlier window holds.
"""

from functools import reduce

import numpy as np
import polars as pl

from crosshunt.rules.matching import OPERATORS, numbers
from crosshunt.rules.rule import Correlation, Test, leaves

_COUNTS = ("event_count", "value_count", "value_sum", "temporal", "temporal_ordered")


def correlate(correlation: Correlation, names: list[str], hits: pl.DataFrame) -> pl.DataFrame:
    """The `hits` that complete a window in which the condition holds, with the `measure` that was compared.

    `hits` has `time`, `place`, `step` (the place in `names` of the rule that matched), and `group` and
    `value` as text. Those that are `reported` have windows that do not overlap.
    """
    hits = hits.drop_nulls(["time", "group"]).sort("group", "time", "step", "place")
    if correlation.kind.startswith("value"):
        hits = hits.filter(
            (hits["value"] if correlation.kind == "value_count" else numbers(hits["value"])).is_not_null()
        )
    if not correlation.kind.startswith("temporal"):  # an event counts once, though it match several rules
        hits = hits.unique(["group", "place"], keep="first", maintain_order=True)
    if hits.is_empty():
        return hits.with_columns(measure=0.0, reported=True)

    # One clock for all groups: a gap longer than the window, or a change of group, counts as just longer.
    span = correlation.seconds * 1000
    gap = pl.when(pl.col("group") == pl.col("group").shift()).then(pl.col("time").dt.epoch("ms").diff())
    clock = hits.select(gap.clip(upper_bound=span + 1).fill_null(span + 1).cum_sum()).to_series().to_numpy()
    starts, ends = _sliding(clock, span) if _only_grows(correlation) else _consecutive(clock, span)

    steps = hits["step"].to_numpy()
    measure = _measure(correlation, hits, starts, ends)
    if correlation.expression:
        present = {name: _sums(steps == step, starts, ends) > 0 for step, name in enumerate(names)}
        holds = _holds(correlation.expression, present)
    else:
        holds = reduce(
            np.logical_and, (OPERATORS[name](measure, limit) for name, limit in correlation.limits.items())
        )
    if correlation.kind == "temporal_ordered":
        holds &= _in_order(steps, starts, ends)

    reported, free = np.zeros(holds.sum(), bool), 0
    for number, (start, end) in enumerate(zip(starts[holds].tolist(), ends[holds].tolist(), strict=True)):
        if start >= free:
            reported[number], free = True, end
    return hits[ends[holds] - 1].with_columns(measure=measure[holds].astype(float), reported=reported)


def _only_grows(correlation: Correlation) -> bool:
    if test := correlation.expression:
        return len(list(leaves(test))) == len(list(leaves(test, negated=False)))
    return correlation.kind in _COUNTS and set(correlation.limits) <= {"gt", "gte"}


def _sliding(clock: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """The first event of each window, and the one after its last."""
    return np.searchsorted(clock, clock - span), np.arange(1, len(clock) + 1)


def _consecutive(clock: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    after, edges = np.searchsorted(clock, clock + span, side="right"), [0]
    while edges[-1] < len(clock):
        edges.append(after[edges[-1]])
    return np.array(edges[:-1]), np.array(edges[1:])


def _measure(
    correlation: Correlation, hits: pl.DataFrame, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    match correlation.kind:
        case "event_count":
            return ends - starts
        case "value_count":
            return _distinct(hits["value"], starts, ends)
        case "temporal" | "temporal_ordered":
            return _distinct(hits["step"], starts, ends)
        case "value_sum":
            return _sums(numbers(hits["value"]).to_numpy(), starts, ends)
    value = pl.col("value")
    summary = (
        value.mean()
        if correlation.kind == "value_avg"
        else value.quantile(correlation.percentile / 100, "linear")
    )
    windows = pl.DataFrame({"window": np.repeat(starts, ends - starts), "value": numbers(hits["value"])})
    return windows.group_by("window", maintain_order=True).agg(summary)["value"].to_numpy()


def _sums(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    total = np.concatenate([[0], np.cumsum(values)])
    return total[ends] - total[starts]


def _distinct(values: pl.Series, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """An event adds one to the windows that hold it but not its value's last occurrence. They are a run."""
    at = np.arange(len(values))
    before = pl.DataFrame({"value": values, "at": at}).select(pl.col("at").shift(fill_value=-1).over("value"))
    first = np.maximum(
        np.searchsorted(starts, before["at"].to_numpy(), "right"), np.searchsorted(ends, at, "right")
    )
    last = np.maximum(first, np.searchsorted(starts, at, "right"))
    bins = len(starts) + 1
    return np.cumsum(np.bincount(first, minlength=bins) - np.bincount(last, minlength=bins))[:-1]


def _in_order(steps: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each window has the rules that occur in it one after the other."""
    reached, ordered = starts, np.ones(len(starts), bool)
    for step in np.unique(steps):
        own = np.append(np.flatnonzero(steps == step), len(steps))
        occurs, following = (own[np.searchsorted(own, since)] for since in (starts, reached))
        ordered &= (occurs >= ends) | (following < ends)
        reached = np.where(following < ends, following, reached)
    return ordered


def _holds(test: Test, present: dict[str, np.ndarray]) -> np.ndarray:
    if test[0] in ("and", "or"):
        return reduce(
            np.logical_and if test[0] == "and" else np.logical_or, (_holds(part, present) for part in test[1])
        )
    return ~_holds(test[1], present) if test[0] == "not" else present[test[1]]
