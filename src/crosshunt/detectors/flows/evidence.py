"""Evidence that needs no labels, on one scale from 0 to 1. 0.5 is enough for an alert.

Every kind's strength is how clear its pattern is, times the chance that such a pattern is hostile. The
chance comes from the kind's odds, which for a channel the signs of its peer multiply.
"""

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.signs import NEW_PEER, factor, odd_port, others_share, rarity, suspicion

ALERT = 0.5
# Stored models refer to a kind by its place here, so new ones go at the end.
KINDS = (
    *(
        "port scan",
        "sweep",
        "flood",
        "retries",
        "password guessing",
        "beaconing",
        "unusual volume",
        "rare peer",
    ),
    *("unsolicited", "long session", "dns tunnel", "generated domains", "lateral movement"),
)

# The counts at which a pattern is half clear.
SCANNED_PORTS, SWEPT_PEERS, SWEPT_PEERS_IN_WINDOW, SWEPT_PEERS_ON_ANY_PORT = 10, 15, 50, 100
FLOOD_FLOWS, FLOOD_PACKETS = 200, 5000
RETRIES, LOGINS, CALLS = 6, 20, 7
SESSION_SECONDS, UPLOAD_BYTES, UPLOAD_OVER_USUAL = 120, 1e6, 100
SUBDOMAINS, SUBDOMAIN_LETTERS, LONG_QUERIES, DEAD_DOMAINS = 30, 1000, 200, 12
HOUSEKEEPING_PATIENCE = 10  # polling services need so many times more
SHORT_LOGIN_SECONDS, STEADY_CLIENT_FLOWS, SERVER_CLIENTS = 30, 20, 3
USUAL_CHANNELS = 6  # with fewer, nothing is usual for a host
FLOOD_RATE = 100  # packets a second
RAPID_SECONDS, CLOCKWORK = 10, 0.8  # so short and even a pause is for an operator who waits at the other end
BULK_BYTES = 200_000  # a call that fetches so much is a stream or a download
# Where a share starts to count, and where it counts in full.
MOSTLY, EVEN_PAUSES, MOSTLY_OUT, FRESH_NAMES, DEAD_SHARE = (
    (0.2, 0.6),
    (0.2, 0.45),
    (0.6, 0.9),
    (0.05, 0.2),
    (0.1, 0.25),
)

# The odds that a clear pattern is hostile when no sign speaks either way. Some grow with the pattern's size.
SCAN_ODDS, GUESSING_ODDS, UNSOLICITED_ODDS, INSIDE_ODDS = 30.0, 4.0, 1.5, 0.2
RETRY_ODDS = 1.0
BEACON_ODDS, BEACON_CALLS = 1.3, 30
SESSION_ODDS, SESSION_HOURS = 0.6, 1
UPLOAD_ODDS, UPLOAD_SIZE = 1.0, 5e7
TUNNEL_ODDS, TUNNEL_LETTERS, DATA_TYPES, DOMAIN_IN_USE = 0.7, 30, 15.0, 0.1
GENERATED_ODDS = 15.0
LATERAL_ODDS, TO_WORKSTATION, FROM_SUSPECT, ADMIN_SHARE, CODE_ODDS = 0.25, 2.0, 6.0, 3.0, 8.0
BULK, UNEVEN_SIZES, OVER_UDP, RAPID = 0.3, 0.6, 0.3, 2.0
CROWDING = 0.35  # the odds of a beacon or a session fall with this power of how many the host has
RARE_PEER, RARE_PEER_ON_ODD_PORT, RARE_PEER_FLEET = 0.1, 0.2, 5  # strengths: a hint, and never an alert
WIDELY_USED = 0.2  # the share of other hosts from which a peer is the network's, not one host's
GROWTH = 0.25  # sixteen times the size doubles the odds


def _past(count: pl.Expr, half: float | pl.Expr) -> pl.Expr:
    """0.5 at `half`, and ever nearer to 1 beyond it, so that more still ranks higher."""
    return 1 - 1 / (1 + (count / half) ** 2)


def _ramp(value: pl.Expr, ends: tuple[float, float]) -> pl.Expr:
    return ((value - ends[0]) / (ends[1] - ends[0])).fill_nan(0).clip(0, 1)


def _mostly(part: str, whole: str) -> pl.Expr:
    return _ramp(col(part) / col(whole), MOSTLY)


