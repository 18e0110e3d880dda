"""An alert's reason, in sentences that give the figures behind it, and its ATT&CK techniques."""

from functools import cache

import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.evidence import ALERT, signs
from crosshunt.detectors.flows.evidence.calling import EVEN_PAUSES, MOSTLY_OUT, UPLOAD_BYTES

STEADY = 0.9  # the evenness of pauses below which a beacon is said to have jitter
NOTABLE_SECONDS = 900
TECHNIQUES = {
    **dict.fromkeys(("port scan", "sweep"), "T1046"),
    **dict.fromkeys(("retries", "beaconing", "long session", "intel", "confirmed peer"), "T1071"),
    "flood": "T1498",
    "password guessing": "T1110",
    "unusual volume": "T1041",
    "unsolicited": "T1595",
    "dns tunnel": "T1071.004",
    "generated domains": "T1568.002",
}
CALLING = ["retries", "beaconing", "long session", "unusual volume", "rare peer"]
_FIGURES = (
    *("channel", "calls", "pause", "even_pauses", "inner_calls", "session"),
    *("bare", "untrusted", "new", "proxied"),
    *("queries", "subdomains", "letters", "long_queries", "dead_domains", "asked_domains"),
    *("program", "execution", "admin_share"),
)


def channel_figures(contacts: Contacts, channels: pl.Series) -> pl.DataFrame:
    """What the reasons say of these channels."""
    chosen = contacts.channels.filter(col("channel").is_in(channels.implode()))
    return chosen.select(*_FIGURES, callers=signs.callers(), odd_port=signs.odd_port())


def techniques() -> pl.Expr:
    """Over the columns of merged alerts: ATT&CK ids, with spaces between."""
    kind = col("behaviour")
    remote = {port: technique for port, (_, technique) in ports.REMOTE_CONTROL.items()}
    lateral = kind == "lateral movement"
    return pl.concat_str(
        pl.when(col("own") | (kind == "password guessing"))
        .then(kind.replace_strict(TECHNIQUES, default=None))
        .otherwise(pl.lit("T1595")),
        pl.when(lateral).then(_of_ports(remote, "T1021", " ")),
        pl.when(lateral & (col("program") != "")).then(pl.lit("T1570")),
        pl.when(kind.is_in(CALLING) & col("odd_port")).then(pl.lit("T1571")),
        pl.when(kind.is_in(["beaconing", "long session"]) & _uploads()).then(pl.lit("T1041")),
        separator=" ",
        ignore_nulls=True,
    )


@cache
def reason_in_words() -> pl.Expr:
    """Over the columns of merged alerts."""
    kind = col("behaviour")
    reason = pl.lit(None, pl.String)
    for behaviour, sentence in _sentences().items():
        reason = pl.when(kind == behaviour).then(sentence).otherwise(reason)
    calling = kind.is_in(CALLING) & col("own")
    remarks = [
        (calling & (kind != "unusual volume") & _uploads(), pl.format("It sent {}.", _size("bytes_out"))),
        (
            kind.is_in(["beaconing", "unusual volume"]) & (col("session") > NOTABLE_SECONDS),
            pl.format("One session lasted {}.", _time(col("session"))),
        ),
        (calling & col("proxied"), pl.format("It went through the proxy {}.", "peer")),
        (calling & col("bare"), pl.lit("The address was called without looking up a name.")),
        (calling & col("odd_port") & (kind != "rare peer"), pl.lit("The port is unusual here.")),
        (calling & col("untrusted"), pl.lit("The certificate is not trusted.")),
        (col("own") & col("new"), pl.lit("It was first seen in the last week.")),
        (
            calling & (col("peer_hosts") == 1) & (col("own_hosts") > 1),
            pl.lit("No other host calls that peer."),
        ),
        (calling & (col("peer_hosts") > 1), pl.format("{} hosts call that peer.", "peer_hosts")),
        (col("indicator").is_not_null(), pl.format("Your intel lists {}.", "indicator")),
        (
            col("lifted") & col("verdict").is_null(),
            pl.lit("Another alert on that peer was judged an attack."),
        ),
        (
            (col("evidence") < ALERT) & (col("detected") >= ALERT) & (kind != "model"),
            pl.lit("It resembles the labelled attacks."),
        ),
    ]
    return pl.concat_str(
        reason, *(pl.when(case).then(text) for case, text in remarks), separator=" ", ignore_nulls=True
    )


