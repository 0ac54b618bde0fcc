"""This module computes the loss of isotropic softmax heads given the query's length r, for many lengths at once.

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
_LARGEST = math.exp(_MOST)
_BATCH = 10_000  # cells of one head's grid that are computed together. More would leave the processor's cache
_SCRATCH = 500_000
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


class _Axes(NamedTuple):
    """These arrays vary along t or along z, with the axes (head, length, t or z)."""

    log_t: Array
    own: Array  # t times the query's weight, times the target
    weights: Array  # of the rule in log t, with the query's share of exp(−tZ). They are 0 past a length's own rows
    score: Array
    value: Array  # less the target


class _Head(NamedTuple):
    """This is one head on its grid, where e is t times an example's weight."""

    e: Array
    alive: Array  # exp(−e)
    gone: Array  # 1 − exp(−e)
    kept: Array  # e·exp(−e)


@lru_cache(maxsize=256)
def _certain(D: int, depth: int) -> Array:
    """Return rows log k and z: but for a chance of exp(−depth), k of D normals exceed z."""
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
    # Mild weights also add up to nearly their mean, by Maurer's inequality for sums of positive variables.
    shortfall = np.sqrt(2 * depth / p.D) * np.exp(np.minimum(size**2 / 2, 50))
    least = np.where(shortfall < 0.9, np.maximum(least, log_D + size**2 / 2 + np.log1p(-shortfall.clip(0, 0.9))), least)
    last = np.log(depth + 6) - np.maximum(least, own)
    knee = -np.maximum(np.maximum(size * top, own), log_D + np.minimum(size**2 / 2, size * top)) - 1
    # Below this an example's weight is nothing beside the sum.
    bottom = np.maximum(-np.sqrt(2 * depth + 4), -(last + depth + log_D) / np.maximum(size, 1e-100))
    bottom = np.minimum(bottom, top - 1)
    low, high = np.where(beta >= 0, bottom, -top).min(1), np.where(beta >= 0, top, -bottom).max(1)
    t_start, t_step = -np.log(depth), math.pi**2 / (depth + 6)
    z_step = 1 / np.hypot(size.max(1) / t_step[:, 0], np.sqrt(2 * depths + 12) / (2 * math.pi))
    rows, columns = np.ceil((last - knee - t_start) / t_step) + 1, np.ceil((high - low) / z_step) + 1
    target = p.m * r + p.s * centre
    return _Rules(beta, own, centre, target, knee, rows, t_start, t_step, low[:, None], z_step[:, None], columns)


def _batches(rules: _Rules) -> Iterator[tuple[slice, list[int], int]]:
    """Give runs of lengths, with each head's rows and the columns: the most that one of those lengths needs."""
    starts, rows, columns = [0], 0.0, 0.0
    for i, (height, width) in enumerate(zip(rules.rows.max(1).tolist(), rules.columns.tolist(), strict=True)):
        rows, columns = max(rows, height), max(columns, width)
        if i > starts[-1] and (i + 1 - starts[-1]) * rows * columns > _BATCH:
            starts.append(i)
            rows, columns = height, width
    heights, widths = (np.maximum.reduceat(x, starts).astype(int).tolist() for x in (rules.rows, rules.columns))
    return zip(map(slice, starts, [*starts[1:], None]), heights, widths, strict=True)


def _axes(p: Isotropic, rules: _Rules, z: Array) -> _Axes:
    beta, own, centre, target, knee, rows = (x.T[..., None] for x in rules[:6])
    steps = np.arange(rows.max())
    # Before the knee the integrand is exp(log t), and the steps grow quickly.
    x = rules.t_start + rules.t_step * np.minimum(steps, rows - 1)
    stretch = np.exp(-x)
    log_t = knee + x - stretch
    q = np.exp((log_t + own).clip(_LEAST, _MOST))
    weights = rules.t_step * (1 + stretch) * np.exp(-q) * (steps < rows)
    return _Axes(log_t, q * target, weights, beta * z, p.s * (z - centre))


def _head(log_t: Array, score: Array, *, is_steep: bool, is_fine: bool) -> _Head:
    if is_steep:
        e = np.exp((log_t[:, :, None] + score[:, None]).clip(_LEAST, _MOST))
    else:
        e = np.einsum("rt,rz->rtz", np.exp(log_t), np.exp(score))
        np.putmask(e, e > _LARGEST, _LARGEST)
    alive = np.negative(e)
    np.exp(alive, out=alive)
    return _Head(e, alive, -np.expm1(-e) if is_fine else 1 - alive, e * alive)


def _powers(p: Isotropic, missing: Array) -> tuple[Array, Array, Array]:
    """Return φ^max(D − 2, 0), φ^(D − 1) and φ, from 1 − φ."""
    missing = np.minimum(missing, 1 - EPS / 2)
    power, phi = np.exp(max(p.D - 2, 0) * np.log1p(-missing)), 1 - missing
    return power, power * phi if p.D > 1 else power, phi


def _scatter(p: Isotropic) -> float:
    """Return what multiplies E Σk²: the signal across the query, and the label noise."""
    return p.s**2 * p.signal * (p.d - 1) / p.d + p.noise


def _over_z(cells: Array, weights: Array) -> Array:
    return (cells @ weights[..., None])[..., 0]


