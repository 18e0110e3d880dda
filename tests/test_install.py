"""The product as it is installed, in new processes."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
HEAVY = {"torch", "shap", "sklearn", "scipy", "pandas", "polars", "pyarrow", "lightgbm", "numba"}


def run(*arguments, cwd=ROOT, **environment):
    clean = {
        name: value for name, value in os.environ.items() if not name.startswith(("KEDRO", "PYTHONPATH"))
    }
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=clean | environment, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The unpacked wheel, which stands ahead of the checkout on the path."""
    folder = tmp_path_factory.mktemp("site")
    assert run("-m", "hatchling", "build", "--target=wheel", f"--directory={folder}").returncode == 0
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder)
    return folder


def test_the_wheel_runs_the_main_job_in_any_folder(site, tmp_path):
    found = run("-c", "import crosshunt; print(crosshunt.CONF)", cwd=tmp_path, PYTHONPATH=str(site))
    assert found.stdout.strip() == str(site / "crosshunt/conf")
    result = run("-m", "crosshunt", cwd=tmp_path, PYTHONPATH=str(site))
    assert (result.returncode, result.stderr) == (0, "")
    assert "runs on simulated data" in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert len(list(tmp_path.glob("data/08_reporting/transfer_p3/ranking.csv/*/ranking.csv"))) == 1


def test_the_wheel_has_every_file_of_the_package(site):
    def files(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(ROOT / "src/crosshunt") <= files(site / "crosshunt")


@pytest.mark.parametrize("option", ["--pipeline", "--pipelines"])
def test_kedro_gives_one_line_for_a_mistake(option, tmp_path):
    result = run("-m", "kedro", "run", f"{option}=transfer_p3", f"--params=data_dir={tmp_path},sed=1")
    assert (result.returncode, result.stderr) == (1, "Error: Unknown parameter 'sed'. Did you mean 'seed'?\n")


def test_listing_jobs_imports_nothing_heavy():
    result = run("-X", "importtime", "-m", "kedro", "registry", "list")
    assert "transfer_p3" in result.stdout
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_the_parallel_runner_gives_the_same_ranking(run_job, tmp_path):
    result = run("-m", "kedro", "run", "--runner=ParallelRunner", f"--params=data_dir={tmp_path}")
    assert (result.returncode, result.stderr) == (0, "")
    parallel, sequential = run_job("transfer_p3", data_dir=tmp_path).paths("ranking.csv")
    assert parallel.read_bytes() == sequential.read_bytes()
