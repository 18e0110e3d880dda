"""The report's section on rules: which ran, what they matched, and which events nothing read."""

import polars as pl

from crosshunt.reports.frame import Block, Section, Table
from crosshunt.rules.coverage import NO_FIELD, NO_SOURCE, RAN, UNPARSED
from crosshunt.rules.rule import LEVELS

ROWS_SHOWN = 15


def rules_sections(coverage: pl.DataFrame, skipped: pl.DataFrame) -> list[Section]:
    """None for a target that has no events, such as ADAPT's matrices, unless rules were given for it."""
    own, given = coverage.filter("builtin"), coverage.filter(~pl.col("builtin"))
    if given.is_empty() and skipped.is_empty() and RAN not in own["status"]:
        return []
    blocks: list[Block] = [_counted(own, "crosshunt's own")]
    if len(given):
        blocks.insert(0, _counted(given, "the given"))
    else:
        blocks.append("No Sigma rules were given. Name a file, a folder or a zip of them with rules=.")
    blocks.append("detections.csv lists every match, and rules.csv says of each rule whether it ran.")

    matched = coverage.filter(pl.col("matches") > 0, pl.col("level") != LEVELS[0])
    matched = matched.sort(
        pl.col("level").cast(pl.Enum(LEVELS)), "matches", "title", descending=[True, False, False]
    )
    told = given if len(given) else own
    absent = told.filter(pl.col("status").is_in([NO_SOURCE, NO_FIELD]))
    lacks = pl.when(status=NO_SOURCE).then(pl.lit("these events")).otherwise(pl.col("fields"))
    absent = absent.group_by("log_source", "status").agg(
        rules=pl.len(),
        fields=pl.col("reason").str.split(", ").explode().unique().sort().head(8).str.join(", "),
    )
    absent = absent.sort("rules", "log_source", descending=[True, False])
    tables = {
        "Rules that matched, highest level first": matched.select("title", "level", "author", "matches"),
        "What the logs lack": absent.select("log_source", lacks.alias("lacks"), "rules"),
        "Rules that could not be parsed": given.filter(status=UNPARSED).select("file", "reason"),
    }
    if len(skipped):
        kinds = skipped.group_by("channel", "event_id").agg(hosts=pl.len(), events=pl.col("skipped").sum())
        tables["Windows events that were skipped: they are not read without a rule, and matched none"] = (
            kinds.select("channel", pl.col("event_id").cast(pl.String), "hosts", "events").sort(
                "events", "channel", "event_id", descending=[True, False, False]
            )
        )
    blocks += [Table(frame, caption, ROWS_SHOWN) for caption, frame in tables.items() if len(frame)]
    return [Section("Rules and coverage", blocks)]


def _counted(rules: pl.DataFrame, whose: str) -> str:
    ran, no_source, no_field, unparsed = (
        int((rules["status"] == status).sum()) for status in (RAN, NO_SOURCE, NO_FIELD, UNPARSED)
    )
    return (
        f"Of {whose} {len(rules):,} rules, {ran:,} ran and {int((rules['matches'] > 0).sum()):,} matched. "
        f"The logs lack the log source of {no_source:,} and a field of {no_field:,}."
    ) + f" {unparsed:,} could not be parsed." * (not rules["builtin"].any())
