"""From recognised files to batches of host events. Small files of one shape are parsed together."""

from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from crosshunt.errors import UserError
from crosshunt.partitions.runner import Runner
from crosshunt.readers.hostlogs.auditd import Auditd
from crosshunt.readers.hostlogs.cdm import Cdm
from crosshunt.readers.hostlogs.edr import Edr
from crosshunt.readers.hostlogs.events import CUT_SHORT, Reader, Reading
from crosshunt.readers.hostlogs.laurel import Laurel
from crosshunt.readers.hostlogs.tracking import SMALLEST_BATCH
from crosshunt.readers.hostlogs.windows import Windows
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.delimited import OPEN_QUOTE, Delimited
from crosshunt.readers.text.records import Block
from crosshunt.records.host_events import RECORD_BITS, conform

# By a layout's option `reader`. Code is for what a layout's data cannot say.
READERS = {None: Edr, "windows": Windows, "auditd": Auditd, "laurel": Laurel, "cdm": Cdm}
BLOCK_BYTES = 16 << 20
SMALL_BYTES = 1 << 18
_DAMAGED = {"JSON": "of damaged JSON", "delimited text": "with too few or too many cells"}


@dataclass
class _Part:
    """A chunk of one file, or the whole of each of several."""

    matches: list[Match]
    asks: list[tuple[Collection[str] | None, Collection[str]]]
    """For each match, the fields to parse."""
    chunks: dict[int, Any] = field(default_factory=dict)
    size: int = 0

    @cached_property
    def counts(self) -> list[int]:
        return [self.matches[0].records.count(chunk) for chunk in self.chunks.values()]


def _parse(part: _Part) -> list[Block] | UserError:
    """A block for each match. This is what a runner's tasks do."""
    chunks = list(part.chunks.values())
    ended = (chunk if chunk.endswith(b"\n") else chunk + b"\n" for chunk in chunks)
    chunk = chunks[0] if len(chunks) == 1 else b"".join(ended)
    try:
        blocks = [match.read(chunk, *asks) for match, asks in zip(part.matches, part.asks, strict=True)]
    except UserError as error:
        return error
    for block in blocks:  # lines matter only beside damage, and must be able to travel
        rows = range(len(block.frame) + block.others if block.bad else 0)
        block.line = list(map(block.line, rows)).__getitem__
    return blocks


