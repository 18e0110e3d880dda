"""Compression, archives and workbooks, unpacked as they are read. Nothing is written to disk."""

import bz2
import csv
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any, BinaryIO

from crosshunt.errors import UserError
from crosshunt.readers.text.disk import Window

MAX_UNPACKED_BYTES = 64 << 30  # of all that one file on disk holds
MAX_HELD_BYTES = 2 << 30  # of a zip, workbook or Parquet file that is itself packed
SIGN_BYTES = 512
PACKED_BYTES = 1 << 17  # read at a time
CURSORS = 3
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)

Opener = Callable[[], BinaryIO]
Member = tuple[str, int, Opener]  # name, size


class _Gunzip:
    """Gzip's members in turn. White space may follow one, as `gzip` and `tar` allow and Python does not."""

    def __init__(self, stream: BinaryIO) -> None:
        from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor

        self._stream, self._begin = stream, partial(IgzipDecompressor, DECOMP_GZIP)
        self._member = self._begin()

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            packed = b""
            if self._member.eof:
                rest = chain([self._member.unused_data], iter(partial(self._stream.read, PACKED_BYTES), b""))
                if not (packed := next(filter(None, (one.lstrip(b"\0\r\n\t ") for one in rest)), b"")):
                    return 0
                self._member = self._begin()
            elif self._member.needs_input and not (packed := self._stream.read(PACKED_BYTES)):
                raise EOFError("it ends early")
            content = self._member.decompress(packed, len(buffer))
        buffer[: len(content)] = content
        return len(content)


def _zstd(stream: BinaryIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


CODECS: dict[bytes, tuple[str, Callable[[BinaryIO], Any]]] = {
    b"\x1f\x8b": ("gzip", _Gunzip),
    b"\x28\xb5\x2f\xfd": ("zstd", _zstd),
    **{b"BZh%d" % level: ("bzip2", bz2.BZ2File) for level in range(1, 10)},
    b"\xfd7zXZ\0": ("xz", lzma.LZMAFile),
}


class Unpacked(io.RawIOBase):
    """What a decompressor gives, within the limit. `given` is shared by all streams of a file on disk."""

    def __init__(self, stream: Any, kind: str, place: str, given: dict[str, int]) -> None:
        self._stream, self._kind, self._place, self._given, self._position = stream, kind, place, given, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(buffer)
        except UserError:
            raise
        except Exception as error:  # each library has errors of its own
            raise damaged(self._place, self._kind, error) from error
        self._position += count
        count_unpacked(self._given, self._place, self._position)
        return count


def count_unpacked(given: dict[str, int], place: str, size: int) -> None:
    """Note that a stream gives `size` bytes, and refuse if the file's total, under "", is past the limit."""
    if (more := size - given.get(place, 0)) > 0:
        given[place], given[""] = size, given.get("", 0) + more
    if given.get("", 0) > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{place}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. Split it."
        )


def damaged(place: str, kind: str, error: Exception) -> UserError:
    """The error for packed data that cannot be read to its end."""
    return UserError(f"{place}: the {kind} data is damaged or cut short ({error}). Copy it again.")


def seekable(stream: BinaryIO, place: str) -> BinaryIO:
    """The stream itself if it is a file's, or else its content in memory."""
    if stream.seekable():
        return stream
    content = io.BytesIO()
    while content.write(stream.read(1 << 24)):
        if content.tell() > MAX_HELD_BYTES:
            raise UserError(f"{place}: past {MAX_HELD_BYTES >> 30} GiB, it cannot be read packed. Unpack it.")
    content.seek(0)
    return content


def zip_members(opener: Opener, place: str) -> Iterator[Member]:
    """The files of a zip, or the sheets of a workbook, which is a zip too."""
    archive = zipfile.ZipFile(stream := seekable(opener(), place))
    if {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"} & set(archive.namelist()):
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_HELD_BYTES:
            raise UserError(f"{place}: the workbook unpacks to {size >> 30} GiB. Save its table as CSV.")
        yield from _sheets(stream, place)
        return
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if not member.is_dir():
            yield member.filename, member.file_size, partial(_zip_member, archive, member, place)


def tar_members(opener: Opener) -> Iterator[Member]:
    """The files of a tar, in its own order, in which they are quickest to read."""
    read_at = _Cursors(opener).read_at
    for member in tarfile.TarFile(fileobj=_Exact(read_at, 1 << 62)):
        if member.isfile():
            yield member.name, 0, partial(_tar_member, read_at, member)


def _zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, place: str) -> BinaryIO:
    try:
        stream = archive.open(member)
    except RuntimeError as error:
        cause = "has a password" if member.flag_bits & 1 else "is packed in a way that Python cannot read"
        raise UserError(f"{place}: the zip {cause}. Unpack it first.") from error
    return io.BufferedReader(Unpacked(stream, "zip", place, {}))


def _tar_member(read_at: Callable[[int, Any], int], member: tarfile.TarInfo) -> BinaryIO:
    return io.BufferedReader(_Exact(read_at, member.size, member.offset_data))


class _Exact(Window):
    """A window that is slow to seek backwards in."""

    def seekable(self) -> bool:
        return False


class _Cursors:
    """Reading at any position in a stream that only goes forward. A few are kept open at their places."""

    def __init__(self, opener: Opener) -> None:
        self._opener, self._lock = opener, Lock()
        self._idle: list[tuple[int, BinaryIO]] = []

    def read_at(self, position: int, buffer: Any) -> int:
        with self._lock:
            behind = [cursor for cursor in self._idle if cursor[0] <= position]
            at, stream = max(behind, key=lambda cursor: cursor[0]) if behind else (0, self._opener())
            self._idle = [cursor for cursor in self._idle if cursor[1] is not stream][1 - CURSORS :]
            if stream.seekable():
                at = stream.seek(position)
            while at < position and (skipped := len(stream.read(min(position - at, 1 << 22)))):
                at += skipped
            count = stream.readinto(buffer)  # type: ignore[attr-defined]
            self._idle.append((at + count, stream))
        return count


def _sheets(stream: BinaryIO, place: str) -> Iterator[Member]:
    """Each visible sheet that has cells, as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in names}
    except CalamineError as error:
        raise damaged(place, "workbook's", error) from error
    for name, rows in sheets.items():
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_MINIMAL).writerows(map(_cell, row) for row in rows)
        if rows:
            yield f"{name}.csv", 0, partial(io.BytesIO, b"\xef\xbb\xbf" + text.getvalue().encode())


def _cell(value: Any) -> Any:
    """A workbook holds every number as a float. Past 15 digits it has rounded them, and that must show."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
