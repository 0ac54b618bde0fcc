"""Turn what users pass into exact SymPy values, or refuse it with the reason."""

import difflib
import math
import numbers
import os
import reprlib
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeGuard, TypeVar

import mpmath
import numpy as np
import sympy as sp
from flint import fmpq
from numpy.typing import NDArray

from theory.models.errors import BadInput

Array = NDArray[np.float64]
Item = TypeVar("Item")
# A description turns what it is given into SymPy values, and those are what code reads from it.
Scalar: TypeAlias = sp.Expr
MatrixLike: TypeAlias = sp.Expr | sp.MatrixBase

MAX_MAGNITUDE = 10**100
MAX_MATRIX = 256
_ULPS = 4  # by which a float64 may be off, as it has often been computed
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


def wrong(name: str, wanted: str, value: Any) -> BadInput:
    """Return the error for an argument that is not what it must be."""
    return BadInput(f"{name} must be {wanted}, got {shown(value)}")


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """Return the error for a misspelt name, with the nearest match."""
    known = sorted(known)
    close = [x for x in known if x.lower() == str(name).lower()] or difflib.get_close_matches(str(name), known)
    hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known) or 'none'}"
    return BadInput(f"unknown {kind} {shown(name)}; {hint}")


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def _simplest(low: fmpq, high: fmpq) -> fmpq:
    """Return the fraction with the smallest denominator in [low, high], by continued fractions."""
    if (ceiling := low.ceil()) <= high:
        return fmpq(ceiling)
    floor = ceiling - 1
    return floor + 1 / _simplest(1 / (high - floor), 1 / (low - floor))


def simplest_near(number: Any, slack: float) -> sp.Rational:
    """Return the simplest fraction that is off by at most the slack."""
    size, reach = (fmpq(*abs(x).as_integer_ratio()) for x in (number, slack))
    found = _simplest(size - reach, size + reach)
    return sp.Rational(int(found.p if number > 0 else -found.p), int(found.q))


def rational(number: float | np.floating) -> sp.Rational:
    """Return the simplest fraction that the float may stand for, so that 1/3 is exactly a third."""
    if number.is_integer() or abs(float(number)) < 2**-52:
        return sp.Rational(str(number))  # any huge numerator or denominator is as simple as the next
    ulps = _ULPS if isinstance(number, float) else 0.5  # a few ulps of a narrower float would be another number
    return simplest_near(number, ulps * float(np.spacing(np.abs(number))))


def rounding_of(value: Any) -> float:
    """Return the share by which the coarsest float in some input may be off. It is 0 if there is no float."""
    if isinstance(value, Mapping | list | tuple):
        return max(map(rounding_of, value.values() if isinstance(value, Mapping) else value), default=0.0)
    if isinstance(value, sp.Basic | sp.MatrixBase):
        bits = min((x._prec for x in value.atoms(sp.Float)), default=0)
    elif hasattr(value, "detach") and str(value.dtype).endswith("float16"):  # NumPy has no bfloat16, the coarser one
        bits = 8
    elif isinstance(value, float) or hasattr(value, "__array__"):
        kind = np.asarray(without_tensor(value)).dtype
        bits = np.finfo(kind).nmant + 1 if kind.kind == "f" else 0
    else:
        return getattr(value, "_rounding", 0.0)
    return max(2.0 ** (2 - bits), FLOAT64_ROUNDING) if bits else 0.0


def _without_floats(formula: sp.Expr) -> sp.Expr | None:
    """Put fractions in place of a formula's floats. It gives None if a part is infinite or imaginary."""
    if formula.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
        return None
    read = {x: _expression(float(x)) if x._prec <= 53 else sp.Rational(x) for x in formula.atoms(sp.Float)}
    return None if None in read.values() else formula.xreplace(read)


def _expression(value: Any) -> sp.Expr | None:
    """Return a finite real number, or a formula for one, exactly. Anything else gives None."""
    value = without_tensor(value)
    match value := value[()] if isinstance(value, np.ndarray) else value:
        case numbers.Rational() if not isinstance(value, bool):
            return sp.sympify(value, strict=True)
        case float() | np.floating() if math.isfinite(value):
            return rational(value)
        case Decimal() if value.is_finite() and abs(value.adjusted()) < 400:
            return sp.Rational(Fraction(value))
        case mpmath.mpf():
            return _without_floats(sp.Float(value, precision=max(53, value.bc)))
        case sp.Expr(is_Matrix=False) if value.is_real is not False:
            return _without_floats(value)
    return None


