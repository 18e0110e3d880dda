"""Labels of processes. They travel apart from what the processes did."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from crosshunt.records.behaviours import Behaviours, id_key

SCHEMA = {"process_id": pl.String, "behaviour_id": pl.String, "attack": pl.Boolean}
"""A row a label, later ones overruling earlier ones. Either id may be null."""
# An id that ends in a GUID or a time. A pid, or a record's number in a file, is another process tomorrow.
_NEVER_REUSED = r"[^:#]{12,}$"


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


def attach(labels: pl.DataFrame, target: Behaviours) -> pl.DataFrame:
    """Fill in the `behaviour_id` of each label that names only a process, if the target has the process.

    A process judged an attack also taints what it has gone on to do, unless that has a label of its own.
    A cleared one clears nothing new.
    """
    key = id_key(pl.col("process_id"))
    named = target.processes.filter(target.is_among(labels["process_id"].drop_nulls()))
    named = named.select(key=key, now=target.behaviour_ids.gather(named["behaviour"])).unique("key")
    rows = labels.with_columns(key=key).join(named, on="key", how="left", maintain_order="left")
    rows = rows.filter(pl.struct("key", "behaviour_id").is_last_distinct())
    stated = rows.with_columns(behaviour_id=pl.coalesce("behaviour_id", "now"))
    judged = stated["behaviour_id"].drop_nulls().implode()
    grown = rows.filter("attack", pl.col("key").str.contains(_NEVER_REUSED), ~pl.col("now").is_in(judged))
    grown = grown.with_columns(behaviour_id="now")
    return pl.concat([stated, grown]).select(labels.columns)


def settle(labels: pl.DataFrame) -> pl.DataFrame:
    """A row a behaviour, from attached labels. Where its processes' verdicts differ, attack wins."""
    known = labels.drop_nulls("behaviour_id")
    return known.sort("attack", maintain_order=True).unique("behaviour_id", keep="last", maintain_order=True)
