"""Where networks run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import get_args

import torch
from torch import nn

from crosshunt.errors import UserError, suggest
from crosshunt.networks import Device

DEVICES = get_args(Device)
SMALL = 5e7  # parameters times rows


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
def one_thread() -> Iterator[None]:
    """Run torch on one thread inside the block, and round denormal numbers to zero, as they are slow."""
    threads, flushing = torch.get_num_threads(), bool(torch.tensor(1e-30) * 1e-10 == 0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(threads)


def threads_for(module: nn.Module, rows: int) -> AbstractContextManager[None]:
    """One thread if batches of `rows` are little work for `module`.

    More gain little there, and on a busy machine they spend far longer waiting for each other than working.
    """
    return one_thread() if is_small(module, rows) else nullcontext()


def is_small(module: nn.Module, rows: int) -> bool:
    """Whether a batch of `rows` costs `module` more in calls than in arithmetic."""
    return sum(parameter.numel() for parameter in module.parameters()) * rows < SMALL


def cpu_has_bf16() -> bool:
    """Whether the CPU multiplies bfloat16 itself. A torch that cannot say is taken to mean no."""
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def memory_advice(label: str, advice: str) -> Iterator[None]:
    """Turn a GPU that runs out of memory into an error that says which setting to lower."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(f"{label}: the GPU ran out of memory. {advice}, or use device=cpu.") from error
