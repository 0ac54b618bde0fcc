"""Show that a closed form keeps its bounds for all values of its symbols."""

from collections.abc import Mapping
from typing import Any

import sympy as sp
from mpmath import MPIntervalContext

from theory.models.description import Description, parts_of

Known = Mapping[sp.Symbol, sp.Expr]  # symbols, written with nonnegative ones so that their range shows
iv = MPIntervalContext()  # our own, as a user may change the precision of mpmath's
_SIZES = ("d", "D", "s", "n")
_SPREADS = ("noise_std", "prior_scale", "local_std", "prior_covariance", "query_covariance")


def known_ranges(task: Description) -> Known:
    """Return what a task implies for its symbols, whatever their assumptions."""
    known = {x: value for part in parts_of(task) for x, value in known_ranges(part).items()}
    for name, x in task._fields().items():
        if isinstance(x, sp.Symbol) and name in (*_SIZES, *_SPREADS):
            known[x] = int(name in _SIZES) + sp.Dummy(nonnegative=True)
        elif isinstance(x, sp.Symbol) and name == "covariance":
            known[x] = sp.Dummy(positive=True)
        elif isinstance(x, tuple) and name == "weights":
            known = {weight: sp.Dummy(nonnegative=True) for weight in x if weight.is_Symbol} | known
    return known


def _enclosure(node: sp.Expr) -> Any:
    """Return an interval that holds every value."""
    if node.is_Rational:
        return iv.mpf(node.p) / node.q
    if node.is_Add:
        return sum(map(_enclosure, node.args))
    if node.is_Mul:
        return iv.fprod(map(_enclosure, node.args))
    if node.is_Pow and node.exp.is_Integer:
        return _enclosure(node.base) ** int(node.exp)
    if node.is_Pow and node.exp == sp.S.Half and (base := _enclosure(node.base)).a >= 0:
        return iv.sqrt(base)
    return iv.mpf([0 if node.is_nonnegative else "-inf", "inf"])


def _at_least(value: sp.Expr, low: sp.Expr, sign: int) -> bool:
    """Tell whether sign·value ≥ sign·low is certain."""
    if not low.is_finite:
        return True
    if isinstance(value, sp.Max | sp.Min):
        enough = any if isinstance(value, sp.Max) == (sign > 0) else all
        return enough(_at_least(part, low, sign) for part in value.args)
    gap = sign * (value - low)
    if gap.is_nonnegative or _enclosure(gap).a >= 0:
        return True
    numerator, denominator = sp.fraction(sp.together(gap))
    return bool((sp.expand(numerator) / sp.expand(denominator)).is_nonnegative)


def always_between(value: sp.Expr, low: sp.Expr, high: sp.Expr, known: Known) -> bool:
    """Tell whether the value is sure to keep the bounds. It is false where that cannot be shown."""
    value = value.xreplace(known)
    return _at_least(value, low, 1) and _at_least(value, high, -1)


def clamp(value: sp.Expr, low: sp.Expr, high: sp.Expr, known: Known) -> sp.Expr:
    """Return the nearest value within the bounds, without a Min or a Max that is sure to be idle."""
    raised = value if always_between(value, low, sp.oo, known) else sp.Max(value, low)
    return raised if always_between(value, -sp.oo, high, known) else sp.Min(raised, high)
