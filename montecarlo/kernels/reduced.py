"""The reduced problem for isotropic heads: one normal per example, all else integrated out.

With k_i the sum over heads of w_h times the softmax weight of example i, the loss given the query's
length r and the components z_i along it is σ² + (τ/d)(Σ k_i(m·r + s·z_i) − r)² + scatter·Σ k_i².
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import interleave, kernel, leaf
from montecarlo.kernels.elementary import LOG2_E, exp2, extremes
from montecarlo.kernels.generator import PADDING, normals, uniforms, workspace

_BLOCK = 2048
_TILTED = 0.5  # the share of prompts with one shifted example; no weight exceeds 1/(1 − this)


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


class Proposal(NamedTuple):
    """How prompts are drawn. Importance weights undo it, so it affects only the variance."""

    edges: Any  # of the cells in r, within which it is uniform
    cumulative: Any  # the probability below each edge
    log_norm: float  # of the chi density
    strata: int
    slopes: Any  # the extreme a·s of each sign: large examples along these decide the loss


@kernel
def _radius(proposal: Proposal, d: int, quantile: float) -> tuple[float, float]:
    """The query's length, and its importance weight."""
    cell = min(np.searchsorted(proposal.cumulative, quantile, "right"), proposal.edges.size - 1) - 1
    spread = (proposal.edges[cell + 1] - proposal.edges[cell]) / (
        proposal.cumulative[cell + 1] - proposal.cumulative[cell]
    )
    r = proposal.edges[cell] + (quantile - proposal.cumulative[cell]) * spread
    return r, np.exp((d - 1) * np.log(r) - r * r / 2 - proposal.log_norm) * spread


@kernel
def _shift(beta: float, log_D: float) -> float:
    """Where the examples lie that decide Σk²: at 2β, or where one of them outweighs all others."""
    size = abs(beta)
    if 1.5 * size * size <= log_D:
        return 2 * beta
    return np.copysign(log_D / size + size / 2 if size * size < 2 * log_D else np.sqrt(2 * log_D), beta)


@leaf
def _weights(out: Any, z: Any, n: int, beta: float, peak: f32) -> tuple[f32, f32, f32]:
    """Stores e = exp(β(z − peak)), and returns Σe, Σe·z and Σe²."""
    slope = f32(beta * LOG2_E)
    mass, moment, squares = f32(0), f32(0), f32(0)
    for i in range(n):
        e = exp2(slope * (z[i] - peak))
        out[i] = e
        mass += e
        moment += e * z[i]
        squares += e * e
        interleave()
    return mass, moment, squares


@leaf
def _combined_squares(weights: Any, gains: Any, n: int, k: Any) -> f32:
    for i in range(n):
        k[i] = 0
    for h in range(gains.size):
        gain, row = f32(gains[h]), weights[h]
        for i in range(n):
            k[i] += gain * row[i]
    total = f32(0)
    for i in range(n):
        total += k[i] * k[i]
    return total


@kernel
def weighted_losses(problem: Problem, proposal: Proposal, seed: u64, start: int, out: Any) -> None:
    """Unbiased estimates of the loss, one for each prompt from `start` on."""
    D, count, tilts = problem.D, problem.a.size, proposal.slopes.size
    log_D, scratch = np.log(D), workspace()
    z, spare = np.empty(_BLOCK + PADDING, f32), np.empty(_BLOCK, f32)
    weights = np.empty((count, min(D, _BLOCK)), f32)
    masses, moments, squares, gains = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    shifts, ratios, twins = np.empty(tilts), np.empty(tilts), np.empty(tilts, np.int64)
    scatter = problem.s**2 * problem.signal * (problem.d - 1) / problem.d + problem.noise

    for p in range(out.size):
        prompt = start + p
        place, pick = uniforms(seed, prompt, 0, 0)
        r, weight = _radius(proposal, problem.d, (prompt % proposal.strata + place) / proposal.strata)
        for t in range(tilts):
            shifts[t], ratios[t], twins[t] = _shift(proposal.slopes[t] * r, log_D), 0.0, -1
            for h in range(count):  # a head's own Σe² is often the sum that the likelihood ratio needs
                if 2 * (problem.a[h] * problem.s * r) == shifts[t]:
                    twins[t] = h
        moved = f32(shifts[int(pick / _TILTED * tilts)]) if tilts and pick < _TILTED else f32(0)

        low, high = f32(np.inf), f32(-np.inf)
        for first in range(0, D, _BLOCK):
            n = min(_BLOCK, D - first)
            normals(z, n, seed, prompt, 1 + first // _BLOCK, scratch)
            if first == 0:
                z[0] += moved
            old_low, old_high = low, high
            low, high = extremes(z, n)
            low, high = min(low, old_low), max(high, old_high)
            for h in range(count):
                beta = problem.a[h] * problem.s * r
                peak, old_peak = (high, old_high) if beta > 0 else (low, old_low)
                mass, moment, square = _weights(weights[h], z, n, beta, peak)
                if first == 0:
                    masses[h], moments[h], squares[h] = mass, moment, square
                else:
                    shrink = np.exp(beta * (np.float64(old_peak) - peak))
                    masses[h], moments[h] = masses[h] * shrink + mass, moments[h] * shrink + moment
                    squares[h] = squares[h] * shrink**2 + square
            for t in range(tilts):
                if twins[t] < 0:
                    peak = high if shifts[t] > 0 else low
                    mass = _weights(spare, z, n, shifts[t], peak)[0]
                    ratios[t] += mass * np.exp(shifts[t] * (peak - shifts[t] / 2))
        if tilts:  # by symmetry any example may have been the shifted one
            mixture = 1 - _TILTED
            for t in range(tilts):
                if twins[t] >= 0:
                    peak = high if shifts[t] > 0 else low
                    ratios[t] = squares[twins[t]] * np.exp(shifts[t] * (peak - shifts[t] / 2))
                mixture += _TILTED / tilts * ratios[t] / D
            weight /= mixture

        miss = -r
        for h in range(count):
            beta, own = problem.a[h] * problem.s * r, 0.0
            if problem.attend_to_self:
                lead = problem.a[h] * (1 - problem.m) * r * r - beta * (high if beta > 0 else low)
                own = np.exp(min(lead, 300.0))
            gains[h] = problem.w[h] / (masses[h] + own)
            miss += gains[h] * (problem.m * r * masses[h] + problem.s * moments[h])

        if count == 1:
            spread = gains[0] ** 2 * squares[0]
        else:  # from k itself: sums over pairs of heads would cancel in float32
            spread = 0.0
            for first in range(0, D, _BLOCK):
                n = min(_BLOCK, D - first)
                if D > _BLOCK:  # draw again, so that memory does not grow with D
                    normals(z, n, seed, prompt, 1 + first // _BLOCK, scratch)
                    if first == 0:
                        z[0] += moved
                    for h in range(count):
                        beta = problem.a[h] * problem.s * r
                        _weights(weights[h], z, n, beta, high if beta > 0 else low)
                spread += _combined_squares(weights, gains, n, spare)
        out[p] = problem.noise + weight * (problem.signal / problem.d * miss**2 + scatter * spread)
