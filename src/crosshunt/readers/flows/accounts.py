"""What became of each row that was read, in words and tables."""

from collections.abc import Iterable, Mapping

import polars as pl

from crosshunt.records.flows import FileAccount

_FATES = {
    "flows": "flows",
    "outside_period": "outside the period",
    "not_flows": "other records",
    "malformed": "malformed",
}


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
    rows += [{**vars(file), "rows": file.rows} for file in files]
    text, counts = ("file", "layout", "capture"), ("rows", *_FATES)
    return pl.DataFrame(
        rows, {**dict.fromkeys(text, pl.String), **dict.fromkeys(counts, pl.Int64), "skipped": pl.String}
    )


def malformed_table(files: Iterable[FileAccount]) -> pl.DataFrame:
    """The `file`, `line` and `cause` of each malformed row that was kept on record."""
    rows = [(file.file, line, cause) for file in files for line, cause in file.problems]
    return pl.DataFrame(rows, {"file": pl.String, "line": pl.Int64, "cause": pl.String}, orient="row")
