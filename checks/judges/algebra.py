"""Identities and inequalities."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence
from theory.evaluation import precise
from theory.models import values
from theory.models.grid import point_text

_DIGITS = 40
_TRIALS = 20
_SMALL = 300  # operations


def rational_form(expression: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """With each fractional or symbolic power as a product of new symbols, and what those stand for.

    Bases are factored, so that (v²/(v² − 2))^(d/2) and (1 − 2/v²)^(−d/2) get the same symbols. Where the
    bases are positive, the expression is zero if this form is.
    """
    names: dict[tuple[sp.Expr, sp.Expr], sp.Symbol] = {}

    def factors(base: sp.Expr) -> Iterator[tuple[sp.Expr, int]]:
        for part, sign in zip(sp.fraction(sp.together(base)), (1, -1), strict=True):
            number, polynomials = sp.factor_list(part)
            primes = sp.factorrat(abs(number), limit=1000)
            for factor, times in [*primes.items(), *polynomials]:
                yield sp.S(factor), sign * times

    def rewritten(power: sp.Expr) -> sp.Expr:
        base = power.base.args[0] if isinstance(power.base, sp.Abs) else power.base
        if not base.is_rational_function() or not all(x.exp.is_Integer for x in base.atoms(sp.Pow)):
            return power
        constant, rest = sp.expand(power.exp).as_coeff_Add()
        result = power.base ** int(constant)
        for term in filter(None, (constant - int(constant), *sp.Add.make_args(rest))):
            share, unit = term.as_coeff_Mul()
            for factor, times in factors(base):
                result *= names.setdefault((factor, unit), sp.Dummy(positive=True)) ** (12 * share * times)
        return result

    form = expression.replace(lambda x: x.is_Pow and not x.exp.is_Integer, rewritten)
    return form, {name: abs(factor) ** (unit / 12) for (factor, unit), name in names.items()}


def fraction(expression: sp.Expr) -> tuple[Any, Any]:
    """Numerator and denominator as sparse polynomials. Nothing is cancelled: common divisors are slow to find."""
    roots = {x for x in expression.atoms(sp.Pow) if not x.exp.is_Integer}
    opaque = {x: sp.Dummy() for x in roots | expression.atoms(sp.Function, sp.NumberSymbol, sp.Float)}
    expression = sp.together(expression.xreplace(opaque))
    ring = sp.ring([sp.Dummy(), *expression.free_symbols], sp.QQ)[0]
    above, below = sp.fraction(expression)
    return ring(above), ring(below)


@lru_cache(maxsize=1024)
def vanishes(expression: sp.Expr) -> bool:
    """True is a proof. False is not a disproof."""
    if expression.is_number:
        return bool(sp.simplify(expression) == 0)
    if expression.is_polynomial():
        return bool(fraction(expression)[0] == 0)
    form, names = rational_form(expression)
    # Terms with different powers must cancel apart, and are far smaller so.
    groups: dict[sp.Expr, list[sp.Expr]] = {}
    for term in sp.Add.make_args(sp.expand_mul(form, deep=False)):
        rest, powers = term.as_independent(*names, as_Add=False)
        groups.setdefault(powers, []).append(rest)
    apart = all(fraction(sp.Add(*terms))[0] == 0 for terms in groups.values())
    if apart or (any(x.has(sp.Add) for x in groups) and fraction(form)[0] == 0):
        return True
    # The new symbols do not know that a root squares to its base.
    return sp.count_ops(expression) < _SMALL and sp.expand(sp.numer(sp.together(expression))) == 0


def _points(symbols: set[sp.Symbol], first: Mapping[Any, Any]) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    generator, given = (
        np.random.default_rng(0),
        {str(name): values.scalar("at", x) for name, x in first.items()},
    )
    ordered = sorted(symbols, key=str)
    for trial in range(_TRIALS):
        draws = {x: sp.Rational(generator.integers(1, 9), 1 if x.is_integer else 2**trial % 31) for x in ordered}
        yield {x: given.get(x.name, draws[x]) if trial == 0 else draws[x] for x in ordered}


def identity(what: str, claimed: Any, derived: Any, scope: str = "", at: Mapping[Any, Any] | None = None) -> Evidence:
    """Whether two expressions or matrices are equal. A counterexample is sought `at` that point first."""
    sides = [list(x) if isinstance(x, sp.MatrixBase) else [sp.S(x)] for x in (claimed, derived)]
    unproved = [(left, right) for left, right in zip(*sides, strict=True) if not vanishes(left - right)]
    if not unproved:
        return Evidence("identity", CONFIRMED, f"{what}: claimed minus derived is 0", scope, proved=True)
    for left, right in unproved:
        for point in _points(left.free_symbols | right.free_symbols, at or {}):
            a, b = precise(left, point, _DIGITS), precise(right, point, _DIGITS)
            if a is not None and b is not None and abs(a - b) > 10.0 ** (10 - _DIGITS) * (abs(a) + abs(b)):
                figures = {"claimed": float(a), "derived": float(b)}
                summary = f"{what}: claimed {float(a):.6g}, derived {float(b):.6g}"
                return Evidence("counterexample", REFUTED, summary, point_text(point), figures, proved=True)
    return Evidence("identity", INCONCLUSIVE, f"{what}: neither a proof nor a counterexample was found", scope)


def inequality(
    what: str,
    expression: sp.Expr,
    scope: str,
    chart: Mapping[sp.Symbol, sp.Expr] | None = None,
    *,
    strict: bool = True,
) -> Evidence:
    """Whether an expression is positive, or with `strict=False` not negative.

    `chart` writes the range in positive symbols: v = √(2 + p) for v² > 2. Without a proof, a search
    for the worst point can refute, but never confirm.
    """
    chart = dict(chart or {})
    charted = expression.xreplace(chart)
    factored = sp.factor(charted.replace(lambda x: x.is_Pow, lambda x: sp.factor(x.base) ** x.exp))
    if factored.is_positive or (factored.is_nonnegative and not strict):
        return Evidence("inequality", CONFIRMED, f"{what}: shown factor by factor", scope, proved=True)
    symbols = sorted(charted.free_symbols, key=str)
    axes = [[1, 2, 5, 20] if x.is_integer else [sp.Rational(10) ** k for k in (-3, -1, 0, 1, 3)] for x in symbols]
    points = [dict(zip(symbols, map(sp.S, row), strict=True)) for row in product(*axes)]
    found = [(value, k) for k, point in enumerate(points) if (value := precise(charted, point, 15)) is not None]
    least, k = min(found)
    place = point_text({x: chart.get(x, x).xreplace(points[k]) for x in sorted(expression.free_symbols, key=str)})
    if least < 0 or (strict and least == 0):
        summary = f"{what}: fails by {float(-least):.6g}"
        return Evidence("counterexample", REFUTED, summary, place, {"value": float(least)}, proved=True)
    return Evidence("inequality", INCONCLUSIVE, f"{what}: no proof; the least value found is {least:.6g}", place)
