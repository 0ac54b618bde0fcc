"""This module holds what helps after a refutation: the common slips that may explain it, and the derived formula."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.asymptotes import Asymptote, Remainder
from checks.cases import Case, Family
from checks.proofs import scope_of
from checks.words import Reading
from theory.losses.series import by_power, for_large
from theory.printing.behaviour import noise_symbols
from theory.printing.formula import Formula, weighted_sum, write

_TERMS = 5  # of a sum, up to which each is also tried by itself


def slips(formula: sp.Expr, family: Family) -> Iterator[tuple[str, sp.Expr, Family]]:
    """Yield a remedy in words, with the formula and the family that it gives."""
    square = [x for x in family.matrices.values() if x.is_square and x not in {*family.definite, *family.symmetric}]
    for x in square:
        yield f"with the transpose of {x} in place of {x}", formula.xreplace({x: x.T, x.T: x}), family
    for x in square:
        yield f"if {x} were symmetric", formula, replace(family, symmetric={*family.symmetric, x})
    terms = formula.args if formula.is_Add and len(formula.args) <= _TERMS else ()
    counts = [x for name, x in family.symbols.items() if name in ("D", "n", "N") and x != family.growing]
    dimensions = [x for x in [family.names.get("d")] if x is not None and x != 2]
    for part in (formula, *terms):
        where = "" if part is formula else f" in the term {part}"
        for x in (x for x in [family.growing, *counts] if x is not None and part.has(x)):
            for moved in (x + 1, x - 1):
                yield f"with {moved} in place of {x}{where}", formula - part + part.xreplace({x: moved}), family
        for factor in (x**side for x in (sp.Integer(2), *dimensions) for side in (1, -1)):
            yield f"with a further factor of {factor}{where}", formula + (factor - 1) * part, family


def in_regime(loss: sp.Expr, case: Case) -> tuple[sp.Expr, Boolean]:
    """Keep of each distinction the branch that holds at a point, or else the first, and say where that is right."""
    conditions = []

    def chosen(*branches: sp.Tuple) -> sp.Expr:
        k = next((k for k, (_, condition) in enumerate(branches) if case.satisfies(condition)), 0)
        conditions.append(sp.And(branches[k][1], *(sp.to_nnf(~x, simplify=False) for _, x in branches[:k])))
        return branches[k][0]

    return loss.replace(sp.Piecewise, chosen), sp.And(*conditions)


def derived(case: Case, truth: Asymptote, claimed: Remainder | None) -> tuple[Reading, str] | None:
    """Write what holds for all values, and its scope. It goes as far as the claim, if that much is known."""
    family, n = case.family, case.family.growing
    if claimed is None:
        loss, conditions = in_regime(truth.expr, case)
        terms, ending = {sp.S.One: loss}, Reading()
    else:
        order = next((k for k in range(claimed.order, -1, -1) if truth.reaches(n, k)), None)
        if order is None:
            return None
        found, conditions = by_power(for_large(truth.expr, n), n, order), sp.true
        terms = {n**k: x for k, x in found.items() if x != 0} or {sp.S.One: sp.S.Zero}
        ending = (" + ", Remainder(order).term(n), " as ", n, " → ∞")
    formulas = write(list(terms.values()), noise_symbols(family.task) if family.task else (), family.symbols)
    names = [part for name, value in formulas[0].definitions for part in (", ", name, " = ", value)]
    reading = Formula(weighted_sum(formulas, list(terms)).terms), *ending, *([", where ", *names[1:]] if names else [])
    return reading, scope_of(family, conditions & truth.conditions)[1]
