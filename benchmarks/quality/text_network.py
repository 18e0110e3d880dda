"""The Siamese paper's P3 on phrases, which is the rival of the prior's regression.

An attention encoder reads the same hashed features: a command's words, its parent, and its acts. InfoNCE
pulls one technique together across labs and rules, and a Siamese margin pushes away the benign phrase most
like each attack. It is measured on the same examples and hunts as the regression, and adapted alike.
"""

from dataclasses import dataclass, fields
from functools import cache

import numpy as np
import polars as pl
import torch
from torch import nn
from torch.nn import functional

from benchmarks.quality import hunts as data
from crosshunt.detectors.prior.features import BUCKETS
from crosshunt.detectors.prior.model import Prior
from crosshunt.detectors.ranker.likeness import nearest

WIDTH, STEPS, BATCH, PAIRS, RATE, DROPPED = 32, 150, 256, 64, 0.01, 0.2
TEMPERATURE, MARGIN, PAIR_WEIGHT = 0.2, 1.0, 0.2
SAME_TECHNIQUE = (
    0.7  # the cosine distance within which a lab's attack takes the technique of a rule's example
)


class Encoder(nn.Module):
    def __init__(self, buckets):
        super().__init__()
        self.number = np.full(BUCKETS, -1)
        self.number[buckets] = np.arange(len(buckets))
        self.embed = nn.Embedding(len(buckets), WIDTH, sparse=True)
        nn.init.normal_(self.embed.weight, std=0.05)
        self.attend = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1))
        self.project = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, matrix):
        """(rows, WIDTH). Attention gates each word; a softmax would forget how much evidence there is."""
        cells = matrix.tocoo()
        number = torch.as_tensor(self.number[cells.col])
        kept = (number >= 0) & (torch.rand(len(number)) >= DROPPED * self.training)
        row, words = torch.as_tensor(cells.row).long()[kept], self.embed(number[kept])
        weights = 2 * self.attend(words).sigmoid() * torch.as_tensor(cells.data)[kept, None]
        pooled = torch.zeros(matrix.shape[0], WIDTH).index_add(0, row, weights * words)
        return pooled + self.project(pooled)

    @torch.no_grad()
    def log_odds(self, matrix):
        return self.eval().head(self(matrix))[:, 0].numpy()


@cache
def trained(without, by_pairs=True, seed=0):
    """An encoder that has seen none of these labs. Without `by_pairs` it is a plain classifier."""
    corpus, draw = data.pretraining().corpus, np.random.default_rng(seed)
    examples = corpus.labelled(without)
    techniques = corpus.examples.drop_nulls("technique").group_by("row").agg(pl.min("technique"))
    technique = examples.join(techniques, on="row", how="left", maintain_order="left")["technique"]
    technique = technique.rank("dense").fill_null(0).to_numpy().copy()
    matrix = corpus.features.matrix[examples["row"].to_numpy()]
    attack, weights = examples["attack"].to_numpy(), examples["weight"].to_numpy()

    unit = matrix.multiply(matrix.power(2).sum(axis=1)[:, None].clip(1e-9) ** -0.5).tocsr()
    named, unnamed = (np.flatnonzero(attack & has) for has in (technique > 0, technique == 0))
    distance, which = nearest(unit[unnamed], unit[named])
    technique[unnamed] = technique[named[which]] * (distance < SAME_TECHNIQUE)
    anchors, benign = np.flatnonzero(attack & (technique > 0)), np.flatnonzero(~attack)
    look_alike = benign[nearest(unit[anchors], unit[benign])[1]]
    members = {one: anchors[technique[anchors] == one] for one in np.unique(technique[anchors])}

    torch.manual_seed(seed)
    encoder = Encoder(np.unique(matrix.indices))
    dense = [value for name, value in encoder.named_parameters() if not name.startswith("embed")]
    optimisers = torch.optim.SparseAdam(encoder.embed.parameters(), RATE), torch.optim.Adam(dense, RATE / 3)
    for batch in draw.choice(len(attack), (STEPS, BATCH), p=weights / weights.sum()):
        odds = encoder.head(encoder(matrix[batch]))[:, 0]
        loss = functional.binary_cross_entropy_with_logits(odds, torch.as_tensor(attack[batch]).float())
        if by_pairs:
            chosen = draw.integers(len(anchors), size=PAIRS)
            own = technique[anchors[chosen]]
            rows = np.concatenate(
                [anchors[chosen], [draw.choice(members[one]) for one in own], look_alike[chosen]]
            )
            loss += PAIR_WEIGHT * _pair_loss(*functional.normalize(encoder(matrix[rows])).split(PAIRS), own)
        encoder.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()
    return encoder


def _pair_loss(anchor, positive, negative, technique):
    same = torch.as_tensor(technique[:, None] == technique) & ~torch.eye(PAIRS, dtype=torch.bool)
    similarity = torch.hstack([(anchor @ positive.T).masked_fill(same, -torch.inf), anchor @ negative.T])
    contrast = functional.cross_entropy(similarity / TEMPERATURE, torch.arange(PAIRS))
    near, far = (functional.pairwise_distance(anchor, other) for other in (positive, negative))
    return contrast + (near.square() + (MARGIN - far).clamp(min=0).square()).mean() / 2


@dataclass
class Blended(Prior):
    """A prior whose log odds come in part from an encoder. Adapting and fusing stay as they are."""

    encoder: Encoder = None
    share: float = 1.0

    def log_odds(self, matrix):
        return self.share * self.encoder.log_odds(matrix) + (1 - self.share) * super().log_odds(matrix)


def prior_without(names, share=1.0, by_pairs=True):
    prior = data.prior_without(names)
    kept = {field.name: getattr(prior, field.name) for field in fields(Prior)}
    return Blended(**kept, encoder=trained(names, by_pairs), share=share)
