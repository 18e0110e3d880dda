"""Two projection networks and one classifier, aligned by MMD.

From "Deep Learning-Enabled Heterogeneous Transfer Learning for Improved Network Attack Detection in Internal
Networks", section 3.1. Every tensor has a first axis of members, so that an ensemble trains as one network.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from crosshunt.networks.training import History, Schedule, train

ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "prelu": nn.PReLU, "elu": nn.ELU}


@dataclass(frozen=True)
class Architecture:
    """The widths of the hidden layers, and of the common space."""

    source: tuple[int, ...]
    target: tuple[int, ...]
    common: int
    classifier: tuple[int, ...]


# The paper gives the depths and the common width, but not the hidden widths.
ARCHITECTURES = {
    "deep": Architecture((128, 128), (128, 128, 128), 128, (128, 64, 32, 16)),  # section 4.2.1
    "wide": Architecture((128,), (128,), 256, (64, 32, 16)),  # section 4.2.2
    "small": Architecture((48,), (48,), 16, (16,)),
}


class Linears(nn.Module):
    """A linear layer for each member: ([members,] rows, inputs) to (members, rows, outputs)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, rows.expand(len(self.weight), -1, -1), self.weight)


def perceptrons(members: int, widths: Sequence[int], activation: str) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [Linears(members, inputs, outputs), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


class TransferNetwork(nn.Module):
    """`source` and `target` project into the common space, where `classifier` gives the logit of an attack.

    One logit is the paper's softmax over two classes.
    """

    def __init__(
        self,
        source_width: int,
        target_width: int,
        architecture: Architecture,
        activation: str = "relu",
        members: int = 1,
    ) -> None:
        super().__init__()
        common = architecture.common
        self.target = perceptrons(members, (target_width, *architecture.target, common), activation)
        self.classifier = perceptrons(members, (common, *architecture.classifier, 1), activation)
        self.source = perceptrons(members, (source_width, *architecture.source, common), activation)

    def forward(self, target: Tensor) -> Tensor:
        """(members, rows) logits of (rows, target_width)."""
        return self.classifier(self.target(target)).squeeze(-1)


def marginal_mmd(source: Tensor, target: Tensor) -> Tensor:
    """Equation 12: the squared distance between centroids. Inputs are (members, rows, common)."""
    return (source.mean(dim=1) - target.mean(dim=1)).square().sum(dim=-1)


def conditional_mmd(source: Tensor, source_classes: Tensor, target: Tensor, target_classes: Tensor) -> Tensor:
    """Equation 14. The classes are (members, rows, 2): how much each row counts towards each centroid."""
    totals = [classes.sum(dim=1).unsqueeze(-1) for classes in (source_classes, target_classes)]
    gap = source_classes.mT @ source / totals[0].clamp(min=1e-6) - target_classes.mT @ target / totals[
        1
    ].clamp(min=1e-6)
    return (gap.square() * (totals[0] * totals[1] > 0)).sum(dim=(1, 2))


@dataclass(frozen=True)
class Domains:
    """What the network learns from, on its device. The source may have no rows.

    Classes are 1.0 for an attack and 0.0 otherwise."""

    source: Tensor
    source_classes: Tensor
    labelled: Tensor
    classes: Tensor
    visible: Tensor
    """(members, labelled rows): 1.0 where the member may learn from the row."""
    unlabelled: Tensor
    benign_chance: Tensor | None = None
    """(unlabelled rows,). If given, these rows also train as benign, each by this weight."""


def transfer_loss(
    network: TransferNetwork, batch: Domains, alpha: float, ramp: Tensor | float, source_weight: float = 1.0
) -> Tensor:
    """Equation 15, as the mean over members. `ramp` is r/R, and `source_weight` that of one source row."""
    members, labelled = batch.visible.shape
    target = network.target(torch.cat([batch.labelled, batch.unlabelled]))
    source = network.source(batch.source)
    known, classes = [source, target[:, :labelled]], [batch.source_classes, batch.classes]
    weights = [torch.full_like(source[..., 0], source_weight), batch.visible]
    if batch.benign_chance is not None:
        known.append(target[:, labelled:])
        classes.append(torch.zeros_like(batch.benign_chance))
        weights.append(batch.benign_chance.expand(members, -1))
    logits, weight = network.classifier(torch.cat(known, dim=1)).squeeze(-1), torch.cat(weights, dim=1)
    loss = (
        binary_cross_entropy_with_logits(
            logits, torch.cat(classes).expand_as(logits), weight, reduction="sum"
        )
        / weight.sum()
    )
    if not len(batch.source):
        return loss
    with torch.no_grad():
        guessed = _two_classes(network.classifier(target[:, labelled:]).squeeze(-1).sigmoid()) * ramp
        target_classes = torch.cat(
            [_two_classes(batch.classes) * batch.visible.unsqueeze(-1), guessed], dim=1
        )
    source_classes = _two_classes(batch.source_classes).expand(members, -1, -1)
    return (
        loss
        + alpha
        * (
            marginal_mmd(source, target) + conditional_mmd(source, source_classes, target, target_classes)
        ).mean()
    )


def train_transfer(
    network: TransferNetwork,
    domains: Domains,
    schedule: Schedule,
    rows: int,
    *,
    alpha: float,
    source_weight: float = 1.0,
    seed: int = 0,
) -> History:
    """Train in place, for epochs of `rows` rows. A step takes a batch from the source, one from the
    unlabelled rows, and the labelled rows, or a batch of them if they are more."""
    device = domains.labelled.device
    steps = schedule.epochs * -(-rows // schedule.batch_size)
    # Counted on the device, so that a GPU can replay the step.
    step = torch.zeros((), device=device)

    def loss(index: Tensor) -> Tensor:
        def some(count: int) -> Tensor | slice:
            return slice(None) if count <= len(index) else torch.randint(count, index.shape, device=device)

        source = index if rows == len(domains.source) else some(len(domains.source))
        labelled, unlabelled = some(len(domains.labelled)), some(len(domains.unlabelled))
        batch = Domains(
            domains.source[source],
            domains.source_classes[source],
            domains.labelled[labelled],
            domains.classes[labelled],
            domains.visible[:, labelled],
            domains.unlabelled[unlabelled],
            None if domains.benign_chance is None else domains.benign_chance[unlabelled],
        )
        return transfer_loss(network, batch, alpha, (step.add_(1) / steps).clamp(max=1), source_weight)

    return train(network, loss, rows, schedule, seed=seed, label="MMD network", capture=True)


def _two_classes(attack: Tensor) -> Tensor:
    return torch.stack([1 - attack, attack], dim=-1)
