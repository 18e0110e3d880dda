"""Events that no process reported as its own, such as a service's installation or a logon.

One goes to the process whose pid it names. Otherwise it gets a row among the processes, which stands for its
host, its user and the thing done on one day, or for the unseen process with that pid.
"""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from crosshunt.readers.hostlogs.views import attributes_of
from crosshunt.records.host_events import SCHEMA, conform

LOGGED = "EVENT_LOGGED"
"""The kind of an event of which nothing is known but its channel and id."""
LATENESS = timedelta(seconds=2)  # by which channels on one clock may disagree
LARGEST_SHIFT = timedelta(hours=14)  # by which an export's time zone may move one channel against another
MACHINE = pl.col("host").str.replace(r"^([^.]*[^.\d][^.]*)\..*", "$1")
"""Channels name one host with and without its domain."""
_ABOUT = ["host", "user", "pid", "program", "channel", "event_id", "subject"]
_KIND = ["host", "channel", "event_id"]
_SPANS = [pl.col("first_seen", "first_place").min(), pl.col("last_seen", "last_place").max()]


@dataclass
class Placed:
    """Where the loose events went."""

    rows: pl.DataFrame
    """Those that stand for themselves, in the columns of processes."""
    attributes: pl.DataFrame
    owners: pl.DataFrame
    """The `key` of each event, and that of its process or row (`owner`)."""


class LooseEvents:
    """Gathers them, in memory that grows with the distinct things done."""

    def __init__(self, rows_before_merging: int) -> None:
        self._pieces: list[pl.DataFrame] = []
        self._attributes: list[pl.DataFrame] = []
        self._unread: list[pl.DataFrame] = []
        self._merged_rows = rows_before_merging

    @staticmethod
    def keyed(events: pl.DataFrame) -> pl.DataFrame:
        """Repeats share a `key`. A pid may pass to another process, so with one they must come soon."""
        time = pl.col("time")
        period = (
            pl.when(pl.col("pid").is_null()).then(time.dt.truncate("1d")).otherwise(time.dt.truncate("1s"))
        )
        return events.with_columns(key=pl.struct(*_ABOUT, "event", "object", "detail", period).hash())

    def add(self, events: pl.DataFrame, matched: pl.Series) -> None:
        """Keep the events that were read or that `matched` a rule, and count the others."""
        read = events["event"].is_not_null()
        spans = events.select(
            "key", *_ABOUT, first_seen="time", last_seen="time", first_place="place", last_place="place"
        )
        self._pieces.append(_merged(spans.filter(read | matched)))
        if len(acts := events.filter(read & (events["script"].is_null() | events["is_joined"]))):
            self._attributes.append(attributes_of(acts).filter(view="act"))
        counted = spans.with_columns(skipped=~(read | matched)).drop_nulls("event_id")
        self._unread = [_counted(pl.concat([*self._unread, _counted(counted)]))]
        if sum(map(len, self._pieces + self._attributes)) > 2 * self._merged_rows:
            self._pieces = [_merged(pl.concat(self._pieces))]
            self._attributes = [self._acts().unique(["key", "name"], keep="first")]
            self._merged_rows = max(self._merged_rows, len(self._pieces[0]) + len(self._attributes[0]))

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def skipped(self) -> pl.DataFrame:
        """How many events of each host, channel and id were neither read nor matched."""
        if not self._unread:
            return pl.DataFrame(schema={name: SCHEMA[name] for name in _KIND} | {"skipped": pl.Int64})
        return self._unread[0].filter(pl.col("skipped") > 0).select(*_KIND, "skipped")

    def place(self, processes: pl.DataFrame | None, matched: pl.Series) -> Placed:
        """`matched` holds the keys with a match. Where there is nothing else, any event gets a row."""
        acts = self._acts()
        names = acts.group_by("key").agg(thing=pl.col("name").sort().str.join("\n"))
        pieces = _merged(pl.concat(self._pieces)).join(names, on="key", how="left")
        pieces = pieces.filter(pl.col("thing").is_not_null() | pl.col("key").is_in(matched.implode()))
        if processes is None and pieces.is_empty():
            every = self._unread[0].with_columns(key=pl.struct(_KIND).hash())
            pieces = pl.concat([pieces, every.drop("skipped")], how="diagonal")
        pieces = (
            pieces.with_columns(owner=pl.lit(None, pl.UInt64))
            if processes is None
            else _owned(pieces, processes)
        )

        day, has_act = pl.col("first_seen").dt.date(), pl.col("thing").is_not_null()
        unseen = pl.col("pid").is_not_null() & has_act.any().over("host", "pid", day)
        thing = pl.coalesce(
            "thing", pl.concat_str("channel", "event_id", "subject", separator=" ", ignore_nulls=True)
        )
        by_pid = pl.when(unseen).then(pl.struct("host", "pid", day).hash())
        own_key = by_pid.otherwise(pl.struct("host", pl.col("user").str.to_lowercase(), day, thing).hash())
        alone = pieces.filter(pl.col("owner").is_null()).with_columns(owner=own_key)
        owners = pl.concat([pieces.drop_nulls("owner"), alone]).select("key", "owner")

        rows = _merged(alone.with_columns(key="owner").sort("first_place")).sort("first_place", "key")
        acts = acts.join(owners, on="key").with_columns(key="owner").drop("owner")
        bare = rows.join(acts, on="key", how="anti")
        logged = pl.concat_str(
            pl.col("channel").str.strip_prefix("microsoft-windows-"),
            "event_id",
            separator=" ",
            ignore_nulls=True,
        )
        events = conform(bare.select(event=pl.lit(LOGGED), object=logged, detail="subject")).with_columns(
            bare["key"]
        )
        attributes = pl.concat([acts, attributes_of(events).filter(view="act")], how="diagonal")
        return Placed(_with_ids(rows), attributes, owners)

    def _acts(self) -> pl.DataFrame:
        none = pl.DataFrame(schema={"key": pl.UInt64, "view": pl.String, "name": pl.String})
        return pl.concat([none, *self._attributes], how="diagonal")


