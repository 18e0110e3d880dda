"""The compiled parsers against Python's own."""

import csv
import io
import ipaddress
import json
import math

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from crosshunt.kernels import addresses
from crosshunt.kernels.cells import UNREAD, Cells, cut
from crosshunt.kernels.json_cells import find_values, hash_paths
from crosshunt.kernels.keys import spans_of

seeded = settings(max_examples=150, derandomize=True, deadline=None)


def cells_of(texts):
    return Cells(*spans_of(pa.array(texts, pa.string())))


@seeded
@given(
    st.lists(st.lists(st.text('ab1 ,;"\né', max_size=30), min_size=3, max_size=3), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_cut_finds_the_cells_and_lines_that_csv_wrote(rows, separator, ending, quoting, ended):
    text, lines = io.StringIO(), []
    for number, row in enumerate(rows):
        lines.append(text.getvalue().count("\n"))
        csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerow([*row, number])
    content = text.getvalue() if ended else text.getvalue().removesuffix(ending)
    data = np.frombuffer(content.encode(), np.uint8)
    starts, ends, found, odd, count = cut(data, ord(separator), 4, np.array([1, 3]))
    assert (found.tolist(), odd, count) == (lines, [], text.getvalue().count("\n"))
    places, words = Cells(data, starts[0], ends[0]).words()
    assert [words[place].replace('""', '"') for place in places] == [
        row[1].strip(' "').strip() for row in rows
    ]
    assert Cells(data, starts[1], ends[1]).numbers().tolist() == list(range(len(rows)))


@seeded
@given(st.lists(st.sampled_from([b"a", b",", b'"', b"\n", b"\r", b" ", b"#", b"\0", b"x" * 61]), max_size=80))
def test_cut_stays_inside_any_bytes(pieces):
    data = np.frombuffer(b"".join(pieces), np.uint8)
    starts, ends, lines, odd, count = cut(data, ord(","), 3, np.array([0, 2]))
    assert ((starts >= 0) & (starts <= ends) & (ends <= len(data))).all()
    named = [*lines.tolist(), *(line for line, *_ in odd)]
    assert len(set(named)) == len(named) and all(line < count for line in named)


@seeded
@given(st.lists(st.from_regex(r"[0-9]{1,15}(\.[0-9]{1,20})?", fullmatch=True), min_size=1))
def test_numbers_agree_with_float(texts):
    np.testing.assert_allclose(cells_of(texts).numbers(), [float(text) for text in texts], 1e-15, 1e-15)


def test_other_spellings_are_left_to_the_slow_reader():
    values = cells_of(["", "-", "-1", "1e3", "0x10", "1.2.3", "1,5", "9" * 19, "1.234", "é"]).numbers(
        whole=True
    )
    assert all(map(math.isnan, values[:2])) and (values[2:] == UNREAD).all()


@seeded
@given(st.lists(st.ip_addresses(), min_size=1))
def test_addresses_survive_any_spelling(found):
    expected = [str(getattr(address, "ipv4_mapped", None) or address) for address in found]
    for spell in (str, lambda address: address.exploded.upper()):
        assert addresses.to_text(addresses.from_text(map(spell, found))).to_pylist() == expected


@settings(seeded, max_examples=600)
@given(
    st.lists(st.sampled_from(["1", "25", "256", "f", ":", "::", ".", "1.2.3.4", "1:2:3:", "g"]), max_size=9)
)
def test_only_what_ipaddress_accepts_is_an_address(pieces):
    text = "".join(pieces)
    packed, valid = addresses.parse_spans(*cells_of([text, "1"]))
    try:
        expected = ipaddress.ip_address(text)
    except ValueError:
        assert not valid[0]
    else:
        assert valid[0] and ipaddress.ip_address(addresses.to_text(packed)[0].as_py()) == expected


scalars = st.none() | st.booleans() | st.integers() | st.text('ab"\\{}[],: é\n', max_size=20)
keys = st.sampled_from(["a", "b", "a.b"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=6
)


@seeded
@given(
    st.lists(st.tuples(st.dictionaries(keys, values), st.none() | st.integers(1, 40)), min_size=1),
    st.booleans(),
)
def test_json_values_agree_with_json_and_cut_lines_are_named(records, compact):
    whole = [json.dumps(record, separators=(",", ":") if compact else None) for record, _ in records]
    lines = [line[:length] for line, (_, length) in zip(whole, records, strict=True)]
    data, paths = np.frombuffer("\r\n".join(lines).encode(), np.uint8), [("a",), ("a", "b"), ("a.b",)]
    starts, ends, good, wrong, count, _ = find_values(data, hash_paths(tuple(paths)), len(lines))
    assert (wrong, count) == ([n for n, line in enumerate(lines) if line != whole[n]], len(lines))
    for path, *spans in zip(paths, starts, ends, strict=True):
        places, words = Cells(data, *spans).words()
        for line, place in zip(good, places, strict=True):
            value = records[line][0]
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            text = "" if value is None or isinstance(value, dict | list) else json.dumps(value)
            assert words[place] == (text[1:-1].strip() if isinstance(value, str) else text)
