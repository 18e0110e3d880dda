"""What `crosshunt --help` lists. Kedro is imported only once a command runs."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from crosshunt import __version__

HELP = ["-h", "--help"]
NEWS_STATUS = 3  # 1 is a mistake in the input, and 2 one on the command line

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

    Start with `crosshunt hunt LOGS`, where LOGS is a folder, a file or an archive.

    `crosshunt COMMAND --help` lists a command's options. `crosshunt --pipeline=JOB` is short for
    `crosshunt run --pipeline=JOB`.
    """


@commands.command()
@click.argument("logs", nargs=-1, required=True)
@click.option(
    "--rules", metavar="PATH", help="Sigma rules to run besides the built-in ones: a file, folder or zip."
)
@click.option("--intel", metavar="PATH", help="A list of addresses, networks, domains or hashes to look for.")
@click.option("--allow-list", metavar="PATH", help="A CSV of traffic that never alerts.")
@click.option("--verdicts", metavar="PATH", help="Verdicts that were exported from a report.")
@click.option(
    "--home-networks",
    metavar="CIDR",
    multiple=True,
    help="Your own addresses, such as 10.0.0.0/8. Repeat it for more.  [default: the private ranges]",
)
@click.option("--since", metavar="TIME", help="Leave out what is earlier, as in 2024-04-19T13:00.")
@click.option("--until", metavar="TIME", help="Leave out this time and what is later.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that name none.  [default: UTC]")
@click.option("--encoding", metavar="NAME", help="The encoding of text that is not UTF-8, such as cp1252.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="How many incidents to print.  [default: 5]")
@click.option("--only-new", is_flag=True, help="Print only new and changed incidents, and else nothing.")
@click.option(
    "--exit-code", is_flag=True, help=f"End with status {NEWS_STATUS} if an incident is new or changed."
)
@click.option("--no-memory", is_flag=True, help="Neither use the memory of earlier hunts nor add to it.")
@data_dir_option
@click.option(
    "--params", "pairs", metavar="NAME=VALUE", multiple=True, help="Any other parameter of the job."
)
def hunt(
    logs: tuple[str, ...], exit_code: bool, no_memory: bool, pairs: tuple[str, ...], **options: Any
) -> None:
    """Find the incidents in host and network logs, and print the worst.

    LOGS are folders, files or archives, in any mix of formats. Hunts that share a data folder remember each
    other, so each incident is new, changed or known.
    """
    cli = _kedro()
    given = {name: value for name, value in options.items() if value not in (None, False, ())}
    given |= {name: str(given[name]) for name in given.keys() & {"data_dir"}}
    given |= {name: "+".join(given[name]).replace(",", "+") for name in given.keys() & {"home_networks"}}
    with cli.mistakes_in_one_line(), _as_one_path(logs) as target, _quietly(options["only_new"]):
        results = cli.run_job(
            "hunt", given | {"target": target} | ({"memory_days": 0} if no_memory else {}), pairs
        )
    if exit_code and results["news"]:
        raise SystemExit(NEWS_STATUS)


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


@contextmanager
def _as_one_path(paths: tuple[str, ...]) -> Iterator[str]:
    """The one path, or a folder of links to them all."""
    if len(paths) == 1:
        yield paths[0]
        return
    found = {Path(path).resolve(strict=True) for path in paths}
    outermost = [path for path in found if found.isdisjoint(path.parents)]
    common = os.path.commonpath([path.parent for path in outermost])
    with TemporaryDirectory(prefix="crosshunt-") as folder:
        for path in outermost:
            link = Path(folder, path.relative_to(common))
            link.parent.mkdir(parents=True, exist_ok=True)
            try:
                link.symlink_to(path)
            except OSError as error:
                raise click.ClickException(
                    f"Several paths are joined by links, which cannot be made here ({error.strerror}). "
                    "Put the logs in one folder, or on Windows turn on Developer Mode."
                ) from error
        yield folder


@contextmanager
def _quietly(silent: bool) -> Iterator[None]:
    """Only a terminal sees the progress of long steps. What the flow reader warns of comes in the notes."""
    levels = {
        "crosshunt": logging.ERROR if silent else logging.WARNING,
        "crosshunt.readers.flows.accounts": logging.ERROR,
        "crosshunt.progress": logging.INFO if sys.stdout.isatty() and not silent else logging.ERROR,
    }
    before = {name: logging.getLogger(name).level for name in levels}
    try:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
        yield
    finally:
        for name, level in before.items():
            logging.getLogger(name).setLevel(level)


def _kedro() -> Any:
    from kedro.framework.project import configure_project

    from crosshunt import cli

    configure_project("crosshunt")
    return cli
