"""The operations of `gaussian`, where an operand is abstract. A result that is a multiple of I is a scalar."""

from collections.abc import Sequence
from typing import TypeAlias

import sympy as sp

from theory.algebra import powers
from theory.algebra.explicit import SmallestEigenvalue
from theory.algebra.reading import read_matrix
from theory.algebra.words import Invariant, Sum, Symmetric, Word, times
from theory.models import Unsupported, values

Operator: TypeAlias = sp.Expr | sp.MatrixBase | Sum


def any_abstract(*operands: object) -> bool:
    return any(isinstance(x, Sum) or values.is_abstract(x) for x in operands)


def as_words(operator: Operator, size: sp.Expr) -> Sum:
    if isinstance(operator, Sum):
        return operator
    return read_matrix(operator) if operator.is_Matrix else Sum.identity(size) * operator


def plain(matrix: Sum) -> Operator:
    return matrix if matrix.multiple is None else matrix.multiple


def _size(*operators: Operator) -> sp.Expr:
    return next(sp.sympify(x.rows, strict=True) for x in operators if x.is_Matrix)


def transpose(operator: Operator) -> Operator:
    return plain(as_words(operator, _size(operator)).T)


def product(operators: Sequence[Operator]) -> Operator:
    matrices = (as_words(x, _size(x)) for x in operators if x.is_Matrix)
    return plain(times(*matrices) * sp.Mul(*(x for x in operators if not x.is_Matrix)))


def add(a: Operator, b: Operator) -> Operator:
    return plain(as_words(a, _size(a, b)) + as_words(b, _size(a, b)))


def column(vector: Operator, size: sp.Expr) -> Sum:
    """A scalar is that length along the first axis."""
    if vector.is_Matrix:
        return as_words(vector, size)
    if not size.is_number:
        raise Unsupported(
            "with matrix symbols and a symbolic d, a formula in traces cannot tell the first axis; "
            "give prior_mean as a d×1 MatrixSymbol"
        )
    return read_matrix(sp.ImmutableMatrix(sp.eye(size, 1))) * vector


def constant_value(left: Operator, operator: Operator, right: Operator) -> sp.Expr:
    size = _size(left, operator, right)
    return (column(left, size).T * as_words(operator, size) * column(right, size)).trace()


def outer(left: Operator, first: Operator, right: Operator, second: Operator) -> Operator:
    """The operator of (leftᵀ·first·x)(rightᵀ·second·x)."""
    size = _size(left, first, right, second)
    rows = column(left, size).T * as_words(first, size), column(right, size).T * as_words(second, size)
    return plain(rows[0].T * rows[1])


def is_definite(covariance: Sum) -> bool:
    """Whether a covariance is surely invertible, as one of its words is."""
    if len(covariance.terms) > 1:
        return all(_is_square_form(word) and x.is_nonnegative for word, x in covariance.terms) and any(
            is_definite(Sum((term,), covariance.shape)) for term in covariance.terms
        )
    return bool(covariance.terms) and all(
        isinstance(x.base, Symmetric)
        or x.power < 0
        or (x.is_explicit and x.explicit.is_square and not x.explicit.free_symbols and x.explicit.det() != 0)
        for x in covariance.terms[0][0]
    )


def _is_square_form(word: Word) -> bool:
    """UUᵀ, or UΣUᵀ for a covariance symbol Σ."""
    half = len(word) // 2
    is_mirrored = all(y == x.T for x, y in zip(word[:half], word[::-1], strict=False))
    return is_mirrored and (len(word) % 2 == 0 or isinstance(word[half].base, Symmetric))


def _precision(Q: Sum, covariance: Sum) -> Sum:
    return Sum.identity(Q.rows) - covariance * Q * 2


def _whitened_precision(Q: Sum, covariance: Sum) -> tuple[Sum, Sum]:
    """Σ^½ and I − 2Σ^½QΣ^½."""
    root = powers.power(covariance, sp.S.Half)
    return root, Sum.identity(Q.rows) - root * Q * root * 2


def _definite_form(Q: Sum, covariance: Sum) -> Sum:
    """A symmetric matrix that is positive definite exactly when the tilted law exists: the shorter of two."""
    if covariance.multiple is not None:
        return _precision(Q, covariance)
    _, whitened = _whitened_precision(Q, covariance)
    return min(powers.inverse(covariance) - Q * 2, whitened, key=_length) if is_definite(covariance) else whitened


def _length(matrix: Sum) -> int:
    """A root counts for three letters."""
    return sum(1 if x.power.is_Integer else 3 for word, _ in matrix.terms for x in word)


def tilt(Q: Operator, covariance: Operator, d: sp.Expr) -> tuple[sp.Expr, Operator]:
    exponent, spread = as_words(Q, d), as_words(covariance, d)
    precision = _precision(exponent, spread)
    if precision.multiple is not None:
        ratio = sp.factor(1 / precision.multiple)
        return ratio ** (d / 2), plain(spread * ratio)
    mass = 1 / sp.sqrt(powers.determinant(precision))
    if spread.multiple is not None or not is_definite(spread):
        return mass, powers.inverse(precision) * spread
    # Written so that it is its own transpose.
    form, (root, whitened) = _definite_form(exponent, spread), _whitened_precision(exponent, spread)
    if form != whitened:
        return mass, powers.inverse(form)
    return 1 / sp.sqrt(powers.determinant(whitened)), root * powers.inverse(whitened) * root


def margins(Q: Operator, covariance: Operator) -> list[sp.Expr]:
    size = _size(Q, covariance)
    exponent, spread = as_words(Q, size), as_words(covariance, size)
    multiple = _precision(exponent, spread).multiple
    return [Invariant(SmallestEigenvalue, _definite_form(exponent, spread)) if multiple is None else multiple]
