"""The compiled parsers against Python's own."""

import csv
import io
import ipaddress
import json
import math
from functools import reduce

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from crosshunt.kernels import addresses
from crosshunt.kernels.cells import UNREAD, Cells, cut_delimited
from crosshunt.kernels.json_cells import cut_json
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
    columns, found, odd, count = cut_delimited(content.encode(), separator, 4, [1, 3])
    assert (found.tolist(), odd, count) == (lines, [], text.getvalue().count("\n"))
    places, words = columns[1].words()
    assert [words[place].replace('""', '"') for place in places] == [
        row[1].strip(' "').strip() for row in rows
    ]
    assert columns[3].numbers().tolist() == list(range(len(rows)))


@seeded
@given(st.lists(st.sampled_from([b"a", b",", b'"', b"\n", b"\r", b" ", b"#", b"\0", b"x" * 61]), max_size=80))
def test_cut_stays_inside_any_bytes(pieces):
    columns, lines, odd, count = cut_delimited(b"".join(pieces), ",", 3, [0, 2])
    for data, starts, ends in columns.values():
        assert ((starts >= 0) & (starts <= ends) & (ends <= len(data))).all()
    named = [*lines.tolist(), *(line for line, *_ in odd)]
    assert len(set(named)) == len(named) and all(line < count for line in named)


@seeded
@given(st.lists(st.from_regex(r"[0-9]{1,15}(\.[0-9]{1,20})?|1[0-9]{18}", fullmatch=True), min_size=1))
def test_numbers_agree_with_float(texts):
    np.testing.assert_allclose(cells_of(texts).numbers(), [float(text) for text in texts], 1e-15, 1e-15)


def test_other_spellings_are_left_to_the_slow_reader():
    values = cells_of(["", "-", "-1", "1e3", "0x10", "1.2.3", "1,5", "9" * 20, "1.234", "é"]).numbers(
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
    wanted = {"a": [("a",)], "a.b": [("a", "b"), ("a.b",)]}
    columns, good, wrong, count = cut_json("\r\n".join(lines).encode(), wanted)
    assert (wrong, count) == ([n for n, line in enumerate(lines) if line != whole[n]], len(lines))
    for name, paths in wanted.items():
        column = columns.get(name, pa.nulls(len(good)))
        places, words = (column if isinstance(column, Cells) else Cells.of(column)).words()
        for line, place in zip(good, places, strict=True):
            found = [reduce(inside, path, records[line][0]) for path in paths]
            if not any(isinstance(value, list) for value in found):
                texts = [
                    value if isinstance(value, str) else json.dumps(value)
                    for value in found
                    if value is not None and not isinstance(value, dict)
                ]
                assert words[place] == next(filter(None, texts), "").strip()


def inside(value, key):
    return value.get(key) if isinstance(value, dict) else None


def test_a_list_of_one_value_is_that_value():
    columns, *_ = cut_json(
        b'{"a": ["x"], "b": [{"a": 1}]}', {"a": [("a",)], "b": [("b",)], "c": [("b", "a")]}
    )
    assert {name: column.words()[1] for name, column in columns.items()} == {"a": ["x"]}
