"""Finished pieces of a study, kept under a hash of all that they depend on."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import crosshunt
from crosshunt.bundle import load_bundle, save_bundle
from crosshunt.detectors.study.registry import hash_files
from crosshunt.errors import UserError
from crosshunt.simulate.synthetic import Labelled

PRESENTATION = {"pipelines", "datasets", "triage", "reports", "explain"}  # these cannot change a result


def installation() -> str:
    """A hash of crosshunt's source, and of the version of Python and of every installed package."""
    root = Path(crosshunt.__file__).parent
    own = [file for file in root.rglob("*.py") if file.relative_to(root).parts[0] not in PRESENTATION]
    packages = {found.name for folder in sys.path for found in Path(folder).glob("*.dist-info")}
    return digest(hash_files(own), sorted(packages), sys.version)


def digest(*parts: Any) -> str:
    """A hash of plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def fingerprint(side: Labelled) -> str:
    """A hash of a side's processes, their attributes and their labels."""
    arrays = side.behaviours.ids, side.behaviours.processes.hash_rows().to_numpy(), side.attacks
    return digest(*(hashlib.sha256(array.tobytes()).hexdigest() for array in arrays))


@dataclass(frozen=True)
class Cache:
    """A folder of bundles. Each appears whole or not at all, so runs and workers can share it."""

    folder: Path
    version: str

    def get(self, key: str) -> Any:
        """What was put under `key`, or None."""
        with suppress(UserError):  # missing or damaged
            return load_bundle(self._path(key))
        return None

    def put(self, key: str, value: Any) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        staging = self.folder / f".unfinished-{uuid4().hex}"
        try:
            save_bundle(value, staging)
            staging.replace(self._path(key))
        finally:
            staging.unlink(missing_ok=True)

    def remember(self, key: str, work: Callable[[], Any]) -> Any:
        """The result of `work`, which runs only if there is none yet."""
        if (value := self.get(key)) is None:
            self.put(key, value := work())
        return value

    def _path(self, key: str) -> Path:
        return self.folder / f"{digest(self.version, key)}.zip"
