"""This module gives closed forms that may minimise a formula in scalars."""

from collections.abc import Sequence
from itertools import islice, permutations

import sympy as sp
from sympy.polys.rings import PolyElement

from theory.algebra import fractions
from theory.algebra.tidy import compact, log_derivative
from theory.models import AnyTask
from theory.optima import ranges
from theory.optima.objective import Point
from theory.optima.search import MOST_EQUIVALENTS

_LONGEST = 64  # terms of a formula that is worth factoring
_DIGITS = 60  # of a closed form that comes from rounded numbers
_FLAT = 1e-40  # curvatures whose determinant is below this share of their product differ from singular by rounding


def _is_parabola(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    """Tell whether a formula is jointly quadratic, and no rounded number hides that it is constant along a line."""
    if not expression.is_polynomial(*variables) or sp.Poly(expression, *variables).total_degree() != 2:
        return False
    if not expression.has(sp.Float):
        return True
    general = {x: sp.Rational(sp.prime(k + 30), 37) for k, x in enumerate(sorted(expression.free_symbols, key=str))}
    curvature = sp.hessian(expression, variables).xreplace(general).evalf(2 * _DIGITS).applyfunc(sp.Rational)
    return bool(abs(curvature.det()) > _FLAT * abs(sp.prod(curvature.diagonal())))


def quadratic_minimum(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[Point]:
    """Solve for as many variables as keep a nonnegative formula quadratic, and so convex."""
    chosen = list(variables) if _is_parabola(expression, variables) else []
    for x in variables:
        if x not in chosen and _is_parabola(expression, [*chosen, x]):
            chosen.append(x)
    exact = expression.xreplace({x: sp.Rational(x) for x in expression.atoms(sp.Float)})  # decimals would not cancel
    solutions = sp.linsolve([sp.expand(exact.diff(x)) for x in chosen], chosen) if chosen else []
    shown = compact if exact == expression else lambda x: sp.factor(x.evalf(_DIGITS))
    return [{x: shown(value) for x, value in zip(chosen, row, strict=True) if value != x} for row in solutions]


def _roots(factor: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return the roots of a polynomial that is at most quadratic in x or in x², and holds no rounded number."""
    (power,), polynomial = sp.Poly(factor, x).deflate()
    roots = list(sp.roots(polynomial)) if max(power, polynomial.degree()) <= 2 and not factor.has(sp.Float) else []
    return roots if power == 1 else [sign * sp.sqrt(root) for root in roots for sign in (1, -1)]


def _zeros(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    factors = (y.as_base_exp()[0] for y in sp.Mul.make_args(sp.factor(sp.numer(sp.together(expression)))))
    return [root for y in factors if y.is_polynomial(x) for root in _roots(y, x)]


def zero_set(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[Point]:
    """Return the branches on which a formula vanishes, solved for one variable."""
    if not expression.is_Mul and not expression.is_Pow:
        return []
    return next(([{x: root} for root in roots] for x in variables if (roots := _zeros(expression, x))), [])


def radicands(expression: sp.Basic) -> set[sp.Expr]:
    """Find the formulas with symbols that stand under a root."""
    return {x.base for x in expression.atoms(sp.Pow) if x.base.free_symbols and not x.exp.is_integer}


def stationary_points(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return where the derivative's algebraic part vanishes: a single power times a rational function has one."""
    if len(sp.Add.make_args(expression)) > _LONGEST:
        return []
    slope = expression.diff(x) if expression.is_Add else log_derivative(expression, x)
    return _zeros(slope, x) if slope.is_algebraic_expr(x) and sum(y.has(x) for y in radicands(slope)) < 2 else []


def symmetric_minimum(polynomial: PolyElement, digits: int, task: AnyTask) -> tuple[list[Point], sp.Expr | None]:
    """Minimise a formula that is a parabola in the coefficients of Π(t − x), as for descent.

    The variables are the roots of the best such polynomial, if those are real. More than two are rounded. For two the
    least value is given as well, as their radicals would be slow to cancel.
    """
    variables, size = polynomial.ring.symbols, polynomial.ring.ngens
    if size < 2 or max(polynomial.degrees()) > 2 or len(polynomial) < 3 ** (size - 1):
        return [], None
    parabola, rest, _ = polynomial.symmetrize()  # its k-th letter now stands for the sum of all products of k variables
    (best,) = [{}] if rest else quadratic_minimum(parabola.as_expr(), variables) or [{}]
    if len(best) < size:
        return [], None
    if size == 2:
        total, both = best.values()
        square, least = fractions.factor(total**2 - 4 * both), parabola.as_expr().xreplace(best)
        is_real = ranges.is_nonnegative(square, task)
        roots = [total / 2 + sign * sp.sqrt(square) / 2 for sign in (-1, 1) if is_real]
    else:
        coefficients = [sp.Rational((x * (-1) ** k).evalf(3 * digits + 70)) for k, x in enumerate(best.values(), 1)]
        width = abs(coefficients[0]) / 10 ** (digits + 20)
        intervals = sp.Poly([1, *coefficients], sp.Dummy()).intervals(eps=width or None, fast=True)
        roots, least = [sp.Float(low, digits + 20) for (low, _), count in intervals for _ in range(count)], None
    orders = islice(permutations(roots, size), MOST_EQUIVALENTS)
    return [dict(zip(variables, x, strict=True)) for x in orders], least
