"""Two projection networks and one classifier, aligned by MMD.

From "Deep Learning-Enabled Heterogeneous Transfer Learning for Improved Network Attack Detection in Internal
Networks", section 3.1. Every tensor has a first axis of members, so that an ensemble trains as one network.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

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
        return self.classify(self.target, self.target[:-1](target))

    def classify(self, projection: nn.Sequential, hidden: Tensor) -> Tensor:
        """(members, rows) logits from a projection's last hidden layer.

        The layers into and out of the common space are linear, so their product does the work of both.
        """
        into, out_of = cast(Linears, projection[-1]), cast(Linears, self.classifier[0])
        joined = torch.baddbmm(out_of(into.bias), hidden, into.weight @ out_of.weight)
        return self.classifier[1:](joined).squeeze(-1)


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
    members, theirs = len(batch.visible), network.source[:-1](batch.source)
    labelled, unlabelled = network.target[:-1](batch.labelled), network.target[:-1](batch.unlabelled)
    with torch.set_grad_enabled(batch.benign_chance is not None and torch.is_grad_enabled()):
        guesses = network.classify(network.target, unlabelled)
    terms = [
        (
            network.classify(network.source, theirs),
            batch.source_classes,
            torch.full_like(theirs[..., 0], source_weight),
        ),
        (network.classify(network.target, labelled), batch.classes, batch.visible),
    ]
    if batch.benign_chance is not None:
        terms.append((guesses, torch.zeros_like(guesses), batch.benign_chance))
    logits, classes, weights = (
        torch.cat([term.expand(members, -1) for term in part], dim=1) for part in zip(*terms, strict=True)
    )
    loss = binary_cross_entropy_with_logits(logits, classes, weights, reduction="sum") / weights.sum()
    if not len(batch.source):
        return loss

    # Equation 12 compares the centroids of all rows, and Equation 14 those of each class. A centroid passes
    # through the last, linear layer as well as its rows do, and is far cheaper.
    source_shares = _shares(batch.source_classes.expand(members, -1), 1.0)
    labelled_shares = _shares(batch.classes.expand(members, -1), batch.visible)
    unlabelled_shares = _shares(guesses.detach().sigmoid(), ramp)
    source_total = source_shares.sum(dim=2, keepdim=True)
    target_total = labelled_shares.sum(dim=2, keepdim=True) + unlabelled_shares.sum(dim=2, keepdim=True)
    source = network.source[-1](source_shares @ theirs / source_total.clamp(min=1e-6))
    target = network.target[-1](
        (labelled_shares @ labelled + unlabelled_shares @ unlabelled) / target_total.clamp(min=1e-6)
    )
    return loss + alpha * ((source - target).square() * (source_total * target_total > 0)).sum() / members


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


def _shares(attack: Tensor, weight: Tensor | float) -> Tensor:
    """(members, 3, rows): how much each row counts towards the centroids of all, benign and attack rows."""
    return torch.stack([torch.ones_like(attack), (1 - attack) * weight, attack * weight], dim=1)
