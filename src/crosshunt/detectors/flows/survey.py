"""What must be known of all the flows before any one host's can be described."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from crosshunt.detectors.flows.network import Homes, find_homes
from crosshunt.detectors.flows.part import Each, Part
from crosshunt.detectors.flows.replies import count_replies
from crosshunt.detectors.flows.resolutions import Heard, Resolutions
from crosshunt.kernels import addresses


@dataclass
class Survey:
    """The arrays have a value for each capture."""

    homes: Homes
    counted: np.ndarray
    """Whether any flow has a count of packets or bytes."""
    two_way: np.ndarray
    """Whether any flow counts a reply."""
    replies: np.ndarray
    """If none does, the share of flows that answer another."""
    resolutions: Resolutions | None


def survey_flows(
    each: Each,
    captures: list[str],
    has_names: bool,
    home_networks: Sequence[str] = (),
    *,
    foreign: bool = False,
) -> Survey:
    """A few quick passes over the flows. `find_contacts` explains `foreign`."""
    flows, sent, received = reduce(np.add, each(partial(_count_flows, len(captures))))
    one_way = (flows > 0) & (received == 0)
    replies = sum(each(partial(count_replies, one_way))) if one_way.any() else np.zeros(len(captures))
    return Survey(
        find_homes(each, flows, home_networks, foreign=foreign),
        sent + received > 0,
        received > 0,
        replies / np.maximum(flows, 1),
        Resolutions.of(reduce(Heard.join, each(_heard)), captures) if has_names else None,
    )


def _count_flows(captures: int, part: Part) -> np.ndarray:
    """(3, captures): all flows, those with a count of what was sent, and of what was received."""
    table, capture = part.started(["packets_out", "bytes_out", "packets_in", "bytes_in"])
    counts = [column.to_numpy() > 0 for column in table.columns]
    chosen = (capture, capture[counts[0] | counts[1]], capture[counts[2] | counts[3]])
    return np.array([np.bincount(numbers, minlength=captures) for numbers in chosen])


def _heard(part: Part) -> Heard:
    own = part.holds(addresses.from_text(part.records["src_ip"].to_arrow()))
    return Heard.of(part.records.filter(pl.Series(own)), part.flows)
