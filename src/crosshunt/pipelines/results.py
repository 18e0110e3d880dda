"""Reopening the newest run in a `data_dir`, for `crosshunt triage`."""

from pathlib import Path

from kedro.io import DataCatalog

from crosshunt.datasets.versioned import saved_versions
from crosshunt.errors import UserError
from crosshunt.pipelines.job import Job
from crosshunt.pipelines.reporting import flows, hunt, triage
from crosshunt.triage.review import Review

PAGES = [hunt.PAGE, triage.PAGE, flows.PAGE]
"""A job's page is the first of these whose datasets it has."""


def newest_review(jobs: list[Job], catalog: DataCatalog, data_dir: Path) -> tuple[Path, Review]:
    """The newest report that has a triage page, and that run's findings."""
    runs = [
        (report, job, page)
        for job in jobs
        for report in saved_versions(data_dir / "08_reporting" / job.name / "report.html")[:1]
        if (page := _page_of(job))
    ]
    if not runs:
        raise UserError(f"{data_dir} holds no hunt yet. Run `crosshunt hunt LOGS` first, or give --data-dir.")
    report, job, page = max(runs, key=lambda run: run[0].parent.name)
    names = [*page.datasets, *page.served]
    loaded = [catalog[f"{job.name}.{name}"].load_as_of(report.parent.name) for name in names]  # type: ignore[attr-defined]
    return report, page.review(*loaded)


def _page_of(job: Job) -> triage.Page | None:
    names = {name.removeprefix(f"{job.name}.") for name in job.pipeline().datasets()}
    return next((page for page in PAGES if set(page.datasets) <= names), None)
