import errno
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from kedro.io import Version

from crosshunt.datasets.files import CsvFile, ParquetFile, TextFile
from crosshunt.errors import UserError

KILLED_WHILE_WRITING = """
import os, sys
from crosshunt.datasets.files import TextFile

class Killed(TextFile):
    def write(self, data, path):
        path.write_text("half")
        os.kill(os.getpid(), 9)

Killed(sys.argv[1]).save("whole")
"""


@pytest.fixture
def filepath(tmp_path):
    path = str(tmp_path / "results [1]" / "notes.txt")
    TextFile(path, Version(None, "2024-01-01T00.00.00.000Z")).save("earlier")
    return path


def test_a_run_killed_while_writing_leaves_the_earlier_version_newest(filepath):
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, filepath], check=False).returncode == -9
    )
    assert TextFile(filepath).load() == "earlier"


def test_a_full_disk_is_explained_and_leaves_nothing_behind(filepath, tmp_path):
    class Full(TextFile):
        def write(self, data, path):
            path.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(UserError, match="No space left on device"):
        Full(filepath).save("whole")
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["earlier"]


def test_each_of_two_runs_loads_its_own_version(filepath):
    first, second = (TextFile(filepath, Version(None, f"2025-01-0{day}T00.00.00.000Z")) for day in (1, 2))
    first.save("first")
    second.save("second")
    assert [first.load(), second.load(), TextFile(filepath).load()] == ["first", "second", "second"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("kind", [CsvFile, ParquetFile])
def test_frames_report_a_full_disk_as_the_system_does(kind):
    with pytest.raises(OSError, match=r"^No space left on device"):
        kind("unused").write(pl.DataFrame({"a": range(10_000)}), Path("/dev/full"))
