"""The contacts of logs of any size, described a partition of the hosts at a time, and kept on disk.

They are the contacts that `find_contacts` gives, however the hosts are divided.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crosshunt.detectors.flows import fleet
from crosshunt.detectors.flows.contacts import Contacts, NoHosts, contacts_in
from crosshunt.detectors.flows.context import in_context
from crosshunt.detectors.flows.part import Part, SpiltPart
from crosshunt.detectors.flows.survey import Survey, survey_flows
from crosshunt.partitions.runner import Result, Runner
from crosshunt.partitions.shuffle import EVERY_BUCKET, buckets_of, gather, spill
from crosshunt.partitions.stored import InFolder, keep_frame
from crosshunt.progress import progress
from crosshunt.readers.flows.spilt import SpiltFlows, address_buckets

_FRAMES = ("table", "addresses", "names", "channels", "queries")
_SAID = ("pairs", "uses")


@dataclass
class PartitionedContacts(InFolder):
    """Each partition's contacts, and what the fleet said of them."""

    captures: list[str]
    window_seconds: int
    parts: list[dict[str, str]]
    """The file of each of a partition's frames."""
    bounds: list[tuple[int, int]]
    """The buckets of each."""
    sizes: list[int]
    said: dict[str, list[str]]
    """Spills of what the fleet said of pairs and of uses, by the bucket of their host."""
    services: pl.DataFrame

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def is_whole(self) -> bool:
        """Whether all hosts were one partition."""
        return not self.said

    def partition(self, number: int) -> range:
        """The buckets of a partition's hosts."""
        return range(*self.bounds[number])

    def part(self, number: int = 0) -> tuple[Contacts, pl.DataFrame]:
        """A partition's contacts, and its flows' `row`, `file`, `record`, `time` and source's `bucket`."""
        frames = {name: self.frame(file) for name, file in self.parts[number].items()}
        flows, frames["table"] = frames.pop("flows"), in_context(frames["table"], frames.pop("vectors"))
        of_flow = flows["contact"].to_numpy()
        contacts = Contacts(
            of_flow=of_flow, captures=self.captures, window_seconds=self.window_seconds, **frames
        )
        if not self.is_whole:
            pairs, uses = (_in_place(self.gather(self.said[kind], self.partition(number))) for kind in _SAID)
            contacts = fleet.in_fleet(contacts, fleet.Ties(pairs, uses, self.services))
        return contacts, flows

    def rows(self, work: Callable[[Contacts], pl.DataFrame], runner: Runner) -> pl.DataFrame:
        """The rows that a function gives for every partition's contacts."""
        scratch = InFolder(runner.scratch)
        names = runner.map_sized(
            partial(_keep_rows, scratch.folder, self, work), range(len(self)), self.sizes
        )
        return pl.concat(map(scratch.frame, names))


class _Described(NamedTuple):
    files: dict[str, str]
    ties: dict[str, str]
    """Spills of its pairs by peer, and of its uses by domain; and its `own` pairs, by host."""
    services: pl.DataFrame


def describe_partitions(
    flows: SpiltFlows,
    partitions: Sequence[range],
    runner: Runner,
    window_seconds: int,
    home_networks: Sequence[str] = (),
    history: pl.DataFrame | None = None,
) -> PartitionedContacts:
    """Describe each partition's contacts, into a new folder of the runner's."""
    folder, captures = runner.new_folder(), sorted({file.capture for file in flows.files})
    survey = partial(
        survey_flows, captures=captures, has_names=bool(flows.names), home_networks=home_networks
    )
    stored = PartitionedContacts(folder, captures, window_seconds, [], [], [], {}, pl.DataFrame())
    if len(partitions) == 1:
        stored.parts += runner.map(partial(_describe_whole, folder, survey, window_seconds, history), [flows])
        stored.bounds.append((EVERY_BUCKET.start, EVERY_BUCKET.stop))
        stored.sizes.append(len(flows))
        return stored

    sizes = flows.sizes(partitions)
    surveyed = survey(lambda work: runner.map_sized(partial(_on_part, flows, work), partitions, sizes))
    describe = partial(_describe_part, folder, runner.scratch, surveyed, window_seconds, history)
    described = progress(
        runner.map_sized(partial(_on_part, flows, describe), partitions, sizes), "Partitions", len(sizes)
    )
    ties, stored.services = [], pl.DataFrame()
    for partition, size, part in zip(partitions, sizes, described, strict=True):
        ties.append(part.ties if part else {})
        if part:
            stored.parts.append(part.files)
            stored.sizes.append(size)
            stored.bounds.append((partition.start, partition.stop))
            stored.services = fleet.of_services(pl.concat([part.services, stored.services], how="diagonal"))
    said = list(runner.map(partial(_answer, folder, runner.scratch, ties), list(enumerate(partitions))))
    stored.said = dict(zip(_SAID, map(list, zip(*said, strict=True)), strict=True))
    return stored


