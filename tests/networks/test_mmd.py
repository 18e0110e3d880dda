import numpy as np
import pytest
import torch

from crosshunt.networks.mmd import (
    ACTIVATIONS,
    ARCHITECTURES,
    Domains,
    Linears,
    TransferNetwork,
    train_transfer,
    transfer_loss,
)
from crosshunt.networks.training import Schedule, seeded


def domains(members=1, device="cpu", rows=300):
    """Two domains of other widths, and the classes of the unlabelled rows."""
    rng = np.random.default_rng(0)
    classes = np.arange(rows) % 2
    source, target = (rng.normal(size=(rows, width)) + 2 * classes[:, None] for width in (7, 4))
    arrays = source, classes, -target[:10], classes[:10], np.ones((members, 10)), -target[10:]
    return Domains(*(torch.tensor(array, dtype=torch.float32, device=device) for array in arrays)), classes[
        10:
    ]


@pytest.mark.parametrize("ramp", [0.0, 0.4])
@torch.no_grad()
def test_the_loss_is_equations_11_to_15_written_out(ramp):
    batch, _ = domains()
    with seeded(0):
        network = TransferNetwork(7, 4, ARCHITECTURES["small"])
    source, labelled, unlabelled = (
        network.source(batch.source),
        network.target(batch.labelled),
        network.target(batch.unlabelled),
    )
    attack = network.classifier(torch.cat([source, labelled], dim=1)).sigmoid().ravel()
    cross_entropy = (
        -torch.where(torch.cat([batch.source_classes, batch.classes]) == 1, attack, 1 - attack).log().mean()
    )
    guess = network.classifier(unlabelled).sigmoid().ravel()
    source, labelled, unlabelled = source[0], labelled[0], unlabelled[0]
    mmd = (source.mean(0) - torch.cat([labelled, unlabelled]).mean(0)).square().sum()
    for k, soft in enumerate([1 - guess, guess]):
        own = labelled[batch.classes == k]
        centroid = (own.sum(0) + ramp * soft @ unlabelled) / (len(own) + ramp * soft.sum())
        mmd += (source[batch.source_classes == k].mean(0) - centroid).square().sum()
    assert float(transfer_loss(network, batch, 3.0, ramp)) == pytest.approx(
        float(cross_entropy + 3 * mmd), rel=1e-5
    )


@pytest.mark.parametrize(("name", "hidden", "common"), [("deep", [2, 3, 4], 128), ("wide", [1, 1, 3], 256)])
def test_the_architectures_are_the_papers(name, hidden, common):
    network = TransferNetwork(7, 4, ARCHITECTURES[name])
    parts = network.source, network.target, network.classifier
    assert [sum(isinstance(layer, Linears) for layer in part) - 1 for part in parts] == hidden
    assert network.source(torch.zeros(5, 7)).shape == (1, 5, common)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_training_classifies_the_target_and_mmd_draws_the_domains_together(device, activation):
    batch, hidden = domains(3, device)
    gaps = []
    for alpha in (0.0, 0.3):
        with seeded(0):
            network = TransferNetwork(7, 4, ARCHITECTURES["small"], activation, 3).to(device)
        train_transfer(network, batch, Schedule(12, 64, 1e-2), 300, alpha=alpha, source_weight=0.2)
        with torch.no_grad():
            gaps.append(
                (network.source(batch.source).mean(1) - network.target(batch.unlabelled).mean(1)).norm()
            )
            assert ((network(batch.unlabelled).mean(0) > 0).cpu().numpy() == hidden).mean() > 0.85
    assert gaps[1] < gaps[0] / 2


def test_a_member_learns_nothing_from_the_labels_hidden_from_it():
    logits = []
    for label in (0.0, 1.0):
        batch, _ = domains(2)
        batch.visible[0, 0], batch.classes[0] = 0, label
        with seeded(0):
            network = TransferNetwork(7, 4, ARCHITECTURES["small"], members=2)
        train_transfer(network, batch, Schedule(2, 64), 300, alpha=0.1)
        logits.append(network(batch.unlabelled))
    assert torch.equal(logits[0][0], logits[1][0])
    assert not torch.equal(logits[0][1], logits[1][1])