def _sentences() -> dict[str, pl.Expr]:
    port = pl.format("port {}/{}", "port", "protocol")
    service = (
        pl.when(col("ports") > 1)
        .then(pl.format("{} ports", "ports"))
        .when(col("port") > 0)
        .then(port)
        .otherwise("protocol")
    )
    one_name = ~col("alert_id").str.contains(">*", literal=True)
    peers = pl.when(col("peers") > 1).then(pl.format("{} peers", "peers")).otherwise("peer")
    where = pl.format("{} on {}", pl.coalesce(pl.when(one_name).then("name"), peers), service)
    flows = _counted("openings", "flow")
    failed = pl.format("{} of {} failed", "failed", flows)
    span = _time(pl.max_horizontal((col("last_seen") - col("first_seen")).dt.total_seconds(), 1))
    scan = pl.format("Scanning: tried {} within {}; {}.", where, span, failed)
    traffic = pl.format("{} to {}, {} failed, {} sent.", flows, where, "failed", _size("bytes_out"))
    manner = pl.concat_str(
        pl.when(col("even_pauses") < EVEN_PAUSES[0])
        .then(pl.lit(", at uneven times"))
        .when(col("even_pauses") < STEADY)
        .then(pl.lit(", with jitter")),
        pl.when(col("inner_calls") > 0.5).then(pl.lit(", inside open connections")),
        ignore_nulls=True,
    )
    tunnel = (
        pl.when(col("queries") > 0)
        .then(
            pl.format(
                "DNS tunnel: asked {} for {} different names under {} within {}, which can carry {}.",
                *("peer", "subdomains", "name", span, _size("letters")),
            )
        )
        .otherwise(
            pl.format(
                "DNS tunnel: sent {} unusually long queries to {} within {}.", "long_queries", "peer", span
            )
        )
    )
    generated = pl.format(
        "Generated domains: {} of the {} domains asked for within an hour led nowhere or to a sinkhole. "
        "The one most used is {}.",
        *("dead_domains", "asked_domains", "name"),
    )
    blind = pl.format(
        "Perhaps generated domains: made {} lookups within {}, and called few peers. No log gives the names.",
        *("openings", span),
    )
    protocols = {port: name for port, (name, _) in ports.REMOTE_CONTROL.items()}
    acts = pl.concat_str(
        pl.when("admin_share").then(pl.lit(" It opened an administrative share.")),
        pl.when(col("program") != "").then(pl.format(" It put the program {} there.", "program")),
        pl.when(col("execution") != "").then(pl.format(" It started code there, with {}.", "execution")),
        ignore_nulls=True,
    )
    remote = _of_ports(protocols, "RPC", ", ")
    return {
        "port scan": scan,
        "sweep": scan,
        "flood": pl.format("Flood: {} ({}) to {} within {}.", flows, _size("bytes_out"), where, span),
        "retries": pl.format("Retries: keeps calling {} over {}; {}.", where, span, failed),
        "password guessing": pl.format(
            "Password guessing: {}, mostly short, to the login service of {}.", flows, where
        ),
        "beaconing": pl.format(
            "Beaconing: called {} {} times, about every {}{}.", where, "calls", _time(col("pause")), manner
        ),
        "unusual volume": pl.format(
            "Unusual volume: sent {} to {}, and got {} back.", _size("bytes_out"), where, _size("bytes_in")
        ),
        "rare peer": pl.format("Rare peer: {} to {}, a port that few hosts here use.", flows, where),
        "unsolicited": pl.format(
            "Background probing: {} tried {}; {}.", _counted("hosts", "outside host"), where, failed
        ),
        "long session": pl.format(
            "Long session: stayed connected to {} for {}.", where, _time(col("session"))
        ),
        "dns tunnel": tunnel,
        "generated domains": pl.when(col("dead_domains") > 0).then(generated).otherwise(blind),
        "lateral movement": pl.format("Lateral movement: reached {} by {}.{}", "peer", remote, acts),
        "intel": pl.format("Listed peer: {}", traffic),
        "confirmed peer": pl.format("Calls an attacker's peer: {}", traffic),
        "model": pl.format("Resembles the labelled attacks: {}", traffic),
    }


def _of_ports(words: dict[int, str], other: str, separator: str) -> pl.Expr:
    spelt = pl.element().replace_strict(words, default=other).unique(maintain_order=True)
    return col("every_port").list.eval(spelt).list.join(separator)


def _uploads() -> pl.Expr:
    sent = col("bytes_out")
    return (sent >= UPLOAD_BYTES) & (sent / (sent + col("bytes_in")) > MOSTLY_OUT[0])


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
