"""Where networks run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from crosshunt.errors import UserError, suggest

DEVICES = ("auto", "cpu", "cuda")


def pick_device(name: str = "auto") -> torch.device:
    """The device called `name`. 'auto' is the GPU where there is one."""
    if name not in DEVICES:
        raise UserError(f"device={name} is not a device. {suggest(str(name), DEVICES)}")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if name == "cuda":
        cause = "finds no NVIDIA GPU" if torch.version.cuda else "was built without CUDA"
        raise UserError(f"device=cuda, but torch {torch.__version__} {cause}. Use device=cpu or device=auto.")
    return torch.device("cpu")


@contextmanager
def memory_advice(label: str, advice: str) -> Iterator[None]:
    """Turn a GPU that runs out of memory into an error that says which setting to lower."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(f"{label}: the GPU ran out of memory. {advice}, or use device=cpu.") from error
