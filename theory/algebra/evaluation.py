"""Numbers from formulas: float64 where its rounding is provably small, adaptive precision elsewhere."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.core.evalf import PrecisionExhausted
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from theory.models import values
from theory.models.description import by_name
from theory.models.errors import BadInput
from theory.plumbing.progress import each

MAX_DIGITS = 1000
MAX_POINTS = 10**7
_EPS = np.finfo(float).eps
_TINY = np.finfo(float).tiny
_RTOL = 1e-11

Bounded = tuple[Any, Any]  # values, and a bound on their absolute error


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
    """Running error analysis. A node that it does not know gets an infinite bound."""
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
            base, exponent = (node.base, node.exp)
            result = _power(_bounded(base, known), _bounded(exponent, known))
        elif isinstance(node, sp.Abs):
            value, error = _bounded(node.args[0], known)
            result = abs(value), error
        elif isinstance(node, sp.floor):
            value, error = _bounded(node.args[0], known)
            result = (
                np.floor(value),
                np.where(np.floor(value - error) == np.floor(value + error), 0.0, np.inf),
            )
        else:
            result = np.float64(np.nan), np.inf
        known[node] = result
    return known[node]


def _decided(condition: Boolean, known: dict[sp.Expr, Bounded]) -> tuple[Any, Any]:
    """Where float64 shows that a condition holds, and where that it fails."""
    if condition in (sp.true, sp.false):
        return np.bool_(condition == sp.true), np.bool_(condition == sp.false)
    if isinstance(condition, sp.And):
        holds, fails = zip(*(_decided(x, known) for x in condition.args), strict=True)
        return functools.reduce(np.logical_and, holds), functools.reduce(np.logical_or, fails)
    if not isinstance(condition, Relational):
        return np.False_, np.False_
    (left, left_error), (right, right_error) = (_bounded(x, known) for x in condition.args)
    error = left_error + right_error
    sure = (abs(left - right) > error) | (error == 0)
    compare = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal, "==": np.equal}
    holds = compare.get(condition.rel_op, np.not_equal)(left, right)
    return sure & holds, sure & ~holds


def precise(expression: sp.Expr, point: Mapping[sp.Symbol, sp.Expr], digits: int) -> sp.Expr | None:
    """The value at an exact point, with the working precision raised until `digits` are right.

    None where the expression is not a finite real number.
    """
    most = 4 * digits + 1000
    for power in expression.atoms(sp.Pow):
        if power.exp.is_negative and precise(power.base, point, 2) in (0, None):
            return None
    try:
        value = expression.evalf(digits, subs=dict(point), maxn=most, strict=True)
    except PrecisionExhausted:  # a sum in it is exactly zero, which only exact arithmetic can tell
        value = expression.xreplace(point).evalf(digits, maxn=most)
        value = sp.S.Zero if value.is_Float and value._prec < 4 else value
    except (ZeroDivisionError, OverflowError):
        return None
    if not (value.is_Number and value.is_finite):
        return None
    return sp.S.Zero if value.is_zero else value


@functools.lru_cache(maxsize=8)
def _compiled(expression: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> list[Callable[..., mpmath.mpf]]:
    """The formula, and the same with the last bits of its decimals dropped."""
    coarser = {x: sp.Float(sp.Float(x, precision=x._prec - 8), precision=x._prec) for x in expression.atoms(sp.Float)}
    return [sp.lambdify(symbols, x, "mpmath", dummify=True) for x in (expression, expression.xreplace(coarser))]


def _with_decimals(expression: sp.Expr, point: Mapping[sp.Symbol, sp.Expr], digits: int) -> sp.Expr | None:
    """As `precise`, for a formula that holds rounded numbers. Also None where they cancel those digits away."""
    found = []
    for f, spare in zip(_compiled(expression, tuple(point)), (300, 200), strict=True):
        with mpmath.workdps(digits + spare):
            try:
                found.append(+mpmath.mpmathify(f(*(mpmath.mpf(x.evalf(digits + spare)) for x in point.values()))))
            except (ArithmeticError, ValueError):
                return None
    value, other = found
    is_sure = isinstance(value, mpmath.mpf) and abs(other - value) * 10 ** (digits - 1) <= abs(value) < mpmath.inf
    return sp.Float(value, digits + 2) if is_sure else None


def holds(condition: Boolean, point: Mapping[sp.Symbol, sp.Expr]) -> bool:
    """Whether a condition is true at an exact point."""
    if isinstance(condition, sp.And | sp.Or):
        return (all if isinstance(condition, sp.And) else any)(holds(x, point) for x in condition.args)
    if isinstance(condition, Relational):
        gap = precise(sp.Add(condition.lhs, -condition.rhs, evaluate=False), point, 5)
        return gap is not None and bool(condition.func(gap, sp.S.Zero))
    return bool(condition.xreplace(point) == sp.true)


def _numbers(name: str, value: Any) -> np.ndarray:
    """An array of floats or, where floats would lose something, of exact SymPy numbers."""
    if not values.is_array(value):
        number = values.scalar(name, value)
        if not number.is_number:
            raise BadInput(f"{name} must be a number or an array of numbers, got {values.shown(value)}")
        return np.array(number, dtype=object)
    try:
        array = np.ma.filled(value, np.nan) if np.ma.is_masked(value) else np.asarray(value)
    except (ValueError, TypeError):
        raise BadInput(f"{name} must be a rectangular array of numbers, got {values.shown(value)}") from None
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


def evaluate(expression: sp.Expr, conditions: Boolean, point: Mapping[str, Any], digits: int | None = None) -> Any:
    """A float, an mpf or a masked array; see `Expansion.evaluate`."""
    if digits is not None:
        known_digits = [mpmath.libmp.prec_to_dps(x._prec) - 10 for x in expression.atoms(sp.Float)]
        digits = values.whole("digits", digits, 1, min([MAX_DIGITS, *known_digits]))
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

    with np.errstate(all="ignore"):
        known = {symbol: _rounded(arrays[name]) for name, symbol in symbols.items()}
        finite = functools.reduce(np.logical_and, (np.isfinite(x) for x, _ in known.values()), np.True_)
        inside, outside = _decided(conditions, known)
        value, error = _bounded(expression, known)
        accurate = inside & np.isfinite(value) & (error <= _RTOL * abs(value)) & (digits is None)
    mask = np.broadcast_to(outside | ~finite, shape).copy()
    result = np.where(np.broadcast_to(accurate, shape), value, 0.0).astype(float if digits is None else object)
    inside = np.broadcast_to(inside, shape)

    value_at, no_value = precise, "the formula is not a finite real number"
    if any(x._prec > 100 for x in expression.atoms(sp.Float)):
        value_at, no_value = _with_decimals, f"{no_value}, or its decimals cancel; put the values in with .subs"
    problem = ""
    for index in map(tuple, each(np.argwhere(~mask & ~accurate), "points", "evaluate")):
        exact = {x: values.scalar(name, np.broadcast_to(arrays[name], shape)[index]) for name, x in symbols.items()}
        if not (inside[index] or holds(conditions, exact)):
            mask[index] = True
        elif (number := value_at(expression, exact, digits or 17)) is None:
            mask[index], problem = True, no_value
        elif digits is not None:
            result[index] = mpmath.mp.make_mpf(sp.Float(number, digits + 2)._mpf_)
        elif np.isfinite(float(number)):
            result[index] = float(number)
        else:
            mask[index], problem = True, "the value is too large for a float; pass digits="
    if shape:
        return np.ma.MaskedArray(result, mask, shrink=False)
    if mask:
        problem = problem or f"the conditions do not hold: {conditions}"
        raise BadInput(f"at {', '.join(f'{name}={x}' for name, x in point.items())} {problem}")
    return result[()] if digits else float(result)
