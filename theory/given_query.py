"""The loss of isotropic softmax heads given the query's length r, for many lengths at once.

An example matters only through its normal component z along the query. Writing each softmax denominator as
1/Z = ∫exp(−tZ)dt makes the examples independent, which leaves trapezoid rules in log t and z. Each value is centred on
what its head tends to, so that every term is itself of order 1/D and rounding does not grow with D.

A rule of depth L has relative errors near exp(−L). Arrays have the axes (length, t, z), or those of them that apply.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from theory.models.isotropy import Isotropic
from theory.models.values import Array

EPS = float(np.finfo(float).eps)
_LEAST, _MOST = -200.0, 5.0  # of log(t·weight): no product underflows, and exp(−t·weight) is 0 at the top anyway
_BATCH = 20_000  # cells of one head's grid that are computed together. More would leave the processor's cache
_EXP_COST = 400  # of one cell's exponentials, in matrix-product operations


class _Rules(NamedTuple):
    """The heads' weights are exp(β·z), and exp(own) for the query. Each array has the axes (length, head)."""

    beta: Array
    own: Array
    centre: Array  # of z under those weights, as far as D examples reach
    target: Array  # the value there
    knee: Array  # the log t from which its steps are even
    rows: Array  # the number of steps in log t
    # These are shared by the heads:
    t_start: Array
    t_step: Array
    z_start: Array
    z_step: Array
    columns: Array


class _Head(NamedTuple):
    """One head on its grid, where e is t times an example's weight."""

    e: Array
    alive: Array  # exp(−e)
    gone: Array  # 1 − exp(−e)
    kept: Array  # e·exp(−e)
    value: Array  # less the target
    own: Array  # t times the query's weight, times the target
    weights: Array  # of the rule in log t, with the query's share of exp(−tZ)


@lru_cache(maxsize=256)
def _certain(D: int, depth: int) -> Array:
    """Rows log k and z: but for a chance of exp(−depth), k of D normals exceed z."""
    quantile = NormalDist().inv_cdf
    pairs = [(0.0, quantile(math.exp(-depth / D)) if depth > D else -quantile(-math.expm1(-depth / D)))]
    shares = np.geomspace(4 * depth / D, 0.5, 6) if 8 * depth < D else [0.0] * 6
    return np.array(pairs + [(math.log(x * D / 4), -quantile(x)) if x else pairs[0] for x in shares]).T


def _rules(p: Isotropic, lengths: Array, depths: Array) -> _Rules:
    r, depth, a, log_D = lengths[:, None], depths[:, None], np.array(p.a), math.log(p.D)
    beta = a * p.s * r
    size = np.abs(beta)
    own = a * (1 - p.m) * r * r if p.attend_to_self else np.full_like(beta, -math.inf)
    centre = np.copysign(np.minimum(size, math.sqrt(2 * log_D + 1)), beta)
    # No example lies beyond `top`. Where the weights are mild, large ones do
    # not matter; where they dominate, the loss is of order 1 and not 1/D.
    top = np.minimum(np.sqrt(2 * (depth + log_D + np.maximum(log_D - size**2 / 2, 0))), 2 * size + np.sqrt(2 * depth))
    certain = np.array([_certain(p.D, math.ceil(x)) for x in depths.tolist()])
    least = (certain[:, None, 0] + size[..., None] * certain[:, None, 1]).max(-1)
    last = np.log(depth + 6) - np.maximum(least, own)
    knee = -np.maximum(np.maximum(size * top, own), log_D + np.minimum(size**2 / 2, size * top)) - 1
    # Below this an example's weight is nothing beside the sum.
    bottom = np.maximum(-np.sqrt(2 * depth + 4), -(last + depth + log_D) / np.maximum(size, 1e-100))
    bottom = np.minimum(bottom, top - 1)
    low, high = np.where(beta >= 0, bottom, -top).min(1), np.where(beta >= 0, top, -bottom).max(1)
    t_start, t_step = -np.log(depth), math.pi**2 / (depth + 6)
    z_step = 1 / np.hypot(size.max(1) / t_step[:, 0], np.sqrt(2 * depths + 12) / (2 * math.pi))
    rows, columns = np.ceil((last - knee - t_start) / t_step) + 2, np.ceil((high - low) / z_step) + 1
    target = p.m * r + p.s * centre
    return _Rules(beta, own, centre, target, knee, rows, t_start, t_step, low[:, None], z_step[:, None], columns)


