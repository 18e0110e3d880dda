"""Signs of whether a channel's peer is hostile. Each multiplies the odds, whatever pattern the channel shows.

Updaters beacon and push services stay connected just as implants do, so a pattern alone says little. No
sign names a domain or an address.
"""

import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.evidence.scale import factor

BARE_ADDRESS = 4.0  # no lookup led to the peer
UNASKED_NAME = 2.0  # the same, but the host gave it a name, which it may have had in a cache
ODD_PORT = 5.0
UNTRUSTED_CERTIFICATE = 3.0
NEW_PEER = 2.0
ONLY_CALLER, FEW_CALLERS = 1.5, 2  # for at most so many, in a fleet of at least `FLEET` hosts
MANY_SERVICES = 0.5  # the domain has `PROVIDER_NAMES` names in use, as a provider's does
HOUSEKEEPING = 0.05
NOT_OUTBOUND = 0.1
RELAYED = 0.05  # the host is a proxy or resolver, and its client is scored
FLEET, PROVIDER_NAMES = 8, 3
VICTIMS = 1.5  # an intruder soon has a second host, so the second caller counts half
COMMON_SHARE = 0.15  # of the other hosts. At this share the odds fall to about a third
RARE_PORT_SHARE = 0.05
# A host with so many peers on odd ports is in a peer-to-peer network, where neither those nor bare addresses
# are remarkable.
CROWD = 200


def odd_port() -> pl.Expr:
    """The port is no everyday service, and few of the network's hosts use it."""
    usual = col("web") | col("housekeeping") | col("port").is_in(ports.EVERYDAY)
    return ~usual & (col("port_hosts") <= 2 + RARE_PORT_SHARE * col("own_hosts"))


def callers() -> pl.Expr:
    """How many of the network's hosts use the destination. Those that use only its domain count in part."""
    by_name = (col("name_hosts") * col("domain_hosts")).sqrt()
    now = pl.when(col("by_name") & ~col("bare")).then(by_name).otherwise("peer_hosts")
    return pl.max_horizontal(now, "earlier_hosts", 1)


def _fleet() -> pl.Expr:
    return pl.max_horizontal("own_hosts", "earlier_fleet", callers())


def _others_share() -> pl.Expr:
    """The share of the other hosts that use the destination."""
    return (callers() - VICTIMS).clip(0) / pl.max_horizontal(_fleet(), FLEET)


def is_shared() -> pl.Expr:
    """The destination is the network's, not one host's."""
    return _others_share() >= COMMON_SHARE


def rarity() -> pl.Expr:
    """The odds for how common the destination is."""
    alone = ONLY_CALLER ** ((_fleet() - 1) / (FLEET - 1)).clip(0, 1)
    return (
        factor(callers() <= FEW_CALLERS, alone)
        / (1 + _others_share() / COMMON_SHARE) ** 1.5
        * factor("relayed", RELAYED)
    )


def oddness() -> pl.Expr:
    """The odds for how unlike an ordinary program's the channel's address and port are. At least 1."""
    unasked = pl.when("by_name").then(UNASKED_NAME).otherwise(BARE_ADDRESS)
    odds = factor(col("bare") & ~col("housekeeping"), unasked) * factor(odd_port(), ODD_PORT)
    return odds ** (1 / (1 + (col("unusual_channels") / CROWD) ** 2))


def suspicion() -> pl.Expr:
    """The product of all signs."""
    return (
        rarity()
        * oddness()
        * factor("untrusted", UNTRUSTED_CERTIFICATE)
        * factor("new", NEW_PEER)
        * factor(col("domain_names") >= PROVIDER_NAMES, MANY_SERVICES)
        * factor("housekeeping", HOUSEKEEPING)
        * factor(~col("outbound"), NOT_OUTBOUND)
    )
