"""The one scale of all evidence: how clear a pattern is, times the chance that such a pattern is hostile."""

import polars as pl
from polars import col

ALERT = 0.5
MOSTLY = 0.2, 0.6  # where a share starts to count, and where it counts in full


def past(count: pl.Expr, half: float | pl.Expr) -> pl.Expr:
    """0.5 at `half`, and ever nearer to 1 beyond it, so that more still ranks higher."""
    return 1 - 1 / (1 + (count / half) ** 2)


def ramp(value: pl.Expr, ends: tuple[float, float]) -> pl.Expr:
    """From 0 at the first end to 1 at the second."""
    return ((value - ends[0]) / (ends[1] - ends[0])).fill_nan(0).clip(0, 1)


def mostly(part: str, whole: str) -> pl.Expr:
    """How far one column is most of another."""
    return ramp(col(part) / col(whole), MOSTLY)


def factor(condition: str | pl.Expr, times: float | pl.Expr) -> pl.Expr:
    """`times` where the condition holds, and 1 elsewhere."""
    return pl.when(condition).then(times).otherwise(1.0)


def chance(odds: pl.Expr | float) -> pl.Expr | float:
    """Odds as a probability."""
    return 1 - 1 / (1 + odds)
