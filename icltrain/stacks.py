"""This module holds the deep networks of Chen et al. Their heads can be masked one by one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from icltrain.network import MAX_LAYERS, Network, checked_shape, mlp, seeded, tokens
from icltrain.prompts import Batch
from theory.models import values
from theory.models.errors import BadInput

_POSITIONS = 256
_MOST_EXAMPLES = _POSITIONS // 2 - 1  # each takes two positions, and the query one


class _Heads(nn.Module):
    mask: Tensor  # 1 for a head that is kept

    def __init__(self, width: int, heads: int, *, bias: bool) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=bias), nn.Linear(width, width, bias=bias)
        self.register_buffer("mask", torch.ones(heads))

    def split(self, state: Tensor) -> Tensor:
        """Compute the queries, keys and values, each (batch, heads, tokens, width/heads)."""
        return self.qkv(state).unflatten(2, (3, len(self.mask), -1)).permute(2, 0, 3, 1, 4)

    def join(self, heads: Tensor) -> Tensor:
        return (heads.transpose(1, 2) * self.mask[:, None]).flatten(2)


class _LinearLayer(_Heads):
    """This is Eq. (2.1) with the sum over examples divided by n, so that one network serves every n."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads, bias=False)
        # The stack is a polynomial of degree 3^layers: it has to start close to the identity.
        nn.init.eye_(self.out.weight)
        nn.init.normal_(self.qkv.weight, std=0.3 / width**0.5)

    def forward(self, state: Tensor, n: int) -> Tensor:
        query, key, value = self.split(state)
        key, value = key[:, :, :n].mT / n, value[:, :, :n]
        heads = query @ (key @ value) if n > value.shape[3] else (query @ key) @ value  # whichever is cheaper
        return self.out(state + self.join(heads))


class _CausalBlock(_Heads):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads, bias=True)
        self.first, self.second, self.mlp = nn.LayerNorm(width), nn.LayerNorm(width), mlp(width)

    def forward(self, state: Tensor) -> Tensor:
        query, key, value = self.split(self.first(state))
        heads = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        state = state + self.out(self.join(heads))
        return state + self.mlp(self.second(state))


class LinearEncoder(Network):
    """This stacks layers of linear attention, as in Eq. (2.1) of Chen et al.

    Parameters
    ----------
    d : int
    heads : int or list of int
        One count for all layers, or one for each.
    width, layers : int
    seed : int
        Of the initial weights.

    Examples
    --------
    >>> network = LinearEncoder(3, [4, 1], width=8, layers=2)
    >>> network(torch.ones(5, 10, 3), torch.ones(5, 10), torch.ones(5, 2, 3)).shape
    torch.Size([5, 2])
    """

    queries = 4
    test_queries = 32
    clip = 1.0

    def __init__(self, d: int, heads: int | Sequence[int], *, width: int, layers: int, seed: int = 0) -> None:
        super().__init__()
        layers = values.whole("layers", layers, 1, MAX_LAYERS)
        given: list[Any] = list(heads) if isinstance(heads, list | tuple) else [heads] * layers
        if len(given) != layers:
            raise BadInput(f"heads must be one count, or one for each of {layers} layers, got {given}")
        d, width, _ = checked_shape(d, width, 1)
        counts = [checked_shape(d, width, count)[2] for count in given]
        with seeded(seed):
            self.read_in = nn.Linear(d + 1, width, bias=False)
            self.layers: Any = nn.ModuleList(_LinearLayer(width, count) for count in counts)
            self.read_out = nn.Linear(width, 1, bias=False)
        self.arguments = {"d": d, "heads": counts, "width": width, "layers": layers, "seed": int(seed)}

    @classmethod
    def from_weights(cls, weights: Any) -> Self:
        """Make the network of a `theory.sparse.construction`, in float64."""
        width, features = weights.embedding.shape
        heads = [layer.heads for layer in weights.layers]
        network = cls(features - 1, heads, width=width, layers=len(heads)).double()
        matrices = [weights.embedding]
        for layer in weights.layers:
            matrices += [np.vstack([layer.Q, layer.K, layer.V * weights.n]), layer.mix]
        for parameter, matrix in zip(network.parameters(), [*matrices, weights.read_out], strict=True):
            parameter.detach().copy_(torch.from_numpy(np.array(matrix, dtype=float)))
        return network

    def states(self, x: Tensor, y: Tensor, query: Tensor) -> list[Tensor]:
        """Compute the queries' hidden states (batch, q, width) after each layer."""
        state, n, states = self.read_in(tokens(x, y, query)), x.shape[1], []
        for layer in self.layers:
            state = layer(state, n)
            states.append(state[:, n:])
        return states

    def forward(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        return self.read_out(self.states(x, y, query)[-1])[:, :, 0]


class Decoder(Network):
    """This stacks causal GPT-2 blocks on x₁, y₁, x₂, y₂, …, with learned positions.

    It trains on Eq. (I.1) of Chen et al.

    Parameters
    ----------
    d, heads, width, layers : int
    seed : int
        Of the initial weights.

    Examples
    --------
    >>> network = Decoder(3, 2, width=8, layers=1)
    >>> network(torch.ones(5, 10, 3), torch.ones(5, 10), torch.ones(5, 2, 3)).shape
    torch.Size([5, 2])
    """

    clip = 1.0
    _FIRST_SCORED = 8  # the paper's k

    def __init__(self, d: int, heads: int, *, width: int, layers: int, seed: int = 0) -> None:
        super().__init__()
        d, width, heads = checked_shape(d, width, heads)
        layers = values.whole("layers", layers, 1, MAX_LAYERS)
        with seeded(seed):
            self.read_in = nn.Linear(d, width)
            self.positions = nn.Parameter(0.02 * torch.randn(_POSITIONS, width))
            self.layers: Any = nn.Sequential(*(_CausalBlock(width, heads) for _ in range(layers)))
            self.read_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))
        self.arguments = {"d": d, "heads": heads, "width": width, "layers": layers, "seed": int(seed)}

    def _predictions(self, x: Tensor, y: Tensor) -> Tensor:
        """Predict the label of each x from the pairs before it. The last x may lack its label."""
        if y.shape[1] > _MOST_EXAMPLES:
            raise BadInput(f"a Decoder takes up to {_MOST_EXAMPLES} examples, got {y.shape[1]:,}")
        labels = nn.functional.pad(y[..., None], (0, x.shape[2] - 1, 0, x.shape[1] - y.shape[1]))
        sequence = torch.stack([x, labels], 2).flatten(1, 2)[:, :-1]
        state = self.read_in(sequence) + self.positions[: sequence.shape[1]]
        return self.read_out(self.layers(state)[:, ::2])[:, :, 0]

    def forward(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        return torch.cat([self._predictions(torch.cat([x, one], 1), y)[:, -1:] for one in query.split(1, 1)], 1)

    def training_loss(self, network: nn.Module, batch: Batch) -> Tensor:
        first = min(self._FIRST_SCORED, batch.y.shape[1]) - 1
        return nn.functional.mse_loss(self._predictions(batch.x, batch.y)[:, first:], batch.y[:, first:])
