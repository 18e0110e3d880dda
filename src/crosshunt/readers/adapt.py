"""ADAPT's Boolean matrices: a file a view, a row a process, a column an attribute."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csc_array, csr_array, hstack

from crosshunt.errors import UserError
from crosshunt.progress import progress
from crosshunt.readers.text.delimited import Delimited, open_delimited
from crosshunt.readers.text.files import File, plain_name
from crosshunt.records.behaviours import VIEWS, Behaviours

_FILE_NAME = re.compile(rf"process({'|'.join(VIEWS)}|all)\.(csv|tsv|txt)")
_PREFIX = re.compile(r"x([0-3])_(.*)", re.IGNORECASE | re.DOTALL)  # of ProcessAll's columns, in VIEWS' order
_IDS = ("object_id", "uuid")
_CELLS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}
_ID_LETTERS = bytes(range(ord("!"), ord("~") + 1)).replace(b'"', b"")

_Rows = tuple[pl.Series, np.ndarray, np.ndarray]  # ids, ones in each row, their columns


@dataclass
class _Matrix:
    ids: pl.Series
    cells: csr_array
    attributes: list[tuple[str, str]]


def view_of(path: File) -> str | None:
    """The view that a file's name stands for, 'all' for ProcessAll, or None if it is no matrix."""
    found = _FILE_NAME.fullmatch(plain_name(path))
    return found[1] if found else None


def read_adapt(files: list[File]) -> Behaviours:
    """Join one folder's matrices on the process id. Every process of any view is kept."""
    notices: list[str] = []
    chosen: dict[str | None, File] = {}
    for path in files:
        other = chosen.setdefault(view_of(path), path)
        if other != path and plain_name(other) != plain_name(path):
            raise UserError(f"{path}: {other.name} holds the same view. Move one of them away.")
        if other != path:
            notices.append(f"{path.name} was passed over for {other.name}.")
    if set(VIEWS) <= set(chosen) and not any(_is_placeholder(_open(chosen[view])) for view in VIEWS):
        chosen.pop("all", None)  # it repeats the others
    tables = [_open(path) for path in chosen.values()]
    notices += [
        f"{table.file.name} is a placeholder, and was skipped." for table in tables if _is_placeholder(table)
    ]
    with ThreadPoolExecutor(2) as pool:
        matrices = list(pool.map(_read_matrix, [table for table in tables if not _is_placeholder(table)]))
    if not any(matrix.cells.nnz for matrix in matrices):
        raise UserError(f"{files[0].path.parent}: no process in these matrices has any attribute.")

    ids, blocks = _on_common_rows(matrices)
    attributes = [attribute for matrix in matrices for attribute in matrix.attributes]
    frame = pl.DataFrame(attributes, schema={"view": pl.String, "name": pl.String}, orient="row")
    return Behaviours.from_matrix(ids.to_frame("process_id"), hstack(blocks, format="csr"), frame, notices)


def _on_common_rows(matrices: list[_Matrix]) -> tuple[pl.Series, list[csr_array]]:
    """Every process id, and each matrix with a row for each. An id's letter case does not matter."""
    first = matrices[0].ids
    if all(
        matrix.ids.equals(first) for matrix in matrices[1:]
    ) and first.str.to_lowercase().n_unique() == len(first):
        return first, [matrix.cells for matrix in matrices]
    every = pl.concat([matrix.ids for matrix in matrices])
    keys = every.str.to_lowercase().to_frame("key").with_row_index("at")
    firsts = keys.select(pl.col("at").first().over("key")).to_series().to_numpy()
    is_first = firsts == np.arange(len(every))
    rows = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts]
    blocks = []
    for matrix in matrices:
        size, own, rows = len(matrix.ids), rows[: len(matrix.ids)], rows[len(matrix.ids) :]
        move = csc_array(
            (np.ones(size, bool), own, np.arange(size + 1, dtype=np.int32)), (is_first.sum(), size)
        )
        blocks.append(move.tocsr() @ matrix.cells)
    return every.filter(is_first), blocks


def _open(path: File) -> Delimited:
    return open_delimited(path, lambda cells: len(cells) > 1 and not set(cells).isdisjoint(_IDS))


def _is_placeholder(table: Delimited) -> bool:
    """ADAPT fills a view that a system lacks with made-up rows under `Dummy1, Dummy2`."""
    return len(table.header) > 1 and all(re.fullmatch(r"dummy\d*", name.lower()) for name in table.header[1:])