def _chance(odds: pl.Expr | float) -> pl.Expr | float:
    return odds / (1 + odds)


def _contact_kinds() -> dict[str, pl.Expr]:
    """Scans, floods and their like, which show within a window or a series."""
    inside = factor(~col("outbound") & ~col("inbound"), INSIDE_ODDS)
    patience = factor("housekeeping", HOUSEKEEPING_PATIENCE)

    def swept(scope: str, half: float | pl.Expr) -> pl.Expr:
        return _past(col(f"{scope}_probed_peers"), half) * _mostly(f"{scope}_probed_peers", f"{scope}_peers")

    sweep = pl.max_horizontal(
        swept("service", SWEPT_PEERS * patience),
        swept("unit", SWEPT_PEERS_IN_WINDOW * patience),
        swept("host", SWEPT_PEERS_ON_ANY_PORT) * ~(col("housekeeping") | col("web")),
    )
    scan = _past(col("pair_probed_ports"), SCANNED_PORTS) * _mostly("pair_probed_ports", "pair_ports")
    one_way = col("packets_out") * (100 * col("packets_in") < col("packets_out")) * (col("failed") > 0)
    # Inside a network, a stream of packets one way is a log or a video.
    fast = one_way > FLOOD_RATE * col("duration")
    stream = _past(one_way, FLOOD_PACKETS) * (fast & (col("outbound") | col("inbound")))
    logins = _past(col("series_openings") - col("series_failed"), LOGINS)
    short = col("series_duration") < SHORT_LOGIN_SECONDS * col("series_windows")
    # Steady use of a housekeeping service is no probe, even where the sensor misses the answers.
    client = col("solicited") | (col("housekeeping") & (col("series_openings") > STEADY_CLIENT_FLOWS))
    fleet = _past(col("own_hosts"), RARE_PEER_FLEET)
    return {
        "port scan": col("probing") * scan * _chance(SCAN_ODDS),
        "sweep": col("probing") * sweep * _chance(SCAN_ODDS),
        "flood": pl.max_horizontal(_past(col("probes"), FLOOD_FLOWS * patience), stream) * _chance(SCAN_ODDS),
        "password guessing": (col("login") & short) * logins * _chance(GUESSING_ODDS * inside),
        "rare peer": (col("outbound") & (col("peer_hosts") == 1))
        * (RARE_PEER * fleet + odd_port() * RARE_PEER_ON_ODD_PORT * (1 + fleet)),
        "unsolicited": (col("inbound") & (col("tcp") | ~client))
        * _mostly("series_failed", "series_openings")
        * _chance(UNSOLICITED_ODDS),
    }


def _channel_kinds() -> dict[str, pl.Expr]:
    """Ways to stay in touch with a command server, and to send it data."""
    signs, sent, failing = col("suspicion"), col("bytes_out"), _mostly("failed", "openings")
    beacon = (
        BEACON_ODDS
        * (col("calls") / BEACON_CALLS) ** GROWTH
        * (UNEVEN_SIZES + (1 - UNEVEN_SIZES) * col("even_sizes"))
        * factor(col("bytes_in") > BULK_BYTES * col("calls"), BULK)
        * factor((col("pause") <= RAPID_SECONDS) & (col("even_pauses") >= CLOCKWORK), RAPID)
    )
    retry = RETRY_ODDS * (col("failed") / BEACON_CALLS) ** GROWTH * factor(~col("tcp"), OVER_UDP)
    session = SESSION_ODDS * (col("session") / 3600 / SESSION_HOURS) ** GROWTH * factor(~col("tcp"), OVER_UDP)
    large = pl.max_horizontal(
        UPLOAD_BYTES, UPLOAD_OVER_USUAL * col("usual_bytes") * (col("host_channels") >= USUAL_CHANNELS)
    )
    upload = _past(sent, large) * _ramp(sent / (sent + col("bytes_in")), MOSTLY_OUT)
    regular = _past(col("calls"), CALLS) * _ramp(col("even_pauses"), EVEN_PAUSES)
    # A desktop has a dozen programs that poll or stay connected, and few of a dozen can be implants.
    habit = (
        ((regular >= ALERT) | (col("session") >= 3600 * SESSION_HOURS))
        & col("outbound")
        & ~col("housekeeping")
    )
    habits = (habit & (others_share() < WIDELY_USED)).sum().over("host").clip(1) ** -CROWDING
    return {
        "retries": _past(col("failed"), RETRIES) * failing * _chance(retry * signs),
        "beaconing": regular
        * (1 - 0.5 * col("tcp") * failing)  # those are retries
        * _chance(beacon * signs * habits),
        "unusual volume": col("outbound")
        * upload
        * _chance(UPLOAD_ODDS * (sent / UPLOAD_SIZE).sqrt() * signs),
        "long session": col("outbound")
        * _past(col("session"), SESSION_SECONDS)
        * _chance(session * signs * habits),
        "dns tunnel": _tunnel(),
        "generated domains": _past(col("dead_domains"), DEAD_DOMAINS)
        * _ramp(col("dead_domains") / col("asked_domains"), DEAD_SHARE)
        * _chance(GENERATED_ODDS * rarity()),
    }


