"""Intrusions found and false alerts a day, on captures with a known answer.

`python -m benchmarks.quality.captures [EXPERIMENT...]` runs it.
"""

import logging
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from benchmarks.harness import DATA
from benchmarks.quality.flows import SOURCE, nameless, network, table
from crosshunt import FlowDetector, find_contacts, find_incidents, read_flows
from crosshunt.detectors.flows.evidence import calling, moves, signs, tunnels
from crosshunt.kernels import addresses
from crosshunt.records.flows import BENIGN, FileAccount, Flows
from crosshunt.simulate.flows import Traffic

OFFICE, OFFICE_HOST, OFFICE_NETWORK = "rita-office-http", "10.55.100.104", "10.55.0.0/16"
# Labelled captures of one benign device each, beside those in truth.csv.
DEVICES = (
    "CTU-Normal-40",
    "CTU-Normal-42",
    "CTU-Normal-43",
    "idps",
    "Capture-4-1",
    "Capture-5-1",
    "Capture-7-1",
)
ENDS = ("src_ip", "dst_ip")


@dataclass
class Capture:
    flows: Flows
    home: list
    hosts: list = ()
    peers: list = ()
    host_days: float = 0

    @cached_property
    def contacts(self):
        return find_contacts(self.flows, home_networks=self.home)

    @property
    def busiest_host(self):
        return self.contacts.named(self.contacts.table.filter("own", "outbound"))["host"].mode()[0]

    def findings(self, detector=None):
        return find_incidents(self.contacts, (detector or FlowDetector().fit()).score(self.contacts))

    @cached_property
    def hostile(self):
        """Which contacts go from one of the attack's hosts to one of its peers."""
        rows = self.contacts.named(self.contacts.table.select("host", "peer", "name"))
        theirs = col("peer").is_in(self.peers) | col("name").is_in(self.peers).fill_null(False)
        return rows.select(col("host").is_in(self.hosts) & theirs).to_series()

    def place(self, detector=None):
        """The best place of an alert that holds a hostile contact, and its score."""
        findings = self.findings(detector)
        ids = findings.contacts["alert_id"].filter(self.hostile).drop_nulls().implode()
        found = findings.alerts.with_row_index(offset=1).filter(col("alert_id").is_in(ids))
        return found.select("index", "score").row(0) if len(found) else (np.inf, 0.0)

    def false_alerts(self, detector=None):
        return len(self.findings(detector).alerts.filter(origin="home"))


@cache
def captures():
    found = {}
    for row in pl.read_csv(DATA / "captures/truth.csv").iter_rows(named=True):
        lists = ((row[name] or "").split("+") for name in ("home_networks", "host", "peer"))
        flows = read_flows(DATA / "captures" / row["capture"])[0]
        found[row["capture"]] = Capture(
            flows, *(list(filter(None, one)) for one in lists), row["host_days"] or 0
        )
    return found


def attacks():
    return {name: capture for name, capture in captures().items() if capture.hosts}


@cache
def devices():
    """Their benign flows alone, since the labels call outsiders' probes attacks."""
    found = {}
    for name in DEVICES:
        flows, _, labels = network(name)
        times = flows.to_frame((labels["label"] == BENIGN).to_numpy())["time"]
        found[name] = Capture(flows, [], host_days=(times.max() - times.min()) / timedelta(days=1))
    return found


def benign():
    return {name: capture for name, capture in captures().items() if not capture.hosts}


@cache
def taught():
    _, contacts, labels = network(SOURCE)
    return FlowDetector().fit(contacts, nameless(labels))


def overlay(base, guest, moved):
    """One capture of both. The guest's flows start an hour into the base's, with its addresses `moved`."""
    frame = guest.to_frame()
    shift = base.to_frame()["time"].min() + timedelta(hours=1) - frame["time"].min()
    changes = col("time") + shift, col(*ENDS).replace(moved)
    frame = frame.with_columns(changes)
    columns = {end: addresses.to_arrow(addresses.from_text(frame[end].to_arrow())) for end in ENDS}
    rows = pa.concat_tables([base.table, with_columns(guest, **columns, time=frame["time"].to_arrow()).table])
    names = pl.concat(
        [base.names, guest.names.with_columns(changes).with_columns(file="guest/" + col("file"))]
    )
    both, unmarked = (
        Flows(rows, [FileAccount("all", "", "all", len(rows))], names=names),
        np.zeros(len(rows), bool),
    )
    return with_columns(both, src_local=unmarked, dst_local=unmarked)