def _batches(rules: _Rules) -> Iterator[slice]:
    """Runs of lengths that share the size of their grids, which is the largest that one of them needs."""
    start, rows, columns = 0, 0.0, 0.0
    for i, (height, width) in enumerate(zip(rules.rows.max(1).tolist(), rules.columns.tolist(), strict=True)):
        rows, columns = max(rows, height), max(columns, width)
        if i > start and (i + 1 - start) * rows * columns > _BATCH:
            yield slice(start, i)
            start, rows, columns = i, height, width
    yield slice(start, None)


def _head(p: Isotropic, rules: _Rules, k: int, z: Array, depth: float) -> _Head:
    # Before the knee the integrand is exp(log t), and the steps grow quickly.
    x = rules.t_start + rules.t_step * np.arange(rules.rows[:, k].max())
    stretch = np.exp(-x)
    log_t, score = rules.knee[:, k, None] + x - stretch, rules.beta[:, k, None] * z
    if np.abs(log_t).max() + np.abs(score).max() < -_LEAST:
        e = np.einsum("rt,rz->rtz", np.exp(log_t), np.exp(score))
        np.minimum(e, math.exp(_MOST), out=e)
    else:
        e = np.exp((log_t[:, :, None] + score[:, None]).clip(_LEAST, _MOST))
    alive = np.negative(e)
    np.exp(alive, out=alive)
    # The power D magnifies the rounding of 1 − exp(−e), but expm1 is slow.
    gone = 1 - alive if math.exp(-depth - 5) > p.D * EPS else -np.expm1(-e)
    q = np.exp(np.minimum(np.maximum(log_t + rules.own[:, k, None], _LEAST), _MOST))
    value, weights = p.s * (z - rules.centre[:, k, None]), rules.t_step * (1 + stretch) * np.exp(-q)
    return _Head(e, alive, gone, e * alive, value, q * rules.target[:, k, None], weights)


def _powers(p: Isotropic, missing: Array) -> tuple[Array, Array, Array]:
    """φ^max(D − 2, 0), φ^(D − 1) and φ, from 1 − φ."""
    missing = np.minimum(missing, 1 - EPS / 2)
    power, phi = np.exp(max(p.D - 2, 0) * np.log1p(-missing)), 1 - missing
    return power, power * phi if p.D > 1 else power, phi


def _scatter(p: Isotropic) -> float:
    """What multiplies E Σk²: the signal across the query, and the label noise."""
    return p.s**2 * p.signal * (p.d - 1) / p.d + p.noise


def _over_z(cells: Array, weights: Array) -> Array:
    return (cells @ weights[..., None])[..., 0]


def _one_head(p: Isotropic, h: _Head, density: Array) -> tuple[Array, Array]:
    """E δ, and the head's own share of the loss. δ is its output less its target."""
    power, rest, phi = _powers(p, _over_z(h.gone, density))
    first = _over_z(h.kept, density * h.value)
    second = _over_z(h.kept * h.e, density * (p.signal / p.d * h.value**2 + _scatter(p)))
    mean = rest * (p.D * first - h.own * phi)
    square = p.D * (p.D - 1.0) * first**2 * power + rest * h.own * (h.own * phi - 2 * p.D * first)
    return (h.weights * mean).sum(1), (h.weights * (p.D * second * rest + p.signal / p.d * square)).sum(1)


