"""The connections that processes made or accepted, which tie them to flows and to each other."""

import polars as pl

from crosshunt.readers.hostlogs.events import each_distinct
from crosshunt.readers.hostlogs.names import address_name
from crosshunt.records.behaviours import CONNECTIONS

KEPT = 32  # the earliest, for each process, peer and service
_OUTWARD, _INWARD = ["EVENT_CONNECT", "EVENT_SENDTO", "EVENT_SENDMSG"], "EVENT_ACCEPT"
_ENDS = ("local_address", "local_port", "remote_address", "remote_port")


class Connections:
    """Gathers them, in memory that grows with the processes and their peers."""

    def __init__(self, rows_before_merging: int) -> None:
        self._rows: list[pl.DataFrame] = []
        self._merged_rows = rows_before_merging

    def add(self, events: pl.DataFrame) -> None:
        """Take in a batch of host events that have their process's `key`."""
        rows = events.select("key", "time", "event", "port", *_ENDS).drop_nulls("remote_address")
        if (rows := rows.filter(pl.col("event").is_in([*_OUTWARD, _INWARD]))).is_empty():
            return
        rows = rows.with_columns(
            *(each_distinct(rows[end], address_name) for end in ("local_address", "remote_address")),
            inbound=pl.col("event") == _INWARD,
        )
        self._rows.append(rows.drop("event").drop_nulls("remote_address"))
        if sum(map(len, self._rows)) > 2 * self._merged_rows:
            self._rows = [_earliest(pl.concat(self._rows))]
            self._merged_rows = max(self._merged_rows, len(self._rows[0]))

    def finish(self, owners: pl.DataFrame, numbered: pl.DataFrame) -> pl.DataFrame:
        """`owners` has the `owner` of each `key` that is no process's own, and `numbered` each `process`."""
        if not self._rows:
            return pl.DataFrame(schema=CONNECTIONS)
        rows = pl.concat(self._rows).with_columns(pl.col("key").replace(owners["key"], owners["owner"]))
        rows = _earliest(rows).join(numbered, on="key").select(*CONNECTIONS)
        return rows.sort(*CONNECTIONS, nulls_last=True)


def _earliest(rows: pl.DataFrame) -> pl.DataFrame:
    turn = pl.int_range(pl.len()).over("key", "inbound", "remote_address", "port")
    return rows.unique().sort("time", "local_port", "remote_port", nulls_last=True).filter(turn < KEPT)