@cache
def in_office(name):
    """The attack's first host becomes one of the office's, so its calls lie among that host's browsing."""
    guest = captures()[name]
    flows = overlay(captures()[OFFICE].flows, guest.flows, {guest.hosts[0]: OFFICE_HOST})
    home = [OFFICE_NETWORK, *guest.home] if guest.home else []
    return Capture(flows, home, [OFFICE_HOST, *guest.hosts[1:]], guest.peers)


def mixed_office():
    """The office, joined by the single devices. No two of those run the same software, which is hardest."""
    flows = captures()[OFFICE].flows
    for number, device in enumerate(devices().values(), 1):
        flows = overlay(flows, device.flows, {device.busiest_host: f"10.55.7.{number}"})
    days = sum(one.host_days for one in (captures()[OFFICE], *devices().values()))
    return Capture(flows, [OFFICE_NETWORK], host_days=days)


@cache
def behind_browsing():
    beacon, browsing = captures()["rita-proxy"], captures()["rita-proxy-rolling"]
    moved = {"10.0.0.111": beacon.hosts[0], "10.0.0.238": "10.136.0.16"}
    return replace(beacon, flows=overlay(beacon.flows, browsing.flows, moved))


def with_columns(flows, **columns):
    rows = flows.table
    for name, values in columns.items():
        rows = rows.set_column(rows.schema.get_field_index(name), name, pa.array(values, rows[name].type))
    return replace(flows, table=rows)


def only(flows, kept):
    """The flows under a mask, as one capture."""
    return replace(flows, table=flows.table.filter(kept), files=[FileAccount("", "", "all", int(kept.sum()))])


def calling_home(capture):
    return capture.hostile.to_numpy()[capture.contacts.of_flow]


def without_names(capture):
    return replace(capture, flows=replace(capture.flows, names=capture.flows.names.clear()))


def on_port_443(capture):
    """And with no names, which leaves the pattern alone to go by."""
    port = capture.flows.table["dst_port"].to_numpy()
    moved = np.where(calling_home(capture) & (port != 53), 443, port)
    return without_names(replace(capture, flows=with_columns(capture.flows, dst_port=moved)))


def first_third(capture):
    """The capture ends after a third of the attack, which also cuts its sessions and what they sent."""
    flows = capture.flows.to_frame().with_columns(seconds=col("time").dt.epoch("us") / 1e6)
    start, last = (
        flows.filter(calling_home(capture))
        .select(col("seconds").min(), last=(col("seconds") + col("duration")).max())
        .row(0)
    )
    end = start + (last - start) / 3
    share = ((end - flows["seconds"]) / flows["duration"]).fill_nan(1).clip(0, 1)
    sizes = ("duration", "bytes_out", "bytes_in", "packets_out", "packets_in")
    cut = with_columns(
        capture.flows, **{name: (flows[name] * share).cast(flows[name].dtype).to_numpy() for name in sizes}
    )
    cut = replace(cut, names=cut.names.filter(col("time").dt.epoch("us") / 1e6 <= end))
    return replace(capture, flows=only(cut, (flows["seconds"] <= end).to_numpy()))


def second_victim(capture):
    """Another host does all that the first does, so the attacker's peer is no longer one host's."""
    twin = capture.hosts[0].rsplit(".", 1)[0] + ".250"
    return replace(capture, flows=overlay(capture.flows, capture.flows, {capture.hosts[0]: twin}))


HARDER = {
    "No logs of names": without_names,
    "And on port 443": on_port_443,
    "A third of the attack": first_third,
    "A second victim": second_victim,
}


def harder():
    """The real attacks, each with one thing that gave it away taken from it."""
    rows = []
    for name, capture in attacks().items():
        # Without its names, an attack that is known by name has to be known by its addresses.
        met = capture.flows.to_frame(calling_home(capture))["dst_ip"].unique().to_list()
        capture = replace(capture, peers=capture.peers + met)
        rows.append((name, *(change(capture).place()[0] for change in HARDER.values())))
    counts = [sum(row[place] <= 5 for row in rows) for place in range(1, len(HARDER) + 1)]
    table("The attack's place, made harder", ["Capture", *HARDER], [*rows, ("In the top 5", *counts)])


