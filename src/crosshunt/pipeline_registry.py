"""Every job, by name."""

from kedro.pipeline import Pipeline

from crosshunt.pipelines.jobs import flows, hosts, hunt, selection, study, tables, transvae

DEFAULT_JOB = "transfer_p3"
_FAMILIES = (hunt, hosts, study, flows, selection, tables, transvae)
JOBS = {job.name: job for family in _FAMILIES for job in family.JOBS}


def register_pipelines() -> dict[str, Pipeline]:
    """Kedro's entry point."""
    pipelines = {name: job.pipeline() for name, job in JOBS.items()}
    return {"__default__": pipelines[DEFAULT_JOB], **pipelines}
