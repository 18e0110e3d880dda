"""A folder's files as they were when it was listed, whatever is rotated or appended afterwards."""

import hashlib
import io
import logging
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from threading import Lock
from typing import Any, BinaryIO

from crosshunt.errors import UserError

DATA_DIR_MARK = ".crosshunt"  # so that results which lie among the logs are never read as logs
VERDICTS_FILE = "verdicts.csv"
RESULTS = {
    *("03_primary", "04_feature", "05_model_input", "06_models", "07_model_output", "08_reporting"),
    *("02_intermediate", "memory.zip", VERDICTS_FILE),
}
HELD_OPEN = 48  # of a folder's newest files. Some systems allow a process only 256 descriptors.
HELD_BYTES = 4096  # a file this small is kept in memory
HASHED_BYTES = 32 << 20  # at a time: after each block, the thread waits its turn for the interpreter


class Window(io.RawIOBase):
    """A stream of its own over `size` bytes of something that can be read at any position."""

    def __init__(self, read_at: Callable[[int, Any], int], size: int, start: int = 0) -> None:
        self._read_at, self._size, self._start, self._position = read_at, size, start, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: max(0, self._size - self._position)]
        count = self._read_at(self._start + self._position, room) if len(room) else 0
        self._position += count
        return count


class DiskFile:
    """The bytes that a file had when it was listed. They are what is read, and what is hashed."""

    def __init__(self, path: Path, size: int, modified: float, identity: object = None) -> None:
        self.path, self.size, self.modified, self._identity = path, size, modified, identity
        self.unpacked: dict[str, int] = {}
        """For each packed stream in the file, the bytes that it has given."""
        self.content: bytes | None = None
        """All of it, if it is small and held."""
        self._held: io.FileIO | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _elsewhere, (type(self), self.path.absolute(), self.size, self.modified, self._identity)

    def check(self) -> None:
        """On another machine the file has another identity, and only its path can tell it."""
        try:
            self._find().close()
        except UserError:
            self._identity = _identity(self.path.stat())

    def hold(self) -> None:
        """Keep the file at hand, so that it can be read even after it is deleted."""
        if self.size <= HELD_BYTES:
            with self._find() as file:
                self.content = file.read(self.size)
        else:
            self._held = self._find()
            weakref.finalize(self, self._held.close)

    def open(self) -> BinaryIO:
        """A new stream of the bytes."""
        if self.content is not None:
            return io.BytesIO(self.content)
        file = self._held or self._find()

        def read_at(position: int, buffer: Any) -> int:
            with self._lock:
                file.seek(position)
                if count := file.readinto(buffer):
                    return count
            raise UserError(f"{printable(self.path)}: the file was emptied while it was read. Run again.")

        window = Window(read_at, self.size)
        if file is not self._held:
            weakref.finalize(window, file.close)
        return io.BufferedReader(window)

    def sha256(self) -> str:
        """The hash of the bytes."""
        if self.content is not None:
            return hashlib.sha256(self.content).hexdigest()
        digest = hashlib.sha256()
        with self.open() as stream:
            while block := stream.read(min(self.size, HASHED_BYTES)):
                digest.update(block)
        return digest.hexdigest()

    def _find(self) -> io.FileIO:
        """Open the file under the name that it has now."""
        for path in _itself_then_neighbours(self.path):
            with suppress(FileNotFoundError):
                if _identity(os.fstat((file := io.FileIO(path)).fileno())) == self._identity:
                    return file
                file.close()
        raise UserError(f"{printable(self.path)}: the file was removed before it was read. Run again.")


def list_disk(path: Path) -> list[DiskFile]:
    """The file itself, or a folder's files in name order. Hidden files and results are passed over."""
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"{path}: no such file or folder.")
    found: dict[object, DiskFile] = {}
    entries = sorted(_walk(path, set()), key=lambda entry: entry[0]) if path.is_dir() else []
    for _, file, status in [(False, path, path.stat())] if path.is_file() else entries:  # links come last
        found.setdefault(
            (status.st_dev, status.st_ino or file),
            DiskFile(file, status.st_size, status.st_mtime, _identity(status)),
        )
    return sorted(found.values(), key=lambda file: file.path.parts)


def hold_newest(files: list[DiskFile]) -> None:
    """Hold the small files, and of the others those that a rotation may yet pack or delete."""
    large = sorted((file for file in files if file.size > HELD_BYTES), key=lambda file: file.modified)
    for file in [*large[::-1][:HELD_OPEN], *(file for file in files if file.size <= HELD_BYTES)]:
        try:
            file.hold()
        except (OSError, UserError):  # whoever reads it meets the error again, and reports it
            continue


def printable(path: str | Path) -> str:
    """A path as text, even if an archive from another system left it with bytes that are not UTF-8."""
    return text if (text := str(path)).isascii() else os.fsencode(path).decode(errors="backslashreplace")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that the system or an editor keeps for itself."""
    return name.startswith((".", "~$")) or name in {"__MACOSX", "Thumbs.db", "desktop.ini"}


def _identity(status: os.stat_result) -> object:
    return status.st_dev, status.st_ino


def _elsewhere(kind: type[DiskFile], *listed: Any) -> DiskFile:
    (file := kind(*listed)).check()
    return file


def _walk(folder: Path, seen: set[Path]) -> Iterator[tuple[bool, Path, os.stat_result]]:
    """Each file, after whether it is a link."""
    if folder.resolve() in seen:  # a link back to a folder that was read
        return
    seen.add(folder.resolve())
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    results = RESULTS if (folder / DATA_DIR_MARK).exists() else ()
    for entry in (entry for entry in entries if not is_hidden(entry.name) and entry.name not in results):
        path = folder / entry.name
        try:
            status = os.stat(entry)  # noqa: PTH116 (on Windows, an entry's own has no inode)
        except OSError:
            _warn_once(f"Skipped {printable(path)}: the link leads nowhere.")
            continue
        if S_ISDIR(status.st_mode):
            yield from _walk(path, seen)
        elif S_ISREG(status.st_mode):
            yield entry.is_symlink(), path, status


def _itself_then_neighbours(path: Path) -> Iterator[Path]:
    yield path
    yield from (other for other in path.parent.iterdir() if other.is_file() and os.access(other, os.R_OK))


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
