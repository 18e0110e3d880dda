"""How well the flow detector does on the public captures. `python -m benchmarks flows --quality` runs it."""

import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.harness import DATA
from crosshunt.detectors.flows.contacts import find_contacts
from crosshunt.detectors.flows.detector import FlowDetector
from crosshunt.evaluation.flows import draw_shots, measure, only
from crosshunt.explain.flows import find_incidents
from crosshunt.kernels.keys import number_groups
from crosshunt.metrics.classification import binary_scores
from crosshunt.readers.flows.logs import read_flows
from crosshunt.simulate.flows import Traffic

SEEDS = range(3)
SOURCE, TARGET = "stratosphere", "iot23"
# A network is named by a part of its files' paths. Those of one site are left out of training together.
NETWORKS = {
    **{name: name for name in ("njrat", "Botnet-4", "SME-11", "idps", TARGET)},
    **dict.fromkeys(("Normal-40", "Normal-42", "Normal-43"), "CTU-Normal"),
}
METHODS = {
    "default": {},
    "default, Equation 1": {"adaptation": "moments"},
    "paper, no adaptation": {"preset": "paper", "adaptation": "none"},
    "paper, Equation 1": {"preset": "paper"},
}


@cache
def read(folder):
    flows, labels = read_flows(DATA / "flows" / folder)
    files = [replace(file, file=f"{folder}/{file.file}") for file in flows.files]
    return replace(flows, files=files), labels


@cache
def network(named="", without=None):
    """Flows, contacts and labels of the files whose path has `named` and not `without`."""
    tables, files, labels = [], [], []
    for flows, labelled in map(read, (TARGET, SOURCE)):
        kept = [file for file in flows.files if named in file.file and not (without and without in file.file)]
        rows = flows.from_files([file.file for file in kept])
        tables, files, labels = (
            [*tables, flows.table.filter(rows)],
            files + kept,
            [*labels, labelled.filter(rows)],
        )
    flows = replace(flows, table=pa.concat_tables(tables), files=files)
    return flows, find_contacts(flows), pl.concat(labels)


def nameless(labels):
    """Threat models change no score, so where names are not measured they are not trained."""
    return labels.with_columns(threat=pl.lit(""))


def run(source, target, seed=0, shots=0, **settings):
    flows, contacts, labels = target
    verdicts, truth = draw_shots(
        flows, nameless(labels), shots, seed, preset=settings.get("preset", "default")
    )
    taught = (source[1], nameless(source[2])) if source else (None, None)
    detector = FlowDetector(seed=seed, **settings).fit(*taught, contacts, verdicts)
    return measure(
        flows, find_incidents(contacts, detector.score(contacts)).flow_scores(flows, contacts), truth
    )


def spread(values):
    return f"{np.mean(values):.3f} ± {np.std(values):.3f}"


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")


def overall(runs):
    """Macro F1 over flows, units and windows."""
    scopes = runs, *([found[scope] for found in runs] for scope in ("units", "windows"))
    return [spread([found["macro_f1"] for found in scope]) for scope in scopes]


def zero_shot():
    source, target = network(SOURCE), network(TARGET)
    runs = {
        name: [run(source, target, seed, **settings) for seed in SEEDS] for name, settings in METHODS.items()
    }
    runs["evidence alone"] = [run(None, target)]
    rule = ('"TCP is malicious"', *runs["default"][0]["tcp_rule"].values(), "")
    table(
        "Zero-shot",
        ["Method", "Flows", "Units", "Windows"],
        [*((name, *overall(found)) for name, found in runs.items()), rule],
    )
    shown, rows = ("default", "evidence alone", "paper, Equation 1"), []
    for capture, counts in runs["default"][0]["captures"].items():
        means = [
            f"{np.mean([found['captures'][capture][count] for found in runs[name]]):,.0f}"
            for count in ("attack_flows_found", "false_alerts")
            for name in shown
        ]
        rows.append((capture, counts["attack_flows"], *means[:3], counts["benign_flows"], *means[3:]))
    table("By capture", ["Capture", "Attack flows", *shown, "Benign flows", *shown], rows)


def few_shot():
    source, target, rows = network(SOURCE), network(TARGET), []
    for preset in ("default", "paper"):
        for shots in (100, 500, 1000):
            runs = [run(source, target, seed, shots, preset=preset) for seed in SEEDS]
            rows.append((preset, shots, *overall(runs)))
    table("Few-shot", ["Preset", "Shots", "Flows", "Units", "Windows"], rows)


