"""Whether Sigma rules match what they should, and how often the right technique is suggested."""

import shutil
import tempfile
import zipfile
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl
import yaml

from benchmarks import sqlite_sigma
from benchmarks.harness import DATA
from crosshunt import TransferRanker, read_hosts, run_rules
from crosshunt.explain.techniques import Candidates
from crosshunt.rules.loading import rule_files

SIGMA = DATA / "sigma/rules.zip"
FINDINGS_READ = 10
DATABASE_BYTES = 100 << 20


def regression(archive, rules, cache_dir, suffix=".evtx"):
    """For each of SigmaHQ's samples, the matches of its rule, and the least that it should have."""
    wanted = {}
    with zipfile.ZipFile(archive) as samples, tempfile.TemporaryDirectory() as folder:
        for name in (name for name in samples.namelist() if name.endswith("info.yml")):
            info = yaml.safe_load(samples.read(name))
            for test in info.get("regression_tests_info", []):
                path = PurePosixPath(test["path"]).with_suffix(suffix)
                Path(folder, path.name).write_bytes(samples.read(str(path)))
                wanted[path.name, info["rule_metadata"][0]["id"]] = test.get("match_count", 1)
        found = run_rules(folder, rules, cache_dir=cache_dir).detections()
    counts = Counter((PurePosixPath(file).name, rule) for file, rule in found["file", "rule_id"].rows())
    return {sample: (counts[sample], least) for sample, least in wanted.items()}


def against_sqlite(folder, queries, cache_dir):
    """How many matches in the logs below `folder` both find, and the others by their cause."""
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix in (".evtx", ".json"))
    run = run_rules(folder, SIGMA, cache_dir=cache_dir)
    rules = {rule["rule_id"]: rule for rule in run.coverage().filter(~pl.col("builtin")).to_dicts()}
    found = run.detections().filter(pl.col("rule_id").is_in(list(rules)))
    counts = Counter()
    for part in _parts(paths):
        events, ours = [], set()
        for path in part:
            own = found.filter(pl.col("file").str.ends_with(path.relative_to(folder).as_posix()))
            ours |= {(rule, len(events) + record) for rule, record in own["rule_id", "record"].rows()}
            events += sqlite_sigma.events(path)
        theirs = sqlite_sigma.matches(events, queries)
        counts["both"] += len(ours & theirs)
        counts.update(f"SQLite alone: {rules[rule]['title']}" for rule, _ in theirs - ours)
        for rule, record in ours - theirs:
            if rule not in queries:
                counts["crosshunt alone: a rule with keywords, which the back end cannot convert"] += 1
            elif events[record]["EventID"] == 4688 and "process_creation" in rules[rule]["log_source"]:
                counts["crosshunt alone: a rule for process starts, on event 4688"] += 1
            else:
                counts[f"crosshunt alone: {rules[rule]['title']}"] += 1
    return counts


def _parts(paths):
    """Each database takes a second to prepare its queries, so small files share one."""
    ends = np.cumsum([path.stat().st_size for path in paths]) // DATABASE_BYTES
    return ([path for path, end in zip(paths, ends, strict=True) if end == part] for part in np.unique(ends))


def suggested(target, rows):
    """The candidate techniques of these behaviours."""
    found = Candidates(target).of(rows, [target.describe(row) for row in rows])
    return {candidate.id for candidates in found for candidate in candidates}


def names_technique(candidates, techniques):
    """A technique's parent counts, and so do its own sub-techniques. Its siblings do not."""
    return any(
        f"{a}.".startswith(f"{b}.") or f"{b}.".startswith(f"{a}.") for a in candidates for b in techniques
    )


def techniques(read):
    """A row for each of OTRF's recordings that has a technique. `read` gives its behaviours."""
    truth = pl.read_csv(DATA / "hostlogs/otrf-truth.csv").drop_nulls("techniques")
    rows = []
    for (recording,), own in truth.group_by("recording", maintain_order=True):
        target, wanted = read(recording), own["techniques"].str.extract_all(r"T[\d.]+").explode().unique()
        attacks = own.filter(label="attack")["process_id"].str.strip_chars("{}").str.to_lowercase()
        ids = pl.col("process_id").str.strip_chars("{}").str.to_lowercase()
        attacking = target.processes.filter(ids.is_in(attacks.implode()))["behaviour"].unique().to_list()
        score = TransferRanker().fit(None, None, target).evidence(target)["score"].to_numpy()
        first = np.argsort(-score, kind="stable")[:FINDINGS_READ].tolist()
        of_attacks, of_first = suggested(target, attacking), suggested(target, first)
        rows.append(
            {
                "recording": recording,
                "wanted": " ".join(wanted),
                "of the attack's processes": names_technique(of_attacks, wanted),
                f"of the first {FINDINGS_READ} findings": names_technique(of_first, wanted),
                "candidates of the attack's processes": len(of_attacks),
                f"candidates of the first {FINDINGS_READ} findings": len(of_first),
            }
        )
    return pl.DataFrame(rows)


def quality():
    with tempfile.TemporaryDirectory() as scratch:
        cache_dir, logs = Path(scratch, "cache"), DATA / "hostlogs"
        for suffix in (".evtx", ".json"):
            counts = regression(DATA / "sigma/regression.zip", SIGMA, cache_dir, suffix).values()
            fired = sum(found >= least for found, least in counts)
            print(f"SigmaHQ's samples as {suffix}: {fired} of {len(counts)} fire their rule")

        queries = sqlite_sigma.queries(rule_files(SIGMA).values())
        archives = {"evtx": [logs / "evtx-to-mitre-attack.zip"], "otrf": (logs / "otrf").iterdir()}
        for name, files in archives.items():
            for file in files:
                shutil.unpack_archive(file, Path(scratch, name, file.name))
            print(f"\nMatches on {name}, beside SQLite's")
            for cause, count in against_sqlite(Path(scratch, name), queries, cache_dir).most_common():
                print(f"{count:7,} {cause}")

        for name, rules in {"crosshunt's own rules": None, "SigmaHQ's too": SIGMA}.items():
            table = techniques(
                lambda file, rules=rules: read_hosts(logs / "otrf" / file, rules=rules, cache_dir=cache_dir)
            )
            print(f"\nThe authors' technique among the candidates, {len(table)} recordings, {name}")
            for measure, mean in table.drop("recording", "wanted").mean().row(0, named=True).items():
                print(f"{mean:7.2f} {measure}")
