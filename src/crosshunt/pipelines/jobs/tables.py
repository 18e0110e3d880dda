"""The jobs that transfer between tables, study that transfer, and score tables."""

from typing import Annotated, Literal

from pydantic import Field

from crosshunt.pipelines.evaluation import tables as evaluation
from crosshunt.pipelines.feature_selection import tables as feature_selection
from crosshunt.pipelines.ingestion import tables as ingestion
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import Common, Joined, Scoring, Source, Target, Tasks, Text
from crosshunt.pipelines.reporting import tables as reporting
from crosshunt.pipelines.table_parameters import SelectionStage, SourceColumns, TargetColumns
from crosshunt.pipelines.training import tables as training

Method = Literal["default", "no-source", "paper", "forest", "base", "hemap", "hetl", "hemmd"]
Variant = Literal["paper-leaky_relu", "paper-prelu", "paper-elu"]


class Mmd(Common):
    labels_per_class: Joined[Annotated[int, Field(ge=2)]] | None
    mmd_architecture: Literal["small", "wide", "deep"] | None
    activation: Literal["relu", "leaky_relu", "prelu", "elu"] | None
    alpha: Annotated[float, Field(ge=0, le=1000)] | None


class MmdTransfer(Source, Target, SourceColumns, TargetColumns, SelectionStage, Mmd):
    same_columns: dict[Text, Text]
    label_next: int = Field(ge=1, le=500)


class MmdStudy(Tasks, Mmd):
    mmd_methods: Joined[Method | Variant] | None


class TableScoring(Scoring, TargetColumns):
    model: Literal["mmd", "transvae"]


JOBS = [
    Job(
        "mmd_transfer",
        MmdTransfer,
        [
            ingestion.source_stage(with_target=True),
            ingestion.partly_labelled_target_stage(),
            feature_selection.stage(),
            training.transfer_stage(),
            evaluation.stage(),
            reporting.transfer_stage(),
        ],
    ),
    Job("mmd_study", MmdStudy, [ingestion.study_stage(), evaluation.study_stage(), reporting.study_stage()]),
    Job(
        "score_table",
        TableScoring,
        [ingestion.scoring_stage(), training.scoring_stage(), evaluation.stage(), reporting.scoring_stage()],
    ),
]
