"""Speed and memory of the flow readers, sketches and jobs, beside Polars and datasketch."""

import numpy as np
import polars as pl
from polars import col

from benchmarks.flow_quality import quality  # noqa: F401
from benchmarks.harness import Comparison, call, job
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.sketches.count_min import CountMin
from crosshunt.sketches.engines import build_windows, write_windows
from crosshunt.sketches.hyperloglog import HyperLogLog

STEP = 500_000
FLOWS_A_SECOND = 100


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


def exact_windows(path, out):
    """The peer: the same sums and exact distinct counts. It skips the most frequent peer and port."""
    scan = {".csv": pl.scan_csv, ".json": pl.scan_ndjson, ".parquet": pl.scan_parquet}[path.suffix]
    scan(path).group_by("id.orig_h", window=(col("ts") // 180).cast(pl.Int64)).agg(
        pl.len(),
        col("orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes", "duration").sum(),
        col("id.resp_h", "id.resp_p").n_unique(),
        *((col("proto") == name).sum().alias(name) for name in ("tcp", "udp", "icmp")),
        failed=col("conn_state").is_in(["S0", "REJ"]).sum(),
    ).sink_parquet(out)


def windows(path, what, repeats=2):
    out = path.with_name("windows.parquet")
    ours = call(lambda: write_windows(build_windows(FlowLogs(path), scratch=path.parent), out), repeats)
    return Comparison(
        f"{what} to windows, library", ours, "Polars", call(lambda: exact_windows(path, out), repeats)
    )


def sketch_updates(count):
    from datasketch import HyperLogLogPlusPlus

    column = next(made_up_flows(count))["id.resp_h"]
    text, items = column.to_arrow(), [address.encode() for address in column]

    def loop():
        sketch = HyperLogLogPlusPlus(p=14)
        for item in items:
            sketch.update(item)

    peer = call(loop)
    yield Comparison(
        f"HyperLogLog, {count:,} addresses in Arrow",
        call(lambda: HyperLogLog().update(text), 3),
        "datasketch",
        peer,
    )
    yield Comparison(
        "The same from a Python list", call(lambda: HyperLogLog().update(items), 3), "datasketch", peer
    )
    yield Comparison(f"Count-Min, {count:,} addresses in Arrow", call(lambda: CountMin().update(text), 3))


def speed(folder, large):
    flows = 10_000_000 if large else 1_000_000
    list(build_windows(FlowLogs(write_log(folder / "warm.csv", made_up_flows(100)))))  # compile, once
    path = write_log(folder / "conn.csv", made_up_flows(flows))
    yield windows(path, f"CSV, {flows:,} flows of 2,000 hosts,")
    yield Comparison(f"flow_windows, {flows:,} flows", job("flow_windows", target=path))
    if not large:
        yield Comparison(f"flow_transfer, {flows:,} flows, no source", job("flow_transfer", target=path))
    write_log(path, made_up_flows(flows, hosts=50_000, shuffled=True))
    yield windows(path, f"CSV, {flows:,} shuffled flows of 50,000 hosts,", 1 if large else 2)
    yield Comparison(f"flow_windows, {flows:,} shuffled flows", job("flow_windows", target=path))
    if not large:
        for name in ("json", "parquet"):
            yield windows(
                write_log(folder / f"conn.{name}", made_up_flows(flows)), f"{name}, {flows:,} flows,"
            )
        yield from sketch_updates(STEP)
