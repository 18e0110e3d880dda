"""The jobs that train and study DF-TransVAE."""

from crosshunt.pipelines.job import Job

JOBS: list[Job] = []
