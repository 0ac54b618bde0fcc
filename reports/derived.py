"""The derived loss, to stand beside a user's refuted formula."""

import sympy as sp

from checks.asymptotes import general_asymptote
from checks.exact_losses import general_closed_form
from checks.kinds.for_large_size import Remainder
from checks.kinds.formula import Formula as Claimed
from checks.scopes import scope_of
from theory.models.description import symbols_of
from theory.printing.behaviour import noise_symbols
from theory.printing.formula import Formula, Group, write

Sentence = list[str | sp.Basic | Formula]


def _for_large(loss: sp.Expr, n: sp.Symbol) -> sp.Expr:
    """Without the cases that large n rules out, whatever the other symbols are."""
    gaps = {x: (x.lhs - x.rhs).as_poly(n) for x in loss.atoms(sp.Rel) if x.has(n)}
    return loss.xreplace({x: x.func(gap.LC(), 0) for x, gap in gaps.items() if gap is not None and gap.LC().is_number})


def _powers(part: sp.Expr, n: sp.Symbol, order: int) -> list[tuple[sp.Expr, int]]:
    """The factors and exponents of its series up to 1/n^order. It stays whole if no series holds for all values."""
    if part.is_rational_function(n):
        above, below = (sp.Poly(x, n) for x in part.as_numer_denom())
        if below.LC().is_number:
            return [(factor, k - order) for (k,), factor in sp.quo(above * n**order, below).terms() if factor != 0]
    return [(part, 0)]


def _by_power(loss: sp.Expr, n: sp.Symbol, order: int) -> dict[sp.Expr, sp.Expr]:
    """Each power of n with its coefficient, from the largest down to 1/n^order."""
    found: dict[int, sp.Expr] = {}
    for term in sp.Add.make_args(_for_large(loss, n)):
        rest, own = term.as_independent(n, as_Add=False)
        for factor, k in _powers(own, n, order):
            found[k] = found.get(k, sp.S.Zero) + rest * factor
    return {n**k: found[k] for k in sorted(found, reverse=True)} or {sp.S.One: sp.S.Zero}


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
        if (loss := general_closed_form(family)) is None:
            return None
        covered = sp.And(*(sp.Or(*(case.cond for case in x.args)) for x in loss.atoms(sp.Piecewise)))
        return _sentence(claimed, {sp.S.One: loss}, []), scope_of(family, covered)[1]
    if (truth := general_asymptote(family, remainder.order)) is None:
        return None
    n, order = family.growing, int(min(remainder.order, truth.order))
    ending = [" + ", Remainder(order).term(n), " as ", n, " → ∞"]
    return _sentence(claimed, _by_power(truth.expr, n, order), ending), scope_of(family, truth.conditions)[1]
