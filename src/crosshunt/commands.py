"""What `crosshunt --help` lists. Kedro is imported only once a command runs."""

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