def _read_matrix(table: Delimited) -> _Matrix:
    if len(table.header) < 2:
        raise UserError(
            f"{table.file}: the header has no attribute after the process id. Was the file cut short?"
        )
    if len(table.header) > 2 and set(table.header[1:]) <= {"0", "1"}:
        raise UserError(f"{table.file}: the first row holds cells, not names. Is the header missing?")
    table.file.note(layout="ADAPT's matrix", fields={"view": view_of(table.file)})
    id_column = table.find(*_IDS) or 0
    attributes = [_attribute(table.file, name) for at, name in enumerate(table.header) if at != id_column]
    parts = (None if id_column else _plain_rows(table)) or list(_any_rows(table, id_column))
    ids = pl.concat([pl.Series(dtype=pl.String), *(part[0] for part in parts)], rechunk=True)
    if len(ids) > 2 and ids.head(100).is_in(["0", "1"]).all():
        raise UserError(
            f"{table.file}: the first column holds cells, not process ids. Is that column missing?"
        )
    ends = np.cumsum(np.concatenate([[0], *(part[1] for part in parts)]))
    columns = np.concatenate([np.zeros(0, np.int32), *(part[2] for part in parts)])
    starts = ends.astype(np.int32) if len(columns) < 2**31 else ends
    cells = csr_array((np.ones(len(columns), bool), columns, starts), (len(ids), len(attributes)))
    return _Matrix(ids, cells, attributes)


def _attribute(path: File, name: str) -> tuple[str, str]:
    """View and name, in the one letter case under which a source and a target are matched."""
    view = str(view_of(path))
    if view == "all" and name:
        if not (found := _PREFIX.fullmatch(name)):
            raise UserError(f"{path}: the column '{name[:60]}' lacks the prefix of its view, X0_ to X3_.")
        view, name = VIEWS[int(found[1])], found[2].strip()
    return view, name.upper() if view == "event" else name.lower()


def _plain_rows(table: Delimited) -> list[_Rows] | None:
    """Read without parsing, if every line is an id and then two bytes a cell. Otherwise None."""
    width = len(table.header) - 1
    zero, one = (int.from_bytes(f"{table.separator}{digit}".encode(), "little") for digit in "01")
    parts = []
    for block in progress(table.file.blocks(start=table.offset), f"Blocks of {table.file.name}"):
        text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
        breaks = np.flatnonzero(text == ord("\n"))
        starts, ends = np.append(0, breaks[:-1] + 1), breaks - (text[breaks - 1] == ord("\r"))
        starts, tails = starts[ends > starts], ends[ends > starts] - 2 * width
        if (tails <= starts).any():
            return None
        if not len(starts):
            continue
        cells = sliding_window_view(text, 2 * width)[tails].view("<u2").ravel()
        ones = np.flatnonzero(cells == one)
        if len(ones) + np.count_nonzero(cells == zero) != len(cells):
            return None
        ids = _spans(text, starts, tails)
        if ids.buffers()[2].to_pybytes().translate(None, _ID_LETTERS.replace(table.separator.encode(), b"")):
            return None
        parts.append(_sparse(pl.Series(ids).cast(pl.String), ones, width))
    return parts


def _spans(text: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    """These stretches of `text`. Given NumPy's arrays and not buffers, Arrow would import pandas."""
    offsets, wanted = map(pa.py_buffer, (np.column_stack([starts, ends]).ravel(), 2 * np.arange(len(starts))))
    pieces = pa.Array.from_buffers(
        pa.large_binary(), 2 * len(starts) - 1, [None, offsets, pa.py_buffer(text)]
    )
    return pieces.take(pa.Array.from_buffers(pa.int64(), len(starts), [None, wanted]))


def _any_rows(table: Delimited, id_column: int) -> Iterator[_Rows]:
    """Read quoted, padded or spelt-out cells, and name the place of anything else."""
    columns = [at for at in range(len(table.header)) if at != id_column]
    rows = table.rows()
    while chunk := list(islice(rows, 1 + (1 << 18) // len(columns))):
        ids, values = [], bytearray()
        for line, cells in chunk:
            table.check_width(line, cells)
            ids.append(cells.pop(id_column).strip())
            if not ids[-1]:
                raise UserError(f"{table.file}, line {line}: the process id is empty.")
            try:
                values += bytes(map(_CELLS.__getitem__, cells))
            except KeyError:
                values += bytes(_cell(table, line, at, cell) for at, cell in zip(columns, cells, strict=True))
        yield _sparse(pl.Series(ids), np.flatnonzero(np.frombuffer(values, bool)), len(columns))


def _cell(table: Delimited, line: int, column: int, text: str) -> int:
    if not text and not table.header[column]:  # a spreadsheet's empty column
        return 0
    value = _CELLS.get(text.strip(' \t"').lower())
    if value is None:
        raise UserError(
            f"{table.file}, line {line}, column {column + 1} ('{table.header[column][:60]}'): "
            f"the cell is '{text[:30]}', but must be 0 or 1.{'' if text else ' Was the file cut short?'}"
        )
    return value


def _sparse(ids: pl.Series, ones: np.ndarray, width: int) -> _Rows:
    rows, columns = np.divmod(ones.astype(np.int32), np.int32(width))
    return ids, np.bincount(rows, minlength=len(ids)), columns
