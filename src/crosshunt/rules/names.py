"""crosshunt's own rules, for behaviours that have names but no events, as ADAPT's matrices do.

Rules of the category `behaviour` read four fields besides a start's. `Events` and `Peers` hold the names of
the event and netflow views, each between spaces. The others are the counts `Ports` and `OddPorts`.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl

from crosshunt.rules.loading import builtin_rules
from crosshunt.rules.matching import Matcher, needles_of
from crosshunt.rules.rule import BEHAVIOUR, Rule
from crosshunt.rules.sources import with_decoded

COMMANDS_READ, LONGEST_COMMAND = 20, 4000  # of one behaviour
ODD_PORTS = set(range(2000, 30_000)) - {3306, 3389, 5353, 5355, 5432, 5985, 5986, 8080, 8443}
_STARTS = ("process_creation", "command")
_PROGRAM = re.compile(r"(?i)^(?:[^\"/]*?\.exe\b|\S*)")
_PRODUCTS = {"windows": ("windows", ""), "unix": ("unix", ""), "android": ("android",), None: ("",)}
_FIELDS = ["Image", "CommandLine", "ParentImage", "ParentCommandLine", "Events", "Peers", "Ports", "OddPorts"]

Names = Mapping[str, Sequence[str]]


class _Table:
    own = 0

    def __init__(self, rows: list[list[str | None]]) -> None:
        self.frame = pl.DataFrame(rows, dict.fromkeys(_FIELDS, pl.String), orient="row")

    def __len__(self) -> int:
        return len(self.frame)

    def values(self, field: str) -> pl.Series:
        if field == "Command":
            return with_decoded(self.frame["CommandLine"])
        return self.frame.get_column(field, default=pl.Series(dtype=pl.String).clear(len(self)))

    def incomplete(self, field: str, values: pl.Series) -> np.ndarray:
        return values.is_null().to_numpy()


def named_matches(behaviours: Sequence[Names], system: str | None, starts: bool) -> list[list[Rule]]:
    """The rules that each behaviour's names match. Rules for single `starts` may have run on the events."""
    rows: dict[str | None, list[tuple[int, list[str | None]]]] = defaultdict(list)
    for number, names in enumerate(behaviours):
        events = (name.upper().removeprefix("EVENT_") for name in names.get("event", []))
        peers = names.get("netflow", [])
        ports = [int(peer) for peer in peers if peer.isdecimal() and len(peer) <= 5]
        done = [
            f" {' '.join(events)} ",
            f" {' '.join(peers)} ",
            str(len(ports)),
            str(len(ODD_PORTS.intersection(ports))),
        ]
        parent = max(names.get("parent", []), key=len, default=None)
        for command in list(names.get("exec", []))[:COMMANDS_READ] or [""]:
            own = _system_of(command, system)
            rows[own].append((number, [*_start(command, own), *_start(parent, own), *done]))

    found: list[dict[str, Rule]] = [{} for _ in behaviours]
    for own, numbered in rows.items():
        rules, needles = _rules(own, starts)
        matcher = Matcher(_Table([row for _, row in numbered]), needles)
        for rule in rules:
            for at in matcher.positions(matcher.holds(rule.test or [], matcher.all)):
                found[numbered[at][0]][rule.id] = rule
    return [list(rules.values()) for rules in found]


@cache
def _rules(system: str | None, starts: bool) -> tuple[list[Rule], dict[str, pl.Series]]:
    rules = [
        rule
        for rule in builtin_rules()
        if rule.source.product in _PRODUCTS[system]
        if rule.source.category == BEHAVIOUR or (starts and rule.source.category in _STARTS)
    ]
    return rules, needles_of([rule.test or [] for rule in rules])


def _system_of(command: str | None, system: str | None) -> str | None:
    """One folder may hold logs of several systems."""
    program = _program(command or "").lower()
    if system == "android":
        return system
    return "unix" if program.startswith("/") else "windows" if program.endswith(".exe") else system


def _program(command: str) -> str:
    found = _PROGRAM.match(command.replace('"', "").strip())
    return found[0] if found else ""


def _start(command: str | None, system: str | None) -> tuple[str | None, str | None]:
    """The program as a log would name it, and the command."""
    if not command:
        return None, None
    program = _program(command := command[:LONGEST_COMMAND])
    line = None if command == program else command  # a name alone does not show that there were no arguments
    if system != "windows":
        return (program if program.startswith("/") else f"/{program}"), line
    program = program if program.lower().endswith(".exe") else f"{program}.exe"
    # A name without its folder is taken to lie where Windows keeps its programs.
    folder = "" if "\\" in program else "\\windows\\system32\\"
    return folder + program, line
