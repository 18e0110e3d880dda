"""Write the protocol study's tables and report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.evaluation.protocols.study import StudyResults
    from crosshunt.reports.frame import Report


def write_tables(
    findings: StudyResults, tests: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, str]:
    from crosshunt.reports.latex import to_latex
    from crosshunt.reports.study.tables import for_print

    return findings.results, findings.ablation, findings.fidelity, to_latex(for_print(findings, tests))


def write_report(findings: StudyResults, tests: pl.DataFrame) -> tuple[Report, str]:
    from crosshunt.reports.study.page import study_report

    report = study_report(findings, tests)
    return report, "\n".join([*report.notices, report.headline])


def stage() -> Pipeline:
    """`results`, `ablation`, `fidelity`, `latex` and `report`."""
    inputs = ["findings", "evaluation"]
    return Pipeline(
        [
            Node(write_tables, inputs, ["results", "ablation", "fidelity", "latex"], name="write_tables"),
            Node(write_report, inputs, ["report", "headline"], name="write_report"),
        ]
    )
