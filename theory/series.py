"""What a rule of `expand` derives for one task, and how those of a mixture add up."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra import readable

Term = tuple[sp.Expr, sp.Expr]  # a Gaussian mass, and its rational factor


@dataclass(frozen=True)
class Series:
    """The loss less the label noise, as bias + Σ mass·factor/D + o(1/D)."""

    bias: sp.Expr
    conditions: Boolean
    terms: tuple[Term, ...] = ()
    missing: str = ""  # why there is no coefficient
    diverges: bool = False  # whether its integral is known to be infinite


def _is_finite(part: Series) -> bool:
    return not part.missing and part.conditions == sp.true


def weighted_sum(parts: Sequence[Series], weights: Sequence[sp.Expr], sizes: Sequence[sp.Expr]) -> Series:
    """`sizes` are the parts' numbers of examples, in units of the sum's D."""
    if list(weights) == list(sizes) == [1]:
        return parts[0]
    bias = readable(sp.Add(*(weight * part.bias for weight, part in zip(weights, parts, strict=True))))
    conditions = sp.And(*(part.conditions for part in parts))
    if missing := next((part.missing for part in parts if part.missing), ""):
        # An unbiased loss lies above its limit. A biased one may lie below, and cancel another part's infinity.
        unbounded = [part for part in parts if not _is_finite(part)]
        cannot_cancel = len(unbounded) == 1 or all(part.bias == 0 for part in unbounded)
        diverges = any(part.diverges and weight.is_positive for weight, part in zip(weights, parts, strict=True))
        return Series(bias, conditions, (), missing, diverges and cannot_cancel)
    factors: dict[sp.Expr, list[sp.Expr]] = {}
    for part, weight, size in zip(parts, weights, sizes, strict=True):
        for mass, factor in part.terms:
            factors.setdefault(mass, []).append(weight * factor / size)
    return Series(bias, conditions, tuple((mass, readable(sp.Add(*each))) for mass, each in factors.items()))
