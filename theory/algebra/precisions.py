"""The inverse of an explicit precision I − 2ΣQ, and the conditions under which it is definite.

Its eigenvalues are real, as those of the symmetric I − 2Σ^½QΣ^½ are.
"""

import math
from decimal import Decimal
from typing import TypeAlias

import mpmath
import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from theory.algebra import rounded
from theory.algebra.rounded import WAYS_ROUND, Rounded, is_diagonal
from theory.models.values import MatrixLike, Unsupported, is_singular

Explicit: TypeAlias = sp.MatrixBase | Rounded

FACTOR_SYMBOLS = 8  # factoring takes minutes with many more
_EXACT_BITS = 64
_SYMBOLIC_SIZE = 5
_MAX_TERMS = 5000  # of a determinant, by a generous estimate
_CLEAR = 1e-6  # an eigenvalue of this relative size has the sign that float64 gives it


def factored(expression: sp.Expr) -> sp.Expr:
    """A normal form, which is the factored one where that is affordable."""
    return sp.factor(expression) if len(expression.free_symbols) <= FACTOR_SYMBOLS else sp.expand(expression)


def reciprocal(expression: sp.Expr) -> sp.Expr:
    """As one fraction: v²/(v² − 2), not 1/(1 − 2/v²)."""
    numerator, denominator = sp.fraction(sp.together(expression))
    return denominator / numerator


def _check_symbolic(rows: list[set[sp.Expr]]) -> None:
    """Of a full matrix, from the monomials in each row."""
    size, monomials = len(rows), set().union(*rows)
    if size > _SYMBOLIC_SIZE:
        raise Unsupported(
            f"expand inverts symbolic matrices up to {_SYMBOLIC_SIZE}×{_SYMBOLIC_SIZE}, or diagonal ones; {WAYS_ROUND}"
        )
    if min(math.prod(map(len, rows)), math.comb(len(monomials) + size - 1, size)) > _MAX_TERMS:
        count = len(sp.Tuple(*monomials).free_symbols)
        raise Unsupported(
            f"the inverse of this {size}×{size} matrix with {count} symbols is too long to write out; {WAYS_ROUND}"
        )


def _tractable(matrix: Explicit) -> Explicit:
    """Rounded, if it is a full matrix of numbers whose exact inverse would be long."""
    if isinstance(matrix, Rounded):
        if set(matrix.layers) <= {1}:
            return matrix
        if all(np.count_nonzero(x) == np.count_nonzero(x.diagonal()) for x in matrix.layers.values()):
            return matrix.entries()
        _check_symbolic([set(matrix.layers)] * matrix.rows)
    elif is_diagonal(matrix):
        pass
    elif matrix.free_symbols:
        terms = ([x for entry in row for x in sp.Add.make_args(entry.expand())] for row in matrix.tolist())
        _check_symbolic([{x.as_coeff_Mul()[1] for x in row} for row in terms])
    elif not all(x.is_Rational and matrix.rows * x.q.bit_length() <= _EXACT_BITS for x in matrix.values()):
        return rounded.matrix(matrix)
    return matrix


def _leverrier(matrix: Rounded) -> tuple[list[Rounded], list[sp.Expr]]:
    """The coefficients of tᵏ in the adjugate and in the determinant of I + t·matrix."""
    identity = rounded.matrix(sp.ImmutableMatrix.eye(matrix.rows))
    adjugate, determinant = [identity], [sp.S.One]
    for k in range(1, matrix.rows + 1):
        power = matrix * adjugate[-1]
        determinant.append(power.trace() / k)
        adjugate.append(-power + identity * determinant[-1])
    return adjugate[:-1], determinant


def eliminated(matrix: Rounded) -> tuple[Rounded | None, sp.Expr]:
    """The inverse and the determinant of a matrix of numbers, by Gauss–Jordan. A singular one has no inverse."""
    size, determinant, identity = matrix.rows, Decimal(1), np.eye(matrix.rows, dtype=object) * Decimal(1)
    rows = np.hstack([matrix.layers.get(sp.S.One, 0 * identity), identity])
    for k in range(size):
        best = k + int(abs(rows[k:, k]).argmax())
        rows[[k, best]] = rows[[best, k]]
        if not (determinant := determinant * rows[k, k] * (1 if best == k else -1)):
            return None, sp.S.Zero
        pivot_row = rows[k, k:] / rows[k, k]
        rows[:, k:] = rounded.added([rows[:, k:], np.outer(-rows[:, k], pivot_row)])
        rows[k, k:] = pivot_row
    return Rounded(matrix.shape, [(sp.S.One, rows[:, size:])]), rounded.as_float(determinant)


