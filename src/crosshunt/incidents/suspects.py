"""Which of a target's processes start an incident, and which may only be drawn into one."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from crosshunt.incidents.incident import TIME
from crosshunt.readers.hostlogs.loose import MACHINE
from crosshunt.records.behaviours import Behaviours

# In a short log everything is rare and so scores higher. The threshold follows the median, within limits.
ABOVE_MEDIAN, THRESHOLDS = 1.8, (3.0, 4.0)
NEAR, FAR = 0.75, 1.75  # how far below it a process may be that a loose tie, or a close one, draws in
SELDOM = 10  # hours on a host
BUSY_HOURS = 5  # a process that starts others in so many hours is a service or a desktop program
ODDS_SCALE = 0.75  # of the score, for each step of the log odds
HEAVIEST = 7.0
_TEXTS = ("host", "user", "program", "command_line", "parent_id", "parent_program")
_COLUMNS = pl.Schema(dict.fromkeys(_TEXTS, pl.String) | {"first_seen": TIME, "last_seen": TIME})


@dataclass
class Suspects:
    """A target's processes, as the joining of incidents sees them."""

    target: Behaviours
    evidence: pl.DataFrame
    table: pl.DataFrame
    """A row a process, whose number is its `node`. A `seed` starts an incident. `near` and `open` ones may be
    drawn in. A `launcher` serves everyone. One that `passes` joins its children, by their `parent`."""
    connections: pl.DataFrame
    """The target's, by `node`, with the `machine` that logged each."""

    @classmethod
    def of(
        cls, target: Behaviours, evidence: pl.DataFrame, reported: np.ndarray | bool = False
    ) -> "Suspects":
        """Behaviours that an earlier hunt `reported` stay seeds until a verdict clears them."""
        missing = (pl.lit(None, kind).alias(name) for name, kind in _COLUMNS.items())
        table = target.processes.with_columns(
            column for column in missing if column.meta.output_name() not in target.processes
        ).select("process_id", "behaviour", *_COLUMNS, node=pl.int_range(pl.len()), machine=MACHINE)
        table = table.hstack(_standing(evidence, reported, _flagged(target))[target.row_of])
        parents = table.select(parent_id="process_id", parent="node").unique("parent_id", keep="first")
        table = table.join(parents, on="parent_id", how="left", maintain_order="left")
        hours = table.group_by("parent").agg(hours=col("first_seen").dt.truncate("1h").n_unique())
        busy = col("node").is_in(hours.filter(col("hours") >= BUSY_HOURS)["parent"].drop_nulls().implode())
        table = table.with_columns(
            launcher=is_launcher(table["program"]), launched=is_launcher(table["parent_program"])
        )
        # A launcher inherits the suspicion of what it starts, which says nothing against the launcher.
        table = table.with_columns(seed=col("seed") & (~col("launcher") | col("by_itself")))
        table = table.with_columns(passes=~col("launcher") & ~col("cleared") & (~busy | col("seed")))
        connections = target.connections.rename({"process": "node"}).cast({"node": pl.Int64})
        connections = connections.hstack(table.select("machine")[connections["node"]])
        return cls(target, evidence, table, connections)

    @property
    def addresses(self) -> pl.DataFrame:
        """The `machine` and `host` of each `address` that one host alone gives as its own."""
        own = self.connections.filter(col("local_address") != col("remote_address"))
        own = own.select("machine", address="local_address", host=self.table["host"].gather(own["node"]))
        own = own.unique(["machine", "address"], keep="first", maintain_order=True)
        group = col("address").str.contains(r"^(22[4-9]|23\d)\.|\.255$|^ff")
        return own.filter(col("address").is_unique(), ~group)


def is_launcher(programs: pl.Series) -> pl.Series:
    """Which of these paths are in `launchers.toml`."""
    distinct = programs.drop_nulls().unique()
    return programs.is_in(distinct.filter(distinct.str.contains(_launchers())).implode()).fill_null(False)


@cache
def _launchers() -> str:
    known = tomllib.loads(Path(__file__).with_name("launchers.toml").read_text(encoding="utf-8"))
    return "(?i)" + "|".join(f"(?:{pattern})" for pattern in known["patterns"])


def _flagged(target: Behaviours) -> np.ndarray:
    """(behaviours,) those that match a critical rule of the user's, or a high one that seldom fires."""
    given = target.matches.filter(~col("builtin"), col("level").is_in(["critical", "high"]))
    if given.is_empty():
        return np.zeros(len(target), bool)
    given = given.with_columns(occasion=target.occasions[given["process"].to_numpy()])
    given = given.filter(
        (col("level") == "critical") | (col("occasion").n_unique().over("rule_id") <= SELDOM)
    )
    return np.bincount(target.row_of[given["process"].to_numpy()], minlength=len(target)) > 0


def _standing(evidence: pl.DataFrame, reported: np.ndarray | bool, flagged: np.ndarray) -> pl.DataFrame:
    """A row a behaviour. One is `measured` if it is a seed whatever the user's verdicts and lists say."""
    usual = (col("score") - col("feedback") - col("memory") - col("intel")).median()
    above = col("score") - (usual + ABOVE_MEDIAN).clip(*THRESHOLDS)
    rows = evidence.with_columns(reported=reported, flagged=flagged).select(
        above=pl.when(col("reported") | col("flagged")).then(above.clip(0)).otherwise(above),
        inherited=col("lineage") + col("offspring"),
        stands=col("flagged") | col("reported") & (above < 0),
        measured=col("reported") | (above >= col("feedback") + col("intel")),
        cleared=col("verdict").eq_missing("benign"),
        confirmed=col("verdict").eq_missing("attack"),
    )
    above, judged = col("above"), ~col("cleared")
    seed = judged & (above >= 0) | col("confirmed")
    return rows.select(
        "cleared",
        "confirmed",
        seed=seed,
        measured=seed & col("measured"),
        by_itself=(above >= col("inherited")) | col("confirmed") | col("stands"),
        near=judged & (above >= -NEAR) | seed,
        open=judged & (above >= -FAR) | seed,
        weight=pl.when("confirmed").then(HEAVIEST).otherwise(_weight(above)),
        interest=_weight(above - col("inherited")).clip(col("stands").cast(pl.Float64)),
    )


def _weight(above: pl.Expr) -> pl.Expr:
    """In bits, how unlikely it is to be harmless: 1 at the threshold, as for a flow alert."""
    return (1 + (above / ODDS_SCALE).exp()).log(2).clip(0, HEAVIEST)
