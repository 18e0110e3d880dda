"""Made-up hosts: everyday programs, a long tail of odd but harmless runs, and one intrusion."""

from pathlib import Path

import numpy as np
import polars as pl

from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import as_attacks

_COMMON = ["OPEN", "READ", "CLOSE", "EXECUTE", "EXIT", "MMAP"]
_OPTIONAL = [
    "WRITE",
    "FORK",
    "UNLINK",
    "RENAME",
    "SIGNAL",
    "LINK",
    "LSEEK",
    "CREATE_OBJECT",
    "CHANGE_PRINCIPAL",
]
_NETWORK = ["CONNECT", "SENDTO", "RECVFROM"]

# Program: its parents, and the endpoints that it may use. Earlier programs run more often.
_PROGRAMS = {
    "sh": ("cron sshd bash make", ""),
    "grep": ("sh bash", ""),
    "sleep": ("sh", ""),
    "postgres": ("postgres", "192.0.2.20 5432"),
    "sed": ("sh make", ""),
    "ls": ("bash sh", ""),
    "nginx": ("nginx", "192.0.2.30 443 80"),
    "python3": ("bash cron", ""),
    "bash": ("sshd sudo", ""),
    "cron": ("cron", ""),
    "git": ("bash make", "192.0.2.40 22"),
    "sshd": ("sshd", "192.0.2.50 192.0.2.51 22"),
    "make": ("bash", ""),
    "curl": ("bash sh", "198.51.100.7 198.51.100.8 443"),
    "tar": ("sh bash", ""),
    "sudo": ("bash", ""),
    "logrotate": ("cron", ""),
    "rsync": ("cron", "192.0.2.60 873"),
    "whoami": ("bash", ""),
}


def simulate_host(seed: int = 0, processes: int = 4000) -> tuple[Behaviours, pl.DataFrame]:
    """A host's behaviours and the labels of its attacks. Every seed meets the same kind of intrusion."""
    generator = np.random.default_rng(seed)
    names = list(_PROGRAMS)
    popularity = 1 / np.arange(1, len(names) + 1) ** 1.6
    habits = np.random.default_rng(0).choice(
        [0, 0.004, 0.3, 1], (len(names), len(_OPTIONAL)), p=[0.4, 0.3, 0.1, 0.2]
    )
    rows = []
    for program in generator.choice(len(names), processes, p=popularity / popularity.sum()):
        parents, endpoints = (words.split() for words in _PROGRAMS[names[program]])
        events = [
            event
            for event, does in zip(_OPTIONAL, generator.random(len(_OPTIONAL)) < habits[program], strict=True)
            if does
        ]
        peers = [peer for peer in endpoints if generator.random() < 0.9]
        rows.append((names[program], parents[generator.integers(len(parents))], events, peers))

    implant, server = f"/tmp/.{generator.bytes(3).hex()}", f"203.0.113.{generator.integers(2, 250)}"
    rows += [
        ("sh", "nginx", ["WRITE", "FORK", "MPROTECT"], []),
        ("curl", "sh", ["WRITE", "MODIFY_FILE_ATTRIBUTES"], [server, "80"]),
        (implant, "sh", ["WRITE", "FORK", "MPROTECT", "UNLINK"], [server, "8443"]),
        *[(tool, implant, [], []) for tool in ("whoami", "ls", "ls")],
        ("tar", implant, ["WRITE", "CREATE_OBJECT"], []),
    ]
    pairs = []
    for process, (program, parent, events, peers) in enumerate(rows):
        views = {
            "event": [f"EVENT_{event}" for event in _COMMON + events + _NETWORK * bool(peers)],
            "exec": [program],
            "parent": [parent],
            "netflow": peers,
        }
        pairs += [(process, view, name) for view, found in views.items() for name in found]
    ids = [generator.bytes(8).hex("-", 4) for _ in rows]
    frame = pl.DataFrame(pairs, schema=["process", "view", "name"], orient="row")
    return Behaviours.from_pairs(pl.DataFrame({"process_id": ids}), frame, simulated=True), as_attacks(
        ids[processes:]
    )


def write_adapt(behaviours: Behaviours, labels: pl.DataFrame | None, folder: Path) -> Path:
    """Write behaviours as an ADAPT folder, with their ground truth if given."""
    folder.mkdir(parents=True, exist_ok=True)
    ids = behaviours.processes["process_id"].to_list()
    for view in behaviours.views:
        columns = behaviours.columns_of(view)
        cells = behaviours.matrix[:, columns]
        header = ",".join(
            '"' + name.replace('"', '""') + '"' for name in behaviours.attributes["name"][columns]
        )
        with (folder / f"Process{view.title()}.csv").open("wb") as file:
            file.write(f"Object_ID,{header}\n".encode())
            for name, row in zip(ids, behaviours.row_of.tolist(), strict=True):
                line = np.full(len(columns), int.from_bytes(b",0", "little"), "<u2")
                line[cells.indices[cells.indptr[row] : cells.indptr[row + 1]]] = int.from_bytes(
                    b",1", "little"
                )
                file.write(name.encode() + line.tobytes() + b"\n")
    if labels is not None:
        labels.select(uuid="process_id", label=pl.lit("AdmSubject::Node")).write_csv(folder / "truth.csv")
    return folder
