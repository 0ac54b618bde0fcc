"""A formula is evaluated on a batch of NumPy arrays at once.

Every value has the axes (batch, one for each index of a sum, rows, columns), and any but the last two may have the
length 1. An exponential is kept as its exponent for as long as possible, so that a ratio of them does not overflow.
"""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.core.function import Application, AppliedUndef
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from theory.models import values
from theory.models.errors import BadInput
from theory.models.nodes import RANDOM, TOTALS, SmallestEigenvalue, depth
from theory.models.predictor import transposed
from theory.models.structure import factors, meeting_sizes
from theory.models.values import Array, Unsupported

MAX_NUMBERS = 2**25  # in one value, for one item of the batch
_ROUNDING = 1e-9  # how far from symmetric or semidefinite a computed matrix can be
_SINGULAR = 1e14  # a condition number at which an inverse is mostly rounding
_ENTRY = sp.Symbol("#entry", real=True)


class _Scaled(NamedTuple):
    """This stands for array·exp(shift)."""

    array: Any
    shift: Any = 0.0

    def at(self, shift: Any) -> Any:
        """Return the array that goes with another shift."""
        return self.array * np.exp(gap) if np.any(gap := self.shift - shift) else self.array


def _times(left: Array, right: Array) -> Array:
    """Multiply two stacks of matrices. NumPy's own product is slow on many vectors."""
    if math.prod(right.shape[:-2]) == 1:  # one matrix for the whole stack needs only one product
        return np.tensordot(left, right.reshape(right.shape[-2:]), 1)
    has_vector = 1 in (*left.shape[-2:], right.shape[-1])
    return np.einsum("...ij,...jk->...ik", left, right) if has_vector else left @ right


def _power(matrix: Array, exponent: float) -> Array:
    if exponent % 1:
        spectrum, axes = np.linalg.eigh(matrix)
        if not values.is_nearly_symmetric(matrix, _ROUNDING) or (spectrum < -_ROUNDING * spectrum[..., -1:]).any():
            raise BadInput("a covariance, or a matrix under a root, must be symmetric and positive semidefinite")
        root = (axes * np.maximum(spectrum, 0)[..., None, :] ** abs(exponent)) @ transposed(axes)
        return _power(root, np.sign(exponent))
    if exponent >= 0:
        return np.linalg.matrix_power(matrix, int(exponent))
    inverse: Any = np.linalg.inv(matrix)
    if (abs(matrix * transposed(inverse)) > _SINGULAR).any():  # this does not depend on the units
        raise np.linalg.LinAlgError
    return _power(inverse, -exponent)


def _least_eigenvalue(matrix: Array) -> Array:
    spectrum = (np.linalg.eigvalsh if values.is_nearly_symmetric(matrix, _ROUNDING) else np.linalg.eigvals)(matrix)
    is_real = abs(spectrum.imag).max(-1) <= _ROUNDING**0.5 * abs(spectrum).max(-1)
    return np.where(is_real, spectrum.real.min(-1), np.nan)


@lru_cache(maxsize=256)
def _elementwise(function: Callable[..., sp.Basic], count: int) -> Callable[..., Any]:
    arguments = sp.symbols(f"a:{count}", cls=sp.Dummy)
    return sp.lambdify(arguments, function(*arguments), ["scipy", "numpy"])


_floats = lru_cache(maxsize=256)(values.floats)


