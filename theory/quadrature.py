"""The loss of isotropic softmax heads at finite D, by quadrature.

Given the query's length r, an example matters only through its normal component z along the query.
Writing each softmax denominator as 1/Z = ∫exp(−tZ)dt makes the examples independent, which leaves
trapezoid rules in log t and z inside an adaptive rule in r. Each value is centred on what its head
tends to, so that every term is itself of order 1/D and rounding does not grow with D.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import integrate, special

from theory.models.isotropy import Isotropic
from theory.models.values import Array, Unsupported

MAX_DIMENSION = 10**4
MAX_EXAMPLES = 10**12
MAX_WORK = 4e11  # floating-point operations in one pass: some tens of seconds

_EPS = float(np.finfo(float).eps)
_RTOL = 4e-9
# A rule of depth L has relative errors near exp(−L). Deeper ones run only where heads cancel.
_DEPTHS = (23.0, 30.0, 38.0)
_NOISY = 1e-6
_CHECK_GAP = 3.0
_EXP_COST = 400  # of one grid cell's exponentials, in matrix-product operations


@dataclass(frozen=True)
class _Head:
    """One head at one r. Its weights are exp(β·z), and exp(own) for the query."""

    beta: float
    own: float
    centre: float  # of z under those weights, as far as D examples reach
    target: float  # the value there
    log_t: Array
    step: Array  # the weights of the rule in log t
    reach: tuple[float, float]  # the z that matter


def _log_t_step(depth: float) -> float:
    return math.pi**2 / (depth + 6)


@lru_cache(maxsize=256)
def _certain(D: int, depth: int) -> list[tuple[float, float]]:
    """Pairs (log k, z): but for a chance of exp(−depth), k of D normals exceed z."""
    pairs = [(0.0, float(special.ndtri_exp(-depth / D)))]
    if 8 * depth < D:
        shares = np.geomspace(4 * depth / D, 0.5, 6)
        pairs += [(math.log(share * D / 4), -float(special.ndtri(share))) for share in shares]
    return pairs


def _head(p: Isotropic, a: float, r: float, depth: float) -> _Head:
    beta, log_D = a * p.s * r, math.log(p.D)
    size = abs(beta)
    own = a * (1 - p.m) * r * r if p.attend_to_self else -math.inf
    centre = math.copysign(min(size, math.sqrt(2 * log_D + 1)), beta)
    # No example lies beyond `top`. Where the weights are mild, large ones do
    # not matter; where they dominate, the loss is of order 1 and not 1/D.
    top = min(math.sqrt(2 * (depth + log_D + max(0.0, log_D - size**2 / 2))), 2 * size + math.sqrt(2 * depth))
    least = max(log_count + size * z for log_count, z in _certain(p.D, math.ceil(depth)))
    last = math.log(depth + 6) - max(least, own)
    knee = -max(size * top, own, log_D + min(size**2 / 2, size * top)) - 1
    # Even steps from the knee on; before it the integrand is exp(log t) and the steps grow quickly.
    h = _log_t_step(depth)
    x = np.arange(-math.log(depth), last - knee + 2 * h, h)
    bottom = -math.sqrt(2 * depth + 4)
    if size > 0:  # below this an example's weight is nothing beside the sum
        bottom = min(max(bottom, -(last + depth + log_D) / size), top - 1)
    reach = (bottom, top) if beta >= 0 else (-top, -bottom)
    target = p.m * r + p.s * centre
    return _Head(beta, own, centre, target, knee + x - np.exp(-x), h * (1 + np.exp(-x)), reach)


def _normal_rule(heads: tuple[_Head, ...], depth: float) -> tuple[Array, Array]:
    steepest = max(abs(head.beta) for head in heads)
    h = 1 / math.hypot(steepest / _log_t_step(depth), math.sqrt(2 * depth + 12) / (2 * math.pi))
    z = np.arange(min(head.reach[0] for head in heads), max(head.reach[1] for head in heads) + h, h)
    z = z[0] + h * np.arange(z.size)  # arange's own step is off by rounding
    return z, np.exp(-z * z / 2) * (h / math.sqrt(2 * math.pi))


def _scaled_weights(head: _Head, z: Array) -> tuple[Array, Array]:
    """t·e(z) and t·q on the grid, capped where exp(−t·e) is zero anyway."""
    return (
        np.exp(np.minimum(np.maximum(head.log_t[:, None] + head.beta * z, -200), 5)),
        np.exp(np.minimum(np.maximum(head.log_t + head.own, -200), 5)),
    )


def _powers(p: Isotropic, missing: Array) -> tuple[Array, Array]:
    """φ^max(D − 2, 0) and φ, from 1 − φ."""
    missing = np.minimum(missing, 1 - _EPS / 2)
    return np.exp(max(p.D - 2, 0) * np.log1p(-missing)), 1 - missing


def _scatter(p: Isotropic) -> float:
    """What multiplies E Σk²: the signal across the query, and the label noise."""
    return p.s**2 * p.signal * (p.d - 1) / p.d + p.noise


def _one_head(p: Isotropic, head: _Head, depth: float) -> tuple[float, float]:
    """E δ, and the head's own share of the loss. δ is its output less its target."""
    z, density = _normal_rule((head,), depth)
    value = p.s * (z - head.centre)
    e, q = _scaled_weights(head, z)
    kept = e * np.exp(-e)
    power, phi = _powers(p, -np.expm1(-e) @ density)
    first = kept @ (density * value)
    second = (kept * e) @ (density * (p.signal / p.d * value**2 + _scatter(p)))
    rest = power * phi if p.D > 1 else 1.0  # φ^(D − 1)
    own = q * head.target
    weights = head.step * np.exp(-q)
    mean = rest * (p.D * first - own * phi)
    square = p.D * (p.D - 1.0) * first**2 * power + rest * own * (own * phi - 2 * p.D * first)
    return float(weights @ mean), float(weights @ (p.D * second * rest + p.signal / p.d * square))


