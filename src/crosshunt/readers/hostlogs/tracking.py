"""From batches of host events to behaviours: each event goes to its process, and past the rules."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from crosshunt.errors import NothingLogged
from crosshunt.readers.hostlogs import channels
from crosshunt.readers.hostlogs.connections import Connections
from crosshunt.readers.hostlogs.loose import MACHINE, LooseEvents
from crosshunt.readers.hostlogs.pieces import Pieces
from crosshunt.readers.text.columns import first_few
from crosshunt.readers.text.times import Period
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.host_events import NATIVE, RECORD_BITS, SCHEMA, conform

SMALLEST_BATCH = 30_000  # each batch costs some time whatever its size, so small ones wait for others
KINDS_NAMED = 6
_ROWS_BEFORE_MERGING = 50_000
_NO_SCRIPT = {"script": pl.lit(None, pl.UInt64), "is_joined": pl.lit(None, pl.Boolean)}
_SEEN = pl.selectors.by_name(*SCHEMA, *_NO_SCRIPT, "key") | pl.selectors.starts_with(NATIVE)


class Watcher(Protocol):
    """What sees the events while logs are read. `rules.scan.Scan` is one, and explains the calls."""

    @property
    def native(self) -> Collection[str]: ...

    def see(self, events: pl.DataFrame) -> np.ndarray: ...

    def see_in_time(self, events: pl.DataFrame) -> None: ...

    def see_parents(self, starts: pl.DataFrame, owners: pl.DataFrame) -> None: ...

    def conclude(self) -> pl.Series: ...

    def finish(
        self, owners: pl.DataFrame, files: Mapping[int, str], skipped: pl.DataFrame
    ) -> pl.DataFrame: ...


class Tracker:
    """Takes in the events of a set of logs, in any order."""

    def __init__(self, period: Period, watcher: Watcher | None = None) -> None:
        self.period, self.watcher = period, watcher
        self.native = frozenset(channels.native_fields()).union(watcher.native if watcher else ())
        """The records' own fields that batches should have, as `native.FIELD`."""
        self.events = self.outside = 0
        self._waiting: list[pl.DataFrame] = []
        self._scripts = channels.Scripts()
        self._pieces, self._loose = Pieces(8 * _ROWS_BEFORE_MERGING), LooseEvents(_ROWS_BEFORE_MERGING)
        self._connections = Connections(_ROWS_BEFORE_MERGING)
        self._has_processes = False
        self._aside = ThreadPoolExecutor(1)
        self._seeing: Future[None] | None = None

    def add(self, events: pl.DataFrame) -> None:
        """Take in a batch of `host_events.SCHEMA`."""
        self._waiting.append(events)
        if sum(map(len, self._waiting)) >= SMALLEST_BATCH:
            self._take_waiting()

    def finish(self, path: Path, files: Mapping[int, str], notices: Sequence[str]) -> Behaviours:
        """What was read from `path`. `files` names each file by its number in `place`."""
        self._take_waiting()
        for unfinished in self._scripts.rest():
            self._take_loose(unfinished)
        notices = list(notices)
        if self.outside:
            notices.append(f"Skipped {self.outside:,} of {self.events:,} events as outside since and until.")

        followed = self._pieces.finish() if self._has_processes else None
        self._wait()
        if followed and self.watcher:
            starts = followed.rows.filter("starts", "linked").with_columns(
                time="first_seen", place="first_place"
            )
            starts = conform(starts).with_columns(starts["key"], **_NO_SCRIPT, event=pl.lit("EVENT_EXECUTE"))
            self.watcher.see_parents(starts, followed.owners)
        matched = self.watcher.conclude() if self.watcher else pl.Series(dtype=pl.UInt64)
        placed = self._loose.place(followed.rows if followed else None, matched) if self._loose else None
        parts = [part for part in (followed, placed) if part]
        if not any(len(part.rows) for part in parts):
            raise NothingLogged(" ".join([f"{path}: no event of any process was found.", *notices]))

        rows = pl.concat([part.rows for part in parts], how="diagonal")
        numbered = rows.select("key", "process_id").with_row_index("process")
        pairs = pl.concat([self._pieces.coded(part.attributes) for part in parts], how="diagonal")
        pairs = pairs.join(numbered.drop("process_id"), on="key").drop("key")
        skipped = self._loose.skipped()
        notices += _skip_notices(skipped, rows)
        behaviours = Behaviours.from_pairs(_described(rows, files), pairs, notices)
        if followed:
            behaviours.connections = self._connections.finish(followed.owners, numbered)
        if not self.watcher:
            return behaviours
        owners = pl.concat([*(part.owners for part in parts), rows.select("key", owner="key")]).unique(
            "key", keep="first"
        )
        owners = owners.join(numbered, left_on="owner", right_on="key")
        return replace(behaviours, matches=self.watcher.finish(owners, files, skipped))

    def _take_waiting(self) -> None:
        if not self._waiting:
            return
        events, self._waiting = pl.concat(self._waiting, how="diagonal"), []
        # A column of nulls costs as much to carry as a full one.
        empty = [column.name for column in events if column.name.startswith(NATIVE) and not column.count()]
        events = channels.with_true_channels(events.drop(empty)).with_columns(**_NO_SCRIPT).rechunk()
        acted, loose = (
            events["event"].is_not_null(),
            events["event"].is_null() & events["channel"].is_not_null(),
        )
        counted = acted | (loose & events["event_id"].is_not_null())
        self.events += int(counted.sum())
        inside = (
            self.period.holds(events["time"]).fill_null(False)
            if self.period
            else pl.repeat(True, len(events), eager=True)
        )
        self.outside += int((counted & ~inside).sum())

        if len(records := events.filter(loose & inside)):
            self._take_loose(self._scripts.joined(records))
        # A start outside the period still says which program a process runs.
        own = events.with_columns(event=pl.when(inside).then("event")).filter(
            ~loose & (inside | events["starts"] | ~acted)
        )
        if len(own):
            rows = self._pieces.keyed(own)
            if self.watcher:  # the rules look at a batch while its processes are followed
                self._wait()
                self._seeing = self._aside.submit(
                    self.watcher.see_in_time, rows.select(_SEEN).drop_nulls("event")
                )
            self._pieces.add(rows.select(~pl.selectors.starts_with(NATIVE)))
            self._connections.add(rows)
            self._has_processes |= rows["event"].count() > 0

    def _wait(self) -> None:
        if self._seeing:
            self._seeing.result()

    def _take_loose(self, records: pl.DataFrame) -> None:
        if len(records):
            events = self._loose.keyed(channels.interpret(records))
            self._wait()
            matched = self.watcher.see(events) if self.watcher else np.zeros(len(events), bool)
            self._loose.add(events, pl.Series(matched))


