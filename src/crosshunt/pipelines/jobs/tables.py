"""The jobs that transfer between tables and score them."""

from crosshunt.pipelines.job import Job

JOBS: list[Job] = []
