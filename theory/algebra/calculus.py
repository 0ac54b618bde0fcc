"""This module gives derivatives of traces and determinants. SymPy's own raise, or are silently 0."""

from collections.abc import Collection, Set
from typing import TypeAlias

import sympy as sp

from theory.algebra import powers
from theory.algebra.polynomials import opened
from theory.algebra.reading import marked, read_matrix, read_scalar, tidied, written
from theory.algebra.words import Invariant, Letter, Sum, as_sum, spell, total
from theory.models import Unsupported, abstract

Variable: TypeAlias = sp.Symbol | sp.MatrixSymbol


def _direction(x: sp.MatrixSymbol) -> sp.MatrixSymbol:
    """Return the change of a matrix symbol, under a name that no formula has."""
    return sp.MatrixSymbol("#change", *x.shape)


def _of_scalar(scalar: sp.Expr, x: Variable) -> sp.Expr:
    parts = [sp.S.Zero if x.is_Matrix else scalar.diff(x)]
    for invariant in scalar.atoms(Invariant):
        change = _of_matrix(invariant.matrix, x)
        if invariant.kind is sp.Determinant:
            change = powers.inverse(invariant.matrix) * change * invariant
        if change.terms:
            parts.append(scalar.diff(invariant) * change.trace())
    return sp.Add(*parts)


def _of_letter(letter: Letter, x: Variable) -> Sum:
    if x not in letter.written.free_symbols:
        return Sum((), letter.shape)
    if not letter.power.is_Integer:
        raise Unsupported(f"{x} stands under the root of a matrix, which has no short derivative")
    if isinstance(letter.base, Sum):
        change = _of_matrix(letter.base, x)
    elif letter.is_explicit:
        change = as_sum(Letter(letter.explicit.applyfunc(lambda entry: _of_scalar(entry, x))))
    else:
        change = as_sum(Letter(_direction(x), is_transposed=letter.is_transposed))
    if (power := int(letter.power)) == 1:
        return change
    before = range(power) if power > 0 else range(power, 0)
    parts = (as_sum(letter.to_the(k)) * change * as_sum(letter.to_the(power - 1 - k)) for k in before)
    return total(parts, letter.shape) * sp.sign(power)


def _of_matrix(matrix: Sum, x: Variable) -> Sum:
    parts = []
    for word, scale in matrix.terms:
        parts.append(spell(word, matrix.shape) * _of_scalar(scale, x))
        for k, letter in enumerate(word):
            changed = _of_letter(letter, x).terms
            parts += [spell(word[:k] + inner + word[k + 1 :], matrix.shape) * (scale * y) for inner, y in changed]
    return total(parts, matrix.shape)


def _gradient(scalar: sp.Expr, x: sp.MatrixSymbol) -> Sum:
    """Return the G for which the change is tr(Gᵀ·direction)."""
    return opened(_of_scalar(scalar, x), _direction(x))


def derivative(expression: sp.Expr, x: Variable, symmetric: Set[sp.MatrixSymbol]) -> sp.Expr:
    """Differentiate a formula. In a matrix symbol that gives the matrix of the derivatives in its entries."""
    if expression.is_Matrix:
        raise Unsupported("a derivative in a matrix has to be the last one")
    sizes = {size for matrix in expression.atoms(sp.MatrixSymbol) for size in abstract.symbols_in(matrix) - {matrix}}
    if x in sizes:
        raise Unsupported(f"{x} is the size of the matrices, so their traces have no derivative in it")
    scalar = read_scalar(marked(expression, symmetric - {x}))
    if x in symmetric:  # it can move only in symmetric directions
        gradient = read_matrix(marked(_gradient(scalar, x).written, symmetric))
        return written(((gradient + gradient.T) * sp.S.Half).written)
    return written(_gradient(scalar, x).written if x.is_Matrix else tidied(_of_scalar(scalar, x)))


def is_quadratic(expression: sp.Expr, variables: Collection[Variable]) -> bool:
    """Say whether a formula in traces is a polynomial of degree at most 2 in these symbols together."""
    scale = sp.Dummy(real=True)
    scaled = read_scalar(expression.xreplace({x: scale * x for x in variables}))
    is_inside = any(x.meaning.has(scale) for x in scaled.atoms(Invariant))
    return not is_inside and bool(scaled.is_polynomial(scale)) and sp.degree(scaled, scale) <= 2
