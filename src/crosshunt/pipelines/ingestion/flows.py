"""Nodes that read flow logs."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from kedro.pipeline import Node, Pipeline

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
) -> Any:
    """The `source` or `target` logs: simulated if no path at all was given, and None for a missing source.

    A source given alone is its own target. `since` and `until` cut only the target.
    """
    from crosshunt.readers.flows.logs import FlowLogs

    options["benign"] = options["benign"] or ()
    if role == "source":
        options |= {"since": None, "until": None}
    if source is None and target is None:
        from crosshunt.simulate.flows import write_network

        logging.getLogger(__name__).warning("No path was given, so the %s is simulated data.", role)
        return FlowLogs(
            write_network(data_dir / "01_raw" / "simulated_flows", role, seed), simulated=True, **options
        )
    path = source if role == "source" else target or source
    return FlowLogs(path, **options) if path else None


def read_source(**reading: Any) -> tuple[Any, Any]:
    """The labelled flows, or False where there is no source."""
    logs = open_logs("source", **reading)
    return logs.read() if logs else (False, False)


def read_target(shots: int = 0, window_seconds: int = 180, **reading: Any) -> tuple[Any, ...]:
    """The flows, their labels split into verdicts and truth, and which flows are the source's too."""
    from crosshunt.evaluation.flows import draw_shots

    logs = open_logs("target", **reading)
    flows, labels = logs.read()
    verdicts, truth = draw_shots(flows, labels, shots, reading["seed"], window_seconds)
    trained_on = (verdicts["label"] >= 0).to_numpy()
    if reading.get("source"):
        trained_on = trained_on | (
            flows.from_files(logs.files_under(reading["source"])) & (labels["label"] >= 0).to_numpy()
        )
    return flows, verdicts, truth, trained_on


def reading(*, training: bool) -> Pipeline:
    """Read the target, and for a training job the source."""
    inputs = reading_inputs(has_source=training)
    shots = parameters("shots", "window_seconds") if training else {}
    nodes = [
        Node(read_target, inputs | shots, ["target", "verdicts", "truth", "trained_on"], name="read_target")
    ]
    if training:
        nodes.append(Node(read_source, inputs, ["source", "source_labels"], name="read_source"))
    return Pipeline(nodes)
