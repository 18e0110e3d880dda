"""The job that compares detectors under the protocols P0 to P3."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from crosshunt.pipelines.evaluation import study as evaluation
from crosshunt.pipelines.ingestion import study as ingestion
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import Joined, Repeated, Target, Text
from crosshunt.pipelines.reporting import study as reporting

View = Annotated[
    Literal["all", "event", "exec", "parent", "netflow"], BeforeValidator(lambda name: str(name).lower())
]


class ProtocolStudy(Repeated, Target):
    systems: Joined[Text] | None
    views: Joined[View] | None
    detectors: Joined[Text] | None
    scenarios: Joined[Annotated[int, Field(ge=1, le=6)]]
    ablation: bool
    augment: Literal["none", "cgan", "vae", "both"] | None
    workers: NonNegativeInt | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        from crosshunt.detectors.study.registry import BUILT_IN, find_detector

        if (self.source is None) != (self.target is None):
            raise ValueError(
                "This job needs both source and target, each a folder of one subfolder a system."
            )
        for name in self.detectors or ():
            if name not in BUILT_IN:
                find_detector(name)
        return self


JOBS = [Job("protocol_study", ProtocolStudy, [ingestion.stage(), evaluation.stage(), reporting.stage()])]
