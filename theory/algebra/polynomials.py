"""This module gives a scalar formula as a polynomial in some of its traces."""

import math
from collections.abc import Callable, Collection
from functools import cache, reduce

import sympy as sp

from theory.algebra.words import Invariant, Sum, added, spell, total
from theory.models import Unsupported

MAX_PRODUCTS = 5000  # of traces, in a formula that is multiplied out

Terms = dict[sp.Expr, sp.Expr]  # products of the parts that vary, and their coefficients


def _added(pairs: list[tuple[sp.Expr, sp.Expr]]) -> Terms:
    return {product: x for product, x in added(pairs).items() if x != 0}


def _check_count(count: int) -> None:
    if count > MAX_PRODUCTS:
        raise Unsupported(f"multiplied out, this formula has more than {MAX_PRODUCTS:,} terms, the limit")


def terms_of(expression: sp.Expr, varies: Callable[[sp.Basic], bool]) -> Terms:
    """Multiply out as far as it concerns the symbols that vary. A function of those stays one factor."""

    @cache
    def depends(node: sp.Basic) -> bool:
        return varies(node) or any(map(depends, node.args))

    def times(left: Terms, right: Terms) -> Terms:
        _check_count(len(left) * len(right) // 2)
        pairs = ((terms(p * q), a * b) for p, a in left.items() for q, b in right.items())  # a root may square
        return _added([(product, x * y) for inner, x in pairs for product, y in inner.items()])

    def is_sum(node: sp.Expr) -> bool:
        return bool(node.is_Add or (node.is_Pow and node.base.is_Add and node.exp.is_Integer and node.exp > 0))

    @cache
    def terms(node: sp.Expr) -> Terms:
        if not depends(node):
            return {sp.S.One: node}
        if node.is_Add:
            return _added([pair for x in node.args for pair in terms(x).items()])
        if is_sum(node):
            _check_count(math.comb(len(terms(node.base)) + int(node.exp) - 1, int(node.exp)))
            return reduce(times, [terms(node.base)] * int(node.exp))
        varying, fixed = sp.sift(sp.Mul.make_args(node), depends, binary=True)
        sums, plain = sp.sift(varying, is_sum, binary=True)
        return reduce(times, map(terms, sums), {sp.Mul(*plain): sp.Mul(*fixed)})

    return terms(expression)


def in_letters(expression: sp.Expr, letters: Collection[sp.MatrixSymbol]) -> Terms:
    """Multiply out in the traces that hold these letters."""
    return terms_of(expression, lambda x: isinstance(x, Invariant) and not x.letters.isdisjoint(letters))


def letters_of(expression: sp.Basic) -> set[sp.MatrixSymbol]:
    return {letter for x in expression.free_symbols if isinstance(x, Invariant) for letter in x.letters}


def degree(product: sp.Expr, letters: Collection[sp.MatrixSymbol]) -> int | None:
    """Return the degree of a product of traces in some letters, or None if it is no polynomial in them."""
    result = 0
    for base, times in (x.as_base_exp() for x in sp.Mul.make_args(product) if not letters_of(x).isdisjoint(letters)):
        if not (isinstance(base, Invariant) and base.kind is sp.Trace and times.is_Integer and times > 0):
            return None
        for x in (x for x in base.word if not x.symbols.isdisjoint(letters)):
            if x.base not in letters or not (x.power.is_Integer and x.power > 0):
                return None
            result += int(x.power * times)
    return result


def by_degree(expression: sp.Expr, letters: Collection[sp.MatrixSymbol]) -> dict[int | None, sp.Expr]:
    """Split a formula into its parts of each degree in some letters. What is no polynomial in them is under None."""
    return added((degree(product, letters), x * product) for product, x in in_letters(expression, letters).items())


def opened(linear: sp.Expr, letter: sp.MatrixSymbol) -> Sum:
    """Return the G of a formula tr(Gᵀ·letter), in which other terms count for nothing."""
    parts = []
    for invariant, coefficient in in_letters(linear, [letter]).items():
        if invariant != 1:
            word = invariant.word
            k = next(k for k, x in enumerate(word) if x.base == letter)
            rest = spell(word[k + 1 :] + word[:k], word[k].shape[::-1])
            parts.append((rest if word[k].is_transposed else rest.T) * coefficient)
    return total(parts, tuple(sp.Tuple(*letter.shape)))
