"""The logs of what happens inside connections: DNS, TLS, HTTP, SMB and RPC."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import polars as pl
from polars import col

from crosshunt.errors import UserError
from crosshunt.kernels import addresses
from crosshunt.kernels.keys import spans_of
from crosshunt.partitions.runner import Runner
from crosshunt.readers.layouts import Layouts, Match
from crosshunt.readers.text.files import File
from crosshunt.readers.text.times import Period, parse_times
from crosshunt.records.flows import TCP, UDP, FileAccount
from crosshunt.records.names import KINDS, NAME_SCHEMA

logger = logging.getLogger(__name__)
Kept = TypeVar("Kept")
FIELDS = (
    *("time", "src_ip", "dst_ip", "src_port", "dst_port", "protocol", "kind", "name", "action", "answers"),
    *("outcome", "subject", "issuer", "uri"),
)
DNS_PORT = 53
LINK_LOCAL_PORTS = [137, 5353, 5355]  # NetBIOS, multicast DNS and LLMNR ask the neighbours, not DNS
_FAILED = r"(?i)^(?:nxdomain|servfail|self.signed certificate)$"


def read_names(
    files: Iterable[File],
    keep: Callable[[pl.DataFrame], Any] = pl.DataFrame,
    runner: Runner | None = None,
    period: Period | None = None,
    timezone: str = "UTC",
    layouts: Layouts | None = None,
) -> tuple[list[Any], dict[str, FileAccount]]:
    """What `keep` makes of each block of records in `NAME_SCHEMA`, and an account of each file with some.

    A damaged file is reported and left out, since the flows can be scored without it.
    """
    layouts, runner, kept, read = layouts or Layouts.load(), runner or Runner(), [], {}
    for file in files:
        try:
            for match in layouts.recognise(file, "names")[:1]:
                blocks = list(runner.map(partial(_keep_chunk, keep, period, match, timezone), match.chunks()))
                if bad := sum(count for _, _, count in blocks):
                    logger.warning(
                        "%s: left out %s records of names that could not be read.", file, f"{bad:,}"
                    )
                if sound := sum(count for _, count, _ in blocks):
                    kept += [result for results, _, _ in blocks for result in results]
                    read[file.name] = FileAccount(
                        file.name, match.layout.name, "", not_flows=sound, malformed=bad
                    )
                    logger.info("%s: %s records of names.", file.name, f"{sound:,}")
        except UserError as error:
            logger.warning("Skipped %s", error)
    return kept, read


def _keep_chunk(
    keep: Callable[[pl.DataFrame], Kept], period: Period | None, match: Match, timezone: str, chunk: Any
) -> tuple[list[Kept], int, int]:
    """What was kept, if any record lies in the period, and the counts of sound and unreadable records."""
    records, bad = _read_chunk(match, timezone, chunk)
    inside = records.filter(period.holds(records["time"])) if period else records
    return [keep(inside)] if len(inside) else [], len(records), bad


def _read_chunk(match: Match, timezone: str, chunk: Any) -> tuple[pl.DataFrame, int]:
    """A chunk's records, and the count of those that could not be read."""
    block = match.read(chunk)
    absent = {name: pl.lit(None, pl.String) for name in FIELDS if name not in block.frame}
    frame = block.frame.with_columns(**absent).filter(col("kind").is_in(KINDS.categories.implode()))
    time = parse_times(frame["time"], timezone, place=str(match.records.file))
    frame = frame.select(_text(name, frame.schema[name]) for name in FIELDS[1:])
    frame = frame.with_columns(
        col("src_port", "dst_port").cast(pl.Float64, strict=False).cast(pl.UInt16, strict=False)
    )
    kind, name = col("kind"), col("name").str.to_lowercase()
    # Some tools log an answer from the resolver's side.
    backwards = (kind == "dns") & (col("src_port") == DNS_PORT) & (col("dst_port") != DNS_PORT)
    pairs = [("src_ip", "dst_ip"), ("src_port", "dst_port")]
    server = name.str.replace(r"^([^:]*):\d+$", "$1").str.strip_chars_end(".")
    records = frame.with_columns(
        *(
            pl.when(backwards).then(other).otherwise(own).alias(own)
            for a, b in pairs
            for own, other in ((a, b), (b, a))
        ),
        time=time,
        file=pl.lit(match.records.file.name),
        protocol=pl.when(col("protocol").str.to_lowercase() == "udp").then(UDP).otherwise(TCP),
        name=pl.when(kind == "smb").then(name).otherwise(server),
        action=col("action").str.to_lowercase().fill_null(""),
        answers=col("answers").str.extract_all(r"[^\s,\[\]'\"]+").fill_null([]),
        failed=(col("outcome").str.contains(_FAILED) | (col("subject") == col("issuer"))).fill_null(False),
        proxied=((col("action") == "CONNECT") | col("uri").str.contains(r"^https?://")).fill_null(False),
    )
    whole = pl.all_horizontal(col("time", "src_port", "dst_port").is_not_null())
    valid = records.filter(whole, *(_are_addresses(records[end]) for end in pairs[0]))
    kept = valid.filter((kind != "dns") | ~col("dst_port").is_in(LINK_LOCAL_PORTS))
    return kept.select(NAME_SCHEMA.names()).cast(NAME_SCHEMA), len(block.bad) + len(records) - len(valid)


def _text(name: str, kind: pl.DataType) -> pl.Expr:
    """A field as text, with null for Zeek's words for nothing."""
    column = col(name).list.join(",") if kind == pl.List else col(name).cast(pl.String)
    return pl.when(~column.is_in(["", "-", "(empty)"])).then(column)


def _are_addresses(texts: pl.Series) -> pl.Series:
    return pl.Series(addresses.parse_spans(*spans_of(texts.to_arrow()))[1])
