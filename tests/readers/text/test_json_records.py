import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.text import json_records
from crosshunt.readers.text.json_records import JsonFields

VALUES = st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.text(max_size=30)
FLAT = st.dictionaries(st.sampled_from("ab"), VALUES)
RECORDS = st.lists(st.builds(lambda own, inner: own | {"c": inner}, FLAT, FLAT), min_size=1, max_size=5)


def as_text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(RECORDS, st.booleans())
def test_both_parsers_give_the_values_that_were_written(records, is_escaped):
    lines = "\n".join(json.dumps(record, ensure_ascii=is_escaped) for record in records).encode()
    written = [tuple(map(as_text, (one.get("a"), one.get("b"), one["c"].get("a"), None))) for one in records]
    fields = JsonFields(records)
    for read in (fields.parse, fields.cut):
        frame, damaged = read(lines, ["a", "b", "c.a", "absent"])
        assert (frame.rows(), damaged) == (written, [])


@pytest.mark.parametrize("odd", [b'{"a": ["x", "y"]}', b'{"a": {"b": 1}}', b'{"a": "x'])
def test_the_compiled_cutter_leaves_lists_and_damage_to_the_other_parser(odd):
    assert JsonFields([{"a": "x"}]).cut(b'{"a": "x"}\n' + odd, ["a"]) is None


def test_a_stray_byte_hides_no_record():
    fields = JsonFields([{"a": "x"}])
    for read in (fields.parse, fields.cut):
        assert read(b'{"a": "caf\xe9"}\n', ["a"])[0].rows() == [("caf\ufffd",)]


def test_a_real_recording_reads_the_same_with_either_parser(shared, monkeypatch):
    path = shared / "hostlogs/sysmon/otrf-empire_launcher_vbs.json.gz"
    plain = read_host_logs(path)
    monkeypatch.setattr(json_records, "COMPILED_BYTES", 0)
    compiled = read_host_logs(path)
    assert compiled.processes.equals(plain.processes)
    assert (compiled.acts.rows(), compiled.notices) == (plain.acts.rows(), plain.notices)


def test_a_data_frames_whole_numbers_lose_their_point():
    fields = JsonFields([{"a": 1}])
    for read in (fields.parse, fields.cut):
        assert read(b'{"a": 5312.0}\n{"a": 0.5}\n{"a": "1.0"}', ["a"])[0]["a"].to_list() == [
            "5312",
            "0.5",
            "1.0",
        ]


@pytest.mark.parametrize("nested", [False, True])
def test_a_field_may_be_a_list_in_some_records(nested):
    values = [["fork", 'é "\\\x01\t😀'], "end", "[kworker]", [5312], []]
    records = [{"a": {"b": value}} if nested else {"a.b": value} for value in values]
    frame, _ = JsonFields(records).parse("\n".join(map(json.dumps, records)).encode(), ["a.b"])
    assert frame["a.b"].to_list() == ['fork\né "\\\x01\t😀', "end", "[kworker]", "5312", ""]


def test_small_files_may_spell_one_name_as_dotted_or_as_nested_keys(tmp_path):
    (tmp_path / "a.json").write_text('{"pid": 1, "process.executable": "/bin/a"}\n')
    (tmp_path / "b.json").write_text('{"pid": 2, "process": {"executable": "/bin/b"}}\n')
    assert read_host_logs(tmp_path).processes["program"].to_list() == ["/bin/a", "/bin/b"]
