"""The allow-list: a CSV of traffic that the user knows and does not want to hear about."""

import re
from dataclasses import dataclass
from pathlib import Path

from crosshunt.errors import UserError, suggest
from crosshunt.kernels.addresses import Network, parse_networks
from crosshunt.readers.flows import words
from crosshunt.readers.text.delimited import open_delimited
from crosshunt.records.flows import OTHER

CONDITIONS = ("host", "peer", "port", "protocol")
COLUMNS = (*CONDITIONS, "note")


@dataclass(frozen=True)
class Rule:
    """Traffic that meets every condition. None, or no networks, means any."""

    text: str
    hosts: tuple[Network, ...] = ()
    peers: tuple[Network, ...] = ()
    ports: tuple[int, int] | None = None
    protocol: int | None = None


def read_allow_list(path: str | Path) -> list[Rule]:
    """A rule for each row. An unknown column is refused, since ignoring it would silence too much."""
    if not Path(path).is_file():
        raise UserError(f"{path}: the allow-list must be one CSV file.")
    table = open_delimited(Path(path), lambda cells: any(cell in CONDITIONS for cell in cells))
    header = [name.lower() for name in table.header]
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
        raise UserError(f"{place}: give a host, peer, port or protocol, each under its column's name.")
    hosts, peers = (tuple(parse_networks(given.get(end, "").split(), place)) for end in ("host", "peer"))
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
    return Rule(
        ", ".join(f"{name} {given[name]}" for name in COLUMNS if name in given), hosts, peers, ports, protocol
    )
