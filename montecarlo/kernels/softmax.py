"""What the reduced kernels share: the query's length, and the sums over a prompt's examples.

An example is a few normals t, and head h gives it the weight e_h = exp(slopes[h]·t − tops[h]). In half of the
prompts the first example is shifted into the tail that decides the loss, by one of several shifts.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import interleave, kernel, leaf
from montecarlo.kernels.elementary import LOG2_E, exp2, extremes
from montecarlo.kernels.generator import PADDING, normals, uniforms, workspace
from montecarlo.kernels.vectors import dot, project

_CACHED_NORMALS = 2048
_SHIFTED = 0.5  # the share of prompts with one shifted example; no weight exceeds 1/(1 − this)
LENGTH_STREAM, QUERY_STREAM, _FIRST_BLOCK_STREAM = range(3)


class Lengths(NamedTuple):
    """How the query's length is drawn. Importance weights undo it, so it affects only the variance."""

    edges: Any  # of the cells within which it is uniform
    cumulative: Any  # the probability below each edge
    log_norm: float  # of the chi density
    strata: int


class Sums(NamedTuple):
    """One prompt's sums, and room to work in. A row stands for a head or, after the heads, for a shift."""

    slopes: Any  # (rows, normals of an example), which the caller sets
    tops: Any  # (rows,): the largest score
    masses: Any  # (rows,): Σe
    squares: Any  # (rows,): Σe², with float32's rounding
    moments: Any  # (rows, normals of an example): Σe·t
    totals: Any  # (normals of an example,): Σt
    pairs: Any  # (heads, heads) or empty: Σe_h·e_j for j ≤ h
    twins: Any  # (rows,): the head whose Σe² is this shift's Σe, or −1
    weights: Any  # (heads + 1, block): e of the last block, and a spare row
    scores: Any
    t: Any
    scratch: Any


