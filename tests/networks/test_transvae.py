"""DF-TransVAE's parts against torch's own, and every network through the training loop."""

import numpy as np
import pytest
import torch
from torch import nn

from crosshunt.errors import UserError
from crosshunt.networks.architecture import Architecture
from crosshunt.networks.attention import CrossAttention, EncoderLayer, attend, attend_packed
from crosshunt.networks.table_baselines import Cnn, CnnLstm, Dnn, Size, TransformerVae
from crosshunt.networks.tokens import Basis
from crosshunt.networks.training import Schedule, seeded, train
from crosshunt.networks.transvae import GaussianEncoder, TransVAE


@pytest.fixture(autouse=True)
def fixed_random_numbers():
    with seeded(0):
        yield


def basis():
    return Basis([np.linspace(0, 1, 5)] * 3, [False] * 3)


def test_numbers_become_ramps_and_categories_flags():
    expand = Basis([np.array([0, 0.2, 1]), np.linspace(0, 1, 4)], [False, True])
    expected = [
        [[0.1, 0.5, 0, 0], [0, 0, 0, 0]],
        [[0.6, 1, 0.5, 0], [2 / 3, 0, 1, 0]],
    ]
    torch.testing.assert_close(expand(torch.tensor([[0.1, 0], [0.6, 2 / 3]])), torch.tensor(expected))


@pytest.mark.parametrize("tokens", [1, 7, 70])
@pytest.mark.parametrize("norm_first", [False, True])
def test_an_encoder_layer_equals_torchs(device, norm_first, tokens):
    theirs = nn.TransformerEncoderLayer(16, 4, 24, 0.0, batch_first=True, norm_first=norm_first).to(device)
    ours = EncoderLayer(16, 4, 24, 0.0, norm_first).to(device)
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(theirs.parameters()), ours.parameters())
    inputs = torch.randn(5, tokens, 16, device=device)
    torch.testing.assert_close(ours(inputs), theirs(inputs), atol=1e-4, rtol=1e-4)


def test_cross_attention_equals_torchs():
    ours, theirs = CrossAttention(8, 2), nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.ask.weight, ours.offer.weight])
    theirs.in_proj_bias.data = torch.cat([ours.ask.bias, ours.offer.bias])
    theirs.out_proj.load_state_dict(ours.merge.state_dict())
    query, context = torch.randn(5, 1, 8), torch.randn(5, 6, 8)
    torch.testing.assert_close(ours(query, context), theirs(query, context, context)[0])


@pytest.mark.parametrize(("rows", "asked", "tokens"), [(16, 13, 13), (6, 1, 9), (7, 5, 5), (4, 130, 130)])
def test_packing_rows_together_does_not_change_attention(device, rows, asked, tokens):
    parts = [torch.randn(rows, length, 32, device=device) for length in (asked, tokens, tokens)]
    packed = attend_packed(*(part.bfloat16() for part in parts), heads=2)
    torch.testing.assert_close(packed.float(), attend(*parts, heads=2), atol=0.04, rtol=0.02)


def test_the_same_seed_gives_the_same_network(device):
    results = []
    inputs, labels = torch.rand(300, 3).to(device), torch.rand(300).round().to(device)
    for _ in range(2):
        with seeded(1):
            net = TransVAE(basis(), Architecture(dropout=0.1)).to(device)

        def loss(index, net=net):
            return net.loss(inputs[index], labels[index])

        train(net, loss, 300, Schedule(4, 64), seed=0, label="test", capture=True, bf16=True)
        results.append(net(inputs))
    assert torch.equal(*results)


def test_the_divergence_is_that_from_a_standard_normal():
    encoder, inputs = GaussianEncoder(4, 3), 5 * torch.randn(6, 4)
    mean, log_variance = encoder.layers(inputs).chunk(2, dim=1)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, log_variance.exp().sqrt()), normal(0, 1))
    torch.testing.assert_close(encoder(inputs)[2], expected.sum(1))


def test_the_loss_is_cross_entropy_plus_beta_times_the_divergence():
    network, inputs, labels = (
        TransVAE(basis(), Architecture(beta=0.3)).eval(),
        torch.rand(8, 3),
        torch.ones(8),
    )
    seen = []
    network.encoder.register_forward_hook(lambda *call: seen.append(call[2][2]))
    expected = -network(inputs).sigmoid().log().mean() + 0.3 * seen[0].mean()
    torch.testing.assert_close(network.loss(inputs, labels), expected)


@pytest.mark.parametrize(("tokens", "matters"), [("feature", True), ("row", False)])
def test_the_query_matters_only_with_a_token_for_each_feature(tokens, matters):
    network = TransVAE(basis(), Architecture(tokens=tokens))
    context = network.narrow(network.transformer(network.basis(torch.rand(4, 3))))
    first, second = (network.fuse(torch.randn(4, 32), context) for _ in range(2))
    assert torch.equal(first, second) != matters


def test_shared_layers_have_one_layers_weights_and_all_layers_depth():
    shared, calls = TransVAE(basis(), Architecture(num_layers=3, share_layers=True)), []
    (layer,) = shared.transformer.layers
    layer.register_forward_hook(lambda *call: calls.append(call))
    shared(torch.rand(2, 3))
    assert len(calls) == 3


def test_impossible_designs_are_refused():
    with pytest.raises(UserError, match="nhead=6 does not divide d_model=32"):
        Architecture(d_model=32, nhead=6)
    with pytest.raises(UserError, match="leave no model"):
        Architecture(transformer=False, vae=False)


@pytest.mark.parametrize(
    ("kind", "design"),
    [
        (TransVAE, Architecture()),
        (TransVAE, Architecture(tokens="row", norm_first=False, dropout=0.1)),
        (TransVAE, Architecture(query="context", splice=False)),
        (TransVAE, Architecture(query="none", residual_classifier=False)),
        (TransVAE, Architecture(vae=False)),
        (TransVAE, Architecture(transformer=False)),
        (Dnn, Size(32)),
        (Cnn, Size(16)),
        (CnnLstm, Size(16)),
        (TransformerVae, Architecture()),
    ],
)
def test_a_network_learns_a_rule_and_scores_the_same_on_a_cpu(device, kind, design):
    inputs = torch.rand(512, 3).to(device)
    labels = (inputs[:, 0] > 0.7).float()
    inputs[:, 0] = 0.2 * inputs[:, 0] + 0.8 * labels
    network = kind(basis(), design).to(device)

    def loss(index):
        return network.loss(inputs[index], labels[index])

    train(network, loss, 512, Schedule(8, 64, 5e-3), seed=0, label="test", capture=True, bf16=True)
    logits = network(inputs)
    assert (logits[labels == 1, None] > logits[labels == 0]).float().mean() > 0.97
    assert torch.equal(logits, network(inputs))
    torch.testing.assert_close(network.cpu()(inputs.cpu()), logits.cpu(), atol=0.02, rtol=0.01)