def _tunnel() -> pl.Expr:
    """Ever new names under one domain, or, where no log gives the names, many long queries."""
    fresh = _ramp(col("subdomains") / col("queries"), FRESH_NAMES)
    clear = _past(col("subdomains"), SUBDOMAINS) * _past(col("letters"), SUBDOMAIN_LETTERS) * fresh
    odds = (
        TUNNEL_ODDS * (col("letters") / col("subdomains") / TUNNEL_LETTERS) ** 2
        + DATA_TYPES * _ramp(col("data_types"), MOSTLY)
    ) * factor(col("domain_names") > 0, DOMAIN_IN_USE)
    # A resolver is everyone's peer, so how common it is says nothing.
    unnamed = ~col("lookup") * _past(col("long_queries"), LONG_QUERIES) * _chance(DATA_TYPES / 2)
    return pl.when(col("queries") > 0).then(clear * _chance(odds * rarity())).otherwise(unnamed)


def _lateral_movement() -> pl.Expr:
    """One of the network's hosts takes control of another. `suspect` says that it has an alert of its own."""
    inside = col("own") & ~col("outbound") & col("tcp") & (col("failed") < col("openings"))
    few_clients = pl.max_horizontal("peer_hosts", "earlier_hosts") < SERVER_CLIENTS
    reached = col("port").is_in(list(ports.REMOTE_CONTROL)) & ~col("peer_serves") & few_clients
    code = (col("program") != "").cast(pl.Int8) + (col("execution") != "")
    odds = (
        reached * LATERAL_ODDS * factor("peer_is_client", TO_WORKSTATION) * factor("admin_share", ADMIN_SHARE)
    )
    odds = (odds + CODE_ODDS * code) * factor("suspect", FROM_SUSPECT) * factor("new", NEW_PEER)
    return inside * _chance(odds)


def weigh(contacts: Contacts) -> pl.DataFrame:
    """A column of strengths for each of `KINDS`. Talk to a multicast or broadcast group is no evidence."""

    def strengths(rows: pl.DataFrame, kinds: dict[str, pl.Expr]) -> pl.DataFrame:
        counted = {
            name: (value * ~col("to_group")).fill_nan(0).cast(pl.Float32) for name, value in kinds.items()
        }
        return rows.lazy().select(**counted).collect()

    channels = contacts.channels.with_columns(suspicion=suspicion())
    calling = strengths(channels, _channel_kinds())
    suspects = channels["host"].filter(calling.max_horizontal() >= ALERT)
    channels = channels.with_columns(suspect=col("host").is_in(suspects.implode()))
    by_channel = calling.hstack(strengths(channels, {"lateral movement": _lateral_movement()}))
    return (
        strengths(contacts.table, _contact_kinds()).hstack(contacts.from_channels(by_channel)).select(KINDS)
    )


def widely_used(contacts: Contacts) -> pl.Series:
    """Which contacts go to a destination that several of the network's hosts share."""
    return contacts.from_channels(contacts.channels.select(others_share() >= WIDELY_USED)).to_series()


def strongest(strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (contacts, kinds): each row's strongest kind, and its score.

    The score is that kind's strength, raised by a second kind only as far as that would alert by itself.
    Kinds share their signs, so two weak ones are not two witnesses.
    """
    kind = np.zeros(len(strengths), np.int8)
    first, second = np.zeros((2, len(strengths)), np.float32)
    for number, column in enumerate(strengths.T):
        np.maximum(second, np.minimum(first, column), out=second)
        kind[column > first] = number
        np.maximum(first, column, out=first)
    return kind, first + (1 - first) * np.maximum(second - ALERT, 0)
