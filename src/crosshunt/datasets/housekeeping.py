"""Clearing a `data_dir` of what passed between the nodes of earlier runs."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from crosshunt.datasets.versioned import saved_versions

INTERMEDIATE = {"03_primary", "04_feature", "05_model_input", "07_model_output"}
ABANDONED_SECONDS = 3600  # so that a library call, which takes no lock, keeps its scratch folder


class Running:
    """A mark that a job is running in a `data_dir`. It lapses when its process ends, however that ends."""

    def __init__(self, data_dir: Path, job: str) -> None:
        self.data_dir, self.job = data_dir, job
        self._path = data_dir / ".running" / f"{job}.{uuid4().hex}"
        self._lock = FileLock(self._path, thread_local=False)
        self._lock.acquire()

    def end(self, keep_runs: int | None) -> None:
        """Delete the job's intermediates that none of its newest `keep_runs` runs needs.

        Results and models are never touched, and nor is anything while another run of the job may read it.
        """
        self._lock.release()
        others, datasets = self._others(), list(self.data_dir.glob(f"0[3-8]_*/{self.job}/*"))
        if keep_runs is not None and self.job not in others:
            records = saved_versions(self.data_dir / "08_reporting" / self.job / "run.json")
            for dataset in (one for one in datasets if one.parent.parent.name in INTERMEDIATE):
                _prune(dataset, [record.parent.name for record in records], keep_runs)
        if not others:
            for folder in [self.data_dir, *datasets]:
                _remove_abandoned(folder)

    def _others(self) -> set[str]:
        """The jobs that are running."""
        jobs = set()
        for path in self._path.parent.iterdir():
            try:
                with FileLock(path, timeout=0):
                    pass
                path.unlink(missing_ok=True)
            except (Timeout, OSError):
                jobs.add(path.name.partition(".")[0])
        return jobs


def _prune(dataset: Path, finished: list[str], keep_runs: int) -> None:
    """A run that resumed another used older versions. One that failed later resumes from the newest."""
    versions = [path.parent.name for path in saved_versions(dataset)]
    kept = {next((version for version in versions if version <= run), None) for run in finished[:keep_runs]}
    kept.update(version for version in versions[:1] if version > max(finished, default=""))
    for version in set(versions) - kept:
        with suppress(OSError):  # as on Windows, where another program has a file open
            shutil.rmtree((dataset / version).rename(dataset / f".unfinished-{uuid4().hex}"))


def _remove_abandoned(folder: Path) -> None:
    for path in folder.glob(".unfinished-*"):
        with suppress(OSError):
            if max(one.stat().st_mtime for one in [path, *path.glob("*")]) < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
