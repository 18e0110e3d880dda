"""Compiled Sigma rules: plain data, which is stored as JSON and runs without pySigma."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

LEVELS = ("informational", "low", "medium", "high", "critical")
BEHAVIOUR = "behaviour"
"""The category of crosshunt's own rules that read all that a process did, and no single event."""

Test = list[Any]
"""A condition, as a list that starts with its kind. Negation stands only directly above a leaf.

    ["and", tests]    ["or", tests]    ["not", leaf]
    ["has", field, needles]                 the value, in lower case between two marks, holds any of them
    ["like", field, regex]                  the same for a regular expression
    ["re", field, regex]                    the value, as logged, matches
    ["words", "", hints, regex]             any value of the record matches; the record then matches a hint
    ["null", field]
    ["compare", field, operator, number, part of a time or None]
    ["cidr", field, networks]
    ["same", field, other field, "eq" | "starts_with" | "ends_with" | "contains"]
"""


@dataclass(frozen=True)
class LogSource:
    """A rule's `logsource`, with the Windows channels and event ids that it stands for."""

    product: str = ""
    category: str = ""
    service: str = ""
    channels: tuple[str, ...] = ()
    event_ids: tuple[int, ...] = ()

    def __str__(self) -> str:
        return "/".join(filter(None, [self.product, self.category, self.service]))

    def covers(self, other: "LogSource") -> bool:
        """Whether a filter of this source applies to a rule of the `other`."""
        return all(
            getattr(self, part) in ("", getattr(other, part)) for part in ("product", "category", "service")
        )


@dataclass
class Correlation:
    """What a correlation rule counts among the matches of the rules that it refers to."""

    kind: str
    seconds: int
    group_by: list[str]
    aliases: dict[str, dict[str, str]]
    """For a name in `group_by`, the field that it means in each rule."""
    counted: list[str]
    """The fields whose values are counted, summed or averaged."""
    limits: dict[str, float]
    """Operators such as `gte`, and their numbers."""
    percentile: float
    expression: Test | None
    """In place of `limits`, a condition whose leaves are `["rule", name]`."""
    generate: bool


@dataclass
class Rule:
    """A detection, a filter of other rules, a correlation of other rules, or one that cannot run."""

    id: str
    title: str
    file: str
    name: str = ""
    level: str = "medium"
    author: str = ""
    techniques: list[str] = field(default_factory=list)
    false_positives: str = ""
    source: LogSource = LogSource()
    test: Test | None = None
    is_filter: bool = False
    correlation: Correlation | None = None
    refers_to: list[str] = field(default_factory=list)
    """Ids or names. A filter with none applies to every rule of its source."""
    fault: str | None = None
    builtin: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `orjson.dumps`."""
        source, correlation = stored["source"], stored["correlation"]
        source |= {part: tuple(source[part]) for part in ("channels", "event_ids")}
        stored |= {"source": LogSource(**source), "correlation": correlation and Correlation(**correlation)}
        return cls(**stored)


def leaves(test: Test, negated: bool = True) -> Iterator[Test]:
    """The tests of single fields, with or without those that are `negated`."""
    if test[0] in ("and", "or"):
        for part in test[1]:
            yield from leaves(part, negated)
    elif test[0] != "not":
        yield test
    elif negated:
        yield test[1]


def fields_of(test: Test) -> set[str]:
    """The fields that a test reads. The empty name is the whole record."""
    return {name for leaf in leaves(test) for name in leaf[1 : 3 if leaf[0] == "same" else 2]}
