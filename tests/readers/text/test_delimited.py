import csv
import gzip

import numpy as np
import pyarrow as pa
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.text import delimited, files
from crosshunt.readers.text.delimited import open_delimited

CELLS = ["a", "b c", "1,5", "x;y", "p|q", 'say "hi"', "two\nlines", "é", "12", "0.5"]


@pytest.mark.parametrize("seed", range(40))
def test_any_table_that_csv_writes_is_read_back(tmp_path, seed):
    generator = np.random.default_rng(seed)
    width, separator = int(generator.integers(2, 8)), ",;\t|"[seed % 4]
    header = [f"column {at}" for at in range(width)]
    rows = generator.choice(CELLS, (int(generator.integers(5, 90)), width)).tolist()
    above = [[], [["A title"], []], [["A title"] + [""] * (width - 1)]][seed % 3]
    path = tmp_path / "dätä [1].csv"
    with path.open("w", newline="", encoding=["utf-8", "utf-8-sig"][seed // 4 % 2]) as file:
        csv.writer(file, delimiter=separator).writerows([*above, header, *rows])
    table = open_delimited(path)
    assert (table.separator, table.header) == (separator, header)
    assert [cells for _, cells in table.rows()] == rows
    batches = pa.Table.from_batches(table.batches(dict(enumerate(header))))
    assert [list(row.values()) for row in batches.to_pylist()] == rows


def test_a_short_row_is_named_by_its_line(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("title\n\na,b,c\n1,2,3\n\n4,5\n6,7,8\n")
    with pytest.raises(UserError, match="line 6: 2 cells, but the header has 3"):
        list(open_delimited(path).batches({0: "a"}))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 7, 64])
def test_blocks_hold_whole_lines(tmp_path, ending, size):
    lines = [b"x" * length + ending for length in np.random.default_rng(size).integers(0, 12, 40)]
    (tmp_path / "log").write_bytes(b"".join(lines))
    blocks = files.line_blocks(tmp_path / "log", size=size)
    assert [line for block in blocks for line in block.splitlines(keepends=True)] == lines


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(b"a,b,c\n" * 100_000 + b"x" * 5000))
    for module, limit, value, message in [
        (files, "MAX_LINE_BYTES", 4000, "a line is longer"),
        (files, "MAX_UNPACKED_BYTES", 100_000, "unpacks to more"),
        (delimited, "MAX_COLUMNS", 2, "3 columns"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(UserError, match=message):
            patch.setattr(module, limit, value)
            open_delimited(path)
            list(files.line_blocks(path, size=1000))


def test_linked_folders_are_read_once(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").touch()
    (tmp_path / "logs/.DS_Store").touch()
    (tmp_path / "logs/again").symlink_to(tmp_path)
    assert files.find_files(tmp_path) == [tmp_path / "logs/a.log"]


@pytest.mark.parametrize("third", ['3,"open,c', '3,b,"open', '3,"open,c\n4,b,c\n5,"b",c'])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_quote_left_open_does_not_hide_rows(tmp_path, third, streamed):
    (path := tmp_path / "t.csv").write_text(f"x,y,z\n1,b,c\n{third}\n6,b,c\n7,b,c\n")
    table, columns = open_delimited(path), {0: "x", 1: "y"}
    with pytest.raises(UserError, match="line 3: a quote is left open"):
        list(table.batches(columns, on_bad_row=len)) if streamed else table.table(columns)


def test_a_cell_may_hold_lines(tmp_path):
    (path := tmp_path / "t.csv").write_text('x,y,z\n1,"f(a, b)\ng()",c\n')
    assert open_delimited(path).table({1: "y"}).to_pydict() == {"y": ["f(a, b)\ng()"]}
