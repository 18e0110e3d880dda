"""What hosts ask of DNS: many names under one domain, as a tunnel does, or many domains that lead nowhere."""

import polars as pl
from polars import col

from crosshunt.detectors.flows.naming import suffix_list

# The types that ordinary programs ask for. The others can carry data back.
PLAIN_TYPES = ["a", "aaaa", "ptr", "srv", "soa", "ns", "https", "svcb", "64", "65", "ds", "dnskey"]
FAMILY_SHARE = 0.25  # of the dead domains that must share a length and suffix, for live ones to be their kin
MIN_DEAD = 5
SINKHOLE_DOMAINS = 20  # so many of one host's domains at one address are parked or sinkholed there
BLOCKED = ["0.0.0.0", "127.0.0.1", "::", "::1"]  # what advertisement filters answer


def questions(lookups: pl.DataFrame) -> pl.DataFrame:
    """For each `channel` to a domain: its `queries`, distinct `subdomains`, their `letters`, and more."""
    below = col("name").str.len_bytes() - col("server").str.len_bytes()
    return (
        lookups.filter(~col("server").str.ends_with(".arpa"))
        .group_by("channel")
        .agg(
            queries=pl.len(),
            subdomains=col("name").n_unique(),
            letters=below.filter(col("name").is_first_distinct()).sum(),
            data_types=(~col("action").is_in(PLAIN_TYPES)).mean(),
        )
    )


def generated_domains(lookups: pl.DataFrame) -> pl.DataFrame:
    """The domains that a `host` may have generated, with the figures of the worst hour that asked for each.

    `dead_domains` of its `asked_domains` did not resolve or led to a sinkhole. A live domain is listed with
    them if it has their length and suffix, and no name below it was asked for.
    """
    # Over a whole fleet, any shared web host would look like a sinkhole.
    sunk = (
        lookups.select("host", domain="server", address="answers")
        .explode("address")
        .filter(~col("address").is_in(BLOCKED), col("address").str.contains(r"^[\d.]+$|:"))
        .unique()
        .filter(pl.len().over("host", "address") >= SINKHOLE_DOMAINS)
        .select("host", "domain", sunk=True)
    )
    asked = lookups.group_by("host", domain="server", hour=col("time").dt.truncate("1h")).agg(
        failed=col("failed").any() & (col("answers").list.len().sum() == 0),
        alone=(col("name").str.strip_prefix("www.") == col("server")).all(),
    )
    # A private suffix, such as an office's search domain, fails by design.
    public = [
        name for name in asked["domain"].unique() if suffix_list().privatesuffix(name, accept_unknown=False)
    ]
    parts, hour = col("domain").str.splitn(".", 2).struct, ("host", "hour")
    dead = col("alone") & (col("failed") | col("sunk").is_not_null())
    return (
        asked.filter(col("domain").is_in(public), ~col("domain").str.ends_with(".arpa"))
        .join(sunk.unique(), on=["host", "domain"], how="left")
        .with_columns(dead=dead, length=parts[0].str.len_bytes(), suffix=parts[1])
        .with_columns(dead_domains=col("dead").sum().over(hour), asked_domains=pl.len().over(hour))
        .with_columns(
            kin=col("dead").sum().over(*hour, "length", "suffix") >= FAMILY_SHARE * col("dead_domains")
        )
        .filter(col("dead_domains") >= MIN_DEAD, col("dead") | (col("kin") & col("alone")))
        .sort("dead_domains", "hour", descending=True)
        .unique(["host", "domain"], keep="first")
        .select("host", "domain", "dead_domains", "asked_domains")
    )
