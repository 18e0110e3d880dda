"""Channels: all of a host's flows to one destination, port and protocol, over the whole capture.

The destination is the name where one is known, so a channel holds together across a content network's
addresses, and stands apart from the host's browsing through the same proxy.
"""

from functools import partial

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import history as remembered
from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.lateral import remote_acts
from crosshunt.detectors.flows.lookups import generated_domains, questions
from crosshunt.detectors.flows.rhythm import cut_sessions, distinct_calls, rhythms
from crosshunt.kernels.keys import are_first
from crosshunt.records.flows import UDP, State

# A channel with fewer flows, seconds and bytes than these, and no other mark, can show nothing.
MIN_FLOWS, MIN_SECONDS, MIN_BYTES = 5, 45, 500_000
LONG_QUERY_BYTES = 150  # of a DNS packet with its headers: a name of about 90 letters
SORTED_TOGETHER = 600_000
MIN_QUERIES = 50
UNTRUSTED_SHARE = 0.5  # of a channel's handshakes
STREAM_QUERIES, LONG_ANSWER_BYTES = 500, 250
_KEPT = (
    *("channel", "capture", "host", "peer", "name", "by_name", "port", "protocol", "own", "outbound"),
    *("inbound", "to_group", "tcp", "web", "housekeeping", "proxied", "lookup", "bare"),
)
_SUMMED = ("openings", "failed", "bytes_out", "bytes_in", "packets_out", "packets_in")
# What a channel has where a log, or history, is missing.
_DEFAULTS = {
    **dict.fromkeys(("pause", "even_pauses", "inner_calls", "session", "data_types"), 0.0),
    **dict.fromkeys(("queries", "subdomains", "letters", "dead_domains", "asked_domains", "long_queries"), 0),
    **dict.fromkeys(("earlier_hosts", "earlier_fleet"), 0),
    **dict.fromkeys(("untrusted", "admin_share", "new"), False),
    **dict.fromkeys(("program", "execution"), ""),
    "calls": 1,
}


def describe_channels(
    contacts: pl.DataFrame,
    rows: pl.DataFrame,
    records: pl.DataFrame | None,
    known: pl.DataFrame,
    names: pl.DataFrame,
    history: pl.DataFrame | None,
) -> pl.DataFrame:
    """A row for each `channel` that could show something. `rows` are the flows, and `records` their names."""
    number = contacts["channel"].to_numpy().astype(np.intp)
    sums = {name: np.bincount(number, contacts[name].to_numpy()) for name in _SUMMED}
    marked = (
        (col("duration") >= MIN_SECONDS)
        | col("by_name")
        | (~col("outbound") & col("own") & col("tcp"))
        | ((col("port") == ports.DNS) & (col("packets_out") >= MIN_QUERIES))
    )
    notable = (sums["openings"] >= MIN_FLOWS) | (sums["bytes_out"] >= MIN_BYTES) | (history is not None)
    notable[number[contacts.select(marked).to_series().to_numpy()]] = True
    firsts = np.flatnonzero(are_first(number))
    channels = contacts.select(_KEPT)[firsts[notable]].with_columns(
        **{name: sums[name][notable] for name in sums}
    )
    channels = channels.with_columns(_company(contacts, firsts, sums, channels))

    timed = notable[rows["channel"].to_numpy()] & ~rows["reply"].to_numpy()
    # A busy host's channels take turns, since sorting their flows needs twice the memory of the flows.
    turns = len(rows) // SORTED_TOGETHER + 1
    turn = rows["channel"].to_numpy() % turns
    stays, called = zip(*(_sessions(rows, timed & (turn == one)) for one in range(turns)), strict=True)
    channels = channels.join(pl.concat(stays), on="channel", how="left", maintain_order="left")
    calls, parts = [pl.concat(called)], []
    if records is not None:
        records = records.hstack(rows.select("channel", "host")[records["flow"]])
        requests = records.filter(kind="http")
        calls.append(requests.select("channel", seconds=col("time").dt.epoch("us") / 1e6, inner=True))
        with_domains = channels.with_columns(domain=names["domain"].gather(channels["name"]))
        parts += _from_names(with_domains, records)
    if history is not None:
        host, peer = (known["address"].gather(channels[end]) for end in ("host", "peer"))
        destination = pl.when("by_name").then(names["name"].gather(channels["name"])).otherwise(peer)
        spelt = channels.with_columns(host=host, destination=destination)
        calls.append(remembered.earlier_calls(spelt, history))
        parts.append(remembered.recall(spelt, history))
    ordered = calls[0]
    if len(calls) > 1:
        ordered = pl.concat(calls, how="diagonal").sort(
            "channel", "seconds", "inner", nulls_last=True, maintain_order=True
        )
    for part in (rhythms(distinct_calls(ordered)), *parts):
        channels = channels.join(part, on="channel", how="left", maintain_order="left")
    return channels.with_columns(
        col(name).fill_null(value) if name in channels else pl.lit(value).alias(name)
        for name, value in _DEFAULTS.items()
    ).with_columns(col("long_queries") * ((col("port") == ports.DNS) & (col("protocol") == UDP)))


