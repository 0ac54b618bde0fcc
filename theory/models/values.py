"""Turn what users pass into exact SymPy values, or refuse it with the reason."""

import difflib
import math
import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import mpmath
import numpy as np
import sympy as sp
from numpy.typing import NDArray

from theory.models.errors import BadInput
from theory.plumbing.progress import each

Array = NDArray[np.float64]
Item = TypeVar("Item")
if TYPE_CHECKING:  # a description turns what it is given into SymPy values, and those are what code reads from it
    Scalar: TypeAlias = sp.Expr
    MatrixLike: TypeAlias = sp.Expr | sp.MatrixBase
else:
    Scalar = sp.Expr | float
    MatrixLike = sp.Expr | sp.MatrixBase | float | Sequence[float] | Sequence[Sequence[float]] | np.ndarray

MAX_MAGNITUDE = 10**100
MAX_MATRIX = 256
_SLOW_ROWS = 100  # a matrix of floats with more takes seconds to turn into fractions
_ULPS = 4
FLOAT64_ROUNDING = 1e-13  # some hundreds of roundings, as in a power with a large exponent
_ROUNDED = 1e-5  # how far from symmetric or semidefinite a covariance made in float32 can be
_SINGULAR = 1e-13  # an eigenvalue of a correlation matrix below this is 0


class Unsupported(BadInput):
    """This route cannot answer the question. The message says why, and which route can.

    Examples
    --------
    >>> from theory import Lasso, Task, Unsupported, expand
    >>> try:
    ...     expand(Lasso(0.1), Task(5, 20))
    ... except Unsupported as error:
    ...     "simulate" in str(error)
    True
    """


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def without_tensor(value: Any) -> Any:
    """Return a torch tensor or a pandas table as a NumPy array, and anything else as it is."""
    if not hasattr(value, "detach"):
        return value.to_numpy() if hasattr(value, "to_numpy") else value
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def shown(value: Any) -> str:
    """Return a short, printable form of a user's value, for messages."""
    try:
        return reprlib.repr(float(value) if isinstance(value, Decimal) and not value.is_snan() else value)
    except ValueError:  # an integer too long to print
        return "a huge number"


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """Return the error for a misspelt name, with the nearest match."""
    known = sorted(known)
    by_case = [other for other in known if other.lower() == str(name).lower()]
    close = by_case or difflib.get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known) or 'none'}"
    return BadInput(f"unknown {kind} {shown(name)}; {hint}")


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """Return the fraction with the smallest denominator in [low, high], by continued fractions."""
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
    """Return the simplest fraction that the float may stand for, so that 1/3 is exactly a third."""
    exact = Fraction(*number.as_integer_ratio())
    if exact.denominator == 1 or abs(exact) < Fraction(1, 2**52):
        # Any huge numerator or denominator is as simple as the next: keep the digits as typed.
        return sp.Rational(str(number))
    # A float64 has often been computed. A few ulps of a narrower float would already be another number.
    ulps = _ULPS if isinstance(number, float) else Fraction(1, 2)
    slack = ulps * Fraction(*np.spacing(np.abs(number)).as_integer_ratio())
    return sp.Rational(simplest_between(exact - slack, exact + slack))


def rounding_of(value: Any) -> float:
    """Return the share by which the coarsest float in some input may be off. It is 0 if there is no float."""
    if isinstance(value, sp.Rational | int | str | None):
        return 0.0
    if isinstance(value, Mapping | list | tuple):
        return max(map(rounding_of, value.values() if isinstance(value, Mapping) else value), default=0.0)
    if isinstance(value, sp.Basic | sp.MatrixBase):
        bits = [x._prec for x in value.atoms(sp.Float)]
    elif hasattr(value, "detach"):  # of torch's floats of two bytes, bfloat16 is the coarser
        bits = [{2: 8, 4: 24}.get(value.element_size(), 53)] if value.is_floating_point() else []
    elif isinstance(value, float) or hasattr(value, "__array__"):
        kind = np.asarray(value).dtype
        bits = [np.finfo(kind).nmant + 1] if kind.kind == "f" else []
    else:
        return getattr(value, "_rounding", 0.0)
    return max((max(2.0 ** (2 - x), FLOAT64_ROUNDING) for x in bits), default=0.0)


