"""Shots and measures for flows. A unit is a source address, window, destination port and protocol."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from crosshunt.errors import UserError
from crosshunt.kernels.keys import number_groups
from crosshunt.metrics.classification import binary_scores
from crosshunt.partitions.runner import Runner
from crosshunt.readers.flows.spilt import SpiltFlows, SpiltLabels
from crosshunt.records.flows import TCP, UNLABELLED, Flows
from crosshunt.sketches.windows import WINDOW_SECONDS

_ALIKE = ("capture", "label", "alert", "tcp", "score")


def window_numbers(flows: Flows, window_seconds: int = WINDOW_SECONDS) -> np.ndarray:
    """Each flow's source address and window, numbered from 0. This is the paper's sample."""
    window = flows.table["time"].cast(pa.int64()).to_numpy() // (window_seconds * 1_000_000)
    return number_groups(flows.capture_numbers(), *flows.addresses("src_ip").T, window)


def units_of(flows: Flows, window_seconds: int = WINDOW_SECONDS) -> np.ndarray:
    """Each flow's unit, numbered from 0."""
    service = (flows.table[name].to_numpy() for name in ("dst_port", "protocol"))
    return number_groups(window_numbers(flows, window_seconds), *service)


def draw_shots(
    flows: Flows,
    labels: pl.DataFrame,
    shots: int,
    seed: int = 0,
    window_seconds: int = WINDOW_SECONDS,
    preset: Literal["default", "paper"] = "default",
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split labels into those of `shots` random labelled units, and truth, the rest.

    Under the paper's preset a shot is a whole window.
    """
    drawn = np.zeros(len(flows), bool)
    if shots:
        noun, groups_of = {"default": ("units", units_of), "paper": ("windows", window_numbers)}[preset]
        groups = groups_of(flows, window_seconds)
        labelled = np.unique(groups[(labels["label"] != UNLABELLED).to_numpy()])
        if shots > len(labelled):
            raise UserError(
                f"shots={shots}, but the target has {len(labelled):,} labelled {noun} to draw from."
            )
        drawn = np.isin(groups, np.random.default_rng(seed).choice(labelled, shots, replace=False))
    return only(labels, drawn), only(labels, ~drawn)


def only(labels: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """The same labels, with all other rows unlabelled."""
    kept = pl.when(pl.Series(rows))
    return labels.select(
        kept.then("label").otherwise(UNLABELLED).cast(pl.Int8), kept.then("threat").otherwise(pl.lit(""))
    )


def measure(
    flows: Flows, flow_scores: pl.DataFrame, truth: pl.DataFrame, window_seconds: int = WINDOW_SECONDS
) -> dict[str, Any]:
    """Measures over labelled flows that were not trained on, or nothing if there are none.

    One flood can hold most flows, so the same are given over `units`, over `windows` as in the paper, for
    the rule "TCP is malicious" (`tcp_rule`), and for each of the `captures`.
    """
    return measure_tallies([tally(flows, flow_scores, truth, window_seconds)], flows.captures)


def tally(flows: Flows, flow_scores: pl.DataFrame, truth: pl.DataFrame, window_seconds: int) -> pl.DataFrame:
    """The `count` of flows, units and windows (`over`) that are alike. Different hosts' tallies add up."""
    known = (truth["label"] != UNLABELLED) & ~flow_scores["trained_on"]
    if not known.any():
        return pl.DataFrame()
    rows = flow_scores.select(
        "score",
        "alert",
        truth["label"],
        tcp=flows.table["protocol"].to_numpy() == TCP,
        units=units_of(flows, window_seconds),
        windows=window_numbers(flows, window_seconds),
        capture=flows.capture_numbers(),
    ).filter(known)
    levels = {"flows": rows} | {by: rows.group_by(by).agg(col(_ALIKE).max()) for by in ("units", "windows")}
    return pl.concat(
        one.group_by(_ALIKE).agg(count=pl.len().cast(pl.Int64)).with_columns(over=pl.lit(over))
        for over, one in levels.items()
    )


def measure_tallies(tallies: Iterable[pl.DataFrame], names: list[str]) -> dict[str, Any]:
    """What `measure` gives, from tallies. `names` are the captures'."""
    total = pl.DataFrame()
    for one in filter(len, tallies):
        total = pl.concat([one, total], how="diagonal").group_by("over", *_ALIKE).agg(col("count").sum())
    if total.is_empty():
        return {}
    rows, units, windows = (total.filter(over=over) for over in ("flows", "units", "windows"))

    def scores(part: pl.DataFrame) -> dict[str, float]:
        return binary_scores(part["label"], part["alert"], part["score"], part["count"])

    def macro_f1(part: pl.DataFrame, by: str) -> float:
        return binary_scores(part["label"], part[by], weight=part["count"])["macro_f1"]

    captures = {}
    for (number,), part in rows.sort("capture").group_by("capture", maintain_order=True):
        attack, count = part["label"] == 1, part["count"]
        both = attack.any() and not attack.all()
        captures[names[number]] = {
            "attack_flows": count.filter(attack).sum(),
            "attack_flows_found": count.filter(part["alert"] & attack).sum(),
            "benign_flows": count.filter(~attack).sum(),
            "false_alerts": count.filter(part["alert"] & ~attack).sum(),
            "macro_f1": macro_f1(part, "alert") if both else None,
            "tcp_rule_macro_f1": macro_f1(part, "tcp") if both else None,
        }
    return {
        **scores(rows),
        "flows": rows["count"].sum(),
        "units": {**scores(units), "units": units["count"].sum()},
        "windows": {**scores(windows), "windows": windows["count"].sum()},
        "tcp_rule": {"macro_f1": macro_f1(rows, "tcp"), "macro_f1_over_units": macro_f1(units, "tcp")},
        "captures": captures,
    }


def measure_partitions(
    flows: SpiltFlows,
    truth: SpiltLabels,
    scores: Callable[[range], pl.DataFrame],
    partitions: Sequence[range],
    window_seconds: int,
    runner: Runner,
) -> dict[str, Any]:
    """The same, a partition at a time. `scores` gives those of the flows that start in one, by `row`."""
    work = partial(_tally_partition, flows, truth, scores, window_seconds)
    return measure_tallies(
        runner.map_sized(work, partitions, flows.sizes(partitions)),
        sorted({one.capture for one in flows.files}),
    )


def _tally_partition(
    spilt: SpiltFlows,
    truth: SpiltLabels,
    scores: Callable[[range], pl.DataFrame],
    seconds: int,
    partition: range,
) -> pl.DataFrame:
    known = truth.of(spilt, partition).join(scores(partition), on="row").sort("row")
    flows = replace(spilt, names=[]).part(partition)
    flows = flows.take(np.searchsorted(flows.table["row"].to_numpy(), known["row"].to_numpy()))
    return tally(flows, known, known, seconds)
