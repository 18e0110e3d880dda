"""Deep SVDD and DevNet on rows whose odd one out is known."""

import numpy as np
import torch

from crosshunt.networks.one_class import DeepSvdd, DevNet, deviation_loss
from crosshunt.networks.training import Schedule, seeded

SCHEDULE = Schedule(20, 64, 1e-2, draws=640)
ROWS = torch.eye(3).repeat_interleave(3, dim=1)


def test_deep_svdd_draws_the_rows_it_trained_on_to_its_centre(device):
    rows, counts = ROWS.to(device), np.array([900, 100])
    with seeded(0):
        network = DeepSvdd(9).to(device)
    network.centre_on(rows[:2], counts)
    centre = network.centre.clone()
    network.fit(rows[:2], counts, SCHEDULE, seed=0)
    scores = network(rows)
    assert scores[2] > 10 * scores[:2].max()
    assert torch.equal(network.centre, centre)
    assert centre.abs().min() >= 0.1


def test_devnet_lifts_known_attacks_by_the_margin(device):
    rows = ROWS.to(device)
    with seeded(0):
        network = DevNet(9).to(device)
    network.fit(rows, np.array([900, 100, 1]), np.array([0, 0, 2]), SCHEDULE, seed=0)
    scores = network(rows)
    assert scores[:2].abs().max() < 0.5
    assert scores[2] > 4.5


def test_deviation_loss_by_hand():
    loss = deviation_loss(torch.tensor([-2.0, 1, 1, 7]), torch.tensor([False, False, True, True]))
    assert loss.tolist() == [2, 1, 4, 0]
