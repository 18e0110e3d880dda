"""The user's indicators: addresses, networks, domains and hashes, and where they occur."""

from __future__ import annotations

import csv
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from polars import col

from crosshunt.errors import UserError
from crosshunt.readers.text.columns import first_few, plain
from crosshunt.readers.text.files import open_files, to_text
from crosshunt.records.names import DOMAIN, covering_domains

if TYPE_CHECKING:
    from crosshunt.kernels.addresses import Network
    from crosshunt.records.behaviours import Behaviours

logger = logging.getLogger(__name__)
# A table's other columns can hold links to reports, whose domains are no indicators.
_COLUMN = re.compile(
    r"(indicator|ioc|observable)s?(value)?|value|(dst|dest|destination|remote|c2)?ip(v[46])?(address|addr)?s?"
    r"|address|network|cidr|domain(name)?s?|host(name)?|fqdn|url|(file)?(hash|md5|sha1|sha256)(hash)?"
)
_HASH = r"(?:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32})"
_DEFANGED = {r"[\[({](\.|dot)[\])}]": ".", r"\[:\]": ":", r"^(?:\w+://|\*?\.)": ""}
_ENDPOINT = re.compile(r"\[?(?P<host>[^/]+?)\.?\]?(?:[:|]\d+)?(?P<path>/.*)?")
_ZEEK = "#fields\t"
_HOSTS_FILE = re.compile(r"^(?:0\.0\.0\.0|127\.0\.0\.1)\s+")
_TOKEN = rf"\b{_HASH}\b|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+|[a-z0-9_-]+(?:\.[a-z0-9_-]+)+"


@dataclass
class Intel:
    """Indicators in their plain spelling. A domain covers the names below it."""

    networks: list[str]
    domains: list[str]
    hashes: list[str]

    @classmethod
    def of(cls, indicators: Iterable[str]) -> Intel:
        """From text as people write it. What is no indicator is passed over."""
        kinds: dict[str, set[str]] = defaultdict(set)
        for kind, value in filter(None, map(parse_indicator, indicators)):
            kinds[kind].add(value)
        return cls(*(sorted(kinds[kind]) for kind in ("network", "domain", "hash")))

    def find_names(self, names: pl.Series) -> pl.Series:
        """The `indicator` that covers each name, or null."""
        return covering_domains(names, pl.Series(self.domains, dtype=pl.String)).alias("indicator")

    def find_addresses(self, addresses: pl.Series) -> pl.Series:
        """The narrowest `indicator` that holds each address, or null. Give addresses in shortest form."""
        found = pl.select(
            pl.when(addresses.is_in(self.networks)).then(addresses).alias("indicator")
        ).to_series()
        ranges = [ip_network(name) for name in self.networks if "/" in name]
        if ranges:
            found = found.fill_null(_narrowest(addresses, ranges))
        return found

    def find_in_text(self, texts: pl.Series) -> pl.DataFrame:
        """The `row` and `indicator` of each address, name or hash within these texts."""
        tokens = pl.DataFrame({"token": texts.str.to_lowercase().str.extract_all(_TOKEN)})
        tokens = tokens.with_row_index("row").explode("token").drop_nulls()
        token = tokens["token"].unique()
        hashed = pl.select(pl.when(token.is_in(self.hashes)).then(token)).to_series()
        found = self.find_addresses(token).fill_null(self.find_names(token)).fill_null(hashed)
        matches = pl.DataFrame([token, found]).drop_nulls()
        return tokens.join(matches, on="token").select("row", "indicator").unique().sort("row", "indicator")

    def hits(self, behaviours: Behaviours) -> pl.DataFrame:
        """Each `process` (its row in `processes`) that shows an `indicator`, and `where` it does.

        Its peers, lookups and acts are searched, and its command line and hashes if the log gave them.
        """
        processes, attributes = behaviours.processes.with_row_index("process"), behaviours.attributes
        found = self.find_in_text(attributes["name"])
        rows, places = behaviours.matrix[:, found["row"].to_numpy()].nonzero()
        shown = found.with_columns(where=attributes["view"].gather(found["row"]))[places]
        shown = shown.with_columns(behaviour=pl.Series(rows, dtype=processes["behaviour"].dtype))
        parts = [processes.select("process", "behaviour").join(shown, on="behaviour")]
        for name in ("hashes", "domains", "command_line"):
            if name in processes:
                texts = processes[name].drop_nulls().unique()
                found = self.find_in_text(texts).with_columns(pl.lit(texts).gather(col("row")).alias(name))
                parts.append(
                    processes.select("process", name).join(found, on=name).with_columns(where=pl.lit(name))
                )
        every = pl.concat(part.select("process", "indicator", "where") for part in parts)
        return every.unique(["process", "indicator"], keep="last").sort("process", "indicator")


