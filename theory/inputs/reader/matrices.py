"""The operations of formulas on values that may be vectors or matrices. Products keep their order."""

from collections.abc import Sequence

import sympy as sp

from theory.inputs.reader import arithmetic, remainders
from theory.inputs.reader.arithmetic import Node, operand, shape_in_words, value
from theory.inputs.reader.scope import ANY_SIZE
from theory.models import nodes
from theory.models.errors import BadInput

_OTHERS = ("Trace", "Determinant", "transpose", "inv", "inverse", "norm", "sqrt", "lambda_min", "lambda_max")
FUNCTIONS = (*arithmetic.MATRIX_FUNCTIONS, *_OTHERS)
FROBENIUS = ("F", "Fro", "fro", "HS")
_NORMS = "the norms are ‖b‖ and ‖b‖_A of a vector, for a declared matrix A, and ‖A‖_F and ‖A‖_2 of a matrix"


def is_matrix(node: Node) -> bool:
    """Say whether a node is a matrix or a vector."""
    return isinstance(node, sp.MatrixExpr)


def is_vector(node: Node) -> bool:
    return is_matrix(node) and 1 in node.shape


def is_square(node: Node) -> bool:
    return is_matrix(node) and node.rows == node.cols


def holds_inner_product(node: Node) -> bool:
    """Such a number was a 1×1 matrix, so it has a trace and a transpose."""
    return not is_matrix(node) and any(x.arg.shape == (1, 1) for x in node.atoms(sp.Trace))


def fitted(node: Node, size: sp.Expr) -> Node:
    """Give each identity that has no size yet this one."""
    return node.xreplace({ANY_SIZE: sp.S(size)})


def shaped_like(argument: sp.Expr, parameter: sp.Expr) -> sp.Expr:
    """Check the argument of a defined function. A 0 may stand for a vector or a matrix."""
    if is_matrix(parameter) and argument == 0:
        return sp.ZeroMatrix(*parameter.shape)
    argument = fitted(argument, parameter.rows) if is_matrix(parameter) else argument
    if shape_in_words(argument) != shape_in_words(parameter):
        raise BadInput(
            f"a function gets {shape_in_words(argument)}, where its {parameter} is {shape_in_words(parameter)}"
        )
    return argument


def blocks(rows: list[list[sp.Expr]], size: sp.Expr) -> sp.Expr:
    """Return a block matrix, as the sum of its blocks between columns of the identity. A 0 fits any block."""
    if len({len(row) for row in rows}) > 1:
        raise BadInput("the rows of a matrix differ in length")

    def extent(line: Sequence[sp.Expr], axis: int) -> sp.Expr:
        found = {sp.S(x.shape[axis]) if is_matrix(x) else sp.S.One for x in line if x != 0}
        if len(found - {ANY_SIZE}) > 1:
            raise BadInput("the blocks of a matrix do not fit together")
        return next(iter(found - {ANY_SIZE}), size if found else sp.S.Zero)

    heights, widths = [extent(row, 0) for row in rows], [extent(column, 1) for column in zip(*rows, strict=True)]
    if len(heights) == len(widths):  # a line of zeros takes its size from the diagonal
        heights, widths = (
            [x or y for x, y in zip(*pair, strict=True)] for pair in ((heights, widths), (widths, heights))
        )
    heights, widths = ([x or sp.S.One for x in line] for line in (heights, widths))
    parts = [
        nodes.selector(heights, i) * (fitted(x, heights[i]) if is_matrix(x) else x) * nodes.selector(widths, j).T
        for i, row in enumerate(rows)
        for j, x in enumerate(row)
        if x != 0
    ]
    return sp.MatAdd(*parts).doit(deep=False) if parts else sp.ZeroMatrix(sum(heights), sum(widths))


def add(*terms: Node) -> sp.Expr:
    parts = [operand(x) for x in terms if x != 0] or [sp.S.Zero]
    if size := next((x.rows for x in parts if is_matrix(x) and x.rows != ANY_SIZE), None):
        parts = [fitted(x, size) for x in parts]
    if any(map(is_matrix, parts)):  # a remainder stands for a matrix as well as for a number
        shape = next(x.shape for x in parts if is_matrix(x))
        parts = [x * sp.OneMatrix(*shape) if remainders.is_term(x) else x for x in parts]
    shapes = {x.shape if is_matrix(x) else None for x in parts}
    if shapes <= {None, (1, 1)} and None in shapes:
        return sp.Add(*map(value, parts))
    if len(shapes) > 1:
        kinds = " and ".join(dict.fromkeys(map(shape_in_words, parts)))
        raise BadInput(
            f"it adds {kinds}; check the transposes, and declare each symbol that is a vector or a matrix. "
            "To shift a matrix, multiply the number by the identity I"
        )
    return sp.MatAdd(*parts).doit(deep=False)


