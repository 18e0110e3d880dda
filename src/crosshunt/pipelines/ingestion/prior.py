"""Read the labs that a prior learns from."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.ingestion.hosts import RULE_CACHE
from crosshunt.pipelines.parameters import Common, Logs

if TYPE_CHECKING:
    from crosshunt.records.behaviours import Lab

SIMULATED_LABS, SIMULATED_PROCESSES = 3, 400


def read_labs(
    source: Path | None, unlabelled: Path | None, rules: Path | None, data_dir: Path, **log_options: Any
) -> list[Lab]:
    """The labelled labs and then the unlabelled ones, or simulated offices if no path was given."""
    from crosshunt.readers import labs
    from crosshunt.rules.reading import read_hosts

    read = partial(read_hosts, rules=rules, cache_dir=data_dir / RULE_CACHE, **log_options)
    if source is None:
        with TemporaryDirectory(dir=data_dir) as folder:
            simulated = labs.read_labs(_simulated(Path(folder)), read)
        return [replace(lab, behaviours=replace(lab.behaviours, simulated=True)) for lab in simulated]
    return labs.read_labs(source, read) + (
        labs.read_labs(unlabelled, read, labelled=False) if unlabelled else []
    )


def _simulated(folder: Path) -> Path:
    from crosshunt.simulate.hostlogs import write_sysmon

    attacks = [
        process
        for seed in range(SIMULATED_LABS)
        for process in write_sysmon(
            folder / f"office{seed}.json", SIMULATED_PROCESSES, seed=seed, attack=True
        )
    ]
    (folder / "labels.csv").write_text("process_id,label\n" + "".join(f"{one},attack\n" for one in attacks))
    return folder


def stage() -> Pipeline:
    """`source`, the labs."""
    names = [
        "source",
        "unlabelled",
        "rules",
        "data_dir",
        *(Logs.model_fields.keys() - Common.model_fields.keys()),
    ]
    return Pipeline([Node(read_labs, {name: f"params:{name}" for name in names}, "source", name="read_labs")])