def _on_part(flows: SpiltFlows, work: Callable[[Part], Result], partition: range) -> Result:
    return work(SpiltPart(flows, partition))


def _keep_rows(
    folder: Path, stored: PartitionedContacts, work: Callable[[Contacts], pl.DataFrame], number: int
) -> str:
    return keep_frame(folder, work(stored.part(number)[0]))


def _describe_whole(
    folder: Path, survey: Callable[..., Survey], seconds: int, history: pl.DataFrame | None, flows: SpiltFlows
) -> dict[str, str]:
    part = Part(flows.part())
    kept, contacts, vectors = contacts_in(part, survey(lambda work: [work(part)]), seconds, history)
    return _keep(folder, part, kept, fleet.alone(contacts), vectors)


def _describe_part(
    folder: Path, scratch: Path, survey: Survey, seconds: int, history: pl.DataFrame | None, part: Part
) -> _Described | None:
    try:
        kept, contacts, vectors = contacts_in(part, survey, seconds, history)
    except NoHosts:
        return None
    pairs, uses, services = fleet.ties_of(contacts)
    own = pairs.filter(pl.col("calls") | pl.col("as_client")).drop("directory")
    ties = {
        "pairs": spill(
            scratch, pairs.drop("calls", "as_client").with_row_index("place"), buckets_of(pairs["peer"])
        ),
        "uses": spill(scratch, uses.with_row_index("place"), buckets_of(uses["domain"].hash())),
        "own": spill(scratch, own, np.zeros(len(own), np.uint16)),
    }
    return _Described(_keep(folder, part, kept, contacts, vectors), ties, services)


def _keep(
    folder: Path, part: Part, kept: np.ndarray, contacts: Contacts, vectors: pl.DataFrame
) -> dict[str, str]:
    flows = pl.DataFrame(part.flows.table.select(["row", "record", "time"])).with_columns(
        file=np.repeat(np.arange(len(part.flows.files), dtype=np.int32), part.flows.counts),
        bucket=address_buckets(part.flows.addresses("src_ip")),
    )
    flows = (flows if len(kept) == len(flows) else flows[kept]).with_columns(contact=contacts.of_flow)
    frames = {"flows": flows, "vectors": vectors, **{name: getattr(contacts, name) for name in _FRAMES}}
    return {name: keep_frame(folder, frame) for name, frame in frames.items()}


def _answer(folder: Path, scratch: Path, ties: list[dict[str, str]], task: tuple[int, range]) -> list[str]:
    """Work out what the fleet says of one partition's peers and domains, and send it back to the hosts."""
    number, partition = task
    pairs, uses = (
        pl.DataFrame(gather(scratch, [own[kind] for own in ties if own], partition)) for kind in _SAID
    )
    some = ties[number] or next(filter(None, ties))
    outgoing = pl.DataFrame(gather(scratch, [some["own"]], EVERY_BUCKET if ties[number] else range(0)))
    return [
        spill(folder, said.with_columns(asked["place"]), buckets_of(asked["host"]))
        for asked, said in ((pairs, fleet.of_pairs(pairs, outgoing)), (uses, fleet.of_uses(uses)))
    ]


def _in_place(said: Any) -> pl.DataFrame:
    """Answers, in the order of the questions."""
    order = np.empty(len(said), np.uint32)
    order[said["place"].to_numpy()] = np.arange(len(said), dtype=np.uint32)
    return pl.DataFrame(said).drop("place").rechunk()[order]
