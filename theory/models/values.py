"""Turn what users pass into exact SymPy values, or refuse it with the reason."""

import difflib
import math
import numbers
import os
import reprlib
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from numpy.typing import NDArray

Array = NDArray[np.float64]

MAX_MAGNITUDE = 10**100
MAX_MATRIX = 256
_ULPS = 4


class Unsupported(ValueError):
    """A question that this route cannot answer. The message says why, and which route can."""


def shown(value: Any) -> str:
    """A short, printable form of a user's value, for messages."""
    try:
        return reprlib.repr(float(value) if isinstance(value, Decimal) and not value.is_snan() else value)
    except ValueError:  # an integer too long to print
        return "a huge number"


def unknown(kind: str, name: str, known: Iterable[str]) -> ValueError:
    """The error for a misspelt name, with the nearest match."""
    known = sorted(known)
    by_case = [other for other in known if other.lower() == str(name).lower()]
    close = by_case or difflib.get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known) or 'none'}"
    return ValueError(f"unknown {kind} {shown(name)}; {hint}")


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """The fraction with the smallest denominator in [low, high], by continued fractions."""
    if low <= 0 <= high:
        return Fraction(0)
    if high < 0:
        return -simplest_between(-high, -low)
    a, b, c, e = low.numerator, low.denominator, high.numerator, high.denominator
    p, q, p_last, q_last = 1, 0, 0, 1
    while (ceiling := -(-a // b)) * e > c:
        floor = ceiling - 1
        p, q, p_last, q_last = floor * p + p_last, floor * q + q_last, p, q
        a, b, c, e = e, c - floor * e, b, a - floor * b
    return Fraction(ceiling * p + p_last, ceiling * q + q_last)


def rational(number: float | np.floating) -> sp.Rational:
    """The simplest rational within a few ulps, so that 1/3 is exactly a third."""
    exact = Fraction(*number.as_integer_ratio())
    if exact.denominator == 1 or abs(exact) < Fraction(1, 2**52):
        # Any huge numerator or denominator is as simple as the next: keep the digits as typed.
        return sp.Rational(str(number))
    slack = _ULPS * Fraction(*np.spacing(np.abs(number)).as_integer_ratio())
    return sp.Rational(simplest_between(exact - slack, exact + slack))


def _from_sympy_float(number: sp.Float) -> sp.Rational:
    if number._prec > 53:
        return sp.Rational(number)
    return rational(float(number)) if math.isfinite(float(number)) else sp.oo


def _expression(value: Any) -> sp.Expr | None:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool | np.bool_):
        return None
    if isinstance(value, mpmath.mpf):
        value = sp.Float(value, precision=max(53, value.bc))
    if isinstance(value, sp.Expr) and not value.is_Matrix:
        return value.xreplace({x: _from_sympy_float(x) for x in value.atoms(sp.Float)})
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal):
        return sp.Rational(Fraction(value)) if value.is_finite() and abs(value.adjusted()) < 400 else None
    if isinstance(value, float | np.floating):
        return rational(value) if math.isfinite(value) else None
    return None


def scalar(name: str, value: Any) -> sp.Expr:
    """A finite real number or SymPy expression."""
    result = _expression(value)
    if result is None or result.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) or result.is_real is False:
        raise ValueError(f"{name} must be a finite real number or SymPy expression, got {shown(value)}")
    if result.is_number and abs(result) > MAX_MAGNITUDE:
        raise ValueError(f"{name} must be at most {MAX_MAGNITUDE:.0e} in size, got {shown(value)}")
    return result


def nonnegative(name: str, value: Any) -> sp.Expr:
    result = scalar(name, value)
    if result.is_negative:
        raise ValueError(f"{name} must be 0 or more, got {shown(value)}")
    return result


def count(name: str, value: Any, *, least: int = 1) -> sp.Expr:
    """A whole number, or an expression that may become one."""
    result = _expression(value)
    if (
        result is None
        or result.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)
        or result.is_integer is False
        or (result - least).is_negative
    ):
        raise ValueError(f"{name} must be a whole number, {least} or more, got {shown(value)}")
    return scalar(name, result)