def _from_sympy_float(number: sp.Float) -> sp.Rational:
    if number._prec > 53:
        return sp.Rational(number)
    return rational(float(number)) if math.isfinite(float(number)) else sp.oo


def _expression(value: Any) -> sp.Expr | None:
    value = without_tensor(value)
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
    """Read a finite real number or SymPy expression."""
    result = value if isinstance(value, sp.Rational) else _expression(value)
    if isinstance(result, sp.Rational) and abs(result.p) <= MAX_MAGNITUDE:  # large matrices are checked many times
        return result
    if result is None or result.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) or result.is_real is False:
        raise BadInput(f"{name} must be a finite real number or SymPy expression, got {shown(value)}")
    if result.is_number and abs(result) > MAX_MAGNITUDE:
        raise BadInput(f"{name} must be at most {MAX_MAGNITUDE:.0e} in size, got {shown(value)}")
    return result


def nonnegative(name: str, value: Any) -> sp.Expr:
    result = scalar(name, value)
    if result.is_negative:
        raise BadInput(f"{name} must be 0 or more, got {shown(value)}")
    return result


def count(name: str, value: Any, *, least: int = 1) -> sp.Expr:
    """Read a whole number, or an expression that may become one."""
    result = _expression(value)
    if (
        result is None
        or result.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)
        or result.is_integer is False
        or (result - least).is_negative
    ):
        raise BadInput(f"{name} must be a whole number, {least} or more, got {shown(value)}")
    return scalar(name, result)


def whole(name: str, value: Any, least: int, most: int) -> int:
    """Read a plain integer within limits. 1e6 counts as one."""
    result = _expression(value)
    if result is None or not result.is_Integer or not least <= result <= most:
        raise BadInput(f"{name} must be a whole number from {least:,} to {most:,}, got {shown(value)}")
    return int(result)


def between(name: str, value: Any, low: float, high: float) -> float:
    """Read a plain float strictly between two limits."""
    result = _expression(value)
    if result is None or not (result.is_number and result.is_real and low < float(result) < high):
        raise BadInput(f"{name} must be a number above {low:g} and below {high:g}, got {shown(value)}")
    return float(result)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise BadInput(f"{name} must be True or False, got {shown(value)}")
    return bool(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise BadInput(f"{name} must be one of {', '.join(map(repr, options))}, got {shown(value)}")
    return str(value)


def path(name: str, value: Any) -> Path:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise BadInput(f"{name} must be the path of a file, got {shown(value)}")
    return Path(os.path.expanduser(text))


def is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray) or hasattr(value, "detach") or hasattr(value, "to_numpy"):
        return bool(value.ndim > 0)
    return isinstance(value, list | tuple | range | sp.MatrixBase)


def is_abstract(value: object) -> TypeGuard[sp.MatrixExpr]:
    """Tell whether a value is a matrix without explicit entries, such as a `MatrixSymbol`."""
    return isinstance(value, sp.MatrixExpr) and not isinstance(value, sp.MatrixBase)


def can_be_explicit(matrix: sp.MatrixExpr) -> bool:
    return not matrix.has(sp.MatrixSymbol) and all(x.is_Integer and x <= MAX_MATRIX for x in sp.Tuple(*matrix.shape))


def _abstract(name: str, value: sp.MatrixExpr, cols: sp.Expr | int, shape: str) -> sp.MatrixExpr:
    if value.cols != cols:
        raise BadInput(f"{name} must be {shape}, but {shown(value)} is {value.rows}×{value.cols}")
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
        raise BadInput(f"{name} must be finite and real, got {shown(value)}")
    return value.xreplace({x: _from_sympy_float(x) for x in value.atoms(sp.Float)})


