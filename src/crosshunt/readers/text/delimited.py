"""Delimited text: it finds the separator and the header row, and cuts the rows below into chunks."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.text.files import BLOCK_BYTES, HEAD_BYTES, MAX_LINE_BYTES, File, open_file, to_text
from crosshunt.readers.text.records import SAMPLE_RECORDS, WHOLE, Block, Record, Records, count_of, in_threads

if TYPE_CHECKING:
    import pyarrow as pa

SEPARATORS = ",;\t|"
MAX_COLUMNS = 200_000
SAMPLE_ROWS = 60
OPEN_QUOTE = "a quote is left open"
_QUOTE, _LINE_FEED = b'"\n'

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass
class Delimited(Records):
    """Where a file's table starts, and how it is separated."""

    file: File
    separator: str
    header: list[str]
    """The first row of the table, each cell stripped of outer spaces. Names may be empty or repeat."""
    first_line: int = 1
    """The number, from 1, of the line on which the data starts."""
    offset: int = 0
    """The byte at which the data starts."""
    quoted: bool = True
    """False for Zeek's logs, which have no quotes, and have remarks after `#`."""
    constants: Record = field(default_factory=dict)
    """Fields that a remark gives to every row."""
    padded: bool = False
    """Whether a space follows each separator, as it does in the header."""
    kind = "delimited text"
    is_open_ended = False

    def __post_init__(self) -> None:
        self.names = (*unique_names(self.header), *self.constants)

    @property
    def path(self) -> Path:
        """The file on disk."""
        return self.file.path

    @property
    def shape(self) -> Hashable:
        return self.names, self.separator, self.quoted, self.padded, *self.constants.values()

    def named(self, name: str) -> str | None:
        """A column also goes by `#` and its position, from 1."""
        if name[:1] == "#" and name[1:].isdecimal():
            return self.names[int(name[1:]) - 1] if int(name[1:]) <= len(self.header) else None
        return super().named(name)

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that the header has, in any letter case."""
        lowered = [cell.lower() for cell in self.header]
        return next((lowered.index(name.lower()) for name in names if name.lower() in lowered), None)

    def sample(self) -> list[Record]:
        lines = self.file.head[self.offset :].decode(errors="replace").splitlines(keepends=True)
        rows = (cells for _, cells in self._walk(lines, 0) if len(cells) == len(self.header))
        return [
            dict(zip(self.names, row, strict=False)) | self.constants for row in islice(rows, SAMPLE_RECORDS)
        ]

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        rest = b""
        for block in self.file.blocks(start=self.offset, size=size):
            block = rest + block
            end = self._end_of_rows(block) if self.quoted and b'"' in block else len(block)
            if end:
                yield block[:end]
            rest = block[end:]
        if rest:
            yield rest

    def count(self, chunk: bytes) -> int:
        return super().count(b"".join(chunk.split(b'"')[::2]) if self.quoted else chunk)

    def parse(self, chunk: bytes, names: Collection[str]) -> Block:
        is_whole = WHOLE in names and WHOLE not in self.names
        columns = {
            self._positions[name]: name
            for name in (self.names if is_whole else names)
            if name not in self.constants
        }
        cells, block = self._cells(chunk, columns or {0: "\0"})
        constants = {name: pl.lit(value) for name, value in self.constants.items() if name in names}
        whole = [pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).alias(WHOLE)] * is_whole
        block.frame = pl.DataFrame(cells).with_columns(*whole, **constants)
        return block

    def table(self, columns: Mapping[int, str]) -> pa.Table:
        """The columns at these positions, under these names, as text. An empty cell is null.

        A row that cannot be read is an error that names its line.
        """
        import pyarrow as pa

        tables, line = (
            [pa.schema(dict.fromkeys(columns.values(), pa.string())).empty_table()],
            self.first_line,
        )
        chunks = self.chunks(max(BLOCK_BYTES, 256 * len(self.header)))
        for cells, block in in_threads(lambda chunk: self._cells(chunk, columns), chunks):
            for at, cause in block.bad:
                raise self._fault(line + at, cause)
            tables.append(cells)
            line += block.line_count
        return pa.concat_tables(tables[1:] or tables)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells, whatever their count. Empty rows are passed over."""
        line = self.first_line
        for chunk in self.chunks():
            for at, cause in self._without_open_quotes(chunk)[1]:
                raise self._fault(line + at, cause)
            lines = [to_text(text, self.file) for text in chunk.splitlines(keepends=True)]
            yield from ((at, cells) for at, cells in self._walk(lines, line) if "".join(cells).strip())
            line += len(lines)

    def check_width(self, line: int, cells: Sequence[str]) -> None:
        """Refuse a row that has more or fewer cells than the header."""
        if len(cells) != len(self.header):
            raise self._fault(line, self._uneven(cells))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def _uneven(self, cells: Sequence[str]) -> str:
        return f"{len(cells)} cells, but the header has {len(self.header)}"

    def _fault(self, line: int, cause: str) -> UserError:
        if cause == OPEN_QUOTE:
            return UserError(f"{self.file}, line {line}: {cause}, and hides the rows below. Close it.")
        short = int(cause.split()[0]) < len(self.header)
        question = "Was the file cut short?" if short else "Is a quote missing?"
        return UserError(f"{self.file}, line {line}: {cause}. {question}")

    def _walk(self, lines: Iterable[str], first: int) -> Iterator[tuple[int, list[str]]]:
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=self.padded)
        line = first
        for cells in reader:
            yield line, cells
            line = first + reader.line_num

    def _cells(self, chunk: bytes, columns: Mapping[int, str]) -> tuple[pa.Table, Block]:
        """Arrow parses. It does not count lines, so Python walks the chunk when a line is asked for."""
        count = count_of(chunk, _LINE_FEED) or chunk.count(b"\r")
        count += not chunk.endswith((b"\n", b"\r"))
        if not self.quoted and b"#" in chunk:
            chunk = re.sub(rb"(?m)^#(?![A-Z])[^\r\n]*", lambda remark: self.pass_remark(remark[0]), chunk)
        if self.padded:
            chunk = re.sub(rb'("[^"]*")|(?<=%b) +' % re.escape(self.separator).encode(), rb"\1", chunk)
        cells, uneven = self._by_arrow(chunk, columns)
        bad: list[tuple[int, str]] = []
        if self.quoted and (
            uneven or len(cells) < count or chunk.count(b'"', chunk.rfind(b"\n", 0, -1) + 1) % 2
        ):
            chunk, bad = self._without_open_quotes(chunk)
            cells, uneven = self._by_arrow(chunk, columns) if bad else (cells, uneven)

        @cache
        def walked() -> tuple[list[int], list[tuple[int, str]]]:
            lines = (line.decode(errors="replace") for line in chunk.splitlines(keepends=True))
            rows = [(at, row) for at, row in self._walk(lines, 0) if row]
            odd = [(at, row) for at, row in rows if len(row) != len(self.header) and _has_text("".join(row))]
            even = [at for at, row in rows if len(row) == len(self.header)]
            return even, [(at, self._uneven(row)) for at, row in odd]

        bad = sorted(bad + walked()[1]) if uneven else bad
        return cells, Block(
            pl.DataFrame(), count, bad, int if len(cells) == count else lambda row: walked()[0][row]
        )

    def _by_arrow(self, chunk: bytes, columns: Mapping[int, str]) -> tuple[pa.Table, bool]:
        """The rows of the right width, and whether there were others."""
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        uneven = []

        def skip(row: arrow_csv.InvalidRow) -> str:
            uneven.append(_has_text(row.text.replace(self.separator, "")))
            return "skip"

        names = [columns.get(position, f"\0{position}") for position in range(len(self.header))]
        try:
            cells = arrow_csv.read_csv(
                pa.py_buffer(chunk or b"\n"),
                arrow_csv.ReadOptions(column_names=names, block_size=len(chunk) + 2, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quoted and '"',
                    newlines_in_values=True,
                    invalid_row_handler=skip,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(columns.values(), pa.string()),
                    include_columns=list(columns.values()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            to_text(chunk, self.file)
            raise UserError(f"{self.file}: not a table ({error}).") from error
        return cells, any(uneven)

    def pass_remark(self, remark: bytes) -> bytes:
        """Nothing, unless the remark gives the rows below other columns, which is an error."""
        if remark.startswith(b"#fields") and _zeek_fields(remark)[1] != self.header:
            raise UserError(
                f"{self.file}: logs with different #fields were joined here. Give them separately."
            )
        return b""

    def _sound(self) -> re.Pattern[bytes]:
        """Text up to a quote left open. A quoted cell may hold lines if it is closed where a cell ends."""
        edge = re.escape(self.separator).encode() + rb"\r\n"
        quoted = rb'"(?:[^"\r\n]++|"")*+"|"(?:[^"]++|"")*+"(?= *(?:[%b]|\Z))' % edge
        return re.compile(rb'(?:[^"]++|(?<=[^%b])"|%b)*+' % (edge, quoted))

    def _without_open_quotes(self, chunk: bytes) -> tuple[bytes, list[tuple[int, str]]]:
        """Empty each line that leaves a quote open, so that it hides no other."""
        kept, bad, start, line = [], [], 0, 0
        while self.quoted and (at := self._sound().match(chunk, start).end()) < len(chunk):  # type: ignore[union-attr]
            kept.append(chunk[start : max(start, chunk.rfind(b"\n", start, at) + 1)])
            line += kept[-1].count(b"\n")
            bad.append((line, OPEN_QUOTE))
            start = chunk.find(b"\n", at) % (len(chunk) + 1)
        return b"".join([*kept, chunk[start:]]), bad

    def _end_of_rows(self, block: bytes) -> int:
        """The end of the last line that is not within a quoted cell."""
        end, quotes = len(block), count_of(block, _QUOTE)
        while quotes % 2:
            start = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
            end, quotes = start, quotes - block.count(b'"', start, end)
        # A stray quote, as in 5" disk, makes the count odd, and yet opens nothing.
        return end or len(block) * (len(block) > MAX_LINE_BYTES or bool(self._sound().fullmatch(block)))


def open_delimited(
    file: File | Path, is_header: Callable[[list[str]], bool] | None = None, *, headerless: bool = False
) -> Delimited:
    """Find the table in a file, below any title or empty rows.

    `is_header` gets a row's cells in lower case, and settles which row is the header when the caller knows
    what to expect. With `headerless`, the table's first row is data as well as `header`.
    """
    file = file if isinstance(file, File) else open_file(file)
    head = file.head
    if fields := re.search(rb"(?:^|[\r\n])(#fields[^\r\n]*)", head[:4096]):
        kind = re.search(rb"#path\W(\w+)", head[: fields.start(1)])
        return Delimited(
            file, *_zeek_fields(fields[1]), 1, 0, False, {"_path": kind[1].decode()} if kind else {}
        )
    if len(head) == HEAD_BYTES:  # whole lines, and more than one even if they are long
        head = b"".join(islice(file.blocks(size=HEAD_BYTES), 1 if head.count(b"\n") > 2 else 3))
    raw = head.splitlines(keepends=True)
    top = b"".join(raw[:SAMPLE_ROWS])
    used = [separator for separator in SEPARATORS if separator.encode() in top] + [" "] * bool(is_header)
    readings = [_reading(raw, separator, is_header) for separator in dict.fromkeys([",", *used])]
    found = max(filter(None, readings), key=lambda reading: reading[0], default=None)
    if found is None:
        raise UserError(f"{file}: the file is empty.")
    _, separator, (start, end, header) = found
    to_text(b"".join(raw[start:end]), file)
    if len(header) > MAX_COLUMNS:
        raise UserError(f"{file}: {len(header):,} columns, which is past the limit of {MAX_COLUMNS:,}.")
    skipped = start if headerless else end
    padded = (
        separator != " "
        and raw[start].count(f"{separator} ".encode()) == raw[start].count(separator.encode()) > 0
    )
    return Delimited(file, separator, header, skipped + 1, sum(map(len, raw[:skipped])), padded=padded)


def unique_names(names: Sequence[str]) -> list[str]:
    """Name the unnamed and number the repeats as pandas does, so that its copy of a file reads the same."""
    seen: Counter[str] = Counter()
    unique = []
    for position, name in enumerate(names):
        name = stem = name or f"Unnamed: {position}"
        while name in seen:
            name = f"{stem}.{seen[stem]}"
            seen[stem] += 1
        seen[name] += 1
        unique.append(name)
    return unique


_Row = tuple[int, int, list[str]]  # lines before it, lines up to its end, cells


def _reading(
    lines: list[bytes], separator: str, is_header: Callable[[list[str]], bool] | None
) -> tuple[tuple[int, ...], str, _Row] | None:
    """How well `separator` explains the sample, and the header that it gives.

    Decimal commas also cut rows evenly, but not the header, so the reading that starts higher is better.
    """
    texts = (line.decode(errors="replace") for line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=separator != " ")
    rows: list[_Row] = []
    start = 0
    for cells in islice(reader, 2 if separator == " " else SAMPLE_ROWS):
        if any(map(str.strip, cells)):
            rows.append((start, reader.line_num, list(map(str.strip, cells))))
        start = reader.line_num
    if not rows:
        return None
    widths = Counter(len(cells) for _, _, cells in rows)
    width = max(widths, key=lambda width: (widths[width] * min(width - 0.9, 3), width))
    for (_, _, above), (_, _, cells) in pairwise(
        rows if any("\n" in "".join(row[2][5:6]) for row in rows) else ()
    ):
        if len(cells) > 5 == sum(map(bool, above)) and cells[3].isdecimal() and not above[3].isdecimal():
            above[5:] = ["Message", *[""] * (len(cells) - 6)]  # the Event Viewer gives this column no name
            break
    known = next((row for row in rows if is_header and is_header([cell.lower() for cell in row[2]])), None)
    if separator == " " and (
        known is not rows[0] or len(widths) > 1 or set(SEPARATORS) & set("".join(known[2]))
    ):
        return None
    header = known or next((row for row in rows if _fills(row[2], width)), rows[0])
    below = [cells for start, _, cells in rows if start >= header[0]]
    even = sum(len(cells) == len(header[2]) for cells in below) / len(rows)
    fit = (known is not None, len(header[2]) > 1 and even > 0.3, round(even), -header[0], len(header[2]))
    return fit, separator, header


def _fills(cells: list[str], width: int) -> bool:
    """Whether a row spans the table, as a title does not, even when a spreadsheet pads it."""
    filled = sum(map(bool, cells))
    if len(cells) != width:
        return filled > max(width / 2, 3)  # a header that disagrees with its rows is an error, not a title
    return width == 1 or (any(cells[1:]) and 2 * (filled + (not cells[0])) > width)  # an index has no name


def _zeek_fields(line: bytes) -> tuple[str, list[str]]:
    """The separator and the names of a `#fields` line."""
    text = line.decode(errors="replace").removeprefix("#fields")
    separator = text[:1] if text[:1].isascii() and text else "\t"
    return separator, [name.strip() for name in text[1:].rstrip(separator).split(separator)]


def _has_text(text: str) -> bool:
    return bool(text.strip(' \t"\x1a'))
