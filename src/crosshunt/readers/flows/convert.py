"""From a log's columns to the one schema, with a reason for every row that does not get there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.readers.flows import words
from crosshunt.readers.flows.cells import UNREAD, Cells
from crosshunt.readers.flows.layouts import ARGUS, FUSED_LABELS, NFDUMP, SURICATA, Layout
from crosshunt.records import addresses
from crosshunt.records.flows import ATTACK, LABEL_SCHEMA, OTHER, SCHEMA, SCTP, TCP, UDP, State
from crosshunt.records.keys import spans_of

MAX_COUNT = 2.0**50
MAX_PORT = 65535
MAX_SECONDS = 2.0**32
BARE_PACKET_BYTES = 80  # headers and options, but no data
PROBLEMS_KEPT = 1000
Column: TypeAlias = Cells | pa.Array
Clock = Callable[[pl.Series], pl.Series]


class Conversion:
    """One block's columns on their way to flows. Each step marks the rows that it has to turn away."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        rows: int,
        layout: Layout,
        names: Mapping[str, str],
        dotted_thousands: bool,
    ) -> None:
        self.dotted_thousands = dotted_thousands
        self.columns, self.rows, self.layout, self.names = columns, rows, layout, names
        self.kept = np.ones(rows, bool)
        self.not_flows = self.malformed = 0
        self.problems: list[tuple[int, str]] = []

    def flows(self, clock: Clock) -> pa.RecordBatch:
        """All rows in `SCHEMA`. Only those that `kept` marks afterwards are flows."""
        if "event" in self.columns:
            self._not_flows(
                self._meaning("event", lambda word: word not in ("", self.layout.flow_event), bool)
            )
        protocol = self._meaning("protocol", words.protocol, np.uint16, OTHER)
        ends = [self._address(end, protocol) for end in ("src_ip", "dst_ip")]
        time = self._time("time", clock)
        if time.null_count():
            self._reject(time.is_null().to_numpy(), "time", "is not a time")
        ports = [self._port(name, protocol).astype(np.uint16) for name in ("src_port", "dst_port")]
        if "icmp_type" in self.columns:  # into the source port, where Zeek has it
            ports[0] = np.where(ports[0] > 0, ports[0], self._port("icmp_type", protocol).astype(np.uint16))
        duration = self._duration(time, clock)
        counts = self._counts()
        state = self._state(protocol, *counts)
        local = [self._meaning(name, words.is_true, bool) for name in ("src_local", "dst_local")]
        arrays = [time.to_arrow(), *map(addresses.to_arrow, ends), *ports, protocol, duration, *counts, state]
        return pa.RecordBatch.from_arrays([*arrays, *local], schema=SCHEMA)

    def labels(self, benign: Collection[str]) -> pa.RecordBatch:
        """All rows in `LABEL_SCHEMA`."""
        places, cells = self._words("label")
        if self.names.get("label", "").lower() == FUSED_LABELS:
            cells = [cell.partition("   ")[2] for cell in cells]
        meanings = [words.label(cell, benign) for cell in cells]
        classes = np.array([kind for kind, _ in meanings], np.int8)[places]
        detail_places, details = self._words("threat")
        pairs, codes = np.unique(places * len(details) + detail_places, return_inverse=True)
        threats = []
        for first, second in (divmod(pair, len(details)) for pair in pairs.tolist()):
            kind, name = meanings[first]
            parts = dict.fromkeys(filter(None, (name, words.threat(details[second]))))
            threats.append("-".join(parts) if kind == ATTACK else "")
        names = pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(threats, pa.string()))
        return pa.RecordBatch.from_arrays([classes, names], schema=LABEL_SCHEMA)

    def _cells(self, field: str) -> Cells:
        column = self.columns[field]
        if isinstance(column, pa.DictionaryArray):
            distinct, places = _dictionary(column)
            return distinct.only(places)
        return column if isinstance(column, Cells) else Cells(*spans_of(column))

    def _words(self, field: str) -> tuple[np.ndarray, list[str]]:
        column = self.columns.get(field)
        if column is None:
            return np.zeros(self.rows, np.int64), [""]
        if isinstance(column, pa.BooleanArray):
            return column.cast(pa.int64()).fill_null(2).to_numpy(), ["false", "true", ""]
        if isinstance(column, pa.DictionaryArray):
            distinct, rows = _dictionary(column)
            places, texts = distinct.words()
            return places[rows], texts
        return self._cells(field).words()

    def _meaning(self, field: str, read: Callable[[str], Any], dtype: Any, absent: int = 0) -> np.ndarray:
        if field not in self.columns:
            return np.full(self.rows, absent, dtype)
        places, distinct = self._words(field)
        return np.array([read(word) for word in distinct], dtype).take(places)

    def _not_flows(self, rows: np.ndarray) -> None:
        self.not_flows += int((rows & self.kept).sum())
        self.kept &= ~rows

    def _reject(self, wrong: np.ndarray, field: str, cause: str) -> None:
        rows = np.flatnonzero(wrong & self.kept)
        self.kept[rows] = False
        self.malformed += len(rows)
        if len(rows):
            places, cells = self._cells(field).only(rows[:PROBLEMS_KEPT]).words()
            causes = [f"{self.names[field]} {cell[:60]!r} {cause}" for cell in cells]
            self.problems += [(int(row), causes[place]) for row, place in zip(rows, places, strict=False)]

    def _address(self, field: str, protocol: np.ndarray) -> np.ndarray:
        cells = self._cells(field)
        packed, valid = addresses.parse_spans(*cells)
        if f"{field}6" in self.columns:  # nProbe fills the family that a flow does not use with zeros
            six, is_six = addresses.parse_spans(*self._cells(f"{field}6"))
            use = is_six & (~valid | ((packed[:, 1] == addresses.IPV4) & six.any(axis=1)))
            packed[use], valid[use] = six[use], True
        if not valid.all():
            rows = np.flatnonzero(~valid)
            places, distinct = cells.only(rows).words()
            header, link = np.zeros((2, self.rows), bool)
            header[rows] = np.array([word == self.names[field] for word in distinct])[places]
            link[rows] = np.array([words.is_mac_address(word) for word in distinct])[places]
            self.kept &= ~header  # of files that were joined end to end
            self._not_flows(link | (~valid & (protocol == OTHER) & (self.layout == ARGUS)))
            self._reject(~valid, field, "is not an IP address")
        return packed

    def _time(self, field: str, clock: Clock) -> pl.Series:
        column = self.columns[field]
        if not isinstance(column, Cells):
            return clock(pl.Series(column))
        if column.only(np.arange(min(self.rows, 1))).numbers().min(initial=0) != UNREAD:
            numbers = column.numbers()
            if not (numbers == UNREAD).any():
                return clock(pl.Series(numbers))
        return clock(pl.Series(column.text()))

    def _number(
        self,
        field: str,
        read: Callable[[str], float],
        limit: float,
        needed: Callable[[], np.ndarray] | None = None,
    ) -> np.ndarray:
        """The column as floats, with 0 where it is missing or wrong. A wrong one is rejected if `needed`."""
        column = self.columns.get(field)
        if column is None:
            return np.zeros(self.rows)
        if isinstance(column, pa.Array) and (
            pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        ):
            values = column.to_numpy(zero_copy_only=False).astype(np.float64)
        else:
            values = self._cells(field).numbers(whole=self.dotted_thousands and read is not words.decimal)
        if values.min(initial=0) >= 0 and values.max(initial=0) <= limit:  # NaN passes neither
            return values
        rows = np.flatnonzero(values == UNREAD)
        if len(rows):
            places, distinct = self._cells(field).only(rows).words()
            values[rows] = np.array([read(word) for word in distinct])[places]
        wrong = (values < 0) | (values > limit)
        self._reject(wrong & needed() if needed else wrong, field, f"is not a number from 0 to {limit:,.0f}")
        values[wrong] = 0
        return np.fmax(values, 0, out=values)

    def _port(self, field: str, protocol: np.ndarray) -> np.ndarray:
        """Where a protocol has no ports, tools put anything there: Argus puts ESP's 32-bit index."""
        has_ports = partial(np.isin, protocol, [TCP, UDP, SCTP]) if "protocol" in self.columns else None
        ports = self._number(field, words.port, MAX_PORT, has_ports)
        return ports if self.layout == NFDUMP else ports.round()  # nfdump writes ICMP's type.code here

    def _duration(self, time: pl.Series, clock: Clock) -> np.ndarray:
        if "duration_ms" in self.columns:
            return self._number("duration_ms", words.count, MAX_SECONDS * 1000) / 1000
        if "duration" in self.columns or "end" not in self.columns:
            return self._number("duration", words.decimal, MAX_SECONDS)
        micros = (self._time("end", clock) - time).dt.total_microseconds().fill_null(0)
        return (micros / 1e6).clip(0, MAX_SECONDS).to_numpy()

    def _counts(self) -> list[np.ndarray]:
        """Packets and bytes, out and in. A total with no split is shared as the bytes are, or else halved."""
        share: Any = None
        counts: list[np.ndarray] = []
        for kind in ("bytes", "packets"):
            sent, received = (self._number(f"{kind}_{way}", words.count, MAX_COUNT) for way in ("out", "in"))
            if kind in self.columns and not {f"{kind}_out", f"{kind}_in"} <= self.columns.keys():
                total = self._number(kind, words.count, MAX_COUNT)
                if f"{kind}_in" in self.columns:
                    sent = np.maximum(total - received, 0)
                elif f"{kind}_out" not in self.columns:
                    share = np.where(self._replied(), 0.5, 1.0) if share is None else share
                    sent = np.minimum(np.ceil(total * share), np.maximum(total - (share < 1), total > 0))
                received = np.maximum(total - sent, 0)
            if kind in self.columns and share is None:
                share = np.divide(sent, sent + received, out=np.ones(self.rows), where=sent + received > 0)
            counts = [sent.astype(np.int64), received.astype(np.int64), *counts]
        return counts

    def _replied(self) -> np.ndarray:
        return self._meaning("state", words.tells_of_reply, bool)

    def _state(self, protocol: np.ndarray, *counts: np.ndarray) -> np.ndarray:
        """What the log says of a TCP flow's state, and else what the flags and the counts show."""
        packets_out, packets_in, bytes_out, bytes_in = counts
        tcp, replied = protocol == TCP, (packets_in | bytes_in) > 0
        said = self._meaning("state", words.state, np.uint8)
        counted = {"packets_in", "bytes_in"} & self.columns.keys() or (
            self.columns.keys() & {"packets", "bytes"}
            and self.columns.keys() & {"bytes_out", "packets_out", "state"}
        )
        shown = np.uint8(State.SILENT) - replied if counted else np.zeros(self.rows, np.uint8)
        if (tcp & (said == 0)).any():
            bare = (
                (packets_in <= packets_out)
                & (packets_out <= 3)
                & (bytes_in <= BARE_PACKET_BYTES * packets_in)
            )
            read = partial(words.tcp_flags, base=16 if self.layout == SURICATA else 10)
            flags = self._meaning("tcp_flags", read, np.int16, -1)
            known, opened, acknowledged = tcp & (flags > 0), flags & words.SYN > 0, flags & words.ACK > 0
            opening_only = (
                (packets_out > 0) & (packets_out <= 3) & (bytes_out > 0) & (bytes_out <= 60 * packets_out)
            )
            shown[(known | (tcp & opening_only)) & ~replied] = State.SILENT
            shown[known & acknowledged] = State.ANSWERED
            shown[
                tcp & (packets_in > 0) & bare & (~known | (flags & (words.FIN | words.RST) == words.RST))
            ] = State.REFUSED
            shown[known & ~opened & acknowledged] = State.MIDSTREAM
        believed = (said > 0) & (tcp | (shown == 0))
        return said * believed + shown * ~believed


def _dictionary(column: pa.DictionaryArray) -> tuple[Cells, np.ndarray]:
    """A Parquet column's distinct values, the last of them empty, and each row's place among them."""
    distinct = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
    return Cells(*spans_of(distinct)), column.indices.cast(pa.int32()).fill_null(len(distinct) - 1).to_numpy()
