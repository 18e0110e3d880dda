"""JSON arrays and indented records, streamed as the JSON lines that the readers take."""

import json
import re
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

from crosshunt.errors import UserError
from crosshunt.readers.text.files import BLOCK_BYTES, MAX_LINE_BYTES, open_bytes

_NOT_LINES = re.compile(rb"\s*(\[\s*\{|\{[ \t]*[\r\n])")
_BETWEEN = re.compile(r"[\s,\[\]]*")


def is_not_lines(head: bytes) -> bool:
    """Whether a file starts as an array of objects, or as indented ones."""
    return bool(_NOT_LINES.match(head))


def first_lines(head: bytes) -> bytes:
    """The whole records at the start of such a file, one a line."""
    return b"".join(_as_lines(head.decode(errors="replace"))[0])


def as_line_blocks(path: Path, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """All its records, one a line. After damage there is no telling where a record starts."""
    done, rest = 0, ""
    with open_bytes(path) as stream, TextIOWrapper(stream, "utf-8-sig", errors="replace") as text:
        while len(rest) <= MAX_LINE_BYTES and (more := text.read(size)):
            lines, rest = _as_lines(rest + more)
            done += len(lines)
            yield b"".join(lines)
    if rest:
        raise UserError(f"{path}: the JSON is damaged or cut short after {done:,} records. Export it again.")


def _as_lines(text: str) -> tuple[list[bytes], str]:
    """A line for each of the whole records that `text` starts with, and what is left."""
    lines, end, decoder = list[bytes](), 0, json.JSONDecoder()
    while True:
        start = _BETWEEN.match(text, end).end()  # type: ignore[union-attr]
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            return lines, text[start:]
        lines.append(text[start:end].encode().translate(None, b"\r\n") + b"\n")
