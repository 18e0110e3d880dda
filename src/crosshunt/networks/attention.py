"""Attention among the few tokens of a table row."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TILE = 128  # a GPU's attention kernels pad every sequence to about this many tokens


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Multi-head attention. Inputs are (rows, tokens, width), and the result has the shape of `queries`."""
    if keys.shape[1] == 1:
        return values.expand_as(queries)  # a softmax over one key is 1, whatever the query
    if queries.is_cuda and queries.dtype == torch.bfloat16:
        return attend_packed(queries, keys, values, heads)
    return _attend(queries, keys, values, heads)


def attend_packed(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """The same result from fewer, longer sequences: several rows in each, masked from one another."""
    rows, asked, width = queries.shape
    together = max(n for n in (1, 2, 4, 8) if n == 1 or (rows % n == 0 and n * keys.shape[1] <= TILE))
    row = torch.arange(together, device=queries.device)
    mask = row[:, None].expand(-1, asked).reshape(-1, 1) == row[:, None].expand(-1, keys.shape[1]).flatten()
    queries, keys, values = (each.reshape(rows // together, -1, width) for each in (queries, keys, values))
    return _attend(queries, keys, values, heads, mask).reshape(rows, asked, width)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    queries, keys, values = (
        each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (queries, keys, values)
    )
    return F.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)


class EncoderLayer(nn.Module):
    """A Transformer encoder layer over (rows, tokens, width)."""

    def __init__(self, width: int, heads: int, feedforward: int, dropout: float, norm_first: bool) -> None:
        super().__init__()
        self.heads, self.norm_first = heads, norm_first
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feedforward = nn.Sequential(
            nn.Linear(width, feedforward), nn.ReLU(), nn.Linear(feedforward, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = nn.Dropout(dropout)

    def attention(self, tokens: Tensor) -> Tensor:
        if tokens.shape[1] == 1:  # a lone token attends to itself, whatever its query and its key
            return self.merge(
                F.linear(tokens, self.project.weight.chunk(3)[2], self.project.bias.chunk(3)[2])
            )
        queries, keys, values = self.project(tokens).chunk(3, dim=2)
        return self.merge(attend(queries, keys, values, self.heads))

    def forward(self, tokens: Tensor) -> Tensor:
        blocks: list[Callable[[Tensor], Tensor]] = [self.attention, self.feedforward]
        for block, norm in zip(blocks, self.norms, strict=True):
            if self.norm_first:
                tokens = tokens + self.dropout(block(norm(tokens)))
            else:
                tokens = norm(tokens + self.dropout(block(tokens)))
        return tokens


class CrossAttention(nn.Module):
    """Lets `queries` read `context`. Both are (rows, tokens, width)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ask, self.offer = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, queries: Tensor, context: Tensor) -> Tensor:
        keys, values = self.offer(context).chunk(2, dim=2)
        return self.merge(attend(self.ask(queries), keys, values, self.heads))
