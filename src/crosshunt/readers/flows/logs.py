"""A file or folder of flow logs, streamed as Arrow batches with an account of every row."""

from __future__ import annotations

import logging
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.errors import UserError
from crosshunt.kernels.cells import Cells
from crosshunt.progress import progress
from crosshunt.readers.flows.accounts import summary
from crosshunt.readers.flows.captures import Rule, capture_of
from crosshunt.readers.flows.convert import PROBLEMS_KEPT, Conversion
from crosshunt.readers.flows.formats import FlowFile
from crosshunt.readers.flows.layouts import ZEEK, NotFlows, mapped_fields
from crosshunt.readers.flows.names import read_names
from crosshunt.readers.flows.opening import open_flow_file
from crosshunt.readers.text.columns import no_column
from crosshunt.readers.text.files import find_files, name_below, open_files, printable
from crosshunt.readers.text.times import Period, check_timezone, date_order_of, parse_times, zone_of
from crosshunt.records.flows import LABEL_SCHEMA, SCHEMA, FileAccount, Flows

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 8
MAX_FLOWS_IN_MEMORY = 20_000_000
PROBLEMS_LOGGED = 10
_DAY_OR_MONTH_FIRST = re.compile(r"\D*\d\d?[/.-]\d\d?[/.-]\d\d")
_SPREADSHEET_DAYS = re.compile(r"4\d{4}[.,]\d+")  # the years 2009 to 2036
_CLOCK_ALONE = re.compile(r"\d\d?(:\d\d){1,2}([.,]\d+)?")
_SAVE_AGAIN = "Format the column as 2024-04-19 13:00:00, and save it again."
LABELS = ("label", "threat")
# Without these, flows can still be ranked, but badly. Any one field of a group will do.
_WANTED = [("dst_port",), ("protocol",), ("bytes_out", "bytes_in", "bytes")]


@dataclass
class Parsed:
    """One chunk's flows, or what was made of them, and what became of its other rows."""

    result: Any
    labels: pa.RecordBatch | None
    in_period: np.ndarray | None
    """For each of the chunk's flows, whether it was kept. None if all were."""
    flows: int
    not_flows: int
    malformed: int
    problems: list[tuple[int, str]]
    line_count: int


