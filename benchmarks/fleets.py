"""Process starts of many hosts, made from the two real backgrounds."""

import gzip
from string import ascii_lowercase

import numpy as np
import polars as pl
from polars import col

from benchmarks.harness import DATA

HOST_PROCESSES = 2500
OWN_SHARE = 1 / 3


def write_fleet(path, processes, seed=0):
    """Each host runs a stretch of a background, and a third of its distinct commands are its own."""
    random = np.random.default_rng(seed)
    backgrounds = [
        pl.read_csv(gzip.decompress(file.read_bytes()), infer_schema=False)
        for file in sorted((DATA / "hunts/backgrounds").glob("*.csv.gz"))
    ]
    with path.open("wb") as file:
        for number, done in enumerate(range(0, processes, HOST_PROCESSES)):
            background = backgrounds[number % len(backgrounds)]
            start = random.integers(len(background) - HOST_PROCESSES)
            rows = background.slice(start, min(HOST_PROCESSES, processes - done))
            _as_host(rows, number, random).write_csv(file, include_header=not number)
    return path


def _as_host(rows, number, random):
    commands = rows["command_line"].drop_nulls().unique(maintain_order=True)
    own = commands.filter(random.random(len(commands)) < OWN_SHARE)
    # Letters past f, since a ranker may well mask digits and hex.
    letters = np.array(list(ascii_lowercase[6:]))
    words = pl.Series(["".join(word) for word in random.choice(letters, (len(own), 8))], dtype=pl.String)
    return rows.with_columns(
        col("command_line", "parent_command_line").replace(own, own + " /" + words),
        col("process_id", "parent_id").str.slice(0, 28) + f"{number:08x}",
        host=pl.format(f"{{}}-{number}", "host"),
    )
