"""Tell a real difference from one that rounded input explains. Rounding never refutes."""

from collections.abc import Callable, Collection

import mpmath
import sympy as sp

from checks.cases import Family
from checks.scopes import entries
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED
from theory.models import values
from theory.printing.behaviour import LikeExpression

_NUDGE = sp.Rational(1, 10**14)  # some tens of roundings of a float
_DOUBT = 100  # a difference within this many times the rounding is neither explained by it nor certain
_OF_DESCRIPTIONS = 1e-12


def _looks_rounded(number: sp.Rational) -> bool:
    """A float becomes the simplest fraction close to it, which is long unless the float was meant exactly."""
    return abs(number.p) > 1000 and number.q > 1 and abs(number.p) * number.q > 10**13


def rounded_numbers(formula: object) -> frozenset[sp.Rational]:
    """The long floats of a SymPy formula, as fractions. Decimals in a string are exact."""
    formula = sp.sympify(formula) if isinstance(formula, LikeExpression) else formula
    floats = formula.atoms(sp.Float) if isinstance(formula, sp.Basic) else [formula] * isinstance(formula, float)
    return frozenset(x for x in (values.scalar("formula", x) for x in floats) if _looks_rounded(x))


def is_rounded(family: Family, *sides: sp.Expr) -> bool:
    """Whether floats went into the model or the task, or into a side through large matrices or their roots."""
    parts = [x for description in (family.task, *family.models) for x in entries(description)]
    has_floats = any(side.has(sp.Float) for side in sides)
    return has_floats or any(_looks_rounded(x) for part in parts for x in part.atoms(sp.Rational))


def slack(
    formula: sp.Expr, rounded: Collection[sp.Rational], figure: Callable[[sp.Expr], mpmath.mpf], size: mpmath.mpf | None
) -> mpmath.mpf:
    """How far rounding can move `figure(formula)` from the derived value. `size` is that value, if it is rounded."""
    nudged = [formula.xreplace({x: x * (1 + _NUDGE), -x: -x * (1 + _NUDGE)}) for x in rounded]
    moved = mpmath.fsum(abs(figure(x) - figure(formula)) for x in nudged)
    return moved if size is None else moved + _OF_DESCRIPTIONS * (abs(size) + _OF_DESCRIPTIONS)


def verdict_on(difference: mpmath.mpf, allowed: mpmath.mpf) -> str:
    if mpmath.isinf(difference) or abs(difference) > _DOUBT * allowed:
        return REFUTED
    return CONFIRMED if abs(difference) <= allowed else INCONCLUSIVE
