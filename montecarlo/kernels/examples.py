"""Attention sees its examples only through a few sums, and one kernel draws the examples and adds those up.

An example is a vector t of independent numbers. Head h gives it the score s_h = slopes[h]·t, and the weight
e_h = exp(s_h − tops[h]). The examples come in pieces that fit the first-level cache, and are held in float32.
Prompts are the last axis of every array.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import inline, kernel
from montecarlo.kernels.elementary import LOG2_E, exp2
from montecarlo.kernels.generator import GAUSSIAN, fill, padded
from montecarlo.kernels.lanes import LANES, vectorised
from theory.models.values import Array

_CACHED_NUMBERS = 6144
_LINE = 16  # the numbers in a cache line, and in the widest register
_TOP, _POWER, _MASS, _PAIRS = range(4)  # places in a head's row of sums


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
        """A piece has room for this many examples, in whole cache lines. The last may hold fewer."""
        return -(-self.D // (self.pieces * _LINE)) * _LINE


class Sums(NamedTuple):
    tops: Array  # (heads, prompts): the largest score
    powers: Array  # (heads, prompts): Σe^power
    masses: Array  # (heads, prompts): Σe
    pairs: Array  # (heads, heads, prompts): Σe_h·e_j for j ≤ h, and 0 above
    moments: Array  # (heads, size, prompts): Σe·t
    linear: Array  # (heads, size, prompts): Σs·t
    totals: Array  # (size, prompts): Σt


@vectorised
def _weigh(out: Any, scores: Any, rate: Any, top: Any) -> None:
    out[0], out[1] = (exp2(rate * (scores[k] - top)) for k in range(2))


@inline
def _largest(x: Any, n: int) -> f32:
    """Find the greatest of x[:n]. It compares integers in the floats' order, since LLVM vectorises only that."""
    high = i32(-0x80000000)
    for i in range(n):
        bits = f32(x[i]).view(i32)
        key = i32(bits ^ bits >> 31 & 0x7FFFFFFF)
        high = key if key > high else high
    return i32(high ^ high >> 31 & 0x7FFFFFFF).view(f32)


@inline
def _dot(x: Any, rows: Any, start: int, n: int) -> f32:
    total = f32(0)
    for i in range(n):
        total += x[i] * rows[u64(start + i)]
    return total


@kernel
def _add_up(examples: Any, piece: int, stream: Any, given: Any, sums: Any, moments: Any, t: Any, rows: Any) -> None:
    """Add up each piece of each prompt, as far as `sums` and `moments` have room.

    `given` holds each head's slopes and power, and then the lift. `rows` holds each head's weights, then each head's
    scores, and then ones. The moments are those of its first rows.
    """
    D, size, odd, features = examples
    heads = len(sums)
    for p in range(len(given)):
        for at in range(sums.shape[2]):
            n = piece if (at + 1) * piece < D else D - at * piece
            for part in range(2):
                fill(GAUSSIAN if part else features, t, part * odd * piece, (size if part else odd) * piece, stream)
            for k in range(0 if at else size):
                t[k * piece] += given[p, heads, k]
            for h in range(heads):
                weights, scores, power = rows[h], rows[heads + h], given[p, h, size]
                for k in range(size):
                    slope = f32(given[p, h, k])
                    for i in range(n):
                        scores[i] = slope * t[u64(k * piece + i)] + (scores[i] if k else f32(0))
                sums[h, _TOP, at, p] = top = _largest(scores, n)
                for place in range(_POWER if power else _MASS, _PAIRS):
                    rate = f32(LOG2_E * (power if place == _POWER else 1.0))
                    for i in range(0, n, 2 * LANES):
                        _weigh(weights[i:], scores[i:], rate, top)
                    sums[h, place, at, p] = _dot(weights, rows[-1], 0, n)
                for j in range(h + 1 if sums.shape[1] > _PAIRS else 0):
                    pair = 0.0  # in float64, since the terms of heads that are close and opposite cancel
                    for i in range(n):
                        pair += np.float64(weights[i]) * np.float64(rows[j, i])
                    sums[h, _PAIRS + j, at, p] = pair
            for h in range(len(moments)):
                for k in range(size):
                    moments[h, k, at, p] = _dot(rows[h], t, k * piece, n)


def _aligned(count: int) -> np.ndarray:
    """Make float32 ones that start on a cache line, so that no vector lies across two."""
    room = np.ones(count + _LINE, f32)
    return room[-room.ctypes.data // 4 % _LINE :][:count]


def add_up(
    examples: Examples,
    stream: np.ndarray,
    slopes: Array,
    powers: Array | float = 0.0,
    lift: Array | float = 0.0,
    *,
    paired: bool = False,
    linear: bool = False,
) -> Sums:
    """Draw each prompt's examples from the stream, move the first by `lift`, and add them up for each head.

    The pairs and the powers are summed only if `paired`, and the last two sums only if `linear`.
    """
    (heads, size, count), piece, pieces = slopes.shape, examples.piece, examples.pieces
    given = np.zeros((count, heads + 1, size + 1))
    by_head = given.transpose(1, 2, 0)
    by_head[:-1, :-1], by_head[-1, :-1] = slopes, lift
    by_head[:-1, -1] = np.where(powers == 2, 0, powers)  # the pairs hold the squares
    sums = np.zeros((heads, _PAIRS + paired * heads, pieces, count))
    moments = np.empty((heads + linear * (heads + 1), size, pieces, count))
    t, rows = _aligned(size * piece + padded(1)), _aligned((2 * heads + 1) * padded(piece))
    _add_up(examples, piece, stream, given, sums, moments, t, rows.reshape(-1, padded(piece)))
    tops = sums[:, _TOP].max(axis=1)
    scales = np.exp(sums[:, _TOP] - tops[:, None])  # each piece has been weighed against its own top
    raised = pairs = np.empty(0)
    if paired:
        pairs = np.einsum("hjap,hap,jap->hjp", sums[:, _PAIRS:], scales, scales)
        raised = (sums[:, _POWER] * scales ** np.expand_dims(powers, 1)).sum(axis=1)
        raised = np.where(powers == 2, np.einsum("hhp->hp", pairs), raised)
    masses, weighed = (sums[:, _MASS] * scales).sum(axis=1), np.einsum("hkap,hap->hkp", moments[:heads], scales)
    return Sums(tops, raised, masses, pairs, weighed, moments[heads:-1].sum(axis=2), moments[-1].sum(axis=1))


def drawn(examples: Examples, stream: np.ndarray, count: int) -> np.ndarray:
    """Give the examples (prompts, D, size) that `add_up` would draw from this stream."""
    D, size, odd, features = examples
    piece = examples.piece
    numbers = np.empty((count * examples.pieces, size * piece + padded(1)), f32)
    for t in numbers:
        fill(features, t, 0, odd * piece, stream)
        fill(GAUSSIAN, t, odd * piece, size * piece, stream)
    return numbers[:, : size * piece].reshape(-1, size, piece).transpose(0, 2, 1).reshape(count, -1, size)[:, :D]
