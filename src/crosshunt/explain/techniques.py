"""Candidate MITRE ATT&CK techniques for a behaviour, from the rules in `techniques.toml`."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

from crosshunt.explain.sentences import Names, split_command

NOTICE = (
    "MITRE ATT&CK®: © 2025 The MITRE Corporation. This work is reproduced and distributed with the "
    "permission of The MITRE Corporation."
)
MOST, MOST_WITH_WEAK = 6, 3
LONGEST_COMMAND = 4000
_WINDOWS_EVENTS = ["EVENT_STARTSERVICE", "EVENT_WRITE_REGISTRY", "EVENT_OPEN_REGISTRY"]


@dataclass(frozen=True)
class Rule:
    """A sign of one technique. `techniques.toml` explains the fields."""

    id: str
    name: str
    tactic: str
    systems: Sequence[str]
    reason: str
    command: str = ""
    parent: str = ""
    path: str = ""
    netflow: str = ""
    events: Sequence[str] = ()
    ports: int = 0
    weak: bool = False


@cache
def rules() -> list[Rule]:
    """All rules, most telling first."""
    text = Path(__file__).with_name("techniques.toml").read_text(encoding="utf-8")
    return [Rule(**rule) for rule in tomllib.loads(text)["rules"]]


def system_of(attributes: pl.DataFrame) -> str | None:
    """`windows`, `android` or `unix`, if most of the programs, or else the events, tell."""
    programs = attributes.filter(pl.col("view").is_in(["exec", "parent"]))["name"]
    if programs.str.contains(r"\bcom\.android\.").any():
        return "android"
    if len(programs):
        return "windows" if 2 * programs.str.contains(r"(?i)\\|\.exe\b").sum() > len(programs) else "unix"
    return "windows" if attributes["name"].is_in(_WINDOWS_EVENTS).any() else None


def candidates(names: Names, system: str | None, command_lines: Sequence[str] = ()) -> list[Rule]:
    """The first rule that fires for each technique. `command_lines` may say more than the names do."""
    own, parents = (
        [split_command(name[:LONGEST_COMMAND].lower()) for name in found]
        for found in ([*names.get("exec", [])[:20], *command_lines], names.get("parent", [])[:20])
    )
    ends = names.get("netflow", [])
    texts = {
        "command": _commands(own),
        "parent": _commands(parents),
        "path": "\n".join(path for path, _, _ in own),
        "netflow": "\n".join(ends),
    }
    if own and system != "android":  # one folder may hold logs of several systems
        path = own[0][0]
        system = "unix" if path.startswith("/") else "windows" if path.endswith(".exe") else system
    events = {name.upper().removeprefix("EVENT_") for name in names.get("event", [])}
    ports = sum(map(str.isdecimal, ends))

    found: dict[str, Rule] = {}
    for rule, patterns, groups in _compiled(system):
        if ports < rule.ports or any(map(events.isdisjoint, groups)):
            continue
        if all(pattern.search(texts[field]) for field, pattern in patterns):
            found.setdefault(rule.id, rule)
    # A technique adds nothing beside one of its own sub-techniques.
    fired = [rule for rule in found.values() if not any(other.startswith(f"{rule.id}.") for other in found)]
    strong = [rule for rule in fired if not rule.weak][:MOST]
    return strong + [rule for rule in fired if rule.weak][: max(0, MOST_WITH_WEAK - len(strong))]


def _commands(parts: list[tuple[str, str, str]]) -> str:
    return "\n".join(
        f"{file.removesuffix('.exe')} {' '.join(rest.split())}".strip() for _, file, rest in parts
    )


@cache
def _compiled(system: str | None) -> list[tuple[Rule, list[tuple[str, re.Pattern[str]]], list[list[str]]]]:
    """The rules of one system, or where that is unknown those that hold on both Windows and Unix."""
    wanted = {system} if system else {"windows", "unix"}
    fields = ("parent", "path", "netflow", "command")
    return [
        (
            rule,
            [
                (field, re.compile(pattern, re.MULTILINE))
                for field in fields
                if (pattern := getattr(rule, field))
            ],
            [group.split("|") for group in rule.events],
        )
        for rule in rules()
        if wanted <= set(rule.systems)
    ]
