"""When a host calls, and how long it stays."""

import numpy as np
import polars as pl
from polars import col

from crosshunt.records.flows import State

BURST_SECONDS = 1.0  # flows that follow each other so closely are one call
LONGEST_BURST = 60
RESUME_SECONDS = 120  # a record that starts so soon after the last one from its port continues that session
HEADER_BYTES, MESSAGE_BYTES = 66, 200  # a record with less beyond its headers is a keep-alive, not a call


def cut_sessions(rows: pl.DataFrame) -> pl.DataFrame:
    """Order flows by `channel` and time. Mark each `call`, and say how long its `session` has lasted.

    An exporter cuts a long connection into records at fixed times. Such a record is a call only if it
    follows a silence and carries a message, as a poll inside one connection does.
    """
    seconds, duration = col("seconds"), col("duration")
    same_port = (col("channel").diff() == 0) & (col("src_port") == col("src_port").shift())
    gap = seconds.diff() - duration.shift()
    midstream = col("state") == State.MIDSTREAM
    resumed = (same_port & (midstream | (gap < RESUME_SECONDS))).fill_null(False)
    payload = col("bytes_out") + col("bytes_in") - HEADER_BYTES * (col("packets_out") + col("packets_in"))
    spoke = ~midstream | (payload >= MESSAGE_BYTES) | (col("packets_out") == 0)
    start = pl.when(~col("resumed")).then(seconds).forward_fill()
    # Two sorts of one number each are several times faster than one sort by two columns.
    by_time = np.argsort(rows["time"].to_physical().to_numpy(), kind="stable")
    places = np.sort(rows["channel"].to_numpy()[by_time].astype(np.int64) << 32 | np.arange(len(rows)))
    return (
        rows[by_time[places & 0xFFFFFFFF]]
        .lazy()
        .with_columns(seconds=col("time").dt.epoch("us") / 1e6)
        .with_columns(resumed=resumed, call=spoke & (~same_port | (gap > duration.shift())).fill_null(True))
        .with_columns(session=seconds + duration - start, inner=col("resumed") & midstream)
        .collect()
    )


def distinct_calls(calls: pl.DataFrame) -> pl.DataFrame:
    """Of calls in order of `channel` and `seconds`: the first of each burst, and all of an endless one."""
    first = (col("channel").diff() != 0).fill_null(True) | (col("seconds").diff() > BURST_SECONDS)
    start = pl.when(first).then("seconds").forward_fill()
    # A request that opened its connection is there twice, and the second time as `inner`.
    return calls.filter(first | ((col("seconds") - start > LONGEST_BURST) & ~col("inner")))


def rhythms(calls: pl.DataFrame) -> pl.DataFrame:
    """For each channel that repeats: its `calls`, their usual `pause`, and how even pauses and sizes are.

    Sizes that the log does not give have no evenness.
    """

    def evenness(values: pl.Expr) -> pl.Expr:
        return (values.quantile(0.2, "linear") / values.quantile(0.8, "linear")).fill_nan(None)

    return (
        calls.lazy()
        .with_columns(pause=col("seconds").diff())
        .filter(col("channel").diff() == 0)
        .group_by("channel")
        .agg(
            calls=pl.len() + 1,
            pause=col("pause").median(),
            even_pauses=evenness(col("pause")),
            even_sizes=evenness(col("bytes_out")),
            inner_calls=col("inner").mean(),
        )
        .collect()
    )
