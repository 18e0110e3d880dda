"""Flow logs of any size on disk, from which the flows of some hosts can be read without the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from crosshunt.kernels import addresses
from crosshunt.kernels.keys import hash_rows
from crosshunt.partitions.runner import Runner
from crosshunt.partitions.shuffle import (
    EVERY_BUCKET,
    are_in,
    bucket_sizes,
    buckets_of,
    plan_partitions,
    spill,
)
from crosshunt.partitions.stored import InFolder
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.readers.flows.parts import keep_flows
from crosshunt.readers.flows.reader import Parsed
from crosshunt.records.flows import SCHEMA, UNLABELLED, FileAccount, Flows
from crosshunt.records.names import NAME_SCHEMA
from crosshunt.records.ports import EPHEMERAL, WELL_KNOWN

WHOLE = 4  # a log of one partition needs no exchange, and its page holds all its traffic
LARGE_ROWS = 1_000_000  # from which memory that was let go is worth handing back to the system
_LOADED = [*SCHEMA.names, "record", "row"]


class Block(NamedTuple):
    """What became of some chunks."""

    flows: str
    labels: str | None
    two_way: set[str]
    """The files in which a flow counts a reply."""
    span: list[int]


@dataclass
class SpiltFlows(InFolder):
    """Flows and records of names, by the bucket of their source address.

    One that may face the wrong way also has a copy in its destination's bucket. A flow's `row` is its place
    among all flows, file after file.
    """

    files: list[FileAccount]
    skipped: dict[str, str]
    simulated: bool
    blocks: list[str]
    shares: pl.DataFrame
    """For each `block` and file in it: the `file`'s number, and the `row` and `record` that it starts at."""
    names: list[str]
    labelled: bool
    """Whether any flow has a label."""
    start: datetime
    """The earliest flow's time."""
    name_logs: list[FileAccount]

    def __len__(self) -> int:
        return sum(file.flows for file in self.files)

    def partitions(self, rows: int) -> list[range]:
        """Ranges of buckets with about `rows` each. Up to `WHOLE` times as many stay together."""
        sizes = bucket_sizes(self.folder, self.blocks + self.names)
        return (
            [EVERY_BUCKET] if len(self) + self._name_count() <= WHOLE * rows else plan_partitions(sizes, rows)
        )

    def sizes(self, partitions: Sequence[range]) -> list[int]:
        """The flows and records of names in each."""
        sizes = bucket_sizes(self.folder, self.blocks + self.names)
        return [int(sizes[partition.start : partition.stop].sum()) for partition in partitions]

    def part(self, partition: range = EVERY_BUCKET) -> Flows:
        """The flows that start in this partition or may be turned to, with the column `row`."""
        table = pa.concat_tables(self.placed(self.blocks, partition))
        order = _in_order(table, partition)
        held = np.bincount(table["file"].to_numpy()[order], minlength=len(self.files)).tolist()
        columns = {name: table[name] for name in _LOADED}
        del table  # so that each column is let go once it is in order
        for name in _LOADED:
            columns[name] = columns[name].take(order)
        if len(order) > LARGE_ROWS:
            pa.default_memory_pool().release_unused()
        return Flows(
            pa.table(columns),
            self.files,
            self.skipped,
            self.simulated,
            self._names(partition),
            held,
            self.name_logs,
        )

    def rows(self, partition: range, rows: np.ndarray) -> pa.Table:
        """The table of these of a partition's flows, which are in order."""
        found = []
        for block in self.placed(self.blocks, partition):
            own = block["row"].to_numpy()
            found.append(block.filter(np.append(rows, -1)[np.searchsorted(rows, own)] == own))
        table = pa.concat_tables(found)
        firsts = np.unique(table["row"].to_numpy(), return_index=True)[1]  # a flow may be there twice
        return table.select(_LOADED).take(firsts)

    def placed(self, spills: Sequence[str | None], partition: range) -> Iterator[pa.Table]:
        """The rows of a spill for each block, with `row`, `file` and `record`."""
        blocks, files, rows, records = (
            self.shares[name].to_numpy() for name in ("block", "file", "row", "record")
        )
        for first, name in zip(np.searchsorted(blocks, np.arange(len(spills))), spills, strict=True):
            if name:
                table = self.gather([name], partition)
                columns = dict(zip(table.column_names, table.columns, strict=True))
                share, place = first + columns.pop("share").to_numpy(), columns.pop("place").to_numpy()
                record = records[share] + columns["record"].to_numpy()
                yield pa.table(columns | {"file": files[share], "row": rows[share] + place, "record": record})

    def started(self, partition: range, columns: list[str]) -> tuple[pa.Table, np.ndarray]:
        """Some columns of the flows that start in this partition, in any order, and their files' numbers."""
        tables = [self.gather([name], partition, [*columns, "share", "is_copy"]) for name in self.blocks]
        table = pa.concat_tables(tables)
        firsts = np.searchsorted(self.shares["block"].to_numpy(), np.arange(len(tables)))
        files = self.shares["file"].to_numpy()[
            np.repeat(firsts, list(map(len, tables))) + table["share"].to_numpy()
        ]
        own = ~table["is_copy"].to_numpy()
        return (table, files) if own.all() else (table.filter(own), files[own])

    def _names(self, partition: range) -> pl.DataFrame:
        if not self.names:
            return NAME_SCHEMA.to_frame()
        records = pl.concat(
            pl.DataFrame(self.gather([name], partition)).with_columns(block=pl.lit(number))
            for number, name in enumerate(self.names)
        )
        wanted = ~records["is_copy"] | ~pl.Series(are_in(records["bucket"].to_numpy(), partition))
        return records.filter(wanted).sort("block", "place").select(NAME_SCHEMA.names()).cast(NAME_SCHEMA)

    def _name_count(self) -> int:
        return int(bucket_sizes(self.folder, self.names).sum())


