"""Records that face the wrong way: the answers in one-way logs, and connections met halfway."""

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.part import Part
from crosshunt.kernels.keys import hash_rows, number_groups
from crosshunt.records.flows import TCP, State

REFUSAL_PACKETS, REFUSAL_BYTES = 3, 60  # an answer of no more packets, of no more bytes each, is a reset
MANY_REPLIES = 0.1  # the share of a log's flows from which one that has no reply went unanswered
_OPPOSITE = {"host": "peer", "src_port": "dst_port", "packets_out": "packets_in", "bytes_out": "bytes_in"}
_OPPOSITE |= {other: name for name, other in _OPPOSITE.items()}


def count_replies(one_way: np.ndarray, part: Part) -> np.ndarray:
    """For each capture that is `one_way`, the flows that are matched by one in the other direction."""
    flows = part.flows
    capture, protocol = flows.capture_numbers(), flows.table["protocol"].to_numpy()
    source, destination = (
        hash_rows(np.column_stack([flows.addresses(f"{end}_ip"), flows.table[f"{end}_port"].to_numpy()]))
        for end in ("src", "dst")
    )
    forth = source < destination
    talk = number_groups(capture, np.minimum(source, destination), np.maximum(source, destination), protocol)
    ways = [np.bincount(talk, way) for way in (forth, ~forth)]
    # Both ends' partitions see the talk. The one that its flows go forth from counts it.
    counted = forth & one_way[capture] & part.holds(flows.addresses("src_ip"))
    talks, firsts = np.unique(talk[counted], return_index=True)
    return np.bincount(capture[counted][firsts], np.minimum(*ways)[talks], len(one_way))


def join_replies(rows: pl.DataFrame, two_way: np.ndarray, replies: np.ndarray) -> pl.DataFrame:
    """In captures that never count a reply, mark each `reply` and turn it to face as the flow it answers.

    Otherwise every server would seem to scan its clients' ports, and nothing would seem to be answered.
    `two_way` and the share of `replies` have a value for each capture.
    """
    rows = rows.with_columns(reply=False)
    one_way = pl.Series(~two_way).gather(rows["capture"])
    if not one_way.any():
        return rows
    rows = rows.with_row_index()
    source, destination = (
        col(end).cast(pl.Int64) * 65536 + col(port)
        for end, port in (("host", "src_port"), ("peer", "dst_port"))
    )
    answering = np.flatnonzero(replies > MANY_REPLIES).tolist()
    talk = ["low", "high", "protocol"]
    reply, state = col("reply"), col("state")
    refusals = (
        (col("protocol") == TCP)
        & (state != State.ANSWERED)
        & (col("packets_out") <= REFUSAL_PACKETS)
        & (col("bytes_out") <= REFUSAL_BYTES * col("packets_out"))
    )
    joined = (
        rows.lazy()
        .filter(one_way)
        .with_columns(
            source=source,
            low=pl.min_horizontal(source, destination),
            high=pl.max_horizontal(source, destination),
        )
        # Of two records with one time, the opening one came first, or else the one from the higher port.
        .sort(
            "time", state == State.MIDSTREAM, "src_port", descending=[False, False, True], maintain_order=True
        )
        .with_columns(reply=col("source") != col("source").first().over(talk))
        .with_columns(answered=(reply & ~refusals).any().over(talk), replied=reply.any().over(talk))
        .with_columns(
            *_turned(reply),
            time=pl.when(~reply).then("time").forward_fill().over(talk),
            state=pl.when(~col("replied") & (state == State.UNKNOWN) & col("capture").is_in(answering))
            .then(int(State.SILENT))
            .when(~state.is_in([State.SILENT, State.UNKNOWN]) | ~col("replied"))
            .then(state)
            .when("answered")
            .then(int(State.ANSWERED))
            .otherwise(int(State.REFUSED))
            .cast(pl.UInt8),
        )
        .select(rows.columns)
        .collect()
    )
    return pl.concat([rows.filter(~one_way), joined]).sort("index").drop("index")


def face_servers(rows: pl.DataFrame) -> pl.DataFrame:
    """Turn the connections whose opening the sensor missed, and whose server happened to speak first."""
    backwards = (
        (col("state") == State.MIDSTREAM)
        & (col("src_port") < ports.WELL_KNOWN)
        & (col("dst_port") >= ports.EPHEMERAL)
        & (col("packets_in") > 0)
    )
    return rows.with_columns(_turned(backwards)) if rows.select(backwards.any()).item() else rows


def _turned(chosen: pl.Expr) -> list[pl.Expr]:
    return [pl.when(chosen).then(other).otherwise(name).alias(name) for name, other in _OPPOSITE.items()]
