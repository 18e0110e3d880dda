"""`kedro run`, changed so that values stay as typed, and a user's mistake ends in one line."""

import atexit
import gc
import logging
import re
from copy import copy
from typing import Any

import click
from kedro.framework.cli import project
from omegaconf import OmegaConf

from crosshunt.errors import UserError, suggest

# YAML would also turn `no` into False, `007` into 7 and `1.10` into 1.1, which are other names.
_YAML_VALUE = re.compile(r"""null|true|false|-?(0|[1-9]\d*)(\.\d*[1-9])?|\d+e-\d+|\[.*\]|'.*'|".*\"""")


def _parse_parameters(_context: click.Context, _option: click.Parameter, given: Any) -> Any:
    if isinstance(given, dict):  # from --config
        return given
    items = []
    for item in filter(None, map(str.strip, given.split(","))):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise click.ClickException(
                f"--params: '{item}' is not NAME=VALUE. A comma ends a value, so join a list with +."
            )
        quoted = "'" + value.replace("'", "''") + "'"
        items.append(f"{name}={value if _YAML_VALUE.fullmatch(value) else quoted}")
    return OmegaConf.to_container(OmegaConf.from_dotlist(items))


def _options() -> list[click.Parameter]:
    options = [copy(option) for option in project.run.params]
    next(option for option in options if option.name == "params").callback = _parse_parameters
    return options


@click.group(name="crosshunt")
def cli() -> None:
    """Kedro looks for the project's commands here."""


@cli.command(params=_options(), context_settings={"help_option_names": ["-h", "--help"]})
def run(pipeline: str | None, pipelines: list[str], **options: Any) -> None:
    """Run a job: --pipeline=JOB --params source=PATH,target=PATH. The default job is transfer_p3."""
    from crosshunt.pipeline_registry import JOBS

    gc.set_threshold(100_000)  # importing torch and its like makes so many objects that collecting slows it
    atexit.register(gc.freeze)  # and would slow the exit too
    logging.raiseExceptions = False  # a closed pipe, as after `| head`, must not end in tracebacks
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
