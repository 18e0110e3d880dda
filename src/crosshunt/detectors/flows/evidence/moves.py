"""Lateral movement, over the columns of channels."""

import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.evidence.scale import chance, factor
from crosshunt.detectors.flows.evidence.signs import NEW_PEER

SERVER_CLIENTS = 3
LATERAL_ODDS, CODE_ODDS = 0.25, 8.0
# What multiplies the odds.
TO_WORKSTATION, FROM_SUSPECT, ADMIN_SHARE = 5.0, 6.0, 3.0
BY_SSH, BY_CONTROL = 0.5, 2.5  # the everyday way to a device, and ways that serve no files
ROUTINE, ROUTINE_CALLS = 0.3, 10  # a service in steady use


def lateral_movement() -> pl.Expr:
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
        * factor(col("port").is_in(ports.CONTROL_ONLY), BY_CONTROL)
        * factor(col("calls") >= ROUTINE_CALLS, ROUTINE)
    )
    odds = (odds + CODE_ODDS * code) * factor("suspect", FROM_SUSPECT) * factor("new", NEW_PEER)
    return inside * chance(odds)
