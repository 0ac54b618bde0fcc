"""This module gives what a rule of `expand` derives for one task, and how those of a mixture add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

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


@dataclass(frozen=True)
class Series:
    """This is the loss less the label noise, as bias + Σ summed(terms[k − 1])/D^k."""

    bias: sp.Expr
    conditions: tuple[Boolean, ...]  # of the sum up to each order from 0, and last of the missing one
    terms: tuple[Terms, ...] = ()
    missing: str = ""  # why the next order has no coefficient, if that was asked for
    diverges: bool = False  # whether its integral is known to be infinite

    @staticmethod
    def of_polynomial(coefficients: Sequence[sp.Expr], conditions: Boolean = sp.true) -> "Series":
        """Make a series from the first coefficients of a closed form, which begin with the bias."""
        bias, *higher = coefficients
        return Series(bias, (conditions,) * len(coefficients), tuple(((sp.S.One, x),) for x in higher))

    def up_to(self, order: int) -> "Series":
        return self if order > len(self.terms) else Series(self.bias, self.conditions[: order + 1], self.terms[:order])


def _weighted_terms(parts: Sequence[Terms], weights: Sequence[sp.Expr]) -> Terms:
    factors = added((mass, weight * x) for terms, weight in zip(parts, weights, strict=True) for mass, x in terms)
    return tuple((mass, readable(x)) for mass, x in factors.items())


def weighted_sum(parts: Sequence[Series], weights: Sequence[sp.Expr], sizes: Sequence[sp.Expr]) -> Series:
    """Add up series with weights. `sizes` are the parts' numbers of examples, in units of the sum's D."""
    if list(weights) == list(sizes) == [1]:
        return parts[0]
    known = min(len(part.terms) for part in parts)
    parts = [part.up_to(known + 1) for part in parts]
    bias = readable(sp.Add(*(weight * part.bias for weight, part in zip(weights, parts, strict=True))))
    conditions = tuple(sp.And(*each) for each in zip(*(part.conditions for part in parts), strict=True))
    terms = tuple(
        _weighted_terms([x.terms[k - 1] for x in parts], [x / size**k for x, size in zip(weights, sizes, strict=True)])
        for k in range(1, known + 1)
    )
    missing = next((part.missing for part in parts if part.missing), "")
    # An unbiased loss lies above its limit. Any other infinity may be negative, and cancel another part's.
    unbounded = [part for part in parts if part.missing or part.conditions[-1] != sp.true]
    cannot_cancel = len(unbounded) == 1 or (known == 0 and all(part.bias == 0 for part in unbounded))
    diverges = any(part.diverges and weight.is_positive for weight, part in zip(weights, parts, strict=True))
    return Series(bias, conditions, terms, missing, diverges and cannot_cancel)


def where_defined(formula: sp.Expr) -> tuple[sp.Expr, Boolean]:
    """Return a formula without its distinctions of a single case, and the condition that some case holds."""
    cases = formula.atoms(sp.Piecewise)
    conditions = sp.And(*(sp.Or(*(case.cond for case in x.args)) for x in cases))
    return formula.replace(
        lambda x: isinstance(x, sp.Piecewise) and len(x.args) == 1, lambda x: x.args[0].expr
    ), conditions


def for_large(formula: sp.Expr, n: sp.Symbol) -> sp.Expr:
    """Drop the cases that large n rules out, whatever the other symbols are."""
    gaps = {x: (x.lhs - x.rhs).as_poly(n) for x in formula.atoms(sp.Rel) if x.has(n)}
    formula = formula.xreplace(
        {x: x.func(gap.LC(), 0) for x, gap in gaps.items() if gap is not None and gap.LC().is_number}
    )
    falling = (x for x in formula.atoms(sp.Max) if 0 in x.args and len(x.args) == 2 and x.has(n))
    return formula.xreplace({x: sp.S.Zero for x in falling if sp.Add(*x.args).diff(n).is_negative})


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
