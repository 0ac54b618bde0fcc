"""This module computes the loss of isotropic softmax heads given the query's length r, for many lengths at once.

An example matters only through its normal component z along the query. Writing each softmax denominator as
1/Z = ∫exp(−tZ)dt makes the examples independent, which leaves trapezoid rules in log t and z. Each value is centred on
what its head tends to, so that every term is itself of order 1/D and rounding does not grow with D.

A rule of depth L has relative errors near exp(−L). Arrays have the axes (length, t, z), and 1 where they do not vary.
"""

import math
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from theory.models.isotropy import Isotropic
from theory.models.values import Array
from theory.plumbing.progress import each

EPS = float(np.finfo(float).eps)
_LEAST, _MOST = -200.0, 5.0  # of log(t·weight): no product underflows, and exp(−t·weight) is 0 at the top anyway
_BATCH = 18_000  # cells of one head's grid that are computed together. More would leave the processor's cache
_SCRATCH = 500_000
_EXP_COST = 800  # of one cell's exponentials, in matrix-product operations

Pair = tuple[Array, Array]


class _Rule(NamedTuple):
    """A head's weights are exp(β·z), and exp(own) for the query. All heads share the steps in z."""

    rows: Array  # the number of steps in log t
    columns: Array  # and in z
    z_start: Array
    z_step: Array
    t_start: Array
    t_step: Array
    knee: Array  # the log t from which its steps are even
    beta: Array
    own: Array
    centre: Array  # of z under those weights, as far as D examples reach
    r: Array


class _Head(NamedTuple):
    """This is one head on its grid."""

    weights: Array  # of the rule in log t, with the query's share of exp(−tZ). They are 0 past a length's own rows
    own: Array  # t times the query's weight, times the target
    value: Array  # an example's, less the target
    e: Array  # t times an example's weight
    alive: Array  # exp(−e)
    gone: Array  # 1 − exp(−e)
    kept: Array  # e·exp(−e)


def _log_of_least_sum(D: int, size: Array, depth: float) -> Array:
    """Bound the sum of D weights exp(size·z) from below, but for a chance of exp(−depth)."""
    quantile = NormalDist().inv_cdf
    largest = quantile(math.exp(-depth / D)) if depth > D else -quantile(-math.expm1(-depth / D))
    # Mild weights add up to nearly their mean, by Maurer's inequality. Steep ones add up to at least the largest.
    shortfall = math.sqrt(2 * depth / D) * np.exp(np.minimum(size**2 / 2, 50))
    return np.where(shortfall < 0.9, size**2 / 2 + np.log(D * (1 - shortfall.clip(0, 0.9))), size * largest)


def _rules(p: Isotropic, lengths: Array, depth: Array) -> Array:
    """Return an array with the axes (field of a `_Rule`, head, length)."""
    r, a, log_D = lengths * p.query_scale, np.array(p.a)[:, None], math.log(p.D)
    beta = a * p.s * r
    size = np.abs(beta)
    own = a * (1 - p.m) * r * r if p.attend_to_self else -math.inf
    centre = np.copysign(np.minimum(size, math.sqrt(2 * log_D + 1)), beta)
    # No example lies beyond `top`. Where the weights are mild, large ones do
    # not matter; where they dominate, the loss is of order 1 and not 1/D.
    top = np.minimum(np.sqrt(2 * (depth + log_D + np.maximum(log_D - size**2 / 2, 0))), 2 * size + np.sqrt(2 * depth))
    last = np.log(depth + 6) - np.maximum(_log_of_least_sum(p.D, size, np.max(depth)), own)
    knee = -np.maximum(np.maximum(size * top, own), log_D + np.minimum(size**2 / 2, size * top)) - 1
    # Below this an example's weight is nothing beside the sum.
    bottom = np.clip(-(last + depth + log_D) / np.maximum(size, 1e-100), -np.sqrt(2 * depth + 4), top - 1)
    low, high = np.where(beta >= 0, bottom, -top).min(0), np.where(beta >= 0, top, -bottom).max(0)
    t_start, t_step = -np.log(depth), math.pi**2 / (depth + 6)
    z_step = 1 / np.hypot(size.max(0) / t_step, np.sqrt(2 * depth + 12) / (2 * math.pi))
    rows, columns = np.ceil((last - knee - t_start) / t_step) + 1, np.ceil((high - low) / z_step) + 1
    return np.array(np.broadcast_arrays(rows, columns, low, z_step, t_start, t_step, knee, beta, own, centre, r))


def _exp(exponent: Array) -> Array:
    return np.exp(exponent.clip(_LEAST, _MOST, out=exponent), out=exponent)


