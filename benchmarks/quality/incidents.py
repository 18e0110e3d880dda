"""How well `hunt` joins findings and remembers them, on real captures and recordings.

`python -m benchmarks.quality.incidents [EXPERIMENT...]` runs it.
"""

import contextlib
import io
import logging
import re
import sys
import tempfile
from datetime import UTC, date, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import orjson
import polars as pl
from polars import col

from benchmarks.harness import DATA
from benchmarks.quality import hunts
from benchmarks.quality.flows import table
from crosshunt import TransferRanker, read_hosts
from crosshunt.commands import commands
from crosshunt.incidents.joining import join_findings
from crosshunt.incidents.memory import Memory
from crosshunt.records.behaviours import id_key

TRICKBOT, TRICKBOT_DAYS = DATA / "captures/trickbot-week", [date(2018, 11, day) for day in range(2, 10)]
RECORDINGS = DATA / "hostlogs/otrf"
REMOTE = "psexec|smbexec|wmi"
PLANTED = 60  # recordings for each background
NONE = pl.lit(None, pl.String)


def hunt(data_dir, *arguments):
    """Run the command, and return `incidents.csv` and the rows of `timeline.jsonl`."""
    with contextlib.redirect_stdout(io.StringIO()):
        commands(["hunt", *map(str, arguments), "--data-dir", str(data_dir)], standalone_mode=False)
    incidents, timeline = (
        max(Path(data_dir).glob(f"08_reporting/hunt/{name}/*/{name}"))
        for name in ("incidents.csv", "timeline.jsonl")
    )
    return pl.read_csv(incidents), [orjson.loads(line) for line in timeline.read_bytes().splitlines()]


def captures():
    rows = []
    for capture in pl.read_csv(DATA / "captures/truth.csv").iter_rows(named=True):
        home = ["--home-networks", capture["home_networks"]] if capture["home_networks"] else []
        with tempfile.TemporaryDirectory() as folder:
            incidents, steps = hunt(folder, DATA / "captures" / capture["capture"], *home)
        hosts = (capture["host"] or "").split("+")
        ranks = {step["incident_rank"] for step in steps if step.get("hostname") in hosts}
        alerts = sum("finding_id" in step for step in steps)
        rows.append((capture["capture"], alerts, len(incidents), " ".join(map(str, sorted(ranks))) or "-"))
    table("Captures", ["Capture", "Alerts", "Incidents", "Ranks of the infected hosts' incidents"], rows)


