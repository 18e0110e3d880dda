"""Write a host ranking and its report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

from crosshunt.pipelines.reporting import triage
from crosshunt.pipelines.reporting.rules import stage as rules_stage

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.evaluation.hosts import Alignment, RankingQuality
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.reports.charts import Figure
    from crosshunt.reports.frame import Report
    from crosshunt.selection.attributes import AttributeSelection

P3_FIGURES = ["scores_figure", "before_figure", "after_figure"]


def rank_processes(target: Behaviours, evidence: pl.DataFrame) -> pl.DataFrame:
    """The target's processes, most suspect first."""
    return target.per_process(
        evidence.drop("nearest_attack", "nearest_attack_similarity", "source_trust", "words")
    )


def draw_curves(ranker: TransferRanker) -> Figure | None:
    from crosshunt.reports import hosts

    return None if ranker.networks_ is None else hosts.curves_figure(ranker.networks_.curves_)


def draw_transfer(selection: AttributeSelection | None, embedded: pl.DataFrame) -> list[Figure | None]:
    """The figures of P3 that Kedro-Viz shows too."""
    from crosshunt.reports import hosts

    if selection is None:
        return [None] * len(P3_FIGURES)
    return [
        hosts.scores_figure(selection),
        hosts.embeddings_figure(embedded, "before", "Latent vectors before alignment"),
        hosts.embeddings_figure(embedded, "siamese", "Siamese outputs after alignment"),
    ]


def write_report(
    ranker: TransferRanker,
    target: Behaviours,
    evidence: pl.DataFrame,
    quality: RankingQuality,
    curves_figure: Figure | None = None,
    source: Behaviours | None = None,
    selection: AttributeSelection | None = None,
    alignment: Alignment | None = None,
    **more: Any,
) -> tuple[Report, str]:
    """Each job passes what it has. `more` holds P3's figures and the triage page's inputs."""
    from crosshunt.reports import hosts, rules
    from crosshunt.reports.frame import Report, Section

    sections = triage.sections(target, evidence, **{name: more[name] for name in triage.REPORT_INPUTS})
    sections.append(hosts.evidence_section(target, evidence))
    sections += rules.rules_sections(more["coverage"], more["skipped"])
    if len(quality.places):
        sections.append(hosts.attacks_section(target, evidence, quality))
    if selection:
        sections.append(hosts.selection_section(selection, more["scores_figure"]))
    if curves_figure:
        aligned = (
            hosts.alignment_blocks(alignment, more["before_figure"], more["after_figure"])
            if alignment and source
            else []
        )
        sections.append(Section("Training", [curves_figure, *aligned]))
    notices = [
        *hosts.method_notices(ranker, target, evidence),
        *(source.notices if source else []),
        *target.notices,
    ]
    report = Report("Suspect processes", hosts.headline(target, quality), sections, notices, target.simulated)
    return report, "\n".join([*notices, report.headline])


def stage(protocol: str | None) -> Pipeline:
    """`ranking` and `report`, for a protocol, or for scoring with a saved model."""
    nodes = [Node(rank_processes, ["target", "evidence"], "ranking", name="rank_processes")]
    inputs = ["target", "evidence", "coverage", "skipped", *triage.REPORT_INPUTS]
    if protocol:
        nodes.append(Node(draw_curves, "model", "curves_figure", name="draw_curves"))
        inputs += ["curves_figure"] + ["source"] * (protocol != "p0")
    if protocol == "p3":
        nodes.append(Node(draw_transfer, ["selection", "embeddings"], P3_FIGURES, name="draw_transfer"))
        inputs += ["selection", "alignment", *P3_FIGURES]
    named = {"ranker": "model" if protocol else "chosen_model", "quality": "evaluation"} | {
        name: name for name in inputs
    }
    return Pipeline(
        [
            *nodes,
            triage.stage(),
            rules_stage(),
            Node(write_report, named, ["report", "headline"], name="write_report"),
        ]
    )
