"""Read the processes of a source and a target, and apart from them, their labels."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.parameters import Common, Logs

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.records.behaviours import Behaviours

logger = logging.getLogger(__name__)

SOURCE_SEED, TARGET_SEED = 1, 2  # of the simulated hosts
READING = {
    name: f"params:{name}" for name in ("views", *Logs.model_fields) if name not in Common.model_fields
}


def read_side(
    path: Path | None, simulated_seed: int, views: list[str] | None, **log_options: Any
) -> Behaviours:
    """The processes at `path`, or a simulated host's if no path was given."""
    from crosshunt.readers.hosts import keep_views, read_hosts
    from crosshunt.simulate.hosts import simulate_host

    if path is None:
        return keep_views(simulate_host(simulated_seed)[0], views, "The simulated host")
    behaviours = read_hosts(path, views, **log_options)
    logger.info("%s: %d processes, %d behaviours", path, len(behaviours.processes), len(behaviours))
    return replace(behaviours, notices=[f"{path}: {notice}" for notice in behaviours.notices])


def read_source(source: Path | None, target: Path | None, **reading: Any) -> Behaviours:
    """The source, which is empty if only a target was given. `since` and `until` cut the target alone."""
    from crosshunt.records.behaviours import Behaviours

    if source is None and target is not None:
        return Behaviours.empty()
    return read_side(source, SOURCE_SEED, **reading | {"since": None, "until": None})


def read_side_labels(
    side: Path | None, path: Path | None, simulated_seed: int, *, exports: bool = False
) -> pl.DataFrame:
    """The labels at `path`, or else those beside the side's own files. Exported verdicts are no truth."""
    from crosshunt.readers.labels import find_labels, read_labels
    from crosshunt.simulate.hosts import simulate_host

    if path is not None:
        return read_labels(path)
    return simulate_host(simulated_seed)[1] if side is None else find_labels(side, exports=exports)


def read_source_labels(side: Path | None, target: Path | None, path: Path | None) -> pl.DataFrame:
    """The source's labels, which may train."""
    from crosshunt.records.labels import as_attacks

    return (
        as_attacks()
        if side is None and target is not None
        else read_side_labels(side, path, SOURCE_SEED, exports=True)
    )


def source_stage() -> Pipeline:
    """`source` and `source_labels`."""
    target = {"target": "params:target"}
    return Pipeline(
        [
            Node(read_source, {"source": "params:source", **target, **READING}, "source", name="read_source"),
            Node(
                read_source_labels,
                ["params:source", "params:target", "params:source_labels"],
                "source_labels",
                name="read_source_labels",
            ),
        ]
    )


def target_stage(side: str = "target") -> Pipeline:
    """`target` and its `truth`. Under P0 the side that is ranked is the source."""
    seed = TARGET_SEED if side == "target" else SOURCE_SEED
    read, read_truth = (partial(function, simulated_seed=seed) for function in (read_side, read_side_labels))
    return Pipeline(
        [
            Node(read, {"path": f"params:{side}", **READING}, "target", name=f"read_{side}"),
            Node(read_truth, {"side": f"params:{side}", "path": "params:truth"}, "truth", name="read_truth"),
        ]
    )
