"""The loss and gradient of a stack of linear attention, in NumPy: at these sizes autograd costs more than the products.

Given the examples, a prediction is wᵀ·query. So no query passes through the layers: the read-out passes back through
them and ends as w. The loss's gradient in w then goes forward as one more token, which stands for all the queries.
Each layer's output matrix is folded into the next layer's weights. States are (width, tokens, batch), so that one
vector instruction takes a head's small products for many prompts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from montecarlo.kernels.compiler import leaf

Array = NDArray[np.floating]
Strides = tuple[int, int]


@leaf
def _product(left: Array, right: Array, out: Array, shape: tuple[int, int, int], by: tuple[Strides, Strides]) -> None:
    """out[i, j] = Σₘ left[i, m]·right[m, j] for each prompt. The arrays are flat, with the prompts innermost."""
    (rows, terms, columns), ((left_i, left_m), (right_m, right_j)) = shape, by
    batch = len(out) // (rows * columns)
    for i in range(rows):
        for j in range(columns):
            total = out[(i * columns + j) * batch :]
            first, second = left[i * left_i * batch :], right[j * right_j * batch :]
            for p in range(batch):
                total[p] = 0
            for m in range(0, terms - 2, 3):  # three terms to a store
                a, b, c = (
                    first[m * left_m * batch :],
                    first[(m + 1) * left_m * batch :],
                    first[(m + 2) * left_m * batch :],
                )
                x, y = second[m * right_m * batch :], second[(m + 1) * right_m * batch :]
                z = second[(m + 2) * right_m * batch :]
                for p in range(batch):
                    total[p] += a[p] * x[p] + b[p] * y[p] + c[p] * z[p]
            for m in range(terms - terms % 3, terms):
                a, x = first[m * left_m * batch :], second[m * right_m * batch :]
                for p in range(batch):
                    total[p] += a[p] * x[p]


@leaf
def _each_head(
    query: Array, key: Array, value: Array, out: Array, inner: Array, asking: int, n: int, size: int
) -> None:
    for h in range(len(out)):
        if min(asking, n) <= size:
            _product(key[h], query[h], inner, (n, size, asking), ((1, n), (asking, 1)))
            _product(value[h], inner, out[h], (size, n, asking), ((n, 1), (asking, 1)))
        else:
            _product(value[h], key[h], inner, (size, n, size), ((n, 1), (1, n)))
            _product(inner, query[h], out[h], (size, size, asking), ((size, 1), (asking, 1)))


def _attend(heads: int, query: Array, key: Array, value: Array, out: Array | None = None) -> Array:
    """value·keyᵀ·query for each prompt and head. Its gradient in each argument has the same form."""
    out = np.empty_like(query) if out is None else out
    (width, asking, batch), n = query.shape, key.shape[1]
    size = width // heads
    inner = np.empty(batch * (n * asking if min(asking, n) <= size else size**2), query.dtype)
    parts = query.reshape(heads, -1), key.reshape(heads, -1), value.reshape(heads, -1), out.reshape(heads, -1)
    _each_head(*parts, inner, asking, n, size)
    return out


def _times(matrix: Array, state: Array) -> Array:
    return (matrix @ state.reshape(len(state), -1)).reshape(-1, *state.shape[1:])


def _outer(gradient: Array, state: Array) -> Array:
    return gradient.reshape(len(gradient), -1) @ state.reshape(len(state), -1).T


def _halves(state: Array) -> tuple[Array, Array]:
    return state[: len(state) // 2], state[len(state) // 2 :]


class _Layer(NamedTuple):
    heads: int
    scale: Array  # (width, 1): the values' mask over n
    asking: Array  # gives the state itself and its query
    answering: Array  # gives the key and the value
    inputs: Array  # the examples'
    key: Array
    value: Array
    query: Array  # of the examples whose output is needed: none in the last layer


def _read_out(weights: Sequence[Array], batch: int) -> Array:
    return np.repeat((weights[-1] @ weights[-2]).T[:, :, None], batch, 2)


def _forward(x: Array, y: Array, masks: Sequence[Array], weights: Sequence[Array]) -> tuple[list[_Layer], Array]:
    """The examples in each layer, and w (d, batch). The weights are read-in, (qkv, out) of each layer, read-out."""
    state, width = np.concatenate([x, y[..., None]], 2).T.copy(), len(weights[0])
    layers: list[_Layer] = []
    for mask, mix, qkv in zip(masks, weights[:-2:2], weights[1:-1:2], strict=True):
        scale, folded = np.repeat(mask / x.shape[1], width // len(mask))[:, None], np.concatenate([mix, qkv @ mix])
        folded[3 * width :] *= scale
        (asking, answering), inputs = _halves(folded), state
        key, value = _halves(_times(answering, inputs))
        query = key[:, :0]
        if len(layers) + 1 < len(masks):
            own, query = _halves(_times(asking, inputs))
            state = _attend(len(mask), query, key, value)
            state += own
        layers.append(_Layer(len(mask), scale, asking, answering, inputs, key, value, query))
    row = _read_out(weights, len(x))
    for layer in reversed(layers):
        row = _times(layer.asking.T, np.concatenate([row, _attend(layer.heads, row, layer.value, layer.key)]))
    return layers, row[:-1, 0]


def _gradients(layers: list[_Layer], weights: Sequence[Array], slope: Array) -> list[Array]:
    """Of the weights, from the gradient `slope` in w."""
    token, kept = np.concatenate([slope, np.zeros_like(slope[:1])])[:, None], []
    for layer in layers:
        own, query = _halves(_times(layer.asking, token))
        asked = np.concatenate([layer.inputs[:, : layer.query.shape[1]], token], 1)
        kept.append((asked, np.concatenate([layer.query, query], 1)))
        token = own + _attend(layer.heads, query, layer.key, layer.value)
    total, (width, _, batch) = token.sum(2).T, token.shape
    found, back = [total @ weights[-2].T, weights[-1].T @ total], _read_out(weights, batch)
    for k in reversed(range(len(layers))):
        layer, (asked, query), mix, qkv = layers[k], kept[k], weights[2 * k], weights[2 * k + 1]
        asking, answering = (np.empty((2 * width, *x.shape[1:]), back.dtype) for x in (back, layer.key))
        asking[:width] = back
        _attend(layer.heads, back, layer.value, layer.key, asking[width:])
        _attend(layer.heads, layer.value, back, query, answering[:width])
        _attend(layer.heads, layer.key, query, back, answering[width:])
        folded = np.concatenate([_outer(asking, asked), _outer(answering, layer.inputs)])
        folded[3 * width :] *= layer.scale
        found += [folded[width:] @ mix.T, folded[:width] + qkv.T @ folded[width:]]
        if k:
            back, heard = _times(layer.asking.T, asking), _times(layer.answering.T, answering)
            if layer.query.size:
                back[:, :-1] += heard
            else:
                back = np.concatenate([heard, back], 1)
    return found[::-1]


def _arrays(tensors: Sequence[Tensor]) -> list[Array]:
    return [tensor.detach().numpy() for tensor in tensors]


def predictions(x: Tensor, y: Tensor, query: Tensor, masks: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    with np.errstate(all="ignore"):  # a rare prompt overflows
        _, w = _forward(x.numpy(), y.numpy(), _arrays(masks), _arrays(weights))
        return torch.from_numpy(np.einsum("bqd,db->bq", query.numpy(), w))


def loss_and_gradients(
    batch: Sequence[Tensor], masks: Sequence[Tensor], parameters: Sequence[Tensor], share: float
) -> tuple[Tensor, list[Tensor]]:
    """Of `share` times the mean squared error over all queries. The batch is x, y, query and target."""
    (x, y, query, target), weights = _arrays(batch), _arrays(parameters)
    with np.errstate(all="ignore"):
        layers, w = _forward(x, y, _arrays(masks), weights)
        errors = np.einsum("bqd,db->bq", query, w) - target
        slope = np.einsum("bq,bqd->db", errors, query, order="C") * (2 * share / errors.size)
        loss = np.asarray(share * np.square(errors).mean())
        return torch.from_numpy(loss), [torch.from_numpy(part) for part in _gradients(layers, weights, slope)]
