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
from theory.models.values import Array, Unsupported

MAX_NUMBERS = 2**25  # in one value, for one item of the batch
_ROUNDING = 1e-9  # how far from symmetric or semidefinite a computed matrix can be
_SINGULAR = 1e14  # a condition number at which an inverse is mostly rounding
_ENTRY = sp.Symbol("#entry", real=True)
_UNROLLED = 8  # the highest power whose factors join the product around it


class _Scaled(NamedTuple):
    """This stands for array·exp(shift)."""

    array: Any
    shift: Any = None

    @property
    def plain(self) -> Any:
        return self.array if self.shift is None else self.array * np.exp(self.shift)


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(max, zip(*shapes, strict=True)))


def _times(left: Array, right: Array) -> Array:
    """Multiply two stacks of matrices. NumPy's own product is slow on many small ones."""
    if left.shape[-1] == 1:
        return left * right
    if right.size == right.shape[-2] * right.shape[-1]:
        return (left.reshape(-1, left.shape[-1]) @ right.reshape(right.shape[-2:])).reshape(*left.shape[:-1], -1)
    if left.size == left.shape[-2] * left.shape[-1]:
        return _times(right.swapaxes(-1, -2), left.swapaxes(-1, -2)).swapaxes(-1, -2)
    return np.einsum("...ij,...jk->...ik", left, right) if 1 in (left.shape[-2], right.shape[-1]) else left @ right


def factors(node: sp.Expr) -> list[sp.Expr]:
    """List the numbers and matrices of a product, in order."""
    if isinstance(node, sp.Mul):
        return [y for x in node.args for y in factors(x)]
    if isinstance(node, sp.MatPow) and node.exp in range(1, _UNROLLED + 1):
        return factors(node.base) * int(node.exp)
    if isinstance(node, sp.Transpose) and isinstance(node.arg, sp.MatMul):
        return [sp.Transpose(x) if x.is_Matrix else x for x in reversed(factors(node.arg))]
    return [node]


def _is_symmetric(matrix: Array) -> bool:
    return bool((np.abs(matrix - matrix.swapaxes(-1, -2)) <= _ROUNDING * np.abs(matrix).max()).all())


def _power(matrix: Array, exponent: float) -> Array:
    if exponent != round(exponent):
        spectrum, axes = np.linalg.eigh(matrix)
        if not _is_symmetric(matrix) or (spectrum < -_ROUNDING * spectrum[..., -1:]).any():
            raise BadInput("a covariance, or a matrix under a root, must be symmetric and positive semidefinite")
        matrix = (axes * np.maximum(spectrum, 0)[..., None, :] ** abs(exponent)) @ axes.swapaxes(-1, -2)
        exponent = np.sign(exponent)
    if exponent < 0:
        inverse: Any = np.linalg.inv(matrix)
        if (np.abs(matrix * inverse.swapaxes(-1, -2)) > _SINGULAR).any():  # this does not depend on the units
            raise np.linalg.LinAlgError("Singular matrix")
        matrix = inverse
    return np.linalg.matrix_power(matrix, abs(round(exponent)))


@lru_cache(maxsize=256)
def _elementwise(function: Callable[..., sp.Basic], count: int) -> Callable[..., Any]:
    arguments = sp.symbols(f"a:{count}", cls=sp.Dummy)
    return sp.lambdify(arguments, function(*arguments), ["scipy", "numpy"])


_floats = lru_cache(maxsize=256)(values.floats)
_at_entry = lru_cache(maxsize=256)(lambda function: function(_ENTRY))


