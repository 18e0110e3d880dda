"""Tying the records of DNS, TLS, HTTP and SMB logs to flows, so that each flow has at most one name."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.resolutions import Resolutions
from crosshunt.kernels import addresses
from crosshunt.kernels.keys import number_groups
from crosshunt.records.flows import SCHEMA, FileAccount, Flows, State
from crosshunt.records.names import DOMAIN

EARLY = pl.duration(seconds=2)  # how much earlier than its flow a record may be stamped
LATE_SECONDS = 120  # and how long after the flow's end
WARM_UP = pl.duration(minutes=30)  # into a log, hosts still use what they looked up before it began
NAMES_SEEN = 0.5  # the share of a host's peers with a name, from which one without stands out
LOOKUPS_SEEN = 0.9  # the share of its named flows with a lookup, from which one without stands out
MIN_NAMED = 5  # peers or flows, below which neither share says anything
ENDS = ("src_ip", "dst_ip")


@cache
def suffix_list() -> Any:
    """The public suffix list, as the library ships it."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def registered_domains(names: pl.Series) -> pl.Series:
    """The part of each name that someone registered, such as example.co.uk. Null if it is no domain."""
    distinct = names.drop_nulls().unique()
    domains = pl.Series([suffix_list().privatesuffix(name) or name for name in distinct], dtype=pl.String)
    valid = pl.select(pl.when(domains.str.contains(DOMAIN)).then(domains)).to_series()
    return names.replace_strict(distinct, valid, default=None, return_dtype=pl.String)


def match_records(flows: Flows) -> pl.DataFrame:
    """`flows.names` in order of time, each with the `flow` that it belongs to, if that was logged.

    `server` is the name that a record gives its flow: for a lookup, the registered domain.
    """
    kind, name = col("kind"), col("name")
    records = flows.names.sort("time", maintain_order=True)
    domains = registered_domains(
        records.select(pl.when(kind.is_in(["dns", "tls", "http"])).then(name))["name"]
    )
    whole_name = (kind != "dns") & name.str.contains(DOMAIN) & domains.is_not_null()
    records = records.with_columns(server=pl.when(whole_name).then(name).otherwise(domains))

    ends = [addresses.from_text(records[end].to_arrow()) for end in ENDS]
    keys = [np.concatenate([flows.addresses(end), own]).T for end, own in zip(ENDS, ends, strict=True)]
    own_ports = (
        np.concatenate([flows.table[port].to_numpy(), records[port]]) for port in ("src_port", "dst_port")
    )
    connection = number_groups(*keys[0], *keys[1], *own_ports)
    logged = pl.DataFrame(flows.table.select(["time", "duration"])).with_row_index("flow")
    logged = logged.with_columns(connection=connection[: len(flows)], start=col("time") - EARLY)
    still_open = (col("time") - col("start")).dt.total_seconds() <= col("duration") + LATE_SECONDS
    first_server = col("server").drop_nulls().first().over("flow")
    return (
        records.with_columns(connection=connection[len(flows) :])
        .join_asof(
            logged.drop("time").sort("start", maintain_order=True),
            left_on="time",
            right_on="start",
            by="connection",
            check_sortedness=False,
        )
        .with_columns(flow=pl.when(still_open).then("flow"))
        .with_columns(flow=pl.when((col("server") == first_server).fill_null(True)).then("flow"))
    )


def tie(flows: Flows, records: pl.DataFrame, resolutions: Resolutions) -> tuple[Flows, pl.DataFrame]:
    """The flows, followed by those that only the matched `records` show; and these, each with its `flow`.

    A sensor logs a connection when it ends, so one that is still open shows only in its records. And where
    one connection carried several names, each but the first becomes a flow of its own, with no counts.
    """
    capture = col("file").replace_strict(resolutions.capture_of, return_dtype=pl.String)
    flows, records = _with_unlogged(flows, records.with_columns(capture=capture))
    return flows, records.drop("connection", "start", "duration", "capture", "file", *ENDS)


def _with_unlogged(flows: Flows, records: pl.DataFrame) -> tuple[Flows, pl.DataFrame]:
    gap = col("time").diff().over("capture", "connection", "server").dt.total_seconds()
    loose = records.filter(col("flow").is_null()).with_columns(new=(gap > LATE_SECONDS).fill_null(True))
    if loose.is_empty():
        return flows, records
    loose = loose.sort("capture", "connection", "server", "time", maintain_order=True)
    loose = loose.with_columns(flow=(col("new").cum_sum() + len(flows) - 1).cast(pl.UInt32))
    unlogged = loose.group_by("flow", maintain_order=True).agg(
        col("time", "src_port", "dst_port", "protocol", "capture", *ENDS).first(),
        duration=(col("time").last() - col("time").first()).dt.total_microseconds() / 1e6,
        state=pl.lit(int(State.ANSWERED)),
    )
    columns = {name: unlogged[name].to_arrow() for name in SCHEMA.names if name in unlogged}
    columns |= {end: addresses.to_arrow(addresses.from_text(columns[end])) for end in ENDS}
    zeros = pa.array(np.zeros(len(unlogged), np.int64))
    table = pa.table(
        [columns.get(field.name, zeros).cast(field.type) for field in flows.table.schema], flows.table.schema
    )
    counts = unlogged.group_by("capture", maintain_order=True).len()
    files = [FileAccount("", "", capture, flows=count) for capture, count in counts.iter_rows()]
    whole = replace(flows, table=pa.concat_tables([flows.table, table]), files=flows.files + files)
    whole.held = [*flows.counts, *counts["len"]]
    return whole, pl.concat([records.drop_nulls("flow"), loose.drop("new")])


