"""Matrices of long decimals, for those whose exact entries would be ever longer fractions, as those of floats are.

Such a matrix is a sum of monomials in its symbols, each times an array. Many more digits are carried than results
show, and a sum that cancels most of them is 0, so that what vanishes in exact arithmetic vanishes here too.
"""

import decimal
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from functools import cached_property, lru_cache, reduce

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from theory.models.values import Unsupported

DIGITS = 60  # of results
CARRIED = 170
WAYS_ROUND = "give numbers with .subs, write a matrix as sp.MatrixSymbol, or use simulate"
_CANCELLED = Decimal("1e-100")
_MAX_WORK = 2e6  # multiplications in one product: a second or two
_PAIR_WORK = 150  # what one pair of monomials costs beside them
_CONTEXT = decimal.Context(CARRIED, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_ALLOWED = ContextVar("rounding", default=False)

Decimals = NDArray[np.object_]
Terms = dict[sp.Expr, Decimal]  # by monomial, in which a denominator stays whole


@contextmanager
def arithmetic(*, allowed: bool = True) -> Iterator[None]:
    """All that is in this module runs inside it."""
    token = _ALLOWED.set(allowed)
    try:
        with decimal.localcontext(_CONTEXT):
            yield
    finally:
        _ALLOWED.reset(token)


def is_allowed() -> bool:
    return _ALLOWED.get()


def as_float(number: Decimal) -> sp.Float:
    return sp.Float(str(number), CARRIED)


def _collected(terms: Iterable[tuple[sp.Expr, Decimal]]) -> Terms:
    groups: dict[sp.Expr, list[Decimal]] = defaultdict(list)
    for monomial, number in terms:
        groups[monomial].append(number)
    sums = ((monomial, sum(group, Decimal()), max(map(abs, group))) for monomial, group in groups.items())
    return {monomial: number for monomial, number, size in sums if abs(number) > _CANCELLED * size}


def _multiplied(left: Terms, right: Terms) -> Terms:
    pairs = ((x * y, a * b) for x, a in left.items() for y, b in right.items())
    return _collected((z, number * c) for monomial, number in pairs for z, c in _terms(monomial).items())


@lru_cache(maxsize=2**14)
def _terms(x: sp.Expr) -> Terms:
    if x.is_Rational:
        return {sp.S.One: Decimal(x.p) / x.q} if x else {}
    if x.is_number:
        return _collected([(sp.S.One, Decimal(str(x.evalf(CARRIED, maxn=1000))))])
    if x.is_Add:
        return _collected(term for part in x.args for term in _terms(part).items())
    if x.is_Pow and x.base.is_Add and x.exp.is_Integer and x.exp > 0:
        return reduce(_multiplied, [_terms(x.base)] * int(x.exp))
    if x.is_Mul and any(_terms(part) != {part: 1} for part in x.args):
        return reduce(_multiplied, map(_terms, x.args))
    return {x: Decimal(1)}


def _expression(terms: Terms) -> sp.Expr:
    return sp.Add(*(as_float(number) * monomial for monomial, number in terms.items()))


def total(parts: Iterable[sp.Expr]) -> sp.Expr:
    """A sum of scalars. It is multiplied out if some of them are rounded."""
    parts = list(parts)
    if not (is_allowed() and any(part.has(sp.Float) for part in parts)):
        return sp.Add(*parts)
    return _expression(_collected(term for part in parts for term in _terms(part).items()))


def in_lowest_terms(expression: sp.Expr) -> sp.Expr:
    """With the exact denominators cancelled that can be, so that a symbol stays only if it matters."""
    terms = _terms(expression) if is_allowed() and expression.has(sp.Float) else {}
    common = sp.S.One if any(x.has(sp.Float) for x in terms) else sp.lcm_list([sp.denom(x) for x in terms])
    if not common.has(sp.Add):
        return expression
    _, (below, *above) = sp.sring([common, *(sp.cancel(x * common) for x in terms)], field=True)

    def weighted(parts: Iterable[sp.polys.rings.PolyElement]) -> sp.Expr:
        return total(as_float(number) * x.as_expr() for number, x in zip(terms.values(), parts, strict=True))

    for factor in [x for x, times in below.factor_list()[1] for _ in range(times)]:
        if weighted(x % factor for x in above) == 0:
            below, above = below.quo(factor), [x.quo(factor) for x in above]
    return weighted(above) / below.as_expr()


def shown(expression: sp.Expr) -> sp.Expr:
    """With the digits that hold."""
    return expression.xreplace({x: sp.Float(x, DIGITS) for x in expression.atoms(sp.Float) if x._prec > 4 * DIGITS})


class Rounded:
    """An immutable matrix, with as much of SymPy's interface as Gaussian averages need."""

    is_Matrix = True

    def __init__(self, shape: tuple[int, int], parts: Iterable[tuple[sp.Expr, Decimals]]) -> None:
        groups: dict[sp.Expr, list[Decimals]] = defaultdict(list)
        for monomial, array in parts:
            groups[monomial].append(array)
        sums = {monomial: added(arrays) for monomial, arrays in groups.items()}
        self.layers = {monomial: array for monomial, array in sums.items() if array.any()}
        self.rows, self.cols = self.shape = shape

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset((monomial, array.flat[0], array.flat[-1]) for monomial, array in self.layers.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, Rounded) and self.layers.keys() == other.layers.keys()):
            return False
        return self.shape == other.shape and all(np.array_equal(x, other.layers[k]) for k, x in self.layers.items())

    def __add__(self, other: "Rounded") -> "Rounded":
        return Rounded(self.shape, [*self.layers.items(), *other.layers.items()])

    def __neg__(self) -> "Rounded":
        return self * sp.S.NegativeOne

    def __mul__(self, other: "Rounded | sp.Expr") -> "Rounded":
        if not isinstance(other, Rounded):
            return Rounded(self.shape, (part for x, a in self.layers.items() for part in _scaled(a, x * other)))
        pairs = [(x, a, y, b) for x, a in self.layers.items() for y, b in other.layers.items()]
        if len(pairs) * (_PAIR_WORK + self.rows * self.cols * other.cols) > _MAX_WORK:
            raise Unsupported(
                f"these {self.rows}×{self.cols} matrices hold too many symbols beside their floats; {WAYS_ROUND}"
            )
        parts = (part for x, a, y, b in pairs for part in _scaled(_product(a, b), x * y))
        return Rounded((self.rows, other.cols), parts)

    @property
    def T(self) -> "Rounded":
        return Rounded((self.cols, self.rows), ((monomial, array.T) for monomial, array in self.layers.items()))

    def trace(self) -> sp.Expr:
        return _expression(_collected((k, x) for k, array in self.layers.items() for x in array.diagonal()))

    def entries(self) -> sp.ImmutableMatrix:
        layers = self.layers.items()
        return sp.ImmutableMatrix(
            *self.shape, lambda i, j: _expression({k: x.item(int(i), int(j)) for k, x in layers if x[i, j]})
        )


