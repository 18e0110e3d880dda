"""Explain the top behaviours, and write the triage list and the exports."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kedro.pipeline import Pipeline

from crosshunt.pipelines.parameters import Common

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.records.behaviours import Behaviours
    from crosshunt.reports.frame import Section

REPORT_INPUTS: list[str] = []
"""The datasets that `sections` takes by name, beside `target` and `evidence`."""


class Triage(Common):
    """The parameters of this stage."""


def sections(target: Behaviours, evidence: pl.DataFrame) -> list[Section]:
    """What stands first in the report."""
    return []


def stage() -> Pipeline:
    """From `target`, `evidence` and `verdicts`."""
    return Pipeline([])
