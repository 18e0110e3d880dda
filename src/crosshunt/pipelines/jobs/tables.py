"""The jobs that transfer between tables and score them."""

from typing import Literal

from crosshunt.pipelines.evaluation import tables as evaluation
from crosshunt.pipelines.ingestion import tables as ingestion
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import Scoring
from crosshunt.pipelines.reporting import tables as reporting
from crosshunt.pipelines.table_parameters import SelectionStage, TargetColumns
from crosshunt.pipelines.training import tables as training


class TableScoring(Scoring, TargetColumns, SelectionStage):
    model: Literal["mmd", "transvae"]


JOBS = [
    Job(
        "score_table",
        TableScoring,
        [ingestion.scoring_stage(), training.scoring_stage(), evaluation.stage(), reporting.scoring_stage()],
    ),
]
