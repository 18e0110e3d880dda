"""Evidence that needs no labels, on one scale from 0 to 1. 0.5 is enough for an alert.

Every kind's strength is how clear its pattern is, times the chance that such a pattern is hostile. The
chance comes from the kind's odds, which for a channel the signs of its peer multiply.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.signs import (
    NEW_PEER,
    factor,
    odd_port,
    oddness,
    others_share,
    rarity,
    suspicion,
)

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

# The size at which a pattern is half clear.
SCANNED_PORTS = 10
SWEPT_PEERS, SWEPT_PEERS_IN_WINDOW, SWEPT_PEERS_ON_ANY_PORT = 15, 50, 100
FLOOD_FLOWS, FLOOD_PACKETS = 200, 5000
HOUSEKEEPING_PATIENCE = 10  # polling services need so many times more of these
RETRIES, LOGINS, CALLS, EXACT_CALLS, UNEVEN_CALLS = 6, 20, 7, 5, 20
SESSION_SECONDS = 120
UPLOAD_BYTES, UPLOAD_OVER_USUAL = 1e6, 100
SUBDOMAINS, SUBDOMAIN_LETTERS, LONG_QUERIES = 30, 1000, 200
DEAD_DOMAINS = 12
BLIND_LOOKUPS, LOOKUPS_A_PEER = 200, 20  # in a window, where no log says what was asked

# Where a share starts to count, and where it counts in full.
MOSTLY = 0.2, 0.6
MOSTLY_OUT = 0.6, 0.9
EVEN_PAUSES = 0.2, 0.45  # of a short pause to a long one, and below of a small call to a large one
EVEN_SIZES = 0.4, 0.9
FRESH_NAMES = 0.05, 0.2
DEAD_SHARE = 0.04, 0.12
HABIT = 0.05, 0.3  # of how clear a rhythm is

FLOOD_RATE, ONE_WAY = 100, 0.01  # packets a second, and the share of them that is answered
SHORT_LOGIN_SECONDS = 30
STEADY_CLIENT_FLOWS = 20
SERVER_CLIENTS = 3
PARALLEL = 6  # connections that a browser opens at once
USUAL_CHANNELS = 6  # with fewer, nothing is usual for a host
BULK_BYTES = 200_000  # a call that fetches so much is a stream or a download
RAPID_SECONDS, CLOCKWORK = 10, 0.8  # so short and even a pause serves an operator who waits at the other end
# Ordinary programs poll on the dot, or raggedly. Between these evennesses, slow pauses are drawn at random.
JITTER, JITTER_SECONDS = (0.52, 0.92), 30
MANY_CALLS, MANY_CALLS_GAIN = 100, 0.3
SENT_BYTES, SENT_OVER_RECEIVED = 500_000, 10  # a session that sends so much serves the other end
PERSISTENT, ODD = 0.75, 3  # how clear uneven calls can be, and from which `oddness`
WIDELY_USED = 0.15  # the share of other hosts from which a peer is the network's, not one host's

# The odds that a clear pattern is hostile when no sign speaks either way.
SCAN_ODDS, GUESSING_ODDS, UNSOLICITED_ODDS, GENERATED_ODDS = 30.0, 4.0, 1.5, 15.0
RETRY_ODDS, BEACON_ODDS, USUAL_CALLS = 1.0, 1.3, 30  # at so many calls
SESSION_ODDS = 0.6  # at one hour
UPLOAD_ODDS, UPLOAD_SIZE = 1.0, 5e7  # at so many bytes
TUNNEL_ODDS, TUNNEL_LETTERS, DATA_TYPE_ODDS = 0.7, 30, 15.0  # at so many letters a name
TUNNEL_SIZE = 10_000  # letters in all, from which the odds grow
LONG_QUERY_ODDS = 7.5
BLIND_ODDS = 0.9  # below 1, since a forwarder or a mail server asks as much
LATERAL_ODDS, CODE_ODDS = 0.25, 8.0
GROWTH, CALLS_GROWTH = 0.25, 0.35  # the odds grow with these powers of hours or failures, and of calls
CROWDING, MOST_HABITS = 0.5, 10  # and they fall with this power of how many such habits the host has

# What multiplies the odds of one kind. `signs` has what multiplies those of all.
INSIDE, OVER_UDP, DOMAIN_IN_USE = 0.2, 0.3, 0.1
FAILING = 0.5  # a beacon that fails is better told as retries
BULK, UNEVEN_SIZES, RAPID, JITTERED, SENDING = 0.3, 0.3, 2.0, 2.5, 2.5
TO_WORKSTATION, FROM_SUSPECT, ADMIN_SHARE = 5.0, 6.0, 3.0
BY_SSH, ROUTINE, ROUTINE_CALLS = 0.5, 0.3, 10  # the everyday way to a device, and a share in steady use

RARE_PEER, RARE_PEER_ON_ODD_PORT, RARE_PEER_FLEET = 0.05, 0.15, 5  # strengths: a hint, and never a lead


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
    inside = factor(~col("outbound") & ~col("inbound"), INSIDE)
    patience = factor("housekeeping", HOUSEKEEPING_PATIENCE)

    def swept(scope: str, half: float | pl.Expr) -> pl.Expr:
        return _past(col(f"{scope}_probed_peers"), half) * _mostly(f"{scope}_probed_peers", f"{scope}_peers")

    sweep = pl.max_horizontal(
        swept("service", SWEPT_PEERS * patience),
        swept("unit", SWEPT_PEERS_IN_WINDOW * patience),
        swept("host", SWEPT_PEERS_ON_ANY_PORT) * ~(col("housekeeping") | col("web")),
    )
    scan = _past(col("pair_probed_ports"), SCANNED_PORTS) * _mostly("pair_probed_ports", "pair_ports")
    one_way = col("packets_out") * (col("packets_in") < ONE_WAY * col("packets_out")) * (col("failed") > 0)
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
        "generated domains": _blind_lookups(),
        "rare peer": (col("outbound") & (col("peer_hosts") == 1))
        * (RARE_PEER * fleet + odd_port() * RARE_PEER_ON_ODD_PORT * (1 + fleet)),
        "unsolicited": (col("inbound") & (col("tcp") | ~client))
        * _mostly("series_failed", "series_openings")
        * _chance(UNSOLICITED_ODDS),
    }


def _blind_lookups() -> pl.Expr:
    """With no log of DNS: a storm of lookups from a host that calls some peers, but far fewer."""
    asked = col("openings") * ((col("port") == ports.DNS) & col("own") & ~col("lookup"))
    in_vain = (asked >= LOOKUPS_A_PEER * col("window_distinct_peers")) & (
        col("host_peers") > col("service_peers")
    )
    return in_vain * _past(asked, BLIND_LOOKUPS) * _chance(BLIND_ODDS)


def _channel_kinds() -> dict[str, pl.Expr]:
    """Ways to stay in touch with a command server, and to send it data."""
    signs, failing = col("suspicion"), _mostly("failed", "openings")
    retry = RETRY_ODDS * (col("failed") / USUAL_CALLS) ** GROWTH * factor(~col("tcp"), OVER_UDP)
    return {
        "retries": _past(col("failed"), RETRIES) * failing * _chance(retry * signs),
        "beaconing": _beaconing() * (1 - (1 - FAILING) * col("tcp") * failing),
        "unusual volume": _upload() * (1 - failing),
        "long session": _long_session(),
        "dns tunnel": _tunnel(),
        "generated domains": _past(col("dead_domains"), DEAD_DOMAINS)
        * _ramp(col("dead_domains") / col("asked_domains"), DEAD_SHARE)
        * _chance(GENERATED_ODDS * rarity()),
    }


def _if_ordinary(excuse: pl.Expr) -> pl.Expr:
    """What is typical of ordinary programs excuses a channel only as far as it looks like one of theirs."""
    return excuse ** (1 / col("oddness"))


def _one_of_many(habit: pl.Expr, seconds: pl.Expr) -> pl.Expr:
    """A desktop has a dozen programs that poll or stay connected, and few of a dozen can be implants.

    Each habit counts for the `seconds` that it lasts, so servers that one implant calls in turn count as one.
    """
    own_habit = col("outbound") & ~col("housekeeping") & (others_share() < WIDELY_USED)
    weight = habit.cast(pl.Float64) * own_habit
    start = pl.when(weight > 0).then(col("first_seen").dt.epoch("s"))
    at_once = (weight * seconds).sum() / ((start + seconds).max() - start.min())
    return at_once.over("host").fill_nan(1).fill_null(1).clip(1, MOST_HABITS) ** -CROWDING


def _beaconing() -> pl.Expr:
    """Calls at even pauses. An implant with no orders sends the same each time, and telemetry does not."""
    calls, pause, evenness = col("calls"), col("pause"), col("even_pauses")
    same_sizes = _ramp(col("even_sizes"), EVEN_SIZES).fill_null(0.5)
    alike = UNEVEN_SIZES + (1 - UNEVEN_SIZES) * same_sizes
    enough = pl.when(evenness >= JITTER[1], same_sizes == 1).then(EXACT_CALLS).otherwise(CALLS)
    # An operator's commands upset the rhythm, so many calls to an odd peer count even without one.
    persistent = PERSISTENT * _past(calls, UNEVEN_CALLS) * (col("oddness") >= ODD)
    # Calls at random have an evenness of 0.14. The more calls there are, the less above that is telling.
    even = _ramp(evenness * (1 + MANY_CALLS_GAIN * _past(calls, MANY_CALLS)), EVEN_PAUSES)
    regular = pl.max_horizontal(_past(calls, enough) * even, persistent)
    # A burst of connections is one call, but counts for more if they are all alike.
    repeats = calls * (col("openings") / calls / PARALLEL).clip(1) ** same_sizes
    crowd = _one_of_many(_ramp(regular * alike, HABIT), pl.max_horizontal(calls * pause, col("session")))
    odds = (
        BEACON_ODDS
        * (repeats / USUAL_CALLS) ** CALLS_GROWTH
        * _if_ordinary(alike * crowd)
        * factor(col("bytes_in") > BULK_BYTES * calls, BULK)
        * factor((pause <= RAPID_SECONDS) & (evenness >= CLOCKWORK), RAPID)
        * factor((pause >= JITTER_SECONDS) & evenness.is_between(*JITTER), JITTERED) ** same_sizes
    )
    return regular * _chance(odds * col("suspicion"))


def _long_session() -> pl.Expr:
    hours, sent = col("session") / 3600, col("bytes_out")
    odds = (
        SESSION_ODDS
        * hours**GROWTH
        * factor(~col("tcp"), OVER_UDP)
        * factor((sent >= SENT_BYTES) & (sent >= SENT_OVER_RECEIVED * col("bytes_in")), SENDING)
        * _if_ordinary(_one_of_many(hours >= 1, col("session")))
    )
    return col("outbound") * _past(col("session"), SESSION_SECONDS) * _chance(odds * col("suspicion"))


def _upload() -> pl.Expr:
    """Far more out than in, and far more than the host sends to its other peers."""
    sent, usual = col("bytes_out"), col("usual_bytes") * (col("host_channels") >= USUAL_CHANNELS)
    large = _past(sent, pl.max_horizontal(UPLOAD_BYTES, UPLOAD_OVER_USUAL * usual))
    mostly_out = _ramp(sent / (sent + col("bytes_in")), MOSTLY_OUT)
    odds = UPLOAD_ODDS * (sent / UPLOAD_SIZE).sqrt() * col("suspicion")
    return col("outbound") * large * mostly_out * _chance(odds)


def _tunnel() -> pl.Expr:
    """Ever new names under one domain, or, where no log gives the names, many long queries."""
    fresh = _ramp(col("subdomains") / col("queries"), FRESH_NAMES)
    clear = _past(col("subdomains"), SUBDOMAINS) * _past(col("letters"), SUBDOMAIN_LETTERS) * fresh
    carried = (col("letters") / TUNNEL_SIZE).clip(1) ** CALLS_GROWTH
    odds = (
        TUNNEL_ODDS * (col("letters") / col("subdomains") / TUNNEL_LETTERS) ** 2 * carried
        + DATA_TYPE_ODDS * _ramp(col("data_types"), MOSTLY)
    ) * factor(col("domain_names") > 0, DOMAIN_IN_USE)
    # A resolver is everyone's peer, so how common it is says nothing.
    unnamed = ~col("lookup") * _past(col("long_queries"), LONG_QUERIES) * _chance(LONG_QUERY_ODDS)
    return pl.when(col("queries") > 0).then(clear * _chance(odds * rarity())).otherwise(unnamed)


def _lateral_movement() -> pl.Expr:
    """One of the network's hosts takes control of another. `suspect` says that it has an alert of its own."""
    inside = col("own") & ~col("outbound") & col("tcp") & (col("failed") < col("openings"))
    few_clients = pl.max_horizontal("peer_hosts", "earlier_hosts") < SERVER_CLIENTS
    reached = col("port").is_in(list(ports.REMOTE_CONTROL)) & ~col("peer_serves") & few_clients
    code = (col("program") != "").cast(pl.Int8) + (col("execution") != "")
    odds = (
        reached
        * LATERAL_ODDS
        * factor("peer_is_client", TO_WORKSTATION)
        * factor("admin_share", ADMIN_SHARE)
        * factor(col("port") == ports.SSH, BY_SSH)
        * factor(col("calls") >= ROUTINE_CALLS, ROUTINE)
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

    channels = contacts.channels.with_columns(suspicion=suspicion(), oddness=oddness())
    calling = strengths(channels, _channel_kinds())
    suspects = channels["host"].filter(calling.max_horizontal() >= ALERT)
    channels = channels.with_columns(suspect=col("host").is_in(suspects.implode()))
    by_channel = calling.hstack(strengths(channels, {"lateral movement": _lateral_movement()}))
    by_contact, spread = strengths(contacts.table, _contact_kinds()), contacts.from_channels(by_channel)
    return pl.select(
        pl.max_horizontal(part[kind] for part in (by_contact, spread) if kind in part).alias(kind)
        for kind in KINDS
    )


def widely_used(contacts: Contacts) -> pl.Series:
    """Which contacts go to a destination that several of the network's hosts share."""
    return contacts.from_channels(contacts.channels.select(others_share() >= WIDELY_USED)).to_series()


def strongest(strengths: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From a column for each kind: each contact's strongest kind, and its score.

    The score is that kind's strength, raised by a second kind only as far as that would alert by itself.
    Kinds share their signs, so two weak ones are not two witnesses.
    """
    columns = iter(strengths)
    first = next(columns).copy()
    kind, second = np.zeros(len(first), np.int8), np.zeros_like(first)
    for number, column in enumerate(columns, 1):
        np.maximum(second, np.minimum(first, column), out=second)
        kind[column > first] = number
        np.maximum(first, column, out=first)
    return kind, first + (1 - first) * np.maximum(second - ALERT, 0)