def whole(name: str, value: Any, least: int, most: int) -> int:
    """A plain integer within limits. 1e6 counts as one."""
    result = _expression(value)
    if result is None or not result.is_Integer or not least <= result <= most:
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, got {shown(value)}")
    return int(result)


def between(name: str, value: Any, low: float, high: float) -> float:
    """A plain float strictly between two limits."""
    result = _expression(value)
    if result is None or not (result.is_number and result.is_real and low < float(result) < high):
        raise ValueError(f"{name} must be a number above {low:g} and below {high:g}, got {shown(value)}")
    return float(result)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {shown(value)}")
    return bool(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {shown(value)}")
    return str(value)


def path(name: str, value: Any) -> Path:
    if not (isinstance(value, str | os.PathLike) and os.fspath(value)):
        raise ValueError(f"{name} must be the path of a file, got {shown(value)}")
    return Path(value).expanduser()


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple | range | sp.MatrixBase) or (isinstance(value, np.ndarray) and value.ndim > 0)


def finite_array(name: str, value: Any) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must be an array of finite real numbers, got {shown(value)}")
    return array.astype(float, copy=False)


def _rows(name: str, value: Any) -> list[Any]:
    rows = value.tolist() if isinstance(value, sp.MatrixBase | np.matrix) else list(value)
    if not 1 <= len(rows) <= MAX_MATRIX:
        raise ValueError(f"{name} must have 1 to {MAX_MATRIX} rows, got {len(rows)}")
    return rows


def vector(name: str, value: Any) -> sp.ImmutableMatrix:
    """A column vector, from a flat sequence or a single row or column."""
    if not is_array(value):
        raise ValueError(f"{name} must be a vector of length d, got {shown(value)}")
    entries = _rows(name, value)
    if len(entries) == 1 and is_array(entries[0]):
        entries = _rows(name, entries[0])
    entries = [x[0] if is_array(x) and len(x) == 1 else x for x in entries]
    if any(map(is_array, entries)):
        raise ValueError(f"{name} must be a vector of length d, got the matrix {shown(value)}")
    return sp.ImmutableMatrix([scalar(f"{name}[{i}]", x) for i, x in enumerate(entries)])


def square(name: str, value: Any) -> sp.ImmutableMatrix:
    rows = _rows(name, value)
    if not all(is_array(row) and len(row) == len(rows) for row in rows):
        raise ValueError(f"{name} must be a scalar or a square d×d matrix, got {shown(value)}")
    return sp.ImmutableMatrix(
        [[scalar(f"{name}[{i}, {j}]", x) for j, x in enumerate(row)] for i, row in enumerate(rows)]
    )


def covariance(name: str, value: Any) -> sp.Expr | sp.ImmutableMatrix:
    """A symmetric positive definite matrix, or a positive scalar meaning that multiple of I."""
    if not is_array(value):
        variance = scalar(name, value)
        if variance.is_positive is False:
            raise ValueError(f"{name} must be positive, got {shown(value)}")
        return variance
    matrix = square(name, value)
    if matrix.free_symbols:
        symmetric = (matrix - matrix.T).expand().is_zero_matrix
    else:
        entries = floats(matrix)
        symmetric = np.abs(entries - entries.T).max() <= 1e-12 * np.abs(entries).max()
    if not symmetric:
        raise ValueError(f"{name} must be symmetric, got {shown(value)}")
    matrix = (matrix + matrix.T) / 2  # a computed covariance is symmetric only up to rounding
    definite = not any(x.is_positive is False for x in matrix.diagonal())
    if definite and not matrix.free_symbols:
        scale = np.sqrt(entries.diagonal())
        definite = scale.min() > 0 and np.linalg.eigvalsh(entries / scale / scale[:, None])[0] > 1e-13
    if not definite:
        raise ValueError(f"{name} must be positive definite, but it is singular or has a negative eigenvalue")
    return matrix


def floats(matrix: sp.MatrixBase) -> Array:
    result = np.zeros(matrix.shape)
    for index, entry in matrix.todok().items():
        result[index] = entry.p / entry.q if entry.is_Rational else float(entry)
    return result


def dense(operator: Any, d: int) -> Array:
    """A matrix as floats. A scalar stands for that multiple of I."""
    return floats(operator) if operator.is_Matrix else float(operator) * np.eye(d)
