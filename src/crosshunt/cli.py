"""`kedro run`, changed so that a user's mistake ends in one line on standard error."""

import atexit
import gc
from typing import Any

import click
from kedro.framework.cli import project

from crosshunt.errors import UserError, suggest


@click.group(name="crosshunt")
def cli() -> None:
    """Kedro looks for the project's commands here."""


@cli.command(params=project.run.params, context_settings={"help_option_names": ["-h", "--help"]})
def run(pipeline: str | None, pipelines: list[str], **options: Any) -> None:
    """Run a job: --pipeline=JOB --params source=PATH,target=PATH. The default job is transfer_p3."""
    from crosshunt.pipeline_registry import JOBS

    gc.set_threshold(100_000)  # importing torch and its like makes so many objects that collecting slows it
    atexit.register(gc.freeze)  # and would slow the exit too
    names = [pipeline, *pipelines] if pipeline else pipelines
    try:
        for name in set(names) - {*JOBS, "__default__"}:
            raise UserError(f"Unknown job '{name}'. {suggest(name, JOBS)}")
        project.run.callback(pipeline=None, pipelines=names, **options)  # type: ignore[misc]
    except Exception as error:
        message = _mistake(error)
        if message is None:
            raise
        click.echo("Error: " + "".join(char if char.isprintable() else " " for char in message), err=True)
        raise SystemExit(1) from error


def _mistake(error: BaseException | None) -> str | None:
    """What to tell the user, if the error is theirs to mend. Kedro wraps the errors of datasets."""
    while error is not None:
        if isinstance(error, UserError):
            return str(error)
        if isinstance(error, OSError) and error.errno:
            return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        if isinstance(error, ValueError) and str(error).startswith(
            "Pipeline "
        ):  # a node or tag that is not there
            return str(error)
        error = error.__cause__
    return None
