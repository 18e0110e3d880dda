"""Read a hunt's logs, each family only if it is there, and the memory of earlier hunts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import NothingLogged, UserError
from crosshunt.pipelines.ingestion import flows, hosts, verdicts
from crosshunt.pipelines.ingestion.flows import parameters

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.incidents.memory import Memory
    from crosshunt.partitions.runner import Engine
    from crosshunt.readers.flows.spilt import SpiltFlows
    from crosshunt.records.behaviours import Behaviours

Families = dict[str, dict[str, str]]
"""The families of logs that are there, each with its share of `column_map`."""
DETECTIONS = ["time", "host", "rule_id", "title", "level", "techniques", "process_id", "file", "record"]


def sort_files(
    source: Path | None, target: Path | None, **reading: Any
) -> tuple[Families, Families, list[str]]:
    """The target's families and the source's, and a sentence on each of the target's files that is no log."""
    from crosshunt.readers.families import survey

    if target is None:
        return {"hosts": {}, "flows": {}}, {}, []
    found, taught = survey(target, **reading), source and survey(source, **reading).column_maps
    if found.unknown and not (found.column_maps or found.empty):
        raise UserError(
            f"{target}: found no log of hosts or flows. {found.unknown[0]}"
            + " Name its columns with column_map, or write a layout." * ("fields" in found.unknown[0])
        )
    if source and not taught:
        raise UserError(f"{source}: found no log of hosts or flows in the source.")
    return found.column_maps, taught or {}, found.unknown


def recall(read: Callable[[], Memory], days: int, target: Path | None) -> Memory:
    """Simulated data neither uses the memory nor adds to it."""
    from crosshunt.incidents.memory import Memory

    return read().within(days) if days and target else Memory(days=0)


def read_host_logs(
    families: Families, **reading: Any
) -> tuple[Behaviours | None, Callable[[], pl.LazyFrame], tuple[pl.DataFrame, ...] | None, list[str]]:
    """The processes, their rules' matches, the rules' coverage and skipped events, and why there are none."""
    import polars as pl

    gaps = ["The rules did not run, since there are no host logs."] * bool(reading["rules"])
    try:
        if "hosts" in families:
            reading |= {"column_map": families["hosts"], "simulated_seed": hosts.TARGET_SEED}
            target, matches, *coverage = hosts.read_target(**reading)
            return target, matches, tuple(coverage), []
    except NothingLogged as error:
        gaps = [str(error)]
    return None, lambda: pl.LazyFrame(schema=DETECTIONS), None, gaps


def read_host_verdicts(
    target: Behaviours | None, stored: pl.DataFrame, *given: Any
) -> tuple[pl.DataFrame, pl.DataFrame | None, pl.DataFrame | None]:
    return verdicts.read_verdicts(stored, *given, target) if target else (stored.clear(), None, None)  # type: ignore[call-arg]


def read_flow_logs(
    families: Families, engine: Engine, spark_master: str | None, **reading: Any
) -> tuple[SpiltFlows | None, list[str]]:
    """The flows, or why there are none. A hunt is not measured, so it keeps no labels."""
    if "flows" not in families:
        return None, []
    from crosshunt.partitions.runner import open_runner
    from crosshunt.readers.flows.spilt import spill_flows

    reading["column_map"] = families["flows"]
    try:
        with open_runner(engine, spark_master, reading["data_dir"]) as runner:
            logs = flows.open_logs("target", **reading)
            return replace(spill_flows(logs, runner)[0], labelled=False).kept(runner), []
    except NothingLogged as error:
        return None, [str(error)]


def stage() -> Pipeline:
    """`host_target` and `target_flows`, which are None where there are no such logs, and their verdicts."""
    sorting = parameters("source", "target", "column_map", "encoding", "layouts")
    for_hosts = hosts.READING | parameters("rules") | flows.RUNNER | {"path": "params:target"}
    for_flows = flows.reading_inputs(has_source=False) | flows.RUNNER
    judging = ["host_target", "stored_verdicts", "params:verdicts", "params:target", "params:encoding"]
    families = {"families": "families"}
    return Pipeline(
        [
            Node(sort_files, sorting, ["families", "source_families", "unknown_files"], name="sort_files"),
            Node(recall, ["stored_memory", "params:memory_days", "params:target"], "memory", name="recall"),
            Node(
                read_host_logs,
                for_hosts | families,
                ["host_target", "matches", "host_rules", "host_gaps"],
                name="read_host_logs",
            ),
            Node(
                read_host_verdicts,
                judging,
                ["new_verdicts", "host_verdicts", "host_standing"],
                name="read_host_verdicts",
            ),
            Node(read_flow_logs, for_flows | families, ["target_flows", "flow_gaps"], name="read_flow_logs"),
            verdicts.flow_stage(),
        ]
    )
