"""Which verdicts to store, and what the stored ones say of today's behaviours and alerts."""

import logging
from datetime import UTC, datetime

import polars as pl
from polars import col

from crosshunt.errors import UserError
from crosshunt.incidents.verdict_file import news
from crosshunt.records.behaviours import Behaviours, id_key
from crosshunt.records.labels import ALERT_PREFIX, ATTACK, BENIGN, VERDICTS, WITHDRAWN

logger = logging.getLogger(__name__)

# An id that ends in a GUID or a time. A pid, or a record's number in a file, is another process tomorrow.
NEVER_REUSED = r"[^:#]{12,}$"
_STANDING = {"behaviour_id": pl.String, "verdict": pl.String, "judged_at": VERDICTS["judged_at"]}


def take_in(
    stored: pl.DataFrame, given: pl.DataFrame, found: pl.DataFrame, target: Behaviours | None = None
) -> pl.DataFrame:
    """The rows to add to `stored`, one a finding.

    The user named the verdicts that are `given`, so one without a time is taken as judged now. Those that
    were `found` among the logs are read on every run, so they change a stored verdict only if they are later.
    """
    now = pl.lit(datetime.now(UTC)).dt.truncate("1ms")
    last = stored.drop_nulls("behaviour_id").unique("behaviour_id", keep="last")
    is_stored = col("behaviour_id").is_in(last["behaviour_id"].implode())
    found = found.join(
        last.select("behaviour_id", since="judged_at"), on="behaviour_id", how="left", maintain_order="left"
    )
    is_later = col("judged_at").is_not_null() & (col("judged_at") > col("since")).fill_null(True)
    found = found.filter(~is_stored | is_later).drop("since")

    # A new row that names its behaviour may be from 0.2.0, so it stays without a time.
    given = given.with_columns(
        pl.when(is_stored.fill_null(True)).then(col("judged_at").fill_null(now)).otherwise("judged_at")
    )
    if target is not None:
        _check_known(given, stored, target)
        given = _with_processes(given, target).with_columns(behaviour_id=pl.coalesce("behaviour_id", "now"))
    offered = _settled(pl.concat([found, given.select(*VERDICTS)]))
    if overtaken := len(_overtaken(offered, last)):
        logger.warning("%d of the verdicts given are passed over, since later ones are stored.", overtaken)
    new = news(offered, stored)
    if target is None:
        return new
    carried = _carried_over(pl.concat([stored, new]), target).with_columns(judged_at=now)
    return _described(pl.concat([new, carried]), target)


def on_behaviours(stored: pl.DataFrame, target: Behaviours) -> pl.DataFrame:
    """A row for each behaviour that has a `verdict`, or that is back for review after an `earlier` one.

    A verdict on the behaviour's own id comes first. Failing that, an attack stays an attack when it is told
    apart by a notable act, or when its process goes on to do more. What was cleared clears nothing new.
    """
    if stored.is_empty():
        return pl.DataFrame(schema=_STANDING | {"earlier": pl.String})
    rows = _with_processes(stored, target).with_columns(behaviour_id=pl.coalesce("behaviour_id", "now"))
    own = rows.drop_nulls("behaviour_id").unique("behaviour_id", keep="last", maintain_order=True)
    refined = pl.DataFrame({"refined": target.behaviour_ids, "behaviour_id": target.plain_ids})
    refined = refined.join(own, on="behaviour_id").with_columns(behaviour_id="refined")
    grown = own.filter(col("key").str.contains(NEVER_REUSED)).with_columns(behaviour_id="now")
    cleared = refined.filter(verdict=BENIGN).select("behaviour_id", "judged_at", earlier="verdict")
    by_priority = [own, refined.filter(verdict=ATTACK), grown.filter(verdict=ATTACK)]
    return (
        pl.concat([*(frame.select(*_STANDING) for frame in by_priority), cleared], how="diagonal")
        .unique("behaviour_id", keep="first", maintain_order=True)
        .filter(col("behaviour_id").is_in(target.behaviour_ids.implode()))
        .with_columns(col("verdict").replace(WITHDRAWN, None))
    )


