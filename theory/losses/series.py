"""This module gives what a rule of `expand` derives for one task, and how those of a mixture add up."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra.polynomials import terms_of
from theory.algebra.tidy import readable
from theory.algebra.words import added

Terms = tuple[tuple[sp.Expr, sp.Expr], ...]  # each a Gaussian mass, and its rational factor


def summed(terms: Terms) -> sp.Expr:
    return sp.Add(*(mass * factor for mass, factor in terms))


def inverse_power(k: int) -> str:
    return {0: "1", 1: "1/D"}.get(k, f"1/D^{k}")


class Order(NamedTuple):
    """This is the coefficient of one power of 1/D in the loss less the label noise, or the reason why there is none."""

    terms: Terms
    conditions: Boolean  # of the sum up to it
    missing: str = ""
    diverges: bool = False  # whether its integral is known to be infinite. Past the first order it may have either sign

    @staticmethod
    def of(coefficient: sp.Expr, conditions: Boolean = sp.true) -> "Order":
        return Order(((sp.S.One, coefficient),), conditions)


Series = Sequence[Order]  # from the order 0. It ends with the first that is missing


def weighted_sum(parts: Sequence[Series], weights: Sequence[sp.Expr], sizes: Sequence[sp.Expr]) -> Iterator[Order]:
    """Add up series with weights. `sizes` are the parts' numbers of examples, in units of the sum's D.

    The infinities of several parts may cancel, so the sum is never known to diverge.
    """
    for k, orders in enumerate(zip(*parts, strict=False)):
        shares = [(weight / size**k, x) for weight, size, x in zip(weights, sizes, orders, strict=True)]
        factors = added((mass, share * factor) for share, x in shares for mass, factor in x.terms)
        yield Order(
            tuple((mass, readable(x)) for mass, x in factors.items()),
            sp.And(*(x.conditions for x in orders)),
            max(x.missing for x in orders),
        )


def where_defined(formula: sp.Expr) -> tuple[sp.Expr, Boolean]:
    """Return a formula without its distinctions of a single case, and the condition that some case holds."""
    cases = formula.atoms(sp.Piecewise)
    conditions = sp.And(*(sp.Or(*(case.cond for case in x.args)) for x in cases))
    return formula.replace(sp.Piecewise, lambda *x: x[0].expr if len(x) == 1 else sp.Piecewise(*x)), conditions


def for_large(formula: sp.Expr, n: sp.Symbol) -> sp.Expr:
    """Drop the cases that large n rules out, whatever the other symbols are."""
    gaps = {x: (x.lhs - x.rhs).as_poly(n) for x in formula.atoms(sp.Rel) if x.has(n)}
    return formula.xreplace({x: x.func(gap.LC(), 0) for x, gap in gaps.items() if gap and gap.LC().is_number})


def by_power(formula: sp.Expr, n: sp.Symbol, order: int) -> dict[int, sp.Expr]:
    """Return the coefficient of each power of n, down to 1/n^order. A part with no general series stays whole."""

    @cache
    def powers(part: sp.Expr) -> list[tuple[sp.Expr, int]]:
        if part.is_rational_function(n) and not part.has(sp.Trace, sp.Determinant, sp.Float):
            above, below = (sp.Poly(x, n) for x in part.as_numer_denom())
            if len(below.terms()) == 1 or below.LC().is_number:
                return [(factor, k - order) for (k,), factor in sp.quo(above * n**order, below).terms() if factor != 0]
        return [(part, 0)]

    terms = terms_of(formula, lambda x: x == n).items()
    found = {0: sp.S.Zero} | added((k, rest * factor) for own, rest in terms for factor, k in powers(own))
    return {k: found[k] for k in sorted(found, reverse=True) if found[k] != 0 or k == 0}
