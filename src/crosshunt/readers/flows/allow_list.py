"""The allow-list: a CSV of traffic that the user knows and does not want to hear about."""

import re
from dataclasses import dataclass
from pathlib import Path

from crosshunt.errors import UserError, suggest
from crosshunt.kernels.addresses import Network, parse_networks
from crosshunt.readers.flows import words
from crosshunt.readers.text.delimited import open_delimited
from crosshunt.records.flows import OTHER
from crosshunt.records.names import DOMAIN

CONDITIONS = ("host", "peer", "name", "port", "protocol")
COLUMNS = (*CONDITIONS, "note")


@dataclass(frozen=True)
class Rule:
    """Traffic that meets every condition. None, or no networks, means any."""

    text: str
    hosts: tuple[Network, ...] = ()
    peers: tuple[Network, ...] = ()
    ports: tuple[int, int] | None = None
    protocol: int | None = None
    peer_domains: tuple[str, ...] = ()
    """Domains that were written under `peer`. The peer may be one of these, or of `peers`."""
    domains: tuple[str, ...] = ()


def read_allow_list(path: str | Path) -> list[Rule]:
    """A rule for each row. An unknown column is refused, since ignoring it would silence too much."""
    if not Path(path).is_file():
        raise UserError(f"{path}: the allow-list must be one CSV file.")
    table = open_delimited(Path(path), lambda cells: any(cell in (*CONDITIONS, "domain") for cell in cells))
    header = [{"domain": "name"}.get(name.lower(), name.lower()) for name in table.header]
    for name in filter(None, header):
        if name not in COLUMNS or header.count(name) > 1:
            raise UserError(f"{path}: the column '{name}' is unknown or repeated. {suggest(name, COLUMNS)}")
    rules = []
    for line, cells in table.rows():
        table.check_width(line, cells)
        given = {
            name: cell.strip()
            for name, cell in zip(header, cells, strict=True)
            if cell.strip() not in ("", "*")
        }
        rules.append(_rule(given, f"{path}, line {line}"))
    return rules


def _rule(given: dict[str, str], place: str) -> Rule:
    if "" in given or not given.keys() & CONDITIONS:
        raise UserError(f"{place}: give a host, peer, name, port or protocol, each under its column's name.")
    ends = given.get("peer", "").split()
    peer_domains = tuple(filter(None, map(_domain, ends)))
    hosts = tuple(parse_networks(given.get("host", "").split(), place))
    peers = tuple(parse_networks([end for end in ends if not _domain(end)], place))
    domains = tuple(map(_domain, given.get("name", "").split()))
    if not all(domains):
        raise UserError(f"{place}: '{given['name']}' is not a domain. Write it as example.com.")
    ports = protocol = None
    if "port" in given:
        found = re.fullmatch(r"([0-9]{1,5})(?:\.0)?(?:\s*-\s*([0-9]{1,5}))?", given["port"])
        ports = found and (int(found[1]), int(found[2] or found[1]))
        if not ports or not ports[0] <= ports[1] <= 65535:
            raise UserError(f"{place}: '{given['port']}' is not a port, or a range such as 8000-8100.")
    if "protocol" in given and (protocol := words.protocol(given["protocol"])) == OTHER:
        raise UserError(
            f"{place}: '{given['protocol']}' is not a protocol. Write tcp, udp, icmp or a number."
        )
    text = ", ".join(f"{name} {given[name]}" for name in COLUMNS if name in given)
    return Rule(text, hosts, peers, ports, protocol, peer_domains, domains)


def _domain(text: str) -> str:
    """The domain in its plain spelling, or nothing if it is none."""
    name = text.lower().removeprefix("*").strip(".")
    return name if re.match(DOMAIN, name) else ""
