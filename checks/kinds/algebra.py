"""Identities and inequalities between formulas, for steps that are not about one model's loss."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from checks.algebra.domains import NONNEGATIVE, POSITIVE, Domain, needs
from checks.algebra.identities import attempted, vanishes
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.budget import TWO_PERCENT_OFF, Trial
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence
from theory import traces
from theory.models import values
from theory.models.description import plain
from theory.models.grid import point_text

Side: TypeAlias = sp.Expr | sp.MatrixBase | sp.MatrixExpr | int
Lazy: TypeAlias = Side | Callable[[], Side]
_TRIALS = 20


def _entries(side: Lazy) -> list[sp.Expr]:
    found = side() if callable(side) and not isinstance(side, sp.Basic) else side
    if isinstance(found, sp.MatrixBase):
        return list(found)
    if isinstance(found, sp.MatrixExpr):  # two matrices are equal if their traces against any third one are
        return [sp.Trace(found * sp.MatrixSymbol("any_matrix", found.cols, found.rows))]
    return [sp.S(found)]


def _with_random_matrices(sides: tuple[sp.Expr, sp.Expr]) -> tuple[tuple[sp.Expr, sp.Expr], str]:
    """The sides with small whole matrices for their matrix symbols, and those in words. Symbolic sizes are 3, 4, …"""
    symbols, generator = sorted(sp.Tuple(*sides).atoms(sp.MatrixSymbol), key=str), np.random.default_rng(0)
    names = sorted({name for x in symbols for size in x.shape for name in size.free_symbols}, key=str)
    sizes = {name: sp.Integer(3 + k) for k, name in enumerate(names)}
    drawn = {
        x: sp.ImmutableMatrix(generator.integers(-7, 8, [int(size.xreplace(sizes)) for size in x.shape]))
        for x in symbols
    }
    left, right = (traces.evaluated(side, drawn | sizes) for side in sides)
    return (left, right), ", ".join(f"{x}={matrix.tolist()}" for x, matrix in drawn.items())


def _are_equal(left: sp.Expr, right: sp.Expr) -> bool:
    if (left - right).has(sp.MatrixSymbol):
        (left, right), _ = traces.as_scalars([left, right])
    return vanishes(left - right)


def two_percent_off(formula: sp.Expr) -> sp.Expr:
    return formula * TWO_PERCENT_OFF if formula != 0 else TWO_PERCENT_OFF - 1


def _points(symbols: set[sp.Symbol], first: Mapping[Any, Any]) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    generator = np.random.default_rng(0)
    given = {str(name): values.scalar("at", x) for name, x in first.items()}
    ordered = sorted(symbols, key=str)
    for trial in range(_TRIALS):
        draws = {x: sp.Rational(generator.integers(1, 9), 1 if x.is_integer else 2**trial % 31) for x in ordered}
        yield {x: given.get(x.name, draws[x]) if trial == 0 else draws[x] for x in ordered}


def _counterexample(what: str, summary: str, point: Mapping[sp.Symbol, sp.Expr], **sides: Any) -> Evidence:
    place = {x.name: plain(value) for x, value in point.items()}
    return Evidence(
        "counterexample", REFUTED, summary, point_text(point), proved=True, quantity=what, point=place, **sides
    )


@dataclass(frozen=True)
class Identity:
    """Two formulas or matrices are equal wherever the bases of their powers are positive.

    A counterexample is sought `at` that point first. Matrix symbols stand for any matrices, symmetric or not.
    """

    what: str
    claimed: Lazy
    derived: Lazy
    scope: str = ""
    _: KW_ONLY
    at: Mapping[Any, Any] | None = None

    def _first_difference(self, pairs: list[tuple[sp.Expr, sp.Expr]], trials: int) -> Evidence | None:
        for pair in pairs:
            (left, right), matrices = (
                _with_random_matrices(pair) if sp.Tuple(*pair).has(sp.MatrixSymbol) else (pair, "")
            )
            for point in list(_points(left.free_symbols | right.free_symbols, self.at or {}))[:trials]:
                try:
                    claimed, found = value_at(left, point), value_at(right, point)
                    if sign_at(left - right, point):
                        summary = f"{self.what}: claimed {float(claimed):.6g}, derived {float(found):.6g}"
                        summary += f", at {matrices}" * bool(matrices)
                        return _counterexample(self.what, summary, point, claimed=float(claimed), found=float(found))
                except (NotReal, Undecided):
                    continue
        return None

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        pairs = list(zip(_entries(self.claimed), _entries(self.derived), strict=True))
        if found := self._first_difference(pairs, 1):  # far quicker than a proof that fails
            yield found
        elif unproved := [(left, right) for left, right in pairs if not _are_equal(left, right)]:
            summary = f"{self.what}: neither a proof nor a counterexample was found"
            yield self._first_difference(unproved, _TRIALS) or Evidence("identity", INCONCLUSIVE, summary, self.scope)
        else:
            summary = f"{self.what}: the two sides are equal"
            yield Evidence("identity", CONFIRMED, summary, self.scope, proved=True, quantity=self.what, covers=True)

    def control(self) -> "Identity":
        def wrong() -> sp.Matrix:
            return sp.Matrix([two_percent_off(x) for x in _entries(self.claimed)])

        return replace(self, claimed=wrong)


@dataclass(frozen=True)
class Positive:
    """A formula is positive, or with `strict=False` not negative.

    `chart` writes the range in positive symbols: v = √(2 + p) for v² > 2. Without a proof, a search for the worst
    point can refute, but never confirm.
    """

    what: str
    expression: Lazy
    scope: str = ""
    chart: Mapping[sp.Symbol, sp.Expr] | None = None
    _: KW_ONLY
    strict: bool = True

    def _proved(self, charted: sp.Expr) -> bool:
        factored = sp.factor(charted.replace(lambda x: x.is_Pow, lambda x: sp.factor(x.base) ** x.exp))
        domain = Domain((x - 1, NONNEGATIVE) for x in charted.free_symbols if x.is_integer and x.is_positive)
        return domain.meets([*needs(factored), (factored, POSITIVE if self.strict else NONNEGATIVE)])

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        (expression,), chart = _entries(self.expression), dict(self.chart or {})
        charted = expression.xreplace(chart)
        symbols = sorted(charted.free_symbols, key=str)
        axes = [[1, 2, 5, 20] if x.is_integer else [sp.Rational(10) ** k for k in (0, -3, -1, 1, 3)] for x in symbols]
        for k, row in enumerate(product(*axes)):
            point = dict(zip(symbols, map(sp.S, row), strict=True))
            try:
                fails = sign_at(charted, point) < self.strict
            except (NotReal, Undecided):
                fails = False
            if fails:
                place = {x: chart.get(x, x).xreplace(point) for x in sorted(expression.free_symbols, key=str)}
                value = float(value_at(charted, point))
                yield _counterexample(self.what, f"{self.what}: it fails, with {value:.6g}", place, found=value)
                return
            if k == 0 and attempted(lambda: self._proved(charted)):
                summary = f"{self.what}: shown factor by factor"
                yield Evidence(
                    "inequality", CONFIRMED, summary, self.scope, proved=True, quantity=self.what, covers=True
                )
                return
        yield Evidence("inequality", INCONCLUSIVE, f"{self.what}: no proof and no counterexample", self.scope)

    def control(self) -> "Positive":
        return replace(self, expression=lambda: -_entries(self.expression)[0], strict=True)
