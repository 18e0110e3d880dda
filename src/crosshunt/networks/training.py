"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from crosshunt.errors import UserError
from crosshunt.networks.adam import Adam
from crosshunt.networks.devices import memory_advice
from crosshunt.progress import progress


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    epochs: int
    batch_size: int
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    patience: int | None = None  # stop after this many epochs without a new best loss
    decoupled: bool = False  # decay weights as AdamW does, and not through the gradient
    betas: tuple[float, float] = (0.9, 0.999)
    draws: int | None = None  # rows drawn in an epoch when there are weights; by default as many as there are


@dataclass
class History:
    """The mean loss of each epoch."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's random numbers inside the block, and put the caller's back after it."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


def train(
    module: nn.Module,
    loss: Callable[[Tensor], Tensor],
    rows: int,
    schedule: Schedule,
    *,
    seed: int,
    label: str,
    weights: ArrayLike | Tensor | None = None,
    rates: Mapping[nn.Module, float] | None = None,
    validate: Callable[[], Tensor | float] | None = None,
    on_epoch: Callable[[int], None] | None = None,
    capture: bool = False,
    bf16: bool = False,
) -> History:
    """Train `module` in place with Adam, and leave it in evaluation mode.

    `loss` gets a batch of row numbers on the module's device. `weights` draws rows in proportion to them.
    `rates` gives submodules their own learning rate. `validate` runs after each epoch, in evaluation mode
    and without gradients, and the module ends with the weights of its best epoch. `on_epoch` runs before
    each epoch, counted from 0. `capture` declares that `loss` never reads a value back from the device and
    has fixed shapes, so that a GPU may replay it; `bf16` that a GPU may run it in bfloat16.
    """
    adam = Adam(
        module,
        schedule.learning_rate,
        rates or {},
        betas=schedule.betas,
        weight_decay=schedule.weight_decay,
        decoupled=schedule.decoupled,
    )
    device, history, best = adam.steps.device, History(), None
    generator = np.random.default_rng(seed)
    with seeded(seed), memory_advice(label, "Lower batch_size"):
        for epoch in progress(range(schedule.epochs), label):
            if on_epoch:
                on_epoch(epoch)
            module.train()
            if weights is None:
                order = generator.permutation(rows)
            else:
                share = torch.as_tensor(weights).cpu().double().numpy()
                order = generator.choice(rows, schedule.draws or rows, p=share / share.sum())
            total = torch.zeros((), device=device)
            cuts = list(range(schedule.batch_size, len(order) - 1, schedule.batch_size))
            for index in torch.from_numpy(order).to(device).tensor_split(cuts):
                value = loss(index)
                value.backward()
                adam.step()
                total.add_(value.detach(), alpha=len(index))
            history.train.append(float(total) / len(order))
            if not math.isfinite(history.train[-1]):
                raise UserError(f"{label}: the loss is no longer a finite number. Lower learning_rate.")
            module.eval()
            if validate:
                with torch.no_grad():
                    history.validation.append(float(validate()))
            waited = epoch - int(np.argmin(history.validation or history.train))
            if validate and not waited:
                best = {name: tensor.clone() for name, tensor in module.state_dict().items()}
            if schedule.patience is not None and waited >= schedule.patience:
                break
    if best:
        module.load_state_dict(best)
    module.eval()
    return history
