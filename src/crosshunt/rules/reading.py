"""Host logs, read with rules."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers import hosts
from crosshunt.records.behaviours import Behaviours
from crosshunt.rules.coverage import coverage
from crosshunt.rules.loading import load_rules
from crosshunt.rules.scan import Scan


@dataclass
class RuleRun:
    """What `run_rules` found."""

    behaviours: Behaviours
    """With their `matches`, ready for a ranker."""
    scan: Scan

    def detections(self) -> pl.DataFrame:
        """Every match, as in `detections.csv`."""
        return self.scan.detections().collect()

    def coverage(self) -> pl.DataFrame:
        """Whether each rule ran, as in `rules.csv`."""
        return coverage(self.scan)


def run_rules(
    path: str | Path,
    rules: str | Path | None = None,
    *,
    views: Collection[str] | None = None,
    cache_dir: str | Path | None = None,
    **log_options: Any,
) -> RuleRun:
    """Read host logs with crosshunt's own rules, and with the Sigma `rules` in a file, folder or zip.

    `cache_dir` keeps the compiled rules, and holds the matches while there are too many for memory.
    """
    loaded = load_rules(rules, cache_dir)
    given = [rule for rule in loaded if not rule.builtin]
    faulty = [rule for rule in given if rule.fault]
    if rules is not None and len(faulty) == len(given):
        cause = f" {faulty[0].file}: {faulty[0].fault}." if faulty else ""
        raise UserError(f"{rules}: holds no Sigma rule that can run.{cause}")
    scan = Scan(loaded, None if cache_dir is None else Path(cache_dir))
    behaviours = hosts.read_hosts(path, views, watcher=scan, **log_options)
    notices = list(behaviours.notices)
    if faulty:
        first = f"{faulty[0].file}: {faulty[0].fault.rstrip('.') if faulty[0].fault else ''}"
        notices.append(
            f"{len(faulty):,} of {len(given):,} rules could not be parsed and did not run, such as {first}."
        )
    if given and not any(rule.source in scan.sources_seen for rule in given):
        notices.append("None of the given rules ran, since the files hold no events of their log sources.")
    return RuleRun(replace(behaviours, notices=notices), scan)


def read_hosts(
    path: str | Path, views: Collection[str] | None = None, *, rules: str | Path | None = None, **options: Any
) -> Behaviours:
    """The behaviours in ADAPT's matrices or in host logs, with their `matches`. See `run_rules`."""
    return run_rules(path, rules, views=views, **options).behaviours