class Batches:
    """One pass over the files. One that is damaged goes into `faults`, and the others are still read."""

    def __init__(self, reading: Reading, runner: Runner) -> None:
        self.reading, self._runner = reading, runner
        self.faults: dict[int, UserError] = {}
        self._readers: dict[str | None, Reader] = {name: kind(reading) for name, kind in READERS.items()}
        self._held: dict[Match, list[pl.DataFrame]] = {}
        self._done: Counter[int] = Counter()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        parts, waiting = self._parts(), deque[_Part]()
        for blocks in self._runner.map(_parse, (waiting.append(part) or part for part in parts)):  # type: ignore[func-returns-value]
            yield from map(conform, self._checked(waiting.popleft(), blocks))
        for match in list(self._held):
            yield from map(conform, self._release(match))
        for reader in self._readers.values():
            yield from map(conform, reader.finish())

    def _reader(self, match: Match) -> Reader:
        return self._readers[match.layout.options.get("reader")]

    def _part(self, number: int) -> _Part:
        matches = self.reading.matches[number]
        return _Part(matches, [self._reader(match).asks(match) for match in matches])

    def _parts(self) -> Iterator[_Part]:
        waiting: dict[Hashable, _Part] = {}
        for number, matches in sorted(self.reading.matches.items(), key=self._order):
            joins = self._reader(matches[0]).joins_files
            try:
                for at, chunk in enumerate(matches[0].chunks(BLOCK_BYTES)):
                    small = joins and not at and isinstance(chunk, bytes) and len(chunk) < SMALL_BYTES
                    part = waiting.get(shape := tuple(match.shape for match in matches))
                    if part and (number in part.chunks or part.size > BLOCK_BYTES // 2):
                        yield waiting.pop(shape)
                    part = (small and waiting.get(shape)) or self._part(number)
                    if small:
                        waiting[shape] = part
                    part.chunks[number], part.size = chunk, part.size + len(chunk)
                    if not small:
                        yield part
            except UserError as error:
                self.faults[number] = error
        yield from waiting.values()

    def _order(self, log: tuple[int, list[Match]]) -> tuple[Any, ...]:
        """A trace must be read in order: `trace.json`, then `trace.json.1`, and `.10` after `.9`."""
        if not isinstance(self._reader(log[1][0]), Cdm):
            return ()
        name = self.reading.names[log[0]].removesuffix(".gz")
        return self.reading.file_host(log[0]), len(name), name

    def _checked(self, part: _Part, blocks: list[Block] | UserError) -> Iterator[pl.DataFrame]:
        """If joined files do not give a row for each of their lines, each is parsed alone."""
        numbers = list(part.chunks)
        if isinstance(blocks, list) and (
            len(numbers) == 1 or len(blocks[0].frame) + blocks[0].others == sum(part.counts)
        ):
            yield from self._events(part, blocks)
        elif isinstance(blocks, UserError) and len(numbers) == 1:
            self.faults.setdefault(numbers[0], blocks)
        else:
            for own in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]):
                half = self._part(own[0])
                half.chunks = {number: part.chunks[number] for number in own}
                yield from self._checked(half, _parse(half))

    def _events(self, part: _Part, blocks: list[Block]) -> Iterator[pl.DataFrame]:
        """Each record goes to the first match that takes it."""
        places = self._places(part, blocks[0])
        left = np.ones(len(places), bool)
        for match, block in zip(part.matches, blocks, strict=True):
            rows = block.frame["row"].to_numpy()
            records = block.frame.with_columns(place=places[rows])
            if not left[rows].all():
                records = records.filter(left[rows])
            left[rows] = False
            reader, chunk = self._reader(match), next(iter(part.chunks.values()))
            if match.records.kind == "lines of text" and not chunk.endswith((b"\n", b"\r")):
                records = reader.without_cut(records)
            if len(records):
                self._held.setdefault(match, []).append(records)
            for other in [other for other in self._held if other not in part.matches]:
                yield from self._release(other)
            if not reader.joins_files or sum(map(len, self._held.get(match, ()))) >= SMALLEST_BATCH:
                yield from self._release(match)
        reason = part.matches[0].layout.options.get("others", "of other kinds")
        self.reading.skip(reason, pl.DataFrame({"place": places[left]}))

    def _release(self, match: Match) -> Iterator[pl.DataFrame]:
        """Records wait until they are many, since each call of a reader costs some time whatever its size."""
        if held := self._held.pop(match, None):
            yield from self._reader(match).read(pl.concat(held, rechunk=True), match)

    def _places(self, part: _Part, block: Block) -> np.ndarray:
        """The file's number and the record's, for each row. Records that could not be read are counted."""
        numbers, records = list(part.chunks), part.matches[0].records
        counts = part.counts if len(numbers) > 1 else [len(block.frame) + block.others]
        starts = np.array([(number << RECORD_BITS) + self._done[number] for number in numbers])
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(sum(counts))
        self._done.update(dict(zip(numbers, counts, strict=True)))
        for line, cause in block.bad:
            is_last = line == block.line_count - 1 and not part.chunks[numbers[0]].endswith(b"\n")
            reason = (
                f"in which {cause}"
                if cause == OPEN_QUOTE
                else _DAMAGED.get(records.kind, "damaged or cut short")
            )
            sentence = "Skipped {count} {records} " + (CUT_SHORT if is_last else reason)
            self.reading.counts.setdefault(sentence, Counter())[numbers[0]] += 1
        if block.bad and not isinstance(records.container, Delimited):  # a damaged record keeps its number
            places += np.searchsorted(
                [line for line, _ in block.bad], list(map(block.line, range(len(places))))
            )
            self._done[numbers[0]] += len(block.bad)
        return places
