"""`kedro run`, changed so that values stay as typed, and a user's mistake ends in one line."""

import atexit
import gc
import io
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import click
import yaml
from kedro.config import MissingConfigException
from kedro.framework.cli import project
from kedro.pipeline import Pipeline
from kedro.utils import load_obj
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from crosshunt.errors import UserError, suggest

# YAML would also turn `no` into False, `007` into 7 and `1.10` into 1.1, which are other names.
_YAML_VALUE = re.compile(r"""null|true|false|-?(0|[1-9]\d*)(\.\d*[1-9])?|'[^']*'|"[^"\\]*\"""")
_FILTERS = {
    **{name: name for name in ("tags", "node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs")},
    "namespaces": "node_namespaces",
}


def _read_config(context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
    """Make the file's options the defaults, and keep its `params` for the command line to add to."""
    if path is None:
        return None
    try:
        content: Any = OmegaConf.to_container(OmegaConf.load(path))
        options = content["run"]
        context.meta["params"] = options.pop("params", None) or {}
    except (yaml.YAMLError, UnicodeDecodeError, OmegaConfBaseException) as error:
        raise click.ClickException(f"{path}: {_one_line(str(error))}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise click.ClickException(f"{path}: the options must stand under `run:`.") from error
    for name in set(options) - {option.name for option in context.command.params}:
        raise click.ClickException(f"{path}: '{name}' is no option. Parameters go under `run: params:`.")
    context.default_map = options
    return path


def _merge_parameters(context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> Any:
    """Those of `--config`, and then each `--params` in turn."""
    merged = OmegaConf.create()
    for source in (context.meta.get("params", {}), *given):
        for name, value in source.items() if isinstance(source, dict) else _pairs(source):
            OmegaConf.update(merged, name, value)
    return OmegaConf.to_container(merged)


def _pairs(given: str) -> Iterator[tuple[str, Any]]:
    for item in filter(None, map(str.strip, given.split(","))):
        name, equals, text = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise click.ClickException(
                f"--params: '{item}' is not NAME=VALUE. A comma ends a value, so join a list with +."
            )
        value = yaml.safe_load(text) if _YAML_VALUE.fullmatch(text) else text
        yield name, _as_typed(value)


def _as_typed(value: Any) -> Any:
    """The configuration would take `${...}` for a reference."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _options() -> list[click.Parameter]:
    options = {option.name: copy(option) for option in project.run.params}
    options["config"].callback, options["config"].is_eager = _read_config, True
    options["params"] = click.Option(
        ["--params"], multiple=True, callback=_merge_parameters, help="NAME=VALUE pairs, joined by commas."
    )
    return list(options.values())


@click.group(name="crosshunt")
def cli() -> None:
    """Kedro looks for the project's commands here."""


@cli.command(params=_options(), context_settings={"help_option_names": ["-h", "--help"]})
def run(pipeline: str | None, pipelines: list[str], **options: Any) -> Any:
    """Run a job: --pipeline=JOB --params source=PATH,target=PATH. The default job is transfer_p3."""
    gc.set_threshold(100_000)  # importing torch and its like makes so many objects that collecting slows it
    atexit.register(gc.freeze)  # and would slow the exit too
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe or a file has a narrow code page
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.raiseExceptions = False  # a closed pipe, as after `| head`, must not end in tracebacks
    names = [pipeline, *pipelines] if pipeline else pipelines
    with mistakes_in_one_line():
        _check_options(names, options)
        return project.run.callback(pipeline=None, pipelines=names, **options)  # type: ignore[misc]


def run_job(job: str, parameters: dict[str, Any], pairs: Iterable[str]) -> dict[str, Any]:
    """Run with typed `parameters`, after `pairs` as `--params` takes them. Returns the free outputs."""
    with run.make_context("run", [f"--pipeline={job}", *(f"--params={one}" for one in pairs)]) as context:
        context.params["params"] |= {name: _as_typed(value) for name, value in parameters.items()}
        return {name.removeprefix(f"{job}."): output.load() for name, output in run.invoke(context).items()}


def _check_options(names: list[str], options: dict[str, Any]) -> None:
    """Try what Kedro will do with them. Later on, its errors could not be told from faults of our own."""
    from crosshunt.pipeline_registry import JOBS, register_pipelines

    for name in set(names) - {*JOBS, "__default__"}:
        raise UserError(f"Unknown job '{name}'. {suggest(name, JOBS)}")
    try:
        load_obj(options["runner"] or "SequentialRunner", "kedro.runner")
    except (AttributeError, ImportError) as error:
        raise UserError(
            f"Unknown runner '{options['runner']}'. Use SequentialRunner, ThreadRunner or ParallelRunner."
        ) from error
    if filters := {argument: options[name] for name, argument in _FILTERS.items() if options[name]}:
        known = register_pipelines()
        try:
            Pipeline([known[name] for name in names or ["__default__"]]).filter(**filters)
        except ValueError as error:
            raise UserError(str(error)) from error


@contextmanager
def mistakes_in_one_line() -> Iterator[None]:
    """End with one line and status 1 if an error is the user's to mend."""
    try:
        yield
    except Exception as error:
        message = _mistake(error)
        if message is None:
            raise
        click.echo("Error: " + _one_line(message), err=True)
        raise SystemExit(1) from error


def _one_line(message: str) -> str:
    return "".join(char if char.isprintable() else " " for char in re.sub(r"\s*\n\s*", " ", message))


def _mistake(error: BaseException | None) -> str | None:
    """What to tell the user, if the error is theirs to mend. Kedro wraps the errors of datasets."""
    while error is not None:
        if isinstance(error, UserError | yaml.YAMLError | OmegaConfBaseException | MissingConfigException):
            return str(error)
        if isinstance(error, OSError):
            return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        error = error.__cause__
    return None
