"""This module turns SymPy's matrix expressions into sums of words, and back."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from theory.algebra import powers
from theory.algebra.fractions import factor
from theory.algebra.polynomials import terms_of
from theory.algebra.words import Definite, Invariant, Letter, Sum, Symmetric, as_sum, spelt_out, times, total
from theory.models import Unsupported
from theory.models.nodes import Selector, SmallestEigenvalue

_READABLE = 2000  # products of traces, past which factoring takes many seconds and helps no reader
FACTOR_SYMBOLS = 8  # factoring takes minutes with many more


def marked(
    expression: sp.Basic, definite: Collection[sp.MatrixSymbol], symmetric: Collection[sp.MatrixSymbol] = ()
) -> Any:
    """Return a formula in which those symbols are known to be positive definite, or only symmetric."""
    kinds = dict.fromkeys(symmetric, Symmetric) | dict.fromkeys(definite, Definite)
    return expression.xreplace({x: kind(x.name, *x.shape) for x, kind in kinds.items()})


def written(expression: sp.Basic) -> sp.Basic:
    """Return a formula as users see it: with SymPy's own symbols, traces and determinants."""
    expression = spelt_out(expression)
    return expression.xreplace({x: sp.MatrixSymbol(x.name, *x.shape) for x in expression.atoms(Symmetric)})


@lru_cache(maxsize=4096)
def read_matrix(matrix: sp.MatrixExpr) -> Sum:
    shape = tuple(sp.Tuple(*matrix.shape))
    if isinstance(matrix, sp.OneMatrix) and matrix.cols != 1:
        return read_matrix(sp.OneMatrix(matrix.rows, 1)) * read_matrix(sp.OneMatrix(matrix.cols, 1)).T
    if isinstance(matrix, sp.OneMatrix) and matrix.rows == 1:
        return Sum.identity(1)
    if isinstance(matrix, sp.MatrixSymbol | sp.OneMatrix | Selector):
        return as_sum(Letter(matrix))
    if isinstance(matrix, sp.MatrixBase):
        return as_sum(Letter(sp.ImmutableMatrix(matrix).applyfunc(read_scalar)))
    if matrix.is_Identity:
        return Sum.identity(shape[0])
    if matrix.is_ZeroMatrix:
        return Sum((), shape)
    if isinstance(matrix, sp.Transpose | sp.Adjoint):  # all are real
        return read_matrix(matrix.arg).T
    if isinstance(matrix, sp.MatAdd):
        return total(map(read_matrix, matrix.args), shape)
    if isinstance(matrix, sp.MatMul):
        scalars = [read_scalar(x) for x in matrix.args if not x.is_Matrix]
        return times(*(read_matrix(x) for x in matrix.args if x.is_Matrix)) * sp.Mul(*scalars)
    if isinstance(matrix, sp.MatPow):
        return powers.power(read_matrix(matrix.base), matrix.exp)
    raise Unsupported(
        f"matrix symbols can be multiplied, transposed and raised to powers, but {matrix} is a "
        f"{type(matrix).__name__}; give explicit matrices with .subs"
    )


def read_scalar(expression: sp.Basic) -> sp.Basic:
    """Return a scalar or a condition, with an `Invariant` for each number that comes from a matrix."""
    if isinstance(expression, sp.Trace):
        return read_matrix(expression.arg).trace()
    if isinstance(expression, sp.Determinant):
        return powers.determinant(read_matrix(expression.arg))
    if isinstance(expression, SmallestEigenvalue):
        return Invariant(SmallestEigenvalue, read_matrix(expression.args[0]))
    matrix = expression.parent if isinstance(expression, MatrixElement) else expression
    if isinstance(matrix, sp.MatrixExpr) and matrix.shape == (1, 1):
        return read_matrix(matrix).trace()
    if isinstance(matrix, sp.MatrixExpr):
        raise Unsupported(f"a matrix symbol can stand in a scalar only within a trace or a determinant: {expression}")
    if not expression.has(sp.MatrixExpr):
        return expression
    return expression.func(*map(read_scalar, expression.args))


def with_matrices(scalar: sp.Expr, matrices: Mapping[sp.MatrixExpr, sp.MatrixExpr]) -> sp.Expr:
    """Put other matrices in place of some within a formula's traces."""
    return scalar.xreplace({x: read_scalar(x.meaning.xreplace(matrices)) for x in scalar.atoms(Invariant)})


def holds_traces(expression: sp.Basic) -> bool:
    """Say whether a formula holds a trace, a determinant, or a Γ, which does not cancel in fractions either."""
    return bool(expression.has(Invariant, sp.Trace, sp.Determinant, sp.gamma))


def tidied(expression: sp.Expr) -> sp.Expr:
    """Collect each product of traces once, and factor its coefficient. They are invariants, or SymPy's."""
    if not holds_traces(expression):
        return expression
    terms = terms_of(expression, lambda x: isinstance(x, Invariant | sp.Trace | sp.Determinant | sp.gamma))
    return sp.Add(*((_factored(x) if len(terms) <= _READABLE else x) * product for product, x in terms.items()))


def tidied_matrix(matrix: Sum) -> sp.MatrixExpr:
    """Write a matrix out with each coefficient `tidied`."""
    return Sum(tuple((word, tidied(x)) for word, x in matrix.terms), matrix.shape).written


@lru_cache(maxsize=4096)
def _factored(coefficient: sp.Expr) -> sp.Expr:
    """Factor where that is affordable, and else multiply out. Denominators and roots then stay whole."""
    if len(coefficient.free_symbols) <= FACTOR_SYMBOLS and coefficient.is_rational_function():
        return factor(coefficient)
    whole = {x: sp.Dummy() for x in coefficient.atoms(sp.Pow) if x.base.is_Add and not (x.exp.is_Integer and x.exp > 0)}
    expanded = sp.expand(coefficient.xreplace(whole), power_exp=False, power_base=False, log=False)
    return expanded.xreplace({dummy: x for x, dummy in whole.items()})