def left_out(seeds=SEEDS, presets=("default", "paper")):
    rows, by_capture = [], []
    for name, site in NETWORKS.items():
        source, target = network(without=site), network(name)
        runs = [[run(source, target, seed, preset=preset) for seed in seeds] for preset in presets]
        runs.append([run(None, target)])
        if "auc" in runs[0][0]:
            rows.append(
                (
                    name,
                    *(np.mean([found["macro_f1"] for found in part]) for part in runs),
                    runs[0][0]["tcp_rule"]["macro_f1"],
                )
            )
        else:
            print(
                f"{name} has no attack. False-alarm rates:",
                [round(float(np.mean([found["false_alarm_rate"] for found in part])), 4) for part in runs],
            )
        for capture, first in runs[0][0]["captures"].items():
            if first["macro_f1"] is not None:
                means = [np.mean([found["captures"][capture]["macro_f1"] for found in part]) for part in runs]
                by_capture.append([*means, first["tcp_rule_macro_f1"]])
    rows += [
        ("Mean", *np.mean([row[1:] for row in rows], axis=0)),
        ("Mean of captures", *np.mean(by_capture, axis=0)),
    ]
    table("Each network left out", ["Network", *presets, "Evidence alone", '"TCP is malicious"'], rows)


def in_domain():
    """The paper's first experiment: 70% of windows train. Beside it, the first 70% of each capture's."""
    rows, threats = [], {}
    for name in (TARGET, SOURCE):
        flows, contacts, labels = network(name)
        windows = number_groups(contacts.table["host"], contacts.table["window"])[contacts.of_flow]
        order = pl.col("window").rank("dense") / pl.col("window").n_unique()
        early = contacts.table.select(order.over("capture") <= 0.7).to_series().to_numpy()[contacts.of_flow]
        for split in ("random", "by time"):
            for preset in ("default", "paper"):
                runs, named_too = [], (name, split) == (TARGET, "random")
                for seed in SEEDS:
                    at_random = (np.random.default_rng(seed).random(windows.max() + 1) < 0.7)[windows]
                    train = at_random if split == "random" else early
                    scores = (
                        FlowDetector(preset, "none", seed)
                        .fit(contacts, only(labels if named_too else nameless(labels), train))
                        .score(contacts)
                    )
                    flow_scores = find_incidents(contacts, scores).flow_scores(flows, contacts, train)
                    runs.append(measure(flows, flow_scores, labels))
                    if named_too:
                        named, true = (
                            scores["threat"][contacts.of_flow].filter(~train),
                            labels["threat"].filter(~train),
                        )
                        for threat in filter(None, true.unique()):
                            f1 = binary_scores(true == threat, named.eq_missing(threat))["f1"]
                            threats.setdefault(threat, {}).setdefault(preset, []).append(f1)
                rows.append((name, split, preset, *overall(runs)))
    table("In-domain", ["Data", "Split", "Preset", "Flows", "Units", "Windows"], rows)
    rows = [
        (threat, len(f1["paper"]), np.mean(f1["default"]), np.mean(f1["paper"]))
        for threat, f1 in sorted(threats.items())
    ]
    table("Threats, F1 over flows", ["Threat", "Seeds that test it", "default", "paper"], rows)


def planted():
    """Add a beacon and a scan to a real server's day, and find their places among the alerts."""
    day, rows = DATA / "flows/formats/zeek/rita-2024-04-19", []
    real = read_flows(day)[0].to_frame()
    server = real.filter("dst_local")["dst_ip"].mode()[0]
    for period, jitter, ports in (
        (30, 0.1, 1000),
        (60, 0.3, 200),
        (300, 0.5, 50),
        (1800, 0.3, 20),
        (120, 0.8, 100),
    ):
        places = []
        for seed in SEEDS:
            traffic = Traffic(seed, real["time"].min().timestamp(), hours=24)
            traffic.beacon(server, "203.0.113.5", period=period, jitter=jitter)
            traffic.port_scan(server, "203.0.113.6", ports)
            with tempfile.TemporaryDirectory() as folder:
                traffic.log().write_csv(shutil.copytree(day, Path(folder, "day")) / "conn.log")
                contacts = find_contacts(read_flows(folder)[0])
            peers = find_incidents(contacts, FlowDetector().fit().score(contacts)).alerts["peer"].to_list()
            places.append(
                [
                    peers.index(peer) + 1 if peer in peers else np.inf
                    for peer in ("203.0.113.5", "203.0.113.6")
                ]
            )
        rows.append(
            (
                f"{period} s ± {jitter:.0%}",
                ports,
                *(f"{place:g}" for place in np.max(places, axis=0)),
                len(peers),
            )
        )
    table(
        "Planted, worst of the seeds",
        ["Beacon", "Ports scanned", "Beacon's place", "Scan's place", "Alerts"],
        rows,
    )


def quality():
    for experiment in (zero_shot, few_shot, left_out, in_domain, planted):
        experiment()
