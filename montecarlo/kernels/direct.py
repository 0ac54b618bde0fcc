"""Whole prompts, one at a time, with features in rows and the inner loops over examples.

Features are whitened: x_q = Lζ and x_i = L(m·ζ + s·z_i), with Σ = LLᵀ. What all examples of a prompt
share stays in float64, and only their fluctuations are float32.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import interleave, kernel, leaf
from montecarlo.kernels.elementary import LOG2_E, exp2, extremes
from montecarlo.kernels.generator import GAUSSIAN, PADDING, features, normals, workspace
from montecarlo.kernels.vectors import apply, dot, project

_QUERY_STREAM = 2**32 - 1  # for a query that is not Gaussian


class Law(NamedTuple):
    """A task in whitened features. A matrix with one row stands for a diagonal one."""

    d: int
    D: int
    block: int  # examples drawn at a time
    features: int  # a place in FEATURES
    m: float
    s: float
    noise_std: float
    prior_mean: Any  # Lᵀθ₀
    prior_root: Any  # Lᵀ·prior_scale/√d


class Heads(NamedTuple):
    A: Any  # LᵀAL
    v: Any
    b: Any  # Lᵀb
    u: Any  # Lᵀu
    has_u: bool
    linear: bool
    attend_to_self: bool


@leaf
def _draw_query(law: Law, seed: u64, prompt: int, buffer: Any, scratch: Any, query: Any, theta: Any) -> float:
    """Fills the whitened query and θ, and returns the query's label."""
    normals(buffer, 2 * law.d + 1, seed, prompt, 0, scratch)
    for j in range(law.d):
        query[j] = buffer[law.d + j]
    apply(law.prior_root, query, theta)
    noise = law.noise_std * buffer[2 * law.d]
    if law.features != GAUSSIAN:
        features(law.features, buffer, law.d, seed, prompt, _QUERY_STREAM, scratch)
    for j in range(law.d):
        theta[j] += law.prior_mean[j]
        query[j] = buffer[j]
    return dot(theta, query, law.d) + noise


@leaf
def _draw_examples(law: Law, seed: u64, prompt: int, first: int, z: Any, noise: Any, scratch: Any) -> int:
    """Fills one block of examples, and returns how many it holds."""
    n, stream = min(law.block, law.D - first), 1 + 2 * (first // law.block)
    features(law.features, z, law.d * n, seed, prompt, stream, scratch)
    if law.noise_std > 0:
        normals(noise, n, seed, prompt, stream + 1, scratch)
    return n


@leaf
def _softmax_sums(scores: Any, values: Any, n: int, top: f32) -> tuple[f32, f32]:
    mass, weighted = f32(0), f32(0)
    for i in range(n):
        weight = exp2(scores[i] - top)
        mass += weight
        weighted += weight * values[i]
        interleave()
    return mass, weighted


@leaf
def _linear_sum(scores: Any, values: Any, n: int, score_base: float, value_base: float) -> Any:
    score_sum, value_sum, products = f32(0), f32(0), f32(0)
    for i in range(n):
        score_sum += scores[i]
        value_sum += values[i]
        products += scores[i] * values[i]
    return products + score_base * value_sum + value_base * score_sum + n * score_base * value_base


@leaf
def _errors(law: Law, heads: Heads, seed: u64, start: int, out: Any, blocks: Any, vectors: Any, scratch: Any) -> None:
    d, count = law.d, heads.v.size
    z, noise, labels, scores, mixed = blocks
    query, theta, keys, gains, tops, masses, sums = vectors
    unit = 1.0 if heads.linear else LOG2_E

    for p in range(out.size):
        target = _draw_query(law, seed, start + p, z, scratch, query, theta)
        label_base = law.m * dot(theta, query, d)
        for h in range(count):
            apply(heads.A[h], query, keys[h])
            gains[h] = dot(heads.b[h], query, d)
            tops[h], masses[h], sums[h] = -np.inf, 0.0, 0.0

        for first in range(0, law.D, law.block):
            n = _draw_examples(law, seed, start + p, first, z, noise, scratch)
            project(labels, n, z, theta, law.s, noise, law.noise_std)
            for h in range(count):
                project(scores, n, z, keys[h], law.s * unit, labels, gains[h] * unit)
                values, v, value_base = labels, heads.v[h], label_base
                if heads.has_u:
                    project(mixed, n, z, heads.u[h], law.s, labels, v)
                    values, v, value_base = mixed, 1.0, v * label_base + law.m * dot(heads.u[h], query, d)
                if heads.linear:
                    score_base = law.m * dot(keys[h], query, d) + gains[h] * label_base
                    sums[h] += v * _linear_sum(scores, values, n, score_base, value_base)
                    continue
                top = max(tops[h], extremes(scores, n)[1])
                mass, weighted = _softmax_sums(scores, values, n, f32(top))
                shrink = np.exp2(tops[h] - top) if first else 0.0
                masses[h] = masses[h] * shrink + mass
                sums[h] = sums[h] * shrink + v * (weighted + value_base * mass)
                tops[h] = top

        prediction = 0.0
        for h in range(count):
            if heads.linear:
                prediction += sums[h] / law.D
            elif heads.attend_to_self:
                lead = ((1 - law.m) * dot(keys[h], query, d) - gains[h] * label_base) * unit - tops[h]
                own = np.exp2(min(lead, 500.0))
                prediction += (sums[h] + own * dot(heads.u[h], query, d)) / (masses[h] + own)
            else:
                prediction += sums[h] / masses[h]
        out[p] = (prediction - target) ** 2


@kernel
def squared_errors(law: Law, heads: Heads, seed: u64, start: int, out: Any) -> None:
    """(ŷ − y_q)² for the prompts from `start` on."""
    d, count, n = law.d, heads.v.size, law.block
    z, noise = np.empty(max(d * n, 2 * d + 1) + PADDING, f32), np.zeros(n + PADDING, f32)
    blocks = z, noise, np.empty(n, f32), np.empty(n, f32), np.empty(n, f32)
    by_head = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    _errors(
        law,
        heads,
        seed,
        start,
        out,
        blocks,
        (np.empty(d), np.empty(d), np.empty((count, d)), *by_head),
        workspace(),
    )


@kernel
def fill_prompts(law: Law, seed: u64, x: Any, y: Any, queries: Any, targets: Any, thetas: Any) -> None:
    """The prompts that `squared_errors` sees, in whitened features."""
    scratch = workspace()
    z = np.empty(max(law.d * law.block, 2 * law.d + 1) + PADDING, f32)
    noise = np.zeros(law.block + PADDING, f32)
    for p in range(targets.size):
        targets[p] = _draw_query(law, seed, p, z, scratch, queries[p], thetas[p])
        for first in range(0, law.D, law.block):
            n = _draw_examples(law, seed, p, first, z, noise, scratch)
            for i in range(n):
                label = law.noise_std * noise[i]
                for j in range(law.d):
                    x[p, first + i, j] = law.m * queries[p, j] + law.s * z[j * n + i]
                    label += thetas[p, j] * x[p, first + i, j]
                y[p, first + i] = label