def on_alerts(stored: pl.DataFrame) -> pl.DataFrame:
    """A row for each flow alert that has a `verdict`."""
    last = stored.filter(col("behaviour_id").str.starts_with(ALERT_PREFIX))
    last = last.unique("behaviour_id", keep="last", maintain_order=True)
    return last.filter(col("verdict") != WITHDRAWN).select("verdict", "judged_at", alert_id="behaviour_id")


def _with_processes(verdicts: pl.DataFrame, target: Behaviours) -> pl.DataFrame:
    """Add the process's `key`, and the id that its behaviour has `now` and without its acts (`plain`)."""
    key = id_key(col("process_id"))
    named = target.processes.select("process_id", "behaviour")
    named = named.filter(target.is_among(verdicts["process_id"].drop_nulls()))
    ids = pl.DataFrame(schema={"now": pl.String, "plain": pl.String})
    if len(named):
        ids = pl.DataFrame({"now": target.behaviour_ids, "plain": target.plain_ids})[named["behaviour"]]
    named = named.select(key=key).hstack(ids).unique("key")
    return verdicts.with_columns(key=key).join(named, on="key", how="left", maintain_order="left")


def _settled(verdicts: pl.DataFrame) -> pl.DataFrame:
    """A row a finding: the latest. Where the processes of one behaviour were judged at once, attack wins."""
    rows = verdicts.drop_nulls("behaviour_id").sort("judged_at", maintain_order=True)
    rows = rows.filter(pl.struct(id_key(col("process_id")), "behaviour_id").is_last_distinct())
    rows = rows.sort("judged_at", col("verdict") == ATTACK, maintain_order=True)
    return rows.unique("behaviour_id", keep="last", maintain_order=True)


def _overtaken(offered: pl.DataFrame, last: pl.DataFrame) -> pl.DataFrame:
    return offered.join(last, on="behaviour_id", suffix="_stored").filter(
        col("judged_at") < col("judged_at_stored"), col("verdict") != col("verdict_stored")
    )


def _carried_over(stored: pl.DataFrame, target: Behaviours) -> pl.DataFrame:
    """0.2.0 saw no notable acts. The process that it cleared stays cleared, under the id that it has now."""
    last = stored.unique("behaviour_id", keep="last", maintain_order=True)
    rows = _with_processes(last.filter(col("judged_at").is_null(), verdict=BENIGN), target).filter(
        col("behaviour_id") == col("plain"),
        ~col("now").is_in(stored["behaviour_id"].drop_nulls().implode()),
        ~col("key").is_in(id_key(stored.drop_nulls("judged_at")["process_id"].drop_nulls()).implode()),
    )
    return rows.with_columns(behaviour_id="now").select(*VERDICTS)


def _described(verdicts: pl.DataFrame, target: Behaviours) -> pl.DataFrame:
    bare = verdicts.filter(col("description").is_null())["behaviour_id"]
    if bare.is_empty():
        return verdicts
    rows = target.behaviour_ids.is_in(bare.implode()).arg_true()
    summaries = {target.behaviour_ids[row]: target.summary(row) for row in rows}
    summary = col("behaviour_id").replace_strict(summaries, default=None, return_dtype=pl.String)
    return verdicts.with_columns(col("description").fill_null(summary))


def _check_known(given: pl.DataFrame, stored: pl.DataFrame, target: Behaviours) -> None:
    """A verdict that names only a process says nothing unless the process is there."""
    lost = _with_processes(given, target).filter(
        col("behaviour_id").is_null(),
        col("now").is_null(),
        ~col("key").is_in(id_key(stored["process_id"].drop_nulls()).implode()),
    )["process_id"]
    if 0 < len(lost) == len(given):
        raise UserError(
            f"verdicts: the target has none of these processes, such as {lost[0]!r}. Are they of other logs?"
        )
    if len(lost):
        logger.warning("verdicts: the target lacks %d of these processes, such as %r.", len(lost), lost[0])
