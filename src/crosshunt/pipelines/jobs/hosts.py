"""The jobs that rank a host's processes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from crosshunt.pipelines.evaluation import hosts as evaluation
from crosshunt.pipelines.feature_selection import hosts as feature_selection
from crosshunt.pipelines.ingestion import hosts as ingestion
from crosshunt.pipelines.ingestion import prior as labs
from crosshunt.pipelines.ingestion import verdicts
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.parameters import (
    InputPath,
    Joined,
    Logs,
    Partitioned,
    Scoring,
    Source,
    Target,
    as_path,
)
from crosshunt.pipelines.reporting import hosts as reporting
from crosshunt.pipelines.reporting import prior as prior_report
from crosshunt.pipelines.reporting.triage import Triage
from crosshunt.pipelines.training import hosts as training
from crosshunt.pipelines.training import prior as pretraining


def _word_or_path(value: Any) -> Any:
    if value is None or str(value).lower() in ("builtin", "none"):
        return value and value.lower()
    if not as_path(value).exists():
        raise ValueError("give builtin, none, or the path of a model.zip that pretrain_hosts made")
    return as_path(value)


Views = Annotated[
    Joined[Literal["event", "exec", "parent", "netflow", "act"]] | None,
    BeforeValidator(
        lambda value: (None if value.lower() == "all" else value.lower()) if isinstance(value, str) else value
    ),
]
Prior = Annotated[Literal["builtin", "none"] | Path | None, BeforeValidator(_word_or_path)]


class Hosts(Logs, Partitioned, Triage):
    views: Views
    rules: InputPath | None
    truth: InputPath | None
    verdicts: InputPath | None


class InDomain(Hosts, Source):
    pass


class Ranking(Hosts):
    prior: Prior
    intel: InputPath | None


class ScoreHosts(Ranking, Scoring):
    pass


class Pretrain(Logs, Source):
    unlabelled: InputPath | None
    rules: InputPath | None

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if (self.unlabelled or self.rules) and not self.source:
            raise ValueError("This job needs labelled labs. Name their folder with source=.")
        return self


class Transfer(Ranking, Source, Target):
    source_labels: InputPath | None
    augment: Literal["none", "cgan", "vae", "both"] | None

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if self.source and not self.target:
            raise ValueError("A source needs a target to carry to. To rank one host, give it as target.")
        if self.source_labels and not self.source:
            raise ValueError(
                "source_labels needs a source. To offer labels of the target, give them as verdicts."
            )
        return self


class Baseline(Hosts, Source, Target):
    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise ValueError("This job needs both source and target. With a target alone, run transfer_p3.")
        return self


def _baseline(protocol: Literal["p1", "p2"]) -> Job:
    read = ingestion.source_stage().to_outputs("source") + ingestion.target_stage() + verdicts.stage()
    stages = [
        read,
        training.training_stage(protocol),
        evaluation.stage(aligned=False),
        reporting.stage(protocol),
    ]
    return Job(f"transfer_{protocol}", Baseline, stages)


JOBS = [
    Job(
        "transfer_p0",
        InDomain,
        [
            ingestion.target_stage("source") + verdicts.stage("source"),
            training.training_stage("p0"),
            evaluation.stage(aligned=False),
            reporting.stage("p0"),
        ],
    ),
    _baseline("p1"),
    _baseline("p2"),
    Job(
        "transfer_p3",
        Transfer,
        [
            ingestion.source_stage(),
            ingestion.target_stage() + verdicts.stage(),
            feature_selection.stage(),
            training.training_stage("p3"),
            evaluation.stage(aligned=True),
            reporting.stage("p3"),
        ],
    ),
    Job(
        "score_hosts",
        ScoreHosts,
        [
            ingestion.target_stage() + verdicts.stage(),
            training.scoring_stage(),
            evaluation.stage(aligned=False),
            reporting.stage(None),
        ],
    ),
    Job("pretrain_hosts", Pretrain, [labs.stage(), pretraining.stage(), prior_report.stage()]),
]
