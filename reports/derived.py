"""The derived loss, to stand beside a user's refuted formula."""

import sympy as sp

from checks.asymptotes import general_asymptote
from checks.exact_losses import general_closed_form
from checks.kinds.for_large_size import Remainder
from checks.kinds.formula import Formula as Claimed
from checks.scopes import scope_of
from theory.models.description import symbols_of
from theory.readable.behaviour import noise_symbols
from theory.readable.formula import Formula, Group, write

Sentence = list[str | sp.Basic | Formula]


def _by_power(loss: sp.Expr, n: sp.Symbol, order: int) -> dict[sp.Expr, sp.Expr]:
    """Each power of n with its coefficient, up to 1/n^order. What is no sum of powers stays whole."""
    found: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(loss):
        rest, own = term.as_independent(n, as_Add=False)
        pieces = sp.Add.make_args(sp.expand(own)) if own.is_rational_function(n) else [own]
        powers = [x.as_coeff_exponent(n) for x in pieces]
        if any(factor.has(n) or not k.is_Integer for factor, k in powers):
            powers = [(own, 0)]
        for factor, k in powers:
            if k >= -order:
                found[n**k] = found.get(n**k, sp.S.Zero) + rest * factor
    return found or {sp.S.One: sp.S.Zero}


def _sentence(claimed: Claimed, terms: dict[sp.Expr, sp.Expr], ending: Sentence) -> Sentence:
    family = claimed.family
    formulas = write(list(terms.values()), noise_symbols(family.task), symbols_of(*family.models, family.task))
    groups = (
        Group(x.factor * power, x.terms) for power, each in zip(terms, formulas, strict=True) for x in each.groups
    )
    names = [part for name, value in formulas[0].definitions for part in (", ", name, " = ", value)]
    return ["loss = ", Formula(tuple(groups)), *ending, *([", where ", *names[1:]] if names else [])]


def correction(claimed: Claimed) -> tuple[Sentence, str] | None:
    """What holds for all values of the symbols, and its scope. It goes as far as the claim, if that much is known."""
    family, remainder = claimed.family, claimed._read[1]
    if remainder is None:
        loss = general_closed_form(family)
        return None if loss is None else (_sentence(claimed, {sp.S.One: loss}, []), "")
    if (truth := general_asymptote(family, remainder.order)) is None:
        return None
    n, order = family.growing, int(min(remainder.order, truth.order))
    ending = [" + ", Remainder(order).term(n), " as ", n, " → ∞"]
    return _sentence(claimed, _by_power(truth.expr, n, order), ending), scope_of(family, truth.conditions)[1]
