"""The record of a run: its parameters, library versions and the hashes of its inputs."""

import hashlib
import platform
from collections.abc import Collection
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

from crosshunt.pipelines.parameters import Common
from crosshunt.readers.text.files import find_files, printable

# After each read and update the thread waits 5 ms for the interpreter, which the job's imports keep busy.
# In `hashlib.file_digest`'s small blocks it would hardly start before the job needs every core.
BLOCK_BYTES = 32 << 20


def hash_inputs(parameters: Common, read: Collection[str]) -> Future[dict[str, Any]]:
    """SHA-256 of every file under the parameters that are `read`, worked out while the job runs."""
    paths = {name: value for name, value in parameters if isinstance(value, Path) and name != "data_dir"}
    files = {name: find_files(path) for name, path in paths.items() if name in read}
    hashes: Future[dict[str, Any]] = Future()

    def work() -> None:
        hashes.set_result(
            {name: {printable(file): _sha256(file) for file in found} for name, found in files.items()}
        )

    Thread(target=work, daemon=True).start()
    return hashes


def describe_run(job: str, parameters: Common, hashes: dict[str, Any], left_out: list[str]) -> dict[str, Any]:
    """The content of `run.json`. Of the nodes `left_out`, an earlier run's results were used, if any."""
    from crosshunt.bundle import library_versions

    return {
        "job": job,
        "parameters": parameters.model_dump(mode="json"),
        "libraries": {"python": platform.python_version(), **library_versions()},
        "sha256": hashes,
        "nodes_not_run": left_out,
    }


def _sha256(path: Path) -> str | None:
    try:
        with path.open("rb", buffering=0) as file:
            digest, block = hashlib.sha256(), memoryview(bytearray(min(path.stat().st_size + 1, BLOCK_BYTES)))
            while size := file.readinto(block):
                digest.update(block[:size])
        return digest.hexdigest()
    except OSError:  # the readers report a file that matters
        return None
