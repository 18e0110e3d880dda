"""One training step, and the ways in which a GPU takes it faster."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from crosshunt.networks.adam import Adam

Loss = Callable[[Tensor], Tensor]

# Libraries allocate and tune on their first calls, which a graph cannot hold. These steps train too.
STEPS_BEFORE_CAPTURE = 2


class Stepper:
    """Takes steps one operation at a time, and sums their losses without waiting for the device."""

    def __init__(self, loss: Loss, adam: Adam) -> None:
        self.loss, self.adam = loss, adam
        self.total = torch.zeros_like(adam.steps)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The block in which all work on this network is done."""
        yield

    def reseed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)

    def step(self, index: Tensor) -> None:
        value = self.loss(index)
        value.backward()
        self.adam.step()
        self.total.add_(value.detach(), alpha=len(index))

    def close(self) -> None:
        """Finish all queued work."""


class GpuStepper(Stepper):
    """Has a stream and random numbers of its own, so that several networks can train side by side.

    With `capture`, a whole step is recorded as a CUDA graph for each size of batch, and then replayed.
    """

    def __init__(
        self, loss: Loss, adam: Adam, *, capture: bool, bf16: bool, compiled_size: int | None
    ) -> None:
        bf16 = bf16 and torch.cuda.is_bf16_supported(including_emulation=False)
        compiled = torch.compile(loss, dynamic=False) if compiled_size else loss

        def cast_loss(index: Tensor) -> Tensor:
            with torch.autocast("cuda", torch.bfloat16, enabled=bf16, cache_enabled=False):
                # An epoch's one short batch is not worth a second compilation.
                return (compiled if len(index) == compiled_size else loss)(index)

        super().__init__(cast_loss, adam)
        self.capture = capture
        self.taken: Counter[int] = Counter()
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self.stream = torch.cuda.Stream(self.total.device)
        self.shared_random = torch.cuda.default_generators[self.total.device.index]
        self.random = self.shared_random.clone_state()
        torch.cuda.synchronize(self.total.device)

    @contextmanager
    def turn(self) -> Iterator[None]:
        before = self.shared_random.graphsafe_get_state()
        self.shared_random.graphsafe_set_state(self.random)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            self.shared_random.graphsafe_set_state(before)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self.random.manual_seed(seed)

    def step(self, index: Tensor) -> None:
        size = len(index)
        self.taken[size] += 1
        if not self.capture or self.taken[size] <= STEPS_BEFORE_CAPTURE:
            super().step(index)
            return
        if size not in self.graphs:
            self.graphs[size] = graph, slot = torch.cuda.CUDAGraph(), index.clone()
            with torch.cuda.graph(graph, stream=self.stream):
                super().step(slot)
        graph, slot = self.graphs[size]
        slot.copy_(index)
        graph.replay()

    def close(self) -> None:
        torch.cuda.synchronize(self.total.device)
        self.graphs.clear()
