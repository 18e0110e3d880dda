"""The one training loop."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import KW_ONLY, dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from crosshunt.errors import UserError
from crosshunt.networks.adam import Adam
from crosshunt.networks.checkpoints import Checkpoint, fingerprint
from crosshunt.networks.devices import cpu_has_bf16, is_small, memory_advice, threads_for
from crosshunt.networks.steps import GpuStepper, Loss, Stepper
from crosshunt.progress import progress

logger = logging.getLogger(__name__)

WARM_UP_SHARE = 0.05


class Diverged(UserError):
    """The loss of a training has stopped being a number."""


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
    anneal: bool = False  # raise the learning rate briefly, then lower it to 0 along a cosine


@dataclass
class History:
    """The mean loss of each epoch."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        losses = self.validation or self.train
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


@dataclass(frozen=True)
class Training:
    """A module, and all that is needed to train it."""

    module: nn.Module
    loss: Loss  # gets a batch of row numbers on the module's device, and returns their mean loss
    rows: int
    schedule: Schedule
    _: KW_ONLY
    seed: int
    label: str  # names the training in progress lines and errors
    weights: ArrayLike | Tensor | None = None  # draw rows in proportion to these
    rates: Mapping[nn.Module, float] | None = None  # submodules that have their own learning rate
    validate: Callable[[], Tensor | float] | None = None  # gives the validation loss after each epoch
    keep_best: bool = True  # the module ends as at the epoch where that was lowest
    on_epoch: Callable[[int], None] | None = None  # runs before each epoch; may change tensors in place
    checkpoint: Path | None = (
        None  # saved to every few seconds and resumed from; give other data another path
    )
    # These three are promises about `loss`. A CPU heeds only bf16, and only for a large network.
    capture: bool = False  # it has fixed shapes, uses no CPU tensor and never reads a value back
    bf16: bool = False  # it is accurate enough in bfloat16
    compile: bool = False  # it will run long enough to repay torch.compile


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's random numbers inside the block, and put the caller's back after it."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


def train(module: nn.Module, loss: Loss, rows: int, schedule: Schedule, **options: Any) -> History:
    """Train `module` in place with Adam, and leave it in evaluation mode. `Training` lists the options."""
    return train_together([Training(module, loss, rows, schedule, **options)])[0]


def train_together(trainings: Sequence[Training]) -> list[History]:
    """Train several modules, each to the result that it would reach alone.

    A GPU runs them side by side if all can be captured. Otherwise they take turns.
    """
    side_by_side = all(each.capture and next(each.module.parameters()).is_cuda for each in trainings)
    groups = [trainings] if trainings and side_by_side else [[each] for each in trainings]
    return [history for group in groups for history in _train_group(group)]


def _train_group(trainings: Sequence[Training]) -> list[History]:
    first = trainings[0]
    threads = threads_for(first.module, first.schedule.batch_size)
    with memory_advice(first.label, "Lower batch_size"), seeded(0), threads, ExitStack() as stack:
        runs = [stack.enter_context(closing(_Run(training))) for training in trainings]
        for _ in progress(range(max(run.epochs_left for run in runs)), first.label):
            active = [run for run in runs if run.epochs_left]
            if not active:
                break
            for batches in zip_longest(*[run.begin_epoch() for run in active]):
                for run, index in zip(active, batches, strict=True):
                    if index is not None:
                        run.step(index)
            for run in active:
                run.end_epoch()
        return [run.finish() for run in runs]


