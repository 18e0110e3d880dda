"""An incident's findings as steps in time order, and in a summary."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl
from polars import col

from crosshunt.detectors.evidence import PARTS
from crosshunt.explain.findings import Explainer, Finding
from crosshunt.explain.sentences import shortened
from crosshunt.incidents.crossing import SLACK
from crosshunt.incidents.host_links import HostLinks, file_name
from crosshunt.incidents.incident import TIME, Step
from crosshunt.incidents.traffic import LATERAL, Traffic
from crosshunt.records.secrets import mask_secrets

STEPS = 200  # of an incident's processes, and as many of its alerts
CONNECTIONS = 10
ACTS_TOLD, LONGEST_ACT = 2, 90
MATCHES = " It matches "
LEVELS_TOLD = ("critical", "high", "medium")
DULL = 0.2  # a step of less interest is not worth a line
COMMAND_IN_SUMMARY = 120
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


@dataclass
class Case:
    """What is known of one group of findings."""

    steps: list[Step] = field(default_factory=list)
    hosts: dict[str, str | None] = field(default_factory=dict)
    machines: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    processes: int = 0
    alerts: int = 0
    flows: int = 0

    @property
    def first_seen(self) -> datetime | None:
        return min((step.time for step in self.steps if step.time), default=None)

    @property
    def last_seen(self) -> datetime | None:
        return max((time for step in self.steps if (time := step.until or step.time)), default=None)

    @property
    def summary(self) -> str:
        """The first sentence on its most telling finding of each of three kinds."""
        told = telling([step for step in self.steps if step.finding], 3, distinct=True)
        has_process = any(step.kind == "process" for step in told)
        more = {"process": self.processes - has_process, "alert": self.alerts - len(told) + has_process}
        rest = " and ".join(counted(count, f"more {noun}") for noun, count in more.items() if count > 0)
        return " ".join(map(_in_brief, told)) + f" It has {rest}." * bool(rest)


class Stories:
    """Tells what the `reached` nodes did. Of low processes, only those that `made` an alert are told."""

    def __init__(
        self, host_links: HostLinks | None, traffic: Traffic | None, reached: pl.Series, made: pl.DataFrame
    ) -> None:
        self.host_links, self.traffic = host_links, traffic
        inside = col("node").is_in(reached.implode())
        none = pl.DataFrame(
            schema={"node": pl.Int64, "strength": pl.Float64, "confirmed": pl.Boolean}
            | {"first_seen": TIME, "last_seen": TIME}
        )
        self.processes = self.alerts = none
        self._names: dict[str, str] = {}
        self._makers: dict[int, str] = {}
        if host_links:
            named = made.hstack(host_links.table.select(file_name("program"))[made["a"]]).drop_nulls(
                "program"
            )
            self._makers = dict(
                named.group_by("b").agg(col("program").unique().sort().head(2).str.join(" and ")).iter_rows()
            )
            self.processes = host_links.table.filter(
                inside, col("open") | col("node").is_in(made["a"].implode())
            ).with_columns(strength=col("interest"))
            self._names = dict(host_links.addresses.select("address", "host").iter_rows())
        if traffic:
            self.alerts = traffic.alerts.filter(inside).with_columns(strength=col("weight"))
        self.strengths = pl.concat(
            [rows.select(none.columns) for rows in (self.processes, self.alerts)], how="vertical_relaxed"
        )

    @property
    def span(self) -> tuple[Any, Any]:
        """When the findings begin and end."""
        return self.strengths["first_seen"].min(), self.strengths["last_seen"].max()

    def cases(self, groups: pl.DataFrame) -> dict[int, Case]:
        """By the `group` that each `node` is in."""
        cases: dict[int, Case] = defaultdict(Case)
        processes, alerts = (
            rows.join(groups, on="node", maintain_order="left") for rows in (self.processes, self.alerts)
        )
        if self.host_links:
            self._add_processes(self.host_links, processes, cases)
        if self.traffic:
            self._add_alerts(alerts, cases)
        for group, step, flows in self._connections(processes, alerts):
            case = cases[group]
            case.flows += flows
            if step.host and sum(one.finding is None for one in case.steps) < CONNECTIONS:
                step.host = self._with_host(case, step.host)
                case.steps.append(step)
        for case in cases.values():
            case.steps.sort(
                key=lambda step: (step.time or _END_OF_TIME, bool(step.finding), -step.weight, step.text)
            )
            order = [step.host for step in case.steps if step.host]
            case.hosts = {host: case.hosts.get(host) for host in (*order, *case.hosts)}
        return cases

    def _add_processes(self, host_links: HostLinks, processes: pl.DataFrame, cases: dict[int, Case]) -> None:
        target, evidence = host_links.suspects.target, host_links.suspects.evidence
        ordered = processes.sort("first_seen", "node", nulls_last=True)
        runs = ordered.group_by("group", "machine", "behaviour").agg(
            pl.exclude("last_seen").first(), col("last_seen").max(), runs=pl.len()
        )
        runs = runs.sort("weight", "node", descending=[True, False]).with_columns(
            name=file_name("program"), parent_name=file_name("parent_program")
        )
        whole = runs.with_columns(target.behaviour_ids.gather(runs["behaviour"])).group_by("group")
        for group, count, ids, hosts, machines in whole.agg(
            col("runs").sum(), col("behaviour_id", "host", "machine").drop_nulls().unique(maintain_order=True)
        ).iter_rows():
            cases[group] = Case([], dict.fromkeys(hosts), machines, ids, count)
        told = runs.filter(pl.int_range(pl.len()).over("group") < STEPS)
        rows = told["behaviour"].unique().sort().to_numpy()
        findings = Explainer(target, PARTS).findings(evidence, rows).items if len(rows) else []
        by_row = {finding.row: finding for finding in findings}
        for run in told.iter_rows(named=True):
            cases[run["group"]].steps.append(_process_step(run, by_row[run["behaviour"]]))

    def _add_alerts(self, alerts: pl.DataFrame, cases: dict[int, Case]) -> None:
        for alert in alerts.sort("weight", "node", descending=[True, False]).iter_rows(named=True):
            case = cases[alert["group"]]
            case.members.append(alert["alert_id"])
            case.alerts, case.flows = case.alerts + 1, case.flows + alert["flows"]
            ours, theirs = ("host", "peer") if alert["own"] else ("peer", "host")
            host = self._with_host(case, alert[ours])
            if alert["behaviour"] == LATERAL:
                self._with_host(case, alert["peer"])
            if case.alerts <= STEPS:
                maker = self._makers.get(alert["node"]) if alert["own"] else f"{alert['host']}, from outside"
                step = Step(
                    alert["first_seen"],
                    host,
                    alert["reason"].replace(": ", f" by {maker}: " if maker else ": ", 1),
                    alert["weight"],
                    alert["behaviour"] if alert["own"] else "outside",
                    alert["alert_id"],
                    (alert["techniques"] or "").split(),
                    alert["last_seen"],
                    peer=alert["name"] or (alert[theirs] if alert[f"{theirs}s"] == 1 else None),
                    interest=alert["weight"],
                )
                case.steps.append(step)

    def _connections(self, processes: pl.DataFrame, alerts: pl.DataFrame) -> Iterator[tuple[int, Step, int]]:
        """Each with its group, and the flows that it adds."""
        if self.host_links:
            callees = processes.select("group", callee="node")
            calls = self.host_links.calls.join(callees, on="callee").sort("first_seen", "time")
            hosts = dict(self.host_links.addresses.select("machine", "host").iter_rows())
            programs = self.host_links.table.select(file_name("program")).to_series()
            for call in calls.unique(["group", "source", "to"], keep="first", maintain_order=True).to_dicts():
                who = "It" if call["caller"] is None else programs[call["caller"]]
                if call["is_direct"]:
                    text = f"{who} called {call['to']} by {call['service']}."
                else:
                    text = (
                        f"Called {call['to']} by {call['service']}"
                        + f", most likely for {who}" * (who != "It")
                        + "."
                    )
                time = min(call["time"], call["first_seen"])
                yield call["group"], Step(time, hosts.get(call["source"], call["source"]), text), 0
        if not self.traffic:
            return
        others = self.traffic.other_callers().join(alerts.select("node", "group"), on="node")
        for row in others.unique(
            ["group", "host", "peer", "port"], keep="first", maintain_order=True
        ).to_dicts():
            yield row["group"], _traffic_step(row, "It too called"), row["flows"]
        if self.host_links:
            own = processes.filter("near", ~col("launcher")).select(
                "node",
                "group",
                who=file_name("program"),
                since=col("first_seen") - SLACK,
                until=col("last_seen") + SLACK,
            )
            calls = self.host_links.suspects.connections.filter(~col("inbound")).join(own, on="node")
            calls = calls.select(
                "node", "port", "since", "until", host="local_address", peer="remote_address"
            )
            made = self.traffic.made_by(calls.unique()).join(own, on="node")
            for row in made.sort("bytes_out", "peer", descending=True).to_dicts():
                yield row["group"], _traffic_step(row, f"{row['who']} called"), row["flows"]

    def _with_host(self, case: Case, address: str) -> str:
        """Add a host to the case, and return its name, if the host logs give one."""
        name = self._names.get(address, address)
        case.hosts[name] = case.hosts.get(name) or (address if name != address else None)
        return name


def telling(steps: list[Step], most: int, *, distinct: bool = False) -> list[Step]:
    """The steps of most interest, in time order. More of a kind count less, or if `distinct` not at all."""
    turns: Counter[tuple[str, str | None]] = Counter()
    said, worth = set(), dict[int, float]()
    for at, step in sorted(enumerate(steps), key=lambda pair: -pair[1].interest):
        key = step.kind, None if distinct else step.host
        is_repeat = (step.host, step.text) in said or (distinct and turns[key])
        if not is_repeat and (step.interest >= DULL or not worth):
            turns[key] += 1
            worth[at] = step.interest / turns[key] ** (0.5 if step.kind == "process" else 2)
        said.add((step.host, step.text))
    return [steps[at] for at in sorted(sorted(worth, key=worth.__getitem__, reverse=True)[:most])]


def counted(number: int, noun: str) -> str:
    """As in `3 processes`."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def shown_command(command: str, length: int) -> str:
    """On one line and without its secrets, since summaries are mailed and pasted."""
    return shortened(" ".join(mask_secrets(command).split()), length)


