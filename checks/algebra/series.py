"""Write a formula as a series in 1/n, with what its other symbols have to satisfy for that series to hold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import sympy as sp

from checks.algebra.domains import NONZERO, POSITIVE, Need, needs

Fades = Callable[
    [sp.Expr], bool
]  # of a function of n alone that has no series, such as log(n)/n: whether it tends to 0

_SMALL = sp.Dummy("small", positive=True)  # 1/n
_AT_ZERO = {_SMALL: sp.S.Zero}
_MOST_DERIVATIVES = 8
_ENTIRE = (sp.exp, sp.sin, sp.cos, sp.atan, sp.erf, sp.sinh, sp.cosh, sp.tanh, sp.asinh)


class _NoSeries(Exception):
    pass


@dataclass
class Series:
    """This is Σ terms[k]/n^k + o(1), for k ≤ 0, wherever `needs` are met."""

    terms: dict[sp.Rational, sp.Expr] = field(default_factory=dict)
    needs: list[Need] = field(default_factory=list)


def _smooth(node: sp.Expr, n: sp.Symbol, wanted: list[Need]) -> tuple[sp.Expr, sp.Expr]:
    """Return a power k and a function f that is smooth at 0, with node = f(1/n)/n^k."""
    if not node.has(n):
        wanted += needs(node)
        return sp.S.Zero, node
    if node == n:
        return sp.S.NegativeOne, sp.S.One
    if node.is_Pow and node.exp.has(n):
        return _smooth(sp.exp(node.exp * sp.log(node.base), evaluate=False), n, wanted)
    parts = [_smooth(x, n, wanted) for x in node.args]
    power, body = parts[0]
    if node.is_Mul:
        return sum(k for k, _ in parts), sp.Mul(*(f for _, f in parts))
    if node.is_Add:
        power = min(k for k, _ in parts)
        if all((k - power).is_Integer for k, _ in parts):
            return power, sp.Add(*(f * _SMALL ** (k - power) for k, f in parts))
    elif node.is_Pow and (power * node.exp).is_Rational:
        if not (node.exp.is_Integer and node.exp > 0):
            wanted.append((body.xreplace(_AT_ZERO), NONZERO if node.exp.is_Integer else POSITIVE))
        return power * node.exp, body**node.exp
    elif isinstance(node, sp.log) and power == 0:
        wanted.append((body.xreplace(_AT_ZERO), POSITIVE))
        return power, sp.log(body)
    elif isinstance(node, _ENTIRE) and power.is_Integer and power >= 0:
        return sp.S.Zero, node.func(body * _SMALL**power)
    raise _NoSeries


def _add(series: Series, term: sp.Expr, n: sp.Symbol, fades: Fades) -> None:
    wanted: list[Need] = []
    smooth, rough = [], []
    for factor in sp.Mul.make_args(term):
        try:
            smooth.append(_smooth(factor, n, wanted))
        except _NoSeries:
            rough.append(factor)
    power, body = sum((k for k, _ in smooth), sp.S.Zero), sp.Mul(*(f for _, f in smooth))
    if rough:
        if all(x.free_symbols == {n} for x in rough) and fades(sp.Mul(*rough) / n**power):
            series.needs += wanted
            return
        total = next((x for x in rough if x.is_Add), None)
        if total is None:
            raise _NoSeries
        others = sp.Mul(*(x for x in sp.Mul.make_args(term) if x != total))
        for part in total.args:
            _add(series, part * others, n, fades)
        return
    if power < -_MOST_DERIVATIVES or any(x.is_zero for x, signs in wanted if 0 not in signs):
        raise _NoSeries
    series.needs += wanted
    for k in range(math.floor(-power) + 1):
        body = body.diff(_SMALL) / k if k else body
        series.terms[power + k] = series.terms.get(power + k, 0) + body.xreplace(_AT_ZERO)


def series_of(expression: sp.Expr, n: sp.Symbol, fades: Fades) -> Series | None:
    """Return the terms that do not vanish as n grows."""
    series = Series()
    try:
        _add(series, expression, n, fades)
    except _NoSeries:
        return None
    return None if any(x.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for x in series.terms.values()) else series