def _own_terms(p: Isotropic, axes: _Axes, missing: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Return E δ, and each head's own share of the loss, from its sums over z. δ is its output less its target."""
    power, rest, phi = _powers(p, missing)
    mean = rest * (p.D * first - axes.own * phi)
    square = p.D * (p.D - 1.0) * first**2 * power + rest * axes.own * (axes.own * phi - 2 * p.D * first)
    return (axes.weights * mean).sum(2).T, (axes.weights * (p.D * second * rest + p.signal / p.d * square)).sum(2).T


def _cross_terms(p: Isotropic, heads: list[_Head], axes: list[_Axes], density: Array) -> Iterator[Array]:
    """Give, for each pair of heads in turn, its share of the loss as an integrand over two variables t."""
    scale = p.signal / p.d
    alive, gone, kept = ([np.ascontiguousarray(h[i].swapaxes(1, 2)) for h in heads[1:]] for i in (1, 2, 3))
    valued = [x * (p.D * k.value)[..., None] for x, k in zip(kept, axes[1:], strict=True)]
    for i, (cells, h) in enumerate(zip(heads[:-1], axes, strict=False)):
        left, left_valued = cells.alive * density[:, None], cells.kept * (p.D * density * h.value)[:, None]
        missing, own_h = _over_z(cells.gone, density)[..., None], h.own[..., None]
        for j, k in enumerate(axes[i + 1 :], i):
            power, rest, phi = _powers(p, missing + left @ gone[j])
            first_h, first_k, own_k = left_valued @ alive[j], left @ valued[j], k.own[:, None]
            spread = p.D * density * (scale * h.value * k.value + _scatter(p))
            second = (cells.kept * spread[:, None]) @ kept[j]
            own = own_h * (own_k * phi - first_k) - own_k * first_h
            integrand = rest * (second + scale * own) + scale * (p.D - 1) / p.D * first_h * first_k * power
            yield (h.weights * _over_z(integrand, k.weights)).sum(1)


def gap(p: Isotropic) -> float:
    """Return G − 1: by how much the heads miss θᵀx_q in the limit."""
    return math.fsum([*(w * (p.m + p.s**2 * a) for a, w in zip(p.a, p.w, strict=True)), -1.0])


def _parts(
    p: Isotropic, r: Array, depths: Array, advance: Callable[[int], object] = lambda count: None
) -> tuple[Array, Array, Array, Array]:
    """Return what the values w multiply: the targets less their limits, E δ, and the heads' and pairs' shares."""
    np.empty(_SCRATCH)  # once it has freed a block this large, glibc keeps the batches' memory: a third less time
    rules, count = _rules(p, r, depths), len(p.a)
    z = rules.z_start + rules.z_step * np.arange(rules.columns.max())
    density, axes = np.exp(-z * z / 2) * (rules.z_step / math.sqrt(2 * math.pi)), _axes(p, rules, z)
    valued, squared = density * axes.value, density * (p.signal / p.d * axes.value**2 + _scatter(p))
    is_steep = (np.abs(axes.log_t).max((0, 2)) + np.abs(axes.score).max((0, 2)) > -_LEAST).tolist()
    # The power D magnifies the rounding of 1 − exp(−e), but expm1 is slow.
    is_fine = (np.exp(-depths - 5) <= p.D * EPS).tolist()
    (missing, first, second), crosses = np.zeros((3, *axes.log_t.shape)), np.empty((len(r), math.comb(count, 2)))
    for batch, rows, columns in _batches(rules):
        heads, own_axes, weights = [], [], density[batch, :columns]
        for k, height in enumerate(rows):
            t, z_part = np.s_[k, batch, :height], np.s_[k, batch, :columns]
            own_axes.append(_Axes(*(x[t] for x in axes[:3]), *(x[z_part] for x in axes[3:])))
            h = _head(axes.log_t[t], axes.score[z_part], is_steep=any(is_steep[batch]), is_fine=any(is_fine[batch]))
            heads.append(h)
            missing[t], first[t] = _over_z(h.gone, weights), _over_z(h.kept, valued[z_part])
            second[t] = _over_z(np.multiply(h.kept, h.e, out=h.e), squared[z_part])
        for k, cross in enumerate(_cross_terms(p, heads, own_axes, weights)):
            crosses[batch, k] = cross
        advance(len(weights))
    return p.s * (rules.centre - rules.beta), *_own_terms(p, axes, missing, first, second), crosses


def excess(p: Isotropic, lengths: Array, depths: Array, advance: Callable[[int], object]) -> tuple[Array, Array]:
    """Return the loss less its limit at each length of the standardised query, and the size of the summed terms.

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
    """Return a weighted sum of `excess` for any values w: the symmetric matrix of a quadratic form in (w, G − 1)."""
    r, count, scale = lengths * p.query_scale, len(p.a), p.signal / p.d
    shifts, means, squares, crosses = _parts(p, r, depths)
    half = np.diag([*weights @ squares / 2, 0.0])
    half[np.triu_indices(count, 1)] = weights @ crosses
    half[:-1, :-1] += scale * (weights * shifts.T) @ (shifts / 2 + means)
    half[:-1, -1] = scale * (weights * r) @ (shifts + means)
    return half + half.T


def work(p: Isotropic, length: float, depth: float) -> float:
    """Return the floating-point operations at one length."""
    rules = _rules(p, np.array([length * p.query_scale]), np.array([depth]))
    rows = rules.rows[0]
    pairs = (rows.sum() ** 2 - rows @ rows) / 2
    return float(rules.columns[0] * (8 * pairs + _EXP_COST * min(len(rows), 2) * rows.sum()) + _EXP_COST * pairs)
