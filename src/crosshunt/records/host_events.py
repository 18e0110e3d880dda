"""The one shape in which every host log hands over its events."""

from typing import Any

import polars as pl

SCHEMA: dict[str, Any] = {
    "place": pl.Int64,  # the file's number and the record's, in one integer that sorts as the records do
    "time": pl.Datetime("us", "UTC"),
    "host": pl.String,
    "user": pl.String,
    "channel": pl.String,  # of a Windows event, in lower case
    "event_id": pl.Int64,  # within its channel
    "process_id": pl.String,  # the log's own id, which is never reused unless it equals `pid`
    "pid": pl.Int64,
    "program": pl.String,
    "command_line": pl.String,
    "original_name": pl.String,  # the file name that the program's makers gave it
    "integrity": pl.String,  # low, medium, high or system
    "hashes": pl.String,  # of the program, or of the object if there is one, as the log writes them
    "parent_id": pl.String,
    "parent_pid": pl.Int64,
    "parent_program": pl.String,
    "parent_command_line": pl.String,
    "parent_name": pl.String,  # only its file's name, which counts where nothing better is known
    "starts": pl.Boolean,  # the process starts its program here
    "event": pl.String,  # null in a row that only describes its process, which alone does not get it a rank
    "object": pl.String,  # the file, registry key, pipe, library or program acted on
    "detail": pl.String,  # what was put there, such as a registry value or a service's command
    "access": pl.Int64,  # the rights taken on another process
    "signed": pl.Boolean,  # whether the object has a valid signature, or the program if there is no object
    "local_address": pl.String,
    "local_port": pl.Int64,
    "remote_address": pl.String,
    "remote_port": pl.Int64,
    "port": pl.Int64,  # of the service, whichever side offers it
    "domain": pl.String,
}
RECORD_BITS = 40
NATIVE = "native."
"""The prefix of further text columns, which hold a record's own fields under their own names, for rules."""


def conform(events: pl.DataFrame) -> pl.DataFrame:
    """The columns of `SCHEMA`, and then any native ones. Those that a format lacks are null."""
    missing = [pl.lit(None).alias(name) for name in SCHEMA if name not in events.columns]
    events = events.with_columns(missing).select(
        *(pl.col(name).cast(kind) for name, kind in SCHEMA.items()), pl.selectors.starts_with(NATIVE)
    )
    return events.with_columns(pl.col("starts").fill_null(False), pl.col("host").str.to_lowercase())
