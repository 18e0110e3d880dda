"""JSON: a record a line, an array, or indented records. A nested field's name has a dot for each level."""

import json
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import reduce
from io import TextIOWrapper
from itertools import islice
from typing import Any

import orjson
import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.text.files import BLOCK_BYTES, HEAD_BYTES, File
from crosshunt.readers.text.records import SAMPLE_RECORDS, WHOLE, Block, Record, Records

MAX_DEPTH = 8
MAX_RECORD_BYTES = 512 << 20  # an answer of an API, with all its results, is one record
COMPILED_BYTES = 200 << 20  # of all logs, from which the compiled cutter saves more than loading it costs
PACKING = 10  # times as large as a packed log, at least
NOT_AN_OBJECT = "not one whole JSON object"
_NOT_LINES = re.compile(rb"\s*(\[\s*\{|\{[ \t]*[\r\n])")
_BETWEEN = re.compile(r"[\s,\[\]]*")

Keys = tuple[str, ...]


class JsonFields:
    """Where the first records keep their fields, and from that, where later ones may keep others."""

    def __init__(self, objects: Iterable[dict[str, Any]]) -> None:
        self.paths: dict[str, Keys] = {}
        self.lists: set[Keys] = set()
        self.branches: dict[str, Keys] = {}
        self.sample = [self._flat(record, (), "", {}) for record in objects]

    def _flat(self, branch: dict[str, Any], above: Keys, prefix: str, flat: Record) -> Record:
        for key, value in branch.items():
            name, kind = prefix + key, type(value)
            if kind is dict and len(above) < MAX_DEPTH:
                self._flat(value, self.branches.setdefault(name, (*above, key)), name + ".", flat)
                continue
            if name not in self.paths:
                self.paths[name] = (*above, key)
            if kind is list:
                self.lists.add((*above, key))
                flat[name] = "\n".join(str(item) for item in value if not isinstance(item, dict | list))
            elif value is not None:
                flat[name] = value if kind is str else str(value)
        return flat

    def keys_of(self, name: str) -> list[Keys]:
        """`a.b` may be one key or two, and `a/b` is two."""
        if name in self.paths or "." not in name or "/" in name:
            return [self.paths.get(name, tuple(name.split("/")))]
        stem = max((stem for stem in self.branches if name.startswith(stem + ".")), key=len, default="")
        above, rest = self.branches.get(stem, ()), name[len(stem) + bool(stem) :]
        dotted = any("." in keys[-1] for keys in self.paths.values())
        ways = [(*above, *rest.split("."))] * (bool(self.branches) or not dotted) + [(*above, rest)] * dotted
        return list(dict.fromkeys(ways))

    def cut(self, lines: bytes, names: Collection[str]) -> tuple[pl.DataFrame, list[int]] | None:
        """What `parse` gives, by the compiled cutter. None for lines with damage, or with lists to read."""
        from crosshunt.kernels.json_cells import MAX_PATHS, json_texts

        wanted = {name: self.keys_of(name) for name in names}
        paths = [keys for own in wanted.values() for keys in own]
        if (
            not 0 < len(paths) <= MAX_PATHS
            or self.lists.intersection(paths)
            or not (found := json_texts(lines, wanted))
        ):
            return None
        texts, count = found
        absent = pl.repeat(None, count, dtype=pl.String, eager=True)
        if WHOLE in names and WHOLE not in self.paths:
            texts[WHOLE] = _lines(lines, count)
        return pl.DataFrame(
            [pl.Series(name, texts[name]) if name in texts else absent.alias(name) for name in names]
        ), []

    def parse(self, lines: bytes, names: Collection[str]) -> tuple[pl.DataFrame, list[int]]:
        """A row for each line that is not blank, and the rows that are empty because they were damaged."""
        tree: dict[str, Any] = {}
        columns = {}
        for name in sorted(names, key=lambda name: name not in self.paths):
            found = [self._column(keys) for keys in self.keys_of(name) if self._plant(tree, keys)]
            columns[name] = pl.coalesce(*found) if found else pl.lit(None, pl.String)
        schema, damaged = _kinds(tree) or {"": pl.String}, []
        try:
            records = _read(lines, schema)
        except pl.exceptions.ComputeError:
            objects = [load_object(line) for line in lines.splitlines() if line.strip()]
            damaged = [row for row, record in enumerate(objects) if record is None]
            mended = b"\n".join(orjson.dumps(record or {}) for record in objects)
            records = _read(mended or b"{}", schema).head(len(objects))
        if WHOLE in names and WHOLE not in self.paths:
            columns[WHOLE] = pl.lit(_lines(lines, len(records)))
        frame = records.with_columns(**columns).select(names or records.columns)
        # A field may be a list in one record and one value in the next, which Polars then leaves out.
        if mixed := [
            name for name in names if self.paths.get(name) in self.lists and frame[name].has_nulls()
        ]:
            (single := copy(self)).lists = set()
            frame = frame.with_columns(
                frame[one.name].fill_null(one) for one in single.parse(lines, mixed)[0]
            )
        return frame, damaged

    def _plant(self, tree: dict[str, Any], keys: Keys) -> bool:
        """Add a path, unless another has taken part of it as a value or as an object."""
        for key in keys[:-1]:
            if not isinstance(tree := tree.setdefault(key, {}), dict):
                return False
        if ".".join(keys) in self.branches and keys not in self.paths.values():
            return False
        kind = pl.List(pl.String) if keys in self.lists else pl.String
        return not isinstance(tree.setdefault(keys[-1], kind), dict)

    def _column(self, keys: Keys) -> pl.Expr:
        column = reduce(lambda column, key: column.struct.field(key), keys[1:], pl.col(keys[0]))
        return column.list.join("\n") if keys in self.lists else column


