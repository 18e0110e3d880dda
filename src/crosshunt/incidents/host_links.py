"""What ties processes together: their tree, what one left for another to run, a peer, or a remote call."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property

import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.incidents.links import around, chained, links
from crosshunt.incidents.suspects import Suspects

FEW_PROGRAMS = 3  # a peer that more programs call is the network's: a resolver, a proxy or a popular site
FEW_CLIENTS = 2  # a host that more hosts call on its remote services is a server
ANSWER_TIME = timedelta(seconds=30)  # from a remote call to what it starts, with the clocks' drift
BURST = timedelta(minutes=2)
IDLE_TIME = timedelta(minutes=1)
STANDING_OUT = 1.4  # how many times the weight of the next process makes one the likely caller
ENDING = 40  # characters by which a stored command is known when it runs
PRIVATE = r"^(10\.|172\.(1[6-9]|2\d|3[01])\.|192\.168\.|f[cde])"
WRITES = ["WRITE_PROGRAM"]
STARTS = ["INSTALL_SERVICE", "SCHEDULE_TASK", "SET_AUTOSTART"]


def file_name(program: str) -> pl.Expr:
    """The last part of a path."""
    return col(program).str.extract(r"([^\\/]*)$")


class HostLinks:
    """Grows incidents from their seeds, a step at a time."""

    def __init__(self, suspects: Suspects) -> None:
        self.suspects, self.table = suspects, suspects.table
        self.open = self.table.filter("open")
        self.addresses = suspects.addresses

    def touching(self, reached: pl.Series) -> Iterator[pl.DataFrame]:
        """The links of these nodes."""
        inside = col("a", "b").is_in(reached.implode())
        rows = self.table.filter(col("node").is_in(reached.implode()))
        yield links(rows.filter(self._passes(rows["parent"])), "node", "parent")
        for fixed in self._fixed:
            yield fixed.filter(pl.any_horizontal(inside))
        suspect = rows.filter("open")["node"].implode()
        peers = self._peers.filter(col("node").is_in(suspect).any().over("peer"))
        yield chained(peers, "peer", pl.format("Several of its processes called {}.", "peer"))
        calls = self.calls.filter(pl.any_horizontal(col("caller", "callee").is_in(suspect)))
        why = pl.format("What happened on {} began just as {} called it by {}.", "to", "source", "service")
        yield links(calls.drop_nulls("caller"), "caller", "callee", why)

    @cached_property
    def calls(self) -> pl.DataFrame:
        """Each `callee` that began just as another host called, and the `caller` if one is known."""
        started = col("launched") & col("near") & (col("seed") | ~col("launcher"))
        is_event = col("program").is_null()
        callees = self.open.filter(started | is_event)
        callees = callees.select("first_seen", callee="node", to="machine")
        calls = self._remote_calls()
        pairs = around(calls, callees, "to", ANSWER_TIME)
        direct = col("maker").is_in(self.open.filter(~col("launcher"))["node"].implode()).fill_null(False)
        # Windows makes most such calls for the program, which then has to be told by what ran at the time.
        unnamed = pairs.filter(~direct, ~col("to_server"))
        busy = self.open.filter(~col("launcher"), col("program").is_not_null()).select(
            "near",
            "weight",
            "command_line",
            caller="node",
            source="machine",
            since="first_seen",
            until="last_seen",
        )
        names_it = (
            col("command_line").str.to_lowercase().str.contains(col("to"), literal=True).fill_null(False)
        )
        stands_out = col("weight") >= STANDING_OUT * col("weight").top_k(2).sum() / (1 + STANDING_OUT)
        likeliest = (
            unnamed.select("source", "to", "time")
            .unique()
            .join(busy, on="source")
            .filter(col("time").is_between(col("since") - ANSWER_TIME, col("until") + IDLE_TIME))
            .filter(col("near") | names_it | stands_out.over("source", "to", "time"))
            .sort(names_it, "weight", "caller")
            .unique(["source", "to", "time"], keep="last")
            .select("source", "to", "time", "caller")
        )
        found = [
            pairs.filter(direct).with_columns(caller="maker"),
            unnamed.join(likeliest, on=["source", "to", "time"], how="left"),
        ]
        # Of two callers, the one that made the connection itself is the surer.
        best = pl.concat([frame.with_columns(is_direct=not at) for at, frame in enumerate(found)])
        best = best.sort(
            ~col("is_direct"), (col("time") - col("first_seen")).abs(), "port", "source", "caller"
        )
        service = col("port").replace_strict({port: name for port, (name, _) in ports.REMOTE_CONTROL.items()})
        return best.unique("callee", keep="first", maintain_order=True).with_columns(service=service)

    def _remote_calls(self) -> pl.DataFrame:
        """From `source` to `to`, as either of them logged it. `maker` is the process that connected."""
        connections = self.suspects.connections
        names = self.addresses.select(remote_address="address", other="machine")
        rows = connections.filter(col("port").is_in([*ports.REMOTE_CONTROL, *ports.DIRECTORY]))
        rows = rows.join(names, on="remote_address", how="left").filter(
            col("remote_address").ne_missing(col("local_address")), col("other").ne_missing(col("machine"))
        )
        other = pl.coalesce("other", "remote_address")
        rows = rows.select(
            "time",
            "port",
            source=pl.when("inbound").then(other).otherwise("machine"),
            to=pl.when("inbound").then("machine").otherwise(other),
            maker=pl.when(~col("inbound")).then("node"),
        )
        serves = (col("source").n_unique() > FEW_CLIENTS) | col("port").is_in(ports.DIRECTORY).any()
        rows = rows.with_columns(to_server=serves.over("to"))
        return rows.filter(col("port").is_in(list(ports.REMOTE_CONTROL))).drop_nulls("time")

    def _passes(self, parents: pl.Series) -> pl.Series:
        return self.table["passes"].gather(parents).fill_null(False)

    @cached_property
    def _fixed(self) -> list[pl.DataFrame]:
        """Links that hold whichever end is reached first. A suspect launcher goes with its worst child."""
        tree = self.open.filter(self._passes(self.open["parent"]))
        launchers = self.table.filter("launcher", "seed")["node"].implode()
        worst = self.open.filter("seed", col("parent").is_in(launchers)).sort("weight", "node")
        branches = pl.concat([tree, worst.unique("parent", keep="last")])
        return [links(branches, "node", "parent"), self._left_to_run(), *self._bursts()]

    def _bursts(self) -> Iterator[pl.DataFrame]:
        """Where the log has no tree, time stands in: for events of no process, and for one program's runs."""
        seeds = self.open.filter("seed").drop_nulls(["machine", "first_seen"]).sort("first_seen", "node")
        # A process that was running before the log began seems to start with the log, so it must be brief.
        brief = col("program").is_null() | (col("last_seen") - col("first_seen") <= BURST)
        seeds = seeds.with_columns(
            is_event=col("command_line").is_null() & col("parent_program").is_null() & brief
        )
        why = pl.format("Several of its events on {} came within minutes.", "machine")
        for rows, key, applies in (
            (seeds, ["machine"], col("is_event") | col("is_event").shift()),
            (
                seeds.filter(~col("launched"), col("parent_program").is_not_null()),
                ["machine", "program", "parent_program"],
                pl.lit(True),
            ),
        ):
            follows = (col("first_seen").diff() <= BURST) & applies
            pairs = rows.with_columns(before=col("node").shift().over(key)).filter(follows.over(key))
            yield links(pairs, "before", "node", why)

    @cached_property
    def _peers(self) -> pl.DataFrame:
        """The processes that called each rare `peer` which is not one of the logged hosts."""
        calls = self.suspects.connections.filter(
            ~col("inbound"),
            ~col("remote_address").is_in(self.addresses["address"].implode()),
            ~col("remote_address").str.contains(r"^(127\.|::1$|ff|22[4-9]\.|23\d\.)|\.255$"),
        )
        about = self.table.select("program", "launcher", "open", "near")[calls["node"]]
        calls = calls.select("node", "port", peer="remote_address").hstack(about)
        common = (
            (file_name("program").str.to_lowercase().n_unique() > FEW_PROGRAMS)
            | (col("launcher") | col("port").is_in([*ports.HOUSEKEEPING, *ports.DIRECTORY])).any()
            | (2 * col("node").filter("open").n_unique() < col("node").n_unique())
        )
        # A private address may be the attacker's, but is more often a server that few hosts need.
        is_telling = pl.when(col("peer").str.contains(PRIVATE)).then("near").otherwise("open")
        is_telling &= ~col("port").is_in(list(ports.REMOTE_CONTROL)) | ~col("peer").str.contains(PRIVATE)
        return calls.filter(~common.over("peer"), is_telling).unique(["node", "peer"])

    def _left_to_run(self) -> pl.DataFrame:
        """One process wrote a program, or stored a command in a service, task or key, and another ran it."""
        acts = self.suspects.target.acts.with_columns(kind=col("name").str.extract(r"^(\S+)"))
        acts = acts.filter(col("kind").is_in(WRITES + STARTS))
        acts = acts.hstack(self.table.select("node", "machine", "open", "launcher")[acts["process"]])
        left = pl.when(col("kind").is_in(WRITES)).then(_ending("object")).otherwise(_ending("detail"))
        acts = acts.filter("open", ~col("launcher")).select("machine", "kind", maker="node", left=left)
        runs = self.open.filter(~col("launcher"), col("machine").is_in(acts["machine"].implode()))
        runs = pl.concat(
            runs.select("machine", "node", "program", left=_ending(column))
            for column in ("program", "command_line")
        )
        # The first maker stands for all, so that repeats add links one by one and not in pairs.
        pairs = pl.concat(
            [
                runs.join(acts.unique(["machine", "left"], keep="first"), on=["machine", "left"]),
                runs.unique(["machine", "left"], keep="first").join(acts, on=["machine", "left"]),
            ]
        ).filter(col("maker") != col("node"))
        how = pl.when(col("kind").is_in(WRITES)).then(pl.lit("written")).otherwise(pl.lit("set to start"))
        return links(pairs, "maker", "node", pl.format("{} was {}, and ran.", file_name("program"), how))


def _ending(text: str) -> pl.Expr:
    """The end of a path or command, in which the spelling of its first folder no longer shows."""
    plain = col(text).str.tail(4 * ENDING).str.to_lowercase()
    plain = plain.str.replace(r'^"?([a-z]:\\windows|%+(systemroot|windir)%+|\\systemroot)', "")
    return plain.str.replace_all(r"\W", "").str.tail(ENDING).replace("", None)
