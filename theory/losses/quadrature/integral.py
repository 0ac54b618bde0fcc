"""This module computes the loss of isotropic softmax heads at finite D, by quadrature over the query's length r.

`given_query` has the loss at each r. It is smooth, so the trapezoid rule converges geometrically, once a change of
variable has moved r = 0 infinitely far away.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from theory.losses.quadrature import given_query
from theory.losses.quadrature.given_query import EPS, gap
from theory.models.isotropy import Isotropic
from theory.models.values import Array, Unsupported
from theory.plumbing.progress import progress

MAX_DIMENSION = 10**4
MAX_EXAMPLES = 10**12
MAX_PROBLEMS = 2048
MAX_WORK = 4e11  # floating-point operations in one pass: some tens of seconds

_RTOL = 4e-9
_DEPTHS = (23.0, 30.0, 38.0)  # the deeper rules run only where heads cancel
_NOISY = 1e-6
_CHECK_GAP = 3.0
_BEND = 0.6  # below this length the steps are even in log r, and above it in r
_RUSH = 2.0  # and from e^−this of it down, they grow
_STEP = 0.155  # in r. It is halved until the rule has converged
_HALVINGS = 5


def _log_density(d: int, r: Array) -> Array:
    """Return the log density of the chi distribution, arranged so that nothing large cancels."""
    half = d / 2
    if half < 20:
        stirling = math.lgamma(half) - (half - 0.5) * math.log(half) + half - math.log(2 * math.pi) / 2
    else:
        stirling = sum(b / half**n for b, n in ((1 / 12, 1), (-1 / 360, 3), (1 / 1260, 5), (-1 / 1680, 7)))
    x = r / math.sqrt(d)
    return half * (2 * np.log(x) - (x - 1) * (x + 1)) - np.log(x) - math.log(math.pi) / 2 - stirling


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


@lru_cache(maxsize=MAX_PROBLEMS)
def _work(p: Isotropic) -> float:
    """Estimate how many floating-point operations the loss takes."""
    if p.d > MAX_DIMENSION or p.D > MAX_EXAMPLES:
        raise Unsupported(
            f"exact_loss takes d up to {MAX_DIMENSION:,} and D up to {MAX_EXAMPLES:.0e}; use expand beyond that"
        )
    r, steepest = math.sqrt(p.d) + 1, max(map(abs, p.a))
    is_moderate = steepest * max(p.s, 1) * p.query_scale * r < 1e4
    operations = 100 * given_query.work(p, r, _DEPTHS[0]) if is_moderate else math.inf
    if operations > MAX_WORK:
        raise Unsupported(
            f"exact_loss would need too fine a grid for {len(p.a)} head(s) with |A| up to {steepest:g} at d={p.d}; "
            "use simulate"
        )
    return operations


def check_size(*problems: Isotropic) -> None:
    """Refuse at once what would take too long."""
    if len(problems) > MAX_PROBLEMS or sum(map(_work, problems)) > MAX_WORK:
        raise Unsupported(
            f"the tasks of this Mixture need {len(problems):,} different quadratures, and exact_loss takes up to "
            f"{MAX_PROBLEMS:,}, or fewer for steep or many heads; use expand or simulate"
        )


def _limit(p: Isotropic) -> float:
    return p.floor + p.signal * (p.query_scale * gap(p)) ** 2


@cache
def _legendre(nodes: int) -> tuple[Array, Array]:
    """Return the rule on [0, 1]."""
    x, weights = np.polynomial.legendre.leggauss(nodes)
    return (x + 1) / 2, weights / 2


def rough_form(p: Isotropic, depth: float, nodes: int) -> Array:
    """Return the loss less its floor, as a quadratic form in (w, G − 1).

    It has a fixed rule and no error, for searches.
    """
    r = max(math.sqrt(p.d) - 12, 1e-100) + np.arange(79) / 3
    low, high = _extent(p, r, r, _log_density(p.d, r), depth)
    x, weights = _legendre(nodes)
    r = low + (high - low) * x
    log_density = _log_density(p.d, r)
    weights = weights * np.exp(log_density) * (high - low)
    form = given_query.excess_form(p, r, _node_depths(p, r, log_density, depth), weights)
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


def _integral(p: Isotropic, depth: float, advance: Callable[[int], object]) -> tuple[float, float, bool]:
    """Return the excess over the limit, its error, and whether that is as small as it can or need be."""
    step, root = _STEP / _BEND, math.sqrt(p.d)
    first = (root - 12) / _BEND if root > 13 else -_RUSH - 4 - math.log1p(_steepness(p)) / 2
    u = first + step * np.arange(((root + 14) / _BEND - first) // step)
    low, high = _extent(p, u, *_lengths(p, u), depth)
    u = u[(low <= u) & (u <= high)]

    def at(u: Array, depth: Array | float) -> tuple[Array, Array]:
        r, log_weights = _lengths(p, u)
        values, sizes = given_query.excess(p, r, _node_depths(p, r, log_weights, depth), advance)
        return np.exp(log_weights) * values, np.exp(log_weights) * sizes

    # A shallower rule errs some twenty times more, so the difference bounds this rule's error.
    both = at(np.append(u, u[::3]), np.repeat([depth, depth - _CHECK_GAP], [len(u), len(u[::3])]))
    (values, shallow), (sizes, _) = (np.split(x, [len(u)]) for x in both)
    inner = 3 * step * float(np.abs(values[::3] - shallow).sum())
    rounding = 12 * EPS * step * float(sizes.sum())
    for halvings in range(_HALVINGS + 1):
        excess, outer = step * math.fsum(values), step * _ripple(values)
        wanted = max(_RTOL * min(abs(excess), abs(_limit(p) + excess)), rounding)
        hopeless = inner > 2 * wanted and depth < _DEPTHS[-1]
        if hopeless or outer <= max(wanted, inner) or halvings == _HALVINGS:
            break
        step /= 2
        u = low + step * np.arange(2 * len(u) - 1)
        values = np.insert(values, range(1, len(values)), at(u[1::2], depth)[0])
    return excess, outer + inner + rounding, not hopeless


def loss(p: Isotropic) -> tuple[float, float]:
    """Return the loss and a bound on its error."""
    check_size(p)
    limit = _limit(p)
    magnified = sum(map(abs, p.w)) ** 2 if min(p.w) < 0 < max(p.w) else 0.0  # a rule's error, by the cancelling
    with progress(None, "lengths of the query", "exact_loss") as bar:
        for depth in [x for x in _DEPTHS[:-1] if magnified * math.exp(-x) < _NOISY] + [_DEPTHS[-1]]:
            excess, error, is_settled = _integral(p, depth, bar.update)
            if is_settled:
                break
    # The floats a and w are themselves rounded, which moves G.
    drift = 2 * EPS * sum(abs(w * (p.m + p.s**2 * a)) for a, w in zip(p.a, p.w, strict=True))
    error += p.signal * p.query_scale**2 * drift * (2 * abs(gap(p)) + drift) + 2 * EPS * limit
    return max(limit + excess, p.floor), error + math.exp(-depth) * abs(excess)
