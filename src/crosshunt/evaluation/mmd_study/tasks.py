"""Transfer tasks, cut from public data sets: the MMD paper's (its Tables 2 and 4), and some in which both
tables have the same columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from crosshunt.errors import UserError, suggest
from crosshunt.evaluation.data_sets import find_data_set
from crosshunt.readers.tables import read_table
from crosshunt.readers.tables.known import known_layouts
from crosshunt.records.table import Labels, Table

NSL, UNSW, CIC = "nsl-kdd", "unsw-nb15", "cic-ids2017"
NSL_TRAIN, NSL_TEST = f"{NSL}/KDDTrain+", f"{NSL}/KDDTest+"
CIC_IMPROVED, DAPT = "cic-ids2017-improved", "dapt2020"
ANY = ("",)
BRUTE_FORCE = ("Web Attack - Brute Force", "FTP-Patator", "SSH-Patator")

Domain = tuple[Table, Labels]
DataSets = Mapping[str, Domain]


@dataclass(frozen=True)
class Task:
    """Each domain is its benign rows and these attacks: a family of its layout, or how class names begin.

    A data set is a subfolder, or `subfolder/START` for the file in it whose name starts so.
    """

    group: str
    source: str
    source_attacks: tuple[str, ...]
    target: str
    target_attacks: tuple[str, ...]
    architecture: Literal["wide", "deep"] = "wide"
    split: Literal["later", "new"] | None = None
    """How one data set gives both domains. Under `later`, the source has the first half of each class. Under
    `new`, it has every other benign row and none of the target's attacks."""

    def cut(self, data_sets: DataSets) -> tuple[Domain, Domain]:
        source, target = data_sets[self.source], data_sets[self.target]
        theirs, ours = _having(*source, self.source_attacks), _having(*target, self.target_attacks)
        if self.split:
            codes = target[1].codes
            place = pd.Series(codes).groupby(codes).cumcount().to_numpy()
            if self.split == "later":
                ours &= place >= np.bincount(codes + 1)[codes + 1] / 2
            else:
                ours &= (place % 2 == 1) | (target[1].attack == 1)
            theirs &= ~ours
        return (source[0].take(theirs), source[1].take(theirs)), (target[0].take(ours), target[1].take(ours))


PAPER_TASKS = {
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
        ("cic-brute-force", ("Fuzzers",), BRUTE_FORCE),
        ("cic-dos", ("DoS",), ("DoS",)),
        ("cic-portscan", ("Reconnaissance", "Analysis"), ("PortScan",)),
        (
            "cic-other",
            ("Generic",),
            ("Bot", "Web Attack - XSS", "Web Attack - SQL Injection", "Infiltration"),
        ),
    )
}
NEW_ATTACK_TASKS = {
    f"{short}-new-{name}".lower(): Task("new-attacks", data_set, ANY, data_set, attacks, split="new")
    for short, data_set, kinds in (
        ("nsl", NSL_TRAIN, {name: (name,) for name in ("Probe", "R2L")}),
        ("unsw", UNSW, {name: (name,) for name in ("DoS", "Fuzzers", "Reconnaissance", "Exploits")}),
        ("cic", CIC, {"dos": ("DoS",), "portscan": ("PortScan",), "brute-force": BRUTE_FORCE}),
    )
    for name, attacks in kinds.items()
}
OTHER_DAY_TASKS = (
    {
        f"nsl-later-{name or 'all'}".lower(): Task("other-days", NSL_TRAIN, ANY, NSL_TEST, (name,))
        for name in ("", "DoS", "Probe", "R2L")
    }
    | {
        f"unsw-later-{name}".lower(): Task("other-days", UNSW, ANY, UNSW, (name,), split="later")
        for name in ("DoS", "Exploits")
    }
    | {
        "cic-later-all": Task("other-days", CIC, ANY, CIC, ANY, split="later"),
        "cic-dapt": Task("other-days", CIC_IMPROVED, ANY, DAPT, ANY),
    }
)
TASKS = PAPER_TASKS | NEW_ATTACK_TASKS | OTHER_DAY_TASKS
SIMULATED_TASKS = {"simulated": Task("simulated", "source", ANY, "target", ANY)}


def choose_tasks(names: Sequence[str] | None, known: Mapping[str, Task]) -> dict[str, Task]:
    """The tasks of these names or groups; all of them for None."""
    wanted = [name.lower() for name in names or known]
    choices = {*known, *(task.group for task in known.values())}
    for name in wanted:
        if name not in choices:
            raise UserError(f"There is no task '{name}'. {suggest(name, choices)}")
    return {name: task for name, task in known.items() if name in wanted or task.group in wanted}


def read_data_sets(folder: Path, tasks: Mapping[str, Task]) -> dict[str, Domain]:
    """The data sets of each task for which `folder` has both."""
    pairs = [(task.source, task.target) for task in tasks.values()]
    paths = {name: path for pair in pairs for name in pair if (path := find_data_set(folder, name))}
    names = {name for pair in pairs if set(pair) <= set(paths) for name in pair}
    if not names:
        needed = ", ".join(sorted({name.partition("/")[0] for pair in pairs for name in pair}))
        raise UserError(f"{folder}: no task has both of its data sets. The subfolders to have are {needed}.")
    return {name: read_table(paths[name]) for name in sorted(names)}


def _having(table: Table, labels: Labels, attacks: tuple[str, ...]) -> np.ndarray:
    """(rows,) whether each is benign or one of these attacks."""
    families = known_layouts()[table.layout].families if table.layout else {}
    starts = tuple(name.lower() for attack in attacks for name in families.get(attack, [attack]))
    codes = [code for code, name in enumerate(labels.names) if name.lower().startswith(starts)]
    return np.isin(labels.codes, codes) | (labels.attack == 0)