class Evaluation:
    """A formula's value, for values of its names.

    `given` holds numbers, matrices and arrays (batch, rows, columns). Under a name such as "x_" it holds the members
    of a family, as an array (batch, members, rows, columns). For a Gaussian it holds standard normals. In the shape of
    a matrix and in the count of a sum, `sizes` comes before it.
    """

    def __init__(self, formula: sp.Expr, given: Mapping[str, Any], sizes: Mapping[str, int] | None = None) -> None:
        self.given, self.sizes, self.depth = given, {**given, **(sizes or {})}, depth(formula)
        self.counts: dict[str, int] = {}  # of the sums that are being worked out, by index
        self.known: dict[tuple[Any, ...], _Scaled] = {}
        try:
            with np.errstate(all="ignore"):
                result = self._plain(formula)
        except np.linalg.LinAlgError:
            raise BadInput(f"a matrix in {values.shown(formula)} is singular or not finite") from None
        self.value: Array = result.reshape(len(result), *result.shape[-2:])

    @property
    def numbers(self) -> int:
        """The largest value on the way held this many numbers."""
        return max(x.array.size for x in self.known.values())

    def _lifted(self, value: Any) -> Array:
        array = np.asarray(value, float)
        return array.reshape(len(array) if array.ndim == 3 else 1, *[1] * self.depth, *(array.shape[-2:] or (1, 1)))

    def _along(self, index: str, members: Array) -> Array:
        """Put a family's members on the axis of an index."""
        return np.moveaxis(np.expand_dims(members, tuple(range(2, self.depth + 1))), 1, int(index[1:]))

    def _plain(self, node: sp.Basic) -> Any:
        return self._scaled(node).plain

    def _scaled(self, node: sp.Basic) -> _Scaled:
        if (key := (node, *self.counts.items())) not in self.known:
            self.known[key] = self._with_shift(node) or _Scaled(self._without_shift(node))
        return self.known[key]

    def _fit(self, node: sp.Basic, found: object, needed: object) -> None:
        if found != needed:
            raise BadInput(f"the matrices in {values.shown(node)} do not fit: a size is {found}, and must be {needed}")

    def _room(self, *shapes: tuple[int, ...]) -> None:
        """Refuse to broadcast these shapes together, if one item of the batch would be too large."""
        if (numbers := math.prod(_broadcast(*shapes)[1:])) > MAX_NUMBERS:
            raise BadInput(f"one value of this formula needs {numbers:.2g} numbers, and the limit is {MAX_NUMBERS:,}")

    def _square(self, node: sp.Expr) -> Array:
        matrix = self._plain(node)
        self._fit(node, *matrix.shape[-2:])
        return matrix

    def _product(self, node: sp.Expr, *, traced: bool = False) -> _Scaled:
        """Multiply the neighbours with the smallest product first. In a trace, the last factor is next to the first."""
        parts = [(x.is_Matrix, self._scaled(x)) for x in factors(node)]
        chain = [x.array for is_matrix, x in parts if is_matrix]
        for left, right in zip(chain, chain[1:] + chain[:traced], strict=False):
            self._fit(node, right.shape[-2], left.shape[-1])

        def shape(k: int) -> tuple[int, ...]:
            return _broadcast((*chain[k - 1].shape[:-1], 1), (*chain[k].shape[:-2], 1, chain[k].shape[-1]))

        while len(chain) > 1 + traced:
            k = min(range(not traced, len(chain)), key=lambda k: math.prod(shape(k)))
            self._room(shape(k))
            chain[k - 1] = _times(chain[k - 1], chain[k])
            self.known[node, len(chain)] = _Scaled(chain[k - 1])
            del chain[k]
        if traced:
            self._room(*((*x.shape[:-2], 1, 1) for x in chain))
            chain = [np.einsum("...ij,...ji->..." if chain[1:] else "...ii->...", *chain)[..., None, None]]
        arrays = [x.array for is_matrix, x in parts if not is_matrix] + chain
        shifts = [x.shift for _, x in parts if x.shift is not None]
        self._room(*(x.shape for x in arrays))
        return _Scaled(reduce(np.multiply, arrays), sum(shifts) if shifts else None)

    def _sum(self, node: sp.Expr) -> _Scaled:
        terms = list(map(self._scaled, node.args))
        for x in terms:
            self._fit(node, x.array.shape[-2:], terms[0].array.shape[-2:])
        self._room(*(x.array.shape for x in terms))
        if all(x.shift is None for x in terms):
            return _Scaled(reduce(np.add, (x.array for x in terms)))
        shifts = [0 if x.shift is None else x.shift for x in terms]
        top = reduce(np.maximum, shifts)
        return _Scaled(sum(x.array * np.exp(shift - top) for x, shift in zip(terms, shifts, strict=True)), top)

    def _total(self, body: sp.Expr, index: sp.Symbol, size: sp.Expr) -> _Scaled:
        count, axis, outer = whole_size(size, self.sizes), int(index.name[1:]), self.counts
        self.counts = outer | {index.name: count}
        (terms, shift), self.counts = self._scaled(body), outer
        if shift is not None:
            top = shift.max(axis, keepdims=True)
            terms, shift = terms * np.exp(shift - top), top
        return _Scaled(terms.sum(axis, keepdims=True) * (count / terms.shape[axis]), shift)

    def _with_shift(self, node: sp.Basic) -> _Scaled | None:
        """Evaluate a node that an exponential's scale can pass through."""
        match node:
            case sp.Mul():
                return self._product(node)
            case sp.Trace():
                return self._product(node.arg, traced=True)
            case sp.Add():
                return self._sum(node)
            case sp.exp() | ElementwiseApplyFunction() if _is_exponential(node):
                exponent = self._plain(node.args[-1])
                top = exponent.max((-2, -1), keepdims=True)
                return _Scaled(np.exp(exponent - top), top)
            case sp.Pow():
                (base, shift), exponent = self._scaled(node.base), self._plain(node.exp)
                power = base ** (exponent.item() if exponent.size == 1 else exponent)
                return _Scaled(power, None if shift is None else shift * exponent)
            case sp.MatPow() if (exponent := self._plain(node.exp)).size == 1:
                base, shift = self._scaled(node.base)
                self._fit(node, *base.shape[-2:])
                return _Scaled(_power(base, exponent.item()), None if shift is None else shift * exponent)
            case sp.Transpose():
                matrix, shift = self._scaled(node.arg)
                return _Scaled(matrix.swapaxes(-1, -2), shift)
        return self._total(*node.args) if isinstance(node, TOTALS) else None

    def _named(self, node: Any) -> Array:
        stem, _, index = node.name.rpartition("_")
        if node.name in self.counts:
            return self._along(index, np.arange(1.0, self.counts[index] + 1).reshape(1, -1, 1, 1))
        if (name := f"{stem}_" if index in self.counts else node.name) not in self.given:
            raise BadInput(f"give a value for {node.name}")
        value = self.given[name]
        value = self._along(index, value[:, : self.counts[index]]) if index in self.counts else self._lifted(value)
        self._fit(node, value.shape[-2:], shape_of(node, self.sizes))
        return value

    def _gaussian(self, node: Any) -> Array:
        normals, mean = self._named(node), self._plain(node.mean)
        if not node.covariance.is_Matrix:
            spread = normals * np.sqrt(self._plain(node.covariance))
        else:
            root = sp.MatPow(node.covariance, sp.S.Half)
            left, right = (self._plain(root), normals) if node.cols == 1 else (normals, self._plain(root))
            spread = _times(left, right)
        return spread + (mean.swapaxes(-1, -2) if node.mean.is_Matrix and node.mean.shape != node.shape else mean)

    def _without_shift(self, node: Any) -> Any:
        match node:
            case _ if isinstance(node, RANDOM):
                return self._gaussian(node)
            case sp.Symbol() | sp.MatrixSymbol():
                return self._named(node)
            case sp.MatrixBase() if not node.args[2].has(sp.Symbol, sp.MatrixSymbol, *RANDOM):
                return self._lifted(_floats(node))
            case sp.MatrixBase():
                entries = np.concatenate(np.broadcast_arrays(*map(self._plain, node)), axis=-1)
                return entries.reshape(*entries.shape[:-2], *node.shape)
            case sp.Identity() | sp.ZeroMatrix() | sp.OneMatrix():
                self._room((1, *(shape := shape_of(node, self.sizes))))
                return self._lifted(np.eye(shape[0]) if node.is_Identity else np.full(shape, not node.is_ZeroMatrix))
            case sp.Determinant():
                return np.linalg.det(self._square(node.arg))[..., None, None]
            case SmallestEigenvalue():
                matrix = self._square(node.args[0])
                spectrum = np.linalg.eigvalsh(matrix) if _is_symmetric(matrix) else np.linalg.eigvals(matrix)
                is_real = np.abs(spectrum.imag).max(-1) <= _ROUNDING**0.5 * np.abs(spectrum).max(-1)
                return np.where(is_real, spectrum.real.min(-1), np.nan)[..., None, None]
            case MatrixElement():
                matrix, place = self._plain(node.parent), [whole_size(x + 1, self.sizes) - 1 for x in node.indices]
                self._fit(node, matrix.shape[-2:], tuple(np.maximum(matrix.shape[-2:], np.add(place, 1)).tolist()))
                return matrix[..., place[0], place[1], None, None]
            case sp.HadamardProduct():
                for x in node.args:
                    self._fit(node, self._plain(x).shape[-2:], shape_of(node, self.sizes))
                return reduce(np.multiply, map(self._plain, node.args))
            case ElementwiseApplyFunction():
                return applied(node.function, self._plain(node.expr), self.given)
            case sp.Piecewise():
                pieces, conditions = zip(*(map(self._plain, pair) for pair in node.args), strict=True)
                return np.select([x != 0 for x in conditions], pieces, np.nan)
            case _ if node is sp.true or node is sp.false or node.is_number:
                return self._lifted(bool(node) if node.is_Boolean else node if node.is_extended_real else np.nan)
            case Application() | sp.Rel() if not isinstance(node, AppliedUndef):
                return _elementwise(node.func, len(node.args))(*np.broadcast_arrays(*map(self._plain, node.args))) * 1.0
            case sp.MatrixExpr() if values.can_be_explicit(node) and not isinstance(node, sp.MatPow):
                return self._plain(node.as_explicit())
        raise Unsupported(f"{values.shown(node)} cannot be evaluated on arrays")


