"""The jobs that hunt in network flows."""

from crosshunt.pipelines.job import Job

JOBS: list[Job] = []