def found():
    rows = [
        (name, *capture.place(), capture.place(taught())[0], in_office(name).place()[0])
        for name, capture in attacks().items()
    ]
    counts = [sum(row[place] <= 5 for row in rows) for place in (1, 3, 4)]
    rows.append(("In the top 5", counts[0], "", *counts[1:]))
    table(
        "The attack's place",
        ["Capture", "No source", "Its score", "With the source", "In the office's day"],
        rows,
    )
    print(f"\nThe proxy beacon among its host's browsing: place {behind_browsing().place()[0]}")


def false_alerts():
    groups = {
        "benign captures": benign(),
        "single devices with no logs of names": devices(),
        "the office and those devices": {"As one network": mixed_office()},
    }
    for title, group in groups.items():
        rows = [(name, f"{one.host_days:.2f}", one.false_alerts()) for name, one in group.items()]
        days, count = sum(one.host_days for one in group.values()), sum(row[2] for row in rows)
        rows += [("All", f"{days:.2f}", count), ("A host-day", "", f"{count / days:.2f}")]
        table(f"False alerts: {title}", ["Capture", "Host-days", "Alerts"], rows)


def planted():
    """The hardest case: a made-up beacon on port 443 of a real desktop, with no names and no other host."""

    rows, peer = [], "203.0.113.5"
    for period, jitter in ((5, 0.1), (60, 0.3), (300, 0.3), (900, 0.3), (3600, 0.3)):
        places = []
        for name in DEVICES[:4]:
            desktop, traffic = devices()[name], Traffic(0, hours=16)
            host = desktop.busiest_host
            traffic.beacon(host, peer, period=period, jitter=jitter)
            with tempfile.TemporaryDirectory() as folder:
                traffic.log().write_csv(Path(folder, "conn.csv"))
                flows = overlay(desktop.flows, read_flows(folder)[0], {})
            findings = Capture(flows, [host]).findings()
            alerts, leads = (part["peer"].to_list() for part in (findings.alerts, findings.leads))
            places.append(alerts.index(peer) + 1 if peer in alerts else "lead" if peer in leads else "lost")
        rows.append((f"{period:,} s ± {jitter:.0%}", *places))
    table("A planted beacon's place", ["Every", *DEVICES[:4]], rows)


@contextmanager
def changed(module, name, times):
    value = getattr(module, name)
    setattr(module, name, value * times)
    try:
        yield
    finally:
        setattr(module, name, value)


def outcomes():
    """For each capture, 1 if its attack is missed, or its false alerts."""
    missed = {name: float(capture.place()[0] > 5) for name, capture in attacks().items()}
    return missed | {name: capture.false_alerts() for name, capture in (benign() | devices()).items()}


def left_out():
    """Choose the odds without each capture in turn, from half, once and twice today's, and test on it."""
    named = {
        calling: "BEACON_ODDS SESSION_ODDS UPLOAD_ODDS RETRY_ODDS RAPID JITTERED SENDING CROWDING CALLS",
        tunnels: "TUNNEL_ODDS GENERATED_ODDS",
        moves: "LATERAL_ODDS",
        signs: "BARE_ADDRESS ODD_PORT UNTRUSTED_CERTIFICATE ONLY_CALLER COMMON_SHARE",
    }
    settings = [(module, name) for module, names in named.items() for name in names.split()]
    tried = {"as shipped": outcomes()}
    for module, name in settings:
        for times in (0.5, 2):
            with changed(module, name, times):
                tried[f"{name} x {times}"] = outcomes()
    days = sum(one.host_days for one in (benign() | devices()).values())

    def cost(outcome, without):
        """A missed attack costs as much as a false alert on each host every second day."""
        return sum(
            value * (days / 2 if name in attacks() else 1)
            for name, value in outcome.items()
            if name != without
        )

    def summary(outcome):
        missed = sum(outcome[name] for name in attacks())
        return f"{len(attacks()) - missed:.0f}", f"{(sum(outcome.values()) - missed) / days:.2f}"

    held_out = {
        name: min(tried.values(), key=lambda one: cost(one, name))[name] for name in tried["as shipped"]
    }
    rows = [
        (name, *summary(outcome))
        for name, outcome in {**tried, "chosen with each left out": held_out}.items()
    ]
    table("Other odds", ["Setting", "Attacks in the top 5", "False alerts a host-day"], rows)


EXPERIMENTS = {one.__name__: one for one in (found, false_alerts, harder, planted, left_out)}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for chosen in sys.argv[1:] or EXPERIMENTS:
        EXPERIMENTS[chosen]()