def _sessions(rows: pl.DataFrame, chosen: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of the chosen flows: each channel's longest session, and its calls in order."""
    sizes = ("packets_out", "packets_in", "bytes_out", "bytes_in")
    flows = cut_sessions(
        rows.select("channel", "time", "duration", "src_port", "state", *sizes).filter(chosen)
    )
    answered = ~col("state").is_in([State.SILENT, State.REFUSED])
    stays = flows.select("channel", "time", session=col("session") * answered, long_queries=_long_queries())
    stays = stays.group_by("channel").agg(
        col("session").max(), col("long_queries").sum(), first_seen=col("time").min()
    )
    return stays, flows.select("channel", "seconds", "bytes_out", "inner").filter(flows["call"])


def _long_queries() -> pl.Expr:
    """A flow's packets, if as DNS they would be long questions, or a stream with long answers."""
    asked, sent, received = col("packets_out"), col("bytes_out"), col("bytes_in")
    # A log that has only a total gives each way half of it.
    long = (sent >= LONG_QUERY_BYTES * asked) & ((sent - received).abs() > 1)
    return asked * (long | ((asked >= STREAM_QUERIES) & (received >= LONG_ANSWER_BYTES * asked)))


def _company(
    contacts: pl.DataFrame, firsts: np.ndarray, sums: dict[str, np.ndarray], channels: pl.DataFrame
) -> list[pl.Series]:
    """For these of all channels, what is usual for the host."""
    out = col("outbound") & ~col("lookup")
    marks = contacts.select(
        "host", out=out, unusual=out & ~col("web") & ~col("housekeeping") & (col("port") > 0)
    )
    hosts, is_out, unusual = (column.to_numpy() for column in marks[firsts])
    count = partial(np.bincount, minlength=hosts.max() + 1)
    host, outbound = channels["host"].to_numpy(), count(hosts[is_out])
    uploads = count(hosts[is_out], np.log1p(sums["bytes_out"][is_out])) / np.maximum(outbound, 1)
    columns = {
        "unusual_channels": count(hosts[unusual])[host],
        "host_channels": outbound[host],
        "usual_bytes": np.exp(uploads)[host],
    }
    return [pl.Series(name, values) for name, values in columns.items()]


def _from_names(channels: pl.DataFrame, records: pl.DataFrame) -> list[pl.DataFrame]:
    """Frames by `channel` of what the names say."""
    lookups = records.filter(col("kind") == "dns", col("server").is_not_null())
    untrusted = (
        records.filter(kind="tls").group_by("channel").agg(untrusted=col("failed").mean() > UNTRUSTED_SHARE)
    )
    generated = (
        generated_domains(lookups)
        .join(channels.select("host", "domain", "channel"), on=["host", "domain"])
        .select("channel", "dead_domains", "asked_domains")
    )
    return [untrusted, generated, questions(lookups), remote_acts(records)]
