"""DARPA Transparent Computing's Common Data Model, version 18, as Avro's JSON lines."""

from collections.abc import Collection, Iterator
from uuid import UUID

import polars as pl

from crosshunt.readers.hostlogs.events import Reader, Reading, each_distinct
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.times import parse_times

NAMESPACE = "com.bbn.tc.schema.avro.cdm18."  # some teams write it before each type's name, others do not
_RECORDS = {
    "Event": {
        "event": ["type"],
        "actor": ["subject/UUID"],
        "target": ["predicateObject/UUID"],
        "target2": ["predicateObject2/UUID"],
        "object": ["predicateObjectPath/string"],
        "object2": ["predicateObject2Path/string"],
        "nanos": ["timestampNanos"],
        "event_host": ["hostId"],
        "running": ["properties/map/exec"],
        "executed": ["properties/map/cmdLine", "properties/map/CommandLine"],
    },
    "Subject": {
        "subject": ["uuid"],
        "subject_type": ["type"],
        "parent_id": ["parentSubject/UUID"],
        "subject_host": ["hostId"],
        "owner": ["localPrincipal"],
        "command_line": ["cmdLine/string"],
        "program": ["properties/map/path", "properties/map/name"],
    },
    "NetFlowObject": {
        "flow": ["uuid"],
        "remote_address": ["remoteAddress"],
        "remote_port": ["remotePort"],
        "local_port": ["localPort"],
    },
    "Principal": {"principal": ["uuid"], "user_name": ["username/string", "userId"]},
    "Host": {"machine": ["uuid"], "host_name": ["hostName"]},
}
NETWORK_EVENTS = [
    f"EVENT_{name}" for name in ("CONNECT", "ACCEPT", "SENDTO", "SENDMSG", "RECVFROM", "RECVMSG")
]
NAMING_EVENTS = ["EVENT_RENAME", "EVENT_LINK"]
EARLIEST_TIME = 10**14  # some teams count microseconds, and some events count from boot, which is no date


class Cdm(Reader):
    """Events of processes and their threads. Files are one trace: a record may refer to any earlier one."""

    joins_files = False

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.hosts: dict[str, str] = {}
        self.users: dict[str, str] = {}
        self.process_of_thread: dict[str, str] = {}
        self.flows: list[pl.DataFrame] = []
        self.uses: list[pl.DataFrame] = []

    def asks(self, match: Match) -> tuple[Collection[str], Collection[str]]:
        return (), [path for paths in _fields(match).values() for path in paths]

    def read(self, records: pl.DataFrame, match: Match) -> Iterator[pl.DataFrame]:
        fields = {name: pl.coalesce(f":{path}" for path in paths) for name, paths in _fields(match).items()}
        records = records.select("place", **fields)
        yield self.describe(records)
        events = self.events(records)
        self.reading.skip("without a process", events.filter(pl.col("process_id").is_null()))
        yield events.drop_nulls("process_id")

    def describe(self, records: pl.DataFrame) -> pl.DataFrame:
        """Take in the definitions, and return a row for each process that is defined."""
        for machine, name in records.select("machine", "host_name").drop_nulls().iter_rows():
            self.hosts.setdefault(machine, name or _uuid(machine) or machine)
        self.users.update(records.select("principal", "user_name").drop_nulls().iter_rows())
        self.flows.append(records.select(*_RECORDS["NetFlowObject"]).drop_nulls("flow"))

        subjects = records.drop_nulls("subject")
        is_process = (pl.col("subject_type") == "SUBJECT_PROCESS") | pl.col("parent_id").is_null()
        for thread, parent in subjects.filter(~is_process).select("subject", "parent_id").iter_rows():
            self.process_of_thread[thread] = self.process_of_thread.get(parent, parent)
        subjects = subjects.filter(is_process)
        return subjects.select(
            *("place", "program", "command_line"),
            host=self._hosts(subjects, "subject_host"),
            user=each_distinct(subjects["owner"], self.users.get),
            process_id=self._processes(subjects["subject"]),
            parent_id=self._processes(subjects["parent_id"]),
        )

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        """The events, of which some may name no process."""
        records = records.drop_nulls("event")
        nanos = records["nanos"].cast(pl.Int64, strict=False)
        starts = pl.col("event") == "EVENT_EXECUTE"
        events = records.select(
            *("place", "event", "target", "target2"),
            # A rename or a link acts on its second path, the new name.
            object=pl.coalesce(pl.when(pl.col("event").is_in(NAMING_EVENTS)).then("object2"), "object"),
            time=parse_times(nanos.set((nanos < EARLIEST_TIME).fill_null(False), None)),
            host=self._hosts(records, "event_host"),
            process_id=self._processes(records["actor"]),
            starts=starts,
            # While a process executes a program, `exec` still names the one that it leaves.
            program=pl.when(starts).then("object").otherwise("running"),
            command_line=pl.when(starts).then("executed"),
        )
        network = events.filter(pl.col("event").is_in(NETWORK_EVENTS)).drop_nulls("process_id")
        for column in ("target", "target2"):
            uses = network.select("place", "time", "host", "process_id", "event", flow=column).drop_nulls(
                "flow"
            )
            self.uses.append(uses.unique(["process_id", "event", "flow"], keep="first"))
        return events

    def finish(self) -> Iterator[pl.DataFrame]:
        """Network events once more, with the addresses that may have been defined after them."""
        if not self.uses:
            return
        uses = pl.concat(self.uses).join(pl.concat(self.flows), on="flow")
        ports = (pl.col(name).cast(pl.Int64, strict=False) for name in ("remote_port", "local_port"))
        yield uses.with_columns(port=pl.min_horizontal(pl.when(port > 0).then(port) for port in ports))

    def _hosts(self, records: pl.DataFrame, column: str) -> pl.Series:
        # A host keeps the name under which it was first seen, or its processes would count twice.
        names = each_distinct(
            records[column], lambda machine: self.hosts.setdefault(machine, _uuid(machine) or machine)
        )
        return self.reading.hosts(records, names)

    def _processes(self, subjects: pl.Series) -> pl.Series:
        return each_distinct(subjects, lambda subject: _uuid(self.process_of_thread.get(subject, subject)))


def _fields(match: Match) -> dict[str, list[str]]:
    prefix = NAMESPACE * any(NAMESPACE in name for name in match.records.names)
    return {
        name: [f"datum/{prefix}{kind}/{path.replace('UUID', prefix + 'UUID')}" for path in paths]
        for kind, fields in _RECORDS.items()
        for name, paths in fields.items()
    }


def _uuid(value: str) -> str | None:
    """The usual spelling of an id, which Avro writes as sixteen characters. None for all zeros."""
    if len(value) == 16 and max(value) <= "\xff":
        value = str(UUID(bytes=value.encode("latin-1")))
    return value if value.strip("0-") else None
