"""What `crosshunt --help` lists. Kedro is imported only once a command runs."""

import secrets
from pathlib import Path
from typing import Any

import click

from crosshunt import __version__

HELP = ["-h", "--help"]

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="The folder that holds the results, the verdicts and the memory of earlier runs.  [default: data]",
)
browser_option = click.option(
    "--browser/--no-browser", default=True, help="Open the page in a browser, or only print its address."
)


class _Commands(click.Group):
    """Options with no command before them, as in `crosshunt --pipeline=JOB`, go to `run`."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        names_none = not arguments or (
            arguments[0].startswith("-") and arguments[0] not in (*HELP, "--version")
        )
        return super().parse_args(context, ["run"] * names_none + arguments)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": HELP, "max_content_width": 110})
@click.version_option(__version__, message="crosshunt %(version)s")
def commands() -> None:
    """Find attacks in your own host and network logs, without labels.

    `crosshunt COMMAND --help` lists a command's options. `crosshunt --pipeline=JOB` is short for
    `crosshunt run --pipeline=JOB`.
    """


@commands.command()
@data_dir_option
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1.  [default: any]"
)
@browser_option
def triage(data_dir: Path | None, port: int, browser: bool) -> None:
    """Review the newest results in your browser.

    Each verdict is stored at once and ranks the list again, and the search covers every process and flow.
    Only this machine can reach the page, and only by the address that is printed.
    """
    with _kedro().mistakes_in_one_line():
        from kedro.io import DataCatalog

        from crosshunt.incidents.verdict_file import VerdictFile
        from crosshunt.pipeline_registry import JOBS
        from crosshunt.pipelines.results import newest_review
        from crosshunt.readers.text.files import VERDICTS_FILE
        from crosshunt.settings import configuration
        from crosshunt.triage.local import serve
        from crosshunt.triage.server import triage_app

        settings = configuration(data_dir)
        folder, token = Path(settings["globals"]["data_dir"]), secrets.token_urlsafe(24)
        report, review = newest_review(
            list(JOBS.values()), DataCatalog.from_config(settings["catalog"]), folder
        )
        click.echo(f"Opening {report}")
        app = triage_app(report, review, VerdictFile(folder / VERDICTS_FILE), token)
        serve(app, port, f"/{token}/", browser=browser)


@commands.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run any job by its name, with the options of `kedro run`."""
    _kedro().run(arguments, prog_name="crosshunt run")


@commands.command()
@data_dir_option
@click.option("--port", type=click.IntRange(0, 65535), default=4141, help="The port on 127.0.0.1.")
@browser_option
def viz(data_dir: Path | None, port: int, browser: bool) -> None:
    """Draw the steps of every job in Kedro-Viz, offline."""
    with _kedro().mistakes_in_one_line():
        from crosshunt.triage.local import serve
        from crosshunt.viz import viz_app

        serve(viz_app(data_dir), port, "/", browser=browser)


def _kedro() -> Any:
    from kedro.framework.project import configure_project

    from crosshunt import cli

    configure_project("crosshunt")
    return cli
