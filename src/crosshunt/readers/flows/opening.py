"""Telling from a file's first bytes whether it holds flows, in which container and whose layout."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from crosshunt.errors import UserError
from crosshunt.readers.flows import layouts
from crosshunt.readers.flows.formats import (
    HEAD_BYTES,
    DelimitedFlows,
    FlowFile,
    JsonArrayFlows,
    JsonFlows,
    ParquetFlows,
    flat,
    zeek_fields,
)
from crosshunt.readers.flows.layouts import ARGUS, NFDUMP, NFDUMP_JSON, SURICATA, ZEEK, NotFlows
from crosshunt.readers.text.delimited import open_delimited
from crosshunt.readers.text.files import BYTE_ORDER_MARK, open_bytes, plain_name
from crosshunt.readers.text.json_arrays import first_lines, is_not_lines

MAX_JSON_DEPTH = 4
HEAD_RECORDS = 50
# These have conn.log's columns, and repeat its connections while they are still open.
_STILL_OPEN = ("open_conn", "conn_long")
# What tools print for a terminal cuts addresses short and rounds counts.
_FOR_TERMINALS = {rb"  SrcAddr +Sport ": ARGUS, rb"  Src IP Addr:Port ": NFDUMP}


def open_flow_file(path: Path, column_map: Mapping[str, str]) -> FlowFile:
    """Tell the container from the content, since names mislead: JSON logs are called conn.log too."""
    with open_bytes(path) as stream:
        head = stream.read(HEAD_BYTES)
    try:
        if head.startswith(b"PAR1"):
            return _open_parquet(path, column_map)
        text = head.removeprefix(BYTE_ORDER_MARK)
        mark = len(head) - len(text)
        if not text.strip():
            raise NotFlows("the file is empty.")
        if plain_name(path).startswith(_STILL_OPEN):
            raise NotFlows("Zeek's list of open connections, which conn.log repeats.")
        if fields := re.search(rb"(?:^|[\r\n])(#fields[^\r\n]*)", text):
            return replace(_open_zeek(path, text[: fields.start(1)], fields[1], column_map), offset=mark)
        if is_not_lines(text):
            head = first_lines(text)
            return JsonArrayFlows(**vars(_open_json(path, head, column_map)), head=head)
        if any(map(_record, text.split(b"\n", 5)[:5])):
            return replace(_open_json(path, text, column_map), offset=mark)
        if re.match(rb'\s*{\s*"', text):
            raise NotFlows("JSON must be an array, or have one whole object a line, as jq -c . writes it.")
        if b"\0" in text[:32]:
            raise NotFlows("not UTF-8 text. Save text as UTF-8, and export binary flow files as CSV.")
        for heading, layout in _FOR_TERMINALS.items():
            if re.search(heading, text[:200]):
                raise NotFlows(f"columns of fixed width, which cut values short. {layout.advice}")
        return _open_csv(path, column_map)
    except UserError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _open_csv(path: Path, column_map: Mapping[str, str]) -> FlowFile:
    try:
        table = open_delimited(path, lambda cells: layouts.could_be_header(cells, column_map))
    except UserError as error:
        raise NotFlows(str(error)) from error
    header = list(table.header)
    while header and not header[-1]:
        header.pop()
    layout, names = layouts.recognise(header, column_map)
    return DelimitedFlows(path, layout, names, table.first_line, table.offset, table.separator, header)


def _open_zeek(path: Path, above: bytes, fields: bytes, column_map: Mapping[str, str]) -> FlowFile:
    kind = re.search(rb"#path\W(\w+)", above)
    if kind and not kind[1].startswith(b"conn"):
        raise NotFlows(f"Zeek's {kind[1].decode()} log, not its log of connections.")
    separator, header = zeek_fields(fields)
    return DelimitedFlows(path, *layouts.recognise(header, column_map), separator=separator, header=header)


def _open_json(path: Path, head: bytes, column_map: Mapping[str, str]) -> FlowFile:
    records = list(map(_record, head.split(b"\n", HEAD_RECORDS)[:HEAD_RECORDS]))
    paths = {".".join(keys): keys for record in records for keys in record}
    # A record leaves out what it lacks, so the first ones need not show every field.
    unseen: list[str] = []
    logs = {str(record["_path",]) for record in records if ("_path",) in record}
    if "event_type" in paths:
        paths = {name: tuple(name.split(".")) for name in SURICATA.columns.values()} | paths
    elif "src4_addr" in paths or "src6_addr" in paths:
        unseen = [names for names in NFDUMP_JSON.columns.values() if " " not in names]
    elif ZEEK.columns["state"] in paths:
        unseen = ["duration", "local_orig", "local_resp", "label", "detailedlabel"]
    elif logs and not all(log in plain_name(path) for log in logs):  # all of Zeek's logs in one stream
        unseen = [names.split()[0] for names in ZEEK.columns.values()]
    paths |= {name: (name,) for name in unseen if name not in paths}
    return JsonFlows(path, *layouts.recognise(list(paths), column_map), paths=paths)


def _open_parquet(path: Path, column_map: Mapping[str, str]) -> FlowFile:
    import pyarrow.parquet as pq

    try:
        columns = flat(pa.RecordBatch.from_pylist([], pq.read_schema(path))).schema
    except (pa.ArrowException, OSError) as error:
        raise UserError("the Parquet data is damaged or cut short. Copy it again.") from error
    header = [column.name for column in columns if not pa.types.is_nested(column.type)]
    return ParquetFlows(path, *layouts.recognise(header, column_map))


def _record(line: bytes) -> dict[tuple[str, ...], Any]:
    """A line's values by their keys from the top down, or nothing if it is no JSON object."""

    def leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        if isinstance(value, dict) and len(keys) < MAX_JSON_DEPTH:
            for key, inner in value.items():
                yield from leaves(inner, (*keys, key))
        elif keys and value is not None:
            yield keys, value

    try:
        return dict(leaves(orjson.loads(line), ()))
    except orjson.JSONDecodeError:
        return {}
