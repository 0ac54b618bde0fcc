"""This module derives the fast rule for many scalar layers, or steps of descent, on isotropic examples.

Their fit is θ̂ = p(S)·h, and r(s) = 1 − s·p(s) is the share of θ that they leave. The loss then needs only the moments
E tr Sᵏ, which have a recursion. The averaging rule takes seconds from the degree 5 on, and this one reaches 512.
"""

import math
from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.polys.rings import PolyElement

from theory.algebra.tidy import compact
from theory.losses.estimators import geometry
from theory.losses.estimators.wishart import trace_moments
from theory.losses.series import Series
from theory.models import SparseTask, Task, Unsupported, values
from theory.models.moments import with_gaussian_prior
from theory.models.rules import NotForThisRule

MAX_DEGREE = 512
MAX_SYMBOLIC_DEGREE = 32  # with a symbolic d or D
MAX_TERMS = MAX_DEGREE + 1  # of r, counting each product of symbols

Step = tuple[sp.Expr, sp.Expr]  # a layer's A and B


def degree(steps: Sequence[Step]) -> int:
    """Return the degree of r. Each B ≠ 0 triples what the later layers add."""
    total, own = 0, 1
    for _, B in steps:
        total, own = total + own, own * (1 if B == 0 else 3)
    return total


def _short(polynomial: PolyElement) -> PolyElement:
    if len(polynomial) > MAX_TERMS:
        raise Unsupported(
            f"the fit of this stack has more than {MAX_TERMS} terms in its symbols; "
            "give some of them numbers with .subs, or use simulate"
        )
    return polynomial


class Residual:
    """This is the residual r, in a ring that has a generator for s and for each parameter that is not a fraction."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._values = list({x.as_coeff_Mul()[1]: None for step in steps for x in step if not x.is_Rational})
        ring, s, *generators = sp.ring([sp.Dummy() for _ in range(len(self._values) + 1)], sp.QQ)
        generator = dict(zip(self._values, generators, strict=True)) | {sp.S.One: ring.one}
        self.factors: list[PolyElement] = []
        self.whole, spectrum = ring.one, s  # an eigenvalue s of S has become `spectrum`
        for k, step in enumerate(steps, 1):
            A, B = (generator[rest] * sp.QQ(number.p, number.q) for number, rest in (x.as_coeff_Mul() for x in step))
            self.factors.append(1 - A * spectrum)
            self.whole = _short(self.whole * self.factors[-1])
            if k < len(steps):
                spectrum = _short(spectrum * _short((1 - B * A * spectrum) ** 2))

    def coefficients(self, polynomial: PolyElement) -> dict[int, sp.Expr]:
        """Return the coefficients of a polynomial's powers of s."""
        terms: dict[int, dict[tuple[int, ...], object]] = {}
        for (power, *rest), x in polynomial.items():
            terms.setdefault(power, {})[0, *rest] = x
        return {power: self.at_one(polynomial.ring(x)) for power, x in terms.items()}

    def at_one(self, polynomial: PolyElement) -> sp.Expr:
        return polynomial.as_expr(sp.S.One, *self._values)


def _square(polynomial: PolyElement) -> PolyElement:
    """Square a polynomial in integers, as fractions would be reduced at every term."""
    ring = polynomial.ring
    denominator, whole = polynomial.clear_denoms()
    return whole.set_ring(ring.clone(domain=sp.ZZ)).square().set_ring(ring) * sp.QQ(1, denominator**2)


def _over(total: sp.Expr, d: sp.Expr) -> sp.Expr:
    return sp.Add(*(term / d for term in sp.Add.make_args(total)))


def _exact_risk(steps: Sequence[Step], d: sp.Expr, D: sp.Expr, signal: sp.Expr, noise: sp.Expr) -> sp.Expr:
    """Return [signal·E tr r(S)² + noise·E tr((1 − r(S))²/S)/D]/d, for features of covariance I."""
    r = Residual(steps)
    square = _square(r.whole)
    bias, spread = r.coefficients(square), r.coefficients(square - 2 * r.whole + 1) if noise != 0 else {}
    moments = [_over(x, d) / D**k for k, x in enumerate(trace_moments(D, d, max(bias)))]
    return sp.Add(
        signal * sp.Add(*(x * moments[k] for k, x in bias.items())),
        noise / D * sp.Add(*(x * moments[k - 1] for k, x in spread.items())),
    )


