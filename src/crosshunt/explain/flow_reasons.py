"""An incident's reason, in a sentence that gives the figures behind it."""

import polars as pl
from polars import col

from crosshunt.detectors.flows.evidence import ALERT


def reason_in_words() -> pl.Expr:
    """Over the columns of merged incidents."""
    port = pl.format("port {}/{}", "port", "protocol")
    service = (
        pl.when(col("ports") > 1)
        .then(pl.format("{} ports", "ports"))
        .when(col("port") > 0)
        .then(port)
        .otherwise("protocol")
    )
    peers = pl.when(col("peers") > 1).then(pl.format("{} peers", "peers")).otherwise("peer")
    where, flows = pl.format("{} on {}", peers, service), _counted("flows", "flow")
    failed = pl.format("{} of {} failed", "failed", flows)
    span = _time(pl.max_horizontal((col("last_seen") - col("first_seen")).dt.total_seconds(), "duration", 1))
    scan = pl.format("Scanning: tried {} within {}; {}.", where, span, failed)
    jitter = pl.when(col("even_pauses") < 0.9).then(pl.lit(", with jitter")).otherwise(pl.lit(""))
    reasons = {
        "port scan": scan,
        "sweep": scan,
        "flood": pl.format("Flood: {} ({}) to {} within {}.", flows, _size("bytes_out"), where, span),
        "retries": pl.format("Retries: keeps calling {} over {}; {}.", where, span, failed),
        "password guessing": pl.format(
            "Password guessing: {}, mostly short, to the login service of {}.", flows, where
        ),
        "beaconing": pl.format(
            "Beaconing: called {} {} times, about every {}{}.", where, "calls", _time(col("pause")), jitter
        ),
        "unusual volume": pl.format(
            "Unusual volume: sent {} to {}, and got {} back.", _size("bytes_out"), where, _size("bytes_in")
        ),
        "rare peer": pl.format("Rare peer: {} to {}, a port that few hosts here use.", flows, where),
        "unsolicited": pl.format(
            "Background probing: {} tried {}; {}.", _counted("hosts", "outside host"), where, failed
        ),
    }
    reason = pl.format(
        "Resembles the labelled attacks: {} to {}, {} failed, {} sent.",
        flows,
        where,
        "failed",
        _size("bytes_out"),
    )
    for behaviour, sentence in reasons.items():
        reason = pl.when(col("behaviour") == behaviour).then(sentence).otherwise(reason)
    alone = col("own") & (col("peers") == 1) & (col("peer_hosts") == 1) & (col("own_hosts") > 1)
    taught = (col("evidence") < ALERT) & (col("score") > col("evidence")) & (col("behaviour") != "model")
    remarks = {" No other host calls that peer.": alone, " It resembles the labelled attacks.": taught}
    return pl.concat_str(
        reason, *(pl.when(case).then(pl.lit(text)) for text, case in remarks.items()), ignore_nulls=True
    )


def _counted(name: str, noun: str) -> pl.Expr:
    return pl.when(col(name) == 1).then(pl.lit(f"1 {noun}")).otherwise(pl.format(f"{{}} {noun}s", name))


def _scaled(value: pl.Expr, units: dict[str, float]) -> pl.Expr:
    """In the largest unit of which there are at least two."""
    text = pl.lit("")
    for unit, size in units.items():
        scaled = pl.format(f"{{}} {unit}", (value / size).round().cast(pl.Int64))
        text = scaled if size == 1 else pl.when(value >= 2 * size).then(scaled).otherwise(text)
    return text


def _time(seconds: pl.Expr) -> pl.Expr:
    return _scaled(seconds, {"s": 1, "min": 60, "h": 3600, "days": 86400})


def _size(name: str) -> pl.Expr:
    return _scaled(col(name), {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9})
