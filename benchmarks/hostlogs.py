"""Host logs: how fast they are read, and how well the attacks in public Sysmon recordings rank."""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, Comparison, job, script
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.simulate.hostlogs import write_sysmon

# The programs that the attack started in each recording: model-labelled, from the process trees.
RECORDINGS = {
    "otrf-empire_launcher_vbs.json.gz": ["wscript", "powershell", "whoami"],
    "otrf-psh_mshta_html_application_execution.json.gz": ["mshta", "cmd", "calc"],
    "otrf-cmd_dumping_ntds_dit_file_ntdsutil.json.gz": ["cmd", "ntdsutil"],
}


def attack_ids(recording):
    """The `ProcessGuid` of each attack process, read without crosshunt."""
    with gzip.open(recording) as lines:
        starts = [e for e in map(json.loads, lines) if e["EventID"] == 1 and "Sysmon" in e["Channel"]]
    named = {Path(e["Image"].replace("\\", "/")).stem.lower(): e["ProcessGuid"] for e in starts}
    return [named[program] for program in RECORDINGS[recording.name]]


def mixed(recording, folder, seed):
    """The recording among 5,000 simulated benign processes."""
    write_sysmon(folder / "office.json", 5000, seed=seed)
    (folder / "recording.json.gz").write_bytes(recording.read_bytes())
    return read_host_logs(folder)


def worst_ranks(target, score, process_ids):
    """Each process's rank among all processes, behind every one that ties with it."""
    scores = score[target.row_of]
    return [int((scores >= scores[target.is_among([one])][0]).sum()) for one in process_ids]


def speed(folder, large):
    """Sysmon JSON to behaviours, beside `pandas.read_json` alone. Both times include the imports."""
    ours = "from crosshunt.readers.hostlogs import read_host_logs; read_host_logs({!r})"
    peer = "import pandas; pandas.read_json({!r}, lines=True{})"
    log = folder / "sysmon.json"

    def compared(what, chunked):
        size = f"{what}, {log.stat().st_size / 1e6:,.0f} MB, library"
        # In one piece, a gigabyte takes pandas more memory than a small machine has.
        code = peer.format(str(log), "")
        if chunked:
            code = f"import pandas\nfor _ in pandas.read_json({str(log)!r}, lines=True, chunksize=20_000): pass"
        return Comparison(size, script(ours.format(str(log))), "pandas.read_json", script(code))

    write_sysmon(log, 5000)
    yield compared("Sysmon, 5,000 simulated processes", False)