def _is_exponential(node: sp.Expr) -> bool:
    return not node.is_Matrix or node.function.expr == sp.exp(*node.function.variables)


@lru_cache(maxsize=1024)
def _size_at(size: sp.Expr, *known: tuple[sp.Symbol, float]) -> int:
    found = size.xreplace({symbol: values.scalar(symbol.name, x) for symbol, x in known})
    return values.whole(f"the size {size}", found, 1, MAX_NUMBERS)


def whole_size(size: sp.Expr, given: Mapping[str, Any]) -> int:
    """Work out a size or a count, from the values of its names."""
    return _size_at(size, *((x, given[x.name]) for x in size.free_symbols if x.name in given))


def shape_of(node: sp.Expr, given: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(whole_size(sp.S(x), given) for x in node.shape) if node.is_Matrix else (1, 1)


def applied(function: sp.Lambda, array: Array, given: Mapping[str, Any] | None = None) -> Array:
    """Apply a function of one number to each entry of an array. Its other names have to be numbers."""
    constants = {name: x for name, x in (given or {}).items() if np.size(x) == 1 and np.ndim(x) < 3}
    found = Evaluation(_at_entry(function), constants | {_ENTRY.name: array.reshape(-1, 1, 1)}).value
    return np.resize(found, array.shape)  # a constant is repeated
