"""A formula gives two surfaces for the search: a rough one in floats, and a fine one to any number of digits."""

import decimal
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from theory.models import Unsupported
from theory.optima import search
from theory.optima.arguments import Bounds
from theory.optima.objective import Goal, Point
from theory.optima.search import Derivatives, Function, Minimum, Points, Surface

DECADES = (-2.0, 1.5)
_OTHER_DECADES = ((1.5, 7.5), (-7.5, -2.0), (-30.0, 30.0))
_ROUNDING = 4  # of a term, in units of its last place
_ROOM = 1000  # how much the model's entries may grow in a search, before it counts as running off
_STARTS = 512
_BLURRED = 0.1  # the relative error of a loss from which valleys cannot be compared
_HIGH = 12  # a degree past which floats may overflow, or the terms of a polynomial cancel


def _for_floats(expression: sp.Expr) -> sp.Expr:
    """Round a formula's long fractions, and join its high powers in one exponential, as each alone may overflow."""
    high, rest = sp.sift(sp.Mul.make_args(expression), lambda x: _degree(x) > _HIGH, binary=True)
    exponent = sp.Add(*(x.exp * sp.Function("log")(abs(x.base)) for x in high))  # SymPy would undo its own log
    signs = (sp.sign(x.base) ** (x.exp % 2) for x in high)
    joined = sp.Mul(*rest, *signs, sp.Function("exp")(exponent)) if high else expression
    return joined.xreplace({x: x.evalf(20) for x in joined.atoms(sp.Rational) if abs(x.p) > 2**53})


def _degree(power: sp.Expr) -> int:
    return int(abs(power.exp)) if power.is_Pow and power.exp.is_Rational else 0


def _highest_power(expression: sp.Basic) -> int:
    return max([1, *map(_degree, expression.atoms(sp.Pow))])


def compiled(expressions: Sequence[sp.Expr], variables: Sequence[sp.Symbol]) -> Function:
    """A function gives the expressions at each point, in its kind of number, and NaN where one is not real."""

    @cache
    def in_floats() -> Callable[..., list]:
        return sp.lambdify(variables, list(map(_for_floats, expressions)), "scipy", dummify=True, cse=True)

    @cache
    def in_digits() -> tuple[Any, Callable[..., list]]:
        own = mpmath.MPContext()  # mpmath's usual precision is shared between threads
        names = {name: getattr(own, name) for name in dir(mpmath) if hasattr(own, name) and name[0] != "_"}
        return own, sp.lambdify(variables, list(expressions), [names, "mpmath"], dummify=True, cse=True)

    def precisely(x: np.ndarray) -> list[Decimal]:
        own, f = in_digits()
        own.dps = decimal.getcontext().prec
        try:
            return [Decimal(str(own.mpf(y))) for y in f(*(own.mpf(str(entry)) for entry in x))]
        except (ArithmeticError, ValueError, TypeError):  # a pole or a complex number
            return [Decimal("nan")] * len(expressions)

    def values(x: Points) -> np.ndarray:
        if x.dtype == object:
            return np.array(list(map(precisely, x)))
        return np.array(np.broadcast_arrays(x[:, 0], *in_floats()(*x.T))[1:], float).T

    return values


def _decimal(number: sp.Expr) -> Decimal:
    return Decimal(str(number.evalf(decimal.getcontext().prec)) if number.is_finite else float(number))