def _narrowest(addresses: pl.Series, ranges: list[Network]) -> pl.Series:
    """A list can hold many thousands of ranges, but only a few lengths: look each length up at once."""
    from crosshunt.kernels.addresses import parse_spans
    from crosshunt.kernels.keys import spans_of

    def numbers(texts: pl.Series) -> pl.Series:
        halves, valid = parse_spans(*spans_of(texts.to_arrow()))
        high, low = (pl.Series(half).cast(pl.UInt128) for half in halves.T)
        return pl.select(pl.when(pl.Series(valid)).then(high * pl.lit(2**64, pl.UInt128) + low)).to_series()

    listed = pl.DataFrame(
        {"name": map(str, ranges), "free": (one.max_prefixlen - one.prefixlen for one in ranges)}
    )
    listed = listed.with_columns(start=numbers(listed["name"].str.replace("/.*", ""))).sort("free")
    found, own = pl.repeat(None, len(addresses), dtype=pl.String, eager=True), numbers(addresses)
    for (free,), part in listed.group_by("free", maintain_order=True):
        start = own - own % pl.Series([2 ** min(free, 127)], dtype=pl.UInt128)
        found = found.fill_null(start.replace_strict(part["start"], part["name"], default=None))
    return found


def parse_indicator(text: str) -> tuple[str, str] | None:
    """The kind and the plain spelling. A link counts only if it is a whole site or names an address."""
    text = text.strip(" \t\"'").lower()
    for pattern, meant in _DEFANGED.items():
        text = re.sub(pattern, meant, text)
    if re.fullmatch(_HASH, text):
        return "hash", text
    parts = _ENDPOINT.fullmatch(text)
    for spelling in (text, parts["host"] if parts else ""):
        with suppress(ValueError):
            network = ip_network(spelling, strict=False)
            return "network", str(network if network.num_addresses > 1 else network.network_address)
    with suppress(UnicodeError):
        if (
            parts
            and parts["path"] in (None, "/")
            and re.match(DOMAIN, name := parts["host"].encode("idna").decode())
        ):
            return "domain", name
    return None


def read_intel(path: str | Path, encoding: str | None = None) -> Intel:
    """A file or folder of lists: one indicator a line, CSV, or the files of Zeek's Intelligence Framework."""
    cells: list[str] = []
    for file in open_files(path, encoding):
        cells += _cells(to_text(b"".join(file.blocks()), file).splitlines())
    unread = [cell for cell in cells if parse_indicator(cell) is None]
    if len(unread) == len(cells):
        raise UserError(f"{path}: found no address, network, domain or hash. Write one on each line.")
    if unread:
        logger.warning(
            "%s: passed over what is no address, network, whole domain or hash: %s", path, first_few(unread)
        )
    return Intel.of(cells)


def _cells(lines: list[str]) -> list[str]:
    """The cells that should be indicators: those under a telling header, or else of the column with most."""
    # Zeek's header looks like a comment, and its `meta.source` like a domain.
    lines = [line[len(_ZEEK) :].replace(".", "_") if line.startswith(_ZEEK) else line for line in lines]
    lines = [_HOSTS_FILE.sub("", line.strip()) for line in lines]
    lines = [
        re.sub(r"\s+(#|; ).*", "", line) for line in lines if line and not line.startswith(("#", ";", "//"))
    ]
    separator = max(" \t,;|", key=lambda mark: (mark != " ") * sum(mark in line for line in lines))
    rows = list(
        csv.reader(
            (line[: csv.field_size_limit()] for line in lines), delimiter=separator, skipinitialspace=True
        )
    )
    start = next((place for place, row in enumerate(rows) if any(map(parse_indicator, row))), len(rows))
    header = rows[start - 1] if start else []
    for earlier in rows[:start]:
        header = earlier if any(_COLUMN.fullmatch(plain(name)) for name in earlier) else header
    columns = [place for place, name in enumerate(header) if _COLUMN.fullmatch(plain(name))]
    if not columns:
        counts = Counter(
            place for row in rows[start:][:1000] for place, cell in enumerate(row) if parse_indicator(cell)
        )
        columns = [place for place, _ in counts.most_common(1)]
    body = rows[rows.index(header) + 1 :] if header else rows
    return [row[place] for row in body for place in columns if place < len(row) and row[place].strip(" -")]
