"""Matches as evidence: by a rule's level, and by how rarely it fires in this target."""

import numpy as np
import polars as pl

from crosshunt.records.behaviours import Behaviours

LEVEL_WEIGHTS = {"informational": 0.05, "low": 0.2, "medium": 0.5, "high": 1.0, "critical": 1.5}
FURTHER_RULES = 0.5  # rules overlap, so each further one counts this share of the one before it
ROUTINE_LOSS = 0.8  # of the weight of a rule that fires on every host on every day


def weighed_matches(target: Behaviours) -> pl.DataFrame:
    """`target.matches` with the `behaviour` and the `weight` of each.

    A rule's rarity is measured in *occasions*: hours on a host. An attack fires a rule on one or two, however
    many processes it starts. A routine fires it on many, and a fleet's routine on most hosts on most days.
    """
    processes = target.processes
    host = pl.col("host") if "host" in processes.columns else pl.lit("")
    hour = pl.col("first_seen").dt.truncate("1h") if "first_seen" in processes.columns else pl.lit(None)
    owners = processes.select(
        "behaviour",
        occasion=pl.struct(host=host, hour=hour).hash(),
        host=host.hash(),
        day=hour.cast(pl.Date),
    )
    matches = target.matches.hstack(owners[target.matches["process"]])

    def rarity(column: str, total: int) -> pl.Expr:
        return 1 - pl.col(column).n_unique().over("rule_id").log() / np.log(total + 1)

    def spread(column: str) -> pl.Expr:
        return (pl.col(column).n_unique().over("rule_id") - 1) / max(owners[column].n_unique() - 1, 1)

    rare = (rarity("occasion", owners["occasion"].n_unique()) * rarity("process", len(processes))).sqrt()
    rare *= 1 - ROUTINE_LOSS * spread("host") * spread("day")
    return matches.with_columns(
        weight=pl.col("level").replace_strict(LEVEL_WEIGHTS, return_dtype=pl.Float64) * rare
    )


def rule_signal(target: Behaviours, builtin: bool | None = None) -> np.ndarray:
    """(behaviours,) from 0 to 3. One match of a high rule that fires nowhere else gives 1.

    `builtin` keeps crosshunt's own rules alone if true, and the user's alone if false.
    """
    signal = np.zeros(len(target))
    if target.matches.is_empty():
        return signal
    matches = weighed_matches(target)
    if builtin is not None:
        matches = matches.filter(builtin=builtin)
    rules = matches.unique(["behaviour", "rule_id"]).sort("weight", descending=True)
    place = pl.int_range(pl.len()).over("behaviour")
    shares = rules.select(pl.col("weight") * FURTHER_RULES**place).to_series()
    np.add.at(signal, rules["behaviour"].to_numpy(), shares.to_numpy())
    return signal
