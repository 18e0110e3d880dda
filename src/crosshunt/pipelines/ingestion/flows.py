"""Nodes that read flow logs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, Unpack

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from crosshunt.detectors.flows.detector import Preset
    from crosshunt.partitions.runner import Engine
    from crosshunt.readers.flows.captures import Rule
    from crosshunt.readers.flows.logs import FlowLogs
    from crosshunt.readers.flows.spilt import SpiltFlows, SpiltLabels
    from crosshunt.records.flows import Flows


class Reading(TypedDict):
    """What `open_logs` takes."""

    source: NotRequired[Path | None]
    target: Path | None
    data_dir: Path
    seed: int
    since: object
    until: object
    timezone: str
    date_order: str | None
    column_map: dict[str, str]
    captures: Rule
    benign: list[str] | None
    encoding: str | None
    layouts: list[Path] | None


class Running(TypedDict):
    """What `open_runner` takes."""

    engine: Engine
    spark_master: str | None
    data_dir: Path


READING = tuple(Reading.__annotations__)
RUNNER = {name: f"params:{name}" for name in Running.__annotations__}


def parameters(*names: str) -> dict[str, str]:
    """Node inputs for these parameters."""
    return {name: f"params:{name}" for name in names}


def reading_inputs(*, has_source: bool) -> dict[str, str]:
    """Node inputs for `open_logs`."""
    return parameters(*(name for name in READING if has_source or name != "source"))


def open_logs(role: str, **reading: Unpack[Reading]) -> FlowLogs:
    """The `source` or `target` logs, which are simulated if no path at all was given.

    A source given alone is its own target. `since` and `until` cut only the target.
    """
    from crosshunt.readers.flows.logs import FlowLogs

    options: dict[str, Any] = {**reading, "benign": reading["benign"] or ()}
    source, target, data_dir, seed = (
        options.pop(name, None) for name in ("source", "target", "data_dir", "seed")
    )
    if role == "source":
        options |= {"since": None, "until": None}
    if path := source if role == "source" else target or source:
        return FlowLogs(path, **options)
    from crosshunt.simulate.flows import write_network

    return FlowLogs(
        write_network(data_dir / "01_raw" / "simulated_flows", role, seed), simulated=True, **options
    )


def read_source(**reading: Unpack[Reading]) -> tuple[Flows, pl.DataFrame] | tuple[None, None]:
    """The labelled flows, if there is a source."""
    if reading["source"] is None and reading["target"] is not None:
        return None, None
    return open_logs("source", **reading).read()


def read_target(
    engine: Engine,
    spark_master: str | None,
    shots: int = 0,
    window_seconds: int = 180,
    preset: Preset = "default",
    **reading: Unpack[Reading],
) -> tuple[SpiltFlows, pl.DataFrame | None, SpiltLabels, np.ndarray]:
    """The flows, the labels of any shots, all labels as truth, and the rows that are trained on."""
    import numpy as np

    from crosshunt.evaluation.flows import draw_shots
    from crosshunt.partitions.runner import open_runner
    from crosshunt.readers.flows.spilt import spill_flows

    logs, drawn, trained_on = open_logs("target", **reading), None, [np.zeros(0, np.int64)]
    with open_runner(engine, spark_master, reading["data_dir"]) as runner:
        flows, truth = spill_flows(logs, runner)
        if shots:
            drawn = draw_shots(
                flows.part(), truth.whole(flows), shots, reading["seed"], window_seconds, preset
            )[0]
            trained_on.append(np.flatnonzero(drawn["label"] >= 0))
        if source := reading.get("source"):
            trained_on += truth.rows_in(flows, logs.files_under(source))
        return flows.kept(runner), drawn, truth.kept(runner), np.concatenate(trained_on)


def reading(*, training: bool) -> Pipeline:
    """Read the target, and for a training job the source."""
    inputs = reading_inputs(has_source=training)
    shots = parameters("shots", "window_seconds", "preset") if training else {}
    outputs = ["target_flows", "shot_labels", "flow_truth", "trained_on"]
    nodes = [Node(read_target, inputs | shots | RUNNER, outputs, name="read_target")]
    if training:
        nodes.append(Node(read_source, inputs, ["source", "source_labels"], name="read_source"))
    return Pipeline(nodes)
