"""One run of rules over host logs, which sees each batch of events as they are read."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crosshunt.records.behaviours import MATCHES
from crosshunt.records.host_events import RECORD_BITS, SCHEMA
from crosshunt.rules.correlations import correlate
from crosshunt.rules.loading import positions
from crosshunt.rules.matching import Matcher, needles_of
from crosshunt.rules.rule import LogSource, Rule, fields_of
from crosshunt.rules.sources import Batch, SourceEvents, can_occur, native_names
from crosshunt.rules.spill import Spill

_HIT: dict[str, Any] = {name: SCHEMA[name] for name in ("time", "host", "place")}
_HIT |= {"key": pl.UInt64, "rule": pl.UInt32}
_TALLY: dict[str, Any] = {"key": pl.UInt64, "rule": pl.UInt32, "fields": pl.String, "count": pl.UInt32}
_PARENT = {"ParentImage", "ParentCommandLine"}
_TALLIES_BEFORE_MERGING = 50_000
_FEW_OF_A_KIND, _MOST_WAITING = 1000, 20_000
_MOST_SORTED = 1_000_000  # matches. Sorting holds them all in memory.


class Scan:
    """The `Watcher` of one reading. Afterwards it has the `detections`, and `coverage` reads what it saw."""

    def __init__(self, rules: list[Rule], workspace: Path | None = None) -> None:
        self.rules = rules
        self.sources_seen: dict[LogSource, bool] = {}
        """Those that had events, and whether any were their own and not translated."""
        self.fields_seen: dict[LogSource, set[str]] = defaultdict(set)
        self.counts = np.zeros(len(rules), np.int64)
        """Of each rule's matches."""
        self.skipped = pl.DataFrame(schema={"skipped": pl.Int64})
        """The events that were neither read nor matched, counted by channel and id."""

        named = positions(rules)
        self.steps = {
            at: [named[name.lower()] for name in rule.refers_to]
            for at, rule in enumerate(rules)
            if rule.correlation
        }
        """For each correlation, the rules that it refers to."""
        self._wanted = self._correlated_fields()
        generated = {
            step for at, steps in self.steps.items() for step in steps if _generates(rules[at], rules[step])
        }
        self._silent = [at for at in self._wanted if at not in generated]

        self._members: dict[LogSource, list[int]] = defaultdict(list)
        self._fields: dict[LogSource, set[str]] = defaultdict(set)
        for at, rule in enumerate(rules):
            if rule.test and can_occur(rule.source):
                self._members[rule.source].append(at)
                self._fields[rule.source] |= fields_of(rule.test) | self._wanted.get(at, set())
        self.native = {
            name
            for source, fields in self._fields.items()
            for field in fields
            for name in native_names(source, field)
        }
        self._needles: dict[tuple[str, str], dict[str, pl.Series]] = {}
        self._hosts: dict[str, set[str]] = defaultdict(set)
        self._waiting: list[pl.DataFrame] = []
        self._hits = Spill(_HIT, workspace)
        self._correlated = {
            at: Spill(
                _HIT | {"reported": pl.Boolean} | {_column(field): pl.String for field in fields}, workspace
            )
            for at, fields in self._wanted.items()
        }
        self._tallies = [pl.DataFrame(schema=_TALLY)]
        self._owners = pl.DataFrame(schema={"key": pl.UInt64, "process_id": pl.String})
        self._files: dict[int, str] = {}

    def see(self, events: pl.DataFrame) -> np.ndarray:
        """(events,) whether each matched a rule. They have the `key` of their process."""
        hits, wanted = self._search(events, self._members)
        # A script that was joined from its parts adds only the rules that no part matched.
        joined = pl.col("is_joined").fill_null(False)
        hits = hits.with_columns(fresh=~joined | joined.all().over("script", "rule"))
        for rule, values in wanted.items():
            self._correlated[rule].add(
                hits.filter(rule=rule).with_columns(values, reported=True).filter("fresh")
            )
        self._keep(hits.filter("fresh"))
        return np.bincount(hits["row"].to_numpy(), minlength=len(events)) > 0

    def see_in_time(self, events: pl.DataFrame) -> None:
        """`see`, with no answer. A source's rules cost time however few its events, so rare kinds wait."""
        rare = events.select(pl.len().over("channel", "event_id", "event") < _FEW_OF_A_KIND).to_series()
        if rare.any():
            # Polars' strings point into the buffer of their whole batch. Appending nothing copies them out.
            self._waiting.append(events.filter(rare).with_columns(pl.col(pl.String) + ""))
            events = events.filter(~rare)
        if len(events):
            self.see(events)
        if sum(map(len, self._waiting)) > _MOST_WAITING:
            self._see_waiting()

    def _see_waiting(self) -> None:
        if waiting := self._waiting:
            self._waiting = []
            self.see(pl.concat(waiting, how="diagonal", rechunk=True))

    def see_parents(self, starts: pl.DataFrame, owners: pl.DataFrame) -> None:
        """Try starts again, with what their parents' own records say. `owners` renames older keys."""
        self._see_waiting()
        members = {
            source: [at for at in own if not _PARENT.isdisjoint(fields_of(self.rules[at].test or []))]
            for source, own in self._members.items()
            if source.category == "process_creation" and len(starts)
        }
        hits, _ = self._search(starts, members)
        known = pl.concat(self._tallies).with_columns(pl.col("key").replace(owners["key"], owners["owner"]))
        self._keep(hits.join(known, on=["key", "rule"], how="anti"))

    def conclude(self) -> pl.Series:
        """Run the correlations. Gives the keys that have a match."""
        self._see_waiting()
        for at, steps in self.steps.items():
            rule = self.rules[at]
            assert rule.correlation
            hits = pl.concat(
                [self._for_correlation(at, number, step) for number, step in enumerate(steps)], how="diagonal"
            )
            if len(found := correlate(rule.correlation, rule.refers_to, hits)):
                measured = f"{rule.correlation.kind.replace('_', ' ').capitalize()}: "
                measure = pl.col("measure").round(3).cast(pl.String).str.strip_suffix(".0")
                text = pl.col("shown") + measured + measure + f" within {rule.correlation.seconds:,} s"
                found = found.with_columns(rule=pl.lit(at, pl.UInt32), fields=text)
                if at in self._correlated:
                    self._correlated[at].add(found)
                self._keep(found.filter("reported"))
        self._tallies = [_merged(pl.concat(self._tallies))]
        return self._tallies[0]["key"]

    def finish(self, owners: pl.DataFrame, files: Mapping[int, str], skipped: pl.DataFrame) -> pl.DataFrame:
        """`Behaviours.matches`. `owners` has the `process` and the `process_id` of each `key`."""
        self.skipped, self._files = skipped, dict(files)
        self._owners = owners.join(self._tallies[0], on="key", how="semi").select("key", "process_id")
        tallies = self._tallies[0].join(owners, on="key", maintain_order="left")
        tallies = _merged(tallies, "process").sort("process", "rule")
        return (
            tallies.join(self._described(), on="rule", maintain_order="left")
            .select(*MATCHES)
            .cast(pl.Schema(MATCHES))
        )

    def detections(self) -> pl.LazyFrame:
        """Every match, in the order of time unless they are very many."""
        place, hits = pl.col("place"), self._hits.rows()
        if self.counts.sum() <= _MOST_SORTED:
            hits = hits.sort("time", "place", "rule", nulls_last=True)
        rules = self._described().with_columns(pl.col("techniques").list.join(" "))
        return (
            hits.join(rules.lazy(), on="rule", how="left", maintain_order="left")
            .join(self._owners.lazy(), on="key", how="left", maintain_order="left")
            .select(
                *("time", "host", "rule_id", "title", "level", "techniques", "process_id"),
                file=(place // (1 << RECORD_BITS)).replace_strict(
                    self._files, default=None, return_dtype=pl.String
                ),
                record=place % (1 << RECORD_BITS),
            )
        )

    def lacking_fields(self, at: int) -> set[str]:
        """What a correlation groups by or counts, and the logs of its rules lack."""
        correlation = self.rules[at].correlation
        assert correlation
        return {
            field
            for number, step in enumerate(self.steps[at])
            if (source := self.rules[step].source) in self.sources_seen
            for name in (*correlation.group_by, *correlation.counted)
            if (field := self._own_name(at, number, name)) not in self.fields_seen[source]
        }

    def _search(
        self, events: pl.DataFrame, members: Mapping[LogSource, list[int]]
    ) -> tuple[pl.DataFrame, dict[int, list[pl.Series]]]:
        """A row for each match, and for each rule that correlations refer to, the fields that they need."""
        batch, wanted, matchers = Batch(events, self._hosts), {}, dict[Hashable, Matcher]()
        rules, rows, texts = list[int](), [np.zeros(0, np.uint32)], list[str]()
        for source, own in members.items():
            if not own or not (found := batch.of(source)):
                continue
            # Rules for Windows and for any product often see the same rows, and then share the work.
            matcher = matchers.setdefault(found.reading, Matcher(found, self._needles_of(source)))
            self._note_fields(found, matcher)
            for at in own:
                test = self.rules[at].test or []
                if matching := matcher.holds(test, matcher.all):
                    places = matcher.positions(matching)
                    rules += [at] * len(places)
                    rows.append(found.rows[places])
                    texts += [""] * len(places) if at in self._silent else matcher.evidence(test, matching)
                    if at in self._wanted:
                        wanted[at] = [
                            matcher.column(name).values[places].alias(_column(name))
                            for name in self._wanted[at]
                        ]
        hits = events.select("time", "host", "place", "key", "script", "is_joined").with_row_index("row")
        return hits[np.concatenate(rows)].with_columns(
            rule=pl.Series(rules, dtype=pl.UInt32), fields=pl.Series(texts, dtype=pl.String)
        ), wanted

    def _needles_of(self, source: LogSource) -> dict[str, pl.Series]:
        """Those of its rules, and of the same source in other products."""
        if (kind := (source.category, source.service)) not in self._needles:
            alike = (own for other, own in self._members.items() if (other.category, other.service) == kind)
            self._needles[kind] = needles_of([self.rules[at].test or [] for own in alike for at in own])
        return self._needles[kind]

    def _note_fields(self, events: SourceEvents, matcher: Matcher) -> None:
        source, seen = events.source, self.fields_seen[events.source]
        self.sources_seen[source] = self.sources_seen.get(source) or events.own > 0
        seen |= {
            name
            for name in self._fields[source] - seen
            if events.may_have(name) and matcher.column(name).present
        }

    def _keep(self, hits: pl.DataFrame) -> None:
        self.counts += np.bincount(hits["rule"].to_numpy(), minlength=len(self.rules))
        hits = hits.filter(~pl.col("rule").is_in(self._silent)).sort("place", "rule")
        self._hits.add(hits)
        self._tallies.append(
            _merged(hits.with_columns(count=pl.lit(1, pl.UInt32))).with_columns(pl.col("fields") + "")
        )
        if sum(map(len, self._tallies[1:])) > max(_TALLIES_BEFORE_MERGING, len(self._tallies[0])):
            self._tallies = [_merged(pl.concat(self._tallies))]

    def _own_name(self, at: int, number: int, name: str) -> str:
        """The field that a correlation means by `name`, in the `number`th rule that it refers to."""
        correlation, step = self.rules[at].correlation, self.rules[self.steps[at][number]]
        aliases = correlation.aliases.get(name, {}) if correlation else {}
        return aliases.get(step.name) or aliases.get(step.id) or name

    def _correlated_fields(self) -> dict[int, set[str]]:
        """For each rule that is referred to, the fields that its matches must keep."""
        wanted: dict[int, set[str]] = {}
        for at, steps in reversed(self.steps.items()):
            correlation = self.rules[at].correlation
            assert correlation
            names = {*correlation.group_by, *correlation.counted, *wanted.get(at, ())}
            for number, step in enumerate(steps):
                wanted.setdefault(step, set()).update(self._own_name(at, number, name) for name in names)
        return wanted

    def _for_correlation(self, at: int, number: int, step: int) -> pl.DataFrame:
        correlation = self.rules[at].correlation
        assert correlation

        def field(name: str) -> pl.Expr:
            return pl.col(_column(self._own_name(at, number, name)))

        def joined(names: list[str]) -> pl.Expr:
            return (
                pl.concat_str(map(field, names), separator="\n").str.to_lowercase() if names else pl.lit("")
            )

        shown = [f"{name}: " + field(name).str.head(200) + "\n" for name in correlation.group_by]
        # A burst counts once, but another event may follow any moment of it.
        rows = (
            self._correlated[step].rows().filter(pl.col("reported") | correlation.kind.startswith("temporal"))
        )
        return rows.select(
            *_HIT,
            *(field(name).alias(_column(name)) for name in self._wanted.get(at, ())),
            step=pl.lit(number),
            group=joined(correlation.group_by),
            value=joined(correlation.counted),
            shown=pl.concat_str(shown or [pl.lit("")]),
        ).collect()

    def _described(self) -> pl.DataFrame:
        """The rules that matched."""
        schema = {"rule": pl.UInt32} | {
            name: kind for name, kind in MATCHES.items() if name not in ("process", *_TALLY)
        }
        rules = [(at, self.rules[at]) for at in np.flatnonzero(self.counts).tolist()]
        return pl.DataFrame(
            [vars(rule) | {"rule": at, "rule_id": rule.id} for at, rule in rules], schema=schema
        )


def _generates(correlation: Rule, step: Rule) -> bool:
    """Whether a rule that is referred to still reports its own matches. A user's silences none of ours."""
    return (
        bool(correlation.correlation and correlation.correlation.generate)
        or step.builtin != correlation.builtin
    )


def _column(field: str) -> str:
    return f"field {field}"


def _merged(tallies: pl.DataFrame, owner: str = "key") -> pl.DataFrame:
    return tallies.group_by(owner, "rule", maintain_order=True).agg(
        pl.col("fields").first(), pl.col("count").sum()
    )
