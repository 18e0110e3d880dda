"""Explain the top behaviours, and write the triage list and the exports."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from urllib.parse import urlsplit

from kedro.pipeline import Node, Pipeline
from pydantic import PositiveFloat, PositiveInt, field_validator, model_validator

from crosshunt.pipelines.parameters import Common, Group, Text

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.explain.findings import Findings
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.reports.frame import Section
    from crosshunt.triage.review import Review

KEY_VARIABLE = "CROSSHUNT_LLM_KEY"  # not a parameter, because each run records its parameters
REPORT_INPUTS = ["findings", "standing_verdicts"]
"""The datasets that `sections` takes by name, beside `target` and `evidence`."""


class Page(NamedTuple):
    """How a job's triage page is made from its datasets, so that `crosshunt triage` can make it again."""

    review: Callable[..., Review]
    datasets: list[str]
    served: tuple[str, ...] = ()
    """Further datasets, which only the server passes to `review`."""


class Llm(Group):
    """An OpenAI-compatible endpoint."""

    url: Text | None
    model: Text | None
    top: PositiveInt
    timeout: PositiveFloat

    @field_validator("url")
    @classmethod
    def _is_plain_http(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url and (parts.scheme not in ("http", "https") or not parts.hostname):
            raise ValueError("give the API's base, such as http://localhost:11434/v1")
        if parts.username or parts.query:
            raise ValueError(f"each run records this address, so put the key in the variable {KEY_VARIABLE}")
        return url


class Triage(Common):
    """The parameters of this stage."""

    triage_top: PositiveInt
    export_top: PositiveInt
    llm: Llm

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if bool(self.llm.url) != bool(self.llm.model):
            raise ValueError("llm.url and llm.model go together. Give both, or neither.")
        return self


def explain_findings(
    target: Behaviours, evidence: pl.DataFrame, top: int, exported: int, llm: Llm
) -> Findings:
    """The top behaviours in words, with a language model's reading if the user named one."""
    from crosshunt.detectors.evidence import PARTS
    from crosshunt.explain.findings import explain

    findings = explain(target, evidence, PARTS, max(top, exported))
    if not (llm.url and llm.model):
        return findings
    from crosshunt.explain.language_model import LanguageModel

    return LanguageModel(llm.url, llm.model, os.environ.get(KEY_VARIABLE), llm.timeout).annotate(
        findings, llm.top, target
    )


def export_findings(
    findings: Findings, target: Behaviours, top: int
) -> tuple[pl.DataFrame, str, dict[str, Any]]:
    """For a spreadsheet, a SIEM and the ATT&CK Navigator."""
    from crosshunt.explain.exports import ecs_lines, navigator_layer

    return findings.to_frame(), ecs_lines(findings, target, top), navigator_layer(findings, top)


def review(target: Behaviours, evidence: pl.DataFrame, findings: Findings, standing: pl.DataFrame) -> Review:
    """The one list of a host job."""
    from crosshunt.triage.hosts import HostListing
    from crosshunt.triage.review import Review

    return Review([HostListing(target, evidence, findings, standing)], notices=findings.notices)


PAGE = Page(review, ["target", "evidence", *REPORT_INPUTS])


def sections(
    target: Behaviours, evidence: pl.DataFrame, findings: Findings, standing_verdicts: pl.DataFrame
) -> list[Section]:
    """What stands first in the report."""
    from crosshunt.triage.page import triage_section

    return [triage_section(review(target, evidence, findings, standing_verdicts))]


def stage() -> Pipeline:
    """From `target` and `evidence`."""
    settings = ["params:triage_top", "params:export_top", "params:llm"]
    return Pipeline(
        [
            Node(explain_findings, ["target", "evidence", *settings], "findings", name="explain_findings"),
            Node(
                export_findings,
                ["findings", "target", "params:export_top"],
                ["explanations", "ecs", "navigator"],
                name="export_findings",
            ),
        ]
    )