def daily():
    """All is one infection, so any incident after the first that is called new is wrongly so."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for day in [*TRICKBOT_DAYS, TRICKBOT_DAYS[-1]]:
            found = hunt(folder, TRICKBOT, "--since", day, "--until", day + timedelta(days=1))[0]
            rows.append((day, len(found), " ".join(found["status"]), " ".join(found["incident_id"])))
    table("TrickBot, a day at a time, and the last day again", ["Day", "Incidents", "Status", "Id"], rows)


def both_logs():
    logs = DATA / "captures/otrf-lsass-06", RECORDINGS / "metasploit_outflank-dumpert_lsass_memory_dump.zip"
    parts = {"payload": "started winx64_payload.exe", "dump": "wrote the memory dump", "upload": "sent 26 MB"}
    rows = []
    for home in (["--home-networks", "192.168.56.0/24"], []):
        with tempfile.TemporaryDirectory() as folder:
            incidents, steps = hunt(folder, *logs, *home)
        first = " ".join(step["message"] for step in steps if step["incident_rank"] == 1)
        held = [
            name for name, words in parts.items() if words in first or (name == "upload" and "26," in first)
        ]
        rows.append((" ".join(home[1:]) or "not given", len(incidents), ", ".join(held)))
    table("otrf-lsass-06 with its host log", ["home_networks", "Incidents", "The first holds"], rows)


@cache
def recording(name):
    """Its incidents, and its attack processes with the rank of the incident that holds each."""
    target = read_hosts(RECORDINGS / name)
    incidents = joined(target)
    truth = pl.read_csv(DATA / "hostlogs/otrf-truth.csv").filter(recording=name)
    labels = truth.select("label", key=id_key(col("process_id")))
    ranks = {member: rank for rank, item in enumerate(incidents.items, 1) for member in item.members}
    rows = target.processes.select(
        "host", key=id_key(col("process_id")), id=target.behaviour_ids.gather(target.row_of)
    )
    rows = rows.with_columns(rank=col("id").replace_strict(ranks, default=None, return_dtype=pl.Int64))
    return incidents.items, rows.join(labels, on="key")


def joined(target, memory=None):
    memory = memory or Memory()
    evidence = TransferRanker().fit(None, None, target).evidence(target, memory=memory.evidence(target))
    return join_findings((target, evidence), memory=memory)


def recordings():
    names = sorted(pl.read_csv(DATA / "hostlogs/otrf-truth.csv").filter(label="attack")["recording"].unique())
    moves, rows = [], []
    for name in names:
        incidents, labelled = recording(name)
        attacks = labelled.filter(label="attack")
        if attacks["host"].n_unique() > 1:
            together = attacks.drop_nulls("rank").group_by("rank").agg(col("host").n_unique())["host"].max()
            moves.append((name.partition(".")[0], len(incidents), "yes" if (together or 0) > 1 else "no"))
        holding = attacks["rank"].drop_nulls().n_unique()
        false = len(incidents) - labelled["rank"].drop_nulls().n_unique()
        rows.append(
            (holding > 0, 1 in attacks["rank"], holding == 1, false, attacks["rank"].count(), len(attacks))
        )
    header = ["Recording", "Incidents", "Attack processes of caller and callee in one"]
    table("PsExec and WMI between two hosts", header, [row for row in moves if re.search(REMOTE, row[0])])
    table("Other attacks on two hosts", header, [row for row in moves if not re.search(REMOTE, row[0])])
    header = [
        "Recordings",
        "Found",
        "First",
        "In one incident",
        "False incidents",
        "Attack processes held",
        "Of",
    ]
    table("All recordings", header, [(len(rows), *np.sum(rows, axis=0))])


def quiet_days():
    """Each background a day at a time. Then recordings, each planted alone in a day after the fourth."""
    rows = []
    for background in hunts.BACKGROUNDS:
        benign = hunts.starts(f"backgrounds/{background}").with_columns(recording=NONE, label=NONE)
        days = (
            benign.sort("time").with_columns(day=col("time").dt.date()).partition_by("day", include_key=False)
        )
        memories, alone, remembered = [Memory()], 0, 0
        for day in days:
            target = hunts.as_hunt(day).target
            incidents = joined(target, memories[-1])
            alone, remembered = alone + len(joined(target).items), remembered + len(incidents.news)
            added = memories[-1].of_hunt(incidents, target, None)
            memories.append(memories[-1].joined(added, datetime.now(UTC)))
        found = np.mean([planted(days[at], memories[at], attack) for at, attack in plantings(days)], axis=0)
        whole = len(joined(hunts.as_hunt(benign).target).items)
        rows.append((background, len(days), whole, alone, remembered, *(f"{share:.0%}" for share in found)))
    header = ["Background", "Days", "False incidents, at once", "Daily, no memory", "Daily, new or changed"]
    table("Quiet days", [*header, "Attacks reported, no memory", "With memory"], rows)


def plantings(days):
    """Atomic Red Team's tests, on which the built-in prior was not trained."""
    recorded, draw = hunts.starts("attacks/atomic").filter(col("label") != "benign"), np.random.default_rng(0)
    for name in draw.permutation(sorted(recorded.filter(label="attack")["recording"].unique()))[:PLANTED]:
        at = int(draw.integers(4, len(days)))
        moved = col("time") - col("time").min() + days[at]["time"].median()
        yield at, recorded.filter(recording=name).with_columns(moved, host=pl.lit(days[at]["host"][0]))


def planted(day, memory, attack):
    """Whether a new or changed incident holds the attack, without the memory and with it."""
    mixed = hunts.as_hunt(
        pl.concat([day, attack], how="diagonal_relaxed").unique("process_id", maintain_order=True)
    )
    ids = set(mixed.target.behaviour_ids.gather(mixed.answers.filter(label="attack")["behaviour"]))
    return [any(ids & set(item.members) for item in joined(mixed.target, one).news) for one in (None, memory)]


EXPERIMENTS = {one.__name__: one for one in (captures, daily, both_logs, recordings, quiet_days)}


def quality(chosen=EXPERIMENTS):
    logging.disable(logging.WARNING)
    for name in chosen:
        EXPERIMENTS[name]()


if __name__ == "__main__":
    quality(sys.argv[1:] or EXPERIMENTS)
