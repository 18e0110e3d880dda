"""The jobs that select features."""

from crosshunt.pipelines.job import Job

JOBS: list[Job] = []
