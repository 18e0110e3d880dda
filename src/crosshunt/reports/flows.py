"""The flow dashboard: whom to look at, when and with whom they talked, and how far to trust the model."""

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
from crosshunt.reports import charts
from crosshunt.reports.frame import Block, Report, Section, Table

TOP = 12
TIMELINE_BARS = 150
FAR = 0.5  # a Kolmogorov-Smirnov distance at which most of two distributions lie apart
_SHOWN = ["score", "host", "peer", "port", "reason", "threat", "first_seen", "last_seen"]


def dashboard(
    flows: Flows, contacts: Contacts, findings: FlowFindings, detector: FlowDetector, metrics: dict[str, Any]
) -> Report:
    """The whole page."""
    table = contacts.table.hstack(findings.contacts.select("alert"))
    sections = [
        Section("Alerts", _alerts(findings, several=len(flows.captures) > 1)),
        Section("Timeline", _timelines(table, contacts, findings.alerts)),
        Section("Hosts, peers and ports", _who(table, contacts, findings.alerts)),
        Section("Allow-list", _silenced(findings.silenced)),
        Section("Drift from the source", _drift(detector.drift(contacts))),
        Section("Against the labels", _quality(metrics)),
        Section("What was read", _reading(flows, contacts)),
    ]
    return Report(
        "Hunt in network flows",
        _headline(flows, findings, metrics),
        [section for section in sections if section.blocks],
        _notices(flows, contacts, detector),
        simulated=flows.simulated,
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _headline(flows: Flows, findings: FlowFindings, metrics: dict[str, Any]) -> str:
    own, outside = (findings.alerts.filter(origin=origin) for origin in ("home", "outside"))
    hosts = own.n_unique(["capture", "host"]) if len(own) else 0
    found = (
        f"{_count(len(own), 'incident')} on {hosts:,} of your hosts" if hosts else "no incident on your hosts"
    )
    text = (
        f"{_count(len(flows), 'flow')}: {found}"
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


def _notices(flows: Flows, contacts: Contacts, detector: FlowDetector) -> list[str]:
    notices = []
    if not detector.has_source:
        notices.append("With no source, hosts are ranked on evidence that needs no labels, and on any shots.")
    elif detector.simulated and not flows.simulated:
        notices.append("The model was trained on simulated data.")
    if contacts.addresses["basis"].is_in(["nothing", "busiest addresses"]).any():
        notices.append("Which addresses are yours had to be guessed. Name them with home_networks.")
    strangers = contacts.addresses.filter(basis="home_networks").group_by("capture").agg(col("home").any())
    if not strangers["home"].all():
        notices.append("In some captures home_networks names no address, so every host counts as outside.")
    if malformed := sum(file.malformed for file in flows.files):
        notices.append(f"{_count(malformed, 'malformed row')} left out. See What was read.")
    return notices


def _alerts(findings: FlowFindings, *, several: bool) -> list[Block]:
    shown = _SHOWN + ["capture"] * several
    if (findings.alerts["threat"] == UNKNOWN).all():
        shown.remove("threat")
    own, outside = (findings.alerts.filter(origin=origin).select(shown) for origin in ("home", "outside"))
    blocks: list[Block] = [
        Table(own, "Your own hosts, worst first", 50)
        if len(own)
        else "None of your own hosts raised an alert."
    ]
    if len(findings.leads):
        caption = "Leads: no alert, since the evidence is weak or such traffic was labelled benign"
        blocks.append(Table(findings.leads.select(name for name in shown if name != "threat"), caption, 10))
    if len(outside):
        blocks.append(
            Table(outside, "From outside, at half their score: any public address is scanned all day", 10)
        )
    return blocks


def _timelines(table: pl.DataFrame, contacts: Contacts, alerts: pl.DataFrame) -> list[Block]:
    """Unrelated captures can lie years apart, so each has a time axis of its own. The worst come first."""
    names = list(dict.fromkeys([*alerts["capture"].unique(maintain_order=True), *contacts.captures]))
    blocks: list[Block] = []
    for name in names[:TOP]:
        rows = table.filter(capture=contacts.captures.index(name)).select("window", "flows", "alert", "own")
        if rows.is_empty():
            continue
        step = contacts.window_seconds
        step *= 1 + int(
            rows.select(col("window").max() - col("window").min()).item() // (step * TIMELINE_BARS)
        )
        kinds = {
            "no alert": ~col("alert"),
            "alerts from outside": col("alert") & ~col("own"),
            "alerts on your hosts": col("alert") & col("own"),
        }
        counts = rows.group_by(time=pl.from_epoch(col("window") // step * step)).agg(
            **{kind: (col("flows") * chosen).sum() for kind, chosen in kinds.items()}
        )
        traces = [
            {
                "type": "bar",
                "name": kind,
                "x": counts["time"],
                "y": counts[kind],
                "marker": {"color": colour},
                "width": step * 1000,
            }
            for kind, colour in zip(kinds, ("#b8c4ce", charts.COLOURS[0], charts.COLOURS[1]), strict=True)
        ]
        legend = {"orientation": "h", "y": -0.25}
        layout: dict[str, Any] = {
            "barmode": "stack",
            "height": 300,
            "wide": len(names) == 1,
            "legend": legend,
        }
        blocks.append(charts.figure(traces, charts.shorten(name), y=f"flows in {step / 60:g} min", **layout))
    return blocks + [f"These are {TOP} of the {len(names)} captures."] * (len(names) > TOP)


def _who(table: pl.DataFrame, contacts: Contacts, alerts: pl.DataFrame) -> list[Block]:
    if alerts.is_empty():
        return []
    own = alerts.filter(origin="home")
    whose = "your hosts" if len(own) else "outside hosts"
    alerts = own if len(own) else alerts
    hosts = alerts.group_by("capture", "host", maintain_order=True).agg(
        score=col("score").max(),
        incidents=pl.len(),
        flows=col("flows").sum(),
        behaviours=col("behaviour").unique(maintain_order=True).str.join(", "),
        first_seen=col("first_seen").min(),
        last_seen=col("last_seen").max(),
    )
    alerting = table.filter("alert", own=len(own) > 0)

    def most(rows: pl.DataFrame, name: str, title: str) -> charts.Figure:
        top = (
            rows.group_by(name)
            .agg(col("flows").sum())
            .sort("flows", name, descending=[True, False])
            .head(TOP)
        )
        top = contacts.named(top)
        return charts.bars(
            top[name], {"flows": top["flows"]}, f"{title}, in alerts on {whose}", "flows", height=320
        )

    named = alerts.with_columns(
        threat=pl.when(threat=UNKNOWN).then(pl.format("unknown ({})", "behaviour")).otherwise("threat")
    )
    return [
        *[Table(hosts.select(pl.exclude("capture"), "capture"), "Hosts to look at", 25)] * (len(own) > 0),
        most(alerting, "host", "Hosts"),
        most(alerting, "peer", "Peers"),
        most(alerting, "port", "Ports"),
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
        charts.bars(drift["feature"], {"distance": drift["distance"]}, title, xaxis={"range": [0, 1]}),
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


def _reading(flows: Flows, contacts: Contacts) -> list[Block]:
    homes = contacts.addresses.group_by("capture", maintain_order=True).agg(
        home_is=col("basis").first(),
        home_addresses=col("home").sum(),
        such_as=col("address").filter(col("home") & ~col("group")).head(4).str.join(", "),
    )
    blocks: list[Block] = [summary(flows.files), Table(files_table(flows.files, flows.skipped), "Files", 30)]
    malformed = malformed_table(flows.files)
    blocks += [Table(malformed, "Malformed rows", 30)] * (len(malformed) > 0)
    return [*blocks, Table(contacts.named(homes), "Your own addresses", 30)]
