"""Which processes are attacks: ADAPT's ground truth, and a user's verdicts."""

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from crosshunt.errors import NothingLogged, UserError
from crosshunt.readers.text.delimited import Delimited, open_delimited
from crosshunt.readers.text.files import File, open_files, plain_name
from crosshunt.records.labels import ATTACK, BENIGN, SCHEMA, VERDICTS, WITHDRAWN

logger = logging.getLogger(__name__)

_PROCESS_IDS, _FINDING_IDS = ("process_id", "uuid"), ("behaviour_id", "alert_id")
_VALUES = ("verdict", "label")
_WORDS = {
    **dict.fromkeys([ATTACK, "malicious", "1", "admsubject::node"], ATTACK),
    **dict.fromkeys([BENIGN, "0"], BENIGN),
    WITHDRAWN: WITHDRAWN,
}
# A line break, and then a line that has a verdict as a whole cell.
_HIDDEN_ROW = (
    r"(?i)[\r\n](?:[^\r\n]*{0})?[ \"]*(?:attack|malicious|benign|withdrawn|0|1)[ \"]*(?:{0}|[\r\n]|$)"
)
_LABEL_WORD = re.compile(rb"(?i)verdict|label")
_LOG_COLUMNS = re.compile("time"), re.compile("program|image|exe|command|cmd|process.?(name|path)")


def is_label_file(file: File | Path) -> bool:
    """Whether this is a CSV of ground truth (`uuid,label`) or verdicts (`process_id,verdict`), and no log."""
    header = _header_with_labels(file)
    return bool(header) and not _is_log(header)


def find_labels(path: Path, encoding: str | None = None, *, exports: bool = True) -> pl.DataFrame:
    """The labels of every label file in a folder, and of any log whose verdicts are attack and benign.

    Without `exports`, what crosshunt wrote is left out: a hunter's verdicts are no ground truth.
    """
    frames = [_as_labels(_frame([]))]
    for file in open_files(path, encoding):
        if not (header := _header_with_labels(file)) or (_is_ours(header) and not exports):
            continue
        try:
            frames.append(_as_labels(_frame([file])))
            logger.info("%s is taken as ground truth.", file)
        except UserError:
            if not _is_log(header):  # an EDR has verdicts of its own
                raise
    return pl.concat(frames)


def find_verdicts(path: Path) -> pl.DataFrame:
    """The verdicts of the exports that lie in a folder of logs. A result, which has scores, is no export."""
    try:
        headers = {file: _header_with_labels(file) for file in (open_files(path) if path.is_dir() else ())}
    except NothingLogged:
        headers = {}
    files = [file for file, header in headers.items() if _is_ours(header) and "score" not in header]
    for file in files:
        logger.info("%s is taken as your verdicts.", file)
    return _frame(files)


def read_labels(path: Path, encoding: str | None = None) -> pl.DataFrame:
    """The labels of one file, or of a folder's files, later ones last."""
    return _as_labels(read_verdicts(path, encoding))


def read_verdicts(path: Path, encoding: str | None = None) -> pl.DataFrame:
    """The same rows, with all the columns of `VERDICTS`."""
    return _frame(open_files(path, encoding))


def open_labels(file: File | Path) -> Delimited:
    """A label file's table."""
    return open_delimited(file, _is_header)


def _header_with_labels(file: File | Path) -> list[str]:
    """In lower case, or else empty. Verdicts may have notes beside them, but a `label` may not."""
    if not plain_name(file).endswith((".csv", ".tsv")):
        return []
    try:
        if isinstance(file, File) and not _LABEL_WORD.search(file.head):  # which spares most logs the rest
            return []
        header = [name.lower() for name in open_labels(file).header]
    except UserError:  # whoever reads the file next reports it
        return []
    return header if _is_header(header) and ("verdict" in header or len(header) <= 3) else []


def _is_ours(header: list[str]) -> bool:
    return "verdict" in header and any(name in header for name in _FINDING_IDS)


def _is_log(header: list[str]) -> bool:
    return not _is_ours(header) and all(any(map(sign.search, header)) for sign in _LOG_COLUMNS)


def _is_header(cells: list[str]) -> bool:
    return any(name in cells for name in _PROCESS_IDS + _FINDING_IDS) and any(
        name in cells for name in _VALUES
    )


def _as_labels(verdicts: pl.DataFrame) -> pl.DataFrame:
    standing = verdicts.filter(pl.col("verdict") != WITHDRAWN)
    return standing.with_columns(attack=pl.col("verdict") == ATTACK).select(*SCHEMA)


def _frame(files: Sequence[File | Path]) -> pl.DataFrame:
    return pl.DataFrame([row for file in files for row in _rows(open_labels(file))], schema=VERDICTS)


def _rows(table: Delimited) -> Iterator[dict[str, Any]]:
    value = table.find(*_VALUES)
    places = {"process_id": table.find(*_PROCESS_IDS), "behaviour_id": table.find(*_FINDING_IDS)}
    if value is None or set(places.values()) == {None}:
        raise UserError(f"{table.file}: the header needs the columns process_id and verdict.")
    places |= {name: table.find(name) for name in ("description", "judged_at")}
    _check_quotes(table, table.first_line - 1 - "".join(table.header).count("\n"), table.header)
    for line, cells in table.rows():
        _check_quotes(table, line, cells)
        if len(cells) <= max(value, places["process_id"] or 0):
            table.check_width(line, cells)
        word = cells[value].strip().lower()
        # Ground truth also lists files, sockets and events, and a verdict may be left open.
        if not word or (word not in _WORDS and word.startswith("adm") and word.endswith("::node")):
            continue
        if word not in _WORDS:
            raise UserError(f"{table.file}, line {line}: '{cells[value][:40]}' is neither attack nor benign.")
        # An apostrophe in front is how a CSV keeps a spreadsheet from running a cell.
        row = {
            name: text
            for name, at in places.items()
            if at is not None and at < len(cells) and (text := cells[at].strip().removeprefix("'"))
        }
        yield _typed(row, f"{table.file}, line {line}") | {"verdict": _WORDS[word]}


def _typed(cells: dict[str, str], place: str) -> dict[str, Any]:
    if not {"process_id", "behaviour_id"} & cells.keys():
        raise UserError(f"{place}: the verdict names no process_id or behaviour_id.")
    row: dict[str, Any] = cells | {"behaviour_id": cells.get("behaviour_id", "").lower() or None}
    if typed := cells.get("judged_at"):
        try:
            moment = datetime.fromisoformat(typed)
        except ValueError as error:
            raise UserError(
                f"{place}: write judged_at as 2025-03-03T10:00:00Z, or leave it empty, not '{typed[:40]}'."
            ) from error
        row["judged_at"] = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return row


def _check_quotes(table: Delimited, line: int, cells: list[str]) -> None:
    """A note may span lines, but not lines that are rows of their own."""
    hidden = _HIDDEN_ROW.format(re.escape(table.separator))
    if any(re.search(hidden, cell) for cell in cells if "\n" in cell or "\r" in cell):
        raise UserError(
            f"{table.file}, line {line}: a quote is left open, and hides the rows below. Close it."
        )
