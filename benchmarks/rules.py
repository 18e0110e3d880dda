"""What SigmaHQ's rules cost, beside the same rules as queries in SQLite."""

import json
import shutil
import tempfile
from pathlib import Path

from benchmarks import sqlite_sigma
from benchmarks.fleets import write_fleet
from benchmarks.harness import DATA, call, compare, job

SIGMA, PEER = DATA / "sigma/rules.zip", "pySigma on SQLite"


def read(log, rules=None, cache_dir=None):
    from crosshunt import run_rules

    return f"{len(run_rules(log, rules, cache_dir=cache_dir).detections()):,} matches"


def converted(rules, path):
    """The peer's queries. Its time leaves this step out."""
    from crosshunt.rules.loading import rule_files

    path.write_text(json.dumps(sqlite_sigma.queries(rule_files(rules).values())))
    return path


def write_recorded_sysmon(path, megabytes):
    """Sysmon's events in OTRF's recordings, by name, until the file has this size."""
    with path.open("wb") as log:
        for archive in sorted((DATA / "hostlogs/otrf").glob("*.zip")):
            with tempfile.TemporaryDirectory() as folder:
                shutil.unpack_archive(archive, folder)
                for file in sorted(Path(folder).glob("*.json")):
                    for line in file.read_bytes().splitlines():
                        if b'"Microsoft-Windows-Sysmon/Operational"' in line and log.tell() < megabytes * 1e6:
                            log.write(line + b"\n")
            if log.tell() >= megabytes * 1e6:
                break


def rules(folder, large):
    from crosshunt.rules.loading import load_rules
    from crosshunt.simulate.hostlogs import write_sysmon

    shutil.unpack_archive(SIGMA, folder / "sigma")
    for_starts, cache = folder / "sigma/rules/windows/process_creation", folder / "02_intermediate/rules"
    starts = write_fleet(folder / "starts.csv", count := 190_000 if large else 24_000)
    peer = call(sqlite_sigma.run, starts, converted(for_starts, folder / "starts.json"))
    load_rules(for_starts, cache)
    yield compare(f"Read {count:,} starts", call(read, starts))
    for how, cache_dir in {"compiled": None, "cached": cache}.items():
        ours = call(read, starts, for_starts, cache_dir)
        yield compare(f"The same with the process rules, {how}", ours, None, {PEER: peer})

    log, queries, scale = folder / "sysmon.json", converted(SIGMA, folder / "all.json"), 10 if large else 1
    load_rules(SIGMA, cache)
    for kind, write, size in (("recorded", write_recorded_sysmon, 100), ("simulated", write_sysmon, 5000)):
        write(log, size * scale)
        yield compare(
            f"All rules, cached, {log.stat().st_size / 1e6:,.0f} MB of {kind} Sysmon JSON",
            call(read, log, SIGMA, cache),
            job("transfer_p3", target=log, rules=SIGMA, data_dir=folder),
            {PEER: call(sqlite_sigma.run, log, queries)},
        )