def _central_moments(d: sp.Expr, order: int) -> list[list[sp.Expr]]:
    """Return E tr (S − I)^j/d for j ≤ 2·order, each by its powers of 1/D. Later ones are smaller than 1/D^order."""
    ring, _, inverse = sp.ring([sp.Dummy(), sp.Dummy()], sp.QQ)
    raw = []
    for k, moment in enumerate(trace_moments(ring.symbols[1], ring.symbols[0], 2 * order)):
        raw.append(ring({(i - 1, k - j): x for (i, j), x in ring(moment).items()}))
    central = [ring.add(*((-1) ** (j - k) * math.comb(j, k) * raw[k] for k in range(j + 1))) for j in range(len(raw))]
    return [[sp.factor(x.coeff_wrt(inverse, k).as_expr(d, 1)) for k in range(order + 1)] for x in central]


def _times(left: Sequence[sp.Expr], right: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Return the product of two Taylor series."""
    return [sp.Add(*(left[i] * right[j - i] for i in range(j + 1))) for j in range(len(left))]


def _coefficients(steps: Sequence[Step], d: sp.Expr, signal: sp.Expr, noise: sp.Expr, order: int) -> list[sp.Expr]:
    """Return the coefficients of 1/D^k in `_exact_risk`, for k ≤ order, from the Taylor series of r at 1."""
    r = Residual(steps)

    def at_one(polynomial: PolyElement) -> sp.Expr:
        """Evaluate at s = 1, and cancel parameters such as 1/(1 − g)², which the ring does not see."""
        value = r.at_one(polynomial)
        return value if value.is_polynomial() else compact(value)

    taylor, derivative = [sp.Mul(*map(at_one, r.factors))], r.whole  # the product shows where the limit is least
    for j in range(1, 2 * order + 1):
        derivative = derivative.diff(derivative.ring.gens[0]) * sp.QQ(1, j)
        taylor.append(at_one(derivative))
    fitted = [1 - taylor[0], *(-x for x in taylor[1:])]
    bias, spread = _times(taylor, taylor), _times(_times(fitted, fitted), [(-1) ** j for j in range(len(taylor))])
    moments = _central_moments(d, order)

    def mean(series: list[sp.Expr], k: int) -> sp.Expr:
        return sp.Add(*(x * moment[k] for x, moment in zip(series, moments, strict=True)))

    return [signal * mean(bias, k) + (noise * mean(spread, k - 1) if k else 0) for k in range(order + 1)]


def _whitened(model: Any, task: Task, *sizes: sp.Expr) -> tuple[list[Step], sp.Expr, geometry.Shares, sp.Expr]:
    """Return the layers for features of covariance I, their rank, the signal's shares, and the noise."""
    layers, what = model._layers(), "a deep stack or descent"
    if degree(layers) < 2 or any(x.is_Matrix for layer in layers for x in layer) or values.is_abstract(task.covariance):
        raise NotForThisRule("the fast rule is for several scalar layers")
    geometry.require_independent_gaussians(what, task)
    sphere, shares = geometry.isotropic_shares(what, task)
    if degree(layers) > (MAX_DEGREE if all(x.is_number for x in sizes) else MAX_SYMBOLIC_DEGREE):
        raise NotForThisRule("the fit has too high a degree")
    steps = [(A * sphere.variance, B) for A, B in layers]
    return steps, sphere.rank, shares, sphere.rank * shares.gain * task.noise_std**2


def excess_risk(model: Any, given_task: Task | SparseTask) -> sp.Expr:
    task = with_gaussian_prior(given_task)
    steps, rank, shares, noise = _whitened(model, task, task.d, task.D)
    return shares.unseen + _exact_risk(steps, rank, task.D, shares.seen, noise)


def series(model: Any, task: Task | SparseTask, order: int) -> Series:
    steps, rank, shares, noise = _whitened(model, with_gaussian_prior(task))
    bias, *higher = _coefficients(steps, rank, shares.seen, noise, order)
    return Series.of_polynomial([shares.unseen + bias, *higher])
