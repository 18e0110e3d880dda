"""Host logs: how fast they are read, and how well the attacks in public Sysmon recordings rank."""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import ndcg_score

from benchmarks.harness import DATA, Comparison, job, script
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


def speed(folder, large):
    """Logs to behaviours, beside pandas parsing them and no more. Both times include the imports."""
    log = folder / "log"
    ours = f"from crosshunt.readers.hostlogs import read_host_logs; read_host_logs({str(log)!r})"

    def compared(what, peer=None, options=""):
        what = f"{what}, {log.stat().st_size / 1e6:,.0f} MB, library"
        theirs = peer and script(f"import pandas; pandas.{peer}({str(log)!r}{options})")
        return Comparison(what, script(ours), f"pandas.{peer}" if peer else "", theirs)

    if recordings := sorted((DATA / "hostlogs/sysmon").glob("*.gz")):
        content = b"".join(gzip.decompress(recording.read_bytes()) for recording in recordings)
        with log.open("wb") as file:
            file.writelines([content] * (33 if large else 1))
        yield compared("Sysmon, the public recordings repeated", "read_json", ", lines=True")
    write_sysmon(log, 5000, repeats=40 if large else 1)
    yield compared("Sysmon, 5,000 simulated processes", "read_json", ", lines=True")
    yield Comparison("The same, `transfer_p3`", job("transfer_p3", target=log))
    if large:
        write_sysmon(log, 140_000)
        yield compared("Sysmon, 140,000 simulated processes", "read_json", ", lines=True")

    processes = 200_000 if large else 5000
    _write_auditd(log, processes)
    yield compared(f"auditd, {processes:,} processes")
    _write_edr(log, processes)
    yield compared(f"EDR CSV, {processes:,} processes", "read_csv")
    if (trace := DATA / "hostlogs/cdm18/cadets-trace_clientAndServGit.cdm.json.gz").exists():
        log.write_bytes(gzip.decompress(trace.read_bytes()) * (100 if large else 10))
        yield compared("CDM18, one trace repeated", "read_json", ", lines=True")


def _write_auditd(path, processes):
    with path.open("w") as file:
        for n in range(processes):
            stamp, program = f"msg=audit({1700000000 + n // 10}.{n % 10}00:{n}):", f"/usr/bin/tool{n % 97}"
            file.write(
                f"type=SYSCALL {stamp} arch=c000003e syscall=59 success=yes exit=0 a0=1522170 items=2 "
                f'ppid={n // 3 % 32768} pid={n % 32768} auid=1000 uid=1000 exe="{program}" key=(null)\n'
                f'type=EXECVE {stamp} argc=3 a0="{program}" a1="-n" a2="file{n % 5003}"\n'
                f'type=CWD {stamp} cwd="/srv"\n'
                f'type=PATH {stamp} item=0 name="{program}" inode=2512 mode=0100755 nametype=NORMAL\n'
            )


def _write_edr(path, processes):
    n = pl.int_range(processes)
    pl.select(
        time=(n * 10**5 + 17 * 10**14).cast(pl.Datetime("us")),
        host=pl.format("ws{}", n % 7),
        pid=n % 32768,
        parent_pid=n // 3 % 32768,
        program=pl.format(r"C:\Tools\tool{}.exe", n % 97),
        command_line=pl.format("tool{} -n file{}", n % 97, n % 5003),
    ).write_csv(path)
