"""What the Security channel's events 4688 and 4689 mean in the common vocabulary."""

import polars as pl

from crosshunt.readers.hostlogs.events import integer
from crosshunt.readers.hostlogs.sysmon import integrity

FIELDS = (
    *("NewProcessId", "NewProcessName", "ProcessName", "ParentProcessName", "MandatoryLabel"),
    *("SubjectDomainName", "SubjectUserName", "TargetDomainName", "TargetUserName"),
)
EVENTS = {4688: "EVENT_EXECUTE", 4689: "EVENT_EXIT"}


def to_events(records: pl.DataFrame) -> pl.DataFrame:
    """An event for each record that names its process."""
    starts = pl.col("id") == 4688
    new, own, parent = (integer(pl.col(f"{whose}ProcessId")) for whose in ("New", "", "Parent"))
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
        # In a 4688, `ProcessId` is the creator's.
        pid=pl.when(starts).then(new).otherwise(own),
        parent_pid=pl.when(starts).then(pl.coalesce(parent, own)),
        program=pl.coalesce("NewProcessName", "ProcessName", "Image"),
        command_line="CommandLine",
        parent_program=pl.coalesce("ParentProcessName", "ParentImage"),
        integrity=integrity("MandatoryLabel"),
        starts=starts,
        event=pl.col("id").replace_strict(EVENTS, return_dtype=pl.String),
    )
    return events.drop_nulls("pid")
