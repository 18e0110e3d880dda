"""Logs that tell of one connection several times: when it begins, while it runs, and when it ends.

A block settles what it can. Its loose ends wait until all files are read, so that no connection counts twice,
and one that was still open is not lost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from crosshunt.kernels import addresses
from crosshunt.kernels.keys import hash_rows
from crosshunt.readers.flows.columns import FLOW, Columns
from crosshunt.readers.flows.fields import COUNTS, Options
from crosshunt.readers.flows.states import is_denied
from crosshunt.records.flows import SCHEMA, State

WHOLE, BEGIN, RUNNING, END = 0, 1, 2, 4
SLACK = 2_000_000  # microseconds, as logs round their times
_STAGES = {"begin": BEGIN, "start": BEGIN, "continue": RUNNING, "end": END}
_COUNTS = ("packets_out", "packets_in", "bytes_out", "bytes_in")


class LooseEnds(NamedTuple):
    """What a block could not settle."""

    pieces: pa.Table
    """Flows in `SCHEMA`, with their `stage` and `file`."""
    closed: np.ndarray
    """Hashes of connections that were counted, and may have a piece in another block."""


def settle(
    flows: pa.RecordBatch, columns: Columns, options: Options, files: Sequence[str], sizes: np.ndarray
) -> tuple[pa.RecordBatch, LooseEnds | None]:
    """Turn away the rows that are pieces. A connection's last row stands for all of it.

    `sizes` are the counts of rows that came from each of the `files`.
    """
    if not len(flows) or not ("stage" in columns.names or "stage" in columns or options.empty_events):
        return flows, None
    stages, kept = _stages(flows, columns, options), columns.fates == FLOW
    if options.empty_events and not stages[kept].any():
        return flows, None
    owners = pa.array(files).take(np.repeat(np.arange(len(files)), sizes))
    extras = {"stage": stages, "file": owners, "row": np.arange(len(flows))}
    table = pa.table([*flows.columns, *extras.values()], [*SCHEMA.names, *extras])
    if options.counts_add_up:
        joined = _join(table.filter(kept & (stages != WHOLE)), adds=True)
        is_whole = joined["stage"].to_numpy() & (BEGIN | END) == BEGIN | END
        rows, order = joined["row"].to_numpy()[is_whole], np.arange(len(flows))
        order[rows], stages[rows] = len(flows) + np.arange(len(rows)), WHOLE
        columns.turn_away(stages != WHOLE)
        settled = pa.concat_tables([table, joined.filter(is_whole)]).select(SCHEMA.names).take(order)
        loose = LooseEnds(joined.filter(~is_whole), np.zeros(0, np.uint64))
        return settled.combine_chunks().to_batches()[0], loose
    talks, pieces = _talks(table), kept & (stages & (BEGIN | RUNNING) > 0)
    columns.turn_away(pieces)
    ended, starts = kept & ~pieces, _micros(table)
    # The connections that began before this block's first record was written are the few to remember.
    written = (starts + table["duration"].to_numpy() * 1e6)[kept].min(initial=np.inf)
    early = (starts <= written + SLACK) | ((stages[pieces] == BEGIN).any() & ~np.isin(talks, talks[pieces]))
    still_open = _join(table.filter(pieces & ~np.isin(talks, talks[ended])), adds=False)
    return flows, LooseEnds(still_open, talks[ended & early])


def tie_up(loose: list[LooseEnds], options: Options) -> pa.Table:
    """The connections among one capture's loose ends, each with the `file` of its last piece."""
    pieces = pa.concat_tables(ends.pieces for ends in loose)
    closed = np.concatenate([ends.closed for ends in loose])
    return _join(pieces.filter(~np.isin(_talks(pieces), closed)), adds=options.counts_add_up).sort_by("time")


def _stages(flows: pa.RecordBatch, columns: Columns, options: Options) -> np.ndarray:
    stages = columns.meaning("stage", lambda word: _STAGES.get(word.lower(), WHOLE), np.uint8)
    if options.empty_events and any(field in columns for field in COUNTS):
        stages[sum(flows[name].to_numpy() for name in _COUNTS) == 0] = BEGIN
    return stages * ~columns.meaning("action", is_denied)


def _join(pieces: pa.Table, *, adds: bool) -> pa.Table:
    """A row for each run of pieces from a beginning to an end."""
    if not len(pieces):
        return pieces
    pieces = pieces.take(np.lexsort((_micros(pieces), _talks(pieces))))
    talks, starts, stages = _talks(pieces), _micros(pieces), pieces["stage"].to_numpy()
    begins = (stages[1:] & BEGIN > 0) & (starts[1:] > starts[:-1])
    firsts = np.flatnonzero(np.append(True, (talks[1:] != talks[:-1]) | (stages[:-1] & END > 0) | begins))
    ends = np.maximum.reduceat(starts + pieces["duration"].to_numpy() * 1e6, firsts)
    state = pieces["state"].to_numpy() * (stages != BEGIN)  # an opening cannot know the answer yet
    answered = np.maximum.reduceat(state == State.ANSWERED, firsts)
    changed = {
        **{
            name: (np.add if adds else np.maximum).reduceat(pieces[name].to_numpy(), firsts)
            for name in _COUNTS
        },
        "time": starts[firsts],
        "duration": (ends - starts[firsts]) / 1e6,
        "state": np.where(answered, State.ANSWERED, np.maximum.reduceat(state, firsts)),
        "stage": np.bitwise_or.reduceat(stages, firsts),
    }
    lasts = pieces.take(np.append(firsts[1:], len(pieces)) - 1)
    return pa.table({name: changed.get(name, lasts[name]) for name in lasts.column_names}, pieces.schema)


def _talks(flows: pa.Table) -> np.ndarray:
    ends = [addresses.from_arrow(flows[name].combine_chunks()) for name in ("src_ip", "dst_ip")]
    rest = [flows[name].to_numpy().astype(np.uint64) for name in ("src_port", "dst_port", "protocol")]
    return hash_rows(np.column_stack([*ends, *rest]))


def _micros(flows: pa.Table) -> np.ndarray:
    return flows["time"].cast(pa.int64()).fill_null(0).to_numpy()
