"""Rank a hunt's processes and score its flows, with the other jobs' steps, and join what they find."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.pipelines.feature_selection import flows as flow_features
from crosshunt.pipelines.ingestion import flows as flow_reading
from crosshunt.pipelines.ingestion import hosts as host_reading
from crosshunt.pipelines.ingestion.flows import parameters
from crosshunt.pipelines.ingestion.hunt import Families
from crosshunt.pipelines.training import flows as flow_steps
from crosshunt.pipelines.training import hosts as host_steps

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import FlowDetector
    from crosshunt.detectors.flows.partitioned import PartitionedContacts
    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.explain.flow_partitions import PartitionedScores
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.incidents.incident import Incidents
    from crosshunt.incidents.memory import Memory
    from crosshunt.readers.flows.spilt import SpiltFlows
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.records.flows import Flows

MODELS = {"TransferRanker": "transfer_p3", "FlowDetector": "flow_transfer"}


def fit_ranker(
    target: Behaviours | None,
    taught: Families,
    source: Path | None,
    source_labels: Path | None,
    model_path: Path | None,
    data_dir: Path,
    prior: str | Path | None,
    seed: int,
    device: Any,
    **reading: Any,
) -> TransferRanker | None:
    """The saved one at `model_path`, or one fitted on the source's host logs, or on none."""
    if target is None:
        return None
    if saved := _saved("TransferRanker", model_path):
        return host_steps.load_model(target, data_dir, saved, prior)
    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.records.labels import count_attacks

    ranker = TransferRanker(
        seed=seed, device=device, prior=host_steps.chosen_prior(prior or "builtin", data_dir)
    )
    if "hosts" not in taught:
        return ranker.fit(None, None, target)
    reading["column_map"] = taught["hosts"]
    other = host_reading.read_source(source, source, **reading)
    assert other is not None
    return ranker.fit(
        other, count_attacks(other, host_reading.read_source_labels(source, None, source_labels)), target
    )


def weigh_evidence(
    ranker: TransferRanker | None,
    target: Behaviours,
    verdicts: pl.DataFrame,
    intel: Path | None,
    memory: Memory,
) -> pl.DataFrame | None:
    return (
        None
        if ranker is None
        else host_steps.weigh_evidence(ranker, target, verdicts, intel, memory.evidence(target))
    )


def fit_detector(
    flows: SpiltFlows | None, taught: Families, model_path: Path | None, adaptation: Any, **options: Any
) -> FlowDetector | None:
    """The saved one at `model_path`, or one fitted on the source's flows, or on none."""
    if flows is None:
        return None
    from crosshunt.detectors.flows.detector import FlowDetector

    if saved := _saved("FlowDetector", model_path):
        return FlowDetector.load(saved)
    detector = FlowDetector(adaptation=adaptation, seed=options["seed"])
    if "flows" not in taught:
        return detector.fit()
    options["column_map"] = taught["flows"]
    source, labels = flow_reading.read_source(**{name: options[name] for name in flow_reading.READING})
    contacts = flow_features.describe_source(source, options["window_seconds"], options["home_networks"])
    return detector.fit(contacts, labels)


def describe_flows(
    flows: SpiltFlows | None, detector: FlowDetector, memory: Memory, window_seconds: int, **options: Any
) -> PartitionedContacts | None:
    """The contacts, with what the weeks before them say of their peers."""
    if flows is None:
        return None
    seconds, history = detector.window_seconds_ or window_seconds, memory.history_before(flows.start)
    return flow_features.describe(flows, seconds, history=history, whole=detector.adapts, **options)


def score_flows(
    detector: FlowDetector | None,
    flows: SpiltFlows,
    contacts: PartitionedContacts,
    verdicts: pl.DataFrame,
    allow_list: Path | None,
    intel: Path | None,
    **running: Any,
) -> PartitionedScores | None:
    if detector is None:
        return None
    from crosshunt.explain.flow_partitions import Scoring, score_partitions
    from crosshunt.partitions.runner import open_runner

    scoring = Scoring.with_lists(detector, intel, allow_list, verdicts)
    with open_runner(**running) as runner:
        return score_partitions(flows, contacts, scoring, runner, None).kept(runner)


def take_excerpt(
    flows: SpiltFlows | None, hosts: Behaviours | None, **options: Any
) -> tuple[Flows, Contacts, FlowFindings] | tuple[None, None, None]:
    """It has the traffic with the peers of the host logs, by which processes are tied to alerts."""
    if flows is None:
        return None, None, None
    peers = hosts.connections["remote_address"].drop_nulls().unique().to_list() if hosts else []
    return flow_steps.take_excerpt(flows, peers=peers, **options)


def join_findings(
    target: Behaviours | None,
    evidence: pl.DataFrame,
    flows: Flows | None,
    contacts: Contacts,
    findings: FlowFindings,
    memory: Memory,
) -> Incidents:
    from crosshunt.incidents import joining

    hosts = None if target is None else (target, evidence)
    return joining.join_findings(hosts, None if flows is None else (flows, contacts, findings), memory)


def _saved(holds: str, model_path: Path | None) -> Path | None:
    """The bundle of that class at `model_path`, which is a bundle or a data folder."""
    if model_path is None:
        return None
    from crosshunt.bundle import read_manifest
    from crosshunt.datasets.bundles import choose_model

    found = [choose_model(job, model_path, model_path, simulated_target=False) for job in MODELS.values()]
    held = {read_manifest(path)["holds"]: path for path in found}
    if held.keys().isdisjoint(MODELS):
        raise UserError(f"{model_path}: holds no model of {' or '.join(MODELS.values())}.")
    return held.get(holds)


def stage() -> Pipeline:
    """`host_evidence`, `flow_findings`, and the `joined` incidents."""
    taught = {"taught": "source_families"} | parameters("source", "model_path")
    for_ranker = host_reading.READING | parameters("source_labels", "data_dir", "prior", "seed", "device")
    spilt, running = {"flows": "target_flows"}, flow_reading.RUNNER
    network = parameters("home_networks", "window_seconds")
    fitting = flow_reading.reading_inputs(has_source=True) | spilt | network | parameters("adaptation")
    describing = spilt | network | running | parameters("partition_rows")
    known = {"detector": "flow_detector", "memory": "memory"}
    on_hosts, on_flows = ["host_target", "host_evidence"], ["flow_target", "flow_contacts"]
    weighing = ["host_ranker", "host_target", "host_verdicts", "params:intel", "memory"]
    stored = spilt | running | {"contacts": "target_partitions"}
    scoring = (
        stored
        | {"detector": "flow_detector", "verdicts": "flow_verdicts"}
        | parameters("allow_list", "intel")
    )
    taking = stored | {"scores": "scored_partitions", "hosts": "host_target"}
    return Pipeline(
        [
            Node(
                fit_ranker, for_ranker | taught | {"target": "host_target"}, "host_ranker", name="fit_ranker"
            ),
            Node(weigh_evidence, weighing, "host_evidence", name="weigh_evidence"),
            Node(fit_detector, fitting | taught, "flow_detector", name="fit_detector"),
            Node(describe_flows, describing | known, "target_partitions", name="describe_flows"),
            Node(score_flows, scoring, "scored_partitions", name="score_flows"),
            Node(take_excerpt, taking, [*on_flows, "flow_findings"], name="take_excerpt"),
            Node(
                join_findings,
                [*on_hosts, *on_flows, "flow_findings", "memory"],
                "joined",
                name="join_findings",
            ),
        ]
    )
