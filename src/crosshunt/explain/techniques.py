"""Candidate MITRE ATT&CK techniques for behaviours, from the tags of the rules that they match."""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from crosshunt.records.behaviours import Behaviours
from crosshunt.rules.evidence import LEVEL_WEIGHTS, weighed_matches
from crosshunt.rules.names import LONGEST_COMMAND, Names, named_matches
from crosshunt.rules.rule import BEHAVIOUR

__all__ = ["LONGEST_COMMAND", "NOTICE", "Candidate", "Candidates", "known_techniques", "system_of"]

NOTICE = (
    "MITRE ATT&CK®: © 2025 The MITRE Corporation. This work is reproduced and distributed with the "
    "permission of The MITRE Corporation."
)
MOST, MOST_WITH_WEAK = 6, 3
_WINDOWS_EVENTS = ["EVENT_STARTSERVICE", "EVENT_WRITE_REGISTRY", "EVENT_OPEN_REGISTRY"]


class Candidate(NamedTuple):
    """`reason` completes "This process ...". Harmless programs often show a `weak` sign too."""

    id: str
    name: str
    tactic: str
    reason: str
    weak: bool


class _Sign(NamedTuple):
    weight: float
    techniques: list[str]
    reason: str
    weak: bool = False


@cache
def known_techniques() -> dict[str, list[str]]:
    """The name and the tactic of each technique that crosshunt's own rules name, and of its parent."""
    return tomllib.loads(Path(__file__).with_name("techniques.toml").read_text(encoding="utf-8"))


def system_of(attributes: pl.DataFrame) -> str | None:
    """`windows`, `android` or `unix`, if most of the programs, or else the events, tell."""
    programs = attributes.filter(pl.col("view").is_in(["exec", "parent"]))["name"]
    if programs.str.contains(r"\bcom\.android\.").any():
        return "android"
    if len(programs):
        return "windows" if 2 * programs.str.contains(r"(?i)\\|\.exe\b").sum() > len(programs) else "unix"
    return "windows" if attributes["name"].is_in(_WINDOWS_EVENTS).any() else None


class Candidates:
    """Suggests techniques for any of a target's behaviours."""

    def __init__(self, target: Behaviours) -> None:
        self.target, self.system = target, system_of(target.attributes)

    def of(self, rows: Sequence[int], names: Sequence[Names]) -> list[list[Candidate]]:
        """For the behaviours at `rows`, which have these `names`, the likeliest first."""
        signs: dict[int, list[_Sign]] = defaultdict(list)
        matches = self._matches.filter(pl.col("behaviour").is_in(list(rows)))
        for row, weight, techniques, title, builtin in matches.iter_rows():
            signs[row].append(
                _Sign(weight, techniques, _own_reason(title) if builtin else f'matches the rule "{title}"')
            )

        read_with_rules = self.target.matches["builtin"].any()
        if not read_with_rules and "command_line" in self.target.processes.columns:
            commands = self.target.processes["command_line"].gather(self.target.first_processes[list(rows)])
            names = [
                {**own, "exec": [*filter(None, [command]), *own.get("exec", [])]}
                for own, command in zip(names, commands, strict=True)
            ]
        for row, rules in zip(rows, named_matches(names, self.system, not read_with_rules), strict=True):
            for rule in rules:
                general = rule.source.category == BEHAVIOUR
                if not (
                    general
                    and read_with_rules
                    and any(set(rule.techniques) & set(sign.techniques) for sign in signs[row])
                ):
                    weak = general and rule.level == "informational"
                    signs[row].append(
                        _Sign(LEVEL_WEIGHTS[rule.level], rule.techniques, _own_reason(rule.title), weak)
                    )
        return [_chosen(signs[row]) for row in rows]

    @cached_property
    def _matches(self) -> pl.DataFrame:
        matches = weighed_matches(self.target).unique(
            ["behaviour", "rule_id"], keep="first", maintain_order=True
        )
        return matches.select("behaviour", "weight", "techniques", "title", "builtin")


def _own_reason(title: str) -> str:
    return title[:1].lower() + title[1:]


def _chosen(signs: list[_Sign]) -> list[Candidate]:
    """A rule that names several techniques says less of each, and rules that agree add up."""
    weights: dict[str, float] = defaultdict(float)
    best: dict[str, _Sign] = {}
    for sign in sorted(signs, key=lambda sign: (sign.weak, -sign.weight)):
        for technique in sign.techniques:
            weights[technique] += sign.weight / len(sign.techniques) ** 0.5
            best.setdefault(technique, sign)
    found = []
    for technique in sorted(weights, key=lambda technique: -weights[technique]):
        # A technique adds nothing beside one of its own sub-techniques.
        if not any(
            other.startswith(f"{technique}.") and best[other].weak <= best[technique].weak for other in best
        ):
            known = known_techniques()
            name, tactic = known.get(technique) or known.get(technique.partition(".")[0]) or ("", "")
            found.append(Candidate(technique, name, tactic, best[technique].reason, best[technique].weak))
    strong = [candidate for candidate in found if not candidate.weak][:MOST]
    return (
        strong + [candidate for candidate in found if candidate.weak][: max(0, MOST_WITH_WEAK - len(strong))]
    )
