"""A formula is brought to one fraction by FLINT. Whatever is no sum, product or whole power counts as an unknown."""

import contextlib
import math
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from typing import Any, TypeAlias

import sympy as sp
from flint import fmpq_mpoly_ctx
from sympy.polys.polyutils import expr_from_dict

from theory.algebra.balls import Undecided

Fraction: TypeAlias = tuple[Any, Any]  # two of FLINT's polynomials
_MOST_WORK = 10**8  # products of terms in one step, which nothing could interrupt


def _unknowns(node: sp.Expr) -> Iterator[sp.Expr]:
    if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
        yield from (x for part in node.args for x in _unknowns(part))
    elif not node.is_Rational:
        yield node


def _times(first: Any, second: Any) -> Any:
    if len(first) * len(second) > _MOST_WORK:
        raise Undecided
    return first * second


def _plus(first: Fraction, second: Fraction) -> Fraction:
    (a, b), (c, d) = first, second
    common = b.gcd(d)
    return _times(a, d / common) + _times(c, b / common), _times(b, d / common)


@lru_cache(maxsize=1024)
def _in_order(unknowns: frozenset[sp.Expr]) -> list[sp.Expr]:
    """Put the symbols first and in SymPy's order, which settles the signs of factors."""
    symbols, others = sp.sift(unknowns, lambda x: x.is_Symbol, binary=True)
    return [*sp.Poly(sp.Add(sp.Dummy(), *symbols)).gens, *others]


def _fraction(expression: sp.Expr) -> tuple[Fraction, list[sp.Expr]]:
    """Return the fraction, and what its variables stand for."""
    unknowns = _in_order(frozenset(_unknowns(expression)))
    ring = fmpq_mpoly_ctx.get(("x", len(unknowns)))  # over the integers, `factor` overflows on long coefficients

    @cache
    def of(node: sp.Expr) -> Fraction:
        if node in unknowns:
            return ring.gen(unknowns.index(node)), ring.constant(1)
        if node.is_Rational:
            return ring.constant(node.p), ring.constant(node.q)
        if node.is_Add:
            return reduce(_plus, map(of, node.args))
        if node.is_Mul:
            above, below = zip(*map(of, node.args), strict=True)
            return reduce(_times, above), reduce(_times, below)
        (above, below), power = of(node.base)[:: 1 if node.exp > 0 else -1], abs(int(node.exp))
        if below == 0 or power * math.comb(max(len(above), len(below)) + power - 1, power) > _MOST_WORK:
            raise Undecided
        return above**power, below**power

    return of(expression), unknowns


def cancels(expression: sp.Expr) -> bool:
    (above, _), _ = _fraction(expression)
    return bool(above == 0)


@lru_cache(maxsize=4096)
def factored(ratio: sp.Expr) -> tuple[sp.Rational, list[tuple[sp.Expr, int]]]:
    """Return the number in front of a ratio of polynomials, and its factors with their powers."""
    fraction, unknowns = _fraction(ratio)
    (a, above), (b, below) = (x.factor() for x in fraction)
    return sp.Rational(str(a / b)), [
        (expr_from_dict({tuple(map(int, k)): int(y) for k, y in x.terms()}, *unknowns), side * int(times))
        for side, factors in ((1, above), (-1, below))
        for x, times in factors
    ]


def factor(expression: sp.Expr) -> sp.Expr:
    """Factor a formula as SymPy does, which takes minutes over a long ratio of polynomials."""
    if not all(x.is_Symbol for x in _unknowns(expression)):
        return sp.factor(expression)
    with contextlib.suppress(Undecided):
        number, factors = factored(expression)
        product = sp.Mul(*(x**times for x, times in factors))
        return sp.Mul(number, product, evaluate=False) if product.is_Add and abs(number) != 1 else number * product
    return expression
