"""What hunts remember from run to run: what is usual, and which incidents they have reported.

All of it is sets and extremes, never counts. So adding the same logs again changes nothing, and two runs can
add theirs in either order.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from filelock import FileLock
from polars import col

from crosshunt.bundle import load_bundle, save_bundle
from crosshunt.errors import UserError
from crosshunt.incidents.incident import TIME, Incidents
from crosshunt.incidents.verdicts import NEVER_REUSED
from crosshunt.records.behaviours import Behaviours, id_key

if TYPE_CHECKING:
    pass

FORMAT = 1
RETENTION_DAYS = 90
SETTLING = timedelta(days=3)  # until memory is so long, everything is new and so nothing is
NEW_FOR = timedelta(days=7)
USUAL_FROM = 4  # days on a host, after which a thing is wholly usual. No more are kept.
NEW_LIFT, NEW_PEER_LIFT, USUAL_DISCOUNT = 0.5, 0.25, 1.0  # in the units of the host score

# `noted` is when a run last met the row, by this machine's clock. Other times are the logs' own.
SIGHTINGS = pl.Schema({"thing": pl.UInt64, "host": pl.String, "first_seen": TIME, "noted": TIME})
MARKS = pl.Schema(
    {"mark": pl.String, "incident_id": pl.String, "first_seen": TIME, "last_seen": TIME, "noted": TIME}
)
REPORTED, SUSPECTED = "reported:", "suspected:"
"""How the marks start of a finding that stays a seed, and of a habit that never becomes usual."""


@dataclass
class Memory:
    """One data folder's memory, or what one run adds to it."""

    sightings: pl.DataFrame = field(default_factory=SIGHTINGS.to_frame)
    """The first days and hosts on which each habit, peer and domain of the host logs was seen."""
    marks: pl.DataFrame = field(default_factory=MARKS.to_frame)
    """What each reported incident is known by."""
    channels: pl.DataFrame | None = None
    """The flows' history, as `detectors.flows.history` makes it, and `noted`."""
    days: int = RETENTION_DAYS

    def joined(self, later: Memory, now: datetime) -> Memory:
        """Both, less what no run has met within `later.days`."""
        fresh = col("noted") > now - timedelta(days=later.days)

        def both(name: str) -> pl.DataFrame | None:
            old, new = getattr(self, name), getattr(later, name)
            parts = [] if old is None else [old]
            parts += [] if new is None else [new.with_columns(noted=pl.lit(now, TIME))]
            return pl.concat(parts, how="diagonal_relaxed") if parts else None

        sightings, marks, channels = map(both, ("sightings", "marks", "channels"))
        assert sightings is not None and marks is not None
        sightings = _earliest(sightings.with_columns(col("noted").max().over("thing")).filter(fresh))
        marks = marks.group_by("mark").agg(
            col("incident_id").last(), col("first_seen").min(), col("last_seen", "noted").max()
        )
        if channels is not None:
            channels = _merged_channels(channels).filter(fresh)
        return Memory(sightings, marks.filter(fresh).sort("mark"), channels, later.days)

    def within(self, days: int) -> Memory:
        """What a run with this retention may use."""
        return self.joined(Memory(days=days), datetime.now(UTC))

    def of_hunt(
        self, incidents: Incidents, target: Behaviours | None, channels: pl.DataFrame | None
    ) -> Memory:
        """What a hunt that began with this memory adds to it. `channels` is the history of its flows."""
        added = Memory(marks=incidents.marks, days=self.days)
        if self.days and target:
            added.sightings = _sightings(target)
        added.channels = channels if self.days else None
        return added

    def history_before(self, start: datetime) -> pl.DataFrame | None:
        """What the flow detector should know of the weeks before flows that begin then."""
        if self.channels is None:
            return None
        recent = col("last_seen") > start - timedelta(days=self.days)
        return self.channels.filter(col("first_seen") < start, recent).drop("noted")

    def marks_around(self, start: datetime | None, end: datetime | None) -> pl.DataFrame:
        """Logs from another year are most likely of another network, whose addresses mean other hosts."""
        if start is None or end is None:
            return self.marks
        reach = timedelta(days=self.days)
        near = (col("last_seen") > start - reach) & (col("first_seen") < end + reach)
        return self.marks.filter(near.fill_null(True))

    @property
    def reported_ids(self) -> pl.Series:
        """Of the behaviours, processes and alerts that started an incident in an earlier hunt."""
        marks = self.marks["mark"]
        return marks.filter(marks.str.starts_with(REPORTED)).str.slice(len(REPORTED))

    def reported(self, target: Behaviours) -> np.ndarray:
        """(behaviours,) those that were, or that have a process that was."""
        if (marks := self.reported_ids).is_empty():
            return np.zeros(len(target), bool)
        running = process_marks(target.processes["process_id"]).is_in(marks.implode()).fill_null(False)
        having = np.bincount(target.row_of, running.to_numpy(), len(target)) > 0
        return having | target.behaviour_ids.is_in(marks.implode()).to_numpy()

    def evidence(self, target: Behaviours) -> np.ndarray:
        """(behaviours,) the part `memory` of the score. Only what precedes the target's logs counts."""
        start = target.processes.get_column("first_seen", default=pl.Series(dtype=TIME)).min()
        if not isinstance(start, datetime):
            return np.zeros(len(target))
        noted_hosts = self.sightings["host"].is_in(target.processes["host"].unique().implode())
        earlier = self.sightings.filter(col("first_seen") < start)
        since = self.sightings.filter(noted_hosts)["first_seen"].min()
        if not isinstance(since, datetime) or since >= start:
            return np.zeros(len(target))
        known = earlier.group_by("thing").agg(col("first_seen").min(), days=pl.len())
        first = col("first_seen").fill_null(start)
        things = _things(target).join(known, on="thing", how="left")
        things = things.with_columns(new=(first >= since + SETTLING) & (start - first < NEW_FOR))
        rows = (
            things.group_by("behaviour")
            .agg(
                lift=(col("new") * pl.when("is_habit").then(NEW_LIFT).otherwise(NEW_PEER_LIFT)).max(),
                usual=col("days").fill_null(0).min() / USUAL_FROM,
            )
            .sort("behaviour")
        )
        marks = self.marks.filter(col("first_seen") < start)["mark"]
        lift, suspected = rows["lift"].to_numpy(), habit_marks(target).is_in(marks.implode())
        return np.where((lift > 0) | suspected.to_numpy(), lift, -USUAL_DISCOUNT * rows["usual"].to_numpy())


