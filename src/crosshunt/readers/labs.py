"""The labs that a prior learns from: each file or subfolder of a folder is one."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from crosshunt.errors import UserError
from crosshunt.readers.labels import is_label_file, open_labels
from crosshunt.readers.text.files import File, open_files, plain_name
from crosshunt.readers.text.words import is_attack
from crosshunt.records.behaviours import Behaviours, Lab

UNSURE = "unsure"


def read_labs(path: Path, read: Callable[[Path], Behaviours], *, labelled: bool = True) -> list[Lab]:
    """A lab's labels are in any of its tables with `process_id` and `label` or `verdict`, a log's included.

    A label file beside the labs serves them all. In `labelled` labs, what no label names is benign.
    """
    members = [path] if path.is_file() else sorted(p for p in path.iterdir() if not p.name.startswith("."))
    common = [member for member in members if member.is_file() and is_label_file(member)]
    labs = []
    for member in (member for member in members if member not in common):
        behaviours = read(member)
        labels = pl.concat([*map(_labels, common), *map(_labels, open_files(member))])
        attack, unsure = (
            behaviours.is_among(labels.filter(wanted)["process_id"])
            for wanted in (pl.col("attack"), pl.col("attack").is_null())
        )
        name = member.name if member.is_dir() else plain_name(member).partition(".")[0]
        labs.append(Lab(name, behaviours, attack, ~attack & ~unsure & labelled, labelled))
    if not labs:
        raise UserError(f"{path}: holds no logs. Give a folder with a file or a subfolder for each lab.")
    return labs


def _labels(file: File | Path) -> pl.DataFrame:
    """`process_id` and `attack`, which is null where the label says `unsure`."""
    rows = []
    if plain_name(file).endswith((".csv", ".tsv")):
        table = open_labels(file)
        who, what = table.find("process_id", "uuid"), table.find("verdict", "label")
        if who is not None and what is not None:
            words = (
                (cells[who], cells[what].strip()) for _, cells in table.rows() if len(cells) > max(who, what)
            )
            rows = [
                (name, None if word.lower() == UNSURE else is_attack(word)) for name, word in words if word
            ]
    return pl.DataFrame(rows, schema={"process_id": pl.String, "attack": pl.Boolean}, orient="row")
