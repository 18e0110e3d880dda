"""The MMD paper's transfer tasks (its Tables 2 and 4), cut from public data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crosshunt.errors import UserError, suggest
from crosshunt.readers.tables import read_table
from crosshunt.readers.tables.known import known_layouts
from crosshunt.readers.text.files import subfolders
from crosshunt.records.table import Labels, Table

NSL, UNSW, CIC = "nsl-kdd", "unsw-nb15", "cic-ids2017"
DataSets = Mapping[str, tuple[Table, Labels]]


@dataclass(frozen=True)
class Task:
    """Each domain is its benign rows and these attacks: a family of its layout, or how class names begin."""

    group: str
    source: str
    source_attacks: tuple[str, ...]
    target: str
    target_attacks: tuple[str, ...]
    architecture: str = "wide"

    def cut(self, data_sets: DataSets) -> tuple[tuple[Table, Labels], tuple[Table, Labels]]:
        return _cut(*data_sets[self.source], self.source_attacks), _cut(
            *data_sets[self.target], self.target_attacks
        )


TASKS = {
    f"{source}-{target}".lower(): Task("nsl-unsw", NSL, (source,), UNSW, (target,))
    for source, targets in (
        ("DoS", ("DoS", "Fuzzers", "Generic")),
        ("Probe", ("Analysis", "Fuzzers", "Reconnaissance")),
        ("R2L", ("Exploits",)),
    )
    for target in targets
} | {
    name: Task("unsw-cic", UNSW, source, CIC, target, "deep")
    for name, source, target in (
        ("cic-brute-force", ("Fuzzers",), ("Web Attack - Brute Force", "FTP-Patator", "SSH-Patator")),
        ("cic-dos", ("DoS",), ("DoS",)),
        ("cic-portscan", ("Reconnaissance", "Analysis"), ("PortScan",)),
        (
            "cic-other",
            ("Generic",),
            ("Bot", "Web Attack - XSS", "Web Attack - SQL Injection", "Infiltration"),
        ),
    )
}
SIMULATED_TASKS = {"simulated": Task("simulated", "source", ("",), "target", ("",))}


def choose_tasks(names: Sequence[str] | None, known: Mapping[str, Task]) -> dict[str, Task]:
    """The tasks of these names or groups; all of them for None."""
    wanted = [name.lower() for name in names or known]
    choices = {*known, *(task.group for task in known.values())}
    for name in wanted:
        if name not in choices:
            raise UserError(f"There is no task '{name}'. {suggest(name, choices)}")
    return {name: task for name, task in known.items() if name in wanted or task.group in wanted}


def read_data_sets(folder: Path, tasks: Mapping[str, Task]) -> dict[str, tuple[Table, Labels]]:
    """The data sets of each task for which `folder` has both subfolders."""
    present = {name.lower(): path for name, path in subfolders(folder).items()}
    names = {
        name
        for task in tasks.values()
        if {task.source, task.target} <= set(present)
        for name in (task.source, task.target)
    }
    if not names:
        needed = sorted({name for task in tasks.values() for name in (task.source, task.target)})
        raise UserError(
            f"{folder}: no task has both of its data sets. The subfolders to have are {', '.join(needed)}."
        )
    return {name: read_table(present[name]) for name in sorted(names)}


def _cut(table: Table, labels: Labels, attacks: tuple[str, ...]) -> tuple[Table, Labels]:
    families = known_layouts()[table.layout].families if table.layout else {}
    starts = tuple(name.lower() for attack in attacks for name in families.get(attack, [attack]))
    codes = [code for code, name in enumerate(labels.names) if name.lower().startswith(starts)]
    rows = np.isin(labels.codes, codes) | (labels.attack == 0)
    return table.take(rows), labels.take(rows)
