"""The one place where delimited files open: it finds the separator and the header row."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from crosshunt.errors import UserError
from crosshunt.readers.text.files import (
    BLOCK_BYTES,
    BYTE_ORDER_MARK,
    MAX_LINE_BYTES,
    line_blocks,
    open_bytes,
    to_text,
)

if TYPE_CHECKING:
    import pyarrow as pa

Cells = TypeVar("Cells", "pa.Table", "pa.RecordBatch")

SEPARATORS = ",;\t|"
MAX_COLUMNS = 200_000
SAMPLE_LINES = 60

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class Delimited:
    """Where a file's table starts, and how it is separated."""

    path: Path
    separator: str
    header: list[str]
    """The first row of the table, each cell stripped of outer spaces. Names may be empty or repeat."""
    first_line: int
    """The number, from 1, of the line on which the data starts."""
    offset: int
    """The byte at which the data starts."""

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that the header has, in any letter case."""
        lowered = [cell.lower() for cell in self.header]
        return next((lowered.index(name.lower()) for name in names if name.lower() in lowered), None)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells, whatever their count. Empty rows are passed over."""
        lines = (
            to_text(line, self.path)
            for block in line_blocks(self.path, start=self.offset)
            for line in block.splitlines(keepends=True)
        )
        reader = csv.reader(lines, delimiter=self.separator)
        line = self.first_line
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise UserError(f"{self.path}, line {line}: {error}. Is a quote left open?") from error

    def check_width(self, line: int, cells: Sequence[str]) -> None:
        """Refuse a row that has more or fewer cells than the header."""
        if len(cells) != len(self.header):
            question = "Was the file cut short?" if len(cells) < len(self.header) else "Is a quote missing?"
            raise UserError(
                f"{self.path}, line {line}: {len(cells)} cells, but the header has {len(self.header)}. "
                + question
            )

    def table(self, columns: Mapping[int, str]) -> pa.Table:
        """The columns at these positions, under these names, as text. An empty cell is null.

        A row of the wrong width is an error that names its line.
        """
        import pyarrow as pa
        from pyarrow.csv import read_csv

        with self._for_arrow(columns, None) as (stream, *options):
            if stream.peek(1):
                return self._checked(read_csv(stream, *options)).select(list(columns.values()))
        return pa.schema(dict.fromkeys(columns.values(), pa.string())).empty_table()

    def batches(
        self, columns: Mapping[int, str], *, on_bad_row: Callable[[str], None] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The same, streamed. If `on_bad_row` takes the text of a row of the wrong width, it is skipped."""
        from pyarrow.csv import open_csv

        with self._for_arrow(columns, on_bad_row) as (stream, *options):
            if stream.peek(1):
                for batch in open_csv(stream, *options):
                    yield self._checked(batch).select(list(columns.values()))

    @contextmanager
    def _for_arrow(
        self, columns: Mapping[int, str], on_bad_row: Callable[[str], None] | None
    ) -> Iterator[tuple[Any, ...]]:
        """The stream at its first row, and the options of Arrow's readers, whose errors get a place."""
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        def bad_row(row: arrow_csv.InvalidRow) -> str:
            if not row.text.strip(f' \t"{self.separator}'):
                return "skip"
            if on_bad_row is None or self._holds_rows(row.text):
                return "error"
            on_bad_row(row.text)
            return "skip"

        names = [columns.get(position, f"\0{position}") for position in range(len(self.header))]
        read = list(dict.fromkeys([*columns.values(), names[-1]]))  # the last could hide rows from `_checked`
        block_bytes = max(BLOCK_BYTES, 256 * len(names))
        with open_bytes(self.path) as stream:
            stream.read(self.offset)
            try:
                yield (
                    stream,
                    arrow_csv.ReadOptions(column_names=names, block_size=block_bytes),
                    arrow_csv.ParseOptions(
                        delimiter=self.separator, newlines_in_values=True, invalid_row_handler=bad_row
                    ),
                    arrow_csv.ConvertOptions(
                        column_types=dict.fromkeys(read, pa.string()),
                        include_columns=read,
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
            except pa.ArrowInvalid as error:
                self._find_fault(even=on_bad_row is None)
                raise UserError(
                    f"{self.path}: a row is longer than {block_bytes >> 20} MiB, or a quote is left open."
                ) from error

    def _checked(self, cells: Cells) -> Cells:
        """Refuse cells in which a quote left open has swallowed rows, and yet the row has its width."""
        import numpy as np

        for column in cells.columns:
            for chunk in getattr(column, "chunks", [column]):
                broken = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) == ord("\n")).any()
                if broken and any(map(self._holds_rows, filter(None, chunk.to_pylist()))):
                    self._find_fault(even=False)
        return cells

    def _holds_rows(self, text: str) -> bool:
        """Whether text has line breaks, and as many separators as rows would bring with them."""
        breaks, separators = text.strip().count("\n"), len(self.header) - 1
        return separators > 1 and text.count(self.separator) >= breaks * separators > 0

    def _find_fault(self, *, even: bool) -> None:
        """Arrow does not count lines, so the slow reader finds the place. With `even`, widths count too."""
        for line, cells in self.rows():
            if any(map(self._holds_rows, cells)):
                raise UserError(
                    f"{self.path}, line {line}: a quote is left open, and hides the rows below. Close it."
                )
            if even:
                self.check_width(line, cells)


def open_delimited(
    path: Path, is_header: Callable[[list[str]], bool] | None = None, *, headerless: bool = False
) -> Delimited:
    """Find the table in a file, below any title or empty rows.

    `is_header` gets a row's cells in lower case, and settles which row is the header when the caller knows
    what to expect. With `headerless`, the table's first row is data as well as `header`.
    """
    with open_bytes(path) as stream:
        mark = len(BYTE_ORDER_MARK) * (stream.read(len(BYTE_ORDER_MARK)) == BYTE_ORDER_MARK)
    blocks = line_blocks(path, size=1 << 16)
    raw: list[bytes] = []
    for block in blocks:
        raw += block.splitlines(keepends=True)[: SAMPLE_LINES - len(raw)]
        if len(raw) == SAMPLE_LINES or sum(map(len, raw)) > BLOCK_BYTES:
            break
    lines = [to_text(line, path) for line in raw]

    used = [separator for separator in SEPARATORS if any(separator in line for line in lines)]
    readings = [_reading(lines, separator, is_header) for separator in dict.fromkeys([",", *used])]
    found = max(filter(None, readings), key=lambda reading: reading[0], default=None)
    if found is None:
        raise UserError(f"{path}: the file is empty.")
    _, separator, (start, end, header) = found
    if len(header) > MAX_COLUMNS:
        raise UserError(f"{path}: {len(header):,} columns, which is past the limit of {MAX_COLUMNS:,}.")
    skipped = start if headerless else end
    return Delimited(path, separator, header, skipped + 1, mark + sum(map(len, raw[:skipped])))


_Row = tuple[int, int, list[str]]  # lines before it, lines up to its end, cells


def _reading(
    lines: list[str], separator: str, is_header: Callable[[list[str]], bool] | None
) -> tuple[tuple[int, ...], str, _Row] | None:
    """How well `separator` explains the sample, and the header that it gives.

    Decimal commas also cut rows evenly, but not the header, so the reading that starts higher is better.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    start = 0
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            rows.append((start, reader.line_num, stripped))
        start = reader.line_num
    if not rows:
        return None
    widths = Counter(len(cells) for _, _, cells in rows)
    width = max(widths, key=lambda width: (widths[width] * min(width - 0.9, 3), width))
    known = next((row for row in rows if is_header and is_header([cell.lower() for cell in row[2]])), None)
    header = known or next((row for row in rows if _fills(row[2], width)), rows[0])
    below = [cells for start, _, cells in rows if start >= header[0]]
    even = sum(len(cells) == len(header[2]) for cells in below) / len(rows)
    return (
        (known is not None, len(header[2]) > 1 and even > 0.3, round(even), -header[0], len(header[2])),
        separator,
        header,
    )


def _fills(cells: list[str], width: int) -> bool:
    """Whether a row spans the table, as a title does not, even when a spreadsheet pads it."""
    filled = sum(map(bool, cells))
    if len(cells) != width:
        return filled > max(width / 2, 3)  # a header that disagrees with its rows is an error, not a title
    return width == 1 or (any(cells[1:]) and 2 * (filled + (not cells[0])) > width)  # an index has no name
