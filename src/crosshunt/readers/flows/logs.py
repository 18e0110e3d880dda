"""A file or folder of flow logs, streamed as Arrow batches with an account of every row."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.errors import UserError
from crosshunt.partitions.runner import Runner
from crosshunt.progress import progress
from crosshunt.readers.flows import accounts, sessions
from crosshunt.readers.flows.captures import Rule, capture_of
from crosshunt.readers.flows.columns import OTHER_RECORD, PROBLEMS_KEPT
from crosshunt.readers.flows.cutting import Cutter
from crosshunt.readers.flows.fields import LABELS, mapped_fields
from crosshunt.readers.flows.names import Kept, read_names
from crosshunt.readers.flows.opening import NotFlows, recognise
from crosshunt.readers.flows.reader import LogReader, Parsed, Piece, Then
from crosshunt.readers.layouts import Layouts
from crosshunt.readers.text.files import File, open_files
from crosshunt.readers.text.records import in_threads
from crosshunt.readers.text.times import Period, are_spreadsheet_days, check_timezone, date_order_of, zone_of
from crosshunt.records.flows import LABEL_SCHEMA, SCHEMA, UNLABELLED, FileAccount, Flows
from crosshunt.records.names import NAME_SCHEMA

JOINED_BYTES = 1 << 20  # smaller files are parsed together, up to this size
# Once glibc has seen so much freed, it reuses the blocks' memory and maps none anew, which saves a sixth.
REUSED_BYTES = 31 << 20
_DAY_OR_MONTH_FIRST = re.compile(r"\D*\d\d?[/.-]\d\d?[/.-]\d\d")
_FIVE_DIGITS = re.compile(r"\d{5}([.,]\d+)?")
_CLOCK_ALONE = re.compile(r"\d\d?(:\d\d){1,2}([.,]\d+)?")


@dataclass
class FlowLogs:
    """The flow logs at a path. Opening reads only their first lines."""

    path: str | Path
    since: object = None
    until: object = None
    timezone: str = "UTC"
    date_order: str | None = None
    column_map: Mapping[str, str] = field(default_factory=dict)
    captures: Rule = "auto"
    benign: Sequence[str] = ()
    """Label values that mean no attack, beside the usual ones."""
    simulated: bool = False
    encoding: str | None = None
    layouts: str | Path | Sequence[str | Path] | None = None
    """Layout files of the user's own, or folders of them."""

    def __post_init__(self) -> None:
        check_timezone(self.timezone)
        self._mapped, self._layouts = mapped_fields(self.column_map), Layouts.load(self.layouts)
        self.period = Period.parse(self.since, self.until, self.timezone, self.date_order)
        self.readers: dict[str, LogReader] = {}
        self._others: dict[File, NotFlows] = {}
        self._cutters: dict[Hashable, Cutter | None] = {}
        self._notices: dict[str, list[str]] = {}
        for file in open_files(self.path, self.encoding):
            try:
                self.readers[file.name] = self._reader(file)
            except NotFlows as error:
                self._others[file] = error
        self.skipped = {
            file.name: str(error).removeprefix(f"{file}: ") for file, error in self._others.items()
        }
        if not self.readers:
            cause = min(self._others.values(), key=lambda error: error.is_known)
            several = f"{self.path}: none of its {len(self.skipped)} files is a flow log. "
            raise NotFlows(several * (len(self.skipped) > 1) + str(cause))
        self._settle_dates()
        self.start()

    def start(self) -> None:
        """Begin a pass over the files, with empty accounts."""
        self.files = {
            name: FileAccount(name, reader.match.layout.name, capture_of(name, self.captures))
            for name, reader in self.readers.items()
        }
        for name, account in self.files.items():
            account.fields, account.notices = self.readers[name].match.columns, [*self._notices[name]]
        self._lines = {name: reader.match.records.first_line for name, reader in self.readers.items()}
        self._times: dict[str, set[int]] = {}
        self._loose: dict[tuple[str, str], list[sessions.LooseEnds]] = {}
        self.damage: dict[str, UserError] = {}
        """For each file that could not be read to its end, why."""

    def count(self, parsed: Parsed) -> FileAccount:
        """Add the next chunk to its files' accounts, and return the first of those."""
        for share in parsed.shares:
            account, line = self.files[share.file], self._lines[share.file]
            accounts.add(account, share.fates)
            room = PROBLEMS_KEPT - len(account.problems)
            account.problems += [(line + at, cause) for at, cause in share.problems[:room]]
            self._lines[share.file] += share.line_count
        first = self.files[parsed.shares[0].file]
        if len(times := self._times.setdefault(first.capture, set())) < 2:
            times.update(parsed.span)
        if parsed.loose:
            self._loose.setdefault((first.capture, first.layout), []).append(parsed.loose)
        return first

    def tie_up(self, then: Then = None) -> Iterator[Parsed]:
        """After the last chunk, the connections that were open at a chunk's end, or at the logs' end."""
        for (_, layout), loose in self._loose.items():
            options = next(one.options for one in self.readers.values() if one.match.layout.name == layout)
            table = sessions.tie_up(loose, options)
            for name in sorted(table["file"].unique().to_pylist()):
                own = table.filter(pa.compute.field("file") == name).select(SCHEMA.names)
                fates, reader = np.zeros(len(own), np.uint8), self.readers[name]
                unlabelled = [
                    np.full(len(own), UNLABELLED, np.int8),
                    pa.repeat("", len(own)).dictionary_encode(),
                ]
                labels = pa.RecordBatch.from_arrays(unlabelled, schema=LABEL_SCHEMA)
                parsed = reader.keep(own.combine_chunks().to_batches()[0], labels, fates, then)
                parsed.shares.append(share := reader.share(name, fates))
                share.fates[OTHER_RECORD] = -len(own)  # each was counted as one
                yield parsed

    def finish(self) -> None:
        """End a pass: say what was read and left out, and refuse logs that gave nothing to rely on."""
        for name, account in self.files.items():
            account.notices += accounts.gaps(account, len(self._times.get(account.capture, ())) == 1)
            if name in self.damage:
                cause = str(self.damage[name]).removeprefix(f"{self.readers[name].file}: ")
                account.notices.append(f"Read only in part: {cause}")
            self.readers[name].match.note()
        matches = {name: reader.match for name, reader in self.readers.items()}
        accounts.check(self.path, self.files, matches, self.damage)
        unknown = {
            file.name: self.skipped[file.name] for file, why in self._others.items() if not why.is_known
        }
        accounts.tell(self.path, self.files, matches, unknown, self._mapped.get("label"))

    def stream(
        self, then: Then = None, without: Collection[str] = LABELS
    ) -> Iterator[tuple[FileAccount, Parsed]]:
        """Every chunk in order, parsed on several threads, with the account of its file.

        Small files of one capture may share a chunk. Fields in `without` are not read. They must be ones that
        cannot make a row malformed.
        """
        self.start()
        work = in_threads(
            lambda pieces: self.readers[pieces[0][0]].parse(pieces, then, without), self._work()
        )
        for parsed in progress(work, "Blocks of flows"):
            yield self.count(parsed), parsed
        for parsed in self.tie_up(then):
            yield self.count(parsed), parsed
        self.finish()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The flows in `SCHEMA`, in the files' order."""
        return (parsed.result for _, parsed in self.stream() if parsed.flows)

    def read(self) -> tuple[Flows, pl.DataFrame]:
        """All flows in memory, and apart from them their `label` and `threat`."""
        batches, labels, records = [], [], []
        owners, numbers = list[tuple[int, int]](), {name: at for at, name in enumerate(self.readers)}
        for _, parsed in self.stream(without=()):
            for share in parsed.shares:
                account, inside = self.files[share.file], share.in_period
                kept = np.arange(share.fates[0]) if inside is None else np.flatnonzero(inside)
                records.append(account.flows + account.outside_period - sum(share.fates[:2]) + kept)
                owners.append((numbers[share.file], len(kept)))
            batches.append(parsed.result)
            labels.append(parsed.labels)
        table = pa.Table.from_batches(batches, SCHEMA).append_column("record", [np.concatenate(records)])
        labelled = pa.Table.from_batches(labels, LABEL_SCHEMA)
        if (np.diff([number for number, _ in owners]) < 0).any():  # what was tied up goes back to its file
            order = np.argsort(np.repeat(*np.transpose(owners)), kind="stable")
            table, labelled = table.take(order), labelled.take(order)
        blocks, name_logs, skipped = self.names(pl.DataFrame, Runner())
        names = pl.concat([NAME_SCHEMA.to_frame(), *blocks])
        flows = Flows(table, list(self.files.values()), skipped, self.simulated, names, name_logs=name_logs)
        return flows, pl.DataFrame(labelled).cast({"threat": pl.String})

    def names(
        self, keep: Callable[[pl.DataFrame], Kept], runner: Runner
    ) -> tuple[list[Kept], list[FileAccount], dict[str, str]]:
        """After the flows: what `keep` makes of each block of names, their files, and the files skipped."""
        mixed = [reader.file for name, reader in self.readers.items() if self.files[name].not_flows]
        files = [*self._others, *mixed]
        kept, named = read_names(files, keep, runner, self.period, self.timezone, self._layouts)
        name_logs = [account for name, account in named.items() if name in self.skipped]
        return kept, name_logs, {name: cause for name, cause in self.skipped.items() if name not in named}

    def files_under(self, path: Path) -> list[str]:
        """The names of those of these logs that another path covers too."""
        root = path.resolve()
        return [name for name, one in self.readers.items() if one.file.path.resolve().is_relative_to(root)]

    def _reader(self, file: File) -> LogReader:
        match, *others = recognise(file, self._layouts, self._mapped)
        unread = {other.layout.name for other in others} - {match.layout.name}
        self._notices[file.name] = [
            f"Its records of {name} were not read. Split the file." for name in unread
        ]
        zone, benign = zone_of(match.columns["time"], self.timezone), frozenset(map(str.lower, self.benign))
        if (shape := match.shape) not in self._cutters:
            self._cutters[shape] = Cutter.of(match)
        if cutter := self._cutters[shape]:
            cutter = replace(cutter, container=match.records.container)
        return LogReader(match, self.period, zone, self.date_order, benign, cutter)

    def _work(self) -> Iterator[list[Piece]]:
        """The chunks, those of small files that are alike in lists together."""
        np.empty(REUSED_BYTES, np.uint8)
        pieces, size = list[Piece](), 0
        for name, reader in self.readers.items():
            try:
                for chunk in reader.chunks():
                    size += len(chunk) if isinstance(chunk, bytes) else JOINED_BYTES
                    if pieces and (size > JOINED_BYTES or not self._alike(pieces[-1][0], name)):
                        yield pieces
                        pieces, size = [], len(chunk) if isinstance(chunk, bytes) else JOINED_BYTES
                    pieces.append((name, chunk))
            except UserError as error:
                self.damage[name] = error
        yield from [pieces] if pieces else []

    def _alike(self, first: str, second: str) -> bool:
        one_capture = self.files[first].capture == self.files[second].capture
        return first != second and one_capture and self.readers[first].joins(self.readers[second])

    def _settle_dates(self) -> None:
        """Fix how each file's dates are meant before it is cut into chunks, which may not all tell."""
        unsettled = []
        for name, reader in self.readers.items():
            first = reader.match.first.get(reader.match.columns["time"], "").strip()
            if _CLOCK_ALONE.fullmatch(first) and not reader.match.layout.case:
                advice = reader.match.layout.advice or "Format it as 2024-04-19 13:00:00, and save it again."
                raise UserError(f"{reader.file}: the time {first} has no date. {advice}")
            if _FIVE_DIGITS.fullmatch(first) and not reader.options.epoch_times:
                reader.spreadsheet_days = all(map(are_spreadsheet_days, reader.times()))
                notice = f"Times such as {first} were read as a spreadsheet's count of days."
                self._notices[name] += [notice] * reader.spreadsheet_days
            if reader.date_order is None and _DAY_OR_MONTH_FIRST.match(first):
                reader.date_order = date_order_of(reader.times())
                unsettled += [] if reader.date_order else [reader]
        orders = {reader.date_order for reader in self.readers.values()} - {None}
        for reader in unsettled:
            reader.date_order = next(iter(orders)) if len(orders) == 1 else reader.options.date_order


def read_flows(path: str | Path, **options: Any) -> tuple[Flows, pl.DataFrame]:
    """Read flow logs into memory: the flows, and their labels. `FlowLogs` lists the options."""
    return FlowLogs(path, **options).read()