def _cleared(sums: Decimals, sizes: Decimals) -> Decimals:
    return np.where(abs(sums) > _CANCELLED * sizes, sums, np.array(Decimal()))


def added(arrays: list[Decimals]) -> Decimals:
    return _cleared(np.sum(arrays, 0), np.abs(arrays).sum(0)) if arrays[1:] else arrays[0]


def _product(left: Decimals, right: Decimals) -> Decimals:
    with decimal.localcontext(prec=3):
        sizes = abs(left) @ abs(right)
    return _cleared(left @ right, sizes)


def _scaled(array: Decimals, scale: sp.Expr) -> list[tuple[sp.Expr, Decimals]]:
    return [(monomial, array if number == 1 else array * number) for monomial, number in _terms(scale).items()]


@lru_cache(maxsize=256)
def matrix(exact: sp.MatrixBase | Rounded) -> Rounded:
    if isinstance(exact, Rounded):
        return exact
    layers: dict[sp.Expr, Decimals] = defaultdict(lambda: np.full(exact.shape, Decimal()))
    for place, entry in exact.todok().items():
        for monomial, number in _terms(entry).items():
            layers[monomial][place] = number
    return Rounded(exact.shape, layers.items())


def is_diagonal(exact: sp.MatrixBase) -> bool:
    """As written. SymPy's own test asks whether each entry may vanish, which is slow."""
    return all(i == j for i, j in exact.todok())


@lru_cache(maxsize=1024)
def is_long(exact: sp.MatrixBase) -> bool:
    """Whether it is full, and its entries have large denominators with little in common."""
    if exact.rows != exact.cols or is_diagonal(exact):
        return False
    numbers = {x.as_coeff_Mul()[0] for entry in exact.todok().values() for x in sp.Add.make_args(entry)}
    if any(x.is_Float for x in numbers):
        return True
    longest = max(x.q for x in numbers).bit_length()
    return math.lcm(*(x.q for x in numbers)).bit_length() > (longest + 32 if longest > 20 else 128)


def any_rounded(*operands: object) -> bool:
    """Whether one of them is, or should be."""
    return is_allowed() and any(
        isinstance(x, Rounded) or (isinstance(x, sp.MatrixBase) and is_long(x)) for x in operands
    )
