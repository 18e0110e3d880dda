"""The job that selects features."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from crosshunt.pipelines.evaluation import selection as evaluation
from crosshunt.pipelines.feature_selection import selection as feature_selection
from crosshunt.pipelines.ingestion import tables as ingestion
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import Joined, Source, Text, Times
from crosshunt.pipelines.reporting import selection as reporting
from crosshunt.pipelines.table_parameters import SourceColumns

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _seconds(value: Any) -> float:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|m|min|h|d)", str(value).lower())):
        raise ValueError("write a length of time, such as 30m, 6h or 2d")
    return float(match[1]) * SECONDS[match[2]]


class Selection(Source, SourceColumns, Times):
    k: PositiveInt | None
    compare: bool
    classifiers: Joined[Literal["forest", "svm", "tree", "network", "boosting", "bayes", "xgboost"]] | None
    folds: int = Field(ge=2, le=100)
    training_rows: int = Field(ge=100)
    time_column: Text | None
    drift_window: Annotated[timedelta, BeforeValidator(_seconds)] | None


STAGES = [
    ingestion.source_stage(with_target=False),
    feature_selection.stage(),
    evaluation.stage(),
    reporting.stage(),
]
JOBS = [Job("select_features", Selection, STAGES)]
