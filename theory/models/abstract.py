"""This module finds the sizes of matrix symbols, and puts explicit matrices in their place."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import mpmath
import sympy as sp
from sympy.matrices.exceptions import NonInvertibleMatrixError

from theory.models import values
from theory.models.errors import BadInput
from theory.models.nodes import TOTALS, GaussianNumber

DIGITS = 60  # of results that are rounded


@sp.cacheit  # which passes over what cannot be hashed
def symbols_in(value: Any) -> frozenset[sp.Symbol | sp.MatrixSymbol]:
    """Return the free symbols of anything, and those in the sizes of its matrices, which SymPy leaves out."""
    symbols = frozenset(getattr(value, "free_symbols", ()))
    return symbols.union(*(sp.Tuple(*x.shape).free_symbols for x in (value, *symbols) if values.is_abstract(x)))


def checked_values(symbols: Mapping[str, sp.Basic], given: Mapping[str, object]) -> dict[str, sp.Expr]:
    """Check values against the symbols of their names. An explicit matrix also settles a size that is a symbol."""
    result = {name: _value_for(symbols[name], x) for name, x in given.items()}
    matrices = {name: result.pop(name) for name in given if symbols[name].is_Matrix}
    for name, x in matrices.items():
        for size, found in zip(symbols[name].shape, getattr(x, "shape", ()), strict=False):
            if size.is_Symbol and size != found:
                result.setdefault(size.name, sp.S(found))
    return result | {name: _sized(symbols[name], x, result) for name, x in matrices.items()}


def _value_for(symbol: sp.Symbol | sp.MatrixSymbol, value: object) -> sp.Expr:
    if symbol.is_Matrix and values.is_matrix(value):
        return (values.vector if symbol.cols == 1 else values.rectangle)(symbol.name, value)
    return values.scalar(symbol.name, value)


def _sized(symbol: sp.MatrixSymbol, value: sp.Expr, sizes: Mapping[str, sp.Expr]) -> sp.MatrixExpr:
    """Return a value in its symbol's shape. A scalar stands for that multiple of I, and 0 for a vector of zeros too."""
    rows, cols = (replaced(size, sizes) for size in symbol.shape)
    if not value.is_Matrix:
        value = sp.ZeroMatrix(rows, cols) if value == 0 else value * sp.Identity(rows)
    if (matrix := replaced(value, sizes) if values.is_abstract(value) else value).shape != (rows, cols):
        raise BadInput(f"{symbol} must be {rows}×{cols}, but its value stands for a {matrix.rows}×{matrix.cols} matrix")
    return matrix


def replaced(node: sp.Basic, given: Mapping[str, sp.Expr]) -> sp.Basic:
    """Replace symbols by name, and work out whatever then has only explicit matrices in it."""
    if isinstance(node, sp.Symbol | sp.MatrixSymbol | GaussianNumber) and node.name in given:
        return _worked_out(given[node.name])
    if isinstance(node, sp.MatrixBase):
        return node.applyfunc(lambda entry: replaced(entry, given))
    args = [replaced(x, given) for x in node.args]
    if isinstance(node, sp.MatrixSymbol):
        return node.func(node.name, *(values.count(f"the size of {node}", x) for x in args[1:3]), *args[3:])
    matrices = [x for x in args if getattr(x, "is_Matrix", False)]
    if isinstance(node, sp.MatMul) and any(map(values.is_zero, args)):
        return _worked_out(sp.ZeroMatrix(matrices[0].rows, matrices[-1].cols))
    if isinstance(node, TOTALS) or not matrices or not all(isinstance(x, sp.MatrixBase) for x in matrices):
        return _worked_out(node if args == list(node.args) else node.func(*args))
    if isinstance(node, sp.MatAdd | sp.MatMul):
        return functools.reduce(operator.add if node.is_MatAdd else operator.mul, args)
    if isinstance(node, sp.MatPow):
        return explicit_power(*args)
    if isinstance(node, sp.Determinant):
        return determinant(args[0])
    return _worked_out(node.func(*args).doit(deep=False))


def _worked_out(node: sp.Basic) -> sp.Basic:
    if values.is_abstract(node) and values.can_be_explicit(node):
        # SymPy would work out a Kronecker delta for each entry of an identity.
        return sp.ImmutableMatrix(sp.eye(node.rows) if node.is_Identity else node.as_explicit())
    return node


def determinant(matrix: sp.MatrixBase) -> sp.Expr:
    return matrix.det(method="domain-ge" if all(x.is_Rational for x in matrix) else "berkowitz")


def explicit_power(matrix: sp.MatrixBase, exponent: sp.Expr) -> sp.ImmutableMatrix:
    """Raise a matrix to a power. A root needs a semidefinite matrix, and if it is irrational it has 60 digits."""
    if not exponent.is_Rational:
        raise values.Unsupported(f"a power of a matrix must be a whole number or a fraction, got {exponent}")
    if not exponent.is_Integer:
        matrix = _root(matrix, exponent.q)
    try:
        return sp.ImmutableMatrix(matrix**exponent.p)
    except NonInvertibleMatrixError:
        raise BadInput(f"the matrix {values.shown(matrix.tolist())} is singular, so it has no inverse") from None


def of_spectrum(matrix: sp.MatrixBase, function: Callable[[Any, int], Any], digits: int) -> sp.ImmutableMatrix:
    """Map each eigenvalue of a symmetric matrix, with its place from the least. The work has that many digits."""
    context = mpmath.mp.clone()  # the shared one belongs to the user
    context.dps = digits
    variances, axes = context.eigsy(context.matrix(matrix.evalf(digits).tolist()))
    result = axes * context.diag([function(x, k) for k, x in enumerate(variances)]) * axes.T
    return sp.ImmutableMatrix([[sp.Float(x._mpf_, DIGITS) for x in row] for row in result.tolist()])


def _root(matrix: sp.MatrixBase, degree: int) -> sp.MatrixBase:
    matrix = values.covariance("a matrix under a root", matrix)
    if matrix.is_diagonal():
        return matrix.applyfunc(lambda x: sp.root(x, degree))
    if matrix.free_symbols and matrix.rows == degree == 2:  # by Cayley–Hamilton
        root = sp.sqrt(matrix.det())
        return (matrix + root * sp.eye(2)) / sp.sqrt(matrix.trace() + 2 * root)
    if matrix.free_symbols:
        raise values.Unsupported("the root of a matrix with symbols needs a diagonal one, or a 2×2 one; give numbers")
    rounded = of_spectrum(matrix, lambda x, _: x.context.root(max(x, 0), degree), degree * DIGITS + 10)
    exact = rounded.applyfunc(lambda x: sp.Rational(x).limit_denominator(10 ** (DIGITS // 3)))
    first_row = exact[0, :] * exact ** (degree - 1)  # for a square root, far quicker than the whole power
    return exact if first_row == matrix[0, :] and exact**degree == matrix else rounded
