"""Read the processes of a source and a target, and apart from them, their labels."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.ingestion.flows import RUNNER
from crosshunt.pipelines.parameters import Common, Logs

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.partitions.runner import Engine
    from crosshunt.records.behaviours import Behaviours

logger = logging.getLogger(__name__)

SOURCE_SEED, TARGET_SEED = 1, 2  # of the simulated hosts
RULE_CACHE = "02_intermediate/rules"
RULE_RESULTS = ["matches", "coverage", "skipped"]
READING = {
    name: f"params:{name}" for name in ("views", *Logs.model_fields) if name not in Common.model_fields
}


def read_target(
    path: Path | None,
    simulated_seed: int,
    rules: Path | None,
    data_dir: Path,
    views: list[str] | None,
    engine: Engine,
    spark_master: str | None,
    **log_options: Any,
) -> tuple[Behaviours, Callable[[], pl.LazyFrame], pl.DataFrame, pl.DataFrame]:
    """The processes at `path` with their matches, or a simulated host's, and then `RULE_RESULTS`."""
    from crosshunt.partitions.runner import open_runner
    from crosshunt.rules.reading import RuleRun, run_rules
    from crosshunt.rules.scan import Scan

    if path is not None:
        with open_runner(engine, spark_master, data_dir) as runner:
            run = run_rules(
                path, rules, views=views, cache_dir=data_dir / RULE_CACHE, runner=runner, **log_options
            )
    elif rules is None:
        run = RuleRun(_simulated(simulated_seed, views), Scan([]))
    else:
        raise UserError(
            "rules needs logs to run on. Name them with target=, or for transfer_p0 with source=."
        )
    return _announced(run.behaviours, path), run.scan.detections, run.coverage(), run.scan.skipped


def read_source(
    source: Path | None, target: Path | None, views: list[str] | None, **log_options: Any
) -> Behaviours | None:
    """The source, or None if only a target was given. `since` and `until` cut the target alone."""
    from crosshunt.readers.hosts import read_hosts

    if source is None:
        return _simulated(SOURCE_SEED, views) if target is None else None
    return _announced(read_hosts(source, views, **log_options | {"since": None, "until": None}), source)


def _simulated(seed: int, views: list[str] | None) -> Behaviours:
    from crosshunt.readers.hosts import keep_views
    from crosshunt.simulate.hosts import simulate_host

    return keep_views(simulate_host(seed)[0], views, "The simulated host")


def _announced(behaviours: Behaviours, path: Path | None) -> Behaviours:
    if path is None:
        return behaviours
    logger.info("%s: %d processes, %d behaviours", path, len(behaviours.processes), len(behaviours))
    return replace(behaviours, notices=[f"{path}: {notice}" for notice in behaviours.notices])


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
    read, read_truth = (
        partial(function, simulated_seed=seed) for function in (read_target, read_side_labels)
    )
    inputs = {"path": f"params:{side}", "rules": "params:rules", **RUNNER, **READING}
    return Pipeline(
        [
            Node(read, inputs, ["target", *RULE_RESULTS], name=f"read_{side}"),
            Node(read_truth, {"side": f"params:{side}", "path": "params:truth"}, "truth", name="read_truth"),
        ]
    )