def _sightings(target: Behaviours) -> pl.DataFrame:
    if "first_seen" not in target.processes.columns:
        return SIGHTINGS.to_frame()
    seen = target.processes.select("host", "first_seen", thing=col("behaviour").cast(pl.UInt64))
    days = _earliest(seen.drop_nulls("first_seen").with_columns(noted=pl.lit(None, TIME)))
    return _earliest(days.rename({"thing": "behaviour"}).join(_things(target), on="behaviour"))


def habit_marks(target: Behaviours) -> pl.Series:
    """(behaviours,) the mark that each one's habit gets in an incident."""
    return SUSPECTED + pl.Series(_habits(target)).cast(pl.String)


def process_marks(ids: pl.Series) -> pl.Series:
    """Null for an id that may be another process's tomorrow."""
    key = id_key(pl.lit(ids))
    return pl.select(pl.when(key.str.contains(NEVER_REUSED)).then("process:" + key)).to_series()


def _habits(target: Behaviours) -> np.ndarray:
    """A behaviour's command, parent and notable acts. Its other events differ from one run to the next."""
    return target.patterns("exec") + target.patterns("parent") + target.patterns("act")


def _things(target: Behaviours) -> pl.DataFrame:
    """Each `behaviour` with the key of its habit, and of each of its peers, ports and domains."""
    columns = target.columns_of("netflow")
    cells = target.matrix[:, columns].tocoo()
    rows = np.concatenate([np.arange(len(target)), cells.row]).astype(np.uint64)
    things = np.concatenate([_habits(target), target.attribute_keys[columns][cells.col]])
    return pl.DataFrame({"behaviour": rows, "thing": things, "is_habit": np.arange(len(rows)) < len(target)})


def _earliest(sightings: pl.DataFrame) -> pl.DataFrame:
    days = sightings.group_by("thing", "host", day=col("first_seen").dt.date()).agg(
        col("first_seen").min(), col("noted").max()
    )
    days = days.select(*SIGHTINGS).sort("thing", "first_seen", "host")
    return days.filter(pl.int_range(pl.len()).over("thing") < USUAL_FROM)


def _merged_channels(rows: pl.DataFrame) -> pl.DataFrame:
    from crosshunt.detectors.flows.history import KEY, merged

    noted = rows.group_by(KEY).agg(col("noted").max())
    return merged(rows.drop("noted")).join(noted, on=KEY, maintain_order="left")


class MemoryFile:
    """Memory on disk. It is replaced whole, so a reader or a killed run never leaves half of it."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._lock, self._draft = (path.with_name(f".{path.name}.{end}") for end in ("lock", "unfinished"))

    def read(self) -> Memory:
        """An empty one if there is no file."""
        if not self.path.exists():
            return Memory()
        try:
            stored = load_bundle(self.path)
            if stored["memory_format"] <= FORMAT:
                return Memory(**stored["memory"])
        except (UserError, KeyError, TypeError) as error:
            raise UserError(
                f"{self.path}: not a hunt's memory, or damaged. Move it away, and the next hunt starts anew."
            ) from error
        raise UserError(
            f"{self.path}: a later crosshunt wrote this memory. Upgrade, or use another data folder."
        )

    def add(self, memory: Memory) -> None:
        """Merge with what is there now, which another run may have written since this one began."""
        try:
            with FileLock(self._lock, mode=0o666):
                whole = self.read().joined(memory, datetime.now(UTC))
                self._draft.unlink(missing_ok=True)
                self._draft.touch(0o660)
                save_bundle({"memory_format": FORMAT, "memory": vars(whole)}, self._draft)
                with self._draft.open("r+b") as file:
                    os.fsync(file)
                self._draft.replace(self.path)
        except OSError as error:
            raise UserError(f"{self.path}: {error.strerror or error}. The earlier memory is kept.") from error
