"""Nodes that read flow logs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from crosshunt.detectors.flows.detector import Preset
    from crosshunt.readers.flows.logs import FlowLogs
    from crosshunt.records.flows import Flows

# What `open_logs` takes. Nodes pass these on as `**reading`.
READING = (
    *("source", "target", "data_dir", "seed", "since", "until"),
    *("timezone", "date_order", "column_map", "captures", "benign"),
)


def parameters(*names: str) -> dict[str, str]:
    """Node inputs for these parameters."""
    return {name: f"params:{name}" for name in names}


def reading_inputs(*, has_source: bool) -> dict[str, str]:
    """Node inputs for `open_logs`."""
    return parameters(*(name for name in READING if has_source or name != "source"))


def open_logs(
    role: str, *, data_dir: Path, seed: int, target: Path | None, source: Path | None = None, **options: Any
) -> FlowLogs:
    """The `source` or `target` logs, which are simulated if no path at all was given.

    A source given alone is its own target. `since` and `until` cut only the target.
    """
    from crosshunt.readers.flows.logs import FlowLogs

    options["benign"] = options["benign"] or ()
    if role == "source":
        options |= {"since": None, "until": None}
    if path := source if role == "source" else target or source:
        return FlowLogs(path, **options)
    from crosshunt.simulate.flows import write_network

    return FlowLogs(
        write_network(data_dir / "01_raw" / "simulated_flows", role, seed), simulated=True, **options
    )


def read_source(**reading: Any) -> tuple[Flows, pl.DataFrame] | tuple[None, None]:
    """The labelled flows, if there is a source."""
    if reading["source"] is None and reading["target"] is not None:
        return None, None
    return open_logs("source", **reading).read()


def read_target(
    shots: int = 0, window_seconds: int = 180, preset: Preset = "default", **reading: Any
) -> tuple[Flows, pl.DataFrame, pl.DataFrame, np.ndarray]:
    """The flows, their labels split into shots and truth, and which flows are trained on."""
    from crosshunt.evaluation.flows import draw_shots

    logs = open_logs("target", **reading)
    flows, labels = logs.read()
    drawn, truth = draw_shots(flows, labels, shots, reading["seed"], window_seconds, preset)
    trained_on = (drawn["label"] >= 0).to_numpy()
    if reading.get("source"):
        trained_on = trained_on | (
            flows.from_files(logs.files_under(reading["source"])) & (labels["label"] >= 0).to_numpy()
        )
    return flows, drawn, truth, trained_on


def reading(*, training: bool) -> Pipeline:
    """Read the target, and for a training job the source."""
    inputs = reading_inputs(has_source=training)
    shots = parameters("shots", "window_seconds", "preset") if training else {}
    nodes = [
        Node(
            read_target, inputs | shots, ["target", "shot_labels", "truth", "trained_on"], name="read_target"
        )
    ]
    if training:
        nodes.append(Node(read_source, inputs, ["source", "source_labels"], name="read_source"))
    return Pipeline(nodes)
