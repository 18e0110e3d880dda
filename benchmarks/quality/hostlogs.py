"""How well the attacks in public Sysmon recordings rank."""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import ndcg_score

from benchmarks.harness import DATA
from crosshunt.detectors.ranker import TransferRanker
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.hosts import read_hosts
from crosshunt.readers.labels import find_labels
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


def adapt_source(data):
    """Pandex's Windows host, and the attack processes of each of its behaviours."""
    source = read_hosts(folder := data / "adapt/pandex/5dir")
    return source, source.count_among(find_labels(folder).filter("attack")["process_id"])


def scored(target, source=(None, None)):
    return TransferRanker().fit(*source, target).score(target)


def quality():
    """Offices 10 to 17 were used while the ranker was designed, so these are others."""
    recordings = [DATA / "hostlogs/sysmon" / name for name in RECORDINGS]
    print("| Target | Source | Worst ranks of the attack processes | nDCG |\n|---|---|---|---|")
    for path, attacks in [
        *((recording, attack_ids(recording)) for recording in recordings),
        (recordings[0].parent, [one for recording in recordings for one in attack_ids(recording)]),
    ]:
        target = read_host_logs(path)
        for name, source in (("none", (None, None)), ("Pandex Windows", adapt_source(DATA))):
            score = scored(target, source)
            ndcg = ndcg_score([target.is_among(attacks)], [score[target.row_of]])
            print(
                f"| {path.name} | {name} | {worst_ranks(target, score, attacks)} | {ndcg:.2f} |", flush=True
            )

    print("\n| Office | Behaviours | Worst ranks, by recording | In the top 20 |\n|---|---|---|---|")
    for seed in range(5):
        ranks = []
        for recording in recordings:
            with tempfile.TemporaryDirectory() as folder:
                target = mixed(recording, Path(folder), seed)
            ranks.append(worst_ranks(target, scored(target), attack_ids(recording)))
        found = (np.concatenate(ranks) <= 20).sum()
        print(f"| {seed} | {len(target):,} | {ranks} | {found} of 8 |", flush=True)
