"""Adam as one call of torch's fused kernel.

`torch.optim` runs the same kernel, but its first use imports the compiler, which takes longer than most
of this project's networks take to train, and its bookkeeping costs more than a small network's step.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Adam:
    """Adam over the trainable parameters of `module`. A step never waits for the GPU."""

    def __init__(
        self,
        module: nn.Module,
        rate: float,
        rates: Mapping[nn.Module, float],
        *,
        betas: tuple[float, float],
        weight_decay: float,
        decoupled: bool,
    ) -> None:
        own_rate = {parameter: own for part, own in rates.items() for parameter in part.parameters()}
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.groups: dict[float, list[int]] = {}
        for place, parameter in enumerate(self.parameters):
            self.groups.setdefault(own_rate.get(parameter, rate), []).append(place)
        device = self.parameters[0].device
        self.steps = torch.zeros((), dtype=torch.float32, device=device)
        # Rates are tensors so that a captured step sees them change.
        self.rates = {own: torch.tensor(own, dtype=torch.float32, device=device) for own in self.groups}
        self.betas, self.weight_decay = betas, weight_decay
        self.kernel = torch._fused_adamw_ if decoupled else torch._fused_adam_

    def scale_rates(self, factor: float) -> None:
        """Set each learning rate to `factor` times its first value."""
        for first, rate in self.rates.items():
            rate.fill_(first * factor)

    @torch.no_grad()
    def step(self) -> None:
        """Move each parameter that has a gradient, and clear the gradients."""
        self.steps += 1
        gradients = {i: p.grad for i, p in enumerate(self.parameters) if p.grad is not None}
        for first, group in self.groups.items():
            if places := [i for i in group if i in gradients]:
                self.kernel(
                    [self.parameters[i] for i in places],
                    [gradients[i] for i in places],
                    [self.means[i] for i in places],
                    [self.squares[i] for i in places],
                    [],
                    [self.steps] * len(places),
                    lr=self.rates[first],
                    beta1=self.betas[0],
                    beta2=self.betas[1],
                    weight_decay=self.weight_decay,
                    eps=1e-8,
                    amsgrad=False,
                    maximize=False,
                )
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> dict[str, Tensor]:
        """The live tensors that a checkpoint must hold."""
        means = {f"mean.{i}": mean for i, mean in enumerate(self.means)}
        return {"steps": self.steps} | means | {f"square.{i}": s for i, s in enumerate(self.squares)}
