"""The exponential of a linear or a quadratic form turns a Gaussian into another one, times a mass."""

import sympy as sp

from theory.algebra import powers, stein
from theory.algebra.polynomials import by_degree, opened
from theory.algebra.stein import Law
from theory.algebra.words import Definite, Invariant, Letter, Sum, Symmetric, as_sum, is_square_form
from theory.models import Unsupported
from theory.models.nodes import SmallestEigenvalue

_EXACT_DIMENSION = 10**4  # past it, the exact power d/2 of a fraction has too many digits


def _is_definite(covariance: Sum) -> bool:
    """Say whether a covariance is surely invertible, as one of its words is."""
    if len(covariance.terms) > 1:
        return all(is_square_form(word) and x.is_nonnegative for word, x in covariance.terms) and any(
            _is_definite(Sum((term,), covariance.shape)) for term in covariance.terms
        )
    return bool(covariance.terms) and all(isinstance(x.base, Definite) or x.power < 0 for x in covariance.terms[0][0])


def _length(matrix: Sum) -> int:
    """Count the letters of a matrix, and a root for three."""
    return sum(1 if x.power.is_Integer else 3 for word, _ in matrix.terms for x in word)


def quadratic_part(form: sp.Expr, x: sp.MatrixSymbol) -> Sum:
    """Return the symmetric Q of a quadratic xᵀQx + bᵀx + c. Under a covariance T, it has the mean tr(QT) + c."""
    marker = Symmetric("#covariance", x.rows, x.rows)
    law = Law(Sum((), Letter(x).shape), as_sum(Letter(marker)), Sum.identity(1))
    Q = opened(stein.averaged(form, {x: law}), marker)
    return (Q + Q.T) * sp.S.Half


def squeezed(Q: Sum, covariance: Sum, *, as_ratio: bool = True) -> tuple[sp.Expr, Sum, sp.Expr]:
    """Return det(I − 2ΣQ)^(−1/2), the covariance (I − 2ΣQ)⁻¹Σ, and what has to be positive for them to exist.

    A mass reads best as the power of a ratio, but SymPy studies each such power for a twentieth of a second.
    """
    identity, size = Sum.identity(Q.rows), Q.rows
    precision = identity - covariance * Q * 2
    if precision.multiple is not None:
        margin = 1 - sp.factor(1 - precision.multiple)
        numerator, denominator = sp.fraction(sp.together(margin))
        ratio = denominator / numerator
        is_long = ratio.is_number and size.is_number and size > _EXACT_DIMENSION and ratio != 1
        base = ratio.evalf(60 + len(str(size))) if is_long else ratio
        return (
            base ** (size / 2) if as_ratio or base.is_number else (1 / base) ** (-size / 2),
            covariance * ratio,
            margin,
        )
    mass, tilted = 1 / sp.sqrt(powers.determinant(precision)), powers.inverse(precision) * covariance
    if covariance.multiple is None and _is_definite(covariance):  # then it can be written as its own transpose
        root = powers.power(covariance, sp.S.Half)
        plain, whitened = powers.inverse(covariance) - Q * 2, identity - root * Q * root * 2
        precision, tilted = plain, powers.inverse(plain)
        if _length(whitened) < _length(plain):
            mass, precision = 1 / sp.sqrt(powers.determinant(whitened)), whitened
            tilted = root * powers.inverse(whitened) * root
    return mass, tilted, Invariant(SmallestEigenvalue, precision)


def tilt(form: sp.Expr, x: sp.MatrixSymbol, law: Law) -> tuple[sp.Expr, Law, sp.Expr]:
    """Write exp(form) times the law of x as a mass times another law, and give what has to be positive for that.

    The form may be linear in a matrix, or quadratic in a vector.
    """
    parts = by_degree(form, [x])
    if not set(parts) <= ({0, 1, 2} if x.cols == 1 else {0, 1}):
        raise Unsupported(f"an exponent has to be linear in a matrix, or at most quadratic in a vector such as {x}")
    slope = opened(parts.get(1, sp.S.Zero), x)
    exponent = parts.get(0, 0) + (slope.T * law.mean).trace()
    mass, rows, margin = sp.S.One, law.rows, sp.S.One
    if 2 in parts:
        Q = quadratic_part(form, x)
        mass, rows, margin = squeezed(Q, law.rows * law.columns.trace())
        exponent, slope = exponent + (law.mean.T * Q * law.mean).trace(), slope + Q * law.mean * 2
        law = Law(law.mean, rows, Sum.identity(1))
    shift = rows * slope * law.columns
    return mass * sp.exp(exponent + (slope.T * shift).trace() / 2), Law(law.mean + shift, rows, law.columns), margin
