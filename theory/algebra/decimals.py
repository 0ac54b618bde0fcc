"""Formulas in abstract matrices, at matrices of floats. Exact fractions would take minutes there."""

import operator
from collections.abc import Mapping
from functools import cache, reduce

import sympy as sp

from theory.algebra import precisions, rounded
from theory.algebra.rounded import Rounded
from theory.models import abstract


def is_worth_it(expression: sp.Basic, given: Mapping[str, sp.Expr]) -> bool:
    """Whether a matrix of floats is put in, and only numbers are left inside traces, determinants and inverses."""
    inner = {x for node in expression.atoms(sp.MatrixExpr) for x in abstract.symbols_in(node)}
    if expression.is_Matrix or not all(x.name in given and not given[x.name].free_symbols for x in inner):
        return False
    kinds = (sp.MatrixSymbol, sp.MatrixBase, sp.MatAdd, sp.MatMul, sp.MatPow, sp.Transpose, sp.Identity, sp.ZeroMatrix)
    if not all(isinstance(x, kinds) for x in expression.atoms(sp.MatrixExpr)):
        return False
    return any(isinstance(x, sp.MatrixBase) and rounded.is_long(x) for x in given.values())


def evaluated(expression: sp.Basic, given: Mapping[str, sp.Expr], eigenvalue: type[sp.Expr]) -> sp.Basic:
    """`eigenvalue(P) > 0` says that P is positive definite."""

    @cache
    def matrix(node: sp.MatrixExpr) -> Rounded:
        if not node.has(sp.MatrixSymbol) or isinstance(node, sp.MatrixSymbol):
            return rounded.matrix(abstract.replaced(node, given))
        if node.is_MatAdd:
            return reduce(operator.add, map(matrix, node.args))
        if node.is_MatMul:
            scale, factors = node.as_coeff_matrices()
            return reduce(operator.mul, map(matrix, factors)) * scalar(scale)
        if isinstance(node, sp.Transpose):
            return matrix(node.arg).T
        base, exponent = matrix(node.base), scalar(node.exp)
        if exponent.is_Integer and exponent < 0 and (inverse := precisions.eliminated(base)[0]):
            base, exponent = inverse, -exponent
        if exponent.is_Integer and 0 < exponent <= 8:
            return reduce(operator.mul, [base] * int(exponent))
        return rounded.matrix(abstract.explicit_power(base.entries(), exponent))

    @cache
    def scalar(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Trace):
            return matrix(node.arg).trace()
        if isinstance(node, sp.Determinant):
            return precisions.eliminated(matrix(node.arg))[1]
        if isinstance(node, sp.StrictGreaterThan) and isinstance(node.lhs, eigenvalue) and node.rhs == 0:
            return sp.And(*(x > 0 for x in precisions.margins(matrix(node.lhs.args[0]), sp.S.One)))
        if not node.has(sp.MatrixSymbol) or any(x.is_Matrix for x in node.args):
            return abstract.replaced(node, given)
        return (rounded.total if node.is_Add else lambda parts: node.func(*parts))(map(scalar, node.args))

    with rounded.arithmetic():
        return rounded.shown(scalar(expression))