def _cross_terms(p: Isotropic, heads: list[_Head], density: Array) -> Iterator[Array]:
    """For each pair of heads in turn, the same integrand over two variables t."""
    alive, gone, kept = ([np.ascontiguousarray(h[i].swapaxes(1, 2)) for h in heads[1:]] for i in (1, 2, 3))
    valued = [x * (p.D * h.value)[..., None] for x, h in zip(kept, heads[1:], strict=True)]
    for i, h in enumerate(heads[:-1]):
        left, left_valued = h.alive * density[:, None], h.kept * (p.D * density * h.value)[:, None]
        missing, own_h = _over_z(h.gone, density)[..., None], h.own[..., None]
        for j, k in enumerate(heads[i + 1 :], i):
            power, rest, phi = _powers(p, missing + left @ gone[j])
            first_h, first_k, own_k = left_valued @ alive[j], left @ valued[j], k.own[:, None]
            spread = p.D * density * (p.signal / p.d * h.value * k.value + _scatter(p))
            second = (h.kept * spread[:, None]) @ kept[j]
            own = own_h * (own_k * phi - first_k) - own_k * first_h
            scale = p.signal / p.d
            integrand = rest * (second + scale * own) + scale * (p.D - 1) / p.D * first_h * first_k * power
            yield (h.weights * _over_z(integrand, k.weights)).sum(1)


def gap(p: Isotropic) -> float:
    """G − 1: by how much the heads miss θᵀx_q in the limit."""
    return math.fsum([*(w * (p.m + p.s**2 * a) for a, w in zip(p.a, p.w, strict=True)), -1.0])


def _parts(
    p: Isotropic, r: Array, depths: Array, advance: Callable[[int], object] = lambda count: None
) -> tuple[Array, Array, Array, Array]:
    """What the values w multiply: the targets less their limits, E δ, and the heads' and pairs' shares."""
    rules, count = _rules(p, r, depths), len(p.a)
    means, squares = np.empty((2, len(r), count))
    crosses = np.empty((len(r), math.comb(count, 2)))
    for batch in _batches(rules):
        part = _Rules(*(x[batch] for x in rules))
        z = part.z_start + part.z_step * np.arange(part.columns.max())
        density = np.exp(-z * z / 2) * (part.z_step / math.sqrt(2 * math.pi))
        heads = [_head(p, part, k, z, depths[batch].max()) for k in range(count)]
        for k, head in enumerate(heads):
            means[batch, k], squares[batch, k] = _one_head(p, head, density)
        for k, cross in enumerate(_cross_terms(p, heads, density)):
            crosses[batch, k] = cross
        advance(len(z))
    return p.s * (rules.centre - rules.beta), means, squares, crosses


def excess(p: Isotropic, lengths: Array, depths: Array, advance: Callable[[int], object]) -> tuple[Array, Array]:
    """The loss less its limit at each length of the standardised query, and the size of the terms that were summed.

    Lengths in order are quickest. `advance` is told how many more are done.
    """
    r, w, scale = lengths * p.query_scale, np.array(p.w), p.signal / p.d
    shifts, means, squares, crosses = _parts(p, r, depths, advance)
    far, shift = gap(p) * r[:, None], shifts @ w[:, None]
    pull = 2 * scale * (far + shift) * w
    pairs = [2 * x * y for x, y in combinations(p.w, 2)]
    terms = np.hstack([scale * shift**2, scale * 2 * shift * far, pull * means, w * w * squares, crosses * pairs])
    return terms.sum(1), np.abs(terms).sum(1) + np.abs(pull).sum(1) * p.s  # E δ is a sum of terms of order s


def excess_form(p: Isotropic, lengths: Array, depths: Array, weights: Array) -> Array:
    """A weighted sum of `excess` for any values w: the symmetric matrix of a quadratic form in (w, G − 1)."""
    r, count, scale = lengths * p.query_scale, len(p.a), p.signal / p.d
    shifts, means, squares, crosses = _parts(p, r, depths)
    half = np.diag([*weights @ squares / 2, 0.0])
    half[np.triu_indices(count, 1)] = weights @ crosses
    half[:-1, :-1] += scale * (weights * shifts.T) @ (shifts / 2 + means)
    half[:-1, -1] = scale * (weights * r) @ (shifts + means)
    return half + half.T


def work(p: Isotropic, length: float, depth: float) -> float:
    """The floating-point operations at one length."""
    rules = _rules(p, np.array([length * p.query_scale]), np.array([depth]))
    rows = rules.rows[0]
    pairs = (rows.sum() ** 2 - rows @ rows) / 2
    return float(rules.columns[0] * (8 * pairs + _EXP_COST * min(len(rows), 2) * rows.sum()) + _EXP_COST * pairs)