def scalar(name: str, value: Any) -> sp.Expr:
    """Read a finite real number or SymPy expression."""
    if isinstance(value, sp.Rational) and abs(value.p) <= MAX_MAGNITUDE:  # large matrices are checked many times
        return value
    if (result := _expression(value)) is None:
        raise wrong(name, "a finite real number or SymPy expression", value)
    if result.is_number and float(abs(result)) > float(MAX_MAGNITUDE):
        raise wrong(name, f"at most {MAX_MAGNITUDE:.0e} in size", value)
    return result


def nonnegative(name: str, value: Any) -> sp.Expr:
    if (result := scalar(name, value)).is_negative:
        raise wrong(name, "0 or more", value)
    return result


def count(name: str, value: Any, least: int = 1, most: int = MAX_MAGNITUDE) -> sp.Expr:
    """Read a whole number, or an expression that may become one."""
    result = _expression(value)
    if result is None or result.is_integer is False or (result - least).is_negative:
        raise wrong(name, f"a whole number, {least} or more", value)
    if result.is_number and result > most:
        raise wrong(name, f"at most {most:,g}", value)
    return result


def whole(name: str, value: Any, least: int, most: int) -> int:
    """Read a plain integer within limits. 1e6 counts as one."""
    if not (isinstance(result := _expression(value), sp.Integer) and least <= result <= most):
        raise wrong(name, f"a whole number from {least:,} to {most:,}", value)
    return int(result)


def between(name: str, value: Any, low: float, high: float) -> float:
    """Read a plain float strictly between two limits."""
    result = _expression(value)
    if result is None or not (result.is_comparable and low < float(result) < high):
        raise wrong(name, f"a number above {low:g} and below {high:g}", value)
    return float(result)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong(name, "True or False", value)
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise wrong(name, f"one of {', '.join(map(repr, options))}", value)
    return str(value)


def path(name: str, value: Any) -> Path:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise wrong(name, "the path of a file", value)
    return Path(os.path.expanduser(text))


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple | range | sp.MatrixBase) or getattr(value, "ndim", 0) > 0


def is_abstract(value: object) -> TypeGuard[sp.MatrixExpr]:
    """Tell whether a value is a matrix without explicit entries, such as a `MatrixSymbol`."""
    return isinstance(value, sp.MatrixExpr) and not isinstance(value, sp.MatrixBase)


def can_be_explicit(matrix: sp.MatrixExpr) -> bool:
    return not matrix.has(sp.MatrixSymbol) and all(x.is_Integer and x <= MAX_MATRIX for x in sp.Tuple(*matrix.shape))


def is_matrix(value: Any) -> bool:
    """Tell whether a user's value is a vector or a matrix, with or without explicit entries."""
    return is_array(value) or is_abstract(value)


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
        raise wrong(name, f"a list of 1 to {most:,} {kinds or kind.__name__}", value)
    return items


def finite_array(name: str, value: Any) -> Array:
    try:
        array = np.asarray(without_tensor(value))
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise wrong(name, "an array of finite real numbers", value)
    return array.astype(float, copy=False)


def _rows(name: str, value: Any) -> list[Any]:
    """List the rows of an array, or the entries of a row. A number stands for a row of one entry."""
    if not is_array(value):
        return [value]
    rows = value.tolist() if isinstance(value, sp.MatrixBase | np.matrix) else without_tensor(value)
    if not 1 <= len(rows) <= MAX_MATRIX:
        raise BadInput(f"{name} must have 1 to {MAX_MATRIX} rows, got {len(rows)}")
    return rows


def rectangle(name: str, value: Any) -> sp.MatrixExpr:
    """Read a matrix of any shape. A flat sequence is a column, and a matrix symbol stays as it is."""
    if is_abstract(value):
        if (exact := _without_floats(value)) is None:
            raise wrong(name, "finite and real", value)
        if not can_be_explicit(exact):
            return exact
        value = exact.as_explicit()
    rows = [_rows(name, row) for row in _rows(name, value)]
    if not is_array(value) or len(set(map(len, rows))) > 1:
        raise wrong(name, "a vector, or a matrix with rows of one length", value)
    return sp.ImmutableMatrix([[scalar(f"each entry of {name}", x) for x in row] for row in rows])


def vector(name: str, value: Any) -> sp.MatrixExpr:
    """Read a column vector, from a flat sequence or a single row or column."""
    matrix = rectangle(name, value)
    if matrix.rows == 1 and not is_abstract(matrix):
        return matrix.T
    if matrix.cols != 1:
        raise wrong(name, "a vector of length d, or a d×1 column", value)
    return matrix


