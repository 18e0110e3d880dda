"""What Sysmon's events mean in the common vocabulary."""

import polars as pl

from crosshunt.readers.hostlogs.events import integer

FIELDS = (
    *("UtcTime", "ProcessGuid", "ProcessId", "Image", "CommandLine", "User"),
    *("ParentProcessGuid", "ParentProcessId", "ParentImage", "ParentCommandLine"),
    *("Protocol", "Initiated", "SourceIp", "SourcePort", "DestinationIp", "DestinationPort", "QueryName"),
    *("EventType", "GrantedAccess", "TargetFilename", "Target", "ImageLoaded", "PipeName"),
    *("OriginalFileName", "IntegrityLevel", "Hashes", "Signed", "Details", "CallTrace", "StartFunction"),
)
# Events 8 and 10 call the acting process the source.
SYNONYMS = {
    "ProcessGuid": ("ProcessGuid", "SourceProcessGUID", "SourceProcessGuid"),
    "ProcessId": ("SourceProcessId", "ProcessId"),
    "Image": ("Image", "SourceImage"),
    "User": ("User", "SourceUser"),
    "Target": ("TargetObject", "TargetImage"),
}
EVENTS = {
    1: "EVENT_EXECUTE",
    2: "EVENT_MODIFY_FILE_ATTRIBUTES",
    3: "EVENT_CONNECT",
    5: "EVENT_EXIT",
    7: "EVENT_LOADLIBRARY",
    8: "EVENT_CREATE_REMOTE_THREAD",
    9: "EVENT_READ_DEVICE",
    10: "EVENT_OPEN_PROCESS",
    11: "EVENT_WRITE",
    12: "EVENT_OPEN_REGISTRY",  # CreateKey also reports the opening of a key that exists
    13: "EVENT_WRITE_REGISTRY",
    14: "EVENT_WRITE_REGISTRY",
    15: "EVENT_WRITE_STREAM",
    17: "EVENT_CREATE_PIPE",
    18: "EVENT_OPEN_PIPE",
    22: "EVENT_DNS_QUERY",
    23: "EVENT_UNLINK",
    24: "EVENT_WRITE_CLIPBOARD",
    25: "EVENT_TAMPER",
    26: "EVENT_UNLINK",
    27: "EVENT_WRITE",
    28: "EVENT_UNLINK",
    29: "EVENT_WRITE",
}
_LABELS = {"low": 4096, "medium": 8192, "high": 12288, "system": 16384}
LEVELS = {name: level for level, number in _LABELS.items() for name in (level, f"s-1-16-{number}")}
PROCESS_VM_READ, PROCESS_VM_WRITE = 0x10, 0x20


def to_events(records: pl.DataFrame) -> pl.DataFrame:
    """An event for each record that names its process."""
    number, access = pl.col("id"), integer(pl.col("GrantedAccess"))
    inbound = pl.col("Initiated").str.to_lowercase().is_in(["false", "ingress", "inbound"]).fill_null(False)
    linux = pl.col("channel").str.starts_with("linux").fill_null(False)
    # Under UDP either side may be the one with the service, and on Windows the source is always this host.
    udp = (pl.col("Protocol").str.to_lowercase() == "udp").fill_null(False)
    ports = integer(pl.col("SourcePort")), integer(pl.col("DestinationPort"))
    from_afar = inbound & (linux | ~udp)
    event = (
        pl.when((number == 3) & inbound)
        .then(pl.lit("EVENT_ACCEPT"))
        .when(((access & PROCESS_VM_WRITE) != 0) | (linux & (number == 10)))  # there a `ptrace`, with no mask
        .then(pl.lit("EVENT_MODIFY_PROCESS"))
        .when((access & PROCESS_VM_READ) != 0)
        .then(pl.lit("EVENT_READ_PROCESS"))
        .when((number == 12) & pl.col("EventType").str.starts_with("Delete"))
        .then(pl.lit("EVENT_UNLINK_REGISTRY"))
        .otherwise(number.replace_strict(EVENTS, default="EVENT_OTHER", return_dtype=pl.String))
    )
    # The image of a process that Sysmon lost track of is `<unknown process>`.
    by_pid = integer(pl.col("ProcessId")).is_not_null() & ~pl.col("Image").str.starts_with("<")
    return records.filter(known("ProcessGuid").is_not_null() | by_pid).select(
        "place",
        "time",
        "host",
        user="User",
        process_id=known("ProcessGuid"),
        pid=integer(pl.col("ProcessId")),
        program="Image",
        command_line=pl.when(linux).then("CommandLine").otherwise(as_typed("CommandLine")),
        parent_id=known("ParentProcessGuid"),
        parent_pid=integer(pl.col("ParentProcessId")),
        parent_program="ParentImage",
        parent_command_line="ParentCommandLine",
        starts=number == 1,
        event=event,
        original_name=pl.when(number == 1).then("OriginalFileName"),
        integrity=integrity("IntegrityLevel"),
        hashes="Hashes",
        object=pl.coalesce("TargetFilename", "Target", "ImageLoaded", "PipeName"),
        detail=pl.coalesce(_registry_number("Details"), "Details", "CallTrace", "StartFunction"),
        access=access,
        signed=pl.col("Signed").str.to_lowercase() == "true",
        local_address=pl.when(from_afar).then("DestinationIp").otherwise("SourceIp"),
        local_port=pl.when(from_afar).then(ports[1]).otherwise(ports[0]),
        remote_port=pl.when(from_afar).then(ports[0]).otherwise(ports[1]),
        remote_address=pl.when(from_afar).then("SourceIp").otherwise("DestinationIp"),
        port=pl.when(udp).then(pl.min_horizontal(*ports)).otherwise(ports[1]),
        domain="QueryName",
    )


def integrity(level: str) -> pl.Expr:
    """An integrity level, from its English name or its security identifier."""
    return pl.col(level).str.to_lowercase().replace_strict(LEVELS, default=None, return_dtype=pl.String)


def _registry_number(details: str) -> pl.Expr:
    """`DWORD (0x00000001)` as `1`."""
    return integer(pl.col(details).str.extract(r"^DWORD \((0x\w+)\)$")).cast(pl.String)


def known(guid: str) -> pl.Expr:
    """Sysmon writes zeros for a process that it lost track of."""
    return pl.when(pl.col(guid).str.strip_chars("{}0-") != "").then(guid)


def as_typed(command_line: str) -> pl.Expr:
    """On Windows, Sysmon doubles each `%` in a process's own command. Some exports have undone that."""
    text = pl.col(command_line)
    doubled = ~text.str.replace_all("%%", "", literal=True).str.contains("%", literal=True)
    return pl.when(doubled).then(text.str.replace_all("%%", "%", literal=True)).otherwise(text)
