"""From a log's columns to the one schema, with a reason for every row that does not get there."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.kernels import addresses
from crosshunt.kernels.keys import number_rows
from crosshunt.readers.flows import words
from crosshunt.readers.flows.columns import HEADER, Clock, Columns
from crosshunt.readers.flows.fields import Options
from crosshunt.readers.flows.states import Counts, source_share, states
from crosshunt.readers.text.words import MISSING
from crosshunt.records.flows import (
    ATTACK,
    ECHO_REPLY,
    ECHO_REQUEST,
    ICMP,
    ICMP6,
    LABEL_SCHEMA,
    OTHER,
    SCHEMA,
    SCTP,
    TCP,
    UDP,
)

MAX_COUNT, MAX_PORT, MAX_SECONDS = 2.0**50, 65535, 2.0**32
MAX_ACKNOWLEDGED = 65535  # bytes for each packet of the other end. Zeek's sizes past that are bogus.
LARGE_TRANSFER, GROSS_LOSS = 5_000_000, 100  # bytes, and times as many as the sensor saw
MICROS, DAY = 1_000_000, 86_400
ZONE_STEP = 900  # seconds, of which every time zone is a multiple


@dataclass
class Conversion:
    """One block's columns on their way to flows."""

    columns: Columns
    options: Options
    clock: Clock
    scales: dict[str, float]
    """Factors to the fields' units, where the columns have not had them yet."""
    dotted_thousands: bool = False
    """Whether the count 1.200 is twelve hundred, as where the comma is a decimal mark."""

    def flows(self) -> pa.RecordBatch:
        """All rows in `SCHEMA`. The columns' `fates` then say which are flows."""
        columns = self.columns
        self._other_events()
        protocol = columns.meaning("protocol", words.protocol, np.uint16)
        ends = [self._address(end, protocol) for end in ("src_ip", "dst_ip")]
        if "ip_protocol" in columns and (unnamed := protocol == OTHER).any():  # Zeek's unknown_transport
            protocol[unnamed] = columns.meaning("ip_protocol", words.protocol, np.uint16)[unnamed]
        icmp = np.flatnonzero((protocol == ICMP) | (protocol == ICMP6))
        protocol[icmp[addresses.is_ipv6(ends[0][icmp])]] = ICMP6  # Zeek calls both icmp
        start = columns.times("time", self.clock)
        if start.null_count():
            columns.reject(start.is_null().to_numpy(), "time", "is not a time")
        ports = [self._port(name, protocol) for name in ("src_port", "dst_port")]
        if len(icmp) and not self.options.icmp_in_ports:
            self._place_icmp_types(icmp, protocol, *ports)
        counts = self._counts(protocol)
        duration = self._duration(start, counts)
        state = states(columns, protocol, ends[0], counts, hex_flags=self.options.hex_flags)
        local = [columns.meaning(name, words.is_true) for name in ("src_local", "dst_local")]
        sizes = [np.fmax(count, 0, out=count).astype(np.int64) for count in counts]
        talk = [*map(addresses.to_arrow, ends), *ports, protocol]
        arrays = [self._start(start, duration).to_arrow(), *talk, duration, *sizes, state, *local]
        return pa.RecordBatch.from_arrays(arrays, schema=SCHEMA)

    def labels(self, benign: Collection[str]) -> pa.RecordBatch:
        """All rows in `LABEL_SCHEMA`."""
        (places, cells), (detail_places, details) = map(self.columns.words, ("label", "threat"))
        # IoT-23 has several columns in one, as its name shows.
        before = self.columns.names.get("label", "").lower().partition("label")[0].count("   ")
        meanings = [words.label(cell.split("   ", before)[-1], benign) for cell in cells]
        classes = np.array([kind for kind, _ in meanings], np.int8)[places]
        pairs = places * len(details) + detail_places
        codes, firsts = number_rows(pairs.view(np.uint64).reshape(-1, 1))
        threats = []
        for first, second in (divmod(pair, len(details)) for pair in pairs[firsts].tolist()):
            kind, name = meanings[first]
            parts = dict.fromkeys(filter(None, (name, words.threat(details[second]))))
            threats.append("-".join(parts) if kind == ATTACK else "")
        names = pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(threats, pa.string()))
        return pa.RecordBatch.from_arrays([classes, names], schema=LABEL_SCHEMA)

    def _other_events(self) -> None:
        """Turn away what a tool's other logs put among its flows, as it has no telling field."""
        untold = np.full(self.columns.rows, bool(self.options.telling))
        for field in self.options.telling:
            if untold.any():
                untold &= self.columns.meaning(field, MISSING.__contains__)
        self.columns.turn_away(untold)

    def _address(self, field: str, protocol: np.ndarray) -> np.ndarray:
        columns = self.columns
        packed, valid = columns.addresses(field)
        if f"{field}6" in columns:  # nProbe fills the family that a flow does not use with zeros
            six, is_six = columns.addresses(f"{field}6")
            use = is_six & (~valid | ((packed[:, 1] == addresses.IPV4) & six.any(axis=1)))
            packed[use], valid[use] = six[use], True
        if len(rows := np.flatnonzero(~valid)):
            places, distinct = columns.cells(field, rows).words()
            header, link = np.zeros((2, columns.rows), bool)
            header[rows] = np.array([word == columns.names.get(field) for word in distinct])[places]
            link[rows] = np.array([words.is_mac_address(word) for word in distinct])[places]
            columns.fates[header] = HEADER  # of files that were joined end to end
            columns.turn_away(link | (~valid & (protocol == OTHER) & self.options.bookkeeping))
            columns.reject(~valid, field, "is not an IP address")
        return packed

    def _port(self, field: str, protocol: np.ndarray) -> np.ndarray:
        """Where a protocol has no ports, tools put anything there: Argus puts ESP's 32-bit index."""
        ports = self.columns.numbers(field, words.ports, whole=self.dotted_thousands)
        if not 0 <= ports.min(initial=0) <= ports.max(initial=0) <= MAX_PORT:  # NaN passes neither
            needed = np.isin(protocol, [TCP, UDP, SCTP]) | ("protocol" not in self.columns)
            ports = np.fmax(self.columns.within(ports, field, MAX_PORT, needed), 0)
        return ports.astype(np.uint16)

    def _place_icmp_types(
        self, rows: np.ndarray, protocol: np.ndarray, source: np.ndarray, destination: np.ndarray
    ) -> None:
        """Put the type in the source port, as Zeek does. An echo's reply mirrors its request, to join it."""
        # NetFlow has 256 * type + code in the destination port, and nfdump may write type.code.
        kinds = np.where(destination[rows] > 255, destination[rows] >> 8, destination[rows])
        kinds = np.where(source[rows] > 0, source[rows] % 256, kinds)
        named = self.columns.numbers("icmp_type", words.ports, rows)
        source[rows], destination[rows] = np.where((named > 0) & (named < 256), named, kinds), 0
        for family, reply in ECHO_REPLY.items():
            replies = rows[(protocol[rows] == family) & (source[rows] == reply)]
            source[replies], destination[replies] = 0, ECHO_REQUEST[family]

    def _count(self, field: str, rows: np.ndarray | None = None) -> np.ndarray:
        values = self.columns.numbers(field, words.counts, rows, whole=self.dotted_thousands)
        values = values * self.scales[field] if field in self.scales else values
        return self.columns.within(values, field, MAX_COUNT) if rows is None else values

    def _counts(self, protocol: np.ndarray) -> Counts:
        """A total with no split is shared as the bytes are, or else as the state and direction suggest."""
        packets = [self._count("packets_out"), self._count("packets_in")]
        sizes = [self._bytes("out", protocol, packets[1]), self._bytes("in", protocol, packets[0])]
        for kind, (sent, received) in (("bytes", sizes), ("packets", packets)):
            if kind not in self.columns or not np.isnan(sent + received).any():
                continue
            total = self._count(kind)
            np.copyto(sent, np.maximum(total - received, 0), where=np.isnan(sent))
            split = ~np.isnan(sent)
            if not split.all():
                with np.errstate(invalid="ignore"):
                    share = sizes[0] / (sizes[0] + sizes[1])
                if np.isnan(share).any():
                    told = source_share(self.columns, protocol, self._count("packets"))
                    share = np.where(np.isnan(share), told, share)
                guess = np.minimum(np.ceil(total * share), np.maximum(total - (share < 1), total > 0))
                np.copyto(sent, np.where(np.isnan(share), total, guess), where=~split)
                split |= ~np.isnan(share)
            np.copyto(received, np.maximum(total - sent, 0), where=np.isnan(received) & split)
        return Counts(*packets, *sizes)

    def _bytes(self, way: str, protocol: np.ndarray, acknowledgements: np.ndarray) -> np.ndarray:
        """The payload serves where the log has no other size, or where the sensor missed the packets."""
        payload = f"payload_{way}"
        if f"bytes_{way}" not in self.columns:
            return self._count(payload)
        sizes = self._count(f"bytes_{way}")
        if payload in self.columns:
            rows = np.flatnonzero(
                np.isnan(sizes) | ((protocol == TCP) & (acknowledgements > LARGE_TRANSFER / MAX_ACKNOWLEDGED))
            )
            data = self._count(payload, rows)
            missed = data > np.maximum(GROSS_LOSS * sizes[rows], LARGE_TRANSFER)
            missed &= data <= MAX_ACKNOWLEDGED * acknowledgements[rows]
            serves = missed | (np.isnan(sizes[rows]) & (data >= 0) & (data <= MAX_COUNT))
            sizes[rows[serves]] = data[serves]
        return sizes

    def _duration(self, start: pl.Series, counts: Counts) -> np.ndarray:
        columns = self.columns
        if "duration_ms" in columns:
            seconds = columns.within(self._count("duration_ms") / 1000, "duration_ms", MAX_SECONDS)
        else:
            seconds = columns.numbers("duration", words.decimals) * self.scales.get("duration", 1)
            seconds = columns.within(seconds, "duration", MAX_SECONDS)
        if "packet_rate" in columns:
            rate = columns.numbers("packet_rate", words.decimals)
            np.divide(counts.packets_out + counts.packets_in, rate, out=seconds, where=rate > 0)
        if "end" in columns and (unknown := np.isnan(seconds)).any():
            micros = (columns.times("end", self.clock) - start).dt.total_microseconds().to_numpy()
            np.copyto(seconds, micros / MICROS, where=unknown)
        return np.fmax(seconds, 0).clip(max=MAX_SECONDS)

    def _start(self, time: pl.Series, duration: np.ndarray) -> pl.Series:
        """An exporter that sends no times leaves 0, in some time zone. The time of receipt then serves."""
        if self.options.time_is_end:
            return time - _as_micros(duration)
        if "received" in self.columns and (time.to_physical() < DAY * MICROS).any():
            micros, received = time.to_physical(), self.columns.times("received", self.clock)
            unset = (micros < DAY * MICROS) & (micros % (ZONE_STEP * MICROS) == 0) & (received > time)
            return (received - _as_micros(duration)).zip_with(unset.fill_null(False), time)
        return time


def _as_micros(seconds: np.ndarray) -> pl.Series:
    return pl.Series(np.rint(seconds * MICROS).astype(np.int64)).cast(pl.Duration("us"))
