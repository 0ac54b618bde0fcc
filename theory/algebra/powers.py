"""This module gives inverses, roots and determinants of sums of words, in the form that a person would write."""

import sympy as sp

from theory.algebra.words import Definite, Invariant, Letter, Sum, Word, alone, as_sum, times
from theory.models import Unsupported, abstract
from theory.models.errors import BadInput

MAX_POWER = 16  # of a sum or a product


def _is_square(letter: Letter) -> bool:
    return bool(letter.shape[0] == letter.shape[1])


def _common_start(words: list[Word], *, invertible: bool) -> Letter | None:
    """Return the power of one base that every word starts with.

    With `invertible`, a symbol's inverse in any of them too.
    """
    for first in (word[0] for word in words if word and not word[0].is_explicit):
        least = min(word[0].power if word and word[0].has_base_of(first) else 0 for word in words)
        if least > 0 or (least < 0 and invertible and first.variable and not isinstance(first.base, Sum)):
            return first.to_the(least)
    return None


def _without_start(matrix: Sum, start: Letter) -> Sum:
    return as_sum(start.to_the(-start.power)) * matrix


def split(matrix: Sum, *, fully: bool = False) -> tuple[sp.Expr, list[Sum]]:
    """Return a scalar and square factors, by taking out what all words share at either end."""
    if matrix.multiple is not None:
        return matrix.multiple, []
    if len(matrix.terms) == 1:
        ((word, x),) = matrix.terms
        return x, [alone((letter,)) for letter in word] if all(map(_is_square, word)) else [alone(word)]
    if start := _common_start([word for word, _ in matrix.terms], invertible=fully):
        x, factors = split(_without_start(matrix, start), fully=fully)
        return x, [as_sum(start), *factors]
    if end := _common_start([word for word, _ in matrix.T.terms], invertible=fully):
        x, factors = split(_without_start(matrix.T, end).T, fully=fully)
        return x, [*factors, as_sum(end.T)]
    return sp.S.One, [matrix]


def only_letter(matrix: Sum) -> Letter | None:
    if len(matrix.terms) == 1 and len(matrix.terms[0][0]) == 1 and matrix.terms[0][1] == 1:
        return matrix.terms[0][0][0]
    return None


def _inverse_of_factor(matrix: Sum) -> Sum:
    letter = only_letter(matrix)
    if letter is None:
        return as_sum(Letter(matrix, sp.S.NegativeOne))
    if letter.is_explicit:
        return as_sum(Letter(abstract.explicit_power(letter.base, sp.S.NegativeOne)))
    return as_sum(letter.to_the(-letter.power))


def inverse(matrix: Sum) -> Sum:
    x, factors = split(matrix)
    if x == 0:
        raise BadInput("a matrix that is zero has no inverse")
    return times(Sum.identity(matrix.rows), *map(_inverse_of_factor, reversed(factors))) * (1 / x)


def power(matrix: Sum, exponent: sp.Expr) -> Sum:
    """Raise a matrix to a power, with the principal root. √(A²) stays, since it need not be A."""
    if not exponent.is_Rational:
        raise Unsupported(f"a power of a matrix must be a whole number or a fraction, got {exponent}")
    letter = only_letter(matrix)
    if letter and not letter.is_explicit and (exponent.is_Integer or abs(letter.power) <= 1):
        joined = letter.power * exponent
        if not isinstance(letter.base, Sum) or abs(joined) <= MAX_POWER:
            return as_sum(letter.to_the(joined))
    if abs(exponent) > MAX_POWER:
        raise Unsupported(f"a sum or product of matrix symbols can be raised to powers up to {MAX_POWER}")
    if exponent.is_Integer:
        return times(Sum.identity(matrix.rows), *[matrix if exponent >= 0 else inverse(matrix)] * abs(exponent))
    if matrix.is_zero_matrix and exponent > 0:
        return matrix
    if matrix.multiple is not None:
        return Sum.identity(matrix.rows) * matrix.multiple**exponent
    if len(matrix.terms) == 1 and (x := matrix.terms[0][1]) != 1 and x.is_nonnegative:
        return power(alone(matrix.terms[0][0]), exponent) * x**exponent
    return as_sum(Letter(matrix, exponent))


def determinant_of_factor(matrix: Sum) -> sp.Expr:
    letter = only_letter(matrix)
    if letter and letter.is_explicit:
        return letter.explicit.det()
    if letter and letter.power != 1 and (letter.power.is_Integer or isinstance(letter.base, Definite)):
        return determinant(as_sum(letter.to_the(1))) ** letter.power
    simplest = min(matrix, matrix.T, key=lambda x: (x.name.count("!"), x.name))
    return Invariant(sp.Determinant, simplest)


def determinant(matrix: Sum) -> sp.Expr:
    x, factors = split(matrix)
    return x**matrix.rows * sp.Mul(*map(determinant_of_factor, factors))
