"""Nodes that turn flows into windows and contacts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.flows import open_logs, parameters, reading_inputs

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import FlowDetector
    from crosshunt.records.flows import Flows

Engine = Literal["local", "spark"]
ENGINE = parameters("engine", "spark_master")


def sketch_windows(
    window_seconds: int, engine: Engine, spark_master: str, **reading: Any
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


def describe(
    role: str,
    flows: Flows,
    window_seconds: int,
    home_networks: list[str] | None,
    engine: Engine,
    spark_master: str,
    history: pl.DataFrame | None = None,
    **reading: Any,
) -> Contacts:
    """The contacts of the source or target. Spark, if asked for, builds their windows from the logs."""
    import polars as pl
    import pyarrow as pa

    from crosshunt.detectors.flows.contacts import find_contacts
    from crosshunt.sketches.engines import build_windows

    windows = None
    if engine == "spark":
        batches = build_windows(open_logs(role, **reading), window_seconds, engine, spark_master)
        windows = pl.DataFrame(pa.Table.from_batches(batches))
    return find_contacts(
        flows, windows, window_seconds, home_networks or (), foreign=role == "source", history=history
    )


def describe_source(flows: Flows | None, **options: Any) -> Contacts | None:
    """The source's contacts, if there is a source."""
    return None if flows is None else describe("source", flows, **options)


def describe_target(flows: Flows, **options: Any) -> Contacts:
    """The target's contacts."""
    return describe("target", flows, **options)


def describe_for_model(flows: Flows, model: FlowDetector, **options: Any) -> Contacts:
    """The same, in the windows that a saved model knows."""
    from crosshunt.sketches.windows import WINDOW_SECONDS

    return describe("target", flows, model.window_seconds_ or WINDOW_SECONDS, **options)


def windows() -> Pipeline:
    """All of `flow_windows`."""
    inputs = reading_inputs(has_source=False) | ENGINE | parameters("window_seconds")
    return Pipeline(
        [Node(sketch_windows, inputs, ["windows", "files", "malformed", "headline"], name="sketch_windows")]
    )


def contacts(*, training: bool) -> Pipeline:
    """Describe the target's contacts, and for a training job the source's."""
    inputs = reading_inputs(has_source=training) | ENGINE | parameters("home_networks")
    inputs |= parameters("window_seconds") if training else {"model": "detector"}
    function = describe_target if training else describe_for_model
    nodes = [Node(function, {"flows": "target", **inputs}, "target_contacts", name="describe_target")]
    if training:
        nodes.append(
            Node(describe_source, {"flows": "source", **inputs}, "source_contacts", name="describe_source")
        )
    return Pipeline(nodes)
