"""A formula gives two surfaces for the search: a rough one in floats, and a fine one to any number of digits."""

import decimal
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from theory.models import Unsupported
from theory.optima import search
from theory.optima.arguments import Bounds
from theory.optima.numeric import HIGH, Function, Points, box_of, converted, highest_power, in_digits, in_floats
from theory.optima.objective import Goal, Objective, Point
from theory.optima.search import Derivatives, Minimum, Surface

DECADES = (-2.0, 1.5)
_ALL_DECADES = (DECADES, (1.5, 7.5), (-7.5, -2.0), (-30.0, 30.0))
_ROUNDING = 4  # of a term, in units of its last place
_ROOM = 1000  # how much the model's entries may grow in a search, before it counts as running off
_STARTS = 512
_BLURRED = 0.1  # the relative error of a loss from which valleys cannot be compared


@lru_cache(maxsize=4)
def _degree(expression: sp.Expr) -> int:
    """Return a formula's highest power, or 0 if it is no polynomial."""
    return highest_power(expression) if expression.is_polynomial() else 0


def _precision(digits: int, degree: int) -> AbstractContextManager[object]:
    """Second differences need three times the digits, and the terms of a long polynomial cancel."""
    return decimal.localcontext(decimal.Context(3 * digits + 70 + 2 * degree, traps=[]))


@lru_cache(maxsize=4)
def _monomials(polynomial: sp.Expr, variables: tuple[sp.Symbol, ...], digits: int) -> tuple[np.ndarray, list[str]]:
    """Return a polynomial's powers and coefficients. It is far quicker than `Poly`."""
    numbers = (x for x in polynomial.atoms(sp.Float, sp.Pow, sp.Function, sp.NumberSymbol) if x.is_number)
    rounded = polynomial.xreplace({x: sp.Rational(x.evalf(digits)) for x in numbers})
    found = sp.ring(variables, sp.QQ)[0](rounded) or {(0,) * len(variables): 0}
    return np.array(list(found)), [str(decimal.Decimal(int(x.numerator)) / int(x.denominator)) for x in found.values()]


def _functions(
    expression: sp.Expr, variables: tuple[sp.Symbol, ...], small: np.ndarray, places: int
) -> tuple[Function, Derivatives]:
    """Return the formula's terms and its derivatives, in the kind of number that `small` is.

    A polynomial's are exact, as differences would drown in the cancelling of its terms.
    """
    is_fine, digits = small.dtype == object, decimal.getcontext().prec
    if not _degree(expression):
        f = in_digits([expression], variables) if is_fine else in_floats(sp.Add.make_args(expression), variables)
        return f, search.differences(lambda x: f(x).sum(1), small, 10 ** (places + 9 if is_fine else 4))
    powers, texts = _monomials(expression, variables, digits)
    coefficients, tiny = converted(texts, small.dtype), converted(f"1e-{digits}", small.dtype)
    pairs = (powers[:, :, None] * (powers[:, None] - np.eye(len(variables), dtype=int))).reshape(len(powers), -1)

    def terms(x: Points) -> np.ndarray:
        result = np.tile(coefficients[:, None], len(x))
        for column, power in zip(x.T, powers.T, strict=True):
            result *= np.vander(column, power.max() + 1, increasing=True).T.copy()[power]
        return result.T

    def derivatives(x: Points) -> tuple[np.ndarray, np.ndarray]:
        x = np.where(x == 0, tiny, x)
        parts = terms(x)
        return parts @ powers / x, (parts @ pairs).reshape(*x.shape, -1) / x[:, :, None] / x[:, None]

    return terms, derivatives


@np.errstate(all="ignore")
def minima(objective: Objective, goal: Goal, bounds: Bounds, digits: int) -> list[Minimum]:
    """Return all the best points that were found. There are none if the conditions hold nowhere."""
    variables, digits, degree, units = tuple(bounds), max(digits, 12), _degree(goal.expr), objective.units
    outside = sp.Piecewise((0, goal.conditions), (sp.oo, True), evaluate=False)
    sizes = in_floats([outside, *objective.entries(variables), *variables], variables)  # all stay below a wall

    def surface(kind: Any, wall: float, places: int = 7, steps: int = 400) -> Surface:
        small = converted([units[0] / 20], kind)
        terms, derivatives = _functions(goal.expr, variables, small, places)

        def values(x: Points) -> np.ndarray:
            parts = terms(x)
            total = parts.sum(1) + (0 if kind is object else _ROUNDING * np.finfo(kind).eps * abs(parts).sum(1))
            return np.where((abs(sizes(x)) < wall).all(1) & (abs(total) < np.inf), total, converted(np.inf, kind))

        return Surface(values, derivatives, box_of(bounds.values(), kind), small, places, steps)

    # A polynomial may have many valleys, and is cheap. In one variable, all its digits can be afforded throughout.
    is_precise = degree > HIGH and len(variables) == 1
    starts, count = (16, 64) if is_precise else (_STARTS if degree else _STARTS // 8, 4 * _STARTS)
    ranges = [DECADES] if degree and goal.conditions == sp.true else _ALL_DECADES
    points = np.concatenate([search.scattered(box_of(bounds.values()), count, x, units) for x in ranges])
    wall = _ROOM * max(_ROOM * units[-1], np.nanmin(abs(sizes(points)).max(1), initial=np.inf))
    with _precision(digits, degree):
        for kind in [object] if is_precise else [float, np.longdouble]:
            if not (found := search.valleys(rough := surface(kind, wall), points, starts)):
                return []
            start = found[0].x[None]
            fine = surface(object, _ROOM * max(units[-1], *abs(sizes(start)[0])), digits + 3, 60 + digits // 4)
            least = float(fine.values(fine.inside(start))[0])
            error = abs(1 - float(found[0].value) / least) if degree and 0 < abs(least) < np.inf else 0
            if error < _BLURRED:
                break
        else:
            raise Unsupported(
                "the least loss is too small beside its terms for the search to tell its valleys apart; "
                "use exact=False for large D, take large offsets out of the symbols, or give some of them numbers"
            )
        best = search.floors(rough, found, 1e-6 + 4 * error, [fine])
    if not best[0].converged and abs(float(best[0].value) - least) > _BLURRED * abs(least):
        raise Unsupported("the loss was still falling fast when the search ended; give bounds near the optimum")
    return best


@np.errstate(all="ignore")
def derivatives_at(expression: sp.Expr, point: Point, digits: int, units: Sequence[float]) -> list[sp.Matrix]:
    """Return the gradient and the Hessian at a point of numbers."""
    as_floats = np.frompyfunc(sp.Float, 2, 1)
    with _precision(digits, _degree(expression)):
        _, derivatives = _functions(expression, tuple(point), converted(units[:1], object), digits + 3)
        return [sp.Matrix(as_floats(x[0], digits)) for x in derivatives(converted([list(point.values())], object))]
