"""What goes through DNS: tunnels, and the search for a server among generated domains."""

import polars as pl
from polars import col

from crosshunt.detectors.flows import ports
from crosshunt.detectors.flows.evidence.scale import MOSTLY, chance, factor, past, ramp
from crosshunt.detectors.flows.evidence.signs import rarity

# The size at which a pattern is half clear.
SUBDOMAINS, SUBDOMAIN_LETTERS, LONG_QUERIES, DEAD_DOMAINS, BLIND_LOOKUPS = 30, 1000, 200, 12, 200
# Where a share starts to count, and where it counts in full.
FRESH_NAMES, DEAD_SHARE = (0.05, 0.2), (0.04, 0.12)

TUNNEL_ODDS, TUNNEL_LETTERS = 0.7, 30  # at so many letters a name
TUNNEL_SIZE, SIZE_GROWTH = 10_000, 0.35  # from so many letters in all, they grow with this power
DOMAIN_IN_USE = 0.1  # multiplies them if hosts also connect to the domain
DATA_TYPE_ODDS, LONG_QUERY_ODDS, GENERATED_ODDS = 15.0, 7.5, 15.0
LOOKUPS_A_PEER = 20
BLIND_ODDS = 0.9  # below 1, since a forwarder or a mail server asks as much


def tunnel() -> pl.Expr:
    """Of channels: ever new names under one domain, or, where no log gives the names, many long queries."""
    fresh = ramp(col("subdomains") / col("queries"), FRESH_NAMES)
    clear = past(col("subdomains"), SUBDOMAINS) * past(col("letters"), SUBDOMAIN_LETTERS) * fresh
    carried = (col("letters") / TUNNEL_SIZE).clip(1) ** SIZE_GROWTH
    odds = (
        TUNNEL_ODDS * (col("letters") / col("subdomains") / TUNNEL_LETTERS) ** 2 * carried
        + DATA_TYPE_ODDS * ramp(col("data_types"), MOSTLY)
    ) * factor(col("domain_names") > 0, DOMAIN_IN_USE)
    # A resolver is everyone's peer, so how common it is says nothing.
    unnamed = ~col("lookup") * past(col("long_queries"), LONG_QUERIES) * chance(LONG_QUERY_ODDS)
    return pl.when(col("queries") > 0).then(clear * chance(odds * rarity())).otherwise(unnamed)


def generated_domains() -> pl.Expr:
    """Of channels: the host asked for many domains that led nowhere, and this one is among or like them."""
    dead = col("dead_domains")
    clear = past(dead, DEAD_DOMAINS) * ramp(dead / col("asked_domains"), DEAD_SHARE)
    return clear * chance(GENERATED_ODDS * rarity())


def blind_lookups() -> pl.Expr:
    """Of contacts, with no log of DNS: a storm of lookups from a host that calls far fewer peers."""
    asked = col("openings") * ((col("port") == ports.DNS) & col("own") & ~col("lookup"))
    in_vain = (asked >= LOOKUPS_A_PEER * col("window_distinct_peers")) & (
        col("host_peers") > col("service_peers")
    )
    return in_vain * past(asked, BLIND_LOOKUPS) * chance(BLIND_ODDS)
