"""Weak examples from Sigma rules: phrases that would match a rule, and phrases that its filters excuse."""

import random
import re
from collections.abc import Iterator, Sequence

import polars as pl

from crosshunt.detectors.prior.phrases import CONNECTS
from crosshunt.readers.hostlogs.acts import known_acts
from crosshunt.readers.hostlogs.names import steady_text
from crosshunt.rules.patterns import END, START
from crosshunt.rules.rule import Rule, Test, leaves

EXAMPLES_OF_A_RULE = 8
LEVEL_WEIGHTS = {"informational": 0.3, "low": 0.5, "medium": 0.8, "high": 1.0, "critical": 1.0}
FILTER_WEIGHT = 0.3
SCRIPT_HOST = "\\powershell.exe"
_SCRIPTS = ("ScriptBlockText", "Payload")
_OBJECTS = {"TargetObject": "EVENT_WRITE_REGISTRY", "TargetFilename": "EVENT_WRITE"}

Values = list[tuple[str, str]]
"""Fields, each with text that it holds."""
Phrase = tuple[str, str, str]


def rule_examples(rules: Sequence[Rule], seed: int) -> pl.DataFrame:
    """`head`, `text`, `origin`, `attack`, `weight` and `technique`."""
    draw, rows = random.Random(seed), []
    for rule in rules:
        if rule.test is None or rule.is_filter or rule.source.product != "windows":
            continue
        filters = list(_filters(rule.test))
        matches = [_phrases(rule, _drawn(rule.test, draw)) for _ in range(3 * EXAMPLES_OF_A_RULE)]
        # A program's name is no example by itself if the rule is about where it does not belong.
        found = _distinct(p for phrases in matches for p in phrases if any(p[1:]) or (p[0] and not filters))
        technique = rule.techniques[0].partition(".")[0] if rule.techniques else None
        rows += [
            (*phrase, True, LEVEL_WEIGHTS[rule.level] / len(found) ** 0.5, technique) for phrase in found
        ]
        for test in filters:
            excused = [_excused(rule, test, draw) for _ in range(EXAMPLES_OF_A_RULE)]
            found = _distinct(phrase for phrases in excused for phrase in phrases)
            rows += [(*phrase, False, FILTER_WEIGHT / len(found) ** 0.5, None) for phrase in found]
    schema = dict.fromkeys(["head", "text", "origin"], pl.String)
    return pl.DataFrame(
        rows, schema | {"attack": pl.Boolean, "weight": pl.Float64, "technique": pl.String}, orient="row"
    )


def _distinct(phrases: Iterator[Phrase]) -> list[Phrase]:
    return list(dict.fromkeys(phrases))[:EXAMPLES_OF_A_RULE]


def _filters(test: Test) -> Iterator[Test]:
    """The parts of a condition that only say what must not hold."""
    if not any(leaves(test, negated=False)):
        yield test
    elif test[0] in ("and", "or"):
        for part in test[1]:
            yield from _filters(part)


def _drawn(test: Test, draw: random.Random, holds: bool = True) -> Values:
    """Values that make the test true, or false."""
    kind = test[0]
    if kind in ("and", "or"):
        parts = test[1] if (kind == "and") == holds else [draw.choice(test[1])]
        return [value for part in parts for value in _drawn(part, draw, holds)]
    if kind == "not":
        return _drawn(test[1], draw, not holds)
    if kind == "has" and holds:
        needles = [needle for needle in test[2] if needle.isascii()] or test[2]
        return [(test[1], draw.choice(needles).removeprefix(START).removesuffix(END))]
    return []


def _excused(rule: Rule, test: Test, draw: random.Random) -> list[Phrase]:
    """A match in which the filter's fields take the place of the rule's own."""
    excuse = _drawn(test, draw, holds=False)
    rest = [value for value in _drawn(rule.test or [], draw) if value[0] not in dict(excuse)]
    both = _phrases(rule, rest + excuse)
    return [phrase for phrase in both if phrase not in _phrases(rule, rest)]


def _phrases(rule: Rule, values: Values) -> list[Phrase]:
    def text(*fields: str) -> str:
        return steady_text(" ".join(value for field, value in values if field in fields))

    def path(field: str) -> str:
        parts = sorted(
            (value for name, value in values if name == field), key=lambda part: part.endswith(".exe")
        )
        return re.sub(r"^[a-z]?:", "", "".join(parts))

    program = path("Image")
    if rule.source.category == "process_creation":
        return [(program or path("OriginalFileName"), text("CommandLine"), path("ParentImage"))]
    if script := text(*_SCRIPTS):
        return [(SCRIPT_HOST, script, ""), ("RUN_SCRIPT", script, "")]
    if command := text("ImagePath", "ServiceFileName"):
        return [("INSTALL_SERVICE", command, "")]
    if rule.source.category == "network_connection" and not any(
        name.startswith("Destination") for name, _ in values
    ):
        return [(CONNECTS, "", program)]
    for field, event in _OBJECTS.items():
        for act in known_acts().values():
            if event in act.events and act.object and re.search(f"(?i){act.object}", path(field)):
                return [(act.kind, act.name(path(field), text("Details")).removeprefix(act.kind), program)]
    return []
