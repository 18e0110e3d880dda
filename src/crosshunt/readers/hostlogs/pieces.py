"""From a stream of events to processes, in memory that grows with the processes alone.

Each batch shrinks to *pieces*: what it says about one process. Pieces that carry the log's own id merge by
that id. Those with only a pid merge at the end, by time, because the system reuses pids.
Texts repeat from process to process, so they are held as numbers until the end.
"""

from dataclasses import dataclass

import polars as pl

from crosshunt.readers.hostlogs.views import Programs, attributes_of

_PARENT = ["parent_id", "parent_pid", "parent_program", "parent_command_line"]
_IDENTITY = [
    "host",
    "user",
    "process_id",
    "pid",
    "program",
    "command_line",
    "original_name",
    "integrity",
    "hashes",
    *_PARENT,
    "parent_name",
]
_SEEN = ["first_seen", "last_seen", "first_place", "last_place", "born"]
_LEAST = ["at", "place", "first_seen", "first_place", "born"]
_MOST = ["named", "starts", "ended", "weight", "last_seen", "last_place"]
_WHO = ["host", "pid"]
_RUN = ["key", "program", "command_line"]
_REPEATING = pl.selectors.string() - pl.selectors.by_name("process_id", "parent_id", require_all=False)
_LARGEST_LAG = 5_000_000  # microseconds between two channels' reports of one start
_HEARSAY = -(1 << 61)  # the `weight` of what is said about a process, below anything that it did itself


@dataclass
class Followed:
    """The processes that acted."""

    rows: pl.DataFrame
    """`linked` marks those of whose parent more is known than their own records say."""
    attributes: pl.DataFrame
    owners: pl.DataFrame
    """The `key` of each piece that had only a pid, and that of its process (`owner`)."""


