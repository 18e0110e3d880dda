"""A contact among its host's others. These columns double a contact's size, so they are never stored."""

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.kernels.keys import are_first, group_totals, number_groups
from crosshunt.sketches.windows import FEATURES

WINDOW_FEATURES = [f"window_{name}" for name in FEATURES]


def host_vectors(windows: pl.DataFrame, known: pl.DataFrame, captures: list[str]) -> pl.DataFrame:
    """The `WINDOW_FEATURES` of each `host`, a row of `known`, in each `window`."""
    hosts = known.select(
        col("capture").replace_strict(dict(enumerate(captures)), return_dtype=pl.String),
        host="address",
        row=pl.int_range(pl.len(), dtype=pl.Int32),
    )
    return windows.join(hosts, on=["capture", "host"]).select(
        col(FEATURES).cast(pl.Float32).name.prefix("window_"),
        host="row",
        window=col("window_start").dt.epoch("s"),
    )


def in_context(table: pl.DataFrame, vectors: pl.DataFrame) -> pl.DataFrame:
    """Add what the same series, two hosts and service do over the whole capture, and the host's vector."""
    table = table.with_columns(unit=number_groups(table["service"], table["window"]))
    numbers = {name: table[name].to_numpy() for name in ("series", "pair", "service", "unit", "host")}

    def total(values: np.ndarray | str, group: str) -> np.ndarray:
        weights = table[values].to_numpy() if isinstance(values, str) else values
        return group_totals(numbers[group], weights)

    names = ("openings", "failed", "probes", "duration")
    table = table.with_columns(**{f"series_{name}": total(name, "series") for name in names})
    probing = (2 * col("series_probes") > col("series_openings")) & ~col("to_group")
    marks = table.select(
        probing=probing,
        port_probe=probing & (col("port") > 0) & (col("tcp") | (col("port") < ports.EPHEMERAL)),
        host_probe=probing & ~col("housekeeping"),
    )
    probes, port_probes, host_probes = (mark.to_numpy() for mark in marks)
    every, new_series, new_pair = (
        np.ones(len(table), bool),
        *map(are_first, (numbers["series"], numbers["pair"])),
    )
    table = table.with_columns(
        marks["probing"],
        series_windows=total(every, "series"),
        pair_ports=total(new_series, "pair"),
        pair_probed_ports=total(new_series & port_probes, "pair"),
        service_peers=total(new_series, "service"),
        service_probed_peers=total(new_series & probes, "service"),
        unit_peers=total(every, "unit"),
        unit_probed_peers=total(probes, "unit"),
        host_peers=total(new_pair, "host"),
        host_probed_peers=total(new_pair & host_probes, "host"),
    )
    # Vectors are numbered first, so a higher number is a window in which the host started no flow.
    rows = number_groups(*(np.concatenate([vectors[key], table[key]]) for key in ("host", "window")))
    padded = pl.concat([vectors, vectors.clear(1).fill_null(0)], rechunk=True).select(WINDOW_FEATURES)
    return table.hstack(padded[np.minimum(rows[len(vectors) :], len(vectors))])