@dataclass
class SpiltLabels(InFolder):
    """The labelled flows' `label` and `threat`, by the same buckets."""

    blocks: list[str | None]

    def __bool__(self) -> bool:
        return any(self.blocks)

    def of(self, flows: SpiltFlows, partition: range = EVERY_BUCKET) -> pl.DataFrame:
        """A partition's, with each flow's `row` and `file`. There must be some."""
        blocks = replace(flows, folder=self.folder).placed(self.blocks, partition)
        return pl.DataFrame(pa.concat_tables(blocks)).drop("record")

    def rows_in(self, flows: SpiltFlows, files: list[str]) -> list[np.ndarray]:
        """The rows of these files' labelled flows, if there are any."""
        numbers = [number for number, file in enumerate(flows.files) if file.file in files]
        blocks = flows.shares.filter(col("file").is_in(numbers))["block"].unique()
        chosen = replace(self, blocks=[name if at in blocks else None for at, name in enumerate(self.blocks)])
        return [chosen.of(flows).filter(col("file").is_in(numbers))["row"].to_numpy()] if chosen else []

    def whole(self, flows: SpiltFlows) -> pl.DataFrame:
        """A row for every flow, as `read_flows` gives."""
        rows = pl.select(row=pl.int_range(len(flows)))
        found = rows.join(self.of(flows), on="row", how="left", maintain_order="left") if self else rows
        label, threat = (col("label"), col("threat")) if self else (pl.lit(None), pl.lit(None))
        return found.with_columns(
            label=label.cast(pl.Int8).fill_null(UNLABELLED), threat=threat.cast(pl.String).fill_null("")
        ).select("label", "threat")


def spill_flows(logs: FlowLogs, runner: Runner) -> tuple[SpiltFlows, SpiltLabels]:
    """Read logs into two folders under the runner's scratch folder."""
    folder, label_folder = runner.new_folder(), runner.new_folder()
    kept = list(keep_flows(logs, runner, partial(_spill_block, folder, label_folder)))
    numbers = {name: number for number, name in enumerate(logs.readers)}
    shares = pl.DataFrame(
        [
            (block, numbers[share.file], *share.fates[:2])
            for block, (shares, _) in enumerate(kept)
            for share in shares
        ],
        dict.fromkeys(("block", "file", "flows", "outside"), pl.Int64),
        orient="row",
    )
    files = list(logs.files.values())
    flows, every = col("flows"), col("flows") + col("outside")
    first_rows = pl.Series(np.cumsum([0, *(file.flows for file in files)])).gather(shares["file"])
    shares = shares.select(
        "block",
        col("file").cast(pl.Int32),
        row=(flows.cum_sum() - flows).over("file") + first_rows,
        record=(every.cum_sum() - every).over("file"),
    )
    blocks = [block for _, block in kept]
    two_way = {logs.files[name].capture for name in chain(*(block.two_way for block in blocks))}
    one_way = any(file.capture not in two_way for file in files if file.flows)
    names, name_logs, skipped = logs.names(partial(_spill_names, folder, one_way), runner)
    labels, spills = SpiltLabels(label_folder, [one.labels for one in blocks]), [one.flows for one in blocks]
    start = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=min(chain(*(one.span for one in blocks))))
    return SpiltFlows(
        folder, files, skipped, logs.simulated, spills, shares, names, bool(labels), start, name_logs
    ), labels


