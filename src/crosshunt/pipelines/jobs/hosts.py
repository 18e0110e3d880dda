"""The jobs that rank a host's processes."""

from crosshunt.pipelines.job import Job

JOBS: list[Job] = []
