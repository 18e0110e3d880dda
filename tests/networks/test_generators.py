"""The cGAN and the VAE learn what is in their rows."""

import numpy as np
import pytest
import torch

from crosshunt.networks.generators import GENERATORS, ConditionalGan
from crosshunt.networks.training import seeded

ROWS = np.repeat([[1, 0, 0], [0, 1, 0], [0, 0, 1]], 4, axis=1)
CLASSES, COUNTS = np.array([0, 0, 1]), np.array([700, 300, 2])
FREQUENCIES = np.stack([COUNTS[:2] @ ROWS[:2] / 1000, ROWS[2]])


@pytest.mark.parametrize("method", GENERATORS)
def test_samples_keep_frequencies_co_occurrence_and_class(method, device):
    with seeded(0):
        generator = GENERATORS[method](torch.from_numpy(FREQUENCIES)).to(device)
        generator.fit(torch.from_numpy(ROWS).to(device), CLASSES, COUNTS, seed=0)
        benign, attacks = (
            generator.sample(torch.full((2000,), kind, device=device)).cpu().numpy() for kind in (0, 1)
        )
    np.testing.assert_allclose(benign.mean(axis=0), FREQUENCIES[0], atol=0.1)
    # Attributes drawn independently, as the untrained generator draws them, give a real row 6% of the time.
    assert (benign[:, None] == ROWS[:2]).all(axis=2).any(axis=1).mean() > 0.5
    assert (attacks == ROWS[2]).all(axis=1).mean() > 0.9


def test_the_generators_loss_does_not_train_the_discriminator():
    """If the discriminator says 0 to all, its own two terms cancel, and only the generator's could push."""
    with seeded(0):
        gan = ConditionalGan(torch.from_numpy(FREQUENCIES))
        last = gan.discriminator[-1]
        torch.nn.init.zeros_(last.weight)
        torch.nn.init.zeros_(last.bias)
        gan.loss(torch.from_numpy(ROWS).float(), torch.from_numpy(CLASSES), torch.ones(3)).backward()
    assert last.bias.grad.item() == pytest.approx(0, abs=1e-6)
    assert last.weight.grad.abs().sum() > 0
