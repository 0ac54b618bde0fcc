"""Minimise one formula numerically, to any number of digits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.optima import search
from theory.optima.search import Function, Minimum

Bounds = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]
DECADES = (-2.5, 2.5)
_ROUNDING = 1e-14
_FAR = 1e6  # the rough search stays within this size, and the polish within this many times its start
_MOST_EQUIVALENTS = 8


@dataclass(frozen=True)
class Goal:
    """A nonnegative formula to make small where its conditions hold."""

    expr: sp.Expr
    conditions: Boolean = sp.true
    entries: tuple[sp.Expr, ...] = ()  # of the model; an optimum at which they are infinite is not attained

    def at(self, point: Mapping[sp.Symbol, sp.Expr]) -> "Goal":
        entries = tuple(x.xreplace(point) for x in self.entries)
        return Goal(self.expr.xreplace(point), self.conditions.xreplace(point), entries)


def _function(goal: Goal, variables: Sequence[sp.Symbol], module: str) -> Any:
    """f(x, wall): infinite outside the conditions, and where an entry is larger than the wall."""
    allowed = sp.lambdify(variables, goal.conditions, module, dummify=True)
    sizes = sp.lambdify(variables, [*variables, *goal.entries], module, dummify=True)
    terms = sp.lambdify(variables, list(sp.Add.make_args(goal.expr)), module, dummify=True, cse=True)

    def f(x: Sequence[Any], wall: Any = _FAR) -> Any:
        try:
            if not allowed(*x) or max(map(abs, sizes(*x))) > wall:
                return math.inf
            parts = terms(*x)
            # In floats, cancellation must never look like a low value.
            value = sum(parts) + (_ROUNDING * sum(map(abs, parts)) if module == "math" else 0)
            return value if value < math.inf else math.inf
        except (ArithmeticError, ValueError, TypeError):  # a pole, an overflow or a complex number
            return math.inf

    f.size = lambda x: max(map(abs, sizes(*x)))  # type: ignore[attr-defined]
    return f


def _guard_digits(goal: Goal, variables: Sequence[sp.Symbol]) -> int:
    """The terms of a long polynomial cancel."""
    powers = [x.exp for x in goal.expr.atoms(sp.Pow) if x.base in variables and x.exp.is_Integer]
    return 2 * int(degree) if (degree := max(powers, default=0)) > 12 else 0


def box(variables: Sequence[sp.Symbol], bounds: Bounds) -> search.Box:
    return [tuple(mp.mpf(end.evalf(mp.mp.dps)) for end in bounds[x]) for x in variables]


def minima(goal: Goal, variables: Sequence[sp.Symbol], bounds: Bounds, digits: int) -> list[Minimum]:
    """All the best points that were found; none if the conditions hold nowhere."""
    guard = _guard_digits(goal, variables)
    exact = _function(goal, variables, "mpmath")
    rough: Function = _function(goal, variables, "math")
    if guard:
        rough = lambda x: float(exact([mp.mpf(entry) for entry in x]))  # noqa: E731
    with mp.workdps(3 * digits + 40 + guard):
        ends = box(variables, bounds)
        points = search.scattered(ends, 128 if guard else 2048 * len(variables), DECADES)
        found = search.multistart(rough, ends, points, 4 if guard else 24, 1e-7)
        if not found:
            return []
        mirrored = [np.multiply(found[0].x, signs).tolist() for signs in (*1 - 2 * np.eye(len(variables)), -1)]
        inside = [x for x in mirrored if all(low <= e <= high for e, (low, high) in zip(x, ends, strict=True))]
        found = search.distinct(sorted(found + [Minimum(rough(x), x) for x in inside]), 1e-4)
        polished: list[Minimum] = []
        for start in [x for x in found if x.value <= found[0].value * (1 + 1e-6)][:_MOST_EQUIVALENTS]:
            wall = math.sqrt(_FAR) * max(1, exact.size(start.x))
            walled = cache(lambda x, wall=wall: exact(x, wall))
            step, tolerance = mp.mpf(10) ** -(digits + 12), mp.mpf(10) ** -(digits + 3)
            polished.append(search.polish(lambda x, f=walled: f(tuple(x)), start.x, ends, step, tolerance, 60))
            if not polished[0].converged:  # running away, in one of many like ways
                break
        least = min(x.value for x in polished)
        return search.distinct([x for x in polished if x.value <= least * (1 + mp.mpf(10) ** -digits)], 1e-6)


def derivatives(expression: sp.Expr, point: Mapping[sp.Symbol, sp.Expr], digits: int) -> tuple[sp.Matrix, sp.Matrix]:
    """The gradient and the Hessian at a numeric point."""
    goal, variables = Goal(expression), list(point)
    f = _function(goal, variables, "mpmath")
    with mp.workdps(3 * digits + 60 + _guard_digits(goal, variables)):
        x = [mp.mpf(value.evalf(mp.mp.dps)) for value in point.values()]
        parts = search.derivatives(lambda x: f(x, math.inf), x, mp.mpf(10) ** -(digits + 12))
        gradient, hessian = (sp.Matrix(part.tolist()).evalf(digits) for part in parts)
    return gradient, hessian
