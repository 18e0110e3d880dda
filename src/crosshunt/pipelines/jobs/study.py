"""The jobs that compare detectors under the protocols P0 to P3."""

from crosshunt.pipelines.job import Job

JOBS: list[Job] = []