def address_buckets(packed: np.ndarray) -> np.ndarray:
    """The bucket of each of (rows, 2) addresses."""
    return buckets_of(hash_rows(packed))


def _may_be_turned(rows: pa.Table | pl.DataFrame) -> np.ndarray:
    return (rows["src_port"].to_numpy() < WELL_KNOWN) & (rows["dst_port"].to_numpy() >= EPHEMERAL)


def _spill_block(folder: Path, label_folder: Path, chunks: list[Parsed]) -> Block:
    shares = [share for parsed in chunks for share in parsed.shares]
    counts = [share.fates[0] for share in shares]
    places = np.concatenate([np.arange(count, dtype=np.uint32) for count in counts])
    records = (
        np.arange(share.fates[0]) if share.in_period is None else np.flatnonzero(share.in_period)
        for share in shares
    )
    origin = {
        "share": np.repeat(np.arange(len(shares), dtype=np.uint32), counts),
        "place": places,
        "record": np.concatenate(list(records)).astype(np.uint32),
    }
    table = pa.Table.from_batches([parsed.result for parsed in chunks], SCHEMA).combine_chunks()
    buckets = address_buckets(addresses.from_arrow(table["src_ip"].combine_chunks()))
    replied = [parsed.result[name].to_numpy() for parsed in chunks for name in ("packets_in", "bytes_in")]
    two_way = [packets.any() or size.any() for packets, size in zip(replied[::2], replied[1::2], strict=True)]
    copied = _may_be_turned(table) | ~np.repeat(two_way, [parsed.flows for parsed in chunks])

    labels = pa.Table.from_batches([parsed.labels for parsed in chunks])
    labelled, label_spill = labels["label"].to_numpy() != UNLABELLED, None
    if labelled.any():
        known = pa.table({"label": labels["label"], "threat": labels["threat"].cast(pa.string()), **origin})
        label_spill = spill(label_folder, known.filter(labelled), buckets[labelled])

    table = pa.table({**dict(zip(SCHEMA.names, table.columns, strict=True)), **origin})
    if copied.any():
        copies = table.filter(copied)
        buckets = np.append(buckets, address_buckets(addresses.from_arrow(copies["dst_ip"].combine_chunks())))
        table = pa.concat_tables([table, copies])
    table = table.append_column("is_copy", [np.arange(len(table)) >= len(places)])
    files = {
        share.file for parsed, has in zip(chunks, two_way, strict=True) if has for share in parsed.shares
    }
    return Block(
        spill(folder, table, buckets), label_spill, files, [time for parsed in chunks for time in parsed.span]
    )


def _in_order(table: pa.Table, partition: range) -> np.ndarray:
    """The rows in the logs' order, less the copies of flows that the partition holds anyway."""
    order, is_copy = np.argsort(table["row"].to_numpy(), kind="stable"), table["is_copy"].to_numpy()
    if not is_copy.any():
        return order
    sources = address_buckets(addresses.from_arrow(table["src_ip"].combine_chunks()))
    return order[~(is_copy & are_in(sources, partition))[order]]


def _spill_names(folder: Path, one_way: bool, records: pl.DataFrame) -> str:
    def buckets(rows: pl.DataFrame, end: str) -> np.ndarray:
        return address_buckets(addresses.from_text(rows[end].to_arrow()))

    records = records.cast({"kind": pl.String}).with_row_index("place")
    records = records.with_columns(bucket=buckets(records, "src_ip"), is_copy=False)
    copies = records.filter(_may_be_turned(records) | one_way).with_columns(is_copy=True)
    both = np.append(records["bucket"].to_numpy(), buckets(copies, "dst_ip"))
    return spill(folder, pl.concat([records, copies]), both)