def multiply(left: Node, right: Node) -> sp.Expr:
    left, right = operand(left), operand(right)
    if not (is_matrix(left) and is_matrix(right)):
        return left * right
    left, right = fitted(left, right.rows), fitted(right, left.cols)
    if left.cols != right.rows:
        raise BadInput(
            f"it multiplies {shape_in_words(left)} by {shape_in_words(right)}, whose shapes do not fit; "
            "transpose one of them, or put brackets round an inner product, as in A*(b^T*b)"
        )
    product = left * right
    return _trace(product) if product.shape == (1, 1) and left.cols != 1 else product


def reciprocal(bottom: Node) -> sp.Expr:
    if is_matrix(bottom) and bottom.shape != (1, 1):
        remedy = "multiply by its inverse, on the side that you mean" if is_square(bottom) else "divide by its norm"
        raise BadInput(f"it divides by {shape_in_words(bottom)}; {remedy}")
    return value(1 / value(bottom))


def power(base: Node, exponent: Node) -> sp.Expr:
    base, exponent = operand(base), value(exponent)
    if not is_matrix(base) or (base.shape == (1, 1) and not exponent.is_Integer):
        return arithmetic.power(value(base), exponent)
    if not is_square(base):
        raise BadInput("a vector has no powers; write the square of its length as b^T*b")
    if not (2 * exponent).is_Integer:
        raise BadInput("a power of a matrix must be a whole number or a half, such as -1 or 3/2")
    if base.is_ZeroMatrix and exponent < 0:
        raise BadInput("it inverts a matrix that is zero")
    if isinstance(base, sp.MatPow) and abs(base.exp) != 1 and not exponent.is_Integer:  # SymPy takes √(A²) for A
        raise BadInput("a root of a power of a matrix depends on its eigenvalues; write one power, such as A^(3/2)")
    return arithmetic.power(base, exponent)


def transpose(node: Node, *, inverted: bool = False) -> sp.Expr:
    if not (is_matrix(node) or holds_inner_product(node) or node.has(*nodes.RANDOM)):
        raise arithmetic.needs_matrices("the transpose")
    result = node.T if is_matrix(node) else node
    return power(result, sp.S.NegativeOne) if inverted else result


def _trace(matrix: sp.MatrixExpr) -> sp.Expr:
    if isinstance(matrix, sp.MatMul):  # numbers go in front, as a person writes them
        coefficient, factors = matrix.as_coeff_matrices()
        return coefficient * (_trace(*factors) if len(factors) == 1 else sp.Trace(sp.MatMul(*factors)))
    return sp.S.Zero if matrix.is_ZeroMatrix else matrix.rows if matrix.is_Identity else sp.Trace(matrix)


def inner_product(left: Node, right: Node) -> sp.Expr:
    """Of two matrices, it is tr(AᵀB)."""
    if not (is_matrix(left) and is_matrix(right)):
        raise arithmetic.needs_matrices("an inner product")
    left, right = fitted(left, right.rows), fitted(right, left.rows)
    if left.shape != right.shape:
        raise BadInput(f"it has an inner product of {shape_in_words(left)} and {shape_in_words(right)}")
    return _trace(left * right.T if left.rows == 1 else left.T * right)


def norm(node: Node, subscript: str | sp.Expr = "") -> sp.Expr:
    """`subscript` is a label, such as F or 2, or a weight."""
    if not is_matrix(node):
        raise arithmetic.needs_matrices("this norm")
    if is_vector(node) and is_square(subscript):
        column = node if node.cols == 1 else node.T
        return sp.sqrt(inner_product(column, subscript * column))
    if subscript in FROBENIUS or (is_vector(node) and subscript in ("", "2")):
        return sp.sqrt(inner_product(node, node))
    if subscript in ("2", "op"):
        return nodes.operator_norm(node)
    if subscript == "":
        raise BadInput(f"a bare norm of a matrix may be the spectral or the Frobenius norm; {_NORMS}")
    raise BadInput(f"the norm with subscript {subscript} of {shape_in_words(node)} is not read; {_NORMS}")


def call(name: str, argument: Node) -> sp.Expr:
    """Apply one of FUNCTIONS."""
    argument = operand(argument)
    if name == "norm":
        return norm(argument)
    if name == "sqrt":
        return power(argument, sp.S.Half)
    if name == "transpose":
        return transpose(argument)
    if not is_matrix(argument):
        if not (argument == 0 or holds_inner_product(argument)):
            raise arithmetic.needs_matrices(name)
    elif not is_square(argument):
        raise BadInput(f"{name} needs a square matrix, but has {shape_in_words(argument)}; b*b^T is square")
    if name in ("inv", "inverse"):
        return power(argument, sp.S.NegativeOne)
    if not is_matrix(argument):
        return argument
    if name.startswith("lambda"):
        return nodes.SmallestEigenvalue(argument) if name == "lambda_min" else -nodes.SmallestEigenvalue(-argument)
    return sp.Determinant(argument) if name in ("det", "Determinant") else _trace(argument)
