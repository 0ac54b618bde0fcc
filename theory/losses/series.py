"""What a rule of `expand` derives for one task, and how those of a mixture add up."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra.tidy import readable

Terms = tuple[tuple[sp.Expr, sp.Expr], ...]  # each a Gaussian mass, and its rational factor


def summed(terms: Terms) -> sp.Expr:
    return sp.Add(*(mass * factor for mass, factor in terms))


def inverse_power(k: int) -> str:
    return {0: "1", 1: "1/D"}.get(k, f"1/D^{k}")


@dataclass(frozen=True)
class Series:
    """The loss less the label noise, as bias + Σ summed(terms[k − 1])/D^k."""

    bias: sp.Expr
    conditions: tuple[Boolean, ...]  # of the sum up to each order from 0, and last of the missing one
    terms: tuple[Terms, ...] = ()
    missing: str = ""  # why the next order has no coefficient, if that was asked for
    diverges: bool = False  # whether its integral is known to be infinite

    @staticmethod
    def of_polynomial(coefficients: Sequence[sp.Expr], conditions: Boolean = sp.true) -> "Series":
        """From the first coefficients of a closed form, which begin with the bias."""
        bias, *higher = coefficients
        return Series(bias, (conditions,) * len(coefficients), tuple(((sp.S.One, x),) for x in higher))

    def up_to(self, order: int) -> "Series":
        return self if order > len(self.terms) else Series(self.bias, self.conditions[: order + 1], self.terms[:order])

    def first_order(self, D: sp.Expr) -> sp.Expr:
        return self.bias + summed(self.terms[0]) / D


def _weighted_terms(parts: Sequence[Terms], weights: Sequence[sp.Expr]) -> Terms:
    factors: dict[sp.Expr, list[sp.Expr]] = {}
    for terms, weight in zip(parts, weights, strict=True):
        for mass, factor in terms:
            factors.setdefault(mass, []).append(weight * factor)
    return tuple((mass, readable(sp.Add(*each))) for mass, each in factors.items())


def weighted_sum(parts: Sequence[Series], weights: Sequence[sp.Expr], sizes: Sequence[sp.Expr]) -> Series:
    """`sizes` are the parts' numbers of examples, in units of the sum's D."""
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
