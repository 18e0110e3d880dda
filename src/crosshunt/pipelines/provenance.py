"""The record of a run: its parameters, library versions, and what was read, as what and with which hash."""

import platform
from collections.abc import Collection
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

from crosshunt.errors import UserError
from crosshunt.pipelines.parameters import Common
from crosshunt.readers.text.disk import DiskFile, printable
from crosshunt.readers.text.files import PINNED, list_files


def hash_inputs(parameters: Common, read: Collection[str]) -> Future[dict[str, Any]]:
    """SHA-256 of every file under the parameters that are `read`, worked out while the job runs.

    The files are pinned as they are now, so readers get the very bytes that are hashed.
    """
    paths = {name: path for name, path in _paths(parameters).items() if name in read}
    PINNED.update(
        {path.absolute(): list_files(path) for path in paths.values() if path.absolute() not in PINNED}
    )
    files = {name: PINNED[path.absolute()].files for name, path in paths.items()}
    hashes: Future[dict[str, Any]] = Future()

    def work() -> None:
        hashes.set_result(
            {name: {printable(file.path): _sha256(file) for file in found} for name, found in files.items()}
        )

    Thread(target=work, daemon=True).start()
    return hashes


def release_inputs() -> None:
    """Let go of the pinned files, so that a later run sees them as they are then."""
    PINNED.clear()


def describe_run(job: str, parameters: Common, hashes: dict[str, Any], left_out: list[str]) -> dict[str, Any]:
    """The content of `run.json`. Of the nodes `left_out`, an earlier run's results were used, if any."""
    from crosshunt.bundle import library_versions

    listings = {name: PINNED.get(path.absolute()) for name, path in _paths(parameters).items()}
    return {
        "job": job,
        "parameters": parameters.model_dump(mode="json"),
        "libraries": {"python": platform.python_version(), **library_versions()},
        "sha256": hashes,
        "layouts": {
            name: listing.read_as for name, listing in listings.items() if listing and listing.read_as
        },
        "nodes_not_run": left_out,
    }


def _paths(parameters: Common) -> dict[str, Path]:
    return {name: value for name, value in parameters if isinstance(value, Path) and name != "data_dir"}


def _sha256(file: DiskFile) -> str | None:
    try:
        return file.sha256()
    except (OSError, UserError):  # the readers report a file that matters
        return None
