"""Closed forms that may minimise a formula."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import sympy as sp

from theory.algebra.rounded import DIGITS
from theory.algebra.tidy import compact, log_derivative
from theory.models import Attention, Head, Predictor

Model = TypeVar("Model", bound=Predictor)
Point = dict[sp.Symbol, sp.Expr]
_LONGEST = 64  # terms of a formula that is worth factoring


def with_fractions(model: Model, digits: int) -> Model:
    """Numbers such as exp(0.123456789) as fractions. SymPy would factor them as huge powers of exp(10⁻⁹)."""
    if not isinstance(model, Attention):
        return model

    def plain(entry: sp.Expr) -> sp.Expr:
        powers = [x for x in entry.atoms(sp.exp, sp.Pow) if x.is_number and x.exp.is_Rational and x.exp.q > 100]
        return entry.xreplace({x: sp.Rational(x.evalf(digits)) for x in powers})

    heads = [Head(**{name: x if x is None else plain(x) for name, x in head._fields().items()}) for head in model.heads]
    return replace(model, heads=heads)


def _quadratic_in(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    return bool(expression.is_polynomial(*variables)) and sp.Poly(expression, *variables).total_degree() == 2


def _is_flat_but_for_rounding(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    """Whether a parabola with decimals is constant along a line, at general values of its other symbols."""
    if not expression.has(sp.Float):
        return False
    general = {x: sp.Rational(sp.prime(k + 30), 37) for k, x in enumerate(sorted(expression.free_symbols, key=str))}
    curvature = sp.hessian(expression, variables).xreplace(general).evalf(DIGITS).applyfunc(sp.Rational)
    return bool(abs(curvature.det()) * 10 ** (DIGITS - 10) <= abs(sp.prod(curvature.diagonal())))


def quadratic_minimum(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[Point]:
    """Solve for as many variables as keep a nonnegative formula quadratic, and so convex."""
    chosen: list[sp.Symbol] = []
    for x in variables:
        if _quadratic_in(expression, [*chosen, x]) and not _is_flat_but_for_rounding(expression, [*chosen, x]):
            chosen.append(x)
    solutions = sp.linsolve([sp.expand(expression.diff(x)) for x in chosen], chosen) if chosen else []
    return [{x: compact(value) for x, value in zip(chosen, row, strict=True) if value != x} for row in solutions]


def _roots(factor: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Of a polynomial that is at most quadratic in x or in x²."""
    if not factor.is_polynomial(x):
        return []
    (power,), polynomial = sp.Poly(factor, x).deflate()
    if power not in (1, 2) or polynomial.degree() not in (1, 2):
        return []
    *higher, last = (sp.cancel(k / polynomial.LC()) for k in polynomial.all_coeffs())
    if len(higher) == 1:
        roots = [-last]
    else:
        roots = [(-higher[1] + sign * sp.sqrt(compact(higher[1] ** 2 - 4 * last))) / 2 for sign in (1, -1)]
    return roots if power == 1 else [sign * sp.sqrt(root) for root in roots for sign in (1, -1)]


def _zeros(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    factors = sp.Mul.make_args(sp.factor(sp.fraction(sp.together(expression))[0]))
    return [root for factor in factors if factor.has(x) for root in _roots(factor.as_base_exp()[0], x)]


def zero_set(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[Point]:
    """The branches on which a formula vanishes, solved for one variable."""
    if not expression.is_Mul and not expression.is_Pow:
        return []
    return next(([{x: root} for root in roots] for x in variables if (roots := _zeros(expression, x))), [])


def stationary_points(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Where the derivative's rational part vanishes: a single power times a rational function has one."""
    if len(sp.Add.make_args(expression)) > _LONGEST:
        return []
    slope = expression.diff(x) if expression.is_Add else log_derivative(expression, x)
    return _zeros(slope, x) if slope.is_rational_function(x) else []
