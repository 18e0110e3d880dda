"""What SMB and RPC logs show of one host running code on another."""

import polars as pl
from polars import col

PROGRAM = r"\.(?:exe|dll|sys|scr|com|bat|cmd|ps1|psm1|vbs|vbe|js|jse|wsf|hta|msi)$"
ADMIN_SHARE = r"(?:^|\\)(?:admin|[a-z])\$(?:\\|$)"
# Operations that start a program on the other host: by a service, a scheduled task or WMI.
EXECUTION = r"^(?:r?createservice|r?changeserviceconfig|netrjobadd|schrpcregistertask|schrpcrun|execmethod)"


def remote_acts(records: pl.DataFrame) -> pl.DataFrame:
    """By `channel`: the first `program` put on its peer, the first `execution`, and `admin_share`.

    Zeek logs that a file was opened, but by default not that it was written. So a program counts as copied
    if it was written, or opened over a connection to an administrative share.
    """
    smb, name = col("kind") == "smb", col("name")
    admin_share = (smb & name.str.contains(ADMIN_SHARE)).any().over("flow")
    copied = smb & name.str.contains(PROGRAM) & (admin_share | col("action").str.contains("write"))
    return (
        records.filter(col("kind").is_in(["smb", "rpc"]))
        .with_columns(admin_share=admin_share, copied=copied)
        .sort("time", "name")
        .group_by("channel")
        .agg(
            col("admin_share").any(),
            program=name.filter("copied").first().str.extract(r"([^\\]*)$"),
            execution=col("action").filter(~smb & col("action").str.contains(EXECUTION)).first(),
        )
    )
