"""Which processes are attacks: ADAPT's ground truth, and a user's verdicts."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.text.delimited import Delimited, open_delimited
from crosshunt.readers.text.files import find_files, plain_name
from crosshunt.records.labels import SCHEMA

logger = logging.getLogger(__name__)

_IDS = ("process_id", "uuid", "behaviour_id")
_VALUES = ("verdict", "label")
_WORDS = {"attack": True, "malicious": True, "1": True, "admsubject::node": True, "benign": False, "0": False}
_LOG_COLUMNS = re.compile("time"), re.compile("program|image|exe|command|cmd|process.?(name|path)")


def is_label_file(path: Path) -> bool:
    """Whether this is a CSV of ground truth (`uuid,label`) or verdicts (`process_id,verdict`), and no log."""
    header = _header_with_labels(path)
    return bool(header) and not _is_log(header)


def find_labels(path: Path) -> pl.DataFrame:
    """The labels of every label file in a folder, and of any log whose verdicts are attack and benign."""
    frames = [_frame([])]
    for file in find_files(path):
        if not (header := _header_with_labels(file)):
            continue
        try:
            frames.append(_frame([file]))
            logger.info("%s is taken as ground truth.", file)
        except UserError:
            if not _is_log(header):  # an EDR has verdicts of its own
                raise
    return pl.concat(frames)


def read_labels(path: Path) -> pl.DataFrame:
    """The labels of one file, or of a folder's files, later ones last."""
    return _frame(find_files(path))


def open_labels(path: Path) -> Delimited:
    """A label file's table."""
    return open_delimited(path, _is_header)


def _header_with_labels(path: Path) -> list[str]:
    """In lower case, or else empty. Verdicts may have notes beside them, but a `label` may not."""
    if not plain_name(path).endswith((".csv", ".tsv")):
        return []
    try:
        header = [name.lower() for name in open_labels(path).header]
    except UserError:  # whoever reads the file next reports it
        return []
    return header if _is_header(header) and ("verdict" in header or len(header) <= 3) else []


def _is_log(header: list[str]) -> bool:
    return "behaviour_id" not in header and all(any(map(sign.search, header)) for sign in _LOG_COLUMNS)


def _frame(files: list[Path]) -> pl.DataFrame:
    rows = [row for file in files for row in _rows(open_labels(file))]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def _is_header(cells: list[str]) -> bool:
    return any(name in cells for name in _IDS) and any(name in cells for name in _VALUES)


def _rows(table: Delimited) -> Iterator[tuple[str | None, str | None, bool]]:
    ids, value = (table.find("process_id", "uuid"), table.find("behaviour_id")), table.find(*_VALUES)
    if value is None or ids == (None, None):
        raise UserError(f"{table.path}: the header needs the columns process_id and verdict.")
    for line, cells in table.rows():
        if len(cells) <= max(at for at in (ids[0], value) if at is not None):
            table.check_width(line, cells)
        word = cells[value].strip().lower()
        # Ground truth also lists files, sockets and events, and a verdict may be left open.
        if not word or (word not in _WORDS and word.startswith("adm") and word.endswith("::node")):
            continue
        if word not in _WORDS:
            raise UserError(f"{table.path}, line {line}: '{cells[value][:40]}' is neither attack nor benign.")
        # An apostrophe in front is how a CSV keeps a spreadsheet from running a cell.
        process, behaviour = (
            (cells[at].strip().removeprefix("'") or None) if at is not None and at < len(cells) else None
            for at in ids
        )
        if process is None and behaviour is None:
            raise UserError(f"{table.path}, line {line}: the verdict names no process_id or behaviour_id.")
        yield process, behaviour and behaviour.lower(), _WORDS[word]
