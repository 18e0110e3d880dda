"""Which events a rule's log source stands for, and what Sigma's field names mean in them.

An event is a source's *own* if it has the source's channel and id. Its fields are then read as logged. Any
other event of the same kind, such as a 4688, an audit record or an EDR's row, is *translated* by `FIELDS`.
"""

import re
from collections.abc import Collection, Hashable
from functools import cached_property

import numpy as np
import polars as pl

from crosshunt.readers.hostlogs.events import each_distinct
from crosshunt.readers.hostlogs.names import decoded_text
from crosshunt.records.host_events import NATIVE
from crosshunt.rules.rule import LogSource

RAW = "_raw"
_REGISTRY = {"OPEN_REGISTRY": "CreateKey", "WRITE_REGISTRY": "SetValue", "UNLINK_REGISTRY": "DeleteValue"}
CATEGORIES = {
    category: [f"EVENT_{kind}" for kind in kinds.split()]
    for category, kinds in {
        "process_creation": "EXECUTE",
        "process_termination": "EXIT",
        "process_access": "OPEN_PROCESS READ_PROCESS MODIFY_PROCESS",
        "process_tampering": "TAMPER",
        "create_remote_thread": "CREATE_REMOTE_THREAD",
        "image_load": "LOADLIBRARY",
        "driver_load": "LOAD_DRIVER",
        "network_connection": "CONNECT ACCEPT",
        "dns_query": "DNS_QUERY",
        "file_event": "WRITE CREATE_OBJECT",
        "file_access": "OPEN READ",
        "file_rename": "RENAME",
        "file_delete": "UNLINK",
        "create_stream_hash": "WRITE_STREAM",
        "raw_access_thread": "READ_DEVICE",
        "pipe_created": "CREATE_PIPE OPEN_PIPE",
        "registry_add": "OPEN_REGISTRY",
        "registry_set": "WRITE_REGISTRY",
        "registry_delete": "UNLINK_REGISTRY",
        "registry_event": " ".join(_REGISTRY),
        "ps_script": "RUN_SCRIPT",
        # Sigma has no categories for these, which several channels log.
        "command": "EXECUTE RUN_SCRIPT INSTALL_SERVICE SCHEDULE_TASK SUBSCRIBE_WMI",
        "service_installation": "INSTALL_SERVICE",
        "task_creation": "SCHEDULE_TASK",
        "logon_failure": "LOGON_FAILED",
        "directory_replication": "REPLICATE_DIRECTORY",
        "log_clearing": "CLEAR_LOG",
        "wmi_subscription": "SUBSCRIBE_WMI",
    }.items()
}


def _path(column: str) -> pl.Expr:
    """Rules spell a path with its drive, and a bare file name as the end of one."""
    path = pl.col(column).str.replace(r"(?i)^\\device\\harddiskvolume\d+", "C:")
    return path.str.replace(r"(?i)^[^\\/]+\.exe$", r"\$0")


def _end(outward: str, inward: str) -> pl.Expr:
    return pl.when(event="EVENT_ACCEPT").then(inward).otherwise(outward)


