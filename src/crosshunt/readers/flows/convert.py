"""From a log's columns to the one schema, with a reason for every row that does not get there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.kernels import addresses
from crosshunt.kernels.cells import UNREAD, Cells
from crosshunt.kernels.keys import number_rows, spans_of
from crosshunt.readers.flows import words
from crosshunt.readers.flows.layouts import ARGUS, FUSED_LABELS, NFDUMP, SURICATA, Layout
from crosshunt.records.flows import ATTACK, ICMP, ICMP6, LABEL_SCHEMA, OTHER, SCHEMA, SCTP, TCP, UDP, State

MAX_COUNT = 2.0**50
MAX_PORT = 65535
MAX_SECONDS = 2.0**32
BARE_PACKET_BYTES = 80  # headers and options, but no data
SYN_BYTES = 60
IPV6_EXTRA_BYTES = 20
ECHO_REQUESTS = {(ICMP, 0): 8, (ICMP6, 129): 128}  # by the type of their reply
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
        self._known_words: dict[str, tuple[np.ndarray, list[str]]] = {}

    def flows(self, clock: Clock) -> pa.RecordBatch:
        """All rows in `SCHEMA`. Only those that `kept` marks afterwards are flows."""
        self._other_events()
        protocol = self._meaning("protocol", words.protocol, np.uint16, OTHER)
        ends = [self._address(end, protocol) for end in ("src_ip", "dst_ip")]
        if "ip_protocol" in self.columns and (protocol == OTHER).any():  # Zeek's unknown_transport
            numbers = self._meaning("ip_protocol", words.protocol, np.uint16)
            protocol = np.where(protocol == OTHER, numbers, protocol)
        icmp = np.flatnonzero(protocol == ICMP)
        protocol[icmp[addresses.is_ipv6(ends[0][icmp])]] = ICMP6  # Zeek calls both icmp
        time = self._time("time", clock)
        if time.null_count():
            self._reject(time.is_null().to_numpy(), "time", "is not a time")
        ports = [self._port(name, protocol).astype(np.uint16) for name in ("src_port", "dst_port")]
        if "icmp_type" in self.columns or self.layout == NFDUMP:
            self._place_icmp_types(protocol, *ports)
        duration = self._duration(time, clock)
        counts, both_ways = self._counts(protocol)
        state = self._state(protocol, ends[0], both_ways, *counts)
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
        pairs = places * len(details) + detail_places
        codes, firsts = number_rows(pairs.view(np.uint64).reshape(-1, 1))
        threats = []
        for first, second in (divmod(pair, len(details)) for pair in pairs[firsts].tolist()):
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
        if field not in self._known_words:
            self._known_words[field] = self._find_words(field)
        return self._known_words[field]

    def _find_words(self, field: str) -> tuple[np.ndarray, list[str]]:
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

    def _meaning(self, field: str, read: Callable[[str], Any], dtype: Any, absent: float = 0) -> np.ndarray:
        if field not in self.columns:
            return np.full(self.rows, absent, dtype)
        places, distinct = self._words(field)
        return np.array([read(word) for word in distinct], dtype).take(places)

    def _other_events(self) -> None:
        """Turn away what a tool's other logs put among its flows: by name, or as it has no telling field."""
        if "event" in self.columns:
            self._not_flows(
                self._meaning("event", lambda word: word not in ("", self.layout.flow_event), bool)
            )
        telling = [cells for cells in map(self.columns.get, self.layout.telling) if isinstance(cells, Cells)]
        if telling and (telling[0].starts == telling[0].ends).any():
            self._not_flows(np.logical_and.reduce([cells.starts == cells.ends for cells in telling]))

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

    def _packed(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(column := self.columns[field], pa.DictionaryArray):
            return addresses.parse_spans(*self._cells(field))
        distinct, places = _dictionary(column)
        packed, valid = addresses.parse_spans(*distinct)
        return packed.take(places, axis=0), valid.take(places)

    def _address(self, field: str, protocol: np.ndarray) -> np.ndarray:
        packed, valid = self._packed(field)
        if f"{field}6" in self.columns:  # nProbe fills the family that a flow does not use with zeros
            six, is_six = self._packed(f"{field}6")
            use = is_six & (~valid | ((packed[:, 1] == addresses.IPV4) & six.any(axis=1)))
            packed[use], valid[use] = six[use], True
        if not valid.all():
            rows = np.flatnonzero(~valid)
            places, distinct = self._cells(field).only(rows).words()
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

    def _place_icmp_types(self, protocol: np.ndarray, source: np.ndarray, destination: np.ndarray) -> None:
        """Put the type in the source port, as Zeek does. An echo's reply mirrors its request, to join it."""
        rows = np.flatnonzero((protocol == ICMP) | (protocol == ICMP6))
        if "icmp_type" in self.columns:
            kinds = self._port("icmp_type", protocol)[rows]
        else:  # NetFlow has 256 * type + code in the destination port
            kinds = np.where(destination[rows] > 255, destination[rows] >> 8, destination[rows])
        kinds = np.where(source[rows] > 0, source[rows], kinds)
        source[rows], destination[rows] = kinds, 0
        for (family, reply), request in ECHO_REQUESTS.items():
            replies = rows[(protocol[rows] == family) & (kinds == reply)]
            source[replies], destination[replies] = 0, request

    def _duration(self, time: pl.Series, clock: Clock) -> np.ndarray:
        if "duration_ms" in self.columns:
            return self._number("duration_ms", words.count, MAX_SECONDS * 1000) / 1000
        if "duration" in self.columns or "end" not in self.columns:
            return self._number("duration", words.decimal, MAX_SECONDS)
        micros = (self._time("end", clock) - time).dt.total_microseconds().fill_null(0)
        return (micros / 1e6).clip(0, MAX_SECONDS).to_numpy()

    def _counts(self, protocol: np.ndarray) -> tuple[list[np.ndarray], Any]:
        """Packets and bytes, out and in, and where they would show a reply.

        A total with no split is shared as the bytes are, or else as the state and the direction suggest.
        """
        share: Any = None
        both_ways: Any = not self.columns.keys().isdisjoint(("packets_in", "bytes_in"))
        counts: list[np.ndarray] = []
        for kind in ("bytes", "packets"):
            sent, received = (self._number(f"{kind}_{way}", words.count, MAX_COUNT) for way in ("out", "in"))
            if kind in self.columns and not {f"{kind}_out", f"{kind}_in"} <= self.columns.keys():
                total = self._number(kind, words.count, MAX_COUNT)
                if f"{kind}_in" in self.columns:
                    sent = np.maximum(total - received, 0)
                elif f"{kind}_out" in self.columns:
                    both_ways = True
                else:
                    if share is None:
                        share = self._share(protocol)
                        both_ways, share = both_ways | ~np.isnan(share), np.nan_to_num(share, nan=1)
                    sent = np.minimum(np.ceil(total * share), np.maximum(total - (share < 1), total > 0))
                received = np.maximum(total - sent, 0)
            if kind in self.columns and share is None:
                share = np.divide(sent, sent + received, out=np.ones(self.rows), where=sent + received > 0)
            counts = [sent.astype(np.int64), received.astype(np.int64), *counts]
        return counts, both_ways

    def _share(self, protocol: np.ndarray) -> np.ndarray:
        """The source's share of the totals, or NaN where the log does not tell if there was a reply."""
        share = self._meaning("state", words.share_by_state, float, np.nan)
        share[(share == 0.5) & (self._number("packets", words.count, MAX_COUNT) == 1)] = 1
        arrows = self._meaning("direction", words.share_by_arrow, float, np.nan)
        return np.where((protocol == TCP) | np.isnan(arrows), share, arrows)

    def _state(
        self, protocol: np.ndarray, sources: np.ndarray, both_ways: Any, *counts: np.ndarray
    ) -> np.ndarray:
        """What the log says of a TCP flow's state, and else what the flags and the counts show."""
        packets_out, packets_in, bytes_out, bytes_in = counts
        tcp, replied = protocol == TCP, (packets_in | bytes_in) > 0
        said = self._meaning("state", words.state, np.uint8)
        # Argus's plain words leave it to a ? to say that it saw no opening.
        if (
            "direction" in self.columns
            and (plain := tcp & self._meaning("state", words.is_plain, bool)).any()
        ):
            unseen = plain & self._meaning("direction", lambda word: "?" in word, bool)
            said[unseen] = State.MIDSTREAM
            said[unseen & ~replied & self._meaning("state", lambda word: word == "FIN", bool)] = State.SILENT
        shown = (np.uint8(State.SILENT) - replied) * both_ways
        if (tcp & (said == 0)).any():
            read = partial(words.tcp_flags, base=16 if self.layout == SURICATA else 10)
            flags, flags_in = (self._meaning(name, read, np.int16) for name in ("tcp_flags", "tcp_flags_in"))
            known, opened, acknowledged = tcp & (flags > 0), flags & words.SYN > 0, flags & words.ACK > 0
            extra = IPV6_EXTRA_BYTES * addresses.is_ipv6(sources)
            few = tcp & (packets_out > 0) & (packets_out <= 3)
            opening_only = few & (bytes_out > 0) & (bytes_out <= (SYN_BYTES + extra) * packets_out)
            bare = few & (packets_in > 0) & (packets_in <= packets_out)
            for size, packets in ((bytes_out, packets_out), (bytes_in, packets_in)):
                bare &= size <= (BARE_PACKET_BYTES + extra) * packets
            # With no ACK, these are the source's flags alone (nfdump -b): it resets only what was accepted.
            refusal = (flags & (words.FIN | words.RST)) == words.RST * acknowledged
            shown[(known | opening_only) & ~replied] = State.SILENT
            shown[known & acknowledged] = State.ANSWERED
            shown[bare & refusal & (flags_in & words.SYN == 0)] = State.REFUSED
            shown[known & ~opened & acknowledged] = State.MIDSTREAM
        believed = (said > 0) & (tcp | (shown == 0))
        return said * believed + shown * ~believed


def _dictionary(column: pa.DictionaryArray) -> tuple[Cells, np.ndarray]:
    """A Parquet column's distinct values, the last of them empty, and each row's place among them."""
    distinct = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
    return Cells(*spans_of(distinct)), column.indices.cast(pa.int32()).fill_null(len(distinct) - 1).to_numpy()
