"""The jobs that hunt in network flows."""

from ipaddress import ip_network
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from crosshunt.pipelines.evaluation.flows import measuring
from crosshunt.pipelines.feature_selection.flows import contacts, windows
from crosshunt.pipelines.ingestion.flows import reading
from crosshunt.pipelines.ingestion.verdicts import flow_stage
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import InputPath, Joined, Logs, Partitioned, Scoring, Source, Target, Text
from crosshunt.pipelines.reporting.flows import reporting
from crosshunt.pipelines.training.flows import loading, scoring, training

Network = Annotated[Text, AfterValidator(lambda name: str(ip_network(name, strict=False)))]


class FlowLogs(Target, Logs, Partitioned):
    captures: Literal["auto", "one", "file"]
    benign: Joined[Text] | None


class FlowWindows(FlowLogs):
    window_seconds: int = Field(ge=1, le=31 * 86400)


class FlowHunt(FlowLogs):
    home_networks: Joined[Network] | None
    allow_list: InputPath | None
    intel: InputPath | None
    verdicts: InputPath | None
    partition_rows: PositiveInt


class FlowTransfer(FlowHunt, FlowWindows, Source):
    shots: NonNegativeInt
    adaptation: Literal["auto", "none", "moments"]


class ScoreFlows(FlowHunt, Scoring):
    pass


JOBS = [
    Job("flow_windows", FlowWindows, [windows()]),
    Job(
        "flow_transfer",
        FlowTransfer,
        [
            reading(training=True) + flow_stage(),
            contacts(training=True),
            training() + scoring("model"),
            measuring(),
            reporting("model"),
        ],
    ),
    Job(
        "score_flows",
        ScoreFlows,
        [
            loading(),
            reading(training=False) + flow_stage(),
            contacts(training=False),
            scoring("detector"),
            measuring(),
            reporting("detector"),
        ],
    ),
]
