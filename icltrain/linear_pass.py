"""The predictions of a stack of linear attention, with its products in the cheapest order.

Given the examples, a prediction is wᵀ·query. So no query passes through the layers: the read-out passes back through
them, as one row for each prompt, and ends as w. The first layer works on the d + 1 features of a token, and the last
one never computes the examples' outputs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Back = Callable[[Tensor], Tensor]  # takes the read-out (batch, ·) of a layer's output to that of its input


class Weights(NamedTuple):
    query: Tensor  # (heads, width/heads, width), like key and value
    key: Tensor
    value: Tensor  # with the heads' mask and 1/n
    out: Tensor  # (width, width)


class Examples(NamedTuple):
    """Their hidden states are features @ mix.T, a product that is left to the next layer."""

    features: Tensor  # (n, batch, ·), so that each head's slice is a view
    mix: Tensor  # (width, ·)


def _first(tokens: Tensor, read_in: Tensor, layer: Weights) -> tuple[Examples, Back]:
    """Head h adds a linear map of token·scores_h·gram, which has only d + 1 entries."""
    (batch, n, size), heads = tokens.shape, len(layer.query)
    scores = ((layer.query @ read_in).mT @ (layer.key @ read_in)).transpose(0, 1).flatten(1)
    gram = tokens.mT @ tokens
    heard = ((tokens @ scores).view(batch, n * heads, size) @ gram).view(batch, n, -1)
    writes = layer.out.unflatten(1, (heads, -1)).transpose(0, 1) @ (layer.value @ read_in)
    mix = torch.cat([layer.out @ read_in, writes.transpose(0, 1).flatten(1)], 1)

    def back(row: Tensor) -> Tensor:
        own, through = (row @ mix).split([size, heads * size], 1)
        return torch.addmm(own, (through.reshape(batch, heads, size) @ gram).flatten(1), scores.T)

    return Examples(torch.cat([tokens.transpose(0, 1), heard.transpose(0, 1)], 2), mix), back


def _middle(examples: Examples, layer: Weights) -> tuple[Examples, Back]:
    (n, batch, _), (heads, size, width) = examples.features.shape, layer.query.shape
    state = examples.features.flatten(0, 1) @ examples.mix.T
    matrices = [matrix.flatten(0, 1) for matrix in layer[:3]]
    query, key, value = ((state @ matrix.T).view(n, batch * heads, size) for matrix in matrices)
    q, k, v = query.transpose(0, 1), key.permute(1, 2, 0), value.transpose(0, 1)
    heard = torch.bmm(torch.bmm(q, k), v) if n <= size else torch.bmm(q, torch.bmm(k, v))

    def back(row: Tensor) -> Tensor:
        row = row @ layer.out
        through = ((row.view(batch * heads, size) * value).sum(2, keepdim=True) * key).sum(0)
        return torch.addmm(row, through.view(batch, width), matrices[0])

    return Examples((state.view_as(query) + heard.transpose(0, 1)).view(n, batch, width), layer.out), back


def _last(examples: Examples, layer: Weights, read_out: Tensor) -> Tensor:
    """The read-out of its input. Each head's values matter only as one number for each example."""
    row = read_out @ layer.out
    values = examples.features @ ((row.view(len(layer.value), 1, -1) @ layer.value)[:, 0] @ examples.mix).T
    summed = torch.bmm(values.permute(1, 2, 0).contiguous(), examples.features.transpose(0, 1))
    through = torch.bmm(summed.transpose(0, 1), (layer.key @ examples.mix).mT)
    return torch.addmm(row, through.transpose(0, 1).flatten(1), layer.query.flatten(0, 1))


def predictions(
    x: Tensor, y: Tensor, query: Tensor, read_in: Tensor, layers: Sequence[Weights], read_out: Tensor
) -> Tensor:
    tokens = torch.cat([x, y[..., None]], 2)
    *inner, last = layers
    width, size = read_in.shape
    if inner and len(inner[0].query) * size <= 2 * width:  # with more heads, the features outgrow the state
        examples, back = _first(tokens, read_in, inner.pop(0))
    else:
        examples, back = Examples(tokens.transpose(0, 1).contiguous(), read_in), lambda row: row @ read_in
    backs = [back]
    for layer in inner:
        examples, back = _middle(examples, layer)
        backs.append(back)
    row = _last(examples, last, read_out)
    for back in reversed(backs):
        row = back(row)
    return (query * row[:, None, :-1]).sum(2)