def _polynomial_degree(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> int:
    """Return a formula's highest power, or 0 if it is no polynomial."""
    return _highest_power(expression) if expression.is_polynomial(*variables) else 0


def _precision(digits: int, degree: int) -> AbstractContextManager[object]:
    """Second differences need three times the digits, and the terms of a long polynomial cancel."""
    return decimal.localcontext(decimal.Context(3 * max(digits, 12) + 70 + 2 * degree, traps=[]))


def may_cancel(expression: sp.Expr) -> bool:
    """Say whether a formula in scalars has so high a power that floats may lose its digits."""
    return not expression.has(sp.MatrixSymbol) and _highest_power(expression) > _HIGH


def without_cancelling(expressions: Sequence[sp.Expr], variables: Sequence[sp.Symbol]) -> Function:
    """Make a function from floats to floats that works with as many digits as the powers need."""
    f, degree = compiled(expressions, variables), _highest_power(sp.Tuple(*expressions))

    def values(x: Points) -> np.ndarray:
        with _precision(0, degree):
            return f(x.astype(object)).astype(float)

    return values


@lru_cache(maxsize=4)
def monomials(polynomial: sp.Expr, variables: tuple[sp.Symbol, ...], digits: int) -> dict[tuple[int, ...], sp.Expr]:
    """Return a polynomial's coefficients, by their powers.

    Irrational numbers are rounded. It is far quicker than `Poly`.
    """
    numbers = (x for x in polynomial.atoms(sp.Float, sp.Pow, sp.Function, sp.NumberSymbol) if x.is_number)
    rounded = polynomial.xreplace({x: sp.Rational(x.evalf(digits)) for x in numbers})
    found = {powers: sp.QQ.to_sympy(x) for powers, x in sp.ring(variables, sp.QQ)[0](rounded).items()}
    return found or {(0,) * len(variables): sp.S.Zero}


def _polynomial(found: dict[tuple[int, ...], sp.Expr], example: np.ndarray) -> tuple[Function, Derivatives]:
    """Return a polynomial's terms, and its exact derivatives: differences would drown in the terms' cancelling."""
    powers = np.array(list(found))
    coefficients = search.like(example, [str(_decimal(x)) for x in found.values()])
    pairs = (powers[:, :, None] * (powers[:, None] - np.eye(powers.shape[1], dtype=int))).reshape(len(powers), -1)
    tiny: Any = Decimal(10) ** -decimal.getcontext().prec if example.dtype == object else 1e-100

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


def _functions(
    expression: sp.Expr, variables: Sequence[sp.Symbol], small: np.ndarray, places: int
) -> tuple[Function, Derivatives]:
    """Return the formula's terms and its derivatives, in the kind of number that `small` is."""
    if expression.is_polynomial(*variables):
        return _polynomial(monomials(expression, tuple(variables), decimal.getcontext().prec), small)
    terms = compiled(sp.Add.make_args(expression), variables)
    return terms, search.differences(lambda x: terms(x).sum(1), small, 10**places)


@np.errstate(all="ignore")
def minima(goal: Goal, bounds: Bounds, digits: int, units: Sequence[float]) -> list[Minimum]:
    """Return all the best points that were found. There are none if the conditions hold nowhere."""
    variables, digits = list(bounds), max(digits, 12)
    outside = sp.Piecewise((0, goal.conditions), (sp.oo, True), evaluate=False)
    limits = compiled([outside, *(goal.entries or variables), *variables], variables)

    def surface(box: np.ndarray, places: int, steps: int, wall: float) -> Surface:
        small = search.like(box, [min(units) / 20])
        terms, derivatives = _functions(goal.expr, variables, small, places + 9 if box.dtype == object else 4)

        def values(x: Points) -> np.ndarray:
            parts = terms(x)
            total = parts.sum(1) + (0 if x.dtype == object else _ROUNDING * np.finfo(x.dtype).eps * abs(parts).sum(1))
            is_inside = (abs(limits(x)) < wall).all(1) & (abs(total) < np.inf)
            return np.where(is_inside, total, search.like(x, np.inf))

        return Surface(values, derivatives, box, small, places, steps)

    def fine(start: np.ndarray) -> list[Surface]:
        return [surface(box, digits + 3, 60 + digits // 4, _ROOM * float(max(1, *abs(limits(start[None])[0]))))]

    degree = _polynomial_degree(goal.expr, variables)
    with _precision(digits, degree):
        box = np.array([list(map(_decimal, ends)) for ends in bounds.values()]).T
        # A polynomial may have many valleys, and is cheap. In one variable, all its digits can be afforded throughout.
        is_precise = degree > _HIGH and len(variables) == 1
        starts = 16 if is_precise else _STARTS if degree else _STARTS // 8
        anywhere = surface(box if is_precise else box.astype(float), 7, 400, np.inf)
        ranges = [DECADES] if degree and goal.conditions == sp.true else [DECADES, *_OTHER_DECADES]
        count = 4 * (starts if is_precise else _STARTS)
        points = np.concatenate([search.scattered(bounds.values(), count, x, units) for x in ranges])
        if not len(points := points[anywhere.values(search.like(anywhere.box, points)) < np.inf]):
            return []
        wall = _ROOM * max(_ROOM * max(units), abs(limits(points)).max(1).min())
        for kind in [object] if is_precise else [float, np.longdouble]:
            rough = surface(box.astype(kind), 7, 400, wall)
            found = search.valleys(rough, points, starts)
            (least,) = fine(found[0].x)[0].values(np.clip(search.like(box, found[0].x[None]), *box))
            error = abs(1 - float(found[0].value) / float(least)) if degree and 0 < abs(least) < np.inf else 0
            if error < _BLURRED:
                break
        else:
            raise Unsupported(
                "the least loss is too small for the search to tell its valleys apart; "
                "use exact=False for large D, or give some symbols numbers"
            )
        rough = replace(rough, places=4 if error < 1e-7 else 3)  # to which rounding leaves a valley known
        best = search.floors(rough, found, 1e-6 + 4 * error, fine, compiled(goal.entries or variables, variables))
    if not best[0].converged and abs(float(best[0].value) - float(least)) > _BLURRED * abs(float(least)):
        raise Unsupported("the loss was still falling fast when the search ended; give bounds near the optimum")
    return best


def jet(expression: sp.Expr, point: Point, digits: int) -> list[sp.Matrix]:
    """Return the value, the gradient and the Hessian at a numeric point."""
    with _precision(digits, _polynomial_degree(expression, list(point))):
        x = np.array([list(map(_decimal, point.values()))])
        terms, derivatives = _functions(expression, list(point), search.like(x, [1e-6]), digits + 12)
        parts = [terms(x).sum(1, keepdims=True), *derivatives(x)]
    number = np.vectorize(lambda x: sp.Float(str(x), digits) if abs(float(x)) < np.inf else sp.nan, [object])
    value, gradient, hessian = (sp.Matrix(number(part[0])) for part in parts)
    return [value[0], gradient, hessian]