@dataclass
class LogReader:
    """Turns one file's chunks into flows. It holds no state, so threads and other machines can share it."""

    file: FlowFile
    period: Period
    timezone: str
    date_order: str | None
    benign: frozenset[str] = frozenset()

    def parse(
        self,
        chunk: Any,
        then: Callable[[pa.RecordBatch], Any] | None = None,
        without: Collection[str] = LABELS,
    ) -> Parsed:
        """Parse a chunk, and pass its flows through `then` while they are still in the CPU's cache."""
        block = self.file.block(chunk, self.file.names.keys() - without)
        file = self.file
        conversion = Conversion(
            block.columns, len(block.lines), file.layout, file.names, file.dotted_thousands
        )
        batch = conversion.flows(
            partial(
                parse_times, timezone=self.timezone, date_order=self.date_order, place=str(self.file.path)
            )
        )
        labels = conversion.labels(self.benign) if "label" not in without else None
        kept, in_period = conversion.kept, None
        if self.period:
            inside = self.period.holds(pl.Series(batch["time"])).to_numpy()
            kept, in_period = kept & inside, inside[kept]
        if not kept.all():
            batch, labels = batch.filter(kept), None if labels is None else labels.filter(kept)
        problems = block.problems + [(int(block.lines[row]), cause) for row, cause in conversion.problems]
        return Parsed(
            then(batch) if then else batch,
            labels,
            in_period,
            len(batch),
            conversion.not_flows,
            conversion.malformed + len(block.problems),
            sorted(problems)[:PROBLEMS_KEPT],
            block.line_count,
        )

    def times(self) -> Iterator[pl.Series]:
        """The time column as it is written, chunk by chunk."""
        for chunk in self.file.chunks():
            column = self.file.block(chunk, ["time"]).columns["time"]
            yield pl.Series(column.text() if isinstance(column, Cells) else column)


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

    def __post_init__(self) -> None:
        check_timezone(self.timezone)
        column_map = mapped_fields(self.column_map)
        root = Path(self.path).absolute()
        period = Period.parse(self.since, self.until, self.timezone, self.date_order)
        benign = frozenset(word.lower() for word in self.benign)
        self.readers: dict[str, LogReader] = {}
        self.skipped: dict[str, str] = {}
        for path in find_files(root):
            name = name_below(root, path)
            try:
                file = open_flow_file(path, column_map)
                zone = zone_of(file.names["time"], self.timezone)
                self.readers[name] = LogReader(file, period, zone, self.date_order, benign)
            except NotFlows as error:
                if path == root:
                    raise
                self.skipped[name] = printable(str(error).removeprefix(f"{path}: "))
        if not self.readers:
            name, cause = next(iter(self.skipped.items()))
            raise UserError(
                f"{self.path}: none of its {len(self.skipped)} files is a flow log. {name}: {cause}"
            )
        self._settle_dates()
        self.start()

    def start(self) -> None:
        """Begin a pass over the files, with empty accounts."""
        self.files = {
            name: FileAccount(name, reader.file.layout.name, capture_of(name, self.captures))
            for name, reader in self.readers.items()
        }
        self._lines = {name: reader.file.first_line for name, reader in self.readers.items()}

    def count(self, name: str, parsed: Parsed) -> None:
        """Add a file's next chunk to its account."""
        account = self.files[name]
        account.flows += parsed.flows
        account.outside_period += 0 if parsed.in_period is None else len(parsed.in_period) - parsed.flows
        account.not_flows += parsed.not_flows
        account.malformed += parsed.malformed
        room = PROBLEMS_KEPT - len(account.problems)
        account.problems += [(self._lines[name] + line, cause) for line, cause in parsed.problems[:room]]
        self._lines[name] += parsed.line_count

    def finish(self) -> None:
        """End a pass: say what was left out, and refuse logs that gave no flows or mostly malformed rows."""
        places = []
        for name, account in self.files.items():
            file = self.readers[name].file
            found = [f"{file.path}, {file.counts_in} {line}: {cause}" for line, cause in account.problems]
            if account.malformed > max(account.flows + account.outside_period, PROBLEMS_LOGGED):
                raise UserError(
                    f"{found[0]}. {account.malformed:,} of the file's {account.rows:,} rows are malformed. "
                    f"It was read as {account.layout}; if that is wrong, name the columns with column_map. "
                    f"{file.layout.advice}".rstrip()
                )
            places += found[:PROBLEMS_LOGGED]
        if not any(account.flows for account in self.files.values()):
            cut = any(account.outside_period for account in self.files.values())
            cause = (
                places[0] if places and not cut else f"{self.path}: no flows{' from since to until' * cut}"
            )
            advice = "" if cut else next(iter(self.readers.values())).file.layout.advice
            raise UserError(f"{cause}. {summary(self.files.values())} {advice}".rstrip())
        for name, cause in self.skipped.items():
            logger.warning("Skipped %s: %s", name, cause)
        for wanted in _WANTED:
            if lacking := [
                name for name, one in self.readers.items() if one.file.names.keys().isdisjoint(wanted)
            ]:
                logger.warning("%s", no_column(wanted[0], lacking))
        asked = mapped_fields(self.column_map).get("label", "").strip().lower()
        if asked and all(one.file.names.get("label", "").lower() != asked for one in self.readers.values()):
            logger.warning("%s: no column is called '%s' (column_map.label).", self.path, asked)
        for place in places[: 10 * PROBLEMS_LOGGED]:
            logger.warning("Skipped %s", place)
        logger.info("%s: %s", self.path, summary(self.files.values()))

    def stream(
        self, then: Callable[[pa.RecordBatch], Any] | None = None, without: Collection[str] = LABELS
    ) -> Iterator[tuple[FileAccount, Parsed]]:
        """Every chunk in order, parsed on several threads, with its file's account up to and including it.

        Fields in `without` are not read. They must be ones that cannot make a row malformed.
        """
        self.start()
        chunks = ((name, chunk) for name, reader in self.readers.items() for chunk in reader.file.chunks())
        work = in_threads(lambda item: (item[0], self.readers[item[0]].parse(item[1], then, without)), chunks)
        for name, parsed in progress(work, "Blocks of flows"):
            self.count(name, parsed)
            yield self.files[name], parsed
        self.finish()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The flows in `SCHEMA`, in the files' order."""
        return (parsed.result for _, parsed in self.stream() if parsed.flows)

    def read(self) -> tuple[Flows, pl.DataFrame]:
        """All flows in memory, and apart from them their `label` and `threat`."""
        batches, labels, records, count = [], [], [], 0
        for account, parsed in self.stream(without=()):
            if (count := count + parsed.flows) > MAX_FLOWS_IN_MEMORY:
                raise UserError(
                    f"{self.path}: more than the {MAX_FLOWS_IN_MEMORY:,} flows that one hunt can hold. "
                    "Take a period at a time with since and until. flow_windows has no such limit."
                )
            kept = np.ones(parsed.flows, bool) if parsed.in_period is None else parsed.in_period
            records.append(account.flows + account.outside_period - len(kept) + np.flatnonzero(kept))
            batches.append(parsed.result)
            labels.append(parsed.labels)
        table = pa.Table.from_batches(batches, SCHEMA).append_column(
            "record", pa.array(np.concatenate(records))
        )
        mixed = [name for name, account in self.files.items() if account.not_flows]
        others = [file for file in open_files(self.path) if file.name in (*self.skipped, *mixed)]
        names, named = read_names(others, next(iter(self.readers.values())).period, self.timezone)
        skipped = {name: cause for name, cause in self.skipped.items() if name not in named}
        flows = Flows(table, list(self.files.values()), skipped, self.simulated, names)
        return flows, pl.DataFrame(pa.Table.from_batches(labels, LABEL_SCHEMA)).cast({"threat": pl.String})

    def files_under(self, path: Path) -> list[str]:
        """The names of those of these logs that another path covers too."""
        return [
            name
            for name, reader in self.readers.items()
            if reader.file.path.resolve().is_relative_to(path.resolve())
        ]

    def _settle_dates(self) -> None:
        """Fix each file's order of day and month before it is cut into chunks, which may not all tell."""
        unsettled = []
        for reader in self.readers.values():
            first = reader.file.first_time()
            if _SPREADSHEET_DAYS.fullmatch(first) and reader.file.layout != ZEEK:
                raise UserError(
                    f"{reader.file.path}: the time {first} may be seconds or a spreadsheet's count of days. "
                    + _SAVE_AGAIN
                )
            if _CLOCK_ALONE.fullmatch(first):
                advice = reader.file.layout.advice or _SAVE_AGAIN
                raise UserError(f"{reader.file.path}: the time {first} has no date. {advice}")
            if reader.date_order is None and _DAY_OR_MONTH_FIRST.match(first):
                reader.date_order = date_order_of(reader.times())
                unsettled += [] if reader.date_order else [reader]
        orders = {reader.date_order for reader in self.readers.values()} - {None}
        for reader in unsettled if len(orders) == 1 else ():
            reader.date_order = next(iter(orders))


def read_flows(path: str | Path, **options: Any) -> tuple[Flows, pl.DataFrame]:
    """Read flow logs into memory: the flows, and their labels. `FlowLogs` lists the options."""
    return FlowLogs(path, **options).read()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order on several threads, never far ahead of the consumer, so that memory stays flat."""
    threads = min(pl.thread_pool_size(), MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
