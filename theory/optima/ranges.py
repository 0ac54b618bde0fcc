"""Show that a closed form keeps its bounds for all values of its symbols."""

from typing import Any

import sympy as sp
from mpmath import MPIntervalContext

from theory.models import AnyTask
from theory.models.description import Description, parts_of

iv = MPIntervalContext()  # our own, as a user may change the precision of mpmath's
_SIZES = ("d", "D", "s", "n")
_SPREADS = ("noise_std", "prior_scale", "local_std", "covariance", "prior_covariance", "query_covariance", "weights")


def known_ranges(task: Description) -> dict[sp.Symbol, sp.Expr]:
    """Write a task's symbols with positive ones, so that the ranges which it implies show whatever their assumptions.

    The ends are left out: a closed form is continuous, so what bounds it near them bounds it there too.
    """
    known = {x: value for part in parts_of(task) for x, value in known_ranges(part).items()}
    for name, field in task._fields().items():
        for x in field if isinstance(field, tuple) else [field]:
            if isinstance(x, sp.Symbol) and name in _SIZES + _SPREADS:
                known[x] = int(name in _SIZES) + sp.Dummy(positive=True)
    return known


def _enclosure(node: sp.Expr) -> Any:
    """Return an interval that holds every value."""
    if node.is_Rational:
        return iv.mpf(node.p) / node.q
    if node.is_Add or node.is_Mul:
        return (sum if node.is_Add else iv.fprod)(map(_enclosure, node.args))
    if node.is_Pow and node.exp.is_Integer:
        return _enclosure(node.base) ** int(node.exp)
    if node.is_Pow and node.exp == sp.S.Half and (base := _enclosure(node.base)).a >= 0:
        return iv.sqrt(base)
    return iv.mpf([0 if node.is_nonnegative else "-inf", "inf"])


def is_beyond(value: sp.Expr, end: sp.Expr, sign: int, task: AnyTask) -> bool:
    """Tell whether sign·value ≥ sign·end is certain."""
    if not end.is_finite:
        return True
    if isinstance(value, sp.Max | sp.Min):
        enough = any if isinstance(value, sp.Max) == (sign > 0) else all
        return enough(is_beyond(part, end, sign, task) for part in value.args)
    gap = sign * (value - end).xreplace(known_ranges(task))
    if gap.is_nonnegative or _enclosure(gap).a >= 0:
        return True
    numerator, denominator = sp.fraction(sp.together(gap))
    return bool((sp.expand(numerator) / sp.expand(denominator)).is_nonnegative)


def clamp(value: sp.Expr, interval: sp.Interval, task: AnyTask) -> sp.Expr:
    """Return the nearest value within the bounds, without a Min or a Max that is sure to be idle."""
    raised = value if is_beyond(value, interval.start, 1, task) else sp.Max(value, interval.start)
    return raised if is_beyond(value, interval.end, -1, task) else sp.Min(raised, interval.end)
