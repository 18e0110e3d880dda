"""Time the readers: `python -m benchmarks.readers [PART ...] [--released SRC]`.

`SRC` is the `src` folder of an earlier release, which then reads the same files in the same run.
"""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks import calls, peers
from benchmarks.harness import DATA, ROOT, call, job

MSTICPY = ROOT / ".venv/msticpy/bin/python"
FILES, MEGABYTES = 20_000, 60
FLOW_SAMPLES = {  # and the lines of their heading and ending
    "Zeek's TSV": ("zeek/zat.conn.log.gz", 8, 1),
    "Zeek's JSON": ("zeek/nmap-scans.conn.json.log.gz", 0, 0),
    "Argus": ("argus/slips-test2-malicious.binetflow.gz", 1, 0),
    "nfdump": ("nfdump/slips-test1.nfdump.csv.gz", 1, 3),
    "Suricata": ("suricata/eve.json.gz", 0, 0),
}


def as_released(source, function, *arguments):
    sys.path.insert(0, str(source))
    function(*arguments)


def through_arrow(function, path):
    """Flows by the general route, without the compiled cutters."""
    from crosshunt.readers.flows.cutting import Cutter

    Cutter.of = lambda match: None
    function(path)


def row(work, ours, name, theirs):
    print(f"| {work} | {ours} | {name} | {theirs} | {theirs.seconds / ours.seconds:.1f}x |", flush=True)


def against_release(work, function, path, options):
    if options.released:
        theirs = call(as_released, options.released, function, path)
        row(work, call(function, path).call, "The release", theirs.call)


def files(folder, options):
    """Many files of one event each. The last column is how many times slower they are than one file."""
    from crosshunt.simulate.hostlogs import write_sysmon

    write_sysmon(folder / "day.json", 4000)
    with (folder / "day.json").open("rb") as day:
        events = list(islice(day, FILES))
    (one := folder / "one.json").write_bytes(b"".join(events))
    (many := folder / "many").mkdir()
    for number, event in enumerate(events):
        (many / f"{number:05}.json").write_bytes(event)
    work, name = f"{len(events):,} Sysmon events in one file", "A file each"
    row(f"{work}, `transfer_p3`", job("transfer_p3", target=one), name, job("transfer_p3", target=many))
    row(f"{work}, reading alone", call(calls.read_hosts, one).call, name, call(calls.read_hosts, many).call)


def edr(folder, options):
    from benchmarks import inputs

    inputs.write_edr(log := folder / "edr.csv", 200_000)
    theirs = call(peers.process_tree, log, "edr", python=options.msticpy)
    row("An EDR's CSV, 200,000 processes", call(calls.read_hosts, log).call, "msticpy", theirs.call)
    against_release("The same", calls.read_hosts, log, options)


def hosts(folder, options):
    from benchmarks import inputs

    log, samples = folder / "log", DATA / "hostlogs"
    for size in (MEGABYTES, 10 * MEGABYTES):
        inputs.write_repeated(log, sorted((samples / "sysmon").glob("*.gz")), size)
        against_release(f"Sysmon's JSON, {size} MB", calls.read_hosts, log, options)
    inputs.write_evtx(log, samples / "evtx/sysmon.evtx.gz", MEGABYTES // 2)
    against_release("`.evtx`", calls.read_hosts, log, options)
    inputs.write_auditd(log, 50_000)
    against_release("auditd", calls.read_hosts, log, options)
    inputs.write_repeated(log, [samples / "cdm18/cadets-trace_clientAndServGit.cdm.json.gz"], MEGABYTES)
    against_release("CDM18", calls.read_hosts, log, options)
    against_release(
        "ADAPT's matrices", calls.read_hosts, inputs.write_matrices(folder, 100_000, 300, 3000, 1), options
    )


def flows(folder, options):
    from benchmarks import inputs

    for tool, (sample, heading, ending) in FLOW_SAMPLES.items():
        samples = [DATA / "flows/formats" / sample]
        inputs.write_repeated(log := folder / "log", samples, MEGABYTES, heading=heading, ending=ending)
        against_release(tool, calls.read_flows, log, options)


def cutters(folder, options):
    """What the compiled cutters are worth to a whole job."""
    from benchmarks import inputs

    for name, count in (("conn.csv", 3_000_000), ("conn.json", 1_000_000)):
        log = inputs.write_log(folder / name, inputs.made_up_flows(count))
        ours, theirs = call(calls.flow_windows, log), call(through_arrow, calls.flow_windows, log)
        row(f"Windows of {count:,} flows in {name}", ours.call, "Through Arrow and Polars", theirs.call)


def tables(folder, options):
    from benchmarks import inputs

    for name in ("unsw-nb15", "cic-ids2017-improved"):
        sample = min((DATA / "tables" / name).glob("*.gz"))
        inputs.write_repeated(table := folder / "table.csv", [sample], MEGABYTES, heading=1)
        against_release(f"A table, {name}", calls.read_table, table, options)


def main():
    parts = {part.__name__: part for part in (files, edr, hosts, flows, cutters, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--released", type=Path)
    parser.add_argument("--msticpy", type=Path, default=MSTICPY, help="a Python that has it")
    options = parser.parse_args()
    print("| Work | crosshunt | Beside | Its cost | Ratio |\n|---|---|---|---|---|")
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    from benchmarks import readers  # under this name, the new processes can find its functions

    readers.main()
