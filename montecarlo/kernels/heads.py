"""The reduced problem for any softmax heads on Gaussian features.

An example is x = m·x_q + Lz with the label θᵀx + σε, so its scores and values are linear in the d + 1 normals (z, ε).
Given x_q and θ, only their coordinates t in the span of the heads' keys are drawn. The rest enters the prediction
linearly, and is integrated out. So is θ, unless some b makes the scores depend on it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels import softmax
from montecarlo.kernels.compiler import kernel, leaf
from montecarlo.kernels.generator import PADDING, normals
from montecarlo.kernels.softmax import Lengths, Sums
from montecarlo.kernels.vectors import apply, dot

_NEW_DIRECTION = 1e-9  # a key that leaves the span by a smaller share of its length lies in it, as float32 goes


class Law(NamedTuple):
    """θ = prior_mean + Rη with normal η. A matrix with one row stands for a diagonal one."""

    d: int
    D: int
    m: float
    noise_std: float
    stretch: Any  # the query is query_root·(r·stretch·ω), for a uniform direction ω
    query_root: Any
    root: Any  # L
    prior_mean: Any
    prior_root: Any  # R, which is symmetric like L
    prior_gains: Any  # RL
    scatter: float  # the sum of its squares
    draws_theta: bool


class Heads(NamedTuple):
    A: Any
    v: Any
    b: Any
    u: Any
    white_u: Any  # (Lu, 0)
    attend_to_self: bool


class _Room(NamedTuple):
    """One prompt's vectors. Each has d + 1 entries, of which those in the space of features use d."""

    query: Any
    theta: Any
    label: Any  # (Lθ, σ)
    first: Any  # two for any use
    second: Any
    basis: Any  # orthonormal rows that span the keys
    rests: Any  # by head: the part of its value vector outside that span
    leads: Any  # by head: the query's own score, less the part that all examples share
    gains: Any  # by head: 1 over the sum of the weights
    z: Any


@leaf
def _add(out: Any, factor: float, x: Any) -> None:
    for i in range(out.size):
        out[i] += factor * x[i]


@leaf
def _draw_query(law: Law, lengths: Lengths, room: Any, scratch: Any, seed: u64, prompt: int) -> tuple[float, float]:
    """Fills the query, θ and the label. Returns the query's importance weight, and a spare uniform."""
    d, z, direction = law.d, room.z, room.first
    normals(z, 2 * d if law.draws_theta else d, seed, prompt, softmax.QUERY_STREAM, scratch)
    z[0] = z[0] if z[0] else f32(1e-9)  # so that there is a direction at d = 1
    squares = 0.0
    for j in range(d):
        squares += np.float64(z[j]) ** 2
        direction[j] = law.stretch[j] * z[j]
    r, weight, spare = softmax.draw_length(lengths, d, dot(direction, direction, d) / squares, seed, prompt)
    scale = r / np.sqrt(squares)
    for j in range(d):
        direction[j] *= scale
    apply(law.query_root, direction, room.query)
    if law.draws_theta:
        for j in range(d):
            direction[j] = z[d + j]
        apply(law.prior_root, direction, room.theta)
        for j in range(d):
            room.theta[j] += law.prior_mean[j]
        apply(law.root, room.theta, room.label)
    return weight, spare


@leaf
def _span_keys(law: Law, heads: Heads, room: Any, slopes: Any) -> int:
    """Gram–Schmidt. Fills the basis, the leads, and the keys' and the shifts' coordinates. Returns the rank."""
    d, count, rank, key, log_D = law.d, heads.v.size, 0, room.second, np.log(law.D)
    for h in range(count):
        apply(heads.A[h], room.query, room.first)
        gain = dot(heads.b[h], room.query, d)
        room.leads[h] = (1 - law.m) * dot(room.first, room.query, d) - law.m * gain * dot(room.theta, room.query, d)
        apply(law.root, room.first, key)
        key[d] = 0
        _add(key, gain, room.label)
        rest = size = np.sqrt(dot(key, key, d + 1))
        for k in range(slopes.shape[1]):
            slopes[h, k] = 0
        for _ in range(2 if rank else 0):  # the second round keeps the basis orthogonal for heads that are close
            for k in range(rank):
                along = dot(key, room.basis[k], d + 1)
                slopes[h, k] += along
                _add(key, -along, room.basis[k])
            rest = np.sqrt(dot(key, key, d + 1))
        if rest > _NEW_DIRECTION * size and rank < len(room.basis):
            for j in range(d + 1):
                room.basis[rank, j] = key[j] * (1 / rest)
            slopes[h, rank], rank = rest, rank + 1
        factor = softmax.shift_factor(size, log_D)
        for k in range(slopes.shape[1]):
            slopes[count + h, k] = factor * slopes[h, k]
    for j in range(0 if rank else d + 1):  # all scores are equal: one normal that means nothing
        room.basis[0, j] = 0
    return max(rank, 1)


