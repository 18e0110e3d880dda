"""Shots and measures for flows. A unit is a source address, window, destination port and protocol."""

from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from crosshunt.errors import UserError
from crosshunt.kernels.keys import number_groups
from crosshunt.metrics.classification import binary_scores
from crosshunt.records.flows import TCP, UNLABELLED, Flows
from crosshunt.sketches.windows import WINDOW_SECONDS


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
    known = (truth["label"] != UNLABELLED) & ~flow_scores["trained_on"]
    if not known.any():
        return {}
    rows = flow_scores.select(
        "score",
        "alert",
        truth["label"],
        tcp=flows.table["protocol"].to_numpy() == TCP,
        unit=units_of(flows, window_seconds),
        window=window_numbers(flows, window_seconds),
        capture=flows.capture_numbers(),
    ).filter(known)
    units, windows = (
        rows.group_by(by).agg(col("score", "alert", "label", "tcp").max()) for by in ("unit", "window")
    )
    captures = {}
    for (number,), part in rows.sort("capture").group_by("capture", maintain_order=True):
        attack = part["label"] == 1
        both = attack.any() and not attack.all()
        captures[flows.captures[number]] = {
            "attack_flows": attack.sum(),
            "attack_flows_found": (part["alert"] & attack).sum(),
            "benign_flows": (~attack).sum(),
            "false_alerts": (part["alert"] & ~attack).sum(),
            "macro_f1": binary_scores(attack, part["alert"])["macro_f1"] if both else None,
            "tcp_rule_macro_f1": binary_scores(attack, part["tcp"])["macro_f1"] if both else None,
        }
    return {
        **binary_scores(rows["label"], rows["alert"], rows["score"]),
        "flows": len(rows),
        "units": {**binary_scores(units["label"], units["alert"], units["score"]), "units": len(units)},
        "windows": {
            **binary_scores(windows["label"], windows["alert"], windows["score"]),
            "windows": len(windows),
        },
        "tcp_rule": {
            "macro_f1": binary_scores(rows["label"], rows["tcp"])["macro_f1"],
            "macro_f1_over_units": binary_scores(units["label"], units["tcp"])["macro_f1"],
        },
        "captures": captures,
    }
