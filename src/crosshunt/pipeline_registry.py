"""Every job, by name."""

from collections.abc import Iterator, Mapping

from kedro.pipeline import Pipeline

from crosshunt.pipelines.jobs import flows, hosts, hunt, selection, study, tables, transvae

DEFAULT_JOB = "transfer_p3"
_FAMILIES = (hunt, hosts, study, flows, selection, tables, transvae)
JOBS = {job.name: job for family in _FAMILIES for job in family.JOBS}


class _Pipelines(Mapping[str, Pipeline]):
    """Each is put together when it is first asked for, since a run needs only one."""

    def __getitem__(self, name: str) -> Pipeline:
        return JOBS[DEFAULT_JOB if name == "__default__" else name].pipeline()

    def __iter__(self) -> Iterator[str]:
        return iter(["__default__", *JOBS])

    def __len__(self) -> int:
        return len(JOBS) + 1


def register_pipelines() -> Mapping[str, Pipeline]:
    """Kedro's entry point."""
    return _Pipelines()
