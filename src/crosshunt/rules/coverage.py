"""Which rules ran on a target's logs, and why the others did not."""

import polars as pl

from crosshunt.rules.rule import Test, fields_of
from crosshunt.rules.scan import Scan
from crosshunt.rules.sources import always_logged

RAN, NO_SOURCE, NO_FIELD, UNPARSED = "ran", "log source absent", "field absent", "not parsed"
_COLUMNS = ("rule_id", "title", "level", "author", "log_source", "status", "reason", "file")


def coverage(scan: Scan) -> pl.DataFrame:
    """A row for each rule, with its `status`, the `reason` for that, and how many `matches` it had."""
    outcomes: list[tuple[str, str]] = []
    for at, rule in enumerate(scan.rules):
        if rule.fault:
            outcomes.append((UNPARSED, rule.fault))
        elif rule.test is None:  # a correlation, which comes after the rules that it refers to
            steps = [outcomes[step] for step in scan.steps[at]]
            lacking = sorted(scan.lacking_fields(at))
            if all(status != RAN for status, _ in steps):
                outcomes.append(steps[0])
            else:
                outcomes.append((NO_FIELD, ", ".join(lacking)) if lacking else (RAN, ""))
        elif rule.source not in scan.sources_seen:
            outcomes.append((NO_SOURCE, str(rule.source)))
        else:
            missing = fields_of(rule.test) - scan.fields_seen[rule.source]
            names = ", ".join(sorted(missing))
            own = scan.sources_seen[rule.source]
            unknown = missing & always_logged(rule.source) if own else missing
            can_fire = scan.counts[at] or _can_hold(rule.test, missing, unknown, own)
            outcomes.append((RAN, names and f"without {names}") if can_fire else (NO_FIELD, names))
    rows = [
        (rule.id, rule.title, rule.level, rule.author, str(rule.source), *outcome, rule.file)
        for rule, outcome in zip(scan.rules, outcomes, strict=True)
    ]
    return pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row").with_columns(
        matches=scan.counts, builtin=pl.Series([rule.builtin for rule in scan.rules], dtype=pl.Boolean)
    )


def _can_hold(test: Test, missing: set[str], unknown: set[str], own: bool) -> bool:
    """Of the `missing` fields, the `unknown` ones satisfy no negation either."""
    match test:
        case ["and" | "or" as kind, parts]:
            return (all if kind == "and" else any)(_can_hold(part, missing, unknown, own) for part in parts)
        case ["null", _]:
            return own
        case ["not", [kind, *_]] if kind != "null":
            return unknown.isdisjoint(fields_of(test))
    return missing.isdisjoint(fields_of(test))
