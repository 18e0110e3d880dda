"""Telling a file's container from its content, since names mislead, and the containers with few rules."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import orjson
import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.text.delimited import open_delimited
from crosshunt.readers.text.files import BLOCK_BYTES, EVTX, HEAD_BYTES, MAX_LINE_BYTES, PARQUET, File
from crosshunt.readers.text.json_records import Json, is_json, load_object
from crosshunt.readers.text.records import SAMPLE_RECORDS, WHOLE, Block, Record, Records

if TYPE_CHECKING:
    import pyarrow as pa

PARQUET_ROWS, PARQUET_SAMPLE = 1 << 17, 50
EVTX_HEADER_BYTES, EVTX_CHUNK_BYTES, EVTX_CHUNK = 4096, 65536, b"ElfChnk\0"
# Records that may span lines, by a file's first bytes: the container, and how a record starts and must end.
_CLASSIC = rb"[\d/.-]{8,10} [\d:.]{7,12}(?: [AP]M)?\r?\nLogName="
PASSAGES = {
    rb"\s*(<\?xml[^>]*>\s*)?(<\w+>\s*)?<Event[\s>]": ("XML", rb"<Event[\s>]", b"</Event>"),
    rb"\s*(<\?xml[^>]*>\s*)?<results[\s>]": ("XML", rb"<result[\s>]", b"</result>"),
    rb"\s*" + _CLASSIC: ("text", rb"(?m)^" + _CLASSIC, b""),
    rb"\s*Event\[\d+\]": ("text", rb"(?m)^Event\[\d+\]:?\r?$", b""),
}
# What a refusal calls a file that cannot be read, by its first bytes, and what to do with it.
UNREADABLE = {
    rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1|\n\r\r\n": "a packet capture. Run zeek -r on it",
    rb"\x0c\xa5[\x01\x02]\0": "nfdump's own format. Export it with: nfdump -r FILE -o csv",
    rb"7z\xbc\xaf|Rar!|\x04\x22\x4d\x18": "packed as 7z, rar or lz4. Unpack it first",
    rb"\xd0\xcf\x11\xe0": "an old or locked Office file. Save it as .xlsx or CSV, with no password",
    rb"\x30\0\0\0LfLe": "an old .evt log. Convert it with: wevtutil epl OLD.evt NEW.evtx /lf:true",
    rb"SQLite format 3": "an SQLite database. Export its table as CSV",
    rb"LPKSHHRH": "a systemd journal. Export it with: journalctl --file FILE -o json",
    rb"([^\0]\0){8}": "UTF-16 text with no byte-order mark. Set encoding=utf-16-le",
    rb"(?s:.{0,31})\0": "binary data of no known format",
}


class Unreadable(UserError):
    """The file is whole, but in no container that is read."""


def open_records(file: File, is_header: Callable[[list[str]], bool] | None = None) -> Records:
    """Text that is neither JSON nor XML is taken as delimited. `is_header` is `open_delimited`'s."""
    head = file.head
    if head.startswith(PARQUET):
        return Parquet(file)
    if head.startswith(EVTX):
        return Evtx(file)
    if not head.strip():
        raise Unreadable(f"{file}: the file is empty.")
    if is_json(head):
        return EventJson(file) if re.match(rb'[\s\[]*\{\s*"Event"', head) else Json(file)
    for sign, (kind, start, end) in PASSAGES.items():
        if re.match(sign, head):
            return Passages(file, kind, re.compile(start), end)
    for sign, what in UNREADABLE.items():
        if re.match(sign, head):
            raise Unreadable(f"{file}: {what}.")
    return open_delimited(file, is_header)


class Lines(Records):
    """Text with a record on each line, in the one field `text`."""

    kind, names, is_open_ended = "lines of text", ("text",), False

    def __init__(self, file: File) -> None:
        self.file = file

    def sample(self) -> list[Record]:
        return [{"text": text} for text in self._texts(self.file.head)[: 10 * SAMPLE_RECORDS] if text]

    def parse(self, chunk: bytes, names: Collection[str]) -> Block:
        texts = pl.Series("text", self._texts(chunk), pl.String).str.strip_chars()
        lines = (texts != "").arg_true()
        return Block(
            texts.gather(lines).to_frame().with_columns(pl.first().alias(WHOLE)),
            len(texts),
            line=lines.__getitem__,
        )

    def _texts(self, chunk: bytes) -> list[str]:
        text = chunk.decode(errors="replace")
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        return text.removesuffix("\n").split("\n")


class Passages(Lines):
    """Text with a record wherever `start` matches, in the one field `text`."""

    counts_in = "record"

    def __init__(self, file: File, kind: str, start: re.Pattern[bytes], end: bytes) -> None:
        self.file, self.kind, self._start, self._end = file, kind, start, end

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        with self.file.open() as stream:
            rest = b""
            while len(rest) <= MAX_LINE_BYTES and (more := stream.read(size)):
                rest += more
                starts = [found.start() for found in self._start.finditer(rest)]
                if len(more) == size and len(starts) > 1:
                    yield rest[starts[0] : starts[-1]]
                    rest = rest[starts[-1] :]
        starts = [found.start() for found in self._start.finditer(rest)]
        is_cut = len(rest) > MAX_LINE_BYTES or (starts and self._end not in rest[starts[-1] :])
        if len(starts) > bool(is_cut):
            yield rest[starts[0] : starts[-1] if is_cut else None]
        if is_cut:
            raise UserError(f"{self.file}: the last record is damaged or cut short. Export it again.")

    def count(self, chunk: bytes) -> int:
        return len(self._start.findall(chunk))

    def _texts(self, chunk: bytes) -> list[str]:
        cuts = [*(found.start() for found in self._start.finditer(chunk)), len(chunk)]
        return [chunk[start:end].decode(errors="replace") for start, end in pairwise(cuts)]


