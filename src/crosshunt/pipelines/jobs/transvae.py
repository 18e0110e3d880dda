"""The jobs that train and study DF-TransVAE."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from crosshunt.pipelines.evaluation import tables as table_evaluation
from crosshunt.pipelines.evaluation import transvae as evaluation
from crosshunt.pipelines.feature_selection import tables as selection
from crosshunt.pipelines.ingestion import tables as table_ingestion
from crosshunt.pipelines.ingestion import transvae as ingestion
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import Joined, Source, Target, Tasks, Text
from crosshunt.pipelines.reporting import transvae as reporting
from crosshunt.pipelines.table_parameters import SelectionStage, SourceColumns, TargetColumns
from crosshunt.pipelines.training import transvae as training


class Network(Source, SourceColumns):
    transvae: dict[str, Any]

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        from crosshunt.detectors.transvae.settings import settings

        settings(self.preset, self.transvae)
        return self


class Classifying(Network, Target, TargetColumns, SelectionStage):
    explain: Text

    @field_validator("explain")
    @classmethod
    def _check_explain(cls, explain: str) -> str:
        if explain != "all" and not explain.isdecimal():
            raise ValueError("give a number of rows, or all")
        return explain


class Studying(Network, Tasks):
    parts: Joined[Literal["baselines", "search", "ablations", "sweep", "umap"]]
    budget: Literal["quick", "full"] | None
    trials: NonNegativeInt | None
    max_d_model: int | None = Field(ge=16)


JOBS = [
    Job(
        "transvae",
        Classifying,
        [
            table_ingestion.source_stage(with_target=True),
            ingestion.stage(),
            selection.stage(labels="training_labels"),
            training.stage(),
            table_evaluation.stage(),
            evaluation.stage(),
            reporting.stage(),
        ],
    ),
    Job(
        "transvae_study",
        Studying,
        [ingestion.study_stage(), evaluation.study_stage(), reporting.study_stage()],
    ),
]
