"""Whole commands, small and large: `python -m benchmarks.jobs [ROW ...] [--released SRC] [--folder DIR]`.

`SRC` is the `src` folder of an earlier release, which then runs beside each job that it has.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import inputs, peers
from benchmarks.fleets import write_fleet
from benchmarks.harness import DATA, call, job, times
from crosshunt.simulate.flows import simulate_network

HEADER = (
    "| Row | Job | Time and memory | Beside | Its time and memory | Speed-up |\n|---|---|---|---|---|---|"
)


class Inputs:
    """Files that are written when first asked for, and kept in the folder."""

    def __init__(self, folder):
        self.folder = folder

    def hosts(self, processes):
        return self._written(f"hosts-{processes}.csv", partial(write_fleet, processes=processes))

    def flows(self, count):
        return self._written(
            f"flows-{count}.csv", partial(inputs.write_log, frames=inputs.made_up_flows(count))
        )

    def source(self):
        return self._written("source.csv", simulate_network().write_csv)

    def both(self, processes, flows):
        folder = self.folder / f"both-{processes}-{flows}"
        folder.mkdir(exist_ok=True)
        for path in (self.hosts(processes), self.flows(flows)):
            if not (folder / path.name).exists():
                (folder / path.name).hardlink_to(path)
        return folder

    def _written(self, name, write):
        if not (path := self.folder / name).exists():
            write(draft := path.with_stem("draft"))
            draft.rename(path)
        return path


def rows(given, release):
    """By name: the job, a function that gives its parameters, and what it is timed beside."""

    def released(name, parameters):
        return release and ("The release", job(name, release, **parameters))

    def script(function, *names):
        return lambda _, parameters: ("A script", call(function, *map(parameters.get, names)).script)

    adapt = {"source": DATA / "adapt/pandex/5dir", "target": DATA / "adapt/bovia/5dir"}
    classifier, windows = (
        script(peers.classify_flows, "target", "source"),
        script(peers.polars_windows, "target"),
    )
    return {
        "hosts-5k": ("transfer_p3", lambda: {"target": given.hosts(5000)}, released),
        "hosts-1m": ("transfer_p3", lambda: {"target": given.hosts(10**6)}, released),
        "matrices": ("transfer_p3", lambda: adapt, released),
        "flows-100k": ("flow_transfer", lambda: {"target": given.flows(10**5)}, released),
        "flows-5m": ("flow_transfer", lambda: {"target": given.flows(5 * 10**6)}, None),
        "flows-10m": ("flow_transfer", lambda: {"target": given.flows(10**7)}, released),
        "flows-50m": ("flow_transfer", lambda: {"target": given.flows(5 * 10**7)}, None),
        "source-10m": (
            "flow_transfer",
            lambda: {"target": given.flows(10**7), "source": given.source()},
            classifier,
        ),
        "spark-5m": ("flow_transfer", lambda: {"target": given.flows(5 * 10**6), "engine": "spark"}, None),
        "windows-10m": ("flow_windows", lambda: {"target": given.flows(10**7)}, windows),
        "hunt-small": ("hunt", lambda: {"target": given.both(5000, 10**5)}, None),
        "hunt-large": ("hunt", lambda: {"target": given.both(10**5, 5 * 10**6)}, None),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows(None, None))}; all by default")
    parser.add_argument("--released", type=Path)
    parser.add_argument("--folder", type=Path, help="keeps the inputs, which take 9 GB, for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.folder or Path(scratch)).absolute()).mkdir(exist_ok=True)
        known = rows(Inputs(folder), arguments.released and arguments.released.absolute())
        if unknown := set(arguments.rows) - set(known):
            parser.error(f"there is no row {', '.join(unknown)}")
        print(HEADER)
        for row in arguments.rows or known:
            name, parameters, beside = known[row]
            ours = job(name, **(given := parameters()))
            peer, theirs = (beside and beside(name, given)) or ("", "")
            ratio = theirs and times(theirs.seconds / ours.seconds)
            print(f"| {row} | `{name}` | {ours} | {peer} | {theirs} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