@leaf
def _miss(law: Law, heads: Heads, room: Any, sums: Sums, rank: int) -> float:
    """The mean of the prediction less the target's. Fills the gains and the rests."""
    d, target = law.d, dot(room.theta, room.query, law.d)
    miss = -target
    for h in range(heads.v.size):
        own = np.exp(min(room.leads[h] - sums.tops[h], 300.0)) if heads.attend_to_self else 0.0
        room.gains[h] = gain = 1 / (sums.masses[h] + own)
        own_value, rest = dot(heads.u[h], room.query, d), room.rests[h]
        miss += gain * (own * own_value + sums.masses[h] * law.m * (own_value + heads.v[h] * target))
        for j in range(d + 1):
            rest[j] = heads.white_u[h, j] + heads.v[h] * room.label[j]
        for k in range(rank):
            along = dot(rest, room.basis[k], d + 1)
            miss += gain * along * sums.moments[h, k]
            _add(rest, -along, room.basis[k])
    return miss


@leaf
def _from_theta(law: Law, heads: Heads, room: Any, sums: Sums, rank: int) -> tuple[float, float]:
    """The variance that θ's spread adds to the miss, and that which it adds to a label given t."""
    d, effect, seen = law.d, room.first, room.second
    share, scatter = -1.0, law.scatter
    for h in range(heads.v.size):
        share += law.m * heads.v[h] * room.gains[h] * sums.masses[h]
    apply(law.prior_root, room.query, effect)
    for j in range(d):
        effect[j] *= share
    for k in range(rank):
        apply(law.prior_gains, room.basis[k], seen)
        scatter -= dot(seen, seen, d)
        moment = 0.0
        for h in range(heads.v.size):
            moment += heads.v[h] * room.gains[h] * sums.moments[h, k]
        _add(effect, moment, seen)
    return dot(effect, effect, d), max(scatter, 0.0)


@leaf
def _loss(law: Law, heads: Heads, room: Any, sums: Sums, rank: int) -> float:
    miss = _miss(law, heads, room, sums, rank)
    variance, scatter = (0.0, 0.0) if law.draws_theta else _from_theta(law, heads, room, sums, rank)
    for h in range(heads.v.size):
        for j in range(h + 1):
            covariance = dot(room.rests[h], room.rests[j], law.d + 1) + heads.v[h] * heads.v[j] * scatter
            variance += (1 if j == h else 2) * room.gains[h] * room.gains[j] * sums.pairs[h, j] * covariance
    return miss**2 + variance


@leaf
def _losses(law: Law, heads: Heads, lengths: Lengths, seed: u64, start: int, out: Any, room: Any, sums: Sums) -> None:
    for p in range(out.size):
        weight, pick = _draw_query(law, lengths, room, sums.scratch, seed, start + p)
        rank = _span_keys(law, heads, room, sums.slopes)
        weight *= softmax.sum_examples(sums, rank, law.D, pick, seed, start + p)
        total = 0.0
        for _ in range(2):
            total += _loss(law, heads, room, sums, rank)
            softmax.mirror(sums, rank, law.D)
        out[p] = weight * total / 2


@kernel
def weighted_losses(law: Law, heads: Heads, lengths: Lengths, seed: u64, start: int, out: Any) -> None:
    """Unbiased estimates of the loss less σ², one for each prompt from `start` on."""
    d, count = law.d, heads.v.size
    rank, vectors, by_head = min(count, d + 1), np.zeros((5, d + 1)), np.zeros((2, count))
    query, theta, label = vectors[0], vectors[1], vectors[2]
    for j in range(d):
        theta[j] = law.prior_mean[j]
    apply(law.root, theta, label)
    label[d] = law.noise_std
    spans, z = (np.zeros((rank, d + 1)), np.zeros((count, d + 1))), np.empty(2 * d + PADDING, f32)
    room = _Room(query, theta, label, vectors[3], vectors[4], *spans, by_head[0], by_head[1], z)
    _losses(law, heads, lengths, seed, start, out, room, softmax.new_sums(count, count, rank, law.D, True))
