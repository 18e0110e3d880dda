"""What a sensor saw inside connections: lookups, server names, web requests, shares and remote calls."""

import polars as pl

KINDS = pl.Enum(["dns", "tls", "http", "smb", "rpc"])
NAME_SCHEMA = pl.Schema(
    {
        "file": pl.String(),
        "kind": KINDS,
        "time": pl.Datetime("us", "UTC"),
        "src_ip": pl.String(),
        "dst_ip": pl.String(),
        "src_port": pl.UInt16(),
        "dst_port": pl.UInt16(),
        "protocol": pl.UInt16(),
        # In lower case: the query, the server's name, the share and file, or the remote interface.
        "name": pl.String(),
        # The query's type, the request's method, the action on a file, or the remote operation.
        "action": pl.String(),
        "answers": pl.List(pl.String()),
        # The name does not resolve, or the certificate is not to be trusted.
        "failed": pl.Boolean(),
        "proxied": pl.Boolean(),
    }
)
DOMAIN = r"^(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}$"


def covering_domains(names: pl.Series, domains: pl.Series) -> pl.Series:
    """For each name, the longest of `domains` that it is or lies under, or null."""
    found = pl.repeat(None, len(names), dtype=pl.String, eager=True)
    rest = pl.DataFrame({"name": names}).with_row_index().drop_nulls()
    while len(rest) and len(domains):
        listed = rest["name"].is_in(domains.implode())
        found.scatter(rest["index"].filter(listed), rest["name"].filter(listed))
        rest = (
            rest.filter(~listed).with_columns(name=pl.col("name").str.splitn(".", 2).struct[1]).drop_nulls()
        )
    return found