def name_flows(
    rows: pl.DataFrame, records: pl.DataFrame, known: pl.DataFrame, resolutions: Resolutions
) -> pl.DataFrame:
    """Each flow's `name`, and whether it was `proxied`, is a `lookup`, or went to a `bare` address.

    A flow takes the name that it gave itself in TLS or HTTP, or else the one whose lookup gave its peer. It
    is bare if no lookup led to it, as far as the logs would have shown one.
    """
    said = records.group_by("flow").agg(
        said=col("server").drop_nulls().first(),
        proxied=col("proxied").any(),
        tls=(col("kind") == "tls").any(),
        lookup=(col("kind") == "dns").any(),
        spoke=col("kind").is_in(["tls", "http"]).any(),
    )
    rows = rows.select("capture", "host", "peer", "port", "time", "state").with_row_index("flow")
    rows = rows.join(said, on="flow", how="left", maintain_order="left").with_columns(
        col("proxied", "lookup", "spoke").fill_null(False),
        outside=~(known["home"] | known["group"]).gather(rows["peer"]),
    )
    # With no log of the request to a proxy, the handshake inside it still names the server.
    tunnelled = col("tls") & col("said").is_not_null() & col("port").is_in(ports.PROXY) & ~col("outside")
    rows = rows.with_columns(col("proxied") | tunnelled.fill_null(False))
    answers = _answers(rows, records, known)
    # Another host's lookup, as behind a resolver, names an address only if it serves one domain.
    by_anyone = (
        known.select("capture", "address")
        .with_row_index("peer")
        .join(resolutions.resolved, on=["capture", "address"])
        .select(col("peer").cast(pl.Int32), "anyones", resolved=True)
    )
    rows = (
        rows.sort("time", maintain_order=True)
        .join_asof(
            answers.select("host", "peer", time=col("time") - EARLY, asked="name"),
            on="time",
            by=["host", "peer"],
            check_sortedness=False,
        )
        .join(by_anyone, on="peer", how="left", maintain_order="left")
        .with_columns(resolved=col("resolved").fill_null(False), direct=~col("proxied") & ~col("lookup"))
    )
    series = ("host", "peer", "port")
    # A failed attempt says no name, but the host's other flows to that service do.
    nearby = pl.when("direct").then("said").forward_fill().backward_fill().over(series)
    inferred = pl.coalesce("asked", pl.when(~col("spoke")).then(nearby), "anyones")
    rows = rows.with_columns(name=pl.coalesce("said", pl.when(col("direct") & col("outside")).then(inferred)))

    out, named = col("direct") & col("outside"), col("name").is_not_null()
    new_peer = out & pl.struct("host", "peer").is_first_distinct()

    def usual(part: pl.Expr, whole: pl.Expr, share: float) -> pl.Expr:
        count = (part & whole).sum().over("host")
        return (count >= MIN_NAMED) & (count >= share * whole.sum().over("host"))

    covered = col("time").is_between(pl.lit(resolutions.first) + WARM_UP, resolutions.last)
    silent = ~named & covered & (col("state") != State.MIDSTREAM) & usual(named, new_peer, NAMES_SEEN)
    unasked = named & covered & usual(col("resolved"), new_peer & named, LOOKUPS_SEEN)
    bare = out & ~col("resolved") & ((col("spoke") & ~named) | silent | unasked)
    return rows.with_columns(bare=bare).sort("flow").select("name", "proxied", "lookup", "bare")


def _answers(rows: pl.DataFrame, records: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """A row for each lookup and each answer that is a `peer` in the capture, in order of time."""
    lookups = records.filter(col("kind") == "dns", col("name").str.contains(DOMAIN))
    return (
        lookups.select("time", "name", "server", address="answers")
        .hstack(rows.select("capture", "host")[lookups["flow"]])
        .explode("address")
        .join(known.select("capture", "address").with_row_index("peer"), on=["capture", "address"])
        .with_columns(col("peer").cast(pl.Int32))
        .sort("time", "name")
    )
