"""A formula becomes a function of many points at once: quickly in floats, or slowly to any number of digits.

Points are the rows of an array, of floats or of `Decimal`s, whose precision belongs to the thread. A function gives a
row of values for each, with NaN where one is not a real number.
"""

import decimal
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from theory.algebra.evaluation import precise
from theory.models import abstract, values
from theory.models.nodes import SmallestEigenvalue

Points: TypeAlias = np.ndarray
Function: TypeAlias = Callable[[Points], np.ndarray]
_Operation: TypeAlias = Callable[[Sequence[Any]], Any]  # of the values of a node's parts

HIGH = 12  # a degree past which floats may overflow, or the terms of a polynomial cancel
_BATCH = 2**16  # entries of the points that are worked on together, as every step's result is kept


def highest_power(expression: sp.Basic) -> int:
    return int(max([1, *(abs(x.exp) for x in expression.atoms(sp.Pow) if x.exp.is_Rational)]))


def _decimal(number: Any) -> Decimal:
    if isinstance(number, sp.Expr):
        number = number.evalf(decimal.getcontext().prec) if number.is_finite else float(number)
    return Decimal(str(number))


def converted(numbers: Any, kind: Any) -> np.ndarray:
    """Convert numbers to floats of some width or, if the kind is `object`, to `Decimal`s."""
    return np.vectorize(_decimal, [object])(numbers) if np.dtype(kind) == object else np.array(numbers, kind)


def box_of(intervals: Iterable[sp.Interval], kind: Any = float) -> np.ndarray:
    """Return a row of the lower bounds, and a row of the upper ones."""
    return converted([x.args[:2] for x in intervals], kind).T


def places(symbols: Sequence[sp.Symbol]) -> list[np.ndarray]:
    """List where each symbol's entries stand in a point, in that symbol's shape."""
    shapes, count = [tuple(map(int, x.shape)) if x.is_Matrix else () for x in symbols], itertools.count()
    return [np.fromiter(count, int, math.prod(shape)).reshape(shape) for shape in shapes]


def _scalars(stack: np.ndarray) -> Any:
    """Hold a number for each point as a stack of 1×1 matrices, or for one point as itself, which is far quicker."""
    return stack.flat[0] if stack.size == 1 else stack.reshape(-1, 1, 1)


def _by_logarithms(parts: Sequence[Any]) -> Any:
    """Multiply powers, given as bases and exponents in turn, of which each alone may overflow."""
    pairs = list(zip(parts[::2], parts[1::2], strict=True))
    return math.prod(np.sign(x) ** p for x, p in pairs) * np.exp(sum(p * np.log(abs(x)) for x, p in pairs))


def _product(parts: Sequence[np.ndarray]) -> np.ndarray:
    left, right = parts
    return left.dot(right) if left.ndim == right.ndim == 2 else left @ right  # `dot` has half the overhead


_OPERATIONS: dict[type, _Operation] = {
    sp.Add: sum,
    sp.MatAdd: sum,
    sp.Mul: math.prod,
    sp.Pow: lambda x: x[0] ** x[1],
    sp.Transpose: lambda x: x[0].swapaxes(-1, -2),
    sp.Trace: lambda x: x[0].flat[0] if x[0].size == 1 else _scalars(x[0].trace(0, -2, -1)),
    sp.Determinant: lambda x: _scalars(np.linalg.det(*x)),
    SmallestEigenvalue: lambda x: _scalars(np.linalg.eigvals(*x).real.min(-1)),
}


def _step(node: sp.Expr) -> tuple[_Operation, Iterable[sp.Expr]]:
    """Return how to work out a node, and from which parts."""
    if not node.free_symbols:
        node = abstract.replaced(node, {})
        constant = values.floats(node) if node.is_Matrix else np.float64(precise(node, {}, 17))
        return lambda _: constant, ()
    if isinstance(node, sp.MatrixBase):
        return lambda x: np.stack(np.broadcast_arrays(*x), -1).reshape(-1, *node.shape), node
    if isinstance(node, sp.MatPow):
        return lambda x: np.linalg.matrix_power(x[0], int(node.exp)), [node.base]
    if node.is_MatMul:
        first, *rest = sorted(node.args, key=lambda x: x.is_Matrix)  # many products share their rest
        return _product if first.is_Matrix else math.prod, [first, sp.MatMul(*rest) if rest[1:] else rest[0]]
    if node.is_Mul and highest_power(node) > HIGH:
        return _by_logarithms, [part for x in node.args for part in x.as_base_exp()]
    if type(node) in _OPERATIONS:
        return _OPERATIONS[type(node)], node.args
    from scipy.integrate import quad_vec  # slow to import

    parts = [*node.atoms(sp.Trace, sp.Determinant, SmallestEigenvalue), *node.free_symbols]
    return sp.lambdify([parts], node, [{"quad": quad_vec}, "scipy"], dummify=True, docstring_limit=0), parts


def in_floats(expressions: Iterable[sp.Expr], symbols: Sequence[sp.Symbol]) -> Function:
    """Make a function that gives the entries of formulas. Matrices stay whole, and what recurs is worked out once."""
    steps: list[tuple[_Operation, Callable[[list], Sequence]]] = []

    @cache
    def position(node: sp.Expr) -> int:
        if node in symbols:
            return symbols.index(node)
        operation, parts = _step(node)
        where = list(map(position, parts))
        steps.append((operation, itemgetter(*where) if where[1:] else lambda found: [found[k] for k in where]))
        return len(symbols) + len(steps) - 1

    inputs, outputs = places(symbols), list(map(position, expressions))

    def entries(points: Points) -> np.ndarray:
        if points.size > _BATCH:
            return np.vstack(list(map(entries, np.array_split(points, 2))))
        rows = np.asarray(points[0] if len(points) == 1 else points, float)  # plain matrices are quicker than stacks
        found = [rows.take(x, -1) if x.ndim else _scalars(rows.take(x, -1)) for x in inputs]
        for operation, arguments in steps:
            found.append(operation(arguments(found)))
        ones = np.ones((len(points), 1, 1))
        return np.concatenate([(ones * found[k]).reshape(len(points), -1) for k in outputs], 1)

    return entries


def in_digits(expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> Function:
    """Make a function of scalars whose values hold to the last digit, however the formulas' terms cancel."""

    def at(row: np.ndarray) -> list[Any]:
        digits = decimal.getcontext().prec if row.dtype == object else 17
        point = {x: sp.Float(number, digits) for x, number in zip(symbols, row, strict=True)}
        return [sp.nan if (value := precise(x, point, digits)) is None else value for x in expressions]

    return lambda points: converted(list(map(at, points)), points.dtype)
