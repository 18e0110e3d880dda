"""What the Security channel's events 4688 and 4689 mean in the common vocabulary."""

import polars as pl

from crosshunt.readers.hostlogs.events import integer

FIELDS = (
    *("NewProcessId", "NewProcessName", "ProcessName", "ParentProcessName"),
    *("SubjectDomainName", "SubjectUserName", "TargetDomainName", "TargetUserName"),
)
EVENTS = {4688: "EVENT_EXECUTE", 4689: "EVENT_EXIT"}


def to_events(records: pl.DataFrame) -> pl.DataFrame:
    """An event for each record that names its process."""
    new, own = integer(pl.col("NewProcessId")), integer(pl.col("ProcessId"))
    # The target is filled in only where the new process runs as another user than its creator.
    target, subject = (
        pl.when(pl.col(f"{side}UserName").is_not_null()).then(
            pl.concat_str(f"{side}DomainName", f"{side}UserName", separator="\\", ignore_nulls=True)
        )
        for side in ("Target", "Subject")
    )
    events = records.select(
        "place",
        "time",
        "host",
        user=pl.coalesce(target, subject, "User"),
        # In a 4688, `ProcessId` is the creator's, unless Winlogbeat has moved both to their ECS fields.
        pid=pl.coalesce(new, own),
        parent_pid=pl.when(new.is_not_null()).then(own).otherwise(integer(pl.col("ParentProcessId"))),
        program=pl.coalesce("NewProcessName", "ProcessName", "Image"),
        command_line="CommandLine",
        parent_program=pl.coalesce("ParentProcessName", "ParentImage"),
        starts=pl.col("id") == 4688,
        event=pl.col("id").replace_strict(EVENTS, return_dtype=pl.String),
    )
    return events.drop_nulls("pid")
