"""Who is who in each capture: the user's own addresses, outside ones, and groups."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crosshunt.kernels import addresses
from crosshunt.kernels.keys import number_rows
from crosshunt.records.flows import Flows

PRIVATE = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"]
ON_LINK = ["127.0.0.0/8", "169.254.0.0/16", "0.0.0.0/32", "fe80::/10", "::/127"]
# The other ranges in Zeek's Site::private_address_space.
RESERVED = [
    *("0.0.0.0/8", "192.0.0.0/24", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24"),
    *("240.0.0.0/4", "64:ff9b:1::/48", "100::/64", "2001::/23", "2001:db8::/32", "2002::/16", "fec0::/10"),
]
GROUPS = ["224.0.0.0/4", "255.255.255.255/32", "ff00::/8"]
HUB_PEERS, HUB_SHARE = 20, 0.25


def number_addresses(
    flows: Flows, home_networks: Sequence[str] = (), *, foreign: bool = False
) -> tuple[pl.DataFrame, np.ndarray]:
    """A row for each address of each capture, and each flow's source and destination row, shape (2, flows).

    The rows have `capture`, `address`, `home`, `group` (multicast or broadcast), and `basis`: how home was
    decided in that capture.
    """
    keys = np.empty((2, len(flows), 3), np.uint64)
    keys[:, :, 0] = flows.capture_numbers()
    keys[0, :, 1:], keys[1, :, 1:] = flows.addresses("src_ip"), flows.addresses("dst_ip")
    numbers, firsts = number_rows(keys.reshape(-1, 3))
    distinct, ends = keys.reshape(-1, 3)[firsts], numbers.reshape(2, -1).astype(np.int32)
    capture, packed, captures = distinct[:, 0].astype(np.int32), distinct[:, 1:], len(flows.captures)

    def among(networks: Sequence[str]) -> np.ndarray:
        return addresses.within(packed, addresses.parse_networks(networks, "home_networks"))

    def occurs(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(capture, chosen, captures) > 0

    marked, nowhere = np.zeros(len(distinct), bool), among(ON_LINK + GROUPS)
    for end, name in zip(ends, ("src_local", "dst_local"), strict=True):
        marked[end[flows.table[name].to_numpy()]] = True
    named = among(home_networks)
    by_name = occurs(named) if foreign else np.full(captures, bool(home_networks))
    by_marks = occurs(marked & ~nowhere)
    home = np.select([by_name[capture], by_marks[capture]], [named, marked], among(PRIVATE))
    # Since version 7, Zeek marks the private ranges unasked. Only a public address shows that it was told.
    public = marked & ~nowhere
    public[public] = ~addresses.within(packed[public], addresses.parse_networks(PRIVATE + RESERVED, ""))
    told = by_name | occurs(public)
    hubs = _hubs(ends, home | nowhere | told[capture], capture)
    home |= hubs
    basis = np.select(
        [by_name, occurs(hubs), by_marks, occurs(home)],
        ["home_networks", "busiest addresses", "marked local", "private ranges"],
        "nothing",
    )
    home |= among(ON_LINK)
    last_octet = packed[:, 1] & np.uint64(0xFFFF_0000_00FF)
    group = among(GROUPS) | (home & (last_octet == addresses.IPV4 | np.uint64(255)))
    columns = {"capture": capture, "address": addresses.to_text(packed), "home": home, "group": group}
    return pl.DataFrame(columns).with_columns(basis=pl.Series(basis).gather(capture)), ends


def _hubs(ends: np.ndarray, placed: np.ndarray, capture: np.ndarray) -> np.ndarray:
    """Where most flows touch no known home, the addresses that many of them share: the sensor's own hosts."""
    strays = ends[:, ~placed[ends].any(axis=0)]
    total, lost = (np.bincount(capture[end], minlength=capture.max() + 1) for end in (ends[0], strays[0]))
    if not (2 * lost > total).any():
        return np.zeros(len(placed), bool)
    pairs = np.unique(strays.min(axis=0).astype(np.int64) * len(placed) + strays.max(axis=0))
    peers = np.bincount(np.concatenate(np.divmod(pairs, len(placed))), minlength=len(placed))
    share = np.bincount(strays.ravel(), minlength=len(placed)) / np.maximum(lost, 1)[capture]
    return (2 * lost > total)[capture] & (peers >= HUB_PEERS) & (share >= HUB_SHARE)