def _two_heads(p: Isotropic, h: _Head, k: _Head, depth: float) -> float:
    """The cross term of two heads: the same integrand, over two variables t."""
    z, density = _normal_rule((h, k), depth)
    value_h, value_k = p.s * (z - h.centre), p.s * (z - k.centre)
    (e_h, q_h), (e_k, q_k) = _scaled_weights(h, z), _scaled_weights(k, z)
    left, right = np.exp(-e_h) * density, np.exp(-e_k).T
    kept_h, kept_k = left * e_h, right * e_k.T
    power, phi = _powers(p, (-np.expm1(-e_h) @ density)[:, None] - left @ np.expm1(-e_k).T)
    first_h, first_k = (kept_h * value_h) @ right, (left * value_k) @ kept_k
    second = (kept_h * (p.signal / p.d * value_h * value_k + _scatter(p))) @ kept_k
    rest = power * phi if p.D > 1 else 1.0
    own_h, own_k = (q_h * h.target)[:, None], q_k * k.target
    product = p.D * (p.D - 1.0) * first_h * first_k * power
    product += rest * (own_h * (own_k * phi - p.D * first_k) - p.D * own_k * first_h)
    integrand = p.D * second * rest + p.signal / p.d * product
    return float((h.step * np.exp(-q_h)) @ integrand @ (k.step * np.exp(-q_k)))


def _gap(p: Isotropic) -> float:
    """G − 1: by how much the heads miss θᵀx_q in the limit."""
    return math.fsum([*(w * (p.m + p.s**2 * a) for a, w in zip(p.a, p.w, strict=True)), -1.0])


def _excess(p: Isotropic, r: float, depth: float) -> tuple[float, float]:
    """The loss given the standardised query's length r, less its limit, and the size of the terms that were summed."""
    r *= p.query_scale
    pairs = [(w, _head(p, a, r, depth)) for a, w in zip(p.a, p.w, strict=True)]
    far = _gap(p) * r
    shift = sum(w * p.s * (head.centre - head.beta) for w, head in pairs)
    scale = p.signal / p.d
    terms = [scale * shift**2, scale * 2 * shift * far]
    rounding = 0.0
    for w, head in pairs:
        mean, square = _one_head(p, head, depth)
        terms += [2 * scale * (far + shift) * w * mean, w * w * square]
        rounding += abs(2 * scale * (far + shift) * w) * p.s  # E δ is a sum of terms of order s
    terms += [2 * w * x * _two_heads(p, h, k, depth) for (w, h), (x, k) in combinations(pairs, 2)]
    return math.fsum(terms), sum(map(abs, terms)) + rounding


def _log_density(d: int, r: float) -> float:
    """Of the chi distribution, arranged so that nothing large cancels."""
    half = d / 2
    if half < 20:
        stirling = math.lgamma(half) - (half - 0.5) * math.log(half) + half - math.log(2 * math.pi) / 2
    else:
        stirling = sum(b / half**n for b, n in ((1 / 12, 1), (-1 / 360, 3), (1 / 1260, 5), (-1 / 1680, 7)))
    x = r / math.sqrt(d)
    return half * (2 * math.log(x) - (x - 1) * (x + 1)) - math.log(x) - math.log(math.pi) / 2 - stirling


def _growth(p: Isotropic, r: float) -> float:
    """The logarithm of a bound on how far the loss at r exceeds a typical one."""
    length = p.query_scale * r
    steepest = max(max((a * p.s * length) ** 2, 2 * a * (1 - p.m) * length**2) for a in p.a)
    return min(math.log(p.D), steepest) + 2 * math.log(2 + r * r / p.d)


