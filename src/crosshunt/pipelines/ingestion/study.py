"""Read the systems of the protocol study, and apart from them, their labels."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.records.behaviours import Behaviours


SIMULATED_SEEDS = {"simulated_a": (1, 2), "simulated_b": (3, 4)}
SIMULATED_PROCESSES = 1000


def read_systems(
    source: Path | None, target: Path | None, systems: list[str] | None, side: int
) -> tuple[dict[str, Behaviours], dict[str, pl.DataFrame]]:
    """The processes and the labels of each system of the source (side 0) or the target (side 1)."""
    from crosshunt.readers.hosts import read_hosts
    from crosshunt.readers.labels import find_labels
    from crosshunt.readers.systems import choose_systems, find_systems
    from crosshunt.simulate.hosts import simulate_host

    if source is None or target is None:
        names = choose_systems(SIMULATED_SEEDS, systems)
        made = {name: simulate_host(SIMULATED_SEEDS[name][side], SIMULATED_PROCESSES) for name in names}
        return {name: host for name, (host, _) in made.items()}, {
            name: labels for name, (_, labels) in made.items()
        }
    folders, hosts = find_systems(source, target, systems)[side], {}
    for name, folder in folders.items():
        host = read_hosts(folder)
        hosts[name] = replace(host, notices=[f"{folder}: {notice}" for notice in host.notices])
    return hosts, {name: find_labels(folder) for name, folder in folders.items()}


def stage() -> Pipeline:
    """`source` and `source_labels`; `target` and `truth`."""
    inputs = ["params:source", "params:target", "params:systems"]
    return Pipeline(
        [
            Node(partial(read_systems, side=0), inputs, ["source", "source_labels"], name="read_sources"),
            Node(partial(read_systems, side=1), inputs, ["target", "truth"], name="read_targets"),
        ]
    )
