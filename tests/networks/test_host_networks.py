import numpy as np
import pytest
import torch
from torch.nn import functional

from crosshunt.networks.alignment import align
from crosshunt.networks.autoencoder import Autoencoder, reconstruct, split_counts
from crosshunt.networks.siamese import Pairs, Siamese, info_nce, margin_loss
from crosshunt.networks.training import Schedule, seeded

GROUPS = np.arange(60) % 3


@pytest.fixture
def rows():
    generator = np.random.default_rng(0)
    kinds = generator.random((3, 20)) < 0.4
    return torch.from_numpy(kinds[GROUPS] ^ (generator.random((60, 20)) < 0.03)).byte()


def networks(device="cpu"):
    with seeded(0):
        return Autoencoder(20, 8).to(device), Siamese(8).to(device)


def test_weighted_distinct_rows_give_the_gradient_of_all_rows(rows):
    autoencoder, _ = networks()
    counts = np.random.default_rng(1).integers(1, 200, len(rows))
    chances, weights = split_counts(counts)
    expected = autoencoder.loss(rows.float().repeat_interleave(torch.from_numpy(counts), dim=0)).mean()
    drawn = autoencoder.loss(rows.float()) @ torch.from_numpy(chances * weights).float()
    gradients = [torch.autograd.grad(loss, list(autoencoder.parameters())) for loss in (drawn, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_uniform_attention_changes_nothing_and_costs_nothing(rows):
    autoencoder, _ = networks()
    assert autoencoder.encode(rows.float())[1].min() > 0
    torch.nn.init.zeros_(autoencoder.attention[1].weight)
    latent, penalty = autoencoder.encode(rows.float())
    torch.testing.assert_close(latent, autoencoder.encoder(rows.float()))
    assert penalty.max() < 1e-12


def test_margin_loss_is_the_papers():
    loss = margin_loss(torch.tensor([0.5, 0.25, 3.0]), torch.tensor([False, True, True]))
    assert float(loss) == pytest.approx((0.5**2 / 2 + 0.75**2 / 2 + 0) / 3)


def test_info_nce_is_cross_entropy_with_hard_negatives_counted_twice():
    easy = torch.tensor([[1.0, 0.0], [0.6, 0.8]])
    expected = functional.cross_entropy(easy @ easy.T / 0.1, torch.arange(2))
    torch.testing.assert_close(info_nce(easy, easy, torch.arange(2)), expected)
    same = torch.ones(2, 2)
    assert float(info_nce(same, same, torch.arange(2))) == pytest.approx(np.log(3), rel=1e-5)
    assert float(info_nce(same, same, torch.zeros(2))) == 0
    torch.testing.assert_close(info_nce(easy, easy, torch.zeros(2), whole_batch=True), expected)


def test_positives_share_the_group_across_domains_and_negatives_do_not(device):
    in_target = np.arange(60) >= 40
    index = torch.arange(60, device=device).repeat(20)
    positive, negative = (
        drawn.cpu().numpy() for drawn in Pairs(GROUPS, in_target, torch.device(device)).draw(index)
    )
    own = index.cpu().numpy()
    assert (GROUPS[positive] == GROUPS[own]).all()
    assert (in_target[positive] != in_target[own]).all()
    assert (GROUPS[negative] != GROUPS[own]).all()


def test_the_autoencoder_learns_to_reconstruct(rows, device):
    autoencoder, _ = networks(device)
    history = reconstruct(
        autoencoder, rows.to(device), np.ones(60), Schedule(40, 32, 1e-2, draws=128), seed=0, label=""
    )
    assert history.train[-1] < history.train[0] / 4


@pytest.mark.parametrize("terms", [{"siamese"}, {"contrast", "reconstruction", "siamese"}])
def test_alignment_parts_the_groups_and_only_the_joint_loss_reaches_the_encoder(rows, device, terms):
    autoencoder, siamese = networks(device)
    before, rows = autoencoder.encoder[0].weight.clone(), rows.to(device)
    pairs = Pairs(GROUPS, np.arange(60) >= 30, torch.device(device))
    align(
        autoencoder,
        siamese,
        rows,
        np.ones(60),
        pairs,
        terms,
        Schedule(30, 32, 3e-3, draws=128),
        seed=0,
        label="",
        noise=0.05,
    )
    embedded = siamese(autoencoder.encode(rows.float())[0]).detach().cpu()
    distances, same = torch.cdist(embedded, embedded), GROUPS[:, None] == GROUPS
    assert distances[same].mean() < distances[~same].mean() / 3
    assert torch.equal(before, autoencoder.encoder[0].weight) == (terms == {"siamese"})