class Evaluation:
    """This holds a formula's `value` for values of its names, and how many `numbers` its largest part needed.

    `given` holds numbers, matrices and arrays (batch, rows, columns). Under a name such as "x_" it holds the members
    of a family, as an array (batch, members, rows, columns). For a Gaussian it holds standard normals. In the shape of
    a matrix and in the count of a sum, `sizes` comes before it.
    """

    def __init__(self, formula: sp.Expr, given: Mapping[str, Any], sizes: Mapping[str, int] | None = None) -> None:
        self.given, self.sizes, self.depth = given, {**given, **(sizes or {})}, depth(formula)
        self.counts: dict[str, int] = {}  # of the sums that are being worked out, by index
        self.known: dict[tuple[Any, ...], _Scaled] = {}
        self.numbers = 1
        for first, second in meeting_sizes(formula):
            if whole_size(first, self.sizes) != whole_size(second, self.sizes):
                raise BadInput(f"the matrices in {values.shown(formula)} do not fit: they need {first} = {second}")
        try:
            with np.errstate(all="ignore"):
                result = self._plain(formula)
        except np.linalg.LinAlgError:
            raise BadInput(f"a matrix in {values.shown(formula)} is singular or not finite") from None
        self.value: Array = result.reshape(len(result), *result.shape[-2:])

    def _lifted(self, value: Any) -> Array:
        array = np.asarray(value, float)
        return array.reshape(-1, *[1] * self.depth, *(array.shape[-2:] or (1, 1)))

    def _plain(self, node: sp.Basic) -> Any:
        return self._scaled(node).at(0)

    def _scaled(self, node: sp.Basic) -> _Scaled:
        if (key := (node, *self.counts.items())) not in self.known:
            self.known[key] = self._with_shift(node) or _Scaled(self._without_shift(node))
            self._make_room(self.known[key].array.shape)
        return self.known[key]

    def _make_room(self, shape: tuple[int, ...]) -> None:
        if (numbers := math.prod(shape[1:])) > MAX_NUMBERS:
            raise BadInput(f"one value of this formula needs {numbers:.2g} numbers, and the limit is {MAX_NUMBERS:,}")
        self.numbers = max(self.numbers, shape[0] * numbers)

    def _combined(self, operation: np.ufunc, arrays: list[Array]) -> Array:
        self._make_room(np.broadcast_shapes(*map(np.shape, arrays)))
        return reduce(operation, arrays)

    def _product(self, node: sp.Expr, *, traced: bool = False) -> _Scaled:
        """Multiply the neighbours with the smallest product first. In a trace, the last factor is next to the first."""
        parts = factors(node)
        chain, numbers = ([self._scaled(x).array for x in side] for side in sp.sift(parts, lambda x: x.is_Matrix, True))

        def shape(k: int) -> tuple[int, ...]:
            return np.broadcast(chain[k - 1][..., :1], chain[k][..., :1, :]).shape

        while len(chain) > 1:
            k = min(range(not traced, len(chain)), key=lambda k: math.prod(shape(k)))
            self._make_room(shape(k))
            chain[k - 1] = _times(chain[k - 1], chain[k])
            del chain[k]
        if traced:
            chain = [np.einsum("...ii", *chain)[..., None, None]]
        return _Scaled(self._combined(np.multiply, numbers + chain), sum(self._scaled(x).shift for x in parts))

    def _total(self, body: sp.Expr, index: sp.Symbol, size: sp.Expr) -> _Scaled:
        count, axis, outer = whole_size(size, self.sizes), int(index.name[1:]), self.counts
        self.counts = outer | {index.name: count}
        terms, self.counts = self._scaled(body), outer
        top = terms.shift.max(axis, keepdims=True) if np.ndim(terms.shift) else 0.0
        array = terms.at(top)
        return _Scaled(array.sum(axis, keepdims=True) * (count / array.shape[axis]), top)

    def _with_shift(self, node: Any) -> _Scaled | None:
        """Evaluate a node that an exponential's scale can pass through."""
        match node:
            case sp.Mul():
                return self._product(node)
            case sp.Trace():
                return self._product(node.arg, traced=True)
            case sp.Add():
                terms = list(map(self._scaled, node.args))
                top = reduce(np.maximum, (x.shift for x in terms))
                return _Scaled(self._combined(np.add, [x.at(top) for x in terms]), top)
            case sp.exp() | ElementwiseApplyFunction() if not node.is_Matrix or node.function(_ENTRY) == sp.exp(_ENTRY):
                exponent = self._plain(node.args[-1])
                top = exponent.max((-2, -1), keepdims=True)
                return _Scaled(np.exp(exponent - top), top)
            case sp.Pow() | sp.MatPow():
                (base, shift), exponent = self._scaled(node.base), self._plain(node.exp)
                if not node.is_Matrix:
                    return _Scaled(base**exponent, shift * exponent)
                if exponent.size == 1:
                    return _Scaled(_power(base, exponent.item()), shift * exponent)
            case sp.Transpose():
                matrix, shift = self._scaled(node.arg)
                return _Scaled(transposed(matrix), shift)
        return self._total(*node.args) if isinstance(node, TOTALS) else None

    def _named(self, name: str) -> Array:
        """Look up a name. The members of a family, and the values of an index, lie along the axis of that index."""
        stem, _, index = name.rpartition("_")
        if index not in self.counts:
            return self._lifted(self.given[name])
        count = self.counts[index]
        members = self.given[f"{stem}_"][:, :count] if stem else np.arange(1.0, count + 1).reshape(1, -1, 1, 1)
        return np.moveaxis(np.expand_dims(members, tuple(range(2, self.depth + 1))), 1, int(index[1:]))

    def _gaussian(self, node: Any) -> Array:
        normals, mean = self._named(node.name), self._plain(node.mean)
        if not node.covariance.is_Matrix:
            spread = normals * np.sqrt(self._plain(node.covariance))
        else:
            root = self._plain(sp.MatPow(node.covariance, sp.S.Half))
            spread = _times(root, normals) if node.cols == 1 else _times(normals, root)
        return spread + (transposed(mean) if node.mean.is_Matrix and node.mean.shape != node.shape else mean)

    def _without_shift(self, node: Any) -> Any:
        match node:
            case _ if isinstance(node, RANDOM):
                return self._gaussian(node)
            case sp.Symbol() | sp.MatrixSymbol():
                return self._named(node.name)
            case sp.MatrixBase() if not node.has(sp.Symbol, sp.MatrixSymbol, *RANDOM):
                return self._lifted(_floats(node))
            case sp.MatrixBase():
                entries = np.concatenate(np.broadcast_arrays(*map(self._plain, node)), axis=-1)
                return entries.reshape(*entries.shape[:-2], *node.shape)
            case sp.Identity() | sp.ZeroMatrix() | sp.OneMatrix():
                self._make_room((1, *(shape := shape_of(node, self.sizes))))
                return self._lifted(np.eye(shape[0]) if node.is_Identity else np.full(shape, not node.is_ZeroMatrix))
            case sp.Determinant() | SmallestEigenvalue():
                function: Any = np.linalg.det if isinstance(node, sp.Determinant) else _least_eigenvalue
                return function(self._plain(node.args[0]))[..., None, None]
            case MatrixElement():
                matrix = self._plain(node.parent)
                row, column = (whole_size(x + 1, self.sizes) for x in node.indices)
                if (entry := matrix[..., row - 1 : row, column - 1 : column]).size:
                    return entry
                raise BadInput(f"the entry {node} lies outside its matrix")
            case sp.HadamardProduct():
                return self._combined(np.multiply, list(map(self._plain, node.args)))
            case ElementwiseApplyFunction():
                return applied(node.function, self._plain(node.expr), self.given)
            case sp.Piecewise():
                pieces, conditions = zip(*(map(self._plain, pair) for pair in node.args), strict=True)
                return np.select([x != 0 for x in conditions], pieces, np.nan)
            case _ if node is sp.true or node.is_number:
                return self._lifted(node is sp.true or (node if node.is_extended_real else np.nan))
            case Application() | sp.Rel() if not isinstance(node, AppliedUndef):
                return _elementwise(node.func, len(node.args))(*np.broadcast_arrays(*map(self._plain, node.args))) * 1.0
            case sp.MatrixExpr() if values.can_be_explicit(node) and not isinstance(node, sp.MatPow):
                return self._plain(node.as_explicit())
        raise Unsupported(f"{values.shown(node)} cannot be evaluated on arrays")


def whole_size(size: sp.Expr, given: Mapping[str, Any]) -> int:
    """Work out a size or a count, from the values of its names."""
    known = {x: values.scalar(x.name, given[x.name]) for x in size.free_symbols if x.name in given}
    return values.whole("a size or a count", size.xreplace(known), 1, MAX_NUMBERS)


def shape_of(node: sp.Expr, given: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(whole_size(sp.S(x), given) for x in node.shape) if node.is_Matrix else (1, 1)


def applied(function: sp.Lambda, array: Array, given: Mapping[str, Any] | None = None) -> Array:
    """Apply a function of one number to each entry of an array. Its other names have to be plain numbers."""
    constants = {name: x for name, x in (given or {}).items() if np.ndim(x) < 3}
    if not {x.name for x in function.free_symbols} <= constants.keys():
        raise Unsupported(f"{function} is applied to the entries of a matrix, so it may hold only fixed numbers")
    found = Evaluation(function(_ENTRY), constants | {_ENTRY.name: array.reshape(-1, 1, 1)}).value
    return np.resize(found, array.shape)  # a constant is repeated
