"""What became of each row that was read, in words and tables."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from crosshunt.errors import NothingLogged, UserError
from crosshunt.readers.layouts.matching import Match, log_layouts
from crosshunt.readers.text.columns import first_few
from crosshunt.records.flows import FileAccount

logger = logging.getLogger(__name__)
PROBLEMS_LOGGED = 10  # of a file. It may have this many malformed rows, however few its flows.
LINES_LOGGED = 100
_FATES = {
    "flows": "flows",
    "outside_period": "outside the period",
    "not_flows": "other records",
    "malformed": "malformed",
}
# Without these, flows can still be ranked, but badly. Any one field of a group will do.
_WANTED = [("dst_port",), ("protocol",), ("bytes_out", "bytes_in", "bytes", "payload_out", "action")]


def add(account: FileAccount, counts: Sequence[int]) -> None:
    """Count more flows, flows outside the period, other records and malformed rows."""
    for fate, count in zip(_FATES, counts, strict=True):
        setattr(account, fate, getattr(account, fate) + count)


def gaps(account: FileAccount, one_time: bool) -> list[str]:
    """Notices of what a file lacks."""
    lacking = [group[0] for group in _WANTED if account.fields.keys().isdisjoint(group)]
    notices = [
        f"Found no column for {name}. If there is one, set column_map.{name}=NAME." for name in lacking
    ]
    if one_time and account.flows > PROBLEMS_LOGGED:
        notices.append("All flows have the same time, so beacons cannot be found. See column_map.time.")
    if _is_mostly_malformed(account):
        notices.append("Most rows are malformed.")
    return notices


def check(
    path: str | Path,
    files: Mapping[str, FileAccount],
    matches: Mapping[str, Match],
    damage: Mapping[str, UserError],
) -> None:
    """Refuse logs of which no file is sound and has flows."""
    if any(one.flows and name not in damage and not _is_mostly_malformed(one) for name, one in files.items()):
        return
    for error in damage.values():
        raise error
    for name, account in files.items():
        if _is_mostly_malformed(account):
            raise UserError(
                f"{_places(account, matches[name])[0]}. {account.malformed:,} of the file's {account.rows:,} "
                f"rows are malformed. It was read as {account.layout}; if that is wrong, name the columns "
                f"with column_map. {matches[name].layout.advice}".rstrip()
            )
    if any(account.outside_period for account in files.values()):
        raise NothingLogged(f"{path}: no flows from since to until. {summary(files.values())}")
    places = [place for name, account in files.items() for place in _places(account, matches[name])]
    cause, advice = next(iter(places), f"{path}: no flows"), next(iter(matches.values())).layout.advice
    raise (UserError if places else NothingLogged)(f"{cause}. {summary(files.values())} {advice}".rstrip())


def tell(
    path: str | Path,
    files: Mapping[str, FileAccount],
    matches: Mapping[str, Match],
    skipped: Mapping[str, str],
    label: str | None,
) -> None:
    """Log each file's layout and fields, and all that was left out."""
    log_layouts(matches.items())
    left_out = [f"{name}: {cause}" for name, cause in skipped.items()]
    left_out += [place for name, account in files.items() for place in _places(account, matches[name])]
    for warning in [*notices(files.values()), *(f"Skipped {what}" for what in left_out[:LINES_LOGGED])]:
        logger.warning("%s", warning)
    if label and not any("label" in match.mapped for match in matches.values()):
        logger.warning("%s: no column is called '%s' (column_map.label).", path, label)
    logger.info("%s: %s", path, summary(files.values()))


def notices(files: Iterable[FileAccount]) -> list[str]:
    """Each notice once, after the files that it is about."""
    about: dict[str, list[str]] = {}
    for file in files:
        for notice in file.notices:
            about.setdefault(notice, []).append(file.file)
    return [f"{first_few(names)}: {notice}" for notice, names in about.items()]


def summary(files: Iterable[FileAccount]) -> str:
    """A sentence in which the rows add up."""
    accounts = list(files)
    counts = {words: sum(getattr(file, fate) for file in accounts) for fate, words in _FATES.items()}
    parts = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count or words == "flows")
    rows = sum(counts.values())
    return f"{rows:,} row{'s' * (rows != 1)} read: {parts}."


def files_table(files: Iterable[FileAccount], skipped: Mapping[str, str]) -> pl.DataFrame:
    """A row for each file, those that were skipped first."""
    rows: list[dict[str, object]] = [{"file": file, "skipped": cause} for file, cause in skipped.items()]
    for file in files:
        said = {"fields": " ".join(file.fields), "notices": " ".join(file.notices) or None}
        rows.append({**vars(file), "rows": file.rows, **said})
    schema = dict.fromkeys(("file", "layout", "capture"), pl.String) | dict.fromkeys(
        ("rows", *_FATES), pl.Int64
    )
    return pl.DataFrame(rows, schema | dict.fromkeys(("skipped", "fields", "notices"), pl.String))


def malformed_table(files: Iterable[FileAccount]) -> pl.DataFrame:
    """The `file`, `line` and `cause` of each malformed row that was kept on record."""
    rows = [(file.file, line, cause) for file in files for line, cause in file.problems]
    return pl.DataFrame(rows, {"file": pl.String, "line": pl.Int64, "cause": pl.String}, orient="row")


def _is_mostly_malformed(account: FileAccount) -> bool:
    return account.malformed > max(account.flows + account.outside_period, PROBLEMS_LOGGED)


def _places(account: FileAccount, match: Match) -> list[str]:
    start = f"{match.records.file}, {match.records.counts_in}"
    return [f"{start} {line}: {cause}" for line, cause in account.problems[:PROBLEMS_LOGGED]]
