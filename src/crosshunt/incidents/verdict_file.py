"""The file that keeps a hunter's verdicts from day to day, a row a finding. The user may edit it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl
from filelock import FileLock

from crosshunt.errors import UserError
from crosshunt.readers.labels import open_labels, read_verdicts
from crosshunt.records.labels import VERDICTS
from crosshunt.records.spreadsheet import write_csv

_SPELLINGS = {"uuid": "process_id", "label": "verdict", "alert_id": "behaviour_id"}


class VerdictFile:
    """The file is written in place, so that its owner, its mode and the links to it stay.

    The new content is first written whole beside it. If the run is killed, that copy finishes the writing.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._lock, self._draft, self._next = (
            self.path.with_name(f".{self.path.name}.{ending}") for ending in ("lock", "unfinished", "next")
        )

    def read(self) -> pl.DataFrame:
        """Every row, in the columns of `VERDICTS`. A later row overrules an earlier one."""
        if not self.path.exists():
            return pl.DataFrame(schema=VERDICTS)
        with self._held() if os.access(self.path.parent, os.W_OK) else nullcontext():
            return self._rows()

    def add(self, verdicts: pl.DataFrame) -> None:
        """Store those that are news. The user's other rows and columns stay."""
        if verdicts.is_empty():
            return
        with self._held():
            if (new := news(verdicts, self._rows())).is_empty():
                return
            new = new.with_columns(pl.col("judged_at").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
            self._write(new if self._is_blank() else _merged(_as_written(self.path), new))

    @contextmanager
    def _held(self) -> Iterator[None]:
        try:
            with FileLock(self._lock, mode=0o666):  # a team's file has several owners' runs
                self._finish()
                yield
        except OSError as error:
            raise UserError(f"{self.path}: {error.strerror or error}. No stored verdict is lost.") from error

    def _is_blank(self) -> bool:
        return not (self.path.exists() and self.path.read_bytes().strip(b"\xef\xbb\xbf \r\n"))

    def _rows(self) -> pl.DataFrame:
        try:
            return pl.DataFrame(schema=VERDICTS) if self._is_blank() else read_verdicts(self.path)
        except UserError as error:
            if isinstance(error.__cause__, UnicodeError):  # `encoding` is that of the logs, not of this file
                raise UserError(f"{self.path}: not UTF-8 text. Save it again as CSV in UTF-8.") from error
            raise

    def _write(self, table: pl.DataFrame) -> None:
        # A file that may only be read is refused here, before there is a copy to finish.
        os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o660))
        try:
            self._draft.touch(0o600)
            shutil.copymode(self.path, self._draft)
            write_csv(table, self._draft)
            with self._draft.open("r+b") as file:
                os.fsync(file)
            self._draft.replace(self._next)
        finally:
            self._draft.unlink(missing_ok=True)
        self._finish()

    def _finish(self) -> None:
        if self._next.exists():
            with self.path.open("wb") as file:
                file.write(self._next.read_bytes())
                file.flush()
                os.fsync(file)
            self._next.unlink()


def news(given: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The given verdicts that change something, less those that a later one has overtaken."""
    last = stored.unique("behaviour_id", keep="last").select("behaviour_id", was="verdict", since="judged_at")
    moment, since = pl.col("judged_at"), pl.col("since")
    differs = pl.col("verdict").ne_missing(pl.col("was"))
    return (
        given.join(last, on="behaviour_id", how="left", maintain_order="left")
        .filter(
            pl.when(since.is_null()).then(differs).otherwise((moment > since) | (moment == since) & differs)
        )
        .select(given.columns)
    )


def _as_written(path: Path) -> pl.DataFrame:
    table = open_labels(path)
    rows = [cells for _, cells in table.rows()]
    header = [name.lower() for name in table.header]
    header += [""] * (max(map(len, rows), default=0) - len(header))
    names = [
        name if name and header.index(name) == at else f"column {at + 1}" for at, name in enumerate(header)
    ]
    cells = [[cell or None for cell in row] + [None] * (len(names) - len(row)) for row in rows]
    frame = pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")
    return frame.rename({old: new for old, new in _SPELLINGS.items() if old in names and new not in names})


def _merged(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A changed verdict takes the place of the old one, and keeps the user's notes on it."""
    both = pl.concat([old, new], how="diagonal").with_row_index(" row")
    own_id = pl.col("behaviour_id").str.strip_chars().str.to_lowercase()
    key = (
        pl.when(own_id.is_in(new["behaviour_id"].implode())).then(own_id).otherwise(pl.col(" row").cast(str))
    )
    known = pl.all().exclude("description").drop_nulls().last()
    merged = both.group_by(key.alias(" key")).agg(known, pl.col("description").drop_nulls().first())
    return merged.sort(" row").select(both.columns).drop(" row")