def operator(name: str, value: Any) -> MatrixLike:
    """Read a square matrix, or a scalar that stands for that multiple of I."""
    if not is_matrix(value):
        return scalar(name, value)
    matrix = rectangle(name, value)
    if matrix.rows != matrix.cols:
        raise wrong(name, "a scalar or a square d×d matrix", value)
    return matrix


def _factor(covariance: sp.MatrixBase, least: float = _SINGULAR) -> tuple[Array, Array]:
    """Return the eigenvalues of the correlations, which do not depend on the units, and an F with Σ = FFᵀ.

    F has a column for each eigenvalue above the least.
    """
    entries = floats(covariance)
    scale = np.sqrt(np.where(entries.diagonal() > 0, entries.diagonal(), abs(entries).max() or 1))
    eigenvalues, axes = np.linalg.eigh(entries / scale / scale[:, None])
    kept = eigenvalues > least
    return eigenvalues, scale[:, None] * axes[:, kept] * np.sqrt(eigenvalues[kept])


def is_nearly_symmetric(matrices: Array, share: float) -> bool:
    return abs(matrices - matrices.swapaxes(-1, -2)).max() <= share * abs(matrices).max()


def covariance(name: str, value: Any) -> MatrixLike:
    """Read a symmetric matrix without negative eigenvalues, or a scalar that stands for that multiple of I."""
    if not is_matrix(value):
        return nonnegative(name, value)
    matrix = operator(name, value)
    negative = BadInput(f"{name} must be positive semidefinite, but it has a negative eigenvalue")
    if is_abstract(matrix):
        if matrix.as_coeff_mmul()[0].is_negative:
            raise negative
        return matrix
    if matrix.free_symbols:
        is_symmetric = (matrix - matrix.T).expand().is_zero_matrix
    else:
        is_symmetric = is_nearly_symmetric(floats(matrix), _ROUNDED)
    if not is_symmetric:
        raise wrong(name, "symmetric", value)
    matrix = (matrix + matrix.T) / 2  # a computed covariance is symmetric only up to rounding
    if any(x.is_negative for x in matrix.diagonal()):
        raise negative
    if matrix.free_symbols or matrix.is_diagonal():
        return matrix
    eigenvalues, factor = _factor(matrix, _ROUNDED)
    if eigenvalues[0] < -_ROUNDED:
        raise negative
    # Rounding moves the zero eigenvalues of a singular matrix to either side.
    is_rounded = eigenvalues[0] < -_SINGULAR or getattr(without_tensor(value), "dtype", None) == np.float32
    if not is_rounded or (abs(eigenvalues[eigenvalues < _ROUNDED]) < _SINGULAR).all():
        return matrix
    return covariance(name, factor @ factor.T)


def rank(covariance: MatrixLike, d: sp.Expr) -> sp.Expr | None:
    """Return the rank at all but special values of the symbols, or None where that is hard to tell."""
    if not isinstance(covariance, sp.MatrixBase):
        return sp.S.Zero if is_zero(covariance) else d
    if covariance.is_diagonal():
        return sp.Integer(len(covariance.values()))
    if covariance.free_symbols:
        return None if 0 in covariance.diagonal() else d
    return sp.Integer(_factor(covariance)[1].shape[1])


def is_singular(covariance: MatrixLike) -> bool:
    """Tell whether a covariance is singular. With symbols, it counts as such only if its diagonal shows it."""
    size = getattr(covariance, "rows", 1)
    return rank(covariance, size) != size


def symmetric_root(covariance: MatrixLike, d: int) -> Array:
    """Return Σ^½ of a numeric covariance, with the same rank."""
    if not covariance.is_Matrix or covariance.is_diagonal():
        return np.sqrt(dense(covariance, d))
    left, singular, _ = np.linalg.svd(_factor(covariance)[1], full_matrices=False)
    return (left * singular) @ left.T


def floats(matrix: sp.MatrixBase) -> Array:
    result = np.zeros(matrix.shape)
    for index, entry in matrix.todok().items():
        result[index] = entry.p / entry.q if entry.is_Rational else float(entry)
    return result


def dense(operator: Any, d: int) -> Array:
    """Return a matrix as floats. A scalar stands for that multiple of I."""
    return floats(operator) if operator.is_Matrix else float(operator) * np.eye(d)


# A description's field is declared by one of these types, which names the function that reads it.
Real: TypeAlias = Annotated[Scalar, scalar]
NonNegative: TypeAlias = Annotated[Scalar, nonnegative]
Count: TypeAlias = Annotated[Scalar, count]
Operator: TypeAlias = Annotated[MatrixLike, operator]
Covariance: TypeAlias = Annotated[MatrixLike | None, covariance]
Flag: TypeAlias = Annotated[bool, flag]
