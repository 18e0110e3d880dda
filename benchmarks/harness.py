"""Time and peak memory of library calls, of peers' scripts and of whole jobs, each in a new process."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROSSHUNT_DATA", ROOT.parent / "shared" / "data"))
HEADER = (
    "| Work | Peer | Library call | The peer's | Speed-up | Kedro job | The peer's script | Speed-up |\n"
    "|---|---|---|---|---|---|---|---|"
)
REPEATS = {3: 3, 30: 1}  # more runs of a call, by the seconds that its first run stayed under

# A child's peak would otherwise start at its parent's size, so a small process stands between them.
_LAUNCH = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        seconds = f"{self.seconds:.0f}" if self.seconds > 9.95 else f"{self.seconds:#.2g}"
        return f"{seconds} s, {self.megabytes:,.0f} MB"


@dataclass
class Timing:
    """Of a function. `call` has its best run, and `script` its first with the start-up and imports."""

    call: Cost
    script: Cost
    remark: str = ""


def call(function, *arguments, python=sys.executable, **options):
    """Time a function that imports what it needs. If it returns text, that is a remark for the table.

    One that only prepares the work returns `(work,)`, and that function is timed in its place.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exchange")
        path.write_bytes(pickle.dumps(partial(function, *arguments, **options)))
        start = time.time()
        _command(python, "-c", f"from benchmarks.harness import _serve; _serve({str(path)!r})")
        best, first_end, peak, remark = pickle.loads(path.read_bytes())
    return Timing(Cost(best, peak), Cost(first_end - start, peak), remark)


def job(name, release=None, **parameters):
    """The cost of a whole `crosshunt` command, on the CPU. `release` is another version's `src` folder."""
    with tempfile.TemporaryDirectory() as data_dir:
        given = {"data_dir": data_dir, "device": "cpu", **parameters}
        joined = ",".join(f"{key}={value}" for key, value in given.items())
        command = sys.executable, "-m", "crosshunt", f"--pipeline={name}", "--params", joined
        return _command(*command, PYTHONPATH=str(release or ROOT / "src"))


def compare(work, library=None, whole=None, peers=None):
    """Rows under `HEADER`: a call's `Timing` and a job's `Cost`, beside each peer's `Timing`."""

    def cells(ours, theirs, shown):
        if not (ours and theirs):
            return [ours if shown and ours else "", "", ""]
        ratio = theirs.seconds / ours.seconds
        return [ours if shown else "", theirs, times(ratio)]

    def named(name, timing):
        return f"{name} ({timing.remark})" if timing and timing.remark else name

    rows = [
        [
            "" if number else named(work, library),
            named(name, peer),
            *cells(library and library.call, peer and peer.call, not number),
            *cells(whole, peer and peer.script, not number),
        ]
        for number, (name, peer) in enumerate((peers or {"": None}).items())
    ]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def times(ratio):
    return f"{ratio:.1g}x" if ratio < 0.1 else f"{ratio:.1f}x" if ratio < 10 else f"{ratio:,.0f}x"


def _command(*arguments, **environment):
    launch, variables = [sys.executable, "-c", _LAUNCH, *map(str, arguments)], os.environ | environment
    seconds, peak = subprocess.run(
        launch, check=True, stdout=subprocess.PIPE, cwd=ROOT, env=variables
    ).stdout.split()
    return Cost(float(seconds), _megabytes(int(peak)))


def _megabytes(peak):
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def _serve(path):
    """The new process's half of `call`."""
    import resource
    import warnings

    def timed(work):
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result if isinstance(result, str | tuple) else ""

    warnings.simplefilter("ignore")
    work = pickle.loads(Path(path).read_bytes())
    first, remark = timed(work)
    if isinstance(remark, tuple):
        (work,) = remark
        first, remark = timed(work)
    end, peak = time.time(), _megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    more = next((count for limit, count in REPEATS.items() if first < limit), 0)
    best = min([first, *(timed(work)[0] for _ in range(more))])
    Path(path).write_bytes(pickle.dumps((best, end, peak, remark)))
