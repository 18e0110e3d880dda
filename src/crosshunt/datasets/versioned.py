"""The base of every dataset: a version appears whole or not at all."""

import glob
import os
import shutil
from abc import abstractmethod
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

from kedro.io import AbstractVersionedDataset, Version

from crosshunt.errors import UserError


class Versioned(AbstractVersionedDataset):
    """A local file at `filepath/VERSION/NAME`. Within a run, it loads that run's own version."""

    kept: Any = None
    """What `write` may leave here spares this run's later nodes the reading."""

    @classmethod
    def _save_wrapper(cls, save_func: Any) -> Any:
        """Kedro's refuses None, which is "no source", and warns whenever another run has saved since."""
        return save_func

    def __init__(
        self, filepath: str, version: Version | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        super().__init__(PurePosixPath(filepath), version or Version(None, None))
        self.metadata = metadata

    @abstractmethod
    def read(self, path: Path) -> Any:
        """Read one version's file."""

    @abstractmethod
    def write(self, data: Any, path: Path) -> None:
        """Write one version's file. Writing nothing leaves the version out."""

    @property
    def own_path(self) -> Path:
        """Where this run's version is, or will be."""
        return Path(self._get_versioned_path(str(self.resolve_save_version())))

    def load(self) -> Any:
        path = Path(self._get_load_path())
        return self.kept if self.kept is not None and path == self.own_path else self.read(path)

    def load_as_of(self, version: str) -> Any:
        """What the run of that version saved, or, if it resumed an earlier run, what it used."""
        for path in saved_versions(Path(self._filepath)):
            if path.parent.name <= version:
                return self.read(path)
        raise UserError(f"{self._filepath}: the run of {version} left nothing here. Run the job again.")

    def save(self, data: Any) -> None:
        if self.own_path.exists():  # a second save in one notebook session
            self._version, self._cached_save_version = Version(None, None), None
        target, self.kept = self.own_path, None
        # The leading dot hides the folder from the search for versions, should the run be killed.
        staging = Path(self._filepath, f".unfinished-{uuid4().hex}", target.name)
        try:
            staging.parent.mkdir(0o770, parents=True)  # results hold what the logs do, so others stay out
            self.write(data, staging)
            if staging.exists():
                with staging.open("r+b") as file:
                    os.fsync(file)
                staging.parent.rename(target.parent)
        except OSError as error:
            raise UserError(
                f"{self._filepath}: cannot write ({error.strerror or error}). Earlier results are untouched."
            ) from error
        finally:
            shutil.rmtree(staging.parent, ignore_errors=True)

    def _fetch_latest_load_version(self) -> str:
        if self.own_path.exists():
            return self.own_path.parent.name
        if found := self._get_versions():
            return Path(found[0]).parent.name
        raise UserError(f"{self._filepath}: nothing is saved here yet. Run the whole job first.")

    def _get_versions(self) -> list[str]:
        return [str(path) for path in saved_versions(Path(self._filepath))]

    def _release(self) -> None:
        super()._release()
        self.kept = None

    def _exists(self) -> bool:
        return bool(self._get_versions())

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath, "version": self._version}


def saved_versions(filepath: Path) -> list[Path]:
    """The finished versions of a dataset, newest first."""
    return sorted(filepath.glob(f"[0-9]*/{glob.escape(filepath.name)}"), reverse=True)
