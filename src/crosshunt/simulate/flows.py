"""Made-up network flows, as labelled rows of Zeek's conn.log. Outside addresses are from reserved ranges."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

START = 1_704_096_000.0  # 2024-01-01 08:00 UTC
HOUR = 3600.0


class Traffic:
    """Builds a log, one behaviour at a time."""

    def __init__(self, seed: int = 0, start: float = START, hours: float = 6) -> None:
        self.random, self.start, self.seconds = np.random.default_rng(seed), start, hours * HOUR
        self.parts: list[pl.DataFrame] = []

    def add(
        self,
        seconds: Any,
        host: Any,
        peer: Any,
        port: Any,
        *,
        protocol: str = "tcp",
        state: Any = "SF",
        sent: Any = 900,
        received: Any = 4000,
        threat: str | None = None,
    ) -> None:
        """Flows at these seconds from the start. Other arguments are one value, or one for each flow."""
        count = len(seconds)
        host, peer, port, state = (np.broadcast_to(value, count) for value in (host, peer, port, state))
        answered, refused = state == "SF", state == "REJ"
        sent = np.where(answered | (protocol != "tcp"), sent, 60).astype(np.int64)
        received = np.where(answered, received, 40 * refused).astype(np.int64)
        handshake = 4 * answered * (protocol == "tcp")
        columns = {
            "ts": (self.start + np.asarray(seconds)).round(6),
            "id.orig_h": host,
            "id.orig_p": self.random.integers(32768, 61000, count),
            "id.resp_h": peer,
            "id.resp_p": port,
            "proto": protocol,
            "duration": (answered * (self.random.lognormal(-1, 1, count) + (sent + received) / 2e6)).round(6),
            "conn_state": state,
            "orig_pkts": handshake + 1 + sent // 1400,
            "orig_ip_bytes": sent,
            "resp_pkts": handshake + (received > 0) + received // 1400,
            "resp_ip_bytes": received,
            "label": "Malicious" if threat else "Benign",
            "detailed-label": threat or "-",
        }
        if count:
            self.parts.append(pl.DataFrame(columns))

    def log(self) -> pl.DataFrame:
        """All flows so far, in order of time."""
        return pl.concat(self.parts).sort("ts", maintain_order=True)

    def outside(self, count: int, pool: int = 60_000) -> np.ndarray:
        """Addresses from the first `pool` of 198.18.0.0/15."""
        return _outside(self.random.integers(0, pool, count))

    def desktop(self, host: str, resolver: str) -> None:
        """Browsing in sittings, with its lookups, and the clock's regular polls."""
        sittings = self.random.uniform(0, self.seconds, max(1, int(self.seconds / 1500)))
        times = np.repeat(sittings, self.random.integers(3, 40, len(sittings)))
        times, count = times + self.random.exponential(40, len(times)), len(times)
        self.add(
            times,
            host,
            _outside(self.random.zipf(1.3, count) % 2000),
            self.random.choice([443, 80], count, p=[0.9, 0.1]),
            state=self.random.choice(["SF", "S0"], count, p=[0.985, 0.015]),
            sent=400 + self.random.lognormal(7.3, 1, count),
            received=400 + self.random.lognormal(9.3, 1.6, count),
        )
        self.add(times[::2] - 0.05, host, resolver, 53, protocol="udp", sent=70, received=140)
        self.add(self._every(1024, 0), host, "198.19.0.123", 123, protocol="udp", sent=76, received=76)

    def server(self, host: str) -> None:
        """Visitors, and the Internet's constant scanning."""
        visits, probes = (self.random.uniform(0, self.seconds, int(self.seconds / gap)) for gap in (40, 60))
        received = 400 + self.random.lognormal(9, 1.4, len(visits))
        self.add(visits, self.outside(len(visits), 4000), host, 443, received=received)
        ports = self.random.choice([22, 23, 445, 3389, 5900, 8080], len(probes))
        scanners = _outside(70_000 + self.random.integers(0, 90, len(probes)))
        self.add(probes, scanners, host, ports, state="S0", threat="InboundScan")

    def beacon(self, host: str, peer: str, port: int = 443, period: float = 60, jitter: float = 0.3) -> None:
        """An implant that calls home, each pause up to `jitter` of the period longer or shorter."""
        times = self._every(period, jitter)
        sent, received = (size + self.random.integers(0, 60, len(times)) for size in (700, 480))
        self.add(times, host, peer, port, sent=sent, received=received, threat="C&C")

    def retries(self, host: str, peer: str, port: int) -> None:
        """An implant whose server is gone."""
        self.add(self._every(45, 0.1), host, peer, port, state="S0", threat="C&C")

    def port_scan(self, host: str, peer: str, ports: int = 400, seconds: float = 40) -> None:
        """Many ports of one peer."""
        state = self.random.choice(["REJ", "S0", "SF"], ports, p=[0.7, 0.29, 0.01])
        chosen = 1 + self.random.permutation(max(ports, 10_000))[:ports]
        self.add(self._burst(ports, seconds), host, peer, chosen, state=state, threat="PortScan")

    def sweep(self, host: str, port: int, peers: int = 600, seconds: float = 900) -> None:
        """One port of many peers."""
        state = self.random.choice(["S0", "REJ", "SF"], peers, p=[0.9, 0.09, 0.01])
        self.add(self._burst(peers, seconds), host, self.outside(peers), port, state=state, threat="PortScan")

    def flood(self, host: str, peer: str, flows: int = 1500) -> None:
        """A burst of connections that are never completed."""
        self.add(self._burst(flows, 50), host, peer, 80, state="S0", threat="DDoS")

    def upload(self, host: str, peer: str, size: float = 4e8) -> None:
        """A few very large flows out."""
        self.add(
            self._burst(4, 900), host, peer, 443, sent=size / 4, received=size / 400, threat="Exfiltration"
        )

    def _every(self, period: float, jitter: float) -> np.ndarray:
        pauses = period * (1 + self.random.uniform(-jitter, jitter, int(self.seconds / period) + 1))
        times = np.cumsum(pauses) - self.random.uniform(0, pauses[0])
        return times[times < self.seconds]

    def _burst(self, count: int, seconds: float) -> np.ndarray:
        start = self.random.uniform(0, max(self.seconds - seconds, 0))
        return start + np.sort(self.random.uniform(0, seconds, count))