def sentences(text: str) -> list[str]:
    """A step's text, in its sentences."""
    return re.split(r"(?<=\.) (?=[A-Z\d])", text)


def _in_brief(step: Step) -> str:
    """Where the words only name a program, its command says what it did."""
    first = sentences(step.text)[0]
    if MATCHES in step.text and ", which " not in first:
        return first + "".join(step.text.rpartition(MATCHES)[1:])
    if ", which " in first or " " not in (step.command or "").strip():
        return first
    return f"{first[:-1]}: {shown_command(step.command or '', COMMAND_IN_SUMMARY).rstrip('.')}."


def _process_step(run: dict[str, Any], finding: Finding) -> Step:
    signs = [technique for technique in finding.techniques if not technique.weak]
    kinds = {tuple(act.split()[:3]): act for act in reversed(finding.acts)}
    acts = [shown_command(act, LONGEST_ACT) for act in finding.acts if act in kinds.values()][:ACTS_TOLD]
    times = f" {run['runs']:,} times" * (run["runs"] > 1)
    # A rule on a process with no arguments says no more than its acts do.
    says_more = not acts or " " in (run["command_line"] or "").strip()
    reasons = [sign.reason for sign in signs if says_more and not sign.reason.startswith("matches the rule")]
    clauses = [*reasons[:1], *filter(None, [" and ".join(acts)])]
    said = ". It ".join(clauses)
    if not run["name"] and acts:
        is_named = run["user"] and not run["user"].startswith("S-1-")
        text = f"{run['user'] if is_named else 'Someone'} {clauses[-1]}."
    elif not run["name"]:
        text = mask_secrets(finding.sentence)
    elif run["parent_name"]:
        text = f"{run['parent_name']} started {run['name']}{times}{', which ' * bool(said)}{said}."
    else:
        text = f"{run['name']} {said or 'was running'}."
    given = [match for match in finding.matches if not match["builtin"] and match["level"] in LEVELS_TOLD]
    for match in given[:1]:
        text += f'{MATCHES}"{match["title"]}" ({match["level"]}, by {match["author"] or "nobody named"}).'
    return Step(
        run["first_seen"],
        run["host"],
        text,
        run["weight"],
        "process",
        finding.behaviour_id,
        [technique.id for technique in signs],
        run["last_seen"],
        run["process_id"],
        run["command_line"],
        run["user"],
        interest=run["interest"],
    )


def _traffic_step(row: dict[str, Any], called: str) -> Step:
    peer = row["name"] or row["peer"]
    text = (
        f"{called} {peer} on port {row['port']}/{row['protocol']}: {counted(row['flows'], 'flow')}, "
        f"{row['bytes_out']:,} bytes out and {row['bytes_in']:,} in."
    )
    return Step(row["first_seen"], row["host"], text, until=row["last_seen"], peer=peer, interest=DULL)