class _Run:
    """A training under way. An epoch's random numbers depend only on the seed and the epoch's number."""

    def __init__(self, training: Training) -> None:
        self.training, self.module, self.schedule = training, training.module, training.schedule
        self.history = History()
        self.best: dict[str, Tensor] = {}
        self.shares = None
        self.epoch_rows = training.rows
        if training.weights is not None:
            weights = torch.as_tensor(training.weights).cpu().double().numpy()
            self.shares, self.epoch_rows = weights / weights.sum(), self.schedule.draws or training.rows
        # A lone last row joins the batch before it, as batch normalisation needs two.
        self.cuts = list(range(self.schedule.batch_size, self.epoch_rows - 1, self.schedule.batch_size))
        self.adam = Adam(
            self.module,
            self.schedule.learning_rate,
            training.rates or {},
            betas=self.schedule.betas,
            weight_decay=self.schedule.weight_decay,
            decoupled=self.schedule.decoupled,
        )
        self.device = self.adam.steps.device
        self.checkpoint = None
        if training.checkpoint:
            settings = (self.schedule, training.seed, training.rows)
            identity = fingerprint(settings, *self.module.state_dict().values())
            self.checkpoint = Checkpoint(training.checkpoint, identity)
            self._resume(self.checkpoint.load())
        self.steps_taken = len(self.history.train) * (len(self.cuts) + 1)
        self.module.zero_grad()
        self.stepper = self._stepper()

    def _stepper(self) -> Stepper:
        training = self.training
        if self.device.type != "cuda":
            bf16 = training.bf16 and cpu_has_bf16() and not is_small(self.module, self.schedule.batch_size)
            return Stepper(
                torch.autocast("cpu", torch.bfloat16)(training.loss) if bf16 else training.loss, self.adam
            )
        size = min(self.schedule.batch_size, self.epoch_rows) if training.compile else None
        return GpuStepper(
            training.loss, self.adam, capture=training.capture, bf16=training.bf16, compiled_size=size
        )

    @property
    def epochs_left(self) -> int:
        patience = self.schedule.patience
        if patience is not None and self.history.epochs_since_best >= max(patience, 1):
            return 0
        return self.schedule.epochs - len(self.history.train)

    def begin_epoch(self) -> tuple[Tensor, ...]:
        """The batches of the next epoch."""
        epoch, rows = len(self.history.train), self.training.rows
        random = np.random.default_rng([self.training.seed, epoch])
        if self.shares is None:
            order = random.permutation(rows)
        else:
            order = random.choice(rows, self.epoch_rows, p=self.shares)
        with self.stepper.turn():
            self.stepper.reseed(int(random.integers(2**62)))
            if self.training.on_epoch:
                self.training.on_epoch(epoch)
            self.module.train()
            self.stepper.total.zero_()
            return torch.from_numpy(order).to(self.device).tensor_split(self.cuts)

    def step(self, index: Tensor) -> None:
        with self.stepper.turn():
            if self.schedule.anneal:
                done = (self.steps_taken + 0.5) / (self.schedule.epochs * (len(self.cuts) + 1))
                self.adam.scale_rates(min(done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2))
            self.stepper.step(index)
        self.steps_taken += 1

    @torch.no_grad()
    def end_epoch(self) -> None:
        history, validate = self.history, self.training.validate
        with self.stepper.turn():
            self.module.eval()
            history.train.append(float(self.stepper.total) / self.epoch_rows)
            if validate:
                history.validation.append(float(validate()))
            if not all(map(math.isfinite, history.train[-1:] + history.validation[-1:])):
                raise Diverged(
                    f"{self.training.label}: the loss is not a finite number in epoch {len(history.train)}. "
                    "Lower learning_rate."
                )
            if validate and self.training.keep_best and history.epochs_since_best == 0:
                self.best = {name: tensor.clone() for name, tensor in self.module.state_dict().items()}
            if self.checkpoint and (self.checkpoint.is_due() or not self.epochs_left):
                losses = {name: torch.from_numpy(np.array(each)) for name, each in vars(history).items()}
                best = {f"best.{name}": tensor for name, tensor in self.best.items()}
                self.checkpoint.save(self._live_state() | best | losses)

    def finish(self) -> History:
        with self.stepper.turn():
            if self.best:
                self.module.load_state_dict(self.best)
        self.module.eval()
        return self.history

    def close(self) -> None:
        self.stepper.close()

    def _live_state(self) -> dict[str, Tensor]:
        parts = {"module": self.module.state_dict(), "adam": self.adam.state()}
        return {f"{part}.{name}": tensor for part, state in parts.items() for name, tensor in state.items()}

    def _resume(self, saved: dict[str, Tensor]) -> None:
        if not saved:
            return
        for name, tensor in self._live_state().items():
            tensor.copy_(saved[name])
        self.best = {name.removeprefix("best."): t for name, t in saved.items() if name.startswith("best.")}
        self.history = History(saved["train"].tolist(), saved["validation"].tolist())
        logger.info("%s: resuming after epoch %d", self.training.label, len(self.history.train))
