"""Made-up logs with scores that the test sets, so that joining is tested apart from ranking."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

import polars as pl
import pytest

from crosshunt import FlowDetector, find_contacts, find_incidents, read_flows, read_host_logs
from crosshunt.detectors.evidence import PARTS
from crosshunt.detectors.flows.history import remember
from crosshunt.incidents.joining import join_findings
from crosshunt.incidents.memory import Memory
from crosshunt.simulate.flows import START, Traffic

EXPLORER, SERVICES = "C:\\Windows\\explorer.exe", "C:\\Windows\\System32\\services.exe"
ADDRESSES = {"a": "10.0.0.1", "b": "10.0.0.2", "c": "10.0.0.3", "d": "10.0.0.4"}
SUSPECT, MIDDLING = 6.0, 2.6
NUMBERS = count(1)


class Scene:
    """Sysmon's events and flows of one day. Times are seconds from its start."""

    def __init__(self, folder, day=0):
        self.folder, self.traffic = folder, Traffic(day, START + day * 86400)
        self.events, self.scores, self.verdicts, self.clock = [], {}, {}, 0
        for number in range(12):
            self.start("a", f"C:\\Program Files\\tool{'x' * number}.exe", EXPLORER)

    def start(self, host, command, parent, at=0, score=0.0):
        """`parent` is a process, or the path of one that the log lacks."""
        process = {
            "Hostname": host,
            "ProcessGuid": f"{{{next(NUMBERS):016}}}",
            "Image": command.split(" /")[0],
        }
        if isinstance(parent, str):
            parent = {"ProcessGuid": f"{{{host}{parent[-12:]}}}", "Image": parent}
        fields = {"ParentProcessGuid": parent["ProcessGuid"], "ParentImage": parent["Image"]}
        self.event(process, 1, at, CommandLine=command, **fields)
        self.scores[process["ProcessGuid"]] = score
        return process

    def connect(self, process, peer, port, at=0, source_port=50000):
        ends = {"SourceIp": ADDRESSES[process["Hostname"]], "DestinationIp": ADDRESSES.get(peer, peer)}
        self.event(process, 3, at, **ends, SourcePort=source_port, DestinationPort=port, Initiated="true")

    def event(self, process, number, at, **fields):
        time = datetime.fromtimestamp(self.traffic.start, UTC) + timedelta(seconds=at + self.clock)
        fields |= {"Channel": "Microsoft-Windows-Sysmon/Operational", "EventID": number, "Protocol": "tcp"}
        self.events.append(process | fields | {"UtcTime": f"{time:%Y-%m-%d %H:%M:%S.%f}"})

    def hosts(self, memory=None):
        (file := self.folder / "sysmon.json").write_text("\n".join(map(json.dumps, self.events)))
        target = read_host_logs(file)
        ids = target.processes["process_id"].gather(target.first_processes)
        evidence = ids.to_frame().select(
            **dict.fromkeys(PARTS, pl.repeat(0.0, pl.len())),
            score=ids.replace_strict(self.scores, default=0.0),
            verdict=ids.replace_strict(self.verdicts, default=None, return_dtype=pl.String),
        )
        part = (memory or Memory()).evidence(target)
        return target, evidence.with_columns(pl.col("score") + part, memory=part)

    def flows(self, memory=None):
        if not self.traffic.parts:
            return None
        self.traffic.log().drop("label", "detailed-label").write_csv(file := self.folder / "conn.csv")
        flows = read_flows(file)[0]
        contacts = find_contacts(
            flows, history=memory and memory.history_before(pl.Series(flows.table["time"]).min())
        )
        return flows, contacts, find_incidents(contacts, FlowDetector().fit().score(contacts))

    def hunt(self, memory=None):
        """The incidents. A `memory` takes in what was found."""
        hosts, flows = self.hosts(memory), self.flows(memory)
        found = join_findings(hosts, flows, memory)
        if memory is not None:
            added = memory.of_hunt(found, hosts[0], flows and remember(flows[1]))
            vars(memory).update(vars(memory.joined(added, datetime.now(UTC))))
        return found.items


@pytest.fixture
def day(tmp_path):
    return lambda number: Scene(tmp_path, number)


@pytest.fixture
def scene(day):
    return day(0)


def programs(incident):
    """The file names of its processes, in the story's order."""
    return [step.command.split(" /")[0].rpartition("\\")[2] for step in incident.story if step.command]