class Json(Records):
    """A file of JSON records."""

    kind = "JSON"
    growth = 1
    """Bytes of JSON for each of the file's."""

    def __init__(self, file: File) -> None:
        head = file.head
        self.file = file
        self.is_lines = not _NOT_LINES.match(head) and (len(head) < HEAD_BYTES or b"\n" in head)
        self.counts_in = "line" if self.is_lines else "record"
        self._look()

    def _look(self) -> None:
        self.fields = JsonFields(islice(self.first_objects(), SAMPLE_RECORDS))
        self.names = tuple(self.fields.paths)
        self._shape = self.kind, tuple(self.fields.paths.values()), frozenset(self.fields.lists)

    @property
    def shape(self) -> Hashable:
        """One name may stand for one key in this file, and for nested keys in another."""
        return self._shape

    def first_objects(self) -> Iterator[dict[str, Any]]:
        """The records of the first chunk."""
        first = self.file.head if self.is_lines else next(filter(None, self.chunks(HEAD_BYTES)), b"")
        return filter(None, map(load_object, first.splitlines()))

    def sample(self) -> list[Record]:
        """It is handed over once, so that many open files do not hold much."""
        if not self.fields.sample:
            self._look()
        sample, self.fields.sample = self.fields.sample, []
        return sample

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Records, one a line."""
        return self.file.blocks(size=size) if self.is_lines else self._as_lines(size)

    def parse(self, chunk: bytes, names: Collection[str]) -> Block:
        is_large = (
            self.file.listing.size * (PACKING if self.file.is_packed else 1) * self.growth > COMPILED_BYTES
        )
        frame, damaged = (is_large and self.fields.cut(chunk, names)) or self.fields.parse(chunk, names)
        count = self.count(chunk)
        if len(frame) == count and not damaged:
            return Block(frame, count)
        lines = [at for at, line in enumerate(chunk.splitlines()) if line.strip()]
        whole = sorted(set(range(len(frame))) - set(damaged))
        bad = [(lines[row], NOT_AN_OBJECT) for row in damaged]
        return Block(frame[whole] if damaged else frame, count, bad, lambda row: lines[whole[row]])

    def _as_lines(self, size: int) -> Iterator[bytes]:
        """After damage there is no telling where a record starts."""
        done, rest, decoder = 0, "", json.JSONDecoder(strict=False)
        with self.file.open() as stream, TextIOWrapper(stream, "utf-8", errors="replace") as text:
            while len(rest) <= MAX_RECORD_BYTES and (more := text.read(max(size, 3 * len(rest)))):
                lines: list[bytes] = []
                rest, end = rest + more, 0
                try:
                    while True:
                        start = _BETWEEN.match(rest, end).end()  # type: ignore[union-attr]
                        end = decoder.raw_decode(rest, start)[1]
                        lines.append(rest[start:end].encode().translate(None, b"\r\n") + b"\n")
                except (ValueError, RecursionError):
                    rest, done = rest[start:], done + len(lines)
                if lines:
                    yield b"".join(lines)
        if len(rest) > MAX_RECORD_BYTES:
            raise UserError(f"{self.file}: a record is past the limit of {MAX_RECORD_BYTES >> 20} MiB.")
        if rest:
            raise UserError(
                f"{self.file}: the JSON is damaged or cut short after {done:,} records. Export it again."
            )


class Items(Json):
    """The items of the lists at a path in each record, each with its record's own values."""

    counts_in = "record"

    def __init__(self, outer: Json, path: str) -> None:
        self.file, self.outer, self.path, self.is_lines = outer.file, outer, path.split("."), False
        self._look()

    def first_objects(self) -> Iterator[dict[str, Any]]:
        return (item for record in self.outer.first_objects() for item in self._items(record))

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        for chunk in self.outer.chunks(size):
            lines: list[bytes] = []
            for line in filter(bytes.strip, chunk.splitlines()):
                record = load_object(line)
                lines += [b"{"] if record is None else map(orjson.dumps, self._items(record))
            if lines:
                yield b"\n".join([*lines, b""])

    def _items(self, record: dict[str, Any]) -> Iterator[dict[str, Any]]:
        own = {key: value for key, value in record.items() if not isinstance(value, dict | list)}
        nodes: list[Any] = [record]
        for key in self.path:
            below = (_rows(node, key) for node in nodes if isinstance(node, dict) and key in node)
            nodes = [item for value in below for item in (value if isinstance(value, list) else [value])]
        return (own | (node if isinstance(node, dict) else {"text": node}) for node in nodes)