_KEY = pl.col("object").str.replace(r"(?i)^(HKEY_LOCAL_MACHINE|\\REGISTRY\\MACHINE)", "HKLM")
FIELDS: dict[str, pl.Expr] = {
    name: meaning
    for names, meaning in {
        "Image SourceImage": _path("program"),
        "CommandLine SourceCommandLine": pl.col("command_line"),
        "ParentImage SourceParentImage": _path("parent_program"),
        "ParentCommandLine": pl.col("parent_command_line"),
        "OriginalFileName": pl.col("original_name"),
        # The Security channel names the machine's account where Sysmon names SYSTEM.
        "User SourceUser": pl.col("user").str.replace(r"^.*\$$", r"NT AUTHORITY\SYSTEM"),
        "ProcessId SourceProcessId": pl.col("pid"),
        "ProcessGuid": pl.col("process_id"),
        "ParentProcessId": pl.col("parent_pid"),
        "ParentProcessGuid": pl.col("parent_id"),
        "IntegrityLevel": pl.col("integrity"),
        "Hashes": pl.col("hashes"),
        "Signed": pl.col("signed"),
        "TargetFilename FileName ImageLoaded TargetImage": _path("object"),
        "PipeName Device Path Name": pl.col("object"),
        "TargetObject": _KEY.str.replace(r"(?i)^(HKEY_USERS|HKEY_CURRENT_USER|\\REGISTRY\\USER)", "HKU"),
        "Details ScriptBlockText CallTrace StartFunction": pl.col("detail"),
        "Command": pl.when(event="EVENT_EXECUTE").then("command_line").otherwise("detail"),
        "Account": pl.col("user"),
        "EventType": pl.col("event").str.strip_prefix("EVENT_").replace_strict(_REGISTRY, default=None),
        "GrantedAccess": pl.col("access"),
        "Initiated": pl.col("event") == "EVENT_CONNECT",
        "DestinationIp": _end("remote_address", "local_address"),
        "DestinationPort": _end("remote_port", "local_port").fill_null(pl.col("port")),
        "SourceIp": _end("local_address", "remote_address"),
        "SourcePort": _end("local_port", "remote_port"),
        "QueryName DestinationHostname": pl.col("domain"),
        "UtcTime": pl.col("time").dt.strftime("%Y-%m-%d %H:%M:%S%.3f"),
    }.items()
    for name in names.split()
}
_ENVELOPE = {"EventID": "event_id", "Channel": "channel", "EventLog": "channel"}
_ENVELOPE |= {"Computer": "host", "ComputerName": "host"}
# Fields of a start that Winlogbeat moves out of the record.
_MOVED = {"NewProcessName": "Image", "CommandLine": "CommandLine", "ParentProcessName": "ParentImage"}
_OF_EVERY_START = {"Image", "CommandLine", "ParentImage", "ParentCommandLine", "User", "IntegrityLevel"}
_OF_EVERY_START |= {"OriginalFileName", "Description", "Product", "Company", "CurrentDirectory", "Hashes"}
# The names under which records hold a field, where that is not Sigma's name alone.
SPELLINGS = {
    "Data": ["Data", "Message"],
    "Message": ["Message", "Data"],
    "LogonId": ["LogonId", "SubjectLogonId"],
    "Command": ["Payload"],
    "Origin": ["Origin", "IpAddress", "Workstation"],
    "Execution_ProcessID": ["ExecutionProcessID"],
    "Security_UserID": ["UserID"],
}
_HEX_IN_AUDIT = {"name", "exe", "comm", "cwd", "proctitle", "key", "cmd", "acct"}
_MACOS = r"^/(System/Library|Applications)/|^/sbin/launchd$"

# The start of an argument in base64 whose first twelve bytes all lack their top bit, as those of text do.
_ENCODED = (
    r"(?:^|[^A-Za-z0-9_+/\\.-])"
    r"(?:[A-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/]){4}"
)


