"""Labels of processes. They travel apart from what the processes did."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from crosshunt.records.behaviours import Behaviours, id_key

SCHEMA = {"process_id": pl.String, "behaviour_id": pl.String, "attack": pl.Boolean}
"""A row a label, later ones overruling earlier ones. Either id may be null."""

ATTACK, BENIGN, WITHDRAWN = "attack", "benign", "withdrawn"
ALERT_PREFIX = "flow:"  # of an alert's id
VERDICTS: dict[str, Any] = {
    "process_id": pl.String,
    "verdict": pl.String,
    "behaviour_id": pl.String,  # or an alert's id
    "description": pl.String,
    "judged_at": pl.Datetime("us", "UTC"),  # null in a row that was typed, or that 0.2.0 wrote
}
"""A hunter's verdicts, as they are exported and stored."""


def as_attacks(process_ids: Iterable[str] = ()) -> pl.DataFrame:
    """Labels that call these processes attacks."""
    return pl.DataFrame([(name, None, True) for name in process_ids], schema=SCHEMA, orient="row")


def attack_ids(labels: pl.DataFrame) -> pl.Series:
    """The distinct processes whose last label is attack."""
    named = labels.drop_nulls("process_id").with_columns(id_key(pl.col("process_id")))
    return named.unique("process_id", keep="last", maintain_order=True).filter("attack")["process_id"]


def count_attacks(behaviours: Behaviours, labels: pl.DataFrame) -> np.ndarray:
    """(behaviours,) how many processes of each are attacks. All are, if a label names the behaviour."""
    whole = (
        labels.drop_nulls("behaviour_id").unique("behaviour_id", keep="last").filter("attack")["behaviour_id"]
    )
    counts = behaviours.count_among(attack_ids(labels))
    if whole.is_empty():
        return counts
    return np.where(behaviours.behaviour_ids.is_in(whole.implode()).to_numpy(), behaviours.counts, counts)
