"""A behaviour as phrases: its command, each of its notable acts, and its connections.

A phrase has a `head`, a `text`, and the program that it came from, its `origin`. A command's head is its
program and its origin is the parent. An act's head is its kind and its origin is the process's own program.
So what is learnt of a word in commands also holds where a script or a service has that word.
"""

import re

import numpy as np
import polars as pl

from crosshunt.readers.hostlogs.names import LONGEST_TEXT, decoded_text, split_commands, steady_text
from crosshunt.records.behaviours import Behaviours

FIELDS = ("head", "text", "origin", "integrity")
CONNECTS = "CONNECT"
_CUT_SHORT = "<more:|<encoded:"
_INTEGRITY = pl.Enum(["low", "medium", "high", "system"])


def phrases_of(target: Behaviours) -> pl.DataFrame:
    """`behaviour`, `is_act` and the `FIELDS`, for the behaviours that are of Windows. Matrices have none."""
    if not target.is_from_logs:
        return pl.DataFrame(
            schema={"behaviour": pl.UInt32, "is_act": pl.Boolean} | dict.fromkeys(FIELDS, pl.String)
        )
    own = _programs(target, "exec").join(
        _programs(target, "parent").select("behaviour", parent="program"), on="behaviour", how="left"
    )
    commands = own.select("behaviour", head="program", text=_whole_commands(target, own), origin="parent")
    acts = pl.concat([_acts(target), _connections(target)]).join(
        own.select("behaviour", origin="program"), on="behaviour", how="left"
    )
    phrases = pl.concat([commands.with_columns(is_act=False), acts.with_columns(is_act=True)])
    windows = pl.Series(_is_of_windows(target, own, phrases))
    phrases = phrases.filter(windows.gather(phrases["behaviour"])).sort("behaviour", "is_act", "head", "text")
    integrity = _highest_integrity(target).gather(phrases["behaviour"])
    return phrases.select(
        "behaviour", "is_act", *FIELDS[:3], integrity=pl.when(~pl.col("is_act")).then(integrity)
    )


def _cells(target: Behaviours, view: str) -> pl.DataFrame:
    """`behaviour` and `name`, for each attribute that it has in the view."""
    columns = target.columns_of(view)
    cells = target.matrix[:, columns].tocoo()
    names = target.attributes["name"].gather(columns[cells.col])
    return pl.DataFrame({"behaviour": cells.row.astype(np.uint32), "name": names})


def _programs(target: Behaviours, view: str) -> pl.DataFrame:
    """`behaviour`, `program` and `arguments`. A program's name sorts before that name with arguments."""
    ends = _cells(target, view).group_by("behaviour").agg(program=pl.min("name"), whole=pl.max("name"))
    return ends.select("behaviour", "program", arguments=pl.col("whole").str.strip_prefix(pl.col("program")))


def _whole_commands(target: Behaviours, own: pl.DataFrame) -> pl.Series:
    """The arguments, taken from a process where the name has only a hash of their end or of their script."""
    cut = own["arguments"].str.contains(_CUT_SHORT).arg_true()
    examples = target.processes[target.first_processes[own["behaviour"].gather(cut).to_numpy()]]
    whole = list(map(_with_script, split_commands(examples)["arguments"]))
    return own["arguments"].clone().scatter(cut, pl.Series(whole, dtype=pl.String))


def _acts(target: Behaviours) -> pl.DataFrame:
    acts = target.acts.filter(pl.col("process").is_in(pl.Series(target.first_processes).implode()))
    acts = acts.with_columns(behaviour=target.processes["behaviour"].gather(acts["process"]))
    acts = _cells(target, "act").join(acts, on=["behaviour", "name"], how="left")
    cut = acts.select(pl.col("name").str.contains(_CUT_SHORT) & pl.col("detail").is_not_null()).to_series()
    whole = pl.Series([_with_script(text) for text in acts["detail"].filter(cut)], dtype=pl.String)
    text = acts["name"].str.replace(r"^\S+", "").scatter(cut.arg_true(), whole)
    return acts.select("behaviour", head=pl.col("name").str.extract(r"^(\S+)"), text=text)


def _connections(target: Behaviours) -> pl.DataFrame:
    """The ports that it called. Addresses and names belong to one network, and would not carry over."""
    callers = _cells(target, "event").filter(name="EVENT_CONNECT")
    ports = _cells(target, "netflow").filter(pl.col("name").str.contains(r"^\d+$"))
    ports = ports.join(callers, on="behaviour", how="semi")
    return ports.select("behaviour", head=pl.lit(CONNECTS), text=pl.format("port{}", "name"))


def _with_script(text: str) -> str:
    steady = re.sub(r"<encoded:\w+>", "encoded", steady_text(text[: 4 * LONGEST_TEXT]))
    return f"{steady[:LONGEST_TEXT]} {steady_text((decoded_text(text) or '')[:LONGEST_TEXT])}"


def _is_of_windows(target: Behaviours, own: pl.DataFrame, phrases: pl.DataFrame) -> np.ndarray:
    """(behaviours,) whether the program is one of Windows, or else an act of Windows stands without one."""
    windows = np.zeros(len(target), bool)
    alone = phrases.filter("is_act", pl.col("origin").is_null(), pl.col("head") != CONNECTS)
    windows[alone.filter(~pl.col("text").str.starts_with(" /"))["behaviour"].to_numpy()] = True
    named = pl.col("program").str.contains(r"\\|\.exe$") & ~pl.col("program").str.starts_with("/")
    windows[own.filter(named)["behaviour"].to_numpy()] = True
    # A bare name, such as the kernel's `System`, goes with the other programs of its host.
    bare = own.filter(~named, ~pl.col("program").str.contains("/"))["behaviour"].to_numpy()
    hosts = target.processes["host"].gather(target.first_processes)
    windows[bare] = hosts.gather(bare).is_in(hosts.filter(windows).unique().implode()).fill_null(False)
    return windows


def _highest_integrity(target: Behaviours) -> pl.Series:
    levels = np.zeros(len(target), np.int64)
    if "integrity" in target.processes.columns:
        own = target.processes["integrity"].cast(_INTEGRITY, strict=False).to_physical().cast(pl.Int64) + 1
        np.maximum.at(levels, target.row_of, own.fill_null(0).to_numpy())
    return pl.Series([None, *_INTEGRITY.categories]).gather(levels)
