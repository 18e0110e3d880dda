"""The job that hunts in any mix of host and flow logs."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from crosshunt.pipelines.ingestion import hunt as ingestion
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.jobs.flows import FlowHunt, FlowWindows
from crosshunt.pipelines.jobs.hosts import Prior, Views
from crosshunt.pipelines.parameters import InputPath, Scoring, Source
from crosshunt.pipelines.reporting import hunt as reporting
from crosshunt.pipelines.reporting.triage import Triage
from crosshunt.pipelines.training import hunt as training


class Hunt(FlowHunt, FlowWindows, Triage, Source, Scoring):
    preset: Literal["default"]  # the papers' scores are on no scale on which findings could be compared
    views: Views
    rules: InputPath | None
    prior: Prior
    source_labels: InputPath | None
    adaptation: Literal["auto", "none", "moments"]
    top: PositiveInt
    only_new: bool
    memory_days: NonNegativeInt = Field(le=36500)

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if self.source and not self.target:
            raise ValueError("A source needs a target to carry to. Give the logs to hunt in as target.")
        if self.source and self.model_path:
            raise ValueError("A saved model has had its source. Give source or model_path, not both.")
        if self.source_labels and not self.source:
            raise ValueError("source_labels needs a source. Give labels of the target as verdicts.")
        return self


JOBS = [
    Job(
        "hunt", Hunt, [ingestion.stage(), training.stage(), reporting.stage()], listed=("incidents", "report")
    )
]
