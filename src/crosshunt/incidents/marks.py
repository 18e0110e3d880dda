"""Marks: what a finding is known by, in any hunt. They give an incident its id and its status.

A finding is linked to the others, and to the remembered incident, that `keep` a mark with which it `joins`.
An incident has changed if one of its findings has a mark that is `news` and that memory lacks.
"""

from collections.abc import Iterator

import polars as pl
from polars import col

from crosshunt.incidents.memory import REPORTED, habit_marks, process_marks
from crosshunt.incidents.suspects import Suspects
from crosshunt.incidents.traffic import INCUBATION, LATERAL, PAUSE

COLUMNS = pl.Schema(
    {"node": pl.Int64, "mark": pl.String} | dict.fromkeys(("keep", "joins", "news"), pl.Boolean)
)


def of_processes(suspects: Suspects, members: pl.DataFrame, remembered: pl.Series) -> Iterator[pl.DataFrame]:
    """`members` are rows of `suspects.table`."""
    target, rows = suspects.target, members["behaviour"]
    command = pl.Series(target.patterns("exec") + target.patterns("parent")).gather(rows)
    members = members.with_columns(
        behaviour_id=target.behaviour_ids.gather(rows),
        habit=habit_marks(target).gather(rows),
        own=process_marks(members["process_id"]),
        parents=process_marks(members["parent_id"]),
        place=col("machine").fill_null(""),
        itself=~col("launcher") & col("near"),
    ).with_columns(
        # Without its command, a process is too like any other of its program.
        deed=pl.when(col("command_line").is_null()).then("behaviour_id").otherwise(command.cast(pl.String))
    )
    is_known = col("own").is_in(remembered.implode()).fill_null(False)
    yield _marks(
        members, pl.format("did:{}:{}", "place", "deed"), joins=col("seed"), news=col("seed") & ~is_known
    )
    # A command is the same matter on any host. An event, such as a kind of logon, is so only on one day.
    day = pl.when(col("command_line").is_null()).then(col("first_seen").dt.date())
    anywhere = pl.concat_str(pl.lit("deed"), "deed", day, separator=":", ignore_nulls=True)
    yield _marks(members.filter("seed", "by_itself", ~col("launcher")), anywhere, joins=True)
    yield _marks(members.filter("itself"), col("own"), joins=True)
    yield _marks(members, col("parents"), keep=False, joins=True)
    yield _marks(members.filter("near"), col("habit"))
    yield _marks(members.filter("measured"), REPORTED + col("behaviour_id"))
    yield _marks(members.filter("measured", "itself"), REPORTED + col("own"))
    acts = members.join(target.acts.cast({"process": pl.Int64}), left_on="node", right_on="process")
    yield _marks(acts, pl.format("act:{}:{}", "place", col("name")), news=col("seed"))


def of_alerts(alerts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """`alerts` are rows of `Traffic.alerts`."""
    own, outside = alerts.filter("own"), alerts.filter(~col("own"))
    yield _marks(own, col("alert_id"), joins=True, news=col("seed"))
    yield _marks(outside.filter("confirmed"), col("alert_id"), joins=True, news=True)
    # Strangers probe any public address all day, so they are one matter, and only a new kind is news.
    strangers = outside.filter(~col("confirmed"), ~col("called"))
    yield _marks(strangers, "outside:" + col("behaviour"), joins=True, news=True)
    yield _marks(strangers, pl.lit("outside"), joins=True)

    own = own.filter("seed")
    yield _marks(own, REPORTED + col("alert_id"))
    yield _marks(own, "peer:" + col("destination"), joins=True)
    first, last = col("first_seen").dt.date(), col("last_seen").dt.date()
    for kind, kept, reach in (
        ("host", own, PAUSE),
        ("reached", own.filter(behaviour=LATERAL).with_columns(host="peer"), INCUBATION),
    ):
        mark = pl.format(kind + ":{}:{}", "host", "day")
        yield _marks(kept.with_columns(day=pl.concat_list(first, last)).explode("day"), mark, joins=True)
        seeking = own if kind == "host" else own.sort("first_seen").unique("host", keep="first")
        days = pl.date_ranges(first - reach, last if kind == "host" else first)
        yield _marks(seeking.with_columns(day=days).explode("day"), mark, keep=False, joins=True)


def _marks(
    rows: pl.DataFrame,
    mark: pl.Expr,
    *,
    keep: bool = True,
    joins: pl.Expr | bool = False,
    news: pl.Expr | bool = False,
) -> pl.DataFrame:
    marked = rows.with_columns(mark=mark, keep=keep, joins=joins, news=news)
    return marked.select(*COLUMNS).drop_nulls("mark").cast(COLUMNS)
