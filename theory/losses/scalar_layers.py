"""This module derives the fast rule for many scalar layers, or steps of descent, on isotropic examples.

Their fit is θ̂ = p(S)·h, and r(s) = 1 − s·p(s) is the share of θ that they leave. The loss then needs only the moments
E tr Sᵏ, which have a recursion. The averaging rule takes seconds from the degree 5 on, and this one reaches 512.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy.polys.polyutils import expr_from_dict

from theory.algebra.tidy import compact
from theory.losses.estimators import geometry
from theory.losses.series import Order, Series
from theory.losses.wishart import trace_moments
from theory.models import SparseTask, Task, Unsupported, values
from theory.models.moments import with_gaussian_prior
from theory.models.rules import NotForThisRule

MAX_DEGREE = 512
MAX_SYMBOLIC_DEGREE = 32  # with a symbolic d or D
MAX_TERMS = MAX_DEGREE + 1  # of r, counting each product of symbols

Polynomial: TypeAlias = Any  # one of FLINT's


def degree(layers: Sequence[tuple[sp.Expr, sp.Expr]]) -> int:
    """Return the degree of r. Each B ≠ 0 triples what the later layers add."""
    total, own = 0, 1
    for _, B in layers:
        total, own = total + own, own * (1 if B == 0 else 3)
    return total


def _short(polynomial: Polynomial) -> Polynomial:
    if len(polynomial) > MAX_TERMS:
        raise Unsupported(
            f"the fit of this stack has more than {MAX_TERMS} terms in its symbols; "
            "give some of them numbers with .subs, or use simulate"
        )
    return polynomial


class _Fit:
    """This holds polynomials in s, in 1/D, and in each of d and the parameters that is not a fraction."""

    def __init__(self, model: Any, task: Task, limit: int) -> None:
        layers, what = model._layers(), "a deep stack or descent"
        has_matrices = values.is_abstract(task.covariance) or any(x.is_Matrix for layer in layers for x in layer)
        if has_matrices or not 1 < degree(layers) <= limit:
            raise NotForThisRule("the fast rule is for several scalar layers")
        geometry.require_independent_gaussians(what, task)
        variance, _, self.rank, self.seen, self.unseen, self.noise, _ = geometry.isotropic_sphere(what, task)
        layers = [(A * variance, B) for A, B in layers]  # for features of covariance I
        unknowns = {x.as_coeff_Mul()[1]: None for x in sp.flatten([self.rank, layers]) if not x.is_Rational}
        self.meanings = [sp.S.One, 1 / task.D, *unknowns]
        s, self.small, *generators = fmpq_mpoly_ctx.get(("x", len(self.meanings))).gens()
        self.generators = dict(zip(unknowns, generators, strict=True)) | {sp.S.One: s**0}
        self.d = self.read(self.rank)
        r, spectrum = s**0, s  # an eigenvalue s of S has become `spectrum`
        for A, B in layers:
            step = self.read(A) * spectrum
            r, spectrum = _short(r * (1 - step)), _short(spectrum * (1 - self.read(B) * step) ** 2)
        # The excess risk is seen·E tr bias(S)/d + noise·E tr spread(S)/D.
        self.bias, self.spread = r**2, (1 - r) ** 2 / s if self.noise != 0 else 0 * s

    def read(self, value: sp.Expr) -> Polynomial:
        number, rest = value.as_coeff_Mul()
        return fmpq(number.p, number.q) * self.generators[rest]

    def written(self, polynomial: Polynomial) -> sp.Expr:
        return expr_from_dict({tuple(map(int, k)): sp.QQ.to_sympy(x) for k, x in polynomial.terms()}, *self.meanings)

    def factored(self, polynomial: Polynomial) -> sp.Expr:
        """The factors show where a loss is least. Parameters such as 1/(1 − g)² can cancel only outside the ring."""
        content, factors = polynomial.factor()
        parts = ((self.written(x), int(k)) for x, k in factors)
        return sp.Mul(sp.QQ.to_sympy(content), *((x if x.is_polynomial() else compact(x)) ** k for x, k in parts))


def _by_power(polynomial: Polynomial, place: int) -> dict[int, Polynomial]:
    """Return the coefficients of the powers of s, for the place 0, or of 1/D, for the place 1."""
    terms: dict[int, dict[tuple[int, ...], fmpq]] = {}
    for powers, x in polynomial.terms():
        terms.setdefault(powers[place], {})[*powers[:place], 0, *powers[place + 1 :]] = x
    return {k: polynomial.context().from_dict(x) for k, x in terms.items()}


def excess_risk(model: Any, given_task: Task | SparseTask) -> sp.Expr:
    task = with_gaussian_prior(given_task)
    fit = _Fit(model, task, MAX_DEGREE if task.d.is_number and task.D.is_number else MAX_SYMBOLIC_DEGREE)
    small = fit.read(1 / task.D) if task.D.is_number else fit.small
    moments = [fit.written(x / fit.d) for x in trace_moments(fit.d, small, fit.bias.degrees()[0])]
    bias, spread = (
        sp.Add(*(fit.written(x) * moments[k] for k, x in _by_power(y, 0).items())) for y in (fit.bias, fit.spread)
    )
    return fit.unseen + fit.seen * bias + fit.rank * fit.noise / task.D * spread


def series(model: Any, task: Task | SparseTask, order: int) -> Series:
    fit = _Fit(model, with_gaussian_prior(task), MAX_DEGREE)
    d, smaller = fit.d, fit.small ** (order + 1)
    moments = trace_moments(d, fit.small, fit.bias.degrees()[0], lambda x: x % smaller)
    coefficients = [fit.unseen, *[sp.S.Zero] * order]
    for scale, polynomial in ((fit.seen, fit.bias), (fit.noise, fit.spread * fit.small * d)):
        mean = sum(x * moments[k] for k, x in _by_power(polynomial, 0).items()) / d % smaller
        for k, x in _by_power(mean, 1).items():
            coefficients[k] += scale * fit.factored(x)
    return [Order.of(x) for x in coefficients]
