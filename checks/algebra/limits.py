"""This module finds exact limits as a whole number n grows, at exact values of the other symbols."""

import contextlib
from functools import lru_cache

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.logic.boolalg import Boolean

from checks.algebra.domains import Domain
from checks.algebra.identities import attempted
from checks.algebra.series import Series, series_of
from checks.algebra.signs import NotReal, Point, Undecided, sign_at, substituted, value_at
from theory.algebra.balls import decided

_TRUSTED = (sp.exp, sp.log, sp.atan, sp.erf, sp.gamma)  # in SymPy's algorithm for limits
_FAR = (10**400, 10**1000)


@lru_cache(maxsize=1024)
def _series(expression: sp.Expr, n: sp.Symbol) -> Series | None:
    def fades(part: sp.Expr) -> bool:
        with contextlib.suppress(NotReal, Undecided):
            return set(_general_limits(part, n)) == {0}
        return False

    return attempted(lambda: series_of(expression, n, fades))


def _by_series(expression: sp.Expr, n: sp.Symbol, point: Point) -> tuple[sp.Expr] | None:
    series = _series(expression, n)
    with contextlib.suppress(NotReal):
        if series and all(sign_at(x, point) in signs for x, signs in set(series.needs)):
            growing = (sign_at(term, point) for power, term in sorted(series.terms.items()) if power < 0)
            return (next((sign * sp.oo for sign in growing if sign), series.terms.get(0, sp.S.Zero)),)
    return None


def _without_hidden_zeros(expression: sp.Expr, n: sp.Symbol) -> sp.Expr:
    """SymPy would take a constant that is zero in disguise for one that is not."""

    def collected(total: sp.Expr) -> sp.Expr:
        groups: dict[sp.Expr, sp.Expr] = {}
        for term in total.args:
            constant, rest = term.as_independent(n, as_Add=False)
            groups[rest] = groups.get(rest, 0) + constant
        return sp.Add(*(constant * rest for rest, constant in groups.items() if sign_at(constant, {})))

    return expression.replace(lambda x: x.is_Add, collected)


def _for_large(expression: sp.Expr, n: sp.Symbol) -> sp.Expr:
    """Return what a formula of n alone becomes once n is large: no cases, and nothing that is not real."""

    def settled(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.Abs | sp.Max | sp.Min):
            return finally_chosen(node.rewrite(sp.Piecewise, deep=False), n, {})
        if isinstance(node, HyperbolicFunction):
            return node.rewrite(sp.exp, deep=False)
        if isinstance(node, sp.log) and final_sign(node.args[0], n, {}) <= 0:
            raise NotReal
        if node.is_Pow and not node.exp.is_Integer and final_sign(node.base, n, {}) < 0:
            raise NotReal if node.exp.is_Rational else Undecided
        return node

    return sp.bottom_up(expression, lambda x: settled(x) if x.has(n) else x)


def _by_sympy(expression: sp.Expr, n: sp.Symbol) -> sp.Expr:
    if any(x.has(n) and not isinstance(x, _TRUSTED) for x in expression.atoms(sp.Function, sp.Max, sp.Min)):
        raise Undecided
    x = sp.Dummy(positive=True)
    limit = sp.limit(expression.xreplace({n: x}), x, sp.oo)
    if limit not in (sp.oo, -sp.oo) and not (limit.is_number and limit.is_finite and not limit.has(sp.AccumBounds)):
        raise Undecided
    # SymPy's limits have had faults, so the formula must also be seen to move that way.
    early, late = (value_at(expression - (0 if limit.is_infinite else limit), {n: sp.Integer(far)}) for far in _FAR)
    if not (int(sp.sign(limit)) * (late - early) > 0 if limit.is_infinite else abs(late) <= abs(early)):
        raise Undecided
    return limit


@lru_cache(maxsize=1024)
def _general_limits(expression: sp.Expr, n: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Find the limits of a formula of n alone. One that alternates has one along even n, and one along odd n."""
    alternating = {x for x in expression.atoms(sp.Pow) if x.exp.has(n) and x.base.is_negative}
    signed = expression.xreplace({x: (-1) ** x.exp * (-x.base) ** x.exp for x in alternating})
    branches = [expression]
    if alternating:
        branches = [signed.xreplace({n: 2 * n + odd}).expand(mul=False, multinomial=False, log=False) for odd in (0, 1)]

    def limit(branch: sp.Expr) -> sp.Expr:
        branch = _without_hidden_zeros(_for_large(branch, n), n)
        if branch.has(sp.oo, -sp.oo, sp.nan, sp.zoo):
            raise NotReal
        return _by_sympy(branch, n) if branch.has(n) else branch

    found = attempted(lambda: tuple(map(limit, branches)))
    if found is None:
        raise Undecided
    return found


def limits_at(expression: sp.Expr, n: sp.Symbol, point: Point) -> tuple[sp.Expr, ...]:
    """Return the limit, or those along even and odd n. Each is ±∞, or a formula to be read at the point.

    It raises NotReal if the formula is not a real number for large n, and else Undecided if it cannot tell.
    """
    expression = finally_chosen(expression, n, point)
    if limits := _by_series(expression, n, point):
        return limits
    for part in sp.preorder_traversal(expression):
        if isinstance(part, sp.Pow | sp.Function) and not part.has(n):
            value_at(part, point)  # raises if it is not real
    numeric = substituted(expression, point)
    if numeric.has(sp.oo, -sp.oo, sp.nan, sp.zoo, sp.I):
        raise NotReal
    return _by_series(numeric, n, {}) or _general_limits(numeric, n)


def finally_chosen(expression: sp.Expr, n: sp.Symbol, point: Point) -> sp.Expr:
    """Replace each case distinction by the case that holds for large n."""

    def case(*pairs: sp.Tuple) -> sp.Expr:
        return next((value for value, condition in pairs if is_finally_true(condition, n, point)), sp.nan)

    return expression.replace(sp.Piecewise, case) if expression.has(sp.Piecewise) else expression


def _sign_of(limit: sp.Expr, point: Point) -> int:
    return int(sp.sign(limit)) if limit in (sp.oo, -sp.oo) else sign_at(limit, point)


def final_sign(expression: sp.Expr, n: sp.Symbol | None, point: Point) -> int:
    """Return the sign that a formula has for all large n."""
    if n not in expression.free_symbols:
        return sign_at(expression, point)
    signs = {_sign_of(x, point) for x in limits_at(expression, n, point)}
    if signs == {0}:
        numeric = sp.together(_without_hidden_zeros(substituted(finally_chosen(expression, n, point), point), n))
        if _without_hidden_zeros(sp.expand(sp.numer(numeric)), n) == 0:
            return 0
        signs = {_sign_of(x, {}) for x in limits_at(1 / numeric, n, {})}
    if len(signs) > 1:
        raise Undecided
    return signs.pop()


def is_finally_true(condition: Boolean, n: sp.Symbol | None, point: Point) -> bool:
    return decided(condition, lambda x: final_sign(x, n, point))


def general_limit(expression: sp.Expr, n: sp.Symbol, domain: Domain) -> sp.Expr | None:
    """Return the limit, if one finite formula is proved to give it at every point of a domain."""
    series = _series(expression, n)
    if series is None or not domain.meets(series.needs):
        return None
    is_bounded = all(domain.is_zero(term) for power, term in series.terms.items() if power < 0)
    return series.terms.get(0, sp.S.Zero) if is_bounded else None
