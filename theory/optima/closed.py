"""This module gives closed forms that may minimise a formula in scalars."""

import math
from collections.abc import Sequence
from itertools import islice, permutations, product

import sympy as sp

from theory.algebra.tidy import compact, log_derivative
from theory.optima import ranges
from theory.optima.objective import Point
from theory.optima.search import MOST_EQUIVALENTS

_LONGEST = 64  # terms of a formula that is worth factoring
_MOST_SYMBOLS = 4  # besides the variables, in a closed form that is still quick to factor
_DIGITS = 60  # of a closed form that comes from rounded numbers
_FLAT = 1e-40  # curvatures whose determinant is below this share of their product differ from singular by rounding


def _in_decimals(fraction: sp.Expr) -> sp.Expr:
    numerator, denominator = sp.fraction(sp.cancel(fraction))
    scale = sp.Float(max(denominator.as_coefficients_dict().values()), _DIGITS)
    return sp.expand(numerator / scale) / sp.expand(denominator / scale)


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
    shown = compact if exact == expression else _in_decimals
    return [{x: shown(value) for x, value in zip(chosen, row, strict=True) if value != x} for row in solutions]


def _roots(factor: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return the roots of a polynomial that is at most quadratic in x or in x²."""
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
    """Return the branches on which a formula vanishes, solved for one variable."""
    if not expression.is_Mul and not expression.is_Pow:
        return []
    return next(([{x: root} for root in roots] for x in variables if (roots := _zeros(expression, x))), [])


def stationary_points(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return where the derivative's algebraic part vanishes: a single power times a rational function has one."""
    if len(sp.Add.make_args(expression)) > _LONGEST:
        return []
    slope = expression.diff(x) if expression.is_Add else log_derivative(expression, x)
    radicands = {y.base for y in slope.atoms(sp.Pow) if y.has(x) and not y.exp.is_Integer}
    return _zeros(slope, x) if slope.is_algebraic_expr(x) and len(radicands) < 2 else []


def _in_symmetric_functions(polynomial: sp.Poly, functions: Sequence[sp.Expr]) -> sp.Expr | None:
    """Return the polynomial as a parabola in the elementary symmetric functions e of its variables, if it is one.

    In e_i·e_j, a monomial with p squares and q other factors has the coefficient C(q, j − p).
    """
    size, terms = len(polynomial.gens), polynomial.as_dict()
    if max(polynomial.degree_list()) > 2 or len(terms) < 3 ** (size - 1):
        return None
    shapes = [((k.count(2), k.count(1)), terms.get(k, 0)) for k in product(range(3), repeat=size)]
    if len(by_shape := dict(shapes)) < len(set(shapes)):
        return None
    found: dict[tuple[int, int], sp.Expr] = {}
    for (p, q), x in sorted(by_shape.items(), reverse=True):
        others = (y * math.comb(q, j - p) for (i, j), y in found.items() if i + j == 2 * p + q and j > p)
        found[p + q, p] = x - sp.Add(*others)
    return sp.Add(*(x * functions[i] * functions[j] for (i, j), x in found.items()))


def symmetric_minimum(polynomial: sp.Poly, digits: int, known: ranges.Known) -> tuple[list[Point], sp.Expr] | None:
    """Minimise a formula that is a parabola in the coefficients of Π(t − x), as for descent.

    The variables are the roots of the best such polynomial, if those are real. More than two are rounded.
    """
    variables, size = polynomial.gens, len(polynomial.gens)
    if size < 2 or len(polynomial.free_symbols_in_domain) > (_MOST_SYMBOLS if size == 2 else 0):
        return None
    unknowns = sp.symbols(f"e:{size}", cls=sp.Dummy)
    parabola = _in_symmetric_functions(polynomial, [1, *unknowns])
    (best,) = [{}] if parabola is None else quadratic_minimum(parabola, unknowns) or [{}]
    if parabola is None or len(best) < size:
        return None
    if size == 2:
        total, both = best.values()
        if not ranges.always_between(square := sp.factor(total**2 - 4 * both), sp.S.Zero, sp.oo, known):
            return None
        outside = sp.Mul(*(x ** (power // 2) for x, power in square.as_powers_dict().items() if not x.is_number))
        roots = [total / 2 + sign * outside * sp.sqrt(square / outside**2) / 2 for sign in (-1, 1)]
    else:
        coefficients = [sp.Rational((x * (-1) ** k).evalf(3 * digits + 70)) for k, x in enumerate(best.values(), 1)]
        width = abs(coefficients[0]) / 10 ** (digits + 20)
        intervals = sp.Poly([1, *coefficients], sp.Dummy()).intervals(eps=width or None, fast=True)
        roots = [sp.Float(low, digits + 20) for (low, _), count in intervals for _ in range(count)]
    if len(roots) < size:
        return None
    origin = dict.fromkeys(unknowns, sp.S.Zero)
    least = parabola.xreplace(origin) + sum(parabola.diff(x).xreplace(origin) * best[x] for x in unknowns) / 2
    orders = islice(permutations(roots), MOST_EQUIVALENTS)
    return [dict(zip(variables, x, strict=True)) for x in orders], sp.factor(least)
