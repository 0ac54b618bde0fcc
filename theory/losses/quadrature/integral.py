"""This module computes the loss of isotropic softmax heads at finite D, by quadrature over the query's length r.

`given_query` has the loss at each r. It is smooth, so the trapezoid rule converges geometrically, once a change of
variable has moved r = 0 infinitely far away.
"""

import math
from functools import cache

import numpy as np

from theory.losses.quadrature import given_query
from theory.losses.quadrature.given_query import EPS
from theory.models.isotropy import Isotropic
from theory.models.values import Array, Unsupported

MAX_DIMENSION = 10**4
MAX_EXAMPLES = 10**12
MAX_PROBLEMS = 2048
MAX_WORK = 4e11  # floating-point operations in one pass: some tens of seconds

_RTOL = 4e-9
_DEPTHS = (23.0, 30.0, 38.0)  # the deeper rules run only where heads cancel
_CHECK_GAP = 3.0
_BEND = 0.6  # below this length the steps are even in log r, and above it in r
_RUSH = 2.0  # and from e^−this of it down, they grow
_STEP = 0.155  # in r. It is halved until the rule has converged
_HALVINGS = 5


_legendre = cache(np.polynomial.legendre.leggauss)


def _log_density(d: int, r: Array) -> Array:
    """Return the log density of the chi distribution. Its rounding error is a few times d·EPS."""
    return (d - 1) * np.log(r) - r * r / 2 - (d / 2 - 1) * math.log(2) - math.lgamma(d / 2)


def _steepness(p: Isotropic) -> float:
    """Return the k for which the weights vary by a factor of about exp(k·r²)."""
    return p.query_scale**2 * max(max((a * p.s) ** 2, 2 * a * (1 - p.m)) for a in p.a)


def _growth(p: Isotropic, r: Array) -> Array:
    """Return the logarithm of a bound on how far the loss at r exceeds a typical one."""
    return np.minimum(math.log(p.D), _steepness(p) * r * r) + 2 * np.log(2 + r * r / p.d)


def _node_depths(p: Isotropic, r: Array, log_weights: Array, depth: Array | float) -> Array:
    """A length of small weight needs few digits."""
    return np.maximum(depth + np.minimum(log_weights + _growth(p, r), 0), 9.0)


def _extent(p: Isotropic, x: Array, r: Array, log_weights: Array, depth: float) -> tuple[float, float]:
    """Return the nodes x just outside those that matter."""
    matter = np.flatnonzero(log_weights + _growth(p, r) > -depth - 2)
    return x[max(matter[0] - 1, 0)], x[min(matter[-1] + 1, len(x) - 1)]


def check_size(*problems: Isotropic) -> None:
    """Refuse at once what would take too long."""
    if len(problems) > MAX_PROBLEMS:
        raise Unsupported(f"exact_loss takes up to {MAX_PROBLEMS:,} different quadratures; use expand or simulate")
    operations = 0.0
    for p in problems:
        if p.d > MAX_DIMENSION or p.D > MAX_EXAMPLES:
            raise Unsupported(
                f"exact_loss takes d up to {MAX_DIMENSION:,} and D up to {MAX_EXAMPLES:.0e}; use expand beyond that"
            )
        r, steepest = math.sqrt(p.d) + 1, max(map(abs, p.a))
        is_moderate = steepest * max(p.s, 1) * p.query_scale * r < 1e4
        if not is_moderate or (operations := operations + 100 * given_query.work(p, r, _DEPTHS[0])) > MAX_WORK:
            raise Unsupported(
                f"exact_loss would need too fine a grid, or too many, for heads with |A| up to {steepest:g} at "
                f"d={p.d}; use simulate"
            )


def _gains(p: Isotropic) -> list[float]:
    """Return the terms of G − 1, by which the heads miss θᵀx_q in the limit."""
    return [*(w * (p.m + p.s**2 * a) for a, w in zip(p.a, p.w, strict=True)), -1.0]


