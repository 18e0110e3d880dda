"""Report on a new prior."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.detectors.prior.model import Prior
    from crosshunt.records.behaviours import Lab
    from crosshunt.reports.frame import Report


def write_report(prior: Prior, labs: list[Lab], found: pl.DataFrame) -> tuple[Report, str]:
    from crosshunt.reports.prior import prior_report

    report = prior_report(prior, labs, found)
    return report, "\n".join([*report.notices, report.headline])


def stage() -> Pipeline:
    """`report`."""
    return Pipeline(
        [Node(write_report, ["model", "source", "evaluation"], ["report", "headline"], name="write_report")]
    )
