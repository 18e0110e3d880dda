"""What can be checked on Linux of the ways in which Windows and macOS differ."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from crosshunt.errors import UserError, require

ROOT = Path(__file__).parents[1]


def test_a_missing_openmp_names_the_command_that_installs_it(tmp_path, monkeypatch):
    (tmp_path / "boosting.py").write_text("raise OSError('Library not loaded: @rpath/libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="brew install libomp"):
        require("boosting")


def test_a_name_outside_the_code_page_is_printed_and_no_file_is_opened_in_it(tmp_path):
    logs = tmp_path / "журнал.csv"
    logs.write_text("time,host,pid,program,command_line\n2024-01-01,хост,1,a.exe,a →\n", encoding="utf-8")
    command = [sys.executable, "-X", "warn_default_encoding", "-m", "crosshunt", "--params"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT / "src")}
    given = f"target={logs},data_dir={tmp_path / 'данные'}"
    run = subprocess.run([*command, given], env=environment, capture_output=True, encoding="cp1252")
    assert run.returncode == 0 and "ranking.csv" in run.stdout, run.stderr
    own = [line for line in (run.stdout + run.stderr).splitlines() if str(ROOT / "src") in line]
    assert not [line for line in own if "EncodingWarning" in line]


def test_a_loaded_checkpoint_leaves_its_file_unmapped(tmp_path):
    import torch

    from crosshunt.networks.checkpoints import Checkpoint

    if not Path("/proc/self/maps").exists():
        pytest.skip("only Linux lists a process's mappings")
    checkpoint = Checkpoint(tmp_path / "state.safetensors", "one")
    checkpoint.save({"weights": torch.ones(1000)})
    loaded = checkpoint.load()
    assert str(checkpoint.path) not in Path("/proc/self/maps").read_text() and loaded["weights"].sum() == 1000


@pytest.mark.parametrize(
    ("system", "kedro"), [("Windows_NT", ".venv/Scripts/kedro"), ("", ".venv/bin/kedro")]
)
def test_the_makefile_finds_the_environments_commands(system, kedro):
    assert kedro in subprocess.check_output(["make", "--dry-run", "run", f"OS={system}"], cwd=ROOT, text=True)