def _skip_notices(skipped: pl.DataFrame, rows: pl.DataFrame) -> list[str]:
    if skipped.is_empty():
        return []
    kinds = skipped.group_by("channel", "event_id").agg(pl.col("skipped").sum())
    kinds = kinds.sort("skipped", "channel", "event_id", descending=[True, False, False])
    named = [f"{count:,} of {channel} {number}" for channel, number, count in kinds.head(KINDS_NAMED).rows()]
    if len(kinds) > KINDS_NAMED:
        named.append(f"{kinds['skipped'][KINDS_NAMED:].sum():,} of other kinds")
    notices = [
        f"Skipped Windows events that are not read without a rule, and matched none: {', '.join(named)}."
    ]
    ranked = rows.select("host").unique().select(MACHINE).to_series()
    if silent := sorted(set(skipped.filter(~MACHINE.is_in(ranked.implode()))["host"])):
        notices.append(
            f"Nothing is ranked from these hosts, since all their events were skipped: {first_few(silent)}."
        )
    return notices


def _described(processes: pl.DataFrame, files: Mapping[int, str]) -> pl.DataFrame:
    def file(place: str) -> pl.Expr:
        return (pl.col(place) // (1 << RECORD_BITS)).replace_strict(files, return_dtype=pl.String)

    lacking = (name for name in SCHEMA if name not in processes.columns)
    return processes.with_columns(pl.lit(None, SCHEMA[name]).alias(name) for name in lacking).select(
        *("process_id", "host", "user", "pid", "first_seen", "last_seen", "program", "command_line"),
        *("parent_id", "parent_program", "parent_command_line"),
        file=file("first_place"),
        first_record=pl.col("first_place") % (1 << RECORD_BITS),
        last_file=file("last_place"),
        last_record=pl.col("last_place") % (1 << RECORD_BITS),
        original_name="original_name",
        integrity="integrity",
        hashes="hashes",
    )
