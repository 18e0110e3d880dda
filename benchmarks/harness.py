"""Measuring for the benchmarks: time and peak memory of a call, a script or a whole job.

A benchmark module offers `speed(folder, large) -> Iterator[Comparison]`, writing its inputs under `folder`,
and may offer `quality()`, which prints its tables.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROSSHUNT_DATA", ROOT.parent / "shared" / "data"))

# A child's peak would otherwise start at its parent's size, so a small process stands between them.
_LAUNCH = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass
class Cost:
    seconds: float
    megabytes: float | None = None

    def __str__(self):
        return f"{self.seconds:.3g} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


@dataclass
class Comparison:
    """One row of the table. `what` names the work, its size and the interface."""

    what: str
    ours: Cost
    peer_name: str = ""
    peer: Cost | None = None

    def __str__(self):
        ratio = f"{self.peer.seconds / self.ours.seconds:.1f}x" if self.peer else ""
        return f"| {self.what} | {self.ours} | {self.peer_name} | {self.peer or ''} | {ratio} |"


def call(function, repeats=1):
    """The best time of a call in this process."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return Cost(min(times))


def command(*arguments):
    """Time and peak memory of a new process, start-up included."""
    launch = [sys.executable, "-c", _LAUNCH, *map(str, arguments)]
    seconds, peak = subprocess.run(launch, check=True, stdout=subprocess.PIPE, cwd=ROOT).stdout.split()
    return Cost(float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3))


def script(code):
    """Time and peak memory of Python code in a new process."""
    return command(sys.executable, "-c", code)


def job(name, **parameters):
    """Time and peak memory of a whole `kedro run`."""
    with tempfile.TemporaryDirectory() as data_dir:
        joined = ",".join(f"{key}={value}" for key, value in {"data_dir": data_dir, **parameters}.items())
        return command(sys.executable, "-m", "kedro", "run", f"--pipeline={name}", "--params", joined)
