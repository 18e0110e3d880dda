"""Flows in one Arrow schema, whatever tool wrote the log, with their labels apart."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.bundle import Storable
from crosshunt.kernels import addresses
from crosshunt.records.names import NAME_SCHEMA

# IANA's numbers. ARP has none, and 255 is IANA's reserved number.
ICMP, TCP, UDP, ICMP6, SCTP, OTHER, ARP = 1, 6, 17, 58, 132, 255, 256
PROTOCOLS = {
    **{"icmp": ICMP, "igmp": 2, "tcp": TCP, "udp": UDP, "ipv6": 41, "gre": 47, "esp": 50, "ah": 51},
    **{"ipv6-icmp": ICMP6, "ospf": 89, "pim": 103, "vrrp": 112, "sctp": SCTP, "other": OTHER, "arp": ARP},
}
# ICMP's types, which a flow holds in its source port.
ECHO_REQUEST, ECHO_REPLY = {ICMP: 8, ICMP6: 128}, {ICMP: 0, ICMP6: 129}
ICMP_ERRORS = [3, 5, 11, 12]
UNLABELLED, BENIGN, ATTACK = -1, 0, 1


class State(IntEnum):
    """How the other end took the flow."""

    UNKNOWN = 0  # the log does not say
    ANSWERED = 1
    SILENT = 2
    REFUSED = 3
    MIDSTREAM = 4  # TCP whose opening the sensor did not see


# "Out" is from the flow's source to its destination. A number that the log lacks is 0.
SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us", "UTC"),
        "src_ip": addresses.ADDRESS,
        "dst_ip": addresses.ADDRESS,
        "src_port": pa.uint16(),
        "dst_port": pa.uint16(),
        "protocol": pa.uint16(),
        "duration": pa.float64(),
        "packets_out": pa.int64(),
        "packets_in": pa.int64(),
        "bytes_out": pa.int64(),
        "bytes_in": pa.int64(),
        "state": pa.uint8(),
        "src_local": pa.bool_(),
        "dst_local": pa.bool_(),
    }
)
# A row for each flow: UNLABELLED, BENIGN or ATTACK, and an attack's name if it has one.
LABEL_SCHEMA = pa.schema({"label": pa.int8(), "threat": pa.dictionary(pa.int32(), pa.string())})


@dataclass
class FileAccount(Storable):
    """What became of a file's rows. `rows` is the sum of the four counts."""

    file: str
    layout: str
    capture: str
    flows: int = 0
    outside_period: int = 0
    not_flows: int = 0
    malformed: int = 0
    problems: list[tuple[int, str]] = field(default_factory=list)
    """The line, and the cause, of the first malformed rows."""
    fields: dict[str, str] = field(default_factory=dict)
    """The column in which each field was found."""
    notices: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        """Every line but headers, comments, summaries and blank ones."""
        return self.flows + self.outside_period + self.not_flows + self.malformed


@dataclass
class Flows(Storable):
    """Flows held in memory, file after file."""

    table: pa.Table
    """The columns of `SCHEMA`, and `record`: the flow's place among its file's flows."""
    files: list[FileAccount]
    skipped: dict[str, str] = field(default_factory=dict)
    """Files that are not flow logs, and why."""
    simulated: bool = False
    names: pl.DataFrame = field(default_factory=NAME_SCHEMA.to_frame)
    """The records of the DNS, TLS, HTTP, SMB and RPC logs that came with them."""
    held: list[int] | None = None
    """If `table` has only some of the files' flows, how many of each."""
    name_logs: list[FileAccount] = field(default_factory=list)
    """The files that held `names` and no flows."""

    def __len__(self) -> int:
        return self.table.num_rows

    def __bool__(self) -> bool:
        return self.total > 0

    @property
    def counts(self) -> list[int]:
        """How many rows of `table` each file has."""
        return [file.flows for file in self.files] if self.held is None else self.held

    @property
    def total(self) -> int:
        """The count of all the files' flows, held or not."""
        return sum(file.flows for file in self.files)

    def take(self, rows: np.ndarray) -> Flows:
        """These rows, which are in order, and no names."""
        held = np.diff(np.searchsorted(rows, np.cumsum([0, *self.counts]))).tolist()
        return replace(self, table=self.table.take(rows), names=self.names.clear(), held=held)

    @property
    def captures(self) -> list[str]:
        """The captures' names, in order."""
        return sorted({file.capture for file in self.files})

    def capture_numbers(self) -> np.ndarray:
        """Each flow's place in `captures`."""
        return self._per_flow(capture_numbers(self.files).tolist())

    def from_files(self, names: Collection[str]) -> np.ndarray:
        """Which flows came from these files."""
        return self._per_flow([file.file in names for file in self.files]) > 0

    def origins(self) -> pl.DataFrame:
        """Each flow's `file` and `record`."""
        names = pl.Series("file", [file.file for file in self.files])
        return pl.DataFrame([names.gather(self._per_flow(list(range(len(names))))), self._series("record")])

    def addresses(self, name: str) -> np.ndarray:
        """The column `src_ip` or `dst_ip`, as (flows, 2) uint64."""
        return addresses.from_arrow(self.table[name].combine_chunks())

    def to_frame(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """The flows for reading, or those under the mask `rows`, with addresses as text."""
        table, origins = self.table, self.origins()
        if rows is not None:
            table, origins = table.filter(rows), origins.filter(rows)
        columns = {name: table[name].combine_chunks() for name in SCHEMA.names}
        columns |= {
            end: addresses.to_text(addresses.from_arrow(columns[end])) for end in ("src_ip", "dst_ip")
        }
        return origins.hstack(pl.DataFrame(pa.table(columns)))

    def _series(self, name: str) -> pl.Series:
        return pl.Series(name, self.table[name])

    def _per_flow(self, values: list[int]) -> np.ndarray:
        return np.repeat(np.array(values, np.int32), self.counts)


def capture_numbers(files: list[FileAccount]) -> np.ndarray:
    """Each file's place among the captures, which are in order of name."""
    place = {name: number for number, name in enumerate(sorted({file.capture for file in files}))}
    return np.array([place[file.capture] for file in files], np.int32)
