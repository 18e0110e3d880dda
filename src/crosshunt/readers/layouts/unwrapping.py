"""The records inside a shipper's envelope."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import polars as pl

from crosshunt.readers.layouts.schema import Envelope
from crosshunt.readers.text.files import BLOCK_BYTES, File
from crosshunt.readers.text.forms import FORMS, Cells, Form, Pattern
from crosshunt.readers.text.json_records import Items, Json
from crosshunt.readers.text.records import WHOLE, Block, Record, Records, first_of, names_in

MAX_ENVELOPES = 4
# What the shipper says of a record goes with it through every envelope.
CARRIED = ("shipper_host", "shipper_time", "shipper_source")


class Unwrapped(Records):
    """It has a row for each row of `outer`, which is empty if the envelope does not fit that row."""

    def __init__(self, outer: Records, envelope: Envelope, around: list[Record]) -> None:
        self.outer, self.envelope, self.file = outer, envelope, outer.file
        self.kind, self.first_line, self.counts_in = outer.kind, outer.first_line, outer.counts_in
        self.form = _form(envelope)
        self.is_open_ended = (
            not envelope.pattern if self.form else bool(envelope.under) and outer.is_open_ended
        )
        self.inside = [outer.spelt(name) or "" for name in envelope.inside]
        asked = {name: [name] for name in CARRIED if name in outer.names} | envelope.keep
        self.kept = {
            name: found for name in asked if (found := list(filter(None, map(outer.spelt, asked[name]))))
        }
        prefixes = tuple(f"{prefix}." if prefix else "" for prefix in envelope.under)
        self.below: dict[str, list[str]] = {}
        for prefix in prefixes:
            for name in (name for name in outer.names if name.lower().startswith(prefix.lower())):
                self.below.setdefault(name[len(prefix) :], []).append(name)
        self._sample = self._unwrap(around)
        declared = [name for name, sources in self.kept.items() if any(map(outer.named, sources))]
        groups = self.form.pattern.groupindex if isinstance(self.form, Pattern) else ()
        self.names = tuple(dict.fromkeys([*self.below, *names_in(self._sample), *declared, *groups]))

    @property
    def shape(self) -> Hashable:
        return self.outer.shape, self.envelope, self.names

    def sample(self) -> list[Record]:
        sample, self._sample = self._sample, []
        return sample or self._unwrap(self.outer.sample())

    def chunks(self, size: int = BLOCK_BYTES) -> Iterator[Any]:
        return self.outer.chunks(size)

    def count(self, chunk: bytes) -> int:
        return self.outer.count(chunk)

    def spelt(self, name: str) -> str | None:
        return super().spelt(name) or (name if name in self.kept else None)

    def origins(self, name: str) -> list[str] | None:
        found = [self.outer.origins(source) for source in (*self._below(name), *self._kept(name))]
        if self.form or self.envelope.unescape or None in found:
            return None
        return [origin for origins in found for origin in origins or ()]

    def of_twin(self, file: File) -> Self:
        twin = super().of_twin(file)
        twin.outer = self.outer.of_twin(file)
        return twin

    @property
    def container(self) -> Records:
        return self.outer.container

    def parse(self, chunk: Any, names: Collection[str]) -> Block:
        sources = {name: [*self._below(name), *self._kept(name)] for name in names}
        tested = [name for names, _ in self.envelope.tests(self.outer) for name in names]
        wanted = [*self.inside, *tested, *(source for found in sources.values() for source in found)]
        block = self.outer.parse(chunk, list(dict.fromkeys(filter(None, wanted))))
        frame = block.frame
        if self.form:
            text = pl.concat_str(self.inside, separator="\n")
            inner = self.form.frame(
                frame.select(pl.when(self.envelope.condition(self.outer)).then(text)).to_series(), names
            )
            found = [name for name in names if name in inner]
            frame = frame.with_columns(inner[name].alias("\0" + name) for name in found)
            sources |= {name: ["\0" + name, *sources[name]] for name in found}
        frame = frame.with_columns(first_of(found).alias(name) for name, found in sources.items()).select(
            names
        )
        if escapes := self.envelope.unescape:
            frame = frame.select(pl.all().str.replace_many(escapes))
        return replace(block, frame=frame)

    def _below(self, name: str) -> list[str]:
        if name == WHOLE and name not in self.below:
            return self.inside[-1:] or [WHOLE]
        if name in self.below and len(self.envelope.under) == 1:
            return self.below[name]
        name = name[:1].lower() + name[1:] if self.envelope.lower_first else name
        return list(
            filter(
                None, (self.outer.exactly(f"{prefix}.{name}".lstrip(".")) for prefix in self.envelope.under)
            )
        )

    def _kept(self, name: str) -> list[str]:
        return next((found for kept, found in self.kept.items() if name in (kept, self.named(kept))), [])

    def _unwrap(self, around: list[Record]) -> list[Record]:
        fitting = set(self.envelope.accepted(self.outer, around))
        around = [record if at in fitting else {} for at, record in enumerate(around)]
        inner: list[Record] = [{} for _ in around]
        if self.form:
            texts = ["\n".join(record.get(name, "") for name in self.inside).strip() for record in around]
            inner = self.form.sample(texts)
        for record, own in zip(around, inner, strict=True):
            for name, sources in (
                (*self.below.items(), *self.kept.items())
                if own or not self.form or self.envelope.under
                else ()
            ):
                for source in sources:
                    if source in record and not own.get(name):
                        own[name] = record[source]
        return inner


def views_of(
    records: Records, envelopes: Sequence[Envelope], used: tuple[Envelope, ...] = ()
) -> Iterator[tuple[Records, list[Record], tuple[Envelope, ...]]]:
    """The records as they are, and through each chain of envelopes that fits, with a sample of each."""
    sample = records.sample()
    yield records, sample, used
    for envelope in _fitting(records, envelopes) if len(used) < MAX_ENVELOPES else ():
        if envelope in used or next(envelope.accepted(records, sample), None) is None:
            continue
        if not envelope.each:
            inner: Records = Unwrapped(records, envelope, sample)
        elif isinstance(records, Json):
            inner = Items(records, envelope.each)
        else:
            continue
        if inner.names:
            yield from views_of(inner, envelopes, (*used, envelope))


def _fitting(records: Records, envelopes: Sequence[Envelope]) -> Iterator[Envelope]:
    lowered = "\n" + "\n".join(records.names).lower()
    for envelope in envelopes:
        starts = [f"{prefix}." if prefix else "" for prefix in envelope.under] or [
            envelope.each.partition(".")[0]
        ]
        if (
            (envelope.has or any(f"\n{start.lower()}" in lowered for start in starts))
            and all(map(records.named, envelope.inside))
            and envelope.shows_in(records)
        ):
            yield envelope


def _form(envelope: Envelope) -> Form | None:
    if envelope.pattern:
        return Pattern(envelope.pattern)
    if envelope.separator:
        return Cells(envelope.separator)
    return FORMS[envelope.form]() if envelope.form else None
