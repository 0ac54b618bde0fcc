"""The reduced problem for isotropic heads: one normal per example, all else integrated out.

With k_i the sum over heads of w_h times the softmax weight of example i, the loss given the query's
length r and the components z_i along it is σ² + (τ/d)(Σ k_i(m·r + s·z_i) − r)² + scatter·Σ k_i².
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels import softmax
from montecarlo.kernels.compiler import kernel, leaf
from montecarlo.kernels.softmax import Lengths, Sums

_FEW_HEADS = 3  # for more, sums over their pairs cost more than a second pass


class Problem(NamedTuple):
    a: Any
    w: Any
    d: int
    D: int
    m: float
    s: float
    signal: float
    noise: float
    attend_to_self: bool
    extremes: Any  # the extreme a·s of each sign: large examples along these decide the loss


@leaf
def _squares_by_second_pass(sums: Sums, gains: Any, D: int, pick: float, seed: u64, prompt: int) -> float:
    """Σk². Examples beyond one block are drawn again, so that memory does not grow with D."""
    total, n, k = 0.0, sums.scores.size, sums.scores
    for first in range(0, D, k.size):
        if k.size < D:
            n = softmax.draw_block(sums, 1, D, first, pick, seed, prompt)
            softmax.weigh_again(sums, n)
        for i in range(n):
            k[i] = 0
        for h in range(gains.size):
            gain, row = f32(gains[h]), sums.weights[h]
            for i in range(n):
                k[i] += gain * row[i]
        squares = f32(0)
        for i in range(n):
            squares += k[i] * k[i]
        total += float(squares)
    return total


@leaf
def _miss_and_squares(problem: Problem, sums: Sums, r: float, gains: Any) -> tuple[float, float]:
    """Σk(m·r + s·z) − r, and Σk² if the sums have pairs. Fills the gains, which turn weights into k."""
    miss, squares = -r, 0.0
    for h in range(gains.size):
        own = 0.0
        if problem.attend_to_self:
            own = np.exp(min(problem.a[h] * (1 - problem.m) * r * r - sums.tops[h], 300.0))
        gains[h] = problem.w[h] / (sums.masses[h] + own)
        miss += gains[h] * (problem.m * r * sums.masses[h] + problem.s * sums.moments[h, 0])
        for j in range(h + 1 if len(sums.pairs) else 0):
            squares += (1 if j == h else 2) * gains[h] * gains[j] * sums.pairs[h, j]
    return miss, squares


@leaf
def _losses(problem: Problem, lengths: Lengths, seed: u64, start: int, out: Any, sums: Sums, gains: Any) -> None:
    count, log_D = problem.a.size, np.log(problem.D)
    scatter = problem.s**2 * problem.signal * (problem.d - 1) / problem.d + problem.noise
    for p in range(out.size):
        r, weight, pick = softmax.draw_length(lengths, problem.d, 1.0, seed, start + p)
        for h in range(count):
            sums.slopes[h, 0] = problem.a[h] * problem.s * r
        for k in range(problem.extremes.size):
            beta = problem.extremes[k] * r
            sums.slopes[count + k, 0] = beta * softmax.shift_factor(abs(beta), log_D)
        weight *= softmax.sum_examples(sums, 1, problem.D, pick, seed, start + p)
        total, sides = 0.0, 2 if count <= _FEW_HEADS else 1
        for _ in range(sides):
            miss, spread = _miss_and_squares(problem, sums, r, gains)
            if count > _FEW_HEADS:
                spread = _squares_by_second_pass(sums, gains, problem.D, pick, seed, start + p)
            total += problem.signal / problem.d * miss**2 + scatter * spread
            softmax.mirror(sums, 1, problem.D)
        out[p] = weight * total / sides


@kernel
def weighted_losses(problem: Problem, lengths: Lengths, seed: u64, start: int, out: Any) -> None:
    """Unbiased estimates of the loss less σ², one for each prompt from `start` on."""
    count = problem.a.size
    sums = softmax.new_sums(count, problem.extremes.size, 1, problem.D, count <= _FEW_HEADS)
    _losses(problem, lengths, seed, start, out, sums, np.empty(count))
