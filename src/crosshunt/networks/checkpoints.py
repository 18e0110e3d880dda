"""The state of an unfinished training, as one safetensors file."""

import hashlib
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 5.0


def fingerprint(settings: object, *tensors: Tensor) -> str:
    """A hash of the printed form of `settings` and of the values in `tensors`."""
    digest = hashlib.sha256(repr(settings).encode())
    for tensor in tensors:
        digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:24]


class Checkpoint:
    """A file that only the training with the same `identity` resumes from."""

    def __init__(self, path: Path, identity: str) -> None:
        self.path, self.identity = path, identity
        self.saved_at = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES

    def save(self, tensors: Mapping[str, Tensor]) -> None:
        """Replace the file in one move, so that a killed run leaves the last whole one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        copies = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
        draft = self.path.with_suffix(f".{os.getpid()}.partial")
        try:
            draft.write_bytes(save(copies, metadata={"identity": self.identity}))
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        self.saved_at = time.monotonic()

    def load(self) -> dict[str, Tensor]:
        """What was saved, or nothing if the file is absent, damaged or another training's."""
        if not self.path.exists():
            return {}
        try:
            with safe_open(self.path, framework="pt") as file:
                if file.metadata() == {"identity": self.identity}:
                    # A tensor would keep the file mapped, and on Windows it could then not be replaced.
                    return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            cause = "belongs to another training"
        except SafetensorError:
            cause = "is damaged"
        logger.warning("%s %s, so training starts from the beginning.", self.path, cause)
        return {}