def _merged(pieces: pl.DataFrame) -> pl.DataFrame:
    # Polars' strings point into the buffer of their whole batch. Appending nothing copies them out of it.
    return pieces.group_by("key").agg(pl.col(_ABOUT).first(), *_SPANS).with_columns(pl.col(pl.String) + "")


def _counted(events: pl.DataFrame) -> pl.DataFrame:
    counts = events.group_by(_KIND).agg(pl.col("skipped").cast(pl.Int64).sum(), *_SPANS)
    return counts.with_columns(pl.col(pl.String) + "")


def _owned(pieces: pl.DataFrame, processes: pl.DataFrame) -> pl.DataFrame:
    """Add `owner`: the process that held the pid then, or that did so by a shifted clock."""
    file = pl.col("program").str.to_lowercase().str.extract(r"([^\\/]*)$")
    who = ["machine", "pid"]
    processes = processes.with_columns(machine=MACHINE)
    holders = processes.drop_nulls([*who, "first_seen"]).select(
        *who,
        holder="key",
        since=pl.col("first_seen") - LATENESS,
        until=pl.col("ended").cast(processes.schema["first_seen"]) + LATENESS,
        its_file=file,
        sole=pl.len().over(who) == 1,
    )
    asking = (
        pieces.with_columns(machine=MACHINE)
        .drop_nulls([*who, "first_seen"])
        .select("key", *who, "first_seen", file=file)
        .sort("first_seen")
    )
    time, agrees = pl.col("first_seen"), pl.col("file") == pl.col("its_file")
    alive = (pl.col("since") <= time) & (time <= pl.col("until")).fill_null(True) & agrees.fill_null(True)
    shifted = agrees.fill_null(pl.col("sole")) & ((time - pl.col("since")).abs() <= LARGEST_SHIFT)
    before, after = (
        asking.join_asof(
            holders.sort("since"),
            left_on="first_seen",
            right_on="since",
            by=who,
            strategy=way,
            check_sortedness=False,
        )
        for way in ("backward", "forward")
    )
    # A program that is named tells apart two that held one pid within a moment, as after an `exec`.
    named = asking.drop_nulls("file").join_asof(
        holders.with_columns(file="its_file").sort("since"),
        left_on="first_seen",
        right_on="since",
        by=[*who, "file"],
        check_sortedness=False,
    )
    found = [
        frame.select("key", owner="holder")
        for frame in (
            before.filter(alive),
            named.filter(alive),
            before.filter(shifted),
            after.filter(shifted),
        )
    ]
    return pieces.join(pl.concat(found).unique("key", keep="first"), on="key", how="left")


def _with_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """The host, the first event's id and its time."""
    started = pl.col("first_seen").dt.strftime("%Y%m%dT%H%M%S%.3f")
    number = "event" + pl.col("event_id").cast(pl.String).fill_null("")
    made = pl.concat_str("host", number, started, separator=":", ignore_nulls=True)
    repeat = pl.int_range(1, pl.len() + 1).over(made)
    return rows.with_columns(
        process_id=pl.when(repeat > 1).then(pl.format("{}#{}", made, repeat)).otherwise(made)
    )