def _head(p: Isotropic, rule: _Rule, z: Array) -> _Head:
    steps = np.arange(rule.rows.max())[:, None]
    # Before the knee the integrand is exp(log t), and the steps grow quickly.
    x = rule.t_start + rule.t_step * steps
    log_t = rule.knee + x - np.exp(-x)
    q, e = _exp(log_t + rule.own), _exp(log_t + rule.beta * z)
    weights = rule.t_step * (1 + np.exp(-x)) * np.exp(-q) * (steps < rule.rows)
    gone = -np.expm1(-e)  # the power D magnifies its rounding
    alive = 1 - gone
    return _Head(weights, q * (p.m * rule.r + p.s * rule.centre), p.s * (z - rule.centre), e, alive, gone, e * alive)


def _spread(p: Isotropic, h: _Head, k: _Head) -> Array:
    """Return the product of two heads' values along the query, plus the signal across it and the label noise."""
    return p.signal / p.d * h.value * k.value + p.s**2 * p.signal * (p.d - 1) / p.d + p.noise


def _moments(p: Isotropic, missing: Array, firsts: Pair, second: Array, owns: Pair) -> Pair:
    """Return the integrands in t of E δ, and of the product's share of the loss. δ is an output less its target.

    Both factors of a product come from one example, from two, or from the query. Each other example gives a φ.
    """
    (first_h, first_k), (own_h, own_k), missing = firsts, owns, np.minimum(missing, 1 - EPS / 2)
    power, phi = np.exp(max(p.D - 2, 0) * np.log1p(-missing)), 1 - missing
    rest, mean = power * phi if p.D > 1 else power, p.D * first_k - own_k * phi
    apart = p.D * (p.D - 1.0) * first_h * first_k * power - rest * (own_h * mean + p.D * own_k * first_h)
    return rest * mean, p.D * second * rest + p.signal / p.d * apart


def _inner(left: Array, right: Array) -> Array:
    """Sum a product over z, with the left factor's t down and the right one's across."""
    return left @ right.swapaxes(1, 2)


def _form(p: Isotropic, rules: Array) -> Array:
    every, count = _Rule(*rules[..., None, None]), len(p.a)
    z = every.z_start[0] + every.z_step[0] * np.arange(every.columns.max())
    density = np.exp(-z * z / 2) * every.z_step[0] / math.sqrt(2 * math.pi)
    heads = [_head(p, _Rule(*rules[:, i, :, None, None]), z) for i in range(count)]
    half, means = np.zeros((len(z), count + 1, count + 1)), np.zeros((len(z), 1, count + 1))
    for i, h in enumerate(heads):  # 1/Z² needs only one t
        first, second = _inner(h.kept, density * h.value), _inner(h.kept * h.e, density * _spread(p, h, h))
        mean, square = _moments(p, _inner(h.gone, density), (first, first), second, (h.own, h.own))
        means[:, 0, i], half[:, i, i] = ((h.weights * x).sum((1, 2)) for x in (mean, square / 2))
    for (i, h), (j, k) in combinations(enumerate(heads), 2):
        left = h.alive * density
        firsts = _inner(h.kept * (density * h.value), k.alive), _inner(left * k.value, k.kept)
        second = _inner(h.kept * (density * _spread(p, h, k)), k.kept)
        missing = _inner(h.gone, density) + _inner(left, k.gone)
        _, product = _moments(p, missing, firsts, second, (h.own, k.own.swapaxes(1, 2)))
        half[:, i, j] = (h.weights * (product @ k.weights)).sum((1, 2))
    misses = np.hstack([*(p.s * (every.centre - every.beta)), every.r[0]])  # of the targets, and of the limit
    half += p.signal / p.d * misses * (misses.swapaxes(1, 2) / 2 + means)
    half[:, -1, -1] = 0
    return half + half.swapaxes(1, 2)


def forms(p: Isotropic, lengths: Array, depths: Array) -> Array:
    """Return the loss less its limit at each length of the standardised query, for any values w.

    It is the matrix of a quadratic form in (w, G − 1). Lengths in order are quickest.
    """
    np.empty(_SCRATCH)  # once it has freed a block this large, glibc keeps the batches' memory, which halves the time
    rules = _rules(p, lengths, depths)
    batches = np.array_split(rules, min(rules[0].max(0) @ rules[1, 0] // _BATCH + 1, len(lengths)), axis=2)
    return np.concatenate([_form(p, x) for x in each(batches, "lengths of the query", "exact_loss")])


def work(p: Isotropic, length: float, depth: float) -> float:
    """Return the floating-point operations at one length."""
    rows, columns, *_ = _rules(p, np.array([length]), np.array([depth]))[..., 0]
    pairs = (rows.sum() ** 2 - rows @ rows) / 2
    return float(columns[0] * 8 * pairs + _EXP_COST * (rows @ columns + pairs))
