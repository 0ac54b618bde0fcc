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
_LINE = 16  # the numbers in a cache line, and in the widest vector
_TOP, _MASS, _POWER, _MOMENTS = range(4)  # places in a head's row of sums; its pairs follow its moments


class Examples(NamedTuple):
    """Each of D examples has `size` numbers. The first `odd` follow the law `features`, and the rest are normal."""

    D: int
    size: int
    odd: int = 0
    features: int = GAUSSIAN  # a place in FEATURES

    @property
    def pieces(self) -> int:
        return -(-self.D // min(max(_CACHED_NUMBERS // self.size // 128, 1) * 128, 2048))

    @property
    def piece(self) -> int:
        """A piece has room for this many examples, in whole vectors. The last may hold fewer."""
        return -(-self.D // (self.pieces * _LINE)) * _LINE


class Sums(NamedTuple):
    tops: Array  # (heads, prompts): the largest score
    masses: Array  # (heads, prompts): Σe
    powers: Array  # (heads, prompts): Σe^power, for a power other than 0
    moments: Array  # (heads, size, prompts): Σe·t
    pairs: Array  # (heads, heads or 0, prompts): Σe_h·e_j for j ≤ h, and 0 above
    totals: Array  # (size, prompts): Σt, if the heads are linear or there is a lift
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
def _add_up(
    examples: Examples, linear: bool, totals: bool, stream: Any, given: Any, mix: Any, out: Any, room: Any
) -> None:
    """Add up one prompt. `given` holds each head's slopes and power, then the lift. `e` has heads + 3 rows."""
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
            for h in range(heads + totals):
                for k in range(size):
                    out[h, _MOMENTS + k, at, p] = _dot(e[h] if h < heads else ones, t, k * piece, n)
            if len(mix):
                _combine(spare, n, mix[p, at], flat, piece)
                out[heads, _MASS, at, p] = _dot(spare, spare, 0, n)


def _aligned(count: int) -> np.ndarray:
    """Make float32 ones that start on a cache line, so that no vector lies across two."""
    room = np.ones(count + _LINE, f32)
    return room[-room.ctypes.data // 4 % _LINE :][:count]


def add_up(
    examples: Examples,
    stream: np.ndarray,
    slopes: Array,
    *,
    linear: bool = False,
    paired: bool = False,
    powers: Array | float = 0.0,
    lift: Array | None = None,
    mix: Array | None = None,
) -> Sums:
    """Draw each prompt's examples from the stream, move the first by `lift`, and add them up for each head.

    `mix` is (heads, pieces, prompts), and applies to each piece's own weights. Pairs are summed only if `paired`.
    """
    (heads, size, count), piece = slopes.shape, examples.piece
    given = np.zeros((count, heads + 1, size + 1))
    by_head = given.transpose(1, 2, 0)
    by_head[:-1, :-1], by_head[-1, :-1] = slopes, 0 if lift is None else lift
    by_head[:-1, -1] = np.where(powers == 2, 0, powers) if paired else powers  # the pairs hold the squares
    out = np.zeros((heads + 1, _MOMENTS + size + (heads if paired else 0), examples.pieces, count))
    t, e = _aligned(size * piece + padded(1)), _aligned((heads + 3) * piece).reshape(-1, piece)
    mixes = np.empty((0, 0, 0)) if mix is None else mix.T.copy()
    _add_up(examples, linear, linear or lift is not None, stream, given, mixes, out, (t, e, e.ravel()))
    own, pairs = out[:-1], slice(_MOMENTS + size, None)
    tops = own[:, _TOP].max(axis=1)
    scales = np.exp(own[:, _TOP] - tops[:, None])
    if examples.pieces > 1:
        own[:, _MASS] *= scales
        own[:, _POWER] *= scales ** np.broadcast_to(powers, tops.shape)[:, None]
        own[:, _MOMENTS:] *= scales[:, None]
        own[:, pairs] *= scales if paired else 1
        out[:, :, 0] = out.sum(axis=2)
    sums, extra, moments = own[:, :, 0], out[-1, :, 0], slice(_MOMENTS, pairs.start)
    raised = np.where(powers == 2, np.einsum("hhp->hp", sums[:, pairs]), sums[:, _POWER]) if paired else sums[:, _POWER]
    return Sums(tops, sums[:, _MASS], raised, sums[:, moments], sums[:, pairs], extra[moments], extra[_MASS], scales)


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
