"""Made-up connection tables: two sensors that see the same kinds of traffic and write other columns."""

import numpy as np
import pandas as pd

from crosshunt.records.table import Labels, Table

SERVICES = ("http", "dns", "ssh", "smtp", "other")
CLASSES = ("benign", "flood", "scan", "brute force")
# class; mean log of seconds, bytes sent, bytes received, recent connections; failures; mix of services
KINDS = (
    (0, (0.0, 6.5, 8.5, 1.5), 0.05, (0.8, 0.0, 0.05, 0.1, 0.05)),
    (0, (-3.5, 4.2, 5.0, 2.2), 0.03, (0.0, 0.9, 0.0, 0.0, 0.1)),
    (0, (3.0, 9.0, 7.0, 0.7), 0.08, (0.2, 0.0, 0.4, 0.3, 0.1)),
    (1, (1.0, 5.5, 3.5, 4.0), 0.35, (0.8, 0.1, 0.0, 0.0, 0.1)),
    (2, (-4.0, 3.5, 1.5, 3.2), 0.70, (0.1, 0.1, 0.1, 0.1, 0.6)),
    (3, (1.5, 7.2, 7.2, 3.0), 0.45, (0.1, 0.0, 0.8, 0.1, 0.0)),
)


def simulate_table(
    rows: int = 3000, seed: int = 0, sensor: str = "source", attack_share: float = 0.3
) -> tuple[Table, Labels]:
    """A fully labelled table with informative, redundant, useless and constant columns.

    `sensor` is `source` or `target`. The attacks come one kind after another in time.
    """
    rng = np.random.default_rng([seed, sensor == "target"])
    phase = (np.linspace(0, 3, rows) + rng.normal(0, 0.3, rows)).clip(0, 2.99).astype(int)
    kind = np.where(rng.random(rows) < attack_share, 3 + phase, rng.choice(3, rows, p=(0.6, 0.3, 0.1)))
    classes, centres, failures, services = (np.array(part)[kind] for part in zip(*KINDS, strict=True))
    drift = 0.3 if sensor == "target" else 0.0
    seconds, sent, received, recent = np.exp(rng.normal(centres + drift, (1.2, 0.9, 1.2, 0.7))).T
    service = np.array(SERVICES)[(rng.random((rows, 1)) > services.cumsum(axis=1)[:, :-1]).sum(axis=1)]
    failed = rng.binomial(10, failures) / 10
    packets = np.ceil(sent / rng.uniform(60, 400, rows))
    if sensor == "source":
        columns = {
            "duration": seconds.round(4),
            "service": pd.Categorical(service),
            "src_bytes": sent.round(),
            "src_bits": sent.round() * 8,
            "dst_bytes": received.round(),
            "src_packets": packets,
            "recent_connections": recent.round(),
            "failed_share": failed,
            "jitter": np.where(rng.random(rows) < 0.1, np.nan, rng.exponential(5, rows).round(2)),
            "vlan": pd.Categorical(rng.choice(["office", "lab", "guest"], rows)),
            "version": np.full(rows, 4.0),
        }
        shared = {
            "duration": ("duration", 1.0),
            "sent_bytes": ("src_bytes", 1.0),
            "received_bytes": ("dst_bytes", 1.0),
        }
    else:
        columns = {
            "service": pd.Categorical(service),
            "elapsed_ms": (seconds * 1000).round(1),
            "bytes_out": sent.round(),
            "bytes_in": received.round(),
            "mean_packet": (sent / packets).round(1),
            "peer_rate": (recent / 60).round(3),
            "resets": rng.poisson(3 * failed).astype(float),
            "ttl": rng.choice([64.0, 128.0, 255.0], rows),
            "window": rng.integers(1, 65, rows) * 1024.0,
        }
        shared = {
            "duration": ("elapsed_ms", 1e-3),
            "sent_bytes": ("bytes_out", 1.0),
            "received_bytes": ("bytes_in", 1.0),
        }
    times = pd.Timestamp("2024-03-04") + pd.to_timedelta(np.linspace(0, 86_399, rows).round(), unit="s")
    origin = f"simulated {sensor}"
    table = Table(
        pd.DataFrame(columns),
        aside=pd.DataFrame({"time": times.astype(str)}),
        left_out={"time": "a time"},
        meanings=shared | {"service": ("service", 1.0)},
        time_column="time",
        origin=origin,
        simulated=True,
    )
    return table, Labels(classes.astype(np.int32), CLASSES, ("benign",), "label", origin)