def _rows(node: dict[str, Any], key: str) -> Any:
    """A node's value. An API's table lists its names once, beside rows that are lists."""
    names = node.get("columns") or node.get("fields")
    if key not in ("rows", "values") or not isinstance(names, list) or not isinstance(node[key], list):
        return node[key]
    names = [str(name.get("name") if isinstance(name, dict) else name) for name in names]
    return [dict(zip(names, row, strict=False)) for row in node[key] if isinstance(row, list)]


def is_json(head: bytes) -> bool:
    """Whether a file starts as JSON does, or has a record on one of its first lines."""
    return bool(re.match(rb'\s*(\[\s*)?\{\s*"', head) or any(map(load_object, head.split(b"\n", 5)[:5])))


def load_object(line: bytes | str) -> dict[str, Any] | None:
    """The JSON object on a line, if it is one."""
    try:
        # One stray byte in a command line must not hide its process.
        record = orjson.loads(line.decode(errors="replace") if isinstance(line, bytes) else line)
        orjson.dumps(record)  # refuses nesting deeper than 254
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return record if isinstance(record, dict) else None


def _read(lines: bytes, schema: dict[str, Any]) -> pl.DataFrame:
    """A field of another shape is null, or comes as its JSON where text is asked for. Bad syntax raises."""
    if pl.Struct in map(type, schema.values()):  # several times as quick, but only if every value fits
        with suppress(pl.exceptions.ComputeError):
            texts = pl.read_lines(lines).to_series().rechunk()
            if len(records := texts.str.json_decode(pl.Struct(schema)).struct.unnest()) == len(texts):
                return records
    return pl.read_ndjson(lines, schema=schema, ignore_errors=True).rechunk()


def _lines(chunk: bytes, count: int) -> pl.Series:
    """The `count` lines that are not blank. Polars is quicker, if there is no stray byte or blank line."""
    with suppress(pl.exceptions.ComputeError):
        if len(lines := pl.read_lines(chunk).to_series()) == count:
            return lines
    texts = [line.decode(errors="replace") for line in chunk.splitlines() if line.strip()]
    return pl.Series(texts, dtype=pl.String)


def _kinds(tree: dict[str, Any]) -> dict[str, Any]:
    return {key: pl.Struct(_kinds(twig)) if isinstance(twig, dict) else twig for key, twig in tree.items()}
