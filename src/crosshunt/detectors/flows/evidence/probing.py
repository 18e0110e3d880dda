"""Scans, floods and their like, over the columns of contacts."""

import polars as pl
from polars import col

from crosshunt.detectors.flows.evidence.scale import chance, factor, mostly, past
from crosshunt.detectors.flows.evidence.signs import odd_port

# The size at which a pattern is half clear.
SCANNED_PORTS, LOGINS = 10, 20
SWEPT_PEERS, SWEPT_PEERS_IN_WINDOW, SWEPT_PEERS_ON_ANY_PORT = 15, 50, 100
FLOOD_FLOWS, FLOOD_PACKETS = 200, 5000
HOUSEKEEPING_PATIENCE = 10  # polling services need so many times more of these

FLOOD_RATE, ONE_WAY = 100, 0.01  # packets a second, and the share of them that is answered
SHORT_LOGIN_SECONDS = 30
STEADY_CLIENT_FLOWS = 20
SCAN_ODDS, GUESSING_ODDS, UNSOLICITED_ODDS = 30.0, 4.0, 1.5
INSIDE = 0.2  # multiplies the odds of guessing within the network
RARE_PEER, RARE_PEER_ON_ODD_PORT, RARE_PEER_FLEET = 0.05, 0.15, 5  # strengths: a hint, and never a lead


def kinds() -> dict[str, pl.Expr]:
    """Each kind's strength."""
    inside = factor(~col("outbound") & ~col("inbound"), INSIDE)
    patience = factor("housekeeping", HOUSEKEEPING_PATIENCE)

    def swept(scope: str, half: float | pl.Expr) -> pl.Expr:
        return past(col(f"{scope}_probed_peers"), half) * mostly(f"{scope}_probed_peers", f"{scope}_peers")

    sweep = pl.max_horizontal(
        swept("service", SWEPT_PEERS * patience),
        swept("unit", SWEPT_PEERS_IN_WINDOW * patience),
        swept("host", SWEPT_PEERS_ON_ANY_PORT) * ~(col("housekeeping") | col("web")),
    )
    scan = past(col("pair_probed_ports"), SCANNED_PORTS) * mostly("pair_probed_ports", "pair_ports")
    one_way = col("packets_out") * (col("packets_in") < ONE_WAY * col("packets_out")) * (col("failed") > 0)
    # Inside a network, a stream of packets one way is a log or a video.
    fast = one_way > FLOOD_RATE * col("duration")
    stream = past(one_way, FLOOD_PACKETS) * (fast & (col("outbound") | col("inbound")))
    logins = past(col("series_openings") - col("series_failed"), LOGINS)
    short = col("series_duration") < SHORT_LOGIN_SECONDS * col("series_windows")
    # Steady use of a housekeeping service is no probe, even where the sensor misses the answers.
    client = col("solicited") | (col("housekeeping") & (col("series_openings") > STEADY_CLIENT_FLOWS))
    fleet = past(col("own_hosts"), RARE_PEER_FLEET)
    return {
        "port scan": col("probing") * scan * chance(SCAN_ODDS),
        "sweep": col("probing") * sweep * chance(SCAN_ODDS),
        "flood": pl.max_horizontal(past(col("probes"), FLOOD_FLOWS * patience), stream) * chance(SCAN_ODDS),
        "password guessing": (col("login") & short) * logins * chance(GUESSING_ODDS * inside),
        "rare peer": (col("outbound") & (col("peer_hosts") == 1))
        * (RARE_PEER * fleet + odd_port() * RARE_PEER_ON_ODD_PORT * (1 + fleet)),
        "unsolicited": (col("inbound") & (col("tcp") | ~client))
        * mostly("series_failed", "series_openings")
        * chance(UNSOLICITED_ODDS),
    }