class EventJson(Json):
    """Windows events as the JSON that their XML maps to, with every event's id and data in one place."""

    def first_objects(self) -> Iterator[dict[str, Any]]:
        return filter(None, map(load_object, next(filter(None, self.chunks(HEAD_BYTES)), b"").splitlines()))

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        for chunk in self._chunks(size):
            lines = chunk.split(b"\n") if b'"#text"' in chunk or b'"UserData"' in chunk else [chunk]
            yield b"\n".join(
                _plain(line) if b'"#text"' in line or b'"UserData"' in line else line for line in lines
            )

    def _chunks(self, size: int) -> Iterator[bytes]:
        return super().chunks(size)


class Evtx(EventJson):
    """Windows event logs in their own binary format."""

    kind, counts_in, growth = ".evtx", "record", 4

    def __init__(self, file: File) -> None:
        self.file, self.is_lines = file, False
        self._look()

    def _chunks(self, size: int) -> Iterator[bytes]:
        """The file's own chunks stand alone, so the parser, which must seek, gets a few at a time."""
        from evtx import PyEvtxParser

        with self.file.open() as stream:
            header = stream.read(EVTX_HEADER_BYTES)
            # The header's count of chunks is stale in a live log, and space not yet used holds anything.
            pieces = iter(lambda: stream.read(EVTX_CHUNK_BYTES), b"")
            used = (piece.ljust(EVTX_CHUNK_BYTES, b"\0") for piece in pieces if piece.startswith(EVTX_CHUNK))
            while batch := list(islice(used, 1 if size <= HEAD_BYTES else size // EVTX_CHUNK_BYTES)):
                lines: list[str] = []
                with suppress(RuntimeError):
                    lines += _sound_records(PyEvtxParser(io.BytesIO(header + b"".join(batch))).records_json())
                lines += ["{"] * (sum(map(_promised, batch)) - len(lines))  # so that they count as damaged
                yield "\n".join([*lines, ""]).encode()


class Parquet(Records):
    """Parquet, whose columns keep their types."""

    kind, counts_in, is_open_ended = "Parquet", "row", False

    def __init__(self, file: File) -> None:
        self.file = file
        with self._opened() as parquet:
            self.names = tuple(_flat(parquet.schema_arrow.empty_table()).column_names)
            self._texts = [
                column.name for column in parquet.schema_arrow if str(column.type).endswith("string")
            ]
            self.groups: int = parquet.num_row_groups

    def sample(self) -> list[Record]:
        with self._opened() as parquet:
            batches = parquet.iter_batches(PARQUET_SAMPLE, use_threads=False)
            rows = [_flat(batch).to_pylist() for batch in islice(batches, 1)]
        return [{key: str(value) for key, value in row.items() if value is not None} for row in sum(rows, [])]  # noqa: RUF017

    def chunks(
        self,
        size: int = BLOCK_BYTES,
        names: Collection[str] | None = None,
        groups: range | None = None,
        *,
        encoded: bool = False,
    ) -> Iterator[Any]:
        """Flat tables, of only these `names` and row `groups` if given. Text may stay `encoded`."""
        with self._opened(self._texts if encoded else None) as parquet:
            yield from map(_flat, parquet.iter_batches(PARQUET_ROWS, groups, names and sorted(names)))

    def parse(self, chunk: pa.Table, names: Collection[str]) -> Block:
        frame = pl.DataFrame(chunk.select([name for name in names if name in self.names]))
        return Block(
            frame.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join("\n")), len(chunk)
        )

    def table(self) -> pa.Table:
        """All of it, as it is stored."""
        with self._opened() as parquet:
            return parquet.read()

    @contextmanager
    def _opened(self, encoded: list[str] | None = None) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            yield pq.ParquetFile(self.file.seekable(), read_dictionary=encoded, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise UserError(
                f"{self.file}: the Parquet data is damaged or cut short. Copy it again."
            ) from error


def _flat(rows: Any) -> pa.Table:
    import pyarrow as pa

    table = pa.table(rows)
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _plain(line: bytes) -> bytes:
    try:
        event = orjson.loads(line)["Event"]
        if isinstance(number := event["System"]["EventID"], dict):
            event["System"]["EventID"] = number["#text"]
        data = event["EventData"] = event.get("EventData") or {}
        for branch in (event.pop("UserData", None) or {}).values():
            data |= branch
        if isinstance(unnamed := data.get("Data"), dict):
            texts = unnamed["#text"]
            data["Data"] = "\n".join(map(str, texts)) if isinstance(texts, list) else texts
        return orjson.dumps({"Event": event})
    except (ValueError, KeyError, TypeError, AttributeError):
        return line


def _sound_records(records: Iterator[Any]) -> Iterator[str]:
    """The parser raises for a damaged record, and can go on after it."""
    while True:
        try:
            record = next(records)
        except StopIteration:
            return
        except RuntimeError:
            continue
        if isinstance(record, dict):
            yield record["data"]


def _promised(chunk: bytes) -> int:
    """How many records a chunk's header says that it holds."""
    first, last = (int.from_bytes(chunk[at : at + 8], "little") for at in (8, 16))
    return last - first + 1 if 0 <= last - first < EVTX_CHUNK_BYTES else 0
