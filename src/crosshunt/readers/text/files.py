"""Finding and opening a user's files, plain or gzipped, within stated limits."""

import gzip
import io
import logging
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from crosshunt.errors import UserError

MAX_LINE_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 64 << 30  # of one gzip file
BLOCK_BYTES = 4 << 20
DATA_DIR_MARK = ".crosshunt"  # so that results which lie among the logs are never read as logs
RESULT_FOLDERS = (
    "03_primary",
    "04_feature",
    "05_model_input",
    "06_models",
    "07_model_output",
    "08_reporting",
)
VERDICTS_FILE = "verdicts.csv"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def find_files(path: str | Path) -> list[Path]:
    """The file itself, or a folder's files in name order. Hidden files and results are passed over."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"{path}: no such file or folder.")
    found, seen = [], set()
    for folder, inner, names in os.walk(path, onerror=_raise, followlinks=True):
        if (real := Path(folder).resolve()) in seen:  # a link back to a folder that was read
            inner.clear()
            continue
        seen.add(real)
        if DATA_DIR_MARK in names:
            inner[:] = [name for name in inner if name not in RESULT_FOLDERS]
            names = [name for name in names if name != VERDICTS_FILE]
        inner[:] = sorted(name for name in inner if not _hidden(name))
        found += [Path(folder, name) for name in names if not _hidden(name)]
    if not (found := _once_each(found)):
        raise UserError(f"{path}: the folder holds no files.")
    return found


def subfolders(path: Path) -> dict[str, Path]:
    """By name, in order. Hidden ones are passed over."""
    return {
        inner.name: inner for inner in sorted(path.glob("*")) if inner.is_dir() and not _hidden(inner.name)
    }


def name_below(root: Path, path: Path) -> str:
    """What results call a file: its path below the folder that the user gave, or else its name."""
    return printable(path.name if path == root else path.relative_to(root).as_posix())


def printable(path: str | Path) -> str:
    """A path as text, even if an archive from another system left it with bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def plain_name(path: Path) -> str:
    """The file's name in lower case, without `.gz`."""
    return path.name.lower().removesuffix(".gz")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's content, unpacked if it is gzip. A file that cannot be read to its end is a `UserError`."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            yield io.BufferedReader(_Unpacked(file, path)) if packed else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path}: the gzip data is damaged or cut short ({error}). Copy it again.") from error


def line_blocks(path: Path, *, start: int = 0, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """The content from byte `start`, in blocks of whole lines. Only the last can lack a line ending."""
    with open_bytes(path) as stream:
        stream.read(start)
        rest = b""
        if not start:
            rest = stream.read(len(BYTE_ORDER_MARK)).removeprefix(BYTE_ORDER_MARK)
        while chunk := stream.read(max(size, len(rest))):
            # A final CR may be half of a CRLF, so it does not end a block.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                yield rest + memoryview(chunk)[:end]
                rest = chunk[end:]
            else:
                rest += chunk
            if len(rest) > MAX_LINE_BYTES:
                raise UserError(f"{path}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB.")
        if rest:
            yield rest


def to_text(content: bytes, path: Path) -> str:
    """Decode part of a file."""
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text. If it is a text file, save it again as UTF-8.") from error


class _Unpacked(io.RawIOBase):
    """Gzip content that refuses to grow past the limit."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._stream, self._path = gzip.GzipFile(fileobj=file), path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._stream.tell() > MAX_UNPACKED_BYTES:
            raise UserError(
                f"{self._path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. Split it."
            )
        return self._stream.readinto(buffer)


def _once_each(paths: list[Path]) -> list[Path]:
    """The files in name order, without links to others among them."""
    files: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: (path.is_symlink(), path)):
        if path.is_file():
            files.setdefault(os.path.realpath(path), path)
        elif not path.exists():
            _warn_once(f"Skipped {printable(path)}: the link leads nowhere.")
    return sorted(files.values())


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in {"__MACOSX", "Thumbs.db", "desktop.ini"}


def _raise(error: OSError) -> None:
    raise error
