"""Who is who in each capture: the user's own addresses, outside ones, and groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows.part import Each, Part
from crosshunt.kernels import addresses
from crosshunt.kernels.keys import hash_rows, number_rows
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


_ENDS = ["src_ip", "dst_ip"]
_MARKS = ["src_local", "dst_local"]


@dataclass
class Homes:
    """How home is told. `by_name`, `by_marks` and `basis` have a value for each capture."""

    networks: Sequence[str]
    by_name: np.ndarray
    by_marks: np.ndarray
    marked: pl.Series
    """The keys of the addresses that a sensor has marked as local."""
    hubs: pl.Series
    basis: np.ndarray

    def hold(self, capture: np.ndarray, packed: np.ndarray) -> np.ndarray:
        """Which addresses are at home."""
        keys = pl.Series(address_keys(capture, packed))
        marked, hubs = (keys.is_in(listed.implode()).to_numpy() for listed in (self.marked, self.hubs))
        rules = [self.by_name[capture], self.by_marks[capture]]
        return np.select(rules, [_among(packed, self.networks), marked], _among(packed, PRIVATE)) | hubs


def address_keys(capture: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """A number for an address in a capture that is the same in every partition. It keeps its bucket."""
    return hash_rows(packed) ^ capture.astype(np.uint64)


def find_homes(each: Each, flows: np.ndarray, home_networks: Sequence[str], *, foreign: bool) -> Homes:
    """`flows` counts each capture's."""
    signs, marked = reduce(
        lambda one, other: (one[0] + other[0], pl.concat([one[1], other[1]]).unique()),
        each(partial(_signs_of_home, len(flows), home_networks)),
    )
    named, by_marks, marked_public, private = signs > 0
    by_name = named if foreign else np.full(len(flows), bool(home_networks))
    homes = Homes(home_networks, by_name, by_marks, marked, marked.clear(), np.zeros(0))
    # Since version 7, Zeek marks the private ranges unasked. Only a public address shows that it was told.
    hubs = _hubs(each, homes, flows, ~(by_name | marked_public))
    homes.hubs, homes.basis = (
        hubs["key"],
        np.select(
            [by_name, np.isin(np.arange(len(flows)), hubs["capture"]), by_marks, private],
            ["home_networks", "busiest addresses", "marked local", "private ranges"],
            "nothing",
        ),
    )
    return homes


def number_addresses(flows: Flows, homes: Homes) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """A row for each address of each capture; these packed; and each flow's two rows, shape (2, flows).

    The rows have `capture`, `address`, `key`, `home`, `group` (multicast or broadcast), and `basis`: how home
    was decided in that capture.
    """
    capture, packed, ends = _numbered(flows.capture_numbers(), *map(flows.addresses, _ENDS))
    home = homes.hold(capture, packed) | _among(packed, ON_LINK)
    last_octet = packed[:, 1] & np.uint64(0xFFFF_0000_00FF)
    columns = {
        "capture": capture,
        "address": addresses.to_text(packed),
        "key": address_keys(capture, packed),
        "home": home,
        "group": _among(packed, GROUPS) | (home & (last_octet == addresses.IPV4 | np.uint64(255))),
    }
    return pl.DataFrame(columns).with_columns(basis=pl.Series(homes.basis).gather(capture)), packed, ends


def _among(packed: np.ndarray, networks: Sequence[str]) -> np.ndarray:
    return addresses.within(packed, addresses.parse_networks(networks, "home_networks"))