def _span(p: Isotropic, depth: float) -> tuple[float, float]:
    """The lengths of the query that matter."""
    r = np.linspace(max(math.sqrt(p.d) - 12, 0), math.sqrt(p.d) + 14, 79).tolist()
    matter = [i for i in range(1, len(r)) if _log_density(p.d, r[i]) + _growth(p, r[i]) > -depth - 2]
    return r[matter[0] - 1], r[min(matter[-1] + 1, len(r) - 1)]


def _node_depth(p: Isotropic, r: float, depth: float) -> float:
    """A length of small weight needs few digits."""
    return max(depth + min(0.0, _log_density(p.d, r) + _growth(p, r)), 9.0)


def check_size(p: Isotropic) -> None:
    """Refuse at once what would take too long."""
    if p.d > MAX_DIMENSION or p.D > MAX_EXAMPLES:
        raise Unsupported(
            f"exact_loss takes d up to {MAX_DIMENSION:,} and D up to {MAX_EXAMPLES:.0e}; use expand beyond that"
        )
    work, r = math.inf, p.query_scale * (math.sqrt(p.d) + 1)
    if max(map(abs, p.a)) * max(p.s, 1) * r < 1e4:
        heads = [_head(p, a, r, _DEPTHS[0]) for a in p.a]
        rows = np.array([head.log_t.size for head in heads], dtype=float)
        columns = _normal_rule(tuple(heads), _DEPTHS[0])[0].size
        products = 4 * (rows.sum() ** 2 - rows @ rows)
        work = 100 * columns * (products + _EXP_COST * len(rows) * rows.sum())
    if work > MAX_WORK:
        raise Unsupported(
            f"exact_loss would need too fine a grid for {len(p.a)} head(s) with |A| up to "
            f"{max(map(abs, p.a)):g} at d={p.d}; use simulate"
        )


def _limit(p: Isotropic) -> float:
    return p.floor + p.signal * (p.query_scale * _gap(p)) ** 2


def rough_loss(p: Isotropic, depth: float = 14.0, nodes: int = 24) -> float:
    """The loss by a fixed rule, for searches: quick, but without an error estimate."""
    low, high = _span(p, depth)
    x, weights = special.roots_legendre(nodes)
    radii = low + (high - low) * (x + 1) / 2
    terms = [math.exp(_log_density(p.d, r)) * _excess(p, r, _node_depth(p, r, depth))[0] for r in radii]
    return _limit(p) + float(weights @ terms) * (high - low) / 2


def _integral(p: Isotropic, depth: float, scale: float) -> tuple[float, float, float]:
    """The excess over the limit, its discretisation error and its rounding error."""
    nodes: list[tuple[float, float, float]] = []

    def integrand(r: float) -> float:
        value, size = _excess(p, r, _node_depth(p, r, depth))
        density = math.exp(_log_density(p.d, r))
        nodes.append((r, density * value, density * size))
        return density * value

    low, high = _span(p, depth)
    cuts = np.linspace(low, high, 4)[1:-1]
    excess, outer, *_ = integrate.quad(
        integrand, low, high, points=cuts, epsabs=scale, epsrel=0, limit=40, full_output=True
    )
    nodes.sort()
    r, _, size = np.array(nodes).T
    rounding = 12 * _EPS * float(np.gradient(r) @ size)
    # A shallower rule errs some twenty times more, so the difference bounds this rule's error.
    r, value, _ = np.array(nodes[::3]).T
    shallow = [math.exp(_log_density(p.d, x)) * _excess(p, x, _node_depth(p, x, depth) - _CHECK_GAP)[0] for x in r]
    inner = float(np.gradient(r) @ np.abs(value - shallow))
    return excess, outer + inner, rounding


def loss(p: Isotropic) -> tuple[float, float]:
    """The loss and a bound on its error."""
    check_size(p)
    limit = _limit(p)
    excess, rounding = rough_loss(p, 10.0, 10) - limit, 12 * _EPS * _excess(p, math.sqrt(p.d), 10.0)[1]
    # A rule whose own error the cancelling would magnify leaves the adaptive rule chasing noise.
    magnified = sum(map(abs, p.w)) ** 2 if min(p.w) < 0 < max(p.w) else 0.0
    for depth in [x for x in _DEPTHS[:-1] if magnified * math.exp(-x) < _NOISY] + [_DEPTHS[-1]]:
        wanted = max(_RTOL * min(abs(excess), abs(limit + excess)), rounding, 1e-300)
        excess, error, rounding = _integral(p, depth, wanted / 2)
        if error <= max(2 * _RTOL * min(abs(excess), abs(limit + excess)), 2 * rounding):
            break
    # The floats a and w are themselves rounded, which moves G.
    drift = 2 * _EPS * sum(abs(w * (p.m + p.s**2 * a)) for a, w in zip(p.a, p.w, strict=True))
    error += rounding + p.signal * p.query_scale**2 * drift * (2 * abs(_gap(p)) + drift) + 2 * _EPS * limit
    return max(limit + excess, p.floor), error + math.exp(-depth) * abs(excess)