def simulate_network(
    seed: int = 0, prefix: str = "10.1.0", desktops: int = 20, hours: float = 6
) -> pl.DataFrame:
    """An office with one public server, in which six desktops each misbehave in their own way."""
    traffic = Traffic(seed, hours=hours)
    hosts = [f"{prefix}.{20 + number}" for number in range(desktops)]
    for host in hosts:
        traffic.desktop(host, f"{prefix}.2")
    traffic.server(f"{prefix}.10")
    infected = traffic.random.choice(hosts, 6, replace=desktops < 6)
    peers = [f"203.0.113.{last}" for last in 1 + traffic.random.permutation(250)[:5]]
    traffic.beacon(infected[0], peers[0], period=traffic.random.uniform(40, 120))
    traffic.retries(infected[1], peers[1], traffic.random.integers(1025, 9000).item())
    traffic.port_scan(infected[2], peers[2])
    traffic.sweep(infected[3], traffic.random.choice([22, 23, 445]))
    traffic.flood(infected[4], peers[3])
    traffic.upload(infected[5], peers[4])
    return traffic.log()


def write_network(folder: Path, role: str, seed: int = 0) -> Path:
    """Write the simulated `source` or `target` network as a CSV log, whole or not at all."""
    prefix, desktops = ("10.1.0", 12) if role == "source" else ("192.168.7", 20)
    path = folder / f"seed-{seed}" / f"{role}-conn.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid4().hex}")
    simulate_network(2 * seed + (role != "source"), prefix, desktops).write_csv(unfinished)
    return unfinished.replace(path)


def _outside(numbers: np.ndarray) -> np.ndarray:
    return np.array([f"198.{18 + (n >> 16)}.{n >> 8 & 255}.{n & 255}" for n in numbers.tolist()], str)