def is_zero(operator: MatrixLike) -> bool:
    if is_abstract(operator):
        return bool(operator.is_ZeroMatrix)
    return bool(operator.is_zero_matrix if operator.is_Matrix else operator == 0)


def plainest(operator: MatrixLike) -> MatrixLike:
    """Return an explicit multiple of I as a scalar."""
    is_scalar = isinstance(operator, sp.MatrixBase) and len(set(operator.diagonal())) == 1 and operator.is_diagonal()
    return operator[0, 0] if is_scalar else operator


def several(name: str, value: Any, kind: type[Item], most: int, kinds: str = "") -> tuple[Item, ...]:
    """Read one or more of a kind, as a tuple."""
    items = (value,) if isinstance(value, kind) else tuple(islice(value, most + 1)) if np.iterable(value) else ()
    if not 1 <= len(items) <= most or not all(isinstance(item, kind) for item in items):
        raise BadInput(f"{name} must be a list of 1 to {most:,} {kinds or kind.__name__}, got {shown(value)}")
    return items


def finite_array(name: str, value: Any) -> Array:
    try:
        array = np.asarray(without_tensor(value))
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise BadInput(f"{name} must be an array of finite real numbers, got {shown(value)}")
    return array.astype(float, copy=False)


def _rows(name: str, value: Any) -> list[Any]:
    rows = value.tolist() if isinstance(value, sp.MatrixBase | np.matrix) else list(without_tensor(value))
    if not 1 <= len(rows) <= MAX_MATRIX:
        raise BadInput(f"{name} must have 1 to {MAX_MATRIX} rows, got {len(rows)}")
    return rows


def vector(name: str, value: Any) -> sp.ImmutableMatrix:
    """Read a column vector, from a flat sequence or a single row or column."""
    if is_abstract(value):
        value = _abstract(name, value, 1, "a d×1 column")
        return vector(name, value.as_explicit()) if can_be_explicit(value) else value
    if not is_array(value):
        raise BadInput(f"{name} must be a vector of length d, got {shown(value)}")
    entries = _rows(name, value)
    if len(entries) == 1 and is_array(entries[0]):
        entries = _rows(name, entries[0])
    entries = [x[0] if is_array(x) and len(x) == 1 else x for x in entries]
    if any(map(is_array, entries)):
        raise BadInput(f"{name} must be a vector of length d, got the matrix {shown(value)}")
    return sp.ImmutableMatrix([scalar(f"{name}[{i}]", x) for i, x in enumerate(entries)])


def square(name: str, value: Any) -> sp.ImmutableMatrix:
    rows = _rows(name, value)
    if not all(is_array(row) and len(row) == len(rows) for row in rows):
        raise BadInput(f"{name} must be a scalar or a square d×d matrix, got {shown(value)}")
    return rectangle(name, rows)


def rectangle(name: str, value: Any) -> sp.ImmutableMatrix:
    rows = _rows(name, value)
    if not all(is_array(row) and len(row) == len(rows[0]) for row in rows):
        raise BadInput(f"{name} must be a matrix, with rows of one length, got {shown(value)}")
    read = each(rows, "rows", name) if len(rows) > _SLOW_ROWS else rows
    return sp.ImmutableMatrix(
        [[scalar(f"{name}[{i}, {j}]", x) for j, x in enumerate(row)] for i, row in enumerate(read)]
    )


def operator(name: str, value: Any) -> MatrixLike:
    """Read a square matrix, or a scalar that stands for that multiple of I."""
    if is_abstract(value):
        value = _abstract(name, value, value.rows, "a scalar or a square d×d matrix")
        return square(name, value.as_explicit()) if can_be_explicit(value) else value
    return square(name, value) if is_array(value) else scalar(name, value)


