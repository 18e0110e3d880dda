"""Fixtures of all tests. Imports stay inside them, since the networks' tests run where only torch is."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
os.environ["KEDRO_LOGGING_CONFIG"] = str(ROOT / "conf" / "logging.yml")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, from CROSSHUNT_DATA."""
    folder = Path(os.environ.get("CROSSHUNT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"no real data at {folder}: set CROSSHUNT_DATA"
        )
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@dataclass
class Run:
    job: str
    data_dir: Path
    code: int
    stdout: str
    stderr: str

    def paths(self, name, layer="08_reporting"):
        return sorted((self.data_dir / layer / self.job / name).glob(f"[0-9]*/{name}"))

    def path(self, name, layer="08_reporting"):
        """The newest version of a result file."""
        return self.paths(name, layer)[-1]


@pytest.fixture(scope="session")
def run_job(tmp_path_factory):
    """Run a job in this process, as the command line would. With `fails`, expect one error line."""
    from click.testing import CliRunner
    from kedro.framework.project import configure_project

    from crosshunt.cli import run

    configure_project("crosshunt", preserve_logging=True)

    def run_job(job, *options, fails=False, **parameters):
        data_dir = Path(parameters.setdefault("data_dir", tmp_path_factory.mktemp("data")))
        joined = ",".join(f"{name}={value}" for name, value in parameters.items())
        result = CliRunner().invoke(
            run, [f"--pipeline={job}", "--params", joined, *options], catch_exceptions=False
        )
        assert (result.exit_code != 0) == fails, result.stderr
        if fails:
            assert result.stderr.count("\n") == 1
        return Run(job, data_dir, result.exit_code, result.stdout, result.stderr)

    return run_job


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, from the PATH."""
    import shutil

    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
