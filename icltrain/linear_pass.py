"""The loss and gradient of a stack of linear attention, in NumPy: at these sizes autograd costs more than the products.

Given the examples, a prediction is wᵀ·query. So no query passes through the layers: the read-out passes back through
them and ends as w. The loss's gradient in w then goes forward as one more token, which stands for all the queries.
States are (tokens, batch, width), and each layer's output matrix is folded into the next layer's weights.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.floating]


def _times(state: Array, matrix: Array) -> Array:
    return (state.reshape(-1, len(matrix)) @ matrix).reshape(*state.shape[:2], -1)


def _outer(gradient: Array, state: Array) -> Array:
    return gradient.reshape(-1, gradient.shape[2]).T @ state.reshape(-1, state.shape[2])


def _halves(state: Array) -> tuple[Array, Array]:
    width = state.shape[2] // 2
    return state[:, :, :width], state[:, :, width:]


def _attend(heads: int, query: Array, key: Array, value: Array, out: Array | None = None) -> Array:
    """query·keyᵀ·value for each prompt and head. Its gradient in each argument has the same form."""
    out = np.empty(query.shape, query.dtype) if out is None else out
    q, k, v, o = (x.reshape(*x.shape[:2], heads, -1).transpose(1, 2, 0, 3) for x in (query, key, value, out))
    if min(len(query), len(key)) <= q.shape[3]:
        np.matmul(q @ k.swapaxes(2, 3), v, out=o)
    else:
        np.matmul(q, k.swapaxes(2, 3) @ v, out=o)
    return out


class _Layer(NamedTuple):
    heads: int
    scale: Array  # (width, 1): the values' mask over n
    asking: Array  # gives the state itself and its query
    answering: Array  # gives the key and the value
    inputs: Array  # the examples'
    key: Array
    value: Array
    query: Array  # of the examples whose output is needed: none in the last layer


def _forward(x: Array, y: Array, masks: Sequence[Array], weights: Sequence[Array]) -> tuple[list[_Layer], Array]:
    """The examples in each layer, and each prompt's w. The weights are read-in, (qkv, out) of each layer, read-out."""
    state, width, layers = np.concatenate([x, y[..., None]], 2).transpose(1, 0, 2).copy(), len(weights[0]), []
    for mask, mix, qkv in zip(masks, weights[:-2:2], weights[1:-1:2], strict=True):
        scale, folded = np.repeat(mask / len(state), width // len(mask))[:, None], np.concatenate([mix, qkv @ mix])
        folded[3 * width :] *= scale
        asking, answering, inputs = folded[: 2 * width], folded[2 * width :], state
        key, value = _halves(_times(inputs, answering.T))
        query = key[:0]
        if len(layers) + 1 < len(masks):
            own, query = _halves(_times(inputs, asking.T))
            state = _attend(len(mask), query, key, value)
            state += own
        layers.append(_Layer(len(mask), scale, asking, answering, inputs, key, value, query))
    row = np.tile(weights[-1] @ weights[-2], (1, len(x), 1))
    for layer in reversed(layers):
        row = _times(np.concatenate([row, _attend(layer.heads, row, layer.value, layer.key)], 2), layer.asking)
    return layers, row[0, :, :-1]


def _gradients(layers: list[_Layer], weights: Sequence[Array], slope: Array) -> list[Array]:
    """Of the weights, from the gradient `slope` in each prompt's w."""
    token, kept = np.concatenate([slope, np.zeros_like(slope[:, :1])], 1)[None], []
    for layer in layers:
        own, query = _halves(_times(token, layer.asking.T))
        kept.append((np.concatenate([layer.inputs[: len(layer.query)], token]), np.concatenate([layer.query, query])))
        token = own + _attend(layer.heads, query, layer.key, layer.value)
    total, width = token.sum(1), token.shape[2]
    found = [total @ weights[-2].T, weights[-1].T @ total]
    back = np.tile(weights[-1] @ weights[-2], (1, len(slope), 1))
    for k in reversed(range(len(layers))):
        layer, (asked, query), mix, qkv = layers[k], kept[k], weights[2 * k], weights[2 * k + 1]
        asking, answering = (np.empty((len(x), len(slope), 2 * width), back.dtype) for x in (back, layer.key))
        asking[:, :, :width] = back
        _attend(layer.heads, back, layer.value, layer.key, asking[:, :, width:])
        _attend(layer.heads, layer.value, back, query, answering[:, :, :width])
        _attend(layer.heads, layer.key, query, back, answering[:, :, width:])
        folded = np.concatenate([_outer(asking, asked), _outer(answering, layer.inputs)])
        folded[3 * width :] *= layer.scale
        found += [folded[width:] @ mix.T, folded[:width] + qkv.T @ folded[width:]]
        if k:
            back, heard = _times(asking, layer.asking), _times(answering, layer.answering)
            if len(layer.query):
                back[:-1] += heard
            else:
                back = np.concatenate([heard, back])
    return found[::-1]


def _arrays(tensors: Sequence[Tensor]) -> list[Array]:
    return [tensor.detach().numpy() for tensor in tensors]


def predictions(x: Tensor, y: Tensor, query: Tensor, masks: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    with np.errstate(all="ignore"):  # a rare prompt overflows
        _, w = _forward(x.numpy(), y.numpy(), _arrays(masks), _arrays(weights))
        return torch.from_numpy((query.numpy() @ w[:, :, None])[:, :, 0])


class SquaredError(torch.autograd.Function):
    """`apply((x, y, query, target), masks, *weights)` is the mean over all queries."""

    @staticmethod
    def forward(ctx: Any, batch: Sequence[Tensor], masks: Sequence[Tensor], *parameters: Tensor) -> Tensor:
        (x, y, query, target), weights = _arrays(batch), _arrays(parameters)
        with np.errstate(all="ignore"):
            layers, w = _forward(x, y, _arrays(masks), weights)
            errors = (query @ w[:, :, None])[:, :, 0] - target
            ctx.kept = layers, weights, (errors[:, None] @ query)[:, 0] * (2 / errors.size)
            return torch.from_numpy(np.asarray(np.square(errors).mean()))

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        layers, weights, slope = ctx.kept
        with np.errstate(all="ignore"):
            return None, None, *map(torch.from_numpy, _gradients(layers, weights, slope * float(outputs[0])))
