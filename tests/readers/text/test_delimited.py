import csv
import gzip

import numpy as np
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.text import delimited, files, packing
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
    assert [list(row.values()) for row in table.table(dict(enumerate(header))).to_pylist()] == rows
    blocks = [table.parse(chunk, header) for chunk in table.chunks(1 + seed)]
    assert [list(row) for block in blocks for row in block.frame.rows()] == rows
    assert not any(block.bad for block in blocks)


def test_a_short_row_is_named_by_its_line(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("title\n\na,b,c\n1,2,3\n\n4,5\n6,7,8\n")
    with pytest.raises(UserError, match="line 6: 2 cells, but the header has 3"):
        open_delimited(path).table({0: "a"})


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 7, 64])
def test_blocks_hold_whole_lines(tmp_path, ending, size):
    lines = [b"x" * length + ending for length in np.random.default_rng(size).integers(0, 12, 40)]
    (tmp_path / "log").write_bytes(b"".join(lines))
    blocks = files.open_file(tmp_path / "log").blocks(size=size)
    assert [line for block in blocks for line in block.splitlines(keepends=True)] == lines


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(b"a,b,c\n" * 100_000 + b"x" * 5000))
    for module, limit, value, message in [
        (files, "MAX_LINE_BYTES", 4000, "a line is longer"),
        (packing, "MAX_UNPACKED_BYTES", 100_000, "unpacks to more"),
        (delimited, "MAX_COLUMNS", 2, "3 columns"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(UserError, match=message):
            patch.setattr(module, limit, value)
            open_delimited(path)
            list(files.open_file(path).blocks(size=1000))


def test_linked_folders_are_read_once(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").touch()
    (tmp_path / "logs/.DS_Store").touch()
    (tmp_path / "logs/again").symlink_to(tmp_path)
    assert [file.path for file in files.open_files(tmp_path)] == [tmp_path / "logs/a.log"]


@pytest.mark.parametrize("third", ['3,"open,c', '3,b,"open', '3,"open,c\n4,b,c\n5,"b",c'])
def test_a_quote_left_open_does_not_hide_rows(tmp_path, third):
    (path := tmp_path / "t.csv").write_text(f"x,y,z\n1,b,c\n{third}\n6,b,c\n7,b,c\n")
    table = open_delimited(path)
    for strictly in (lambda: table.table({0: "x"}), lambda: list(table.rows())):
        with pytest.raises(UserError, match="line 3: a quote is left open"):
            strictly()
    blocks = [table.parse(chunk, ["x"]) for chunk in table.chunks()]
    assert [x for block in blocks for x in block.frame["x"]] == ["1", *"45" * ("4" in third), "6", "7"]
    assert [cause for block in blocks for _, cause in block.bad] == ["a quote is left open"]


@pytest.mark.parametrize("cell", ["f(a, b)\ng()", "f(a,b,c,d)\ng(a,b,c,d)", "a\n1,2,3\n4,5,6"])
def test_a_cell_may_hold_lines(tmp_path, cell):
    (path := tmp_path / "t.csv").write_text(f'x,y,z\n1,"{cell}",c\n')
    assert open_delimited(path).table({1: "y"}).to_pydict() == {"y": [cell]}


def test_a_stray_quote_within_a_cell_opens_nothing(tmp_path):
    (path := tmp_path / "t.csv").write_text('x,y\n1,5" disk\n' + "2,b\n" * 50)
    table = open_delimited(path)
    assert sum(len(table.parse(chunk, ["y"]).frame) for chunk in table.chunks(16)) == 51