def _numbered(capture: np.ndarray, *ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct addresses' captures, themselves, and their numbers as (ends, flows)."""
    keys = np.empty((len(ends), len(capture), 3), np.uint64)
    keys[:, :, 0] = capture
    for own, end in zip(keys, ends, strict=True):
        own[:, 1:] = end
    numbers, firsts = number_rows(keys.reshape(-1, 3))
    distinct = keys.reshape(-1, 3)[firsts]
    numbers = numbers.reshape(len(ends), len(capture)).astype(np.int32)
    return distinct[:, 0].astype(np.int32), distinct[:, 1:].copy(), numbers


def _ends(part: Part) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What `_numbered` gives for the flows that the part's hosts start, and which addresses are marked."""
    table, capture = part.started(_ENDS + _MARKS)
    capture, packed, ends = _numbered(
        capture, *(addresses.from_arrow(table[end].combine_chunks()) for end in _ENDS)
    )
    marked = np.zeros(len(capture), bool)
    for end, name in zip(ends, _MARKS, strict=True):
        marked[end[table[name].to_numpy()]] = True
    return capture, packed, ends, marked


def _signs_of_home(captures: int, networks: Sequence[str], part: Part) -> tuple[np.ndarray, pl.Series]:
    """(4, captures) counts of addresses: named, marked, marked though public, and private. And the marked."""
    capture, packed, _, marked = _ends(part)
    somewhere = marked & ~_among(packed, ON_LINK + GROUPS)
    signs = (
        _among(packed, networks),
        somewhere,
        somewhere & ~_among(packed, PRIVATE + RESERVED),
        _among(packed, PRIVATE),
    )
    counts = np.array([np.bincount(capture[sign], minlength=captures) for sign in signs])
    return counts, pl.Series(address_keys(capture[marked], packed[marked]))


def _hubs(each: Each, homes: Homes, flows: np.ndarray, unsure: np.ndarray) -> pl.DataFrame:
    """Where most flows touch no known home, the addresses that many of them share: the sensor's own hosts."""
    none = pl.DataFrame(schema={"capture": pl.Int32, "key": pl.UInt64})
    if not unsure.any():
        return none
    # An address with a share of all the strays has that share of some part's.
    counts, candidates = zip(*each(partial(_busiest_strays, homes, unsure)), strict=True)
    lost = np.sum(counts, axis=0)
    adrift = np.flatnonzero(2 * lost > flows).tolist()
    keys = pl.concat(candidates).filter(col("capture").is_in(adrift))["key"]
    if keys.is_empty():
        return none
    return (
        pl.concat(each(partial(_strays_of, keys, homes, unsure)))
        .group_by("capture", "key")
        .agg(col("flows").sum(), col("peers").list.explode().n_unique())
        .filter(
            col("peers") >= HUB_PEERS,
            col("flows") >= HUB_SHARE * pl.lit(pl.Series(lost)).gather(col("capture")),
        )
    )


def _strays(homes: Homes, unsure: np.ndarray, part: Part) -> pl.DataFrame:
    """Two rows for each flow that touches no known home: each end's `key`, with the other as `peer`."""
    capture, packed, ends, _ = _ends(part)
    placed = homes.hold(capture, packed) | _among(packed, ON_LINK + GROUPS) | ~unsure[capture]
    strays, keys = ends[:, ~(placed[ends[0]] | placed[ends[1]])], address_keys(capture, packed)
    return pl.DataFrame(
        {"capture": capture[strays.ravel()], "key": keys[strays.ravel()], "peer": keys[strays[::-1].ravel()]}
    )


def _busiest_strays(homes: Homes, unsure: np.ndarray, part: Part) -> tuple[np.ndarray, pl.DataFrame]:
    strays = _strays(homes, unsure, part)
    lost = np.bincount(strays["capture"], minlength=len(unsure)) // 2
    counts = strays.group_by("capture", "key").len()
    return lost, counts.filter(counts["len"].to_numpy() >= HUB_SHARE * lost[counts["capture"].to_numpy()])


def _strays_of(keys: pl.Series, homes: Homes, unsure: np.ndarray, part: Part) -> pl.DataFrame:
    strays = _strays(homes, unsure, part).filter(col("key").is_in(keys.implode()))
    return strays.group_by("capture", "key").agg(flows=pl.len(), peers=col("peer").unique().head(HUB_PEERS))
