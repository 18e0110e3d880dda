"""The file that keeps a hunter's verdicts from day to day, a row a behaviour. The user may edit it."""

from pathlib import Path

import polars as pl
from filelock import FileLock

from crosshunt.readers.labels import open_labels, read_labels
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import as_attacks, attach
from crosshunt.records.spreadsheet import write_csv


def recall(path: Path, target: Behaviours) -> pl.DataFrame:
    """The verdicts kept at `path`. A later row overrules an earlier one."""
    kept = attach(read_labels(path), target) if path.exists() and path.stat().st_size else as_attacks()
    return kept.drop_nulls("behaviour_id").unique("behaviour_id", keep="last", maintain_order=True)


def remember(path: Path, verdicts: pl.DataFrame, target: Behaviours) -> None:
    """Add the verdicts that are new or changed. The user's other rows and columns stay."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        new = verdicts.join(
            recall(path, target), on=["behaviour_id", "attack"], how="anti", maintain_order="left"
        )
        if new.is_empty():
            return
        rows = new.join(
            target.behaviour_ids.to_frame().with_row_index(),
            on="behaviour_id",
            how="left",
            maintain_order="left",
        )
        table = new.select(
            "process_id",
            verdict=pl.when("attack").then(pl.lit("attack")).otherwise(pl.lit("benign")),
            behaviour_id="behaviour_id",
            description=pl.Series(
                [None if row is None else target.summary(row) for row in rows["index"]], dtype=pl.String
            ),
        )
        if path.exists() and path.stat().st_size:
            table = _merged(_as_written(path), table)
        unfinished = path.with_name(f".{path.name}.unfinished")
        write_csv(table, unfinished)
        unfinished.replace(path)


def _as_written(path: Path) -> pl.DataFrame:
    table = open_labels(path)
    rows = [cells for _, cells in table.rows()]
    header = [name.lower() for name in table.header]
    header += [""] * (max(map(len, rows), default=0) - len(header))
    names = [
        name if name and header.index(name) == at else f"column {at + 1}" for at, name in enumerate(header)
    ]
    cells = [[cell or None for cell in row] + [None] * (len(names) - len(row)) for row in rows]
    frame = pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")
    spellings = {"uuid": "process_id", "label": "verdict"}
    return frame.rename({old: new for old, new in spellings.items() if old in names and new not in names})


def _merged(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A changed verdict takes the place of the old one, and keeps the user's notes on it."""
    both = pl.concat([old, new], how="diagonal").with_row_index(" row")
    key = pl.coalesce(
        pl.col("behaviour_id").str.strip_chars().str.to_lowercase(), pl.col(" row").cast(pl.String)
    )
    merged = both.group_by(key.alias(" key"), maintain_order=True).agg(pl.all().drop_nulls().last())
    return merged.drop(" key", " row")