def _spectrum(entries: Array) -> tuple[Array, Array, Array]:
    """Return the deviations, and the correlations' eigenvalues and axes, which do not depend on the units."""
    scale = np.sqrt(entries.diagonal())
    divisor = np.where(scale > 0, scale, np.sqrt(entries.max()) or 1)
    return divisor, *np.linalg.eigh(entries / divisor / divisor[:, None])


def covariance(name: str, value: Any) -> MatrixLike:
    """Read a symmetric matrix without negative eigenvalues, or a scalar that stands for that multiple of I."""
    if is_abstract(value) and is_abstract(value := operator(name, value)):
        if value.as_coeff_mmul()[0].is_negative:
            raise BadInput(f"{name} must be positive semidefinite, got {shown(value)}")
        return value
    if not is_array(value):
        return nonnegative(name, value)
    matrix = square(name, value)
    if matrix.free_symbols:
        symmetric = (matrix - matrix.T).expand().is_zero_matrix
    else:
        entries = floats(matrix)
        symmetric = np.abs(entries - entries.T).max() <= _ROUNDED * np.abs(entries).max()
    if not symmetric:
        raise BadInput(f"{name} must be symmetric, got {shown(value)}")
    matrix = (matrix + matrix.T) / 2  # a computed covariance is symmetric only up to rounding
    negative = BadInput(f"{name} must be positive semidefinite, but it has a negative eigenvalue")
    if any(x.is_negative for x in matrix.diagonal()):
        raise negative
    if matrix.free_symbols or matrix.is_diagonal():
        return matrix
    scale, eigenvalues, axes = _spectrum(floats(matrix))
    if eigenvalues[0] < -_ROUNDED:
        raise negative
    # Rounding moves the zero eigenvalues of a singular matrix to either side.
    is_float32 = getattr(without_tensor(value), "dtype", None) == np.float32
    zero = eigenvalues < (_ROUNDED if is_float32 or eigenvalues[0] < -_SINGULAR else _SINGULAR)
    if np.abs(eigenvalues[zero]).max(initial=0) < _SINGULAR:
        return matrix
    factor = scale[:, None] * axes[:, ~zero] * np.sqrt(eigenvalues[~zero])
    return covariance(name, factor @ factor.T)


def is_singular(covariance: MatrixLike) -> bool:
    """Tell whether a covariance is singular. With symbols, it counts as such only if its diagonal shows it."""
    if is_abstract(covariance):
        return is_zero(covariance)
    if not covariance.is_Matrix or covariance.free_symbols or covariance.is_diagonal():
        return 0 in (list(covariance.diagonal()) if covariance.is_Matrix else [covariance])
    return bool(_spectrum(floats(covariance))[1][0] <= _SINGULAR)


def numeric_rank(covariance: sp.MatrixBase) -> int:
    return int((_spectrum(floats(covariance))[1] > _SINGULAR).sum())


def symmetric_root(covariance: MatrixLike, d: int) -> Array:
    """Return Σ^½ of a numeric covariance, with the same rank."""
    entries = dense(covariance, d)
    if not covariance.is_Matrix or covariance.is_diagonal():
        return np.sqrt(entries)
    scale, eigenvalues, axes = _spectrum(entries)
    kept = eigenvalues > _SINGULAR
    left, singular, _ = np.linalg.svd(scale[:, None] * axes[:, kept] * np.sqrt(eigenvalues[kept]), full_matrices=False)
    return (left * singular) @ left.T


def floats(matrix: sp.MatrixBase) -> Array:
    result = np.zeros(matrix.shape)
    for index, entry in matrix.todok().items():
        result[index] = entry.p / entry.q if entry.is_Rational else float(entry)
    return result


def dense(operator: Any, d: int) -> Array:
    """Return a matrix as floats. A scalar stands for that multiple of I."""
    return floats(operator) if operator.is_Matrix else float(operator) * np.eye(d)
