"""Minimise one formula numerically, to any number of digits."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.optima import search
from theory.optima.search import Minimum

Bounds = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]
DECADES = (-2.5, 2.5)
_OTHER_DECADES = ((2.5, 7.5), (-7.5, -2.5), (-30.0, 30.0))  # tried in turn until the conditions hold somewhere
_ROUNDING = 1e-14
_FAR = 1e6  # the rough search stays within this size, unless it has to start near it; the polish goes a little further
_MOST_EQUIVALENTS = 8


@dataclass(frozen=True)
class Goal:
    """A formula to make small where its conditions hold. Only a coefficient above a biased limit can be negative."""

    expr: sp.Expr
    conditions: Boolean = sp.true
    entries: tuple[sp.Expr, ...] = ()  # of the model; an optimum at which they are infinite is not attained

    def at(self, point: Mapping[sp.Symbol, sp.Expr]) -> "Goal":
        entries = tuple(x.xreplace(point) for x in self.entries)
        return Goal(self.expr.xreplace(point), self.conditions.xreplace(point), entries)


class _Function:
    """Infinite outside the conditions, and where an entry of the model is larger than the wall."""

    def __init__(self, goal: Goal, variables: Sequence[sp.Symbol]) -> None:
        self._allowed = sp.lambdify(variables, goal.conditions, "mpmath", dummify=True)
        self._entries = sp.lambdify(variables, list(goal.entries or variables), "mpmath", dummify=True)
        terms = list(sp.Add.make_args(goal.expr))
        self._terms, self._quick = (
            sp.lambdify(variables, terms, x, dummify=True, cse=True) for x in ("mpmath", "math")
        )
        polynomial = goal.expr.is_Add and goal.expr.is_polynomial(*variables)
        degree = max((x.exp for x in goal.expr.atoms(sp.Pow) if polynomial and x.base in variables), default=0)
        self.guard = 2 * int(degree) if degree > 12 else 0  # digits lost where a long polynomial's terms cancel

    def entries(self, x: Sequence[Any]) -> list[Any]:
        return self._entries(*x)

    def size(self, x: Sequence[Any]) -> Any:
        return max(map(abs, [*x, *self.entries(x)]))

    def _rough(self, x: Sequence[float]) -> float:
        if not self.guard:
            with contextlib.suppress(ArithmeticError):
                parts = self._quick(*x)
                # Cancellation must never look like a low value, nor must an underflow.
                if 0 < abs(value := sum(parts) + _ROUNDING * sum(map(abs, parts))) < math.inf:
                    return float(value)
        return float(mp.fsum(self._terms(*map(mp.mpf, x))))

    def __call__(self, x: Sequence[Any], wall: Any = _FAR, *, rough: bool = False) -> Any:
        try:
            if not self._allowed(*x) or self.size(x) > wall:
                return math.inf
            value = self._rough(x) if rough else mp.fsum(self._terms(*x))
            return value if value < math.inf else math.inf
        except (ArithmeticError, ValueError, TypeError):  # a pole or a complex number
            return math.inf


def box(variables: Sequence[sp.Symbol], bounds: Bounds) -> search.Box:
    return [
        tuple(mp.mpf(end.evalf(mp.mp.dps) if end.is_finite else float(end)) for end in bounds[x]) for x in variables
    ]


def _starts(f: _Function, ends: search.Box) -> tuple[np.ndarray, float]:
    """Points to start from, and a wall that leaves them room."""
    for decades in (DECADES, *_OTHER_DECADES):
        points = search.scattered(ends, 128 if f.guard else 2048 * len(ends), decades)
        points = np.concatenate([points, search.corners(ends, points)])
        feasible = (x for x in points.tolist() if math.isfinite(f(x, math.inf, rough=True)))
        if sizes := [f.size(x) for x in islice(feasible, 32)]:
            return points, max(_FAR, math.sqrt(_FAR) * float(min(sizes)))
    return points[:0], _FAR


def minima(goal: Goal, variables: Sequence[sp.Symbol], bounds: Bounds, digits: int) -> list[Minimum]:
    """All the best points that were found; none if the conditions hold nowhere."""
    exact = _Function(goal, variables)
    guard = exact.guard
    with mp.workdps(3 * digits + 40 + guard):
        ends = box(variables, bounds)
        points, far = _starts(exact, ends)
        rough = partial(exact, wall=far, rough=True)
        found = search.multistart(rough, ends, points, 4 if guard else 24, 1e-7)
        if not found:
            return []
        mirrored = [np.multiply(found[0].x, signs).tolist() for signs in (*1 - 2 * np.eye(len(variables)), -1)]
        inside = [x for x in mirrored if all(low <= e <= high for e, (low, high) in zip(x, ends, strict=True))]
        found = search.distinct(sorted(found + [Minimum(rough(x), x) for x in inside]), 1e-4)
        polished: list[Minimum] = []
        for start in [x for x in found if x.value <= found[0].value + 1e-6 * abs(found[0].value)][:_MOST_EQUIVALENTS]:
            wall = math.sqrt(_FAR) * max(1, exact.size(start.x))
            step, tolerance = mp.mpf(10) ** -(digits + 12), mp.mpf(10) ** -(digits + 3)
            end = search.polish(partial(exact, wall=wall), start.x, ends, step, tolerance, tolerance)
            polished.append(search.check_saturation(end, partial(exact, wall=math.inf), exact.entries, ends, step))
            if not polished[0].converged:  # running away, in one of many like ways
                break
        least = min(x.value for x in polished)
        best = [x for x in polished if x.value <= least + abs(least) * mp.mpf(10) ** -digits]
        return search.distinct([x for x in best if x.converged] or best, 1e-6)


def derivatives(expression: sp.Expr, point: Mapping[sp.Symbol, sp.Expr], digits: int) -> tuple[sp.Matrix, sp.Matrix]:
    """The gradient and the Hessian at a numeric point."""
    f = _Function(Goal(expression), list(point))
    with mp.workdps(3 * digits + 60 + f.guard):
        x = [mp.mpf(value.evalf(mp.mp.dps)) for value in point.values()]
        parts = search.derivatives(lambda x: f(x, math.inf), x, mp.mpf(10) ** -(digits + 12))
        gradient, hessian = (sp.Matrix(part.tolist()).evalf(digits) for part in parts)
    return gradient, hessian