@kernel
def new_sums(heads: int, shifts: int, rank: int, D: int, paired: bool) -> Sums:
    rows, block, size = heads + shifts, min(D, max(_CACHED_NORMALS // rank // 128, 1) * 128), heads * paired
    floats = np.zeros((rows, rank)), np.zeros(rows), np.zeros(rows), np.zeros(rows), np.zeros((rows, rank))
    singles = np.empty((heads + 1, block), f32), np.empty(block, f32), np.empty(rank * block + PADDING, f32)
    return Sums(*floats, np.zeros(rank), np.zeros((size, size)), np.empty(rows, np.int64), *singles, workspace())


@leaf
def draw_length(lengths: Lengths, d: int, stretch: float, seed: u64, prompt: int) -> tuple[float, float, float]:
    """The length r, the importance weight of a query whose squared length is stretch·r², and a spare uniform."""
    place, spare = uniforms(seed, prompt, LENGTH_STREAM, 0)
    quantile, edges, cumulative = (prompt % lengths.strata + place) / lengths.strata, lengths.edges, lengths.cumulative
    cell, step = 0, (edges.size - 1) // 2  # the number of cells is a power of 2
    while step:
        cell, step = cell + step * (cumulative[cell + step] <= quantile), step // 2
    spread = (edges[cell + 1] - edges[cell]) / (cumulative[cell + 1] - cumulative[cell])
    r = edges[cell] + (quantile - cumulative[cell]) * spread
    return r, np.exp((d - 1) * np.log(r) - stretch * r * r / 2 - lengths.log_norm) * spread, spare


@leaf
def shift_factor(beta: float, log_D: float) -> float:
    """Examples at this multiple of a head's slope β > 0 decide Σe²: at 2β, or where one outweighs all others."""
    if 1.5 * beta * beta <= log_D:
        return 2.0
    return log_D / beta**2 + 0.5 if beta * beta < 2 * log_D else np.sqrt(2 * log_D) / beta


@leaf
def _weigh(out: Any, scores: Any, n: int, slope: float, peak: f32) -> tuple[f32, f32, f32]:
    """Stores e = exp(slope·(score − peak)), and returns Σe, Σe·score and Σe²."""
    rate = f32(slope * LOG2_E)
    mass, moment, squares = f32(0), f32(0), f32(0)
    for i in range(n):
        e = exp2(rate * (scores[i] - peak))
        out[i] = e
        mass += e
        moment += e * scores[i]
        squares += e * e
        interleave()
    return mass, moment, squares


@leaf
def _single_dot(x: Any, y: Any, start: int, n: int) -> f32:
    total = f32(0)
    for i in range(n):
        total += x[i] * y[u64(start + i)]
    return total


@leaf
def _single_sum(x: Any, start: int, n: int) -> f32:
    total = f32(0)
    for i in range(n):
        total += x[u64(start + i)]
    return total


@leaf
def _add_pairs(pairs: Any, weights: Any, n: int) -> None:
    """In float64, since the terms of heads that are close and opposite cancel."""
    for h in range(1, len(pairs)):
        for j in range(h):
            first, both, second = 0.0, 0.0, 0.0
            for i in range(n):
                x, y = np.float64(weights[j, i]), np.float64(weights[h, i])
                first, both, second = first + x * x, both + x * y, second + y * y
            pairs[h, j] += both
            pairs[h, h] += second * (j == 0)
            pairs[0, 0] += first * (h == 1)


@leaf
def _rescale(sums: Sums, row: int, factor: float) -> None:
    sums.masses[row] *= factor
    sums.squares[row] *= factor * factor
    for k in range(sums.moments.shape[1]):
        sums.moments[row, k] *= factor
    for j in range(len(sums.pairs) if row < len(sums.pairs) else 0):
        sums.pairs[max(row, j), min(row, j)] *= factor * factor if j == row else factor


@leaf
def draw_block(sums: Sums, rank: int, D: int, first: int, pick: float, seed: u64, prompt: int) -> int:
    """Fills `t` with the examples from `first` on, and returns how many it holds."""
    heads, block = len(sums.weights) - 1, sums.scores.size
    n, shifts = min(block, D - first), len(sums.slopes) - heads
    normals(sums.t, rank * n, seed, prompt, _FIRST_BLOCK_STREAM + first // block, sums.scratch)
    if first == 0 and shifts and pick < _SHIFTED:
        for k in range(rank):
            sums.t[k * n] += sums.slopes[heads + int(pick / _SHIFTED * shifts), k]
    return n


@leaf
def weigh_again(sums: Sums, n: int) -> None:
    """The heads' weights of a block of rank 1, once `tops` is final."""
    for h in range(len(sums.weights) - 1):
        slope = sums.slopes[h, 0]
        _weigh(sums.weights[h], sums.t, n, slope, f32(sums.tops[h] / slope if slope else 0.0))


@leaf
def _add_block(sums: Sums, rank: int, n: int, is_first: bool) -> None:
    heads = len(sums.weights) - 1
    low, high = extremes(sums.t, n) if rank == 1 else (f32(0), f32(0))
    for row in range(len(sums.slopes)):
        if sums.twins[row] >= 0:
            continue
        scores, slope, out = sums.t, sums.slopes[row, 0], sums.weights[min(row, heads)]
        if rank > 1:
            project(sums.scores, n, sums.t, sums.slopes[row, :rank], 1.0, sums.t, 0.0)
            scores, slope, high = sums.scores, 1.0, extremes(sums.scores, n)[1]
        top = slope * (high if slope > 0 else low)
        if is_first or top > sums.tops[row]:
            _rescale(sums, row, 0.0 if is_first else np.exp(sums.tops[row] - top))
            sums.tops[row] = top
        mass, moment, squares = _weigh(out, scores, n, slope, f32(sums.tops[row] / slope if slope else 0.0))
        sums.masses[row] += mass
        sums.squares[row] += squares
        for k in range(rank if row < heads else 0):
            sums.moments[row, k] += moment if rank == 1 else _single_dot(out, sums.t, k * n, n)
    for k in range(rank):
        sums.totals[k] = _single_sum(sums.t, k * n, n) + (0.0 if is_first else sums.totals[k])
    _add_pairs(sums.pairs, sums.weights, n)


@leaf
def sum_examples(sums: Sums, rank: int, D: int, pick: float, seed: u64, prompt: int) -> float:
    """Draws D examples of `rank` normals, fills in the sums, and returns the importance weight of the shift.

    `pick` is uniform, and chooses the shift.
    """
    heads, rows = len(sums.weights) - 1, len(sums.slopes)
    for row in range(rows):
        sums.twins[row] = -1
        for h in range(heads if row >= heads else 0):
            same = True
            for k in range(rank):
                same &= sums.slopes[row, k] == 2 * sums.slopes[h, k]
            if same:
                sums.twins[row] = h
    for first in range(0, D, sums.scores.size):
        _add_block(sums, rank, draw_block(sums, rank, D, first, pick, seed, prompt), first == 0)
    if len(sums.pairs) == 1:
        sums.pairs[0, 0] = sums.squares[0]
    ratios = 0.0
    for row in range(heads, rows):  # by symmetry any example may have been the shifted one
        twin = sums.twins[row]
        mass, top = (sums.squares[twin], 2 * sums.tops[twin]) if twin >= 0 else (sums.masses[row], sums.tops[row])
        ratios += mass * np.exp(top - dot(sums.slopes[row], sums.slopes[row], rank) / 2)
    return 1 / (1 - _SHIFTED + _SHIFTED * ratios / ((rows - heads) * D)) if rows > heads else 1.0


@leaf
def mirror(sums: Sums, rank: int, D: int) -> None:
    """Turns the sums into those of the examples t − 2·mean(t), which are as likely, and tend to miss the other way."""
    for k in range(rank):
        move = -2 * sums.totals[k] / D
        for h in range(len(sums.weights) - 1):
            sums.tops[h] += move * sums.slopes[h, k]
            sums.moments[h, k] += move * sums.masses[h]
