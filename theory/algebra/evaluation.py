"""Formulas become numbers by the balls of `balls`, or faster by float64 where its rounding is provably small."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from theory.algebra import balls
from theory.algebra.balls import Enclosure, NotReal, Point, Undecided
from theory.models import values
from theory.models.description import by_name
from theory.models.errors import BadInput
from theory.plumbing.progress import each

MAX_DIGITS = 1000
MAX_POINTS = 10**7
_INTEGRAL_DIGITS = balls.INTEGRAL_BITS // 4
_EPS = np.finfo(float).eps
_TINY = np.finfo(float).tiny
_RTOL = 1e-11
_NIL = 10.0**-_INTEGRAL_DIGITS
_LONG_FLOAT = 100  # bits
_PIECE = 2**15  # points, whose intermediate values stay in the cache

Bounded = tuple[Any, Any]  # values, and a bound on their absolute error
_UNKNOWN: Bounded = np.nan, np.inf


def _power(base: Bounded, exponent: Bounded) -> Bounded:
    (x, x_error), (p, p_error) = base, exponent
    value = x**p
    relative = abs(p) * x_error / abs(x) + abs(np.log(abs(x))) * p_error + _EPS
    exactly_zero = (x == 0) & (x_error == 0) & (p > 0)
    return value, np.where(exactly_zero, 0.0, np.where(relative < 0.01, abs(value) * relative + _TINY, np.inf))


def _times(a: Bounded, b: Bounded) -> Bounded:
    value = a[0] * b[0]
    underflow = _TINY * ((a[0] != 0) & (b[0] != 0))
    return value, abs(a[0]) * b[1] + abs(b[0]) * a[1] + a[1] * b[1] + _EPS * abs(value) + underflow


def _bounded(node: sp.Expr, known: dict[sp.Expr, Bounded]) -> Bounded:
    """Carry a bound on the error through a formula. A node that is not known here gets an infinite one."""
    result: Bounded
    if node not in known:
        if node.is_Number or node.is_NumberSymbol:
            value = np.float64(float(node))
            result = value, 0.0 if node.is_Integer and abs(node) < 2**53 else _EPS * abs(value) + _TINY
        elif node.is_Add:
            parts = [_bounded(x, known) for x in node.args]
            result = sum(x for x, _ in parts), sum(error + _EPS * abs(x) for x, error in parts)
        elif node.is_Mul:
            result = functools.reduce(_times, (_bounded(x, known) for x in node.args))
        elif node.is_Pow or isinstance(node, sp.exp):
            result = _power(_bounded(node.base, known), _bounded(node.exp, known))
        elif isinstance(node, sp.floor):
            value, error = _bounded(node.args[0], known)
            result = np.floor(value), np.where(np.floor(value - error) == np.floor(value + error), 0.0, np.inf)
        elif isinstance(node, balls.BY_CASES):
            result = _UNKNOWN
            for case, condition in reversed(balls.cases_of(node)):
                (value, error), truth = _bounded(case, known), _truth(condition, known)
                # Where it is open whether a case holds, the error is infinite.
                result = (
                    np.where(truth < 0, result[0], value),
                    np.select([truth < 0, truth > 0], [result[1], error], np.inf),
                )
        else:
            result = _UNKNOWN
        known[node] = result
    return known[node]


def _truth(condition: Boolean, known: dict[sp.Expr, Bounded]) -> Any:
    """Return 1 where float64 shows that a condition holds, −1 where it shows that it fails, and 0 elsewhere."""
    if isinstance(condition, sp.And | sp.Or):
        join = np.minimum if isinstance(condition, sp.And) else np.maximum
        return functools.reduce(join, (_truth(x, known) for x in condition.args))
    if not isinstance(condition, Relational):
        return np.int_(condition == sp.true) - (condition == sp.false)
    (left, left_error), (right, right_error) = (_bounded(x, known) for x in condition.args)
    gap, error = left - right, left_error + right_error
    truths = [1 if condition.func(sign, 0) else -1 for sign in (-1, 0, 1)]
    return np.select([gap < -error, (gap == 0) & (error == 0), gap > error], truths)


def _enclosed(
    ask: Callable[[Enclosure], Any], point: Point, digits: int, good_bits: Callable[[sp.Float], int | None]
) -> Any:
    """Ask with ever more bits until there is an answer. With the most, a tiny ball that still holds 0 counts as 0."""
    least, most = (mpmath.libmp.dps_to_prec(x) for x in (digits + 20, 4 * digits + 1000))

    def is_zero(node: sp.Expr) -> bool:
        return bits == most and bool(abs(enclosure(node)) < _NIL or node.doit(deep=False).xreplace(point) == 0)

    for bits in (least, 3 * least, most):
        with balls.precision(bits), contextlib.suppress(Undecided):
            return ask(enclosure := Enclosure(point, is_zero, good_bits))
    return None


def _good_bits(number: sp.Float) -> int | None:
    """A long float in a derived formula was rounded, and its last bits are in doubt."""
    return number._prec - 8 if number._prec > _LONG_FLOAT else None


def precise(expression: sp.Expr, point: Point, digits: int, *, is_rounded: bool = False) -> sp.Expr | None:
    """Return the value at an exact point to that many digits, or None if it is not a finite real number.

    With `is_rounded`, the formula's long floats are inexact, and it is None too where they cancel those digits away.
    """
    bits, is_rounded = mpmath.libmp.dps_to_prec(digits), is_rounded and any(map(_good_bits, expression.atoms(sp.Float)))

    def value(enclosure: Enclosure) -> sp.Expr | None:
        try:
            ball = enclosure(expression)
        except NotReal:
            return None
        if ball.rel_accuracy_bits() >= bits or (not is_rounded and enclosure.sign(expression) == 0):
            return balls.middle(ball, bits)
        raise Undecided

    return _enclosed(value, point, digits, _good_bits if is_rounded else lambda _: None)


def holds(condition: Boolean, point: Point) -> bool:
    """Say whether a condition is true at an exact point."""
    return bool(_enclosed(lambda enclosure: balls.decided(condition, enclosure.sign), point, 5, lambda _: None))


def _numbers(name: str, value: Any) -> np.ndarray:
    """Return an array of floats or, where floats would lose something, of exact SymPy numbers."""
    if not values.is_array(value):
        number = values.scalar(name, value)
        if not number.is_number:
            raise values.wrong(name, "a number or an array of numbers", value)
        return np.array(number, dtype=object)
    try:
        array = np.ma.filled(value, np.nan) if np.ma.is_masked(value) else np.asarray(value)
    except (ValueError, TypeError):
        raise values.wrong(name, "a rectangular array of numbers", value) from None
    if array.dtype.kind == "O":
        return np.array([_numbers(name, x)[()] for x in array.flat], dtype=object).reshape(array.shape)
    if array.dtype.kind not in "iuf":
        raise BadInput(f"{name} must hold real numbers, got {values.shown(value)}")
    return array


def _rounded(array: np.ndarray) -> Bounded:
    value = array.astype(float)
    exact = (array == np.floor(value)) & (abs(value) < 2**53)
    if array.dtype.kind == "O":
        exact = np.vectorize(lambda x: x.is_Integer and bool(abs(x) < 2**53), otypes=[bool])(array)
    return value, np.where(exact, 0.0, 4 * _EPS * abs(value) + _TINY)


def _in_floats(expression: sp.Expr, conditions: Boolean, arrays: Mapping[sp.Symbol, np.ndarray]) -> tuple[Any, ...]:
    """Return the values, where they are accurate, and where the points are surely inside and outside the conditions."""
    with np.errstate(all="ignore"):
        known = {symbol: _rounded(array) for symbol, array in arrays.items()}
        finite = functools.reduce(np.logical_and, (np.isfinite(x) for x, _ in known.values()), np.True_)
        truth = _truth(conditions, known)
        value, error = _bounded(expression, known)
        accurate = (truth > 0) & np.isfinite(value) & (error <= _RTOL * abs(value))
    return np.where(accurate, value, 0.0), accurate, truth > 0, (truth < 0) | ~finite


def evaluate(expression: sp.Expr, conditions: Boolean, point: Mapping[str, Any], digits: int | None = None) -> Any:
    """Return a formula's value as a float or an mpf, or its values as a masked array."""
    if digits is not None:
        known_digits = [mpmath.libmp.prec_to_dps(x._prec) - 10 for x in expression.atoms(sp.Float)]
        digits = values.whole(
            "digits", digits, 1, min([_INTEGRAL_DIGITS if expression.has(sp.Integral) else MAX_DIGITS, *known_digits])
        )
    symbols = by_name(expression.free_symbols | conditions.free_symbols)
    if missing := [name for name in symbols if name not in point]:
        raise BadInput(f"give a value for {', '.join(missing)}")
    arrays = {name: _numbers(name, value) for name, value in point.items()}
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise BadInput(f"the arrays must broadcast together, got {shapes}") from None
    if np.prod(shape, dtype=float) > MAX_POINTS:
        raise BadInput(f"evaluate takes up to {MAX_POINTS:,} points at once, got the shape {shape}")

    result = np.zeros(math.prod(shape), float if digits is None else object)
    accurate, inside, mask = np.zeros((3, len(result)), bool)

    def part(name: str, where: slice | np.integer) -> Any:
        return np.broadcast_to(arrays[name], shape).flat[where] if arrays[name].shape else arrays[name]

    for piece in (slice(start, start + _PIECE) for start in range(0, len(result), _PIECE)):
        found = _in_floats(expression, conditions, {x: part(name, piece) for name, x in symbols.items()})
        result[piece], accurate[piece], inside[piece], mask[piece] = found

    problem, no_value = "", "the formula is not a finite real number"
    if any(map(_good_bits, expression.atoms(sp.Float))):
        no_value += ", or its decimals cancel; put the values in with .subs"
    if expression.has(sp.Integral):
        no_value += ", or its integral does not settle"
    for index in each(np.flatnonzero(~mask & ~(accurate & (digits is None))), "points", "evaluate"):
        exact = {x: values.scalar(name, np.asarray(part(name, index))[()]) for name, x in symbols.items()}
        if not (inside[index] or holds(conditions, exact)):
            mask[index] = True
        elif (number := precise(expression, exact, (digits or 16) + 1, is_rounded=True)) is None:
            mask[index], problem = True, no_value
        elif digits is not None:
            result[index] = mpmath.mp.make_mpf(sp.Float(number, digits + 2)._mpf_)
        elif np.isfinite(float(number)):
            result[index] = float(number)
        else:
            mask[index], problem = True, "the value is too large for a float; pass digits="
    if shape:
        return np.ma.MaskedArray(result.reshape(shape), mask.reshape(shape), shrink=False)
    if mask[0]:
        problem = problem or f"the conditions do not hold: {conditions}"
        raise BadInput(f"at {', '.join(f'{name}={x}' for name, x in point.items())} {problem}")
    return result[0] if digits else float(result[0])
