"""The benchmarks' inputs: made up, or public samples repeated to a size."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array

from crosshunt.readers.text.containers import EVTX_CHUNK, EVTX_CHUNK_BYTES, EVTX_HEADER_BYTES
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import as_attacks
from crosshunt.simulate.hosts import write_adapt

STEP = 500_000
FLOWS_A_SECOND = 100


def made_up_host(processes, width, distinct, seed):
    """Rows with a dozen or so attributes, both as skewed as real ones. Hosts of any seed share most rows."""
    shared, own = np.random.default_rng(0), np.random.default_rng(seed)
    sizes = [min(30, width // 3), (width - min(30, width // 3)) // 3, width // 10]
    sizes.append(width - sum(sizes))
    views = np.repeat(["event", "exec", "parent", "netflow"], sizes)
    names = [
        f"program{at}" if view in ("exec", "parent") else f"{view}{at}"
        for view, size in zip(views[np.cumsum(sizes) - 1], sizes, strict=True)
        for at in range(size)
    ]
    starts = np.cumsum(sizes) - sizes

    def rows(generator, count):
        draws = [
            start + (generator.random((count, each)) ** 2 * size).astype(int)
            for start, size, each in zip(starts, sizes, (12, 1, 1, 3), strict=True)
        ]
        return np.hstack(draws)

    columns = np.vstack([rows(shared, distinct - distinct // 5), rows(own, distinct // 5)])
    matrix = csr_array(
        (np.ones(columns.size, bool), (np.arange(distinct).repeat(columns.shape[1]), columns.ravel())),
        (distinct, width),
    )
    chances = 1 / np.arange(1, distinct + 1)
    which = np.concatenate(
        [np.arange(distinct), own.choice(distinct, processes - distinct, p=chances / chances.sum())]
    )
    ids = [own.bytes(16).hex() for _ in range(processes)]
    frame = pl.DataFrame({"process_id": ids, "behaviour": own.permutation(which)})
    behaviours = Behaviours.from_matrix(frame, matrix, pl.DataFrame({"view": views, "name": names}))
    rare = np.flatnonzero(behaviours.counts[behaviours.row_of] == behaviours.counts.min())[:12]
    return behaviours, as_attacks(behaviours.processes["process_id"][rare])


def write_matrices(folder, *settings):
    """A host of `made_up_host`'s settings, as ADAPT's files."""
    return write_adapt(*made_up_host(*settings), folder / "-".join(map(str, settings)))


def write_auditd(path, processes):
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


def write_edr(path, processes):
    n = pl.int_range(processes)
    pl.select(
        time=(n * 10**5 + 17 * 10**14).cast(pl.Datetime("us")),
        host=pl.format("ws{}", n % 7),
        pid=n % 32768,
        parent_pid=n // 3 % 32768,
        program=pl.format(r"C:\Tools\tool{}.exe", n % 97),
        command_line=pl.format("tool{} -n file{}", n % 97, n % 5003),
    ).write_csv(path)


def made_up_flows(flows, hosts=2000, shuffled=False):
    """Zeek's 21 columns, in frames of `STEP` rows. Unless shuffled, rows are up to 30 s out of order."""
    random = np.random.default_rng(0)

    def address(prefix, numbers):
        return pl.format(f"{prefix}.{{}}.{{}}", pl.Series(numbers // 256 % 256), pl.Series(numbers % 256))

    for start in range(0, flows, STEP):
        rows = min(STEP, flows - start)
        place = (
            random.uniform(0, flows, rows)
            if shuffled
            else start + np.arange(rows) + random.uniform(0, 3000, rows)
        )
        answered = random.random(rows) < 0.8
        sent, received = (
            random.lognormal(7, 1.5, rows).astype(int),
            random.lognormal(8, 2, rows).astype(int) * answered,
        )
        usual = random.choice([443, 80, 53, 123, 22], rows)
        port = np.where(random.random(rows) < 0.9, usual, random.integers(1, 65535, rows))
        columns = {
            "ts": (1_704_096_000 + place / FLOWS_A_SECOND).round(6),
            "uid": pl.format("C{}", pl.Series(random.integers(10**16, 10**17, rows))),
            "id.orig_h": address("10.1", (hosts * random.random(rows) ** 3).astype(int)),
            "id.orig_p": random.integers(32768, 61000, rows),
            "id.resp_h": address("198.18", random.zipf(1.2, rows) % 65536),
            "id.resp_p": port,
            "proto": pl.Series(["tcp", "udp"]).gather(np.isin(port, [53, 123]).astype(int)),
            "service": pl.lit("-"),
            "duration": random.lognormal(0, 1, rows).round(6),
            **{"orig_bytes": sent, "resp_bytes": received},
            "conn_state": pl.Series(["S0", "SF"]).gather(answered.astype(int)),
            **{
                "local_orig": pl.lit("T"),
                "local_resp": pl.lit("F"),
                "missed_bytes": 0,
                "history": pl.lit("ShADadFf"),
            },
            **{"orig_pkts": sent // 1400 + 4, "orig_ip_bytes": sent + 200},
            **{"resp_pkts": (received // 1400 + 4) * answered, "resp_ip_bytes": (received + 200) * answered},
            "tunnel_parents": pl.lit("-"),
        }
        yield pl.select(**columns)


def write_log(path, frames):
    if path.suffix == ".parquet":
        pl.concat(frames).write_parquet(path)
        return path
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            if path.suffix == ".json":
                frame.write_ndjson(file)
            else:
                frame.write_csv(file, include_header=not number, float_precision=6)
    return path


def write_repeated(path, samples, megabytes, *, heading=0, ending=0):
    """The samples' lines over and over, between one copy of their first and last lines."""
    lines = b"".join(map(_content, samples)).splitlines(keepends=True)
    body = b"".join(lines[heading : len(lines) - ending]).rstrip() + b"\n"
    copies = [body] * max(1, round(megabytes * 1e6 / len(body)))
    with path.open("wb") as file:
        file.writelines([*lines[:heading], *copies, *lines[len(lines) - ending :]])


def write_evtx(path, sample, megabytes):
    """The sample's chunks that are in use, over and over."""
    content = _content(sample)
    chunks = [
        content[at : at + EVTX_CHUNK_BYTES] for at in range(EVTX_HEADER_BYTES, len(content), EVTX_CHUNK_BYTES)
    ]
    body = b"".join(chunk for chunk in chunks if chunk.startswith(EVTX_CHUNK))
    path.write_bytes(content[:EVTX_HEADER_BYTES] + body * round(megabytes * 1e6 / len(body)))


def write_table(path, table, label, copies=1):
    """A table and its labels (-1 for none). Later copies are jittered, so that rows do not repeat."""
    frame = table.features.assign(label=pd.Series(label).where(label >= 0).astype("Int64"))
    frame, rng = pl.from_pandas(frame), np.random.default_rng(0)
    varied = [name for name in table.features.select_dtypes("number") if frame[name].n_unique() > 100]

    def jittered():
        factors = rng.uniform(0.9, 1.1, len(frame))
        return frame.with_columns((pl.col(varied) * factors).round_sig_figs(6))

    pl.concat([frame, *(jittered() for _ in range(copies - 1))]).write_csv(path)
    return path


def _content(sample):
    return gzip.decompress(sample.read_bytes()) if sample.suffix == ".gz" else sample.read_bytes()
