"""Show that a closed form keeps its bounds for all values of its symbols."""

import sympy as sp

from theory.losses.domain import task_domain
from theory.models import AnyTask


def _known_ranges(task: AnyTask) -> dict[sp.Symbol, sp.Expr]:
    """Write a task's symbols with positive ones, so that the ranges which it implies show whatever their assumptions.

    The ends are left out: a closed form is continuous, so what bounds it near them bounds it there too.
    """
    limits = sorted(task_domain(task).atoms(sp.Ge, sp.Gt), key=lambda x: x.rhs)  # of two, the higher one counts
    return {x.lhs: x.rhs + sp.Dummy(positive=True) for x in limits if x.lhs.is_Symbol}


def is_nonnegative(value: sp.Expr, task: AnyTask) -> bool:
    """Tell whether a formula is sure not to be negative."""
    value = value.xreplace(_known_ranges(task))
    numerator, denominator = sp.fraction(sp.together(value))
    return bool(value.is_nonnegative or (sp.expand(numerator) / sp.expand(denominator)).is_nonnegative)


def clamp(value: sp.Expr, interval: sp.Interval, task: AnyTask) -> sp.Expr:
    """Return the nearest value within the bounds, without a Min or a Max that is sure to be idle."""
    low, high = interval.start, interval.end
    raised = value if low.is_infinite or is_nonnegative(value - low, task) else sp.Max(value, low)
    return raised if high.is_infinite or is_nonnegative(high - value, task) else sp.Min(raised, high)