def inverse_and_mass(precision: Explicit) -> tuple[Explicit, sp.Expr]:
    """The mass is det(precision)^(−1/2)."""
    precision = _tractable(precision)
    if isinstance(precision, Rounded) and list(precision.layers) == [1]:
        inverse, determinant = eliminated(precision)
        return inverse, 1 / sp.sqrt(determinant)
    if isinstance(precision, Rounded):
        parts, coefficients = _leverrier(precision + -rounded.matrix(sp.ImmutableMatrix.eye(precision.rows)))
        determinant = rounded.total(coefficients)
        return sum(parts[1:], parts[0]) * (1 / determinant), determinant**-sp.S.Half
    if is_diagonal(precision):
        ratios = [reciprocal(x) for x in precision.diagonal()]
        square = sp.Mul(*ratios)
        is_long = square.is_Rational and square.q.bit_length() > 4 * rounded.DIGITS  # SymPy would try to factor it
        return sp.ImmutableMatrix.diag(*ratios), sp.sqrt(square.evalf(rounded.CARRIED) if is_long else square)
    # Without division, which would look for common factors at every step.
    scale, whole = DomainMatrix.from_Matrix(precision).to_field().clear_denoms(convert=True)
    adjugate, determinant = whole.adj_det()
    scale, determinant = factored(scale.to_sympy()), factored(whole.domain.to_sympy(determinant))
    inverse = sp.ImmutableMatrix(adjugate.to_Matrix()) * (scale / determinant)
    if not scale.is_number:
        return inverse, sp.sqrt(scale**precision.rows / determinant)
    return inverse, (determinant / scale**precision.rows) ** -sp.S.Half


def eigenvalue_sums(matrix: sp.MatrixBase) -> list[sp.Expr]:
    """The trace, …, the determinant. Real eigenvalues are all positive exactly when these are."""
    exact = DomainMatrix.from_Matrix(matrix)
    return [(-1) ** k * exact.domain.to_sympy(x) for k, x in enumerate(exact.charpoly()) if k]


def _rounded_margins(precision: Rounded) -> list[sp.Expr]:
    change = precision + -rounded.matrix(sp.ImmutableMatrix.eye(precision.rows))
    if list(precision.layers) == [1]:
        entries = precision.layers[sp.S.One].astype(float)
        least = np.linalg.eigvals(entries).real.min() if np.isfinite(entries).all() else 0.0
        if abs(least) > _CLEAR * abs(entries).max():
            return [sp.Float(least)]
    elif len(change.layers) == 1:  # a monomial times numbers, whose extreme eigenvalues decide
        ((monomial, numbers),) = change.layers.items()
        with mpmath.workdps(2 * rounded.DIGITS):
            spectrum = [x.real for x in mpmath.eig(mpmath.matrix(numbers.astype(str).tolist()), right=False)]
            noise = max(map(abs, spectrum)) / 10**rounded.DIGITS
            ends = [x for x, sign in ((max(spectrum), 1), (min(spectrum), -1)) if sign * x > noise]
        return [1 + sp.Float(x, rounded.DIGITS) * monomial for x in ends]
    return [rounded.shown(x) for x in _leverrier(precision)[1][1:]]


def margins(precision: Explicit, covariance: MatrixLike) -> list[sp.Expr]:
    """Expressions that are all positive exactly when its eigenvalues are."""
    precision = _tractable(precision)
    if isinstance(precision, Rounded):
        return _rounded_margins(precision)
    if is_diagonal(precision):
        return [rounded.shown(x) for x in precision.diagonal()]
    if covariance.free_symbols or is_singular(covariance):
        return eigenvalue_sums(precision)  # a direction without variance has the eigenvalue 1
    exact = DomainMatrix.from_Matrix(precision * covariance)
    minors = (exact[:k, :k].charpoly()[-1] * (-1) ** k for k in range(1, precision.rows + 1))  # Sylvester
    return [exact.domain.to_sympy(x) for x in minors]
