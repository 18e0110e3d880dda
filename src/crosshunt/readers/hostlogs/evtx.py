"""Windows event logs in their own binary format."""

import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from crosshunt.readers.hostlogs import windows
from crosshunt.readers.hostlogs.events import Log, Reading
from crosshunt.readers.hostlogs.jsonlines import parse_fields
from crosshunt.readers.text.files import open_bytes

FILE_MAGIC, CHUNK_MAGIC = b"ElfFile\0", b"ElfChnk\0"
HEADER_BYTES, CHUNK_BYTES = 4096, 65536
CHUNKS_AT_ONCE = 128


def recognises(log: Log, head: bytes, reading: Reading) -> bool:
    """Whether the file starts as an `.evtx` does."""
    return head.startswith(FILE_MAGIC)


def read(logs: Sequence[Log], reading: Reading) -> Iterator[pl.DataFrame]:
    """The same events as `windows.read`."""
    fields = windows.with_native(windows.XML, reading)
    for log in logs:
        done = 0
        for lines in _json_lines(log, reading):
            records = parse_fields(windows.plain_xml("\n".join(lines).encode()), fields)
            yield windows.to_events(records.with_columns(log.places(done, len(records))), log, reading)
            done += len(records)


def _json_lines(log: Log, reading: Reading) -> Iterator[list[str]]:
    """Chunks stand alone, so the parser gets a few at a time: it needs to seek, which gzip does badly."""
    from evtx import PyEvtxParser

    with open_bytes(log.path) as stream:
        header = stream.read(HEADER_BYTES)
        # The header's count of chunks is stale in a live log, and space not yet used holds anything.
        chunks = (
            chunk for chunk in iter(lambda: stream.read(CHUNK_BYTES), b"") if chunk.startswith(CHUNK_MAGIC)
        )
        while batch := list(islice(chunks, CHUNKS_AT_ONCE)):
            lines = []
            whole = b"".join(chunk.ljust(CHUNK_BYTES, b"\0") for chunk in batch)
            try:
                records: Iterator[Any] = PyEvtxParser(io.BytesIO(header + whole)).records_json()
            except RuntimeError:
                records = iter(())
            while True:
                try:
                    record = next(records)
                except StopIteration:
                    break
                except RuntimeError:
                    continue
                if isinstance(record, dict):
                    lines.append(record["data"])
            reading.skip("damaged or cut short", log, max(0, sum(map(_count, batch)) - len(lines)))
            yield lines


def _count(chunk: bytes) -> int:
    """How many records a chunk's header says that it holds."""
    first, last = (int.from_bytes(chunk[at : at + 8], "little") for at in (8, 16))
    return last - first + 1 if 0 <= last - first < CHUNK_BYTES else 0
