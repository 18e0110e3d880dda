"""Files in object stores, such as `s3://bucket/logs/`, read in place through fsspec."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from crosshunt.errors import NothingLogged, UserError
from crosshunt.readers.text.disk import DiskFile, Window, is_hidden

REQUEST_BYTES = 1 << 18  # the least that is asked for at a time
_SCHEME = re.compile(r"^([a-z][a-z0-9]+):[/\\]+")  # a `Path` has folded the two slashes into one
_PASSWORD = re.compile(r"://[^/@]*:[^/@]*@")
_LocalPath = Path if TYPE_CHECKING else type(Path())


class Address(_LocalPath):  # type: ignore[misc,valid-type]
    """A URL, which answers what readers ask of a path."""

    def __str__(self) -> str:
        return _SCHEME.sub(r"\1://", super().__str__().replace(os.sep, "/"))

    def absolute(self, **_: Any) -> Self:
        return self

    resolve = absolute

    def is_file(self) -> bool:
        with _store(self) as (store, key):
            return store.isfile(key)

    def is_dir(self) -> bool:
        return not self.is_file()

    def exists(self, **_: Any) -> bool:
        """Listing it tells, and then says what is wrong."""
        return True


def locate(path: str | Path) -> Path:
    """A path on this machine, or else an `Address`."""
    if not _SCHEME.match(str(path)):
        return Path(path)
    if _PASSWORD.search(str(address := Address(path))):
        raise UserError("A password in a URL would be kept in run.json. Set it in fsspec's configuration.")
    return address


class RemoteFile(DiskFile):
    """An object, up to the size that it had when it was listed."""

    def hold(self) -> None:
        """Stores do not rotate their objects."""

    def check(self) -> None:
        self.open().close()

    def open(self) -> BinaryIO:
        with _store(self.path) as (store, key):
            file = store.open(key, "rb")

        def read_at(position: int, buffer: Any) -> int:
            with _store(self.path):
                file.seek(position)
                if not (content := file.read(len(buffer))):
                    raise UserError(f"{self.path}: the object was replaced while it was read. Run again.")
            buffer[: len(content)] = content
            return len(content)

        return io.BufferedReader(Window(read_at, self.size), REQUEST_BYTES)


def list_store(address: Path) -> list[DiskFile]:
    """The object itself, or those below a prefix, in name order."""
    with _store(address) as (store, key):
        found = store.find(key, detail=True)
        if not found and not store.exists(key):
            raise UserError(f"{address}: no such object or prefix.")
    files: list[DiskFile] = []
    for name, entry in sorted(found.items()):
        parts = [part for part in name.removeprefix(key).split("/") if part]
        if not name.endswith("/") and not any(map(is_hidden, parts)):
            if entry.get("size") is None:  # the listing of a single object may have only its name
                entry = store.info(name)
            written = entry.get("mtime") or entry.get("LastModified")
            modified = written.timestamp() if isinstance(written, datetime) else time()
            files.append(RemoteFile(address.joinpath(*parts), entry["size"], modified))
    if not files:
        raise NothingLogged(f"{address}: the prefix holds no files.")
    return files


@contextmanager
def _store(address: Path) -> Iterator[tuple[Any, str]]:
    """The file system and the key. Each store's library has errors of its own."""
    try:
        scheme, _, rest = str(address).partition("://")
        if scheme in ("s3", "s3a") and (store := _arrow_s3()):
            yield store, rest
        else:
            from fsspec.core import url_to_fs

            yield url_to_fs(str(address))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{address}: cannot be read ({' '.join(str(error).split()).rstrip('.')}).") from error


@cache
def _arrow_s3() -> Any:
    """fsspec reads S3 with s3fs. Where that is not installed, it gets the client that comes with Arrow."""
    from importlib.util import find_spec

    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import S3FileSystem

    if find_spec("s3fs"):
        return None
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    client = S3FileSystem(endpoint_override=endpoint, region=os.environ.get("AWS_REGION"))
    return ArrowFSWrapper(client, skip_instance_cache=True)
