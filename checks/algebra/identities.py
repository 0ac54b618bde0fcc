"""Show that a formula is zero, wherever the bases of its fractional powers are positive."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import sympy as sp
from sympy.polys.polyerrors import BasePolynomialError

from theory.algebra.balls import Undecided
from theory.algebra.fractions import cancels, factored
from theory.plumbing.steps import TooManySteps, within

MAX_STEPS = 2 * 10**7  # function calls for one piece of algebra, which take about ten seconds
_SMALL = 300  # operations
_ROOTS = 12  # a power is written as a power of this root, so that halves, thirds and quarters are whole

Value = TypeVar("Value")


def attempted(step: Callable[[], Value], steps: int = MAX_STEPS) -> Value | None:
    """Return the result, or None if SymPy takes too many steps or gives up."""
    try:
        return within(steps, step)
    except (
        TooManySteps,
        Undecided,
        BasePolynomialError,
        sp.PoleError,
        NotImplementedError,
        RecursionError,
        OverflowError,
    ):
        return None


def _rational_form(expression: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """Write each absolute value and each power that is not whole in new symbols, and say what those stand for.

    Bases are factored, so that (v²/(v² − 2))^(d/2) and (1 − 2/v²)^(−d/2) get the same symbols.
    """
    names: dict[tuple[sp.Expr, sp.Expr], sp.Symbol] = {}

    def rewritten(power: sp.Expr) -> sp.Expr:
        typed, exponent = power.as_base_exp()
        base = typed.args[0] if isinstance(typed, sp.Abs) else typed
        plain = all(x.exp.is_Integer for x in base.atoms(sp.Pow)) and not base.atoms(sp.Function, sp.NumberSymbol)
        if not (plain and base.is_rational_function()):
            return power
        (constant, rest), (number, polynomials) = sp.expand(exponent).as_coeff_Add(), factored(base)
        result = typed ** (whole := int(constant) if power.is_Pow else 0)  # of a bare |x|, nothing stays as typed
        for term in filter(None, (constant - whole, *sp.Add.make_args(rest))):
            share, unit = term.as_coeff_Mul()
            for factor, times in [*sp.factorrat(abs(number), limit=1000).items(), *polynomials]:
                result *= names.setdefault((sp.S(factor), unit), sp.Dummy(nonnegative=True)) ** (_ROOTS * share * times)
        return result

    expression = expression.replace(lambda x: isinstance(x, sp.exp) and x.has(sp.log), lambda x: x.rewrite(sp.Pow))
    form = expression.replace(lambda x: x.is_Pow and not x.exp.is_Integer, rewritten)
    form = form.replace(lambda x: isinstance(x, sp.Abs), rewritten)
    meanings: dict[sp.Expr, sp.Expr] = {}
    for (factor, unit), name in names.items():  # a root may lie within another, and then comes first
        meanings[name] = (abs(factor) ** (unit / _ROOTS)).xreplace(meanings)
    return form, meanings


def _leftover(expression: sp.Expr) -> sp.Expr:
    if cancels(expression):
        return sp.S.Zero
    form, meanings = _rational_form(expression)
    # Terms with different powers must cancel apart, and are far smaller so.
    groups: dict[sp.Expr, list[sp.Expr]] = {}
    for term in sp.Add.make_args(sp.expand_mul(form, deep=False)):
        rest, powers = term.as_independent(*meanings, as_Add=False)
        groups.setdefault(powers, []).append(rest)
    left = sp.Add(*(powers * sp.Add(*terms) for powers, terms in groups.items() if not cancels(sp.Add(*terms))))
    if left == 0 or (any(x.has(sp.Add) for x in groups) and cancels(left)):
        return sp.S.Zero
    # The new symbols do not know that a root squares to its base.
    if sp.count_ops(expression) < _SMALL and sp.expand(sp.numer(sp.together(expression))) == 0:
        return sp.S.Zero
    return left.xreplace(meanings)


@lru_cache(maxsize=1024)
def leftover(expression: sp.Expr) -> sp.Expr:
    """Return the same formula without the terms that can be shown to cancel."""
    found = attempted(lambda: _leftover(expression))
    return expression if found is None else found


def vanishes(expression: sp.Expr) -> bool:
    """Tell whether a formula is proved to be 0. False is no disproof."""
    return bool(leftover(expression) == 0)


def fractional_bases(expression: sp.Expr) -> set[sp.Expr]:
    """Return what has to be positive for `leftover` to be right."""
    return {x.base for x in expression.atoms(sp.Pow) if not x.exp.is_Integer}
