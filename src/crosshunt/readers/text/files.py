"""Opening: a file, a folder or an archive gives streams of unpacked bytes, with any text in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from crosshunt.errors import NothingLogged, UserError
from crosshunt.readers.text import packing
from crosshunt.readers.text.disk import DATA_DIR_MARK as DATA_DIR_MARK
from crosshunt.readers.text.disk import VERDICTS_FILE as VERDICTS_FILE
from crosshunt.readers.text.disk import DiskFile, hold_newest, is_hidden, list_disk
from crosshunt.readers.text.disk import printable as printable
from crosshunt.readers.text.packing import Opener
from crosshunt.readers.text.remote import Address, list_store, locate

MAX_LINE_BYTES = 64 << 20
MAX_NESTING = 4  # of compression and archives within each other
BLOCK_BYTES = 4 << 20
HEAD_BYTES = 1 << 18
BYTE_ORDER_MARK = codecs.BOM_UTF8
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
PARQUET, EVTX = b"PAR1", b"ElfFile\0"
NAME_THE_ENCODING = "Name its encoding, as in encoding=cp1252."


@dataclass
class Listing:
    """A path's files on disk, and what each was read as."""

    root: Path
    files: list[DiskFile]
    read_as: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    opened: dict[str | None, list["File"]] = field(default_factory=dict)
    """By encoding, the files and the archives' members."""

    @cached_property
    def size(self) -> int:
        """Their bytes on disk."""
        return sum(file.size for file in self.files)


PINNED: dict[Path, Listing] = {}
"""While a job runs, its inputs. All its readers, and its record, then see the same files."""


@dataclass(eq=False)
class File:
    """A file on disk, a member of an archive, or a sheet of a workbook."""

    name: str
    """Its path below the folder that the user gave, or else its name. A member's follows its archive's."""
    place: str
    disk: DiskFile
    listing: Listing
    opener: Opener
    encoding: str | None = None
    """None for UTF-8 with no mark, and for what is not text."""
    is_packed: bool = False

    def __str__(self) -> str:
        return self.place

    def __reduce__(self) -> tuple[Any, ...]:
        """A packed file is looked for in its archive only when it is read."""
        opener = (
            partial(_open_again, self.disk, self.place, printable(self.path))
            if self.is_packed
            else self.disk.open
        )
        return File, (
            self.name,
            self.place,
            self.disk,
            Listing(self.path, [self.disk]),
            opener,
            self.encoding,
            self.is_packed,
        )

    @property
    def path(self) -> Path:
        """The file on disk."""
        return self.disk.path

    @property
    def is_plain(self) -> bool:
        """Whether the bytes on disk are the bytes that are read, so that they can be cut into ranges."""
        return not self.is_packed and self.encoding is None

    @property
    def head(self) -> bytes:
        """The first bytes, from which the container is told."""
        return self.disk.content if self.is_plain and self.disk.content is not None else _head(self)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The content. A file that cannot be read to its end is a `UserError`."""
        try:
            with self.opener() as stream:
                if self.encoding == "utf-8-sig":
                    stream.read(len(BYTE_ORDER_MARK))
                recoded = self.encoding not in (None, "utf-8-sig")
                yield io.BufferedReader(_Recoded(stream, self)) if recoded else stream
        except OSError as error:
            raise UserError(f"{self}: cannot be read ({error.strerror or error}).") from error

    def seekable(self) -> BinaryIO:
        """The content of a binary file, for a library that jumps about in it."""
        return packing.seekable(self.opener(), self.place)

    def blocks(self, *, start: int = 0, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The content from byte `start`, in blocks of whole lines. Only the last can lack a line ending."""
        if self.is_plain and self.disk.content is not None and len(self.disk.content) <= size:
            yield from filter(None, [self.disk.content[start:]])
            return
        with self.open() as stream:
            stream.read(start)
            rest, plain = b"", self.is_plain and self.disk.size > size
            while chunk := stream.read(_to_line_end(stream, size) if plain else max(size, len(rest))):
                # A final CR may be half of a CRLF, so it does not end a block.
                if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
                    yield rest + memoryview(chunk)[:end] if rest else chunk[:end]
                    rest = chunk[end:]
                else:
                    rest += chunk
                if len(rest) > MAX_LINE_BYTES:
                    raise UserError(f"{self}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB.")
            if rest:
                yield rest

    def note(self, **read_as: Any) -> None:
        """Say for the run's record how the file was read."""
        if read_as not in (notes := self.listing.read_as.setdefault(self.name, [])):
            notes.append(read_as)


def open_files(path: str | Path, encoding: str | None = None) -> list[File]:
    """Every file at a path, with archives opened. A damaged one raises its error when it is read."""
    root, encoding = locate(path), _checked(encoding)
    listing = PINNED.get(root.absolute()) or list_files(root)
    depth, files = len(listing.root.parts), listing.opened.setdefault(encoding, [])
    for disk in listing.files if not files else ():
        name = printable("/".join(disk.path.parts[depth:]) or disk.path.name)
        files += _unpack(File(name, printable(disk.path), disk, listing, disk.open), encoding, MAX_NESTING)
    if not files:
        raise NothingLogged(f"{path}: the {'archive' if listing.files else 'folder'} holds no files.")
    return list(files)