def native_names(source: LogSource, field: str) -> list[str]:
    """What the readers must give for one field."""
    if not field or source.channels == ("auditd",):
        return [RAW]
    if field in _ENVELOPE and field != "Channel":  # a cleared log's record names another channel
        return []
    if source.service == "windefend":  # its names have spaces, which rules leave out
        return list(dict.fromkeys([re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", field), field]))
    return SPELLINGS.get(field, [field])


def always_logged(source: LogSource) -> set[str]:
    """Fields that each of a source's own events has, unless an export dropped them."""
    return _OF_EVERY_START if source.category == "process_creation" else set()


def can_occur(source: LogSource) -> bool:
    """Whether any host log has events of this source."""
    known = source.category in CATEGORIES if source.category else source.product and not source.service
    return bool(source.channels or (known and source.product in ("windows", "linux", "macos", "unix", "")))


class Batch:
    """Host events, sorted out by log source. `hosts` gains those that show `unix` or `macos`."""

    def __init__(self, events: pl.DataFrame, hosts: dict[str, set[str]]) -> None:
        self.events, self.hosts = events, hosts
        kinds = events.select("channel", "event_id", "event").with_row_index("row")
        groups = kinds.group_by("channel", "event_id", "event").agg("row")
        self._kinds = [
            (*kind, rows.to_numpy())
            for kind, rows in zip(groups.drop("row").rows(), groups["row"], strict=True)
        ]

    def of(self, source: LogSource) -> "SourceEvents | None":
        """The events of a source, if there are any."""
        own, translated = [], []
        for channel, number, event, rows in self._kinds:
            in_channel = channel in source.channels or (channel and _is_any_of(source, channel))
            if in_channel and (not source.event_ids or number in source.event_ids):
                own.append(rows)
            elif event in CATEGORIES.get(source.category, ()) and not (in_channel and "sysmon" in channel):
                translated.append(rows[self._systems[source.product][rows]] if source.product else rows)
        if not (count := sum(map(len, own + translated))):
            return None
        return SourceEvents(
            self.events, source, np.concatenate(own + translated), count - sum(map(len, translated))
        )

    @cached_property
    def _systems(self) -> dict[str, np.ndarray]:
        """For each product, the rows that may come from it."""
        channel, named = pl.col("channel"), pl.coalesce("program", "command_line", "object")
        marks = self.events.select(
            pl.col("host").fill_null(""),
            unix=channel.str.starts_with("linux").fill_null(named.str.starts_with("/")).fill_null(False),
            windows=channel.is_not_null() | named.str.contains(r"(?i)\\|\.exe\b").fill_null(False),
            macos=pl.when(channel.is_null()).then("program").str.contains(_MACOS),
        )
        on = {}
        for system in ("unix", "macos"):
            self.hosts[system].update(marks.filter(system)["host"].unique())
            on[system] = marks["host"].is_in(list(self.hosts[system])).to_numpy()
        unix, windows = marks["unix"].to_numpy(), marks["windows"].to_numpy()
        return {
            "windows": ~unix & (windows | ~on["unix"]),
            "unix": unix | ~windows,
            "linux": (unix | ~windows) & ~on["macos"],
            "macos": on["macos"],
        }


def _is_any_of(source: LogSource, channel: str) -> bool:
    """A source that names only a product stands for all of its channels."""
    product = "linux" if channel == "auditd" or channel.startswith("linux") else "windows"
    return source.product == product and not (source.category or source.service)


class SourceEvents:
    """The `rows` of a batch that belong to one source. The first `own` of them are its own."""

    def __init__(self, events: pl.DataFrame, source: LogSource, rows: np.ndarray, own: int) -> None:
        self.events, self.source, self.rows, self.own = events, source, rows, own

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def reading(self) -> Hashable:
        """Equal for two sources whose fields have the same values in this batch."""
        return self.source.category, self.source.service, self.own, self.rows.tobytes()

    def values(self, field: str) -> pl.Series:
        """Text, null where it is missing. The empty name gives the whole record."""
        values = self._values(field) if field else self._whole_records()
        return _named_hashes(values) if field == "Hashes" else values

    def _values(self, field: str) -> pl.Series:
        if self.source.channels == ("auditd",) and field not in _ENVELOPE:
            return _audit_field(self._logged([RAW]), field)
        logged = self._logged(native_names(self.source, field))
        if (meaning := self._meaning(field)) is None or (self.own == len(self) and not logged.has_nulls()):
            return logged
        translated = self._taken(meaning.meta.root_names()).select(meaning).to_series()
        if field == "GrantedAccess":
            translated = each_distinct(translated, hex)
        elif field == "Command":
            translated = with_decoded(translated)
        translated = translated.cast(pl.String)
        if not logged.count():
            return translated
        own = logged.head(self.own).fill_null(translated.head(self.own))
        return pl.concat([own, translated.slice(self.own).fill_null(logged.slice(self.own))], rechunk=True)

    def may_have(self, field: str) -> bool:
        """False where no event of the whole batch has the field, which is quick to tell."""
        names = [NATIVE + name for name in native_names(self.source, field)]
        if (meaning := self._meaning(field)) is not None:
            names += meaning.meta.root_names()
        columns = (self.events.get_column(name, default=None) for name in names)
        return not field or any(column is not None and column.count() for column in columns)

    def incomplete(self, field: str, values: pl.Series) -> np.ndarray | None:
        """Where another format lacks a field, or a program's folder, it may just not have logged it."""
        expected = field in always_logged(self.source)
        if self.own == len(self) and not expected:
            return None
        partial = values.is_null().to_numpy(writable=True)
        if field.endswith("Image") and self.own < len(self):
            bare = values.slice(self.own).str.contains(r"^\\?[^\\/]*$")
            partial[self.own :] = bare.fill_null(True).to_numpy()
        partial[: self.own] &= expected
        return partial

    def _meaning(self, field: str) -> pl.Expr | None:
        if field in _ENVELOPE:
            return pl.col(_ENVELOPE[field])
        return FIELDS.get(field if self.source.category else _MOVED.get(field, ""))

    def _taken(self, columns: Collection[str]) -> pl.DataFrame:
        return pl.DataFrame([self.events[name].gather(self.rows) for name in dict.fromkeys(columns)])

    def _logged(self, names: list[str]) -> pl.Series:
        columns = (self.events.get_column(NATIVE + name, default=None) for name in names)
        found = [column.gather(self.rows) for column in columns if column is not None and column.count()]
        first, *others = found or [pl.Series(dtype=pl.String).clear(len(self))]
        for other in others:
            first = first.fill_null(other)
        return first

    def _whole_records(self) -> pl.Series:
        if not (raw := self._logged([RAW])).has_nulls():
            return raw
        texts = self._taken(self.events.select(pl.col(pl.String)).columns).drop("event", "channel")
        return raw.fill_null(
            texts.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)).to_series()
        )


def with_decoded(commands: pl.Series) -> pl.Series:
    """Each command, followed by the text of its encoded argument if it has one."""
    at = commands.str.contains(_ENCODED).arg_true()
    encoded = commands.gather(at)
    return commands.clone().scatter(
        at, (encoded + "\n" + each_distinct(encoded, decoded_text)).fill_null(encoded)
    )


def _named_hashes(hashes: pl.Series) -> pl.Series:
    """Sysmon, and so the rules, write `SHA256=` before a hash. Other logs give it bare."""
    if not hashes.str.contains("=", literal=True).all():
        for name, digits in {"MD5": 32, "SHA1": 40, "SHA256": 64}.items():
            hashes = hashes.str.replace_all(rf"(^|[,\s])([0-9a-fA-F]{{{digits}}})\b", f"${{1}}{name}=$2")
    return hashes


def _audit_field(lines: pl.Series, field: str) -> pl.Series:
    """Text stands in quotes, or else in hexadecimal. So do the arguments of EXECVE, but not of SYSCALL."""
    values = lines.str.extract(rf"""(?:^|[ \x1d']){re.escape(field)}=("[^"]*"|[^ \x1d']*)""")
    if field in _HEX_IN_AUDIT or re.fullmatch(r"a\d+", field):
        coded = values.str.contains(r"^([0-9A-F]{2})+$").fill_null(False)
        if field not in _HEX_IN_AUDIT:
            coded &= lines.str.contains("type=EXECVE ", literal=True)
        values = each_distinct(values.set(~coded, None), _from_hex).fill_null(values)
    return values.str.strip_chars('"')


def _from_hex(digits: str) -> str:
    return bytes.fromhex(digits).decode(errors="replace").replace("\0", " ")