def rough_form(p: Isotropic, depth: float, nodes: int) -> Array:
    """Return the loss less its floor, as a quadratic form in (w, G − 1).

    It has a fixed rule and no error, for searches.
    """
    r = max(math.sqrt(p.d) - 12, 1e-100) + np.arange(79) / 3
    low, high = _extent(p, r, r, _log_density(p.d, r), depth)
    x, weights = _legendre(nodes)
    r = low + (high - low) * (x + 1) / 2
    log_density = _log_density(p.d, r)
    forms = given_query.forms(p, r, _node_depths(p, r, log_density, depth))
    form = forms.T @ (weights * np.exp(log_density)) * (high - low) / 2
    form[-1, -1] = p.signal * p.query_scale**2
    return form


def _lengths(p: Isotropic, u: Array) -> tuple[Array, Array]:
    """Return r(u), and the logarithm of u's density.

    Below the lengths at which the weights vary, r falls ever faster.
    """
    rush = np.exp(-u - _RUSH) / math.sqrt(1 + _steepness(p))
    r = _BEND * np.logaddexp(0, u - rush)
    return r, _log_density(p.d, r) + np.log(_BEND * (1 + rush)) - np.logaddexp(0, rush - u)


def _ripple(terms: Array) -> float:
    """Return the error of the trapezoid rule with twice the step, which bounds this one's.

    That is the highest Fourier coefficient of its terms. The next one guards against a lucky phase.
    """
    return float(np.abs(np.fft.rfft(terms, len(terms) + len(terms) % 2)[-2:]).max())


def _integral(p: Isotropic, depth: float, gap: float, limit: float) -> tuple[float, float, bool]:
    """Return the excess over the limit, its error, and whether that is as small as it can or need be."""
    step = _STEP / _BEND
    u = np.arange(-_RUSH - 4 - math.log1p(_steepness(p)) / 2, (math.sqrt(p.d) + 14) / _BEND, step)
    low, high = _extent(p, u, *_lengths(p, u), depth)
    u = u[(low <= u) & (u <= high)]

    def at(u: Array, depth: Array | float) -> Array:
        """Return the rule's terms, and the sizes of what was added up for them."""
        r, log_weights = _lengths(p, u)
        terms = given_query.forms(p, r, _node_depths(p, r, log_weights, depth)) * np.outer([*p.w, gap], [*p.w, gap])
        values = terms.sum((1, 2))
        pull = 2 * p.signal / p.d * abs(gap) * r * p.query_scale * sum(map(abs, p.w))  # on E δ, of order s
        return np.exp(log_weights) * [values, np.abs(terms).sum((1, 2)) + pull * p.s + p.d * np.abs(values)]

    # A shallower rule errs some twenty times more, so the difference bounds this rule's error.
    both = at(np.append(u, u[::3]), np.repeat([depth, depth - _CHECK_GAP], [len(u), len(u[::3])]))
    (values, sizes), (shallow, _) = np.split(both, [len(u)], axis=1)
    inner = 3 * step * float(np.abs(values[::3] - shallow).sum())
    rounding = 12 * EPS * step * float(sizes.sum())
    for halvings in range(_HALVINGS + 1):
        excess, outer = step * math.fsum(values), step * _ripple(values)
        wanted = max(_RTOL * min(abs(excess), abs(limit + excess)), rounding)
        hopeless = inner > 2 * wanted and depth < _DEPTHS[-1]
        if hopeless or outer <= max(wanted, inner) or halvings == _HALVINGS:
            break
        step /= 2
        u = low + step * np.arange(2 * len(u) - 1)
        values = np.insert(values, range(1, len(values)), at(u[1::2], depth)[0])
    return excess, outer + inner + rounding, not hopeless


def loss(p: Isotropic) -> tuple[float, float]:
    """Return the loss and a bound on its error."""
    gap, scale = math.fsum(_gains(p)), p.signal * p.query_scale**2
    limit = p.floor + scale * gap**2
    for depth in _DEPTHS:
        excess, error, is_settled = _integral(p, depth, gap, limit)
        if is_settled:
            break
    drift = 2 * EPS * sum(map(abs, _gains(p)[:-1]))  # the floats a and w are themselves rounded, which moves G
    error += scale * drift * (2 * abs(gap) + drift) + 2 * EPS * limit
    return max(limit + excess, p.floor), error + math.exp(-depth) * abs(excess)
