"""Take in a hunter's verdicts, and apply them with those that are stored."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.records.behaviours import Behaviours


def read_verdicts(
    stored: pl.DataFrame, path: Path | None, logs: Path | None, encoding: str | None, target: Behaviours
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The rows to store, the verdict of each behaviour, and the same with what the triage page shows."""
    from crosshunt.incidents.verdicts import on_behaviours
    from crosshunt.records.labels import ATTACK

    new = _taken_in(stored, path, logs, encoding, target)
    standing = on_behaviours(stored.vstack(new), target)
    judged = standing.drop_nulls("verdict")
    return new, judged.select("behaviour_id", attack=judged["verdict"] == ATTACK), standing


def read_flow_verdicts(
    stored: pl.DataFrame, path: Path | None, logs: Path | None, encoding: str | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows to store, and the verdict of each alert."""
    from crosshunt.incidents.verdicts import on_alerts

    new = _taken_in(stored, path, logs, encoding, None)
    return new, on_alerts(stored.vstack(new))


def _taken_in(
    stored: pl.DataFrame,
    path: Path | None,
    logs: Path | None,
    encoding: str | None,
    target: Behaviours | None,
) -> pl.DataFrame:
    from crosshunt.incidents.verdicts import take_in
    from crosshunt.readers import labels

    given = labels.read_verdicts(path, encoding) if path else stored.clear()
    return take_in(stored, given, labels.find_verdicts(logs) if logs else stored.clear(), target)


def stage(side: str = "target") -> Pipeline:
    """`verdicts` and `standing_verdicts`, from `target`. Under P0 the logs are the source's."""
    inputs = ["stored_verdicts", "params:verdicts", f"params:{side}", "params:encoding", "target"]
    outputs = ["new_verdicts", "verdicts", "standing_verdicts"]
    return Pipeline([Node(read_verdicts, inputs, outputs, name="read_verdicts")])


def flow_stage() -> Pipeline:
    """`flow_verdicts`."""
    inputs = ["stored_verdicts", "params:verdicts", "params:target", "params:encoding"]
    outputs = ["new_flow_verdicts", "flow_verdicts"]
    return Pipeline([Node(read_flow_verdicts, inputs, outputs, name="read_flow_verdicts")])
