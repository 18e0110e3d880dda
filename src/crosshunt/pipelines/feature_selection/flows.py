"""Nodes that turn flows into windows and contacts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Unpack
from uuid import uuid4

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import (
    RUNNER,
    Reading,
    Running,
    open_logs,
    parameters,
    reading_inputs,
)

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import Adaptation, FlowDetector, Preset
    from crosshunt.detectors.flows.partitioned import PartitionedContacts
    from crosshunt.partitions.runner import Engine
    from crosshunt.readers.flows.spilt import SpiltFlows
    from crosshunt.records.flows import Flows


class Describing(Running):
    """What `describe` takes in every job."""

    flows: SpiltFlows
    home_networks: list[str] | None
    partition_rows: int


def sketch_windows(
    window_seconds: int, engine: Engine, spark_master: str | None, **reading: Unpack[Reading]
) -> tuple[Path, pl.DataFrame, pl.DataFrame, str]:
    """Stream the target's windows to a file, so that neither flows nor windows are held in memory."""
    from crosshunt.readers.flows.accounts import files_table, malformed_table, summary
    from crosshunt.sketches.engines import build_windows, write_windows

    logs, scratch = open_logs("target", **reading), Path(reading["data_dir"])
    staged = scratch / f".unfinished-{uuid4().hex}.parquet"
    try:
        count = write_windows(build_windows(logs, window_seconds, engine, spark_master, scratch), staged)
    except BaseException:
        staged.unlink(missing_ok=True)
        raise
    files = logs.files.values()
    headline = f"{count:,} windows{' of simulated data' * logs.simulated}. {summary(files)}"
    return staged, files_table(files, logs.skipped), malformed_table(files), headline


def describe_source(
    flows: Flows | None, window_seconds: int, home_networks: list[str] | None
) -> Contacts | None:
    """The source's contacts, if there is a source."""
    from crosshunt.detectors.flows.contacts import find_contacts

    return (
        None
        if flows is None
        else find_contacts(flows, None, window_seconds, home_networks or (), foreign=True)
    )


def describe(
    flows: SpiltFlows,
    window_seconds: int,
    home_networks: list[str] | None,
    partition_rows: int,
    history: pl.DataFrame | None = None,
    *,
    whole: bool = False,
    **running: Unpack[Running],
) -> PartitionedContacts:
    """The target's contacts. If it is wanted `whole`, it is one partition however large it is."""
    from crosshunt.detectors.flows.partitioned import describe_partitions
    from crosshunt.partitions.runner import open_runner
    from crosshunt.partitions.shuffle import EVERY_BUCKET

    partitions = [EVERY_BUCKET] if whole else flows.partitions(partition_rows)
    with open_runner(**running) as runner:
        return describe_partitions(
            flows, partitions, runner, window_seconds, home_networks or (), history
        ).kept(runner)


def describe_target(
    shots: int, preset: Preset, adaptation: Adaptation, window_seconds: int, **options: Unpack[Describing]
) -> PartitionedContacts:
    """Shots and the paper's adaptation train on the target, so they need it whole."""
    from crosshunt.detectors.flows.detector import FlowDetector

    return describe(
        window_seconds=window_seconds, whole=shots > 0 or FlowDetector(preset, adaptation).adapts, **options
    )


def describe_for_model(model: FlowDetector, **options: Unpack[Describing]) -> PartitionedContacts:
    """The same, in the windows that a saved model knows."""
    from crosshunt.sketches.windows import WINDOW_SECONDS

    return describe(window_seconds=model.window_seconds_ or WINDOW_SECONDS, whole=model.adapts, **options)


def windows() -> Pipeline:
    """All of `flow_windows`."""
    inputs = reading_inputs(has_source=False) | RUNNER | parameters("window_seconds")
    return Pipeline(
        [Node(sketch_windows, inputs, ["windows", "files", "malformed", "headline"], name="sketch_windows")]
    )


def contacts(*, training: bool) -> Pipeline:
    """Describe the target's contacts, and for a training job the source's."""
    inputs = {"flows": "target_flows"} | RUNNER | parameters("home_networks", "partition_rows")
    inputs |= (
        parameters("window_seconds", "shots", "preset", "adaptation") if training else {"model": "detector"}
    )
    function = describe_target if training else describe_for_model
    nodes = [Node(function, inputs, "target_partitions", name="describe_target")]
    if training:
        of_source = ["source", *parameters("window_seconds", "home_networks").values()]
        nodes.append(Node(describe_source, of_source, "source_contacts", name="describe_source"))
    return Pipeline(nodes)
