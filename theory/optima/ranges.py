"""Show that a closed form keeps its bounds for all values of its symbols."""

import sympy as sp

from theory.losses.domain import task_domain
from theory.models import AnyTask


def known_ranges(task: AnyTask) -> dict[sp.Symbol, sp.Expr]:
    """Write a task's symbols with positive ones, so that the ranges which it implies show whatever their assumptions.

    The ends are left out: a closed form is continuous, so what bounds it near them bounds it there too.
    """
    limits = sorted(task_domain(task).atoms(sp.Ge, sp.Gt), key=lambda x: x.rhs)  # of two, the higher one counts
    return {x.lhs: x.rhs + sp.Dummy(positive=True) for x in limits if x.lhs.is_Symbol}


def is_beyond(value: sp.Expr, end: sp.Expr, sign: int, task: AnyTask) -> bool:
    """Tell whether sign·value ≥ sign·end is certain."""
    if not end.is_finite:
        return True
    if isinstance(value, sp.Max | sp.Min):
        enough = any if isinstance(value, sp.Max) == (sign > 0) else all
        return enough(is_beyond(part, end, sign, task) for part in value.args)
    gap = sign * (value - end).xreplace(known_ranges(task) if value.free_symbols else {})
    if gap.is_real and gap.is_algebraic_expr():  # it is continuous, so it is least where a symbol that raises it is 0
        rising = [x for x in gap.free_symbols if x.is_positive and gap.diff(x).is_nonnegative]
        gap = gap.xreplace(dict.fromkeys(rising, sp.S.Zero))
    numerator, denominator = sp.fraction(sp.together(gap))
    return bool(gap.is_nonnegative or (sp.expand(numerator) / sp.expand(denominator)).is_nonnegative)


def clamp(value: sp.Expr, interval: sp.Interval, task: AnyTask) -> sp.Expr:
    """Return the nearest value within the bounds, without a Min or a Max that is sure to be idle."""
    raised = value if is_beyond(value, interval.start, 1, task) else sp.Max(value, interval.start)
    return raised if is_beyond(value, interval.end, -1, task) else sp.Min(raised, interval.end)