class Pieces:
    """Follows processes through batches of events, which may come in any order."""

    def __init__(self, rows_before_merging: int) -> None:
        self._texts = pl.Categorical(pl.Categories.random())
        self._programs = Programs(self._texts)
        self._pieces: list[pl.DataFrame] = []
        self._attributes: list[pl.DataFrame] = []
        self._merged_rows = rows_before_merging

    @staticmethod
    def keyed(events: pl.DataFrame) -> pl.DataFrame:
        """The events of one piece share a `key`."""
        rows = _as_pieces(events)
        if len(by_pid := rows.filter(~pl.col("named"))):
            by_pid = by_pid.with_columns(key=pl.struct("place", "pid").hash())
            if not by_pid["starts"].all():  # or else there is nothing to gain before the end
                by_pid = by_pid.with_columns(key=_lives(by_pid))
            rows = pl.concat([rows.filter("named"), by_pid])
        return rows

    def add(self, rows: pl.DataFrame) -> None:
        """Take in what `keyed` gave."""
        own_hashes = pl.when(pl.col("object").is_null()).then("hashes")  # and not those of a file acted on
        pieces = self.coded(rows.with_columns(own_hashes).select("key", *_IDENTITY, *_LEAST, *_MOST))
        # Polars' strings point into the buffer of their whole batch. Appending nothing copies them out of it.
        self._pieces.append(_merge(pieces).with_columns(pl.col(pl.String) + ""))
        runs = self._programs.named("exec", pieces.select(_RUN).filter(pieces["starts"]))
        self._attributes.append(pl.concat([self.coded(attributes_of(rows)), runs], how="diagonal"))
        if sum(map(len, self._pieces + self._attributes)) > 4 * self._merged_rows:
            self._pieces = [_merge(pl.concat(self._pieces))]
            self._attributes = [_firsts(pl.concat(self._attributes))]
            self._merged_rows = max(self._merged_rows, len(self._pieces[0]) + len(self._attributes[0]))

    def coded(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With numbers in place of the texts that repeat."""
        return frame.with_columns(_REPEATING.cast(self._texts))

    def finish(self) -> Followed:
        """Merge the pieces, and link each process to its parent. It hands over all that it holds."""
        pieces, self._pieces = _merge(pl.concat(self._pieces)), []
        links, parents = _parents(pieces)
        pieces = pl.concat([pieces, parents], how="diagonal")
        own, self._attributes = pl.concat(self._attributes), []
        renamed = _reconcile(pieces)
        if len(renamed):
            parent = pl.col("parent").replace(renamed["key"], renamed["life"])
            # A parent's bare pid, once it has led to that parent, adds nothing to it.
            spent = pl.col("key").is_in(renamed.filter("is_bare")["key"].implode())
            renamed = renamed.filter(~pl.col("is_bare"))
            key = pl.col("key").replace(renamed["key"], renamed["life"])
            echo = pl.col("key").is_in(renamed.filter("echo")["key"].implode())
            pieces = pieces.filter(~spent).with_columns(
                pl.when(~echo).then(pl.col(_SEEN)).name.keep(),
                key,
                weight=pl.when(echo).then(_HEARSAY).otherwise("weight"),
            )
            links, own = links.with_columns(key, parent), own.with_columns(key)
            if len(renamed):
                links = links.sort("weight", "place", descending=[True, False]).unique("key", keep="first")
        pieces = _merge(pieces)
        pieces = _with_ids(pieces)
        processes = _with_parents(
            pieces, links.select("key", "parent").filter(pl.col("key") != pl.col("parent"))
        )
        del pieces

        unstarted = processes.select(_RUN).join(own.filter(view="exec").select("key"), on="key", how="anti")
        forks = processes.select(key=pl.col("parent").filter("starts").unique())
        by_parent = processes.select("key", program="parent_program", command_line="parent_command_line")
        is_act = pl.col("view") == "act"
        pairs = [
            *(own.filter(~is_act), _firsts(own.filter(is_act))),
            self.coded(forks.with_columns(view=pl.lit("event"), name=pl.lit("EVENT_FORK"))),
            *(self._programs.named("exec", unstarted), self._programs.named("parent", by_parent)),
        ]
        # Each row points to the one copy of its text, where a cast would make a copy for each.
        texts = self._texts.categories.to_series()
        coded = processes.select(pl.selectors.categorical()).columns
        processes = processes.with_columns(
            pl.lit(texts).gather(pl.col(name).to_physical()).alias(name) for name in coded
        )
        return Followed(processes, pl.concat(pairs, how="diagonal"), renamed.select("key", owner="life"))


def _firsts(attributes: pl.DataFrame) -> pl.DataFrame:
    return attributes.unique(["key", "view", "name"], keep="first")


def _named_key() -> tuple[pl.Expr, pl.Expr]:
    """Whether the log's own id tells the process from all others on its host, and a key from that id."""
    own = pl.col("process_id")
    plain = own.str.strip_chars("{}").str.to_lowercase()
    return own.is_not_null() & own.ne_missing(pl.col("pid").cast(pl.String)), _key_of(plain)


def _key_of(own: pl.Expr) -> pl.Expr:
    return pl.struct(pl.col("host").cast(pl.String), own).hash()


def _as_pieces(events: pl.DataFrame) -> pl.DataFrame:
    named, key = _named_key()
    acted, at = pl.col("event").is_not_null(), pl.col("time").to_physical().fill_null(0)
    seen, place = pl.when(acted).then("time"), pl.when(acted).then("place")
    # A start that names no parent may be a later `exec` of a process that was already running.
    created = pl.col("starts") & pl.any_horizontal(pl.col("channel", *_PARENT).is_not_null())
    return events.with_columns(
        named=named,
        key=key,
        at=at,
        ended=pl.when(pl.col("event") == "EVENT_EXIT").then(at),
        # Where rows disagree, the latest start decides, or else the earliest event.
        weight=pl.when("starts").then(at + 1).when(acted).then(-at).otherwise(_HEARSAY),
        **dict(zip(_SEEN, (seen, seen, place, place, pl.when(created).then(seen)), strict=True)),
    )


def _merge(pieces: pl.DataFrame) -> pl.DataFrame:
    """One piece for each `key`."""
    if (repeated := pieces["key"].is_duplicated()).any():
        columns = {column.name for column in pieces if column.count()}
        merged = (
            pieces.select(columns)
            .filter(repeated)
            .sort("weight", "place", descending=[True, False], maintain_order=True)
            .group_by("key")
            .agg(
                pl.col(columns.intersection(_IDENTITY)).first(ignore_nulls=True),
                pl.col(columns.intersection(_LEAST)).min(),
                pl.col(columns.intersection(_MOST)).max(),
            )
        )
        pieces = pl.concat([pieces.filter(~repeated), merged], how="diagonal")
    if "born" not in pieces.columns:
        return pieces
    # Sysmon dates network events by a clock that drifts, so they may seem to come before the start.
    born = pl.col("born")
    return pieces.with_columns(
        first_seen=born.fill_null(pl.col("first_seen")), at=pl.coalesce(born.to_physical(), "at")
    )


def _lives(pieces: pl.DataFrame) -> pl.Series:
    """For each piece, the key of the first piece of the same use of a pid.

    A new use begins with a start, after an exit, or where the program changes.
    """
    at, program = pl.col("at"), pl.col("program")
    pieces = pieces.with_row_index("row").select(
        *("row", "key", "at", "place", "starts", "named", "ended"),
        who=pl.struct(_WHO).hash(),
        launch=pl.when("starts").then(pl.struct("at", "program", "command_line").hash()),
        program=pl.when(program.is_not_null()).then(_lowered("program").hash()),
    )
    lives = pieces["key"].clone()
    pieces = pieces.filter(pl.col("who").is_duplicated()).sort("who", "at", "place", "starts")

    def latest(column: pl.Expr) -> pl.Expr:
        """The last value in an earlier piece of the same pid."""
        owner = pl.when(column.is_not_null()).then("who").shift().forward_fill()
        return pl.when(owner == pl.col("who")).then(column.shift().forward_fill())

    pieces = pieces.with_columns(exited=pl.when(at > latest(pl.col("ended"))).then(latest(pl.col("ended"))))
    begins = pl.any_horizontal(
        pl.col("who").ne_missing(pl.col("who").shift()),
        pl.col("named"),
        pl.col("starts") & pl.col("launch").ne_missing(latest(pl.col("launch"))),  # not a repeated record
        pl.col("exited").is_not_null() & pl.col("exited").ne_missing(latest(pl.col("exited"))),
        program != latest(program),
    )
    return lives.scatter(pieces["row"], pieces.select(pl.when(begins).then("key").forward_fill()).to_series())


def _lowered(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.to_lowercase()


def _parents(pieces: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `parent` of each `key`, and as pieces, what their children say of those parents."""
    named, key = _named_key()
    said = pieces.select(
        *("host", "at", "place", "weight"),
        **dict(zip(("process_id", "pid", "program", "command_line"), _PARENT, strict=True)),
        child="key",
    ).filter(pl.col("process_id").is_not_null() | (pl.col("pid") > 0))
    said = said.with_columns(named=named, key=pl.when(named).then(key).otherwise(pl.col("child").hash(1)))
    parents = said.drop("child").with_columns(starts=False, weight=pl.lit(_HEARSAY - 1, pl.Int64))
    return said.select("weight", "place", key="child", parent="key"), _merge(parents)


def _reconcile(pieces: pl.DataFrame) -> pl.DataFrame:
    """For the `key` of each piece with only a pid, the key of its process (`life`).

    An `echo` is a second report of a process that has its own id, as when Sysmon and the Security channel
    both log a start. Exports often shift one channel's clock by hours, so an echo is known by its content.
    A piece `is_bare` if it is only the pid that a child gave for its parent.
    """
    pieces = pieces.select("key", *_WHO, "program", "command_line", *_LEAST, *_MOST)
    if (by_pid := pieces.filter(~pl.col("named"))).is_empty():
        return by_pid.select("key", life="key", echo="named")
    named = _with_lost_pids(_merge(pieces.filter("named")), by_pid).drop_nulls("pid")
    same = [*_WHO, "lowered"]
    lowered = _lowered("program").alias("lowered")
    typed, original = (
        pl.col(name).cast(pl.String).str.strip_chars() for name in ("command_line", "original")
    )
    originals = named.drop_nulls("first_place").select(
        *_WHO, lowered, "at", life="key", original="command_line"
    )
    echoes = (
        by_pid.join(originals, on=_WHO, how="semi")
        .with_columns(lowered)
        .sort("at")
        .join_asof(originals.sort("at"), on="at", by=same, strategy="nearest", check_sortedness=False)
        .drop_nulls("life")
        .filter((typed == original).fill_null(True))
    )
    is_bare = pl.all_horizontal(pl.col("weight") < _HEARSAY, pl.col("program", "command_line").is_null())
    rest = pl.concat([by_pid.join(echoes, on="key", how="anti"), named])
    lives = rest.select("key", life=_lives(rest), echo=False, is_bare=is_bare).filter(
        ~rest["named"], pl.col("key") != pl.col("life")
    )
    return pl.concat([echoes.select("key", "life", echo=True, is_bare=False), lives])


def _with_lost_pids(named: pl.DataFrame, by_pid: pl.DataFrame) -> pl.DataFrame:
    """Some shippers drop Sysmon's pid. The same command's start in another channel, just then, gives it."""
    launch = pl.struct("host", _lowered("program"), pl.col("command_line").cast(pl.String).str.strip_chars())
    lost, told = (
        pieces.filter("starts", pl.col("command_line").is_not_null()).with_columns(launch=launch.hash())
        for pieces in (named.filter(pl.col("pid").is_null()), by_pid)
    )
    if lost.is_empty():
        return named
    # Starts of one command in a burst are paired in their order.
    both = pl.concat([lost.with_columns(lost=True), told.with_columns(lost=False)]).sort(
        "launch", "at", "place"
    )
    both = both.with_columns(burst=(pl.col("at").diff().abs() > _LARGEST_LAG).fill_null(True).cum_sum())
    both = both.with_columns(turn=pl.int_range(pl.len()).over("launch", "burst", "lost"))
    pairs = both.filter("lost").join(both.filter(~pl.col("lost")), on=["launch", "burst", "turn"])
    found = pl.col("key").replace_strict(
        pairs["key"], pairs["pid_right"], default=None, return_dtype=pl.Int64
    )
    return named.with_columns(pid=pl.coalesce("pid", found))


def _with_ids(processes: pl.DataFrame) -> pl.DataFrame:
    """The log's own id where no other process has it, or else one made of host, pid and time."""
    own, acted = pl.col("process_id"), pl.col("first_place").is_not_null()
    started = pl.when(pl.col("at") > 0, acted | pl.col("starts")).then(
        pl.col("at").cast(pl.Datetime("us")).dt.strftime("%Y%m%dT%H%M%S%.3f")
    )
    made = pl.concat_str(
        pl.col("host").cast(pl.String),
        pl.coalesce(own, "pid"),
        pl.when(~pl.col("named")).then(started),
        separator=":",
        ignore_nulls=True,
    )
    alone = pl.when(acted).then(own.str.to_lowercase().hash()).is_unique() | (~acted & pl.col("named"))
    processes = processes.sort("place", "at", "pid", "process_id")
    if len(others := processes.select(own.is_null() | ~alone).to_series().arg_true()):
        ids = processes.select(set(made.meta.root_names()))[others].select(made).to_series()
        processes = processes.with_columns(processes["process_id"].scatter(others, ids))
    if processes["process_id"].hash().n_unique() == len(processes):
        return processes
    repeat = pl.col("place").cum_count().over("process_id")
    return processes.with_columns(
        process_id=pl.when(repeat > 1).then(pl.format("{}#{}", own, repeat)).otherwise(own)
    )


def _with_parents(processes: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """The processes that acted. What a child says of its parent goes before what the parent's records say."""
    keys = processes.select("key").with_row_index("row")
    links = links.join(keys.rename({"key": "parent"}), on="parent")
    links = keys.select("key").join(links, on="key", how="left", maintain_order="left")
    its_id, program, command = processes.select("process_id", "program", "command_line")[links["row"]]
    return processes.with_columns(
        links["parent"],
        parent_id=its_id,
        linked=(pl.col("parent_program").is_null() & program.is_not_null())
        | (pl.col("parent_command_line").is_null() & command.is_not_null()),
        parent_program=pl.coalesce("parent_program", program, "parent_name"),
        parent_command_line=pl.coalesce("parent_command_line", command),
    ).drop_nulls("first_place")