def open_file(path: str | Path, encoding: str | None = None) -> File:
    """The one file at a path, which may be packed."""
    first, *others = open_files(path, encoding)
    if others:
        raise UserError(f"{path}: holds {len(others) + 1} files or sheets, where one is expected.")
    return first


def list_files(path: Path) -> Listing:
    """The files at a path as they are now."""
    files = list_store(path) if isinstance(path, Address) else list_disk(path)
    hold_newest(files)
    return Listing(path, files)


def subfolders(path: Path) -> dict[str, Path]:
    """By name, in order. Hidden ones are passed over."""
    found = (inner for inner in sorted(path.glob("*")) if inner.is_dir() and not is_hidden(inner.name))
    return {inner.name: inner for inner in found}


def plain_name(file: Path | File) -> str:
    """The file's own name in lower case, without the ending of its compression."""
    name = file.name.rpartition("/")[2].lower()
    return name.rpartition(".")[0] if name.endswith((".gz", ".zst", ".bz2", ".xz")) else name


def to_text(content: bytes, file: object) -> str:
    """Decode part of a file."""
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise UserError(f"{file}: not UTF-8 text. {NAME_THE_ENCODING}") from error


def _unpack(file: File, encoding: str | None, nesting: int) -> list[File]:
    """The file as its first bytes say that it must be read, or else its members."""

    def inner(opener: Opener, name: str = "") -> list[File]:
        member = File(file.name + name, file.place + name, file.disk, file.listing, opener, is_packed=True)
        return _unpack(member, encoding, nesting - 1)

    try:
        if nesting < 0:
            raise UserError(f"{file}: packed more than {MAX_NESTING} times over. Unpack it first.")
        if file.is_packed or (sign := file.disk.content) is None:
            with file.open() as stream:
                sign = stream.read(packing.SIGN_BYTES)
        if sign.startswith(tuple(packing.CODECS)):
            codec = next(codec for magic, codec in packing.CODECS.items() if sign.startswith(magic))
            return inner(partial(_decompressed, file, *codec))
        if sign.startswith((b"PK\3\4", b"PK\5\6")):
            members = list(packing.zip_members(file.opener, file.place))
        elif sign[257:262] == b"ustar":
            members = list(packing.tar_members(file.opener))
        else:
            marked = next((name for mark, name in _MARKS.items() if sign.startswith(mark)), encoding)
            file.encoding = None if sign.startswith((PARQUET, EVTX)) else marked
            return [file]
        packing.count_unpacked(file.disk.unpacked, file.place + "/", sum(size for _, size, _ in members))
        named = ((PurePosixPath(name.replace("\\", "/")).parts, opener) for name, _, opener in members)
        shown = (("/" + "/".join(parts), opener) for parts, opener in named if not _is_aside(parts))
        return [found for name, opener in shown for found in inner(opener, printable(name))]
    except (UserError, *packing.DAMAGE) as error:
        fault = error if isinstance(error, UserError) else packing.damaged(file.place, "archive's", error)
        return [File(file.name, file.place, file.disk, file.listing, partial(_raise, fault), is_packed=True)]


def _to_line_end(stream: BinaryIO, size: int) -> int:
    """`size`, and the rest of the line that it ends in. Reading just so much saves copying the block."""
    start = stream.tell()
    stream.seek(start + size)
    more = len(stream.readline(HEAD_BYTES))
    stream.seek(start)
    return size + more


def _is_aside(parts: tuple[str, ...]) -> bool:
    return any(is_hidden(part) and part != ".." for part in parts)


def _decompressed(file: File, kind: str, codec: Any) -> BinaryIO:
    return io.BufferedReader(packing.Unpacked(codec(file.opener()), kind, file.place, file.disk.unpacked))


def _raise(error: UserError) -> BinaryIO:
    raise error


def _checked(encoding: str | None) -> str | None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise UserError(f"encoding: '{encoding}' is unknown. Give a name such as cp1252.") from None
    return None if codecs.lookup(encoding or "utf-8").name.startswith("utf-8") else encoding


@lru_cache(2)
def _head(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(HEAD_BYTES)


def _open_again(disk: DiskFile, place: str, outer_place: str) -> BinaryIO:
    members = _unpack(File("", outer_place, disk, Listing(disk.path, []), disk.open), None, MAX_NESTING)
    return next(file for file in members if file.place == place).opener()


class _Recoded(io.RawIOBase):
    """Text of another encoding, as UTF-8."""

    def __init__(self, stream: BinaryIO, file: File) -> None:
        self._text, self._file = io.TextIOWrapper(stream, file.encoding, newline=""), file
        self._rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            content = self._rest or self._text.read(len(buffer)).encode()
        except UnicodeError as error:
            raise UserError(f"{self._file}: not {self._file.encoding} text throughout ({error}).") from error
        content, self._rest = content[: len(buffer)], content[len(buffer) :]
        buffer[: len(content)] = content
        return len(content)
