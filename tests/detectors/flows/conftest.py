import json

import numpy as np
import pytest

from crosshunt import FlowDetector, find_contacts, find_incidents, read_flows
from crosshunt.simulate.flows import START, Traffic

HOST, RESOLVER = "10.0.0.5", "10.0.0.2"


class Sensor:
    """Writes Zeek's logs of made-up traffic, and hunts in them."""

    def __init__(self, folder, start=START, hours=6):
        self.folder, self.traffic, self.logs = folder, Traffic(0, start, hours), {}
        self.random, self.seconds = self.traffic.random, hours * 3600

    def every(self, period, jitter=0.1, count=None):
        pauses = period * (1 + self.random.uniform(-jitter, jitter, count or int(self.seconds / period) - 1))
        return np.cumsum(pauses)

    def call(self, seconds, peer, port=443, *, host=HOST, duration=None, log=None, fields=None, **flow):
        """Flows, and in `log` a record for each. `fields` is its content, or a function of its number."""
        self.traffic.add(np.asarray(seconds, float), host, peer, port, **flow)
        if duration:
            self.traffic.parts[-1] = self.traffic.parts[-1].with_columns(duration=float(duration))
        for number, row in enumerate(self.traffic.parts[-1].iter_rows(named=True) if log else ()):
            ends = {name: value for name, value in row.items() if name.startswith("id.") or name == "proto"}
            for record in np.atleast_1d(fields(number) if callable(fields) else fields):
                self.logs.setdefault(log, []).append({"ts": row["ts"] + 0.01, **ends, **record})

    def ask(self, seconds, names, answers=None, *, host=HOST, resolver=RESOLVER, kind="A", code="NOERROR"):
        def fields(number):
            answer = {"answers": [str(answers[number])]} if answers is not None else {}
            return {"query": names[number], "qtype_name": kind, "rcode_name": code, **answer}

        sizes = {"sent": 70, "received": 140}
        self.call(seconds, resolver, 53, host=host, protocol="udp", log="dns", fields=fields, **sizes)

    def visit(self, seconds, name, peers, port=443, *, host=HOST, **flow):
        """Look a name up, and call the answer."""
        peers = np.broadcast_to(peers, len(seconds))
        self.ask(np.asarray(seconds) - 0.1, [name] * len(seconds), peers, host=host)
        self.call(seconds, peers, port, host=host, **flow)

    def browse(self, host=HOST, sites=30):
        for site in range(sites):
            seconds = self.random.uniform(1, self.seconds, 3)
            self.visit(
                seconds, f"www.site{site}.com", f"198.18.0.{site + 1}", host=host, sent=1000 + 99 * site
            )

    def contacts(self, **options):
        self.folder.mkdir(exist_ok=True)
        self.traffic.log().drop("label", "detailed-label").write_csv(self.folder / "conn.csv")
        for name, records in self.logs.items():
            (self.folder / f"{name}.log").write_text("".join(json.dumps(one) + "\n" for one in records))
        self.flows = read_flows(self.folder)[0]
        return find_contacts(self.flows, **options)

    def hunt(self, detector=None, intel=None, rules=(), verdicts=None, **options):
        self.last = self.contacts(**options)
        scores = (detector or FlowDetector().fit()).score(self.last, intel)
        return find_incidents(self.last, scores, rules, verdicts)

    def alerts(self, *columns, **options):
        return self.hunt(**options).alerts.select(columns).rows()


@pytest.fixture
def new_sensor(tmp_path_factory):
    return lambda **options: Sensor(tmp_path_factory.mktemp("sensor"), **options)


@pytest.fixture
def sensor(new_sensor):
    return new_sensor()
