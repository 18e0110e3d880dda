"""Hunts in real Windows logs, and the labs that the built-in prior is trained on.

A hunt is one benign background with ten attack recordings mixed in. A lead is the benign processes that share
a parent's file name and a command line. A recording is found if at most ten leads score as high as its best
attack process. None of this depends on how crosshunt groups behaviours.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from crosshunt.detectors.prior.model import BUILTIN
from crosshunt.detectors.ranker.pretraining import Pretraining
from crosshunt.readers.labs import read_labs
from crosshunt.records.behaviours import Behaviours
from crosshunt.rules.loading import load_rules
from crosshunt.rules.reading import read_hosts

SIGMA = DATA / "sigma/rules.zip"
BACKGROUNDS, ATTACKS = ("desktop", "server"), ("otrf", "mdecrevoisier", "atomic")
PAIRS = [(background, attacks) for background in BACKGROUNDS for attacks in ATTACKS]
FAMILIES = ("empire", "covenant", "metasploit", "rest")
UNLABELLED = ("eqllib", "museum", "splunk")
MOST_RECORDINGS, IN_A_HUNT, FALSE_LEADS = 140, 10, 10
SCRATCH = tempfile.TemporaryDirectory()


@dataclass
class Hunt:
    target: Behaviours
    answers: pl.DataFrame
    """`behaviour`, `recording`, `label` and `lead` of each process."""

    def leads_above(self, score):
        """For each recording, the leads that score at least as high as its best attack process."""
        scored = self.answers.with_columns(score=np.asarray(score)[self.answers["behaviour"].to_numpy()])
        leads = scored.filter(pl.col("label").is_null()).group_by("lead").agg(pl.max("score"))["score"].sort()
        best = scored.filter(label="attack").group_by("recording").agg(pl.max("score")).sort("recording")
        return len(leads) - np.searchsorted(leads.to_numpy(), best["score"].to_numpy())


def found(hunts, scoring):
    """The share of recordings found, where `scoring` gives a target's scores."""
    return np.mean(np.concatenate([hunt.leads_above(scoring(hunt.target)) for hunt in hunts]) <= FALSE_LEADS)


def starts(name):
    table = pl.read_csv(DATA / f"hunts/{name}.csv.gz", infer_schema=False)
    return table.with_columns(pl.col("time").str.to_datetime(time_unit="us", time_zone="UTC"))


def mixes(background, attacks, seed=0):
    """Each hunt's process starts. A recording moves whole, to the background's host and a random time."""
    benign, recorded = starts(f"backgrounds/{background}"), starts(f"attacks/{attacks}")
    first, last, draw = benign["time"].min(), benign["time"].max(), np.random.default_rng(seed)
    names = draw.permutation(sorted(recorded.filter(label="attack")["recording"].unique()))[:MOST_RECORDINGS]
    for at in range(0, len(names), IN_A_HUNT):
        moved = [
            recorded.filter(pl.col("label") != "benign", recording=name).with_columns(
                time=pl.col("time") - pl.min("time") + (first + (last - first) * draw.random()),
                host=pl.lit(benign["host"][0]),
            )
            for name in names[at : at + IN_A_HUNT]
        ]
        yield (
            pl.concat([benign, *moved], how="diagonal_relaxed")
            .unique("process_id", keep="first")
            .sort("time", "process_id")
        )


def as_hunt(mix, rules=None):
    """The answers are taken off before crosshunt reads the file."""
    file = Path(SCRATCH.name, "hunt.csv")
    mix.drop("recording", "label").write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    target = read_hosts(file, rules=rules, cache_dir=SCRATCH.name)
    parent = pl.col("parent_program").str.extract(r"([^\\]*)$")
    lead = pl.concat_str(parent, "command_line", separator=" ", ignore_nulls=True).str.to_lowercase()
    answers = mix.select(
        "process_id", "recording", "label", lead=lead.str.replace_all(r"[0-9a-f]*\d[0-9a-f]*", "#")
    )
    return Hunt(target, answers.join(target.processes.select("process_id", "behaviour"), on="process_id"))


@cache
def hunts(background, attacks, seed=0):
    """With SigmaHQ's matches, which `with_rules` can take off again."""
    return [as_hunt(mix, SIGMA) for mix in mixes(background, attacks, seed)]


def family_of(recording):
    return next((family for family in FAMILIES if recording.startswith(f"{family}_")), "rest")


def lay_out(folder):
    """The sets that may train, as the `source` and the `unlabelled` of `pretrain_hosts`."""
    links = {
        f"source/{family_of(file.name)}/{file.name}": file for file in (DATA / "hostlogs/otrf").iterdir()
    }
    for name in ("attacks/mdecrevoisier", "backgrounds/server"):
        links[f"source/{Path(name).name}.csv.gz"] = DATA / f"hunts/{name}.csv.gz"
    links |= {f"unlabelled/{name}.csv.gz": DATA / f"hunts/unlabelled/{name}.csv.gz" for name in UNLABELLED}
    for name, file in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(file.resolve())
    truth = pl.read_csv(DATA / "hostlogs/otrf-truth.csv")
    truth.select("process_id", "label").write_csv(folder / "source/labels.csv")
    return folder / "source", folder / "unlabelled"


@cache
def labs():
    def read(path):
        return read_hosts(path, rules=SIGMA, cache_dir=SCRATCH.name)

    source, unlabelled = lay_out(Path(SCRATCH.name, "labs"))
    return [*read_labs(source, read), *read_labs(unlabelled, read, labelled=False)]


@cache
def pretraining(from_rules=True):
    rules = [rule for rule in load_rules(SIGMA, SCRATCH.name) if not rule.builtin]
    return Pretraining(labs(), rules if from_rules else ())


def labs_of(*names):
    """The labs that hold a background or a set of attacks."""
    return frozenset(lab for name in names for lab in (FAMILIES if name == "otrf" else [name]))


@cache
def prior_without(names, from_rules=True):
    """What `pretrain_hosts` makes when these labs are missing, from its regression and from its fusion."""
    return pretraining(from_rules).prior(names)[0]


def rebuild():
    """Run `pretrain_hosts` on every set that may train, and make its model the built-in prior."""
    source, unlabelled = lay_out(Path(SCRATCH.name, "labs"))
    parameters = f"source={source},unlabelled={unlabelled},rules={SIGMA},data_dir={SCRATCH.name}"
    job = [sys.executable, "-m", "crosshunt", "--pipeline=pretrain_hosts", "--params", parameters]
    subprocess.run(job, check=True)
    shutil.copyfile(max(Path(SCRATCH.name).glob("06_models/pretrain_hosts/model.zip/*/model.zip")), BUILTIN)


if __name__ == "__main__":
    rebuild()
