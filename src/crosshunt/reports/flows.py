"""The flow report around its triage list: whom to look at, what was read, and how far to trust the model."""

from __future__ import annotations

from typing import Any

import polars as pl
from polars import col

from crosshunt.detectors.flows.cascade import UNKNOWN
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.detector import FlowDetector
from crosshunt.explain.flows import FlowFindings
from crosshunt.readers.flows.accounts import files_table, malformed_table, summary
from crosshunt.records.flows import Flows
from crosshunt.reports.frame import Bars, Block, Report, Section, Table

TOP = 12
FAR = 0.5  # a Kolmogorov-Smirnov distance at which most of two distributions lie apart


def dashboard(
    flows: Flows,
    contacts: Contacts,
    findings: FlowFindings,
    detector: FlowDetector,
    metrics: dict[str, Any],
    triage: Section,
) -> Report:
    """The whole page, which the list to review leads."""
    drift = findings.overview["drift"] if findings.overview else detector.drift(contacts)
    sections = [
        triage,
        Section("Hosts, peers and ports", _who(findings.busiest(contacts), findings.alerts)),
        Section("Allow-list", _silenced(findings.silenced)),
        Section("Drift from the source", _drift(drift)),
        Section("Against the labels", _quality(metrics)),
        Section("What was read", reading_blocks(flows, contacts)),
    ]
    return Report(
        "Hunt in network flows",
        _headline(flows, findings, metrics),
        [section for section in sections if section.blocks],
        [*idle_rules(findings), *_notices(flows, contacts, detector)],
        simulated=flows.simulated,
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _headline(flows: Flows, findings: FlowFindings, metrics: dict[str, Any]) -> str:
    own, outside = (findings.alerts.filter(origin=origin) for origin in ("home", "outside"))
    hosts = own.n_unique(["capture", "host"]) if len(own) else 0
    found = f"{_count(len(own), 'alert')} on {hosts:,} of your hosts" if hosts else "no alert on your hosts"
    text = (
        f"{_count(flows.total, 'flow')}: {found}"
        + f", and {len(outside):,} from outside" * (len(outside) > 0)
        + "."
    )
    if len(own):
        text += f" First look at {own['host'][0]}. {own['reason'][0]}"
    if len(findings.silenced):
        text += f" The allow-list silenced {_count(int(findings.silenced['flows'].sum()), 'flow')}."
    if "auc" in metrics:
        text += f" Macro F1 is {metrics['macro_f1']:.3f} over flows"
        text += f" and {metrics['units']['macro_f1']:.3f} over units."
    return text


def idle_rules(findings: FlowFindings) -> list[str]:
    """A row that silences nothing is most often mistyped."""
    matched = set(findings.contacts["rule"].unique())
    return [
        f"The allow-list's row '{rule}' "
        + (
            "silenced no alert."
            if number in matched
            else "matches no flow, or none that the rows above it leave."
        )
        for number, (rule, flows) in enumerate(findings.silenced.iter_rows())
        if not flows
    ]


def _notices(flows: Flows, contacts: Contacts, detector: FlowDetector) -> list[str]:
    notices = []
    if not detector.has_source:
        notices.append("With no source, hosts are ranked on evidence that needs no labels, and on any shots.")
    elif detector.simulated and not flows.simulated:
        notices.append("The model was trained on simulated data.")
    return notices + reading_notices(flows, contacts)


def reading_notices(flows: Flows, contacts: Contacts) -> list[str]:
    """What had to be guessed or left out."""
    notices = []
    if contacts.addresses["basis"].is_in(["nothing", "busiest addresses"]).any():
        notices.append("Which addresses are yours had to be guessed. Name them with home_networks.")
    strangers = contacts.addresses.filter(basis="home_networks").group_by("capture").agg(col("home").any())
    if not strangers["home"].all():
        notices.append("In some captures home_networks names no address, so every host counts as outside.")
    if malformed := sum(file.malformed for file in flows.files):
        notices.append(f"{_count(malformed, 'malformed row')} left out. See What was read.")
    return notices


def _who(busiest: pl.DataFrame, alerts: pl.DataFrame) -> list[Block]:
    if alerts.is_empty():
        return []
    own = alerts.filter(origin="home")
    whose = "your hosts" if len(own) else "outside hosts"
    alerts = own if len(own) else alerts
    hosts = alerts.group_by("capture", "host", maintain_order=True).agg(
        score=col("score").max(),
        alerts=pl.len(),
        flows=col("flows").sum(),
        behaviours=col("behaviour").unique(maintain_order=True).str.join(", "),
        first_seen=col("first_seen").min(),
        last_seen=col("last_seen").max(),
    )

    def most(rows: pl.DataFrame, name: str, title: str) -> Bars:
        top = (
            rows.group_by(name)
            .agg(col("flows").sum())
            .sort("flows", name, descending=[True, False])
            .head(TOP)
        )
        return Bars(
            f"{title}, by flows in alerts on {whose}", top[name].to_list(), {"flows": top["flows"].to_list()}
        )

    named = alerts.with_columns(
        threat=pl.when(threat=UNKNOWN).then(pl.format("unknown ({})", "behaviour")).otherwise("threat")
    )
    return [
        *[Table(hosts.select(pl.exclude("capture"), "capture"), "Hosts to look at", len(hosts))]
        * (len(own) > 0),
        *(
            most(busiest.filter(own=len(own) > 0, end=end), "value", f"{end.title()}s")
            for end in ("host", "peer", "port")
        ),
        most(named, "threat", "Threats"),
    ]


def _silenced(silenced: pl.DataFrame) -> list[Block]:
    caption = (
        f"The allow-list silenced {_count(int(silenced['flows'].sum()), 'flow')} that would have alerted"
    )
    return [Table(silenced, caption)] if len(silenced) else []


def _drift(drift: pl.DataFrame) -> list[Block]:
    if drift.is_empty():
        return []
    mean, far = drift["distance"].to_numpy().mean(), (drift["distance"] >= FAR).sum()
    advice = " Expect the source's labels to carry over poorly; a few shots from the target help most." * (
        3 * far > len(drift)
    )
    title = "Kolmogorov-Smirnov distance (0: alike, 1: no overlap)"
    return [
        f"The window features differ from the source's by {mean:.2f} on average, "
        f"and {far} of {len(drift)} by {FAR} or more.{advice}",
        Bars(title, drift["feature"].to_list(), {"distance": drift["distance"].to_list()}),
        Table(drift, "The features that moved most", 6),
    ]


def _quality(metrics: dict[str, Any]) -> list[Block]:
    if not metrics:
        return []
    names = ("macro_f1", "f1", "precision", "recall", "false_alarm_rate", "auc")
    rules = metrics["tcp_rule"]["macro_f1"], metrics["tcp_rule"]["macro_f1_over_units"]
    overall = [
        {"over": over, **{name: scores.get(name) for name in names}, 'macro_f1 of "TCP is malicious"': rule}
        for over, scores, rule in zip(("flows", "units"), (metrics, metrics["units"]), rules, strict=True)
    ]
    captures = [{"capture": name, **scores} for name, scores in metrics["captures"].items()]
    return [
        Table(
            pl.DataFrame(overall),
            "Labelled flows that were not trained on. One flood can decide the figures over flows",
        ),
        Table(pl.DataFrame(captures, infer_schema_length=None), "By capture"),
    ]


def reading_blocks(flows: Flows, contacts: Contacts) -> list[Block]:
    homes = contacts.addresses.group_by("capture", maintain_order=True).agg(
        home_is=col("basis").first(),
        home_addresses=col("home").sum(),
        such_as=col("address").filter(col("home") & ~col("group")).head(4).str.join(", "),
    )
    blocks: list[Block] = [
        summary(flows.files),
        Table(files_table(flows.files + flows.name_logs, flows.skipped), "Files", 30),
    ]
    malformed = malformed_table(flows.files)
    blocks += [Table(malformed, "Malformed rows", 30)] * (len(malformed) > 0)
    return [*blocks, Table(contacts.named(homes), "Your own addresses", 30)]
