"""Attention sees its examples only through a few sums, and one kernel draws the examples and adds those up.

An example is a vector t of independent numbers, and head h gives it the weight e_h = exp(slopes[h]·t − tops[h]), or
slopes[h]·t if it is linear. The examples come in pieces that fit the first-level cache, and are held in float32.
Prompts are the last axis of every array.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import interleave, kernel, leaf
from montecarlo.kernels.elementary import LOG2_E, exp2, largest
from montecarlo.kernels.generator import GAUSSIAN, fill, padded
from theory.models.values import Array

_CACHED_NUMBERS = 6144
_TOP, _MASS, _POWER, _MOMENTS = range(4)  # places in a head's row of sums; its pairs follow its moments


class Examples(NamedTuple):
    """Each of D examples has `size` numbers. The first `odd` follow the law `features`, and the rest are normal."""

    D: int
    size: int
    odd: int = 0
    features: int = GAUSSIAN  # a place in FEATURES

    @property
    def pieces(self) -> int:
        return -(-self.D // min(max(_CACHED_NUMBERS // self.size, 128), 2048))

    @property
    def piece(self) -> int:
        """All pieces but the last hold this many examples."""
        return -(-self.D // self.pieces)


class Sums(NamedTuple):
    tops: Array  # (heads, prompts): the largest score
    masses: Array  # (heads, prompts): Σe
    powers: Array  # (heads, prompts): Σe^power, for a power other than 0
    moments: Array  # (heads, size, prompts): Σe·t
    pairs: Array  # (heads, heads or 0, prompts): Σe_h·e_j for j ≤ h, and 0 above
    totals: Array  # (size, prompts): Σt
    mixed: Array  # (prompts,): Σ(Σ_h mix_h·e_h)²
    scales: Array  # (heads, pieces, prompts): the factor that turns a piece's own weights into e


@leaf
def _weigh(out: Any, scores: Any, n: int, rate: f32, top: f32) -> f32:
    mass = f32(0)
    for i in range(n):
        out[i] = e = exp2(rate * (scores[i] - top))
        mass += e
        interleave()
    return mass


@leaf
def _combine(out: Any, n: int, factors: Any, rows: Any, stride: int) -> f32:
    """Set out[:n] to Σ_k factors[k]·rows[k·stride:][:n], and return its sum."""
    total = f32(0)
    for k in range(len(factors)):
        factor, start, total = f32(factors[k]), u64(k * stride), f32(0)
        for i in range(n):
            out[i] = x = factor * rows[start + u64(i)] + (out[i] if k else f32(0))
            total += x
    return total


@leaf
def _dot(x: Any, rows: Any, start: int, n: int) -> f32:
    total = f32(0)
    for i in range(n):
        total += x[i] * rows[u64(start + i)]
    return total


@kernel
def _add_up(examples: Examples, linear: bool, stream: Any, given: Any, mix: Any, out: Any, room: Any) -> None:
    """`given` holds each head's slopes and power, and then the lift. `e` has three more rows than there are heads."""
    t, e, flat = room
    heads, size, piece = given.shape[1] - 1, examples.size, e.shape[1]
    ones, scores, spare = e[heads], e[heads + 1], e[heads + 2]
    for p in range(len(given)):
        for at in range(out.shape[2]):
            n = min(piece, examples.D - at * piece)
            for part in range(2):
                first, last = (examples.odd, size) if part else (0, examples.odd)
                fill(GAUSSIAN if part else examples.features, t, first * piece, last * piece, stream)
            for k in range(0 if at else size):
                t[k * piece] += given[p, heads, k]
            for h in range(heads):
                sums = out[h, :, at, p]
                sums[_MASS] = _combine(e[h] if linear else scores, n, given[p, h, :size], t, piece)
                if not linear:
                    sums[_TOP] = top = largest(scores, n)
                    for again in range(2 if given[p, h, size] else 1):
                        rate = f32(LOG2_E * (given[p, h, size] if again else 1.0))
                        sums[_MASS + again] = _weigh(spare if again else e[h], scores, n, rate, top)
                for j in range(min(h + 1, len(sums) - _MOMENTS - size)):
                    total = 0.0  # in float64, since the terms of heads that are close and opposite cancel
                    for i in range(n):
                        total += np.float64(e[h, i]) * np.float64(e[j, i])
                    sums[_MOMENTS + size + j] = total
            for h in range(len(out)):
                for k in range(size):
                    out[h, _MOMENTS + k, at, p] = _dot(e[h] if h < heads else ones, t, k * piece, n)
            if len(mix):
                _combine(spare, n, mix[p, at], flat, piece)
                out[heads, _MASS, at, p] = _dot(spare, spare, 0, n)


def add_up(
    examples: Examples,
    stream: np.ndarray,
    slopes: Array,
    *,
    linear: bool = False,
    paired: bool = False,
    powers: Array | float = 0.0,
    lift: Array | float = 0.0,
    mix: Array | None = None,
) -> Sums:
    """Draw each prompt's examples from the stream, move the first by `lift`, and add them up for each head.

    `mix` is (heads, pieces, prompts), and applies to each piece's own weights. Pairs are summed only if `paired`.
    """
    (heads, size, count), piece = slopes.shape, examples.piece
    given = np.zeros((count, heads + 1, size + 1))
    by_head = given.transpose(1, 2, 0)
    by_head[:-1, :-1], by_head[-1, :-1] = slopes, lift
    by_head[:-1, -1] = np.where(powers == 2, 0, powers) if paired else powers  # the pairs hold the squares
    out = np.zeros((heads + 1, _MOMENTS + size + (heads if paired else 0), examples.pieces, count))
    t, e = np.empty(size * piece + padded(1), f32), np.ones((heads + 3, piece), f32)
    _add_up(
        examples, linear, stream, given, np.empty((0, 0, 0)) if mix is None else mix.T.copy(), out, (t, e, e.ravel())
    )
    tops = out[:-1, _TOP].max(axis=1)
    scales = np.exp(out[:-1, _TOP] - tops[:, None])
    if examples.pieces > 1:
        out[:-1, _MASS] *= scales
        out[:-1, _POWER] *= scales ** np.broadcast_to(powers, tops.shape)[:, None]
        out[:-1, _MOMENTS:] *= scales[:, None]
        out[:-1, _MOMENTS + size :] *= scales if paired else 1
    sums = out.sum(axis=2) if examples.pieces > 1 else out[:, :, 0]
    moments, pairs, raised = sums[:, _MOMENTS : _MOMENTS + size], sums[:-1, _MOMENTS + size :], sums[:-1, _POWER]
    if paired:
        raised = np.where(powers == 2, np.einsum("hhp->hp", pairs), raised)
    return Sums(tops, sums[:-1, _MASS], raised, moments[:-1], pairs, moments[-1], sums[-1, _MASS], scales)


def drawn(examples: Examples, stream: np.ndarray, count: int) -> np.ndarray:
    """Give the examples (prompts, D, size) that `add_up` would draw from this stream."""
    D, size, odd, features = examples
    piece, parts = examples.piece, []
    middle = padded(odd * piece)
    for law, start, rows in [(features, 0, odd), (GAUSSIAN, middle, size - odd)]:
        numbers = np.empty((count * examples.pieces, middle + padded((size - odd) * piece)), f32)
        fill(law, numbers.reshape(-1), 0, numbers.size, stream.copy())
        parts.append(numbers[:, start : start + rows * piece].reshape(len(numbers), rows, piece))
    return np.concatenate(parts, axis=1).transpose(0, 2, 1).reshape(count, -1, size)[:, :D]
