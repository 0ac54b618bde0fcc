"""Minimise formulas in order: the second only among the points that make the first smallest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra.evaluation import holds, precise
from theory.models import Unsupported
from theory.optima import closed, numeric, ranges, search
from theory.optima.closed import Point
from theory.optima.numeric import Bounds, Goal

# Values at which a closed form with symbols is held against the search, to find its right branch.
_WHOLE_PROBES, _REAL_PROBES = (5, 1, 40), (sp.S.Half, sp.Rational(1, 10), sp.Integer(3))


@dataclass(frozen=True)
class Solution:
    points: list[Point]  # all equally good
    closed: bool = True
    attained: bool = True
    flat: bool = False


@dataclass(frozen=True)
class Problem:
    goals: Callable[[Point], list[Goal]]  # once some variables are expressed by the others
    bounds: Bounds  # of every variable
    digits: int
    known: ranges.Known  # of the task's symbols

    def variables(self, fixed: Point) -> list[sp.Symbol]:
        """Unbounded ones first: they are the easier to eliminate."""
        return sorted((x for x in self.bounds if x not in fixed), key=lambda x: self.bounds[x] != (-sp.oo, sp.oo))

    def allowed(self, fixed: Point) -> Boolean:
        limits = [(value, *self.bounds[x]) for x, value in fixed.items() if not isinstance(value, sp.Min | sp.Max)]
        lower = [value >= low for value, low, _ in limits if low.is_finite]
        return sp.And(*lower, *(value <= high for value, _, high in limits if high.is_finite))


def _probes(expression: sp.Basic, variables: Sequence[sp.Symbol]) -> list[Point]:
    others = sorted(expression.free_symbols - set(variables), key=str)
    pairs = list(zip(_WHOLE_PROBES, _REAL_PROBES, strict=True))[: None if others else 1]
    return [{x: sp.S(whole if x.is_integer else real) for x in others} for whole, real in pairs]


def _joined(fixed: Point, more: Point) -> Point:
    return {x: value.xreplace(more) for x, value in fixed.items()} | more


def rounded(minimum: search.Minimum, variables: Sequence[sp.Symbol], bounds: Bounds, digits: int) -> Point:
    point = {}
    for x, entry in zip(variables, minimum.x, strict=True):
        value = sp.Rational(str(sp.Float(entry, digits))) if abs(entry) > 10.0**-digits / 100 else sp.S.Zero
        point[x] = sp.Min(sp.Max(value, bounds[x][0]), bounds[x][1])
    return point


def _closed_form(goal: Goal, x: sp.Symbol, problem: Problem) -> list[Point]:
    """The stationary points that the search confirms as best, at each probe of the other symbols."""
    roots = closed.stationary_points(goal.expr, x)
    for probe in _probes(goal.expr, [x]) if roots else ():
        best = [found.x[0] for found in numeric.minima(goal.at(probe), [x], problem.bounds, 12) if found.converged]
        numbers = [(root, precise(root, probe, 15)) for root in roots]
        roots = [root for root, z in numbers if z is not None and any(abs(z - b) <= 1e-9 * (1 + abs(z)) for b in best)]
    return [{x: root} for root in dict.fromkeys(roots)]


def _searched(goal: Goal, variables: list[sp.Symbol], problem: Problem) -> Solution | None:
    goal = replace(goal, expr=_without_scale(goal.expr, variables))
    if len(variables) == 1 and (points := _closed_form(goal, variables[0], problem)):
        return Solution(points)
    if others := sorted(map(str, (goal.expr.free_symbols | goal.conditions.free_symbols) - set(variables))):
        raise Unsupported(f"this optimum has no closed form, so it needs numbers for {', '.join(others)}")
    goal = replace(goal, entries=tuple(x for x in goal.entries if x.free_symbols <= set(variables)))
    found = numeric.minima(goal, variables, problem.bounds, problem.digits)
    if not found:
        return None
    points = [rounded(x, variables, problem.bounds, problem.digits + 2) for x in found]
    return Solution(points, False, found[0].converged, found[0].flat)


def _without_scale(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    """A factor such as E‖θ‖² does not move the optimum."""
    if expression.free_symbols <= set(variables):
        return expression
    scale, rest = sp.factor_terms(expression).as_independent(*variables, as_Add=False)
    return rest if scale.is_nonnegative else expression


def _any_point(problem: Problem, fixed: Point, conditions: Boolean) -> Solution | None:
    """Simple values for variables on which nothing depends."""
    variables = problem.variables(fixed)
    simple = [[value] * len(variables) for value in (1, 2, 0, 4, -1)]
    others: Any = search.scattered(numeric.box(variables, problem.bounds), 256, numeric.DECADES) if variables else []
    for x in [*simple, *others]:
        point = _joined(fixed, rounded(search.Minimum(0, x), variables, problem.bounds, 3))
        probe = _probes(sp.Tuple(conditions, *point.values()), variables)[0]
        real = all(precise(value, probe, 5) is not None for value in point.values())
        if real and holds(conditions & problem.allowed(fixed), probe | {x: point[x] for x in variables}):
            return Solution([point], flat=bool(variables))
    return None


def _best(problem: Problem, solutions: list[Solution | None]) -> Solution | None:
    def rank(solution: Solution) -> list[sp.Expr]:
        point, sizes = solution.points[0], []
        for goal in problem.goals({}):
            at = _probes(sp.Tuple(goal.expr, *point.values()), list(point))[0]
            at = _joined(point, at)
            size = precise(goal.expr, at, 20) if holds(goal.conditions, at) else None
            sizes.append(sp.oo if size is None else sp.Rational(f"{float(size):.11e}").round(24))
        return [*sizes, not solution.attained]

    found = [solution for solution in solutions if solution]
    if len(found) < 2:
        return found[0] if found else None
    ranks = [rank(solution) for solution in found]
    ties = [solution for solution, size in zip(found, ranks, strict=True) if size == min(ranks)]
    return replace(ties[0], points=[point for solution in ties for point in solution.points])


def _eliminated(problem: Problem, fixed: Point, branches: list[Point]) -> Solution | None:
    inside = _best(problem, [solve(problem, _joined(fixed, branch)) for branch in branches])
    if inside is None or (inside.attained and inside.closed):
        return inside
    # A search cannot see along the bound of an eliminated variable, where a better point may lie.
    edges = [{x: end} for x in branches[0] for end in problem.bounds[x] if end.is_finite]
    return _best(problem, [inside, *(solve(problem, _joined(fixed, edge)) for edge in edges)])


def solve(problem: Problem, fixed: Point) -> Solution | None:
    """The best points that agree with `fixed`, or None if there are none."""
    try:
        goals, allowed = problem.goals(fixed), problem.allowed(fixed)
    except Unsupported:
        raise
    except (ValueError, TypeError):  # this branch has a pole, or is not real
        return None
    variables = problem.variables(fixed)
    open_goals = [goal for goal in goals if goal.expr.has(*variables)] if variables else []
    if not open_goals:
        return _any_point(problem, fixed, sp.And(*(x.conditions for x in goals))) or _any_point(problem, fixed, sp.true)
    goal = replace(open_goals[0], conditions=open_goals[0].conditions & allowed)
    variables = [x for x in variables if goal.expr.has(x) or goal.conditions.has(x)]
    limited = any(x.has(*variables) for x in open_goals[0].conditions.atoms(sp.Gt, sp.Lt))
    if not limited and goal.expr.is_rational_function(*variables):
        for rule in (closed.quadratic_minimum, closed.zero_set):
            branches = rule(goal.expr, variables)
            if rule is closed.quadratic_minimum and len(problem.bounds) == 1:  # a parabola is least nearest its vertex
                branches = [
                    {x: ranges.clamp(y, *problem.bounds[x], problem.known) for x, y in b.items()} for b in branches
                ]
            if branches and (solution := _eliminated(problem, fixed, branches)):
                return solution
    found = _searched(goal, variables, problem)
    if found is None:
        anywhere = None if open_goals[0] is goals[0] else _any_point(problem, fixed, sp.true)
        return anywhere and replace(anywhere, closed=False)  # only a search says that the conditions never hold
    if found.flat and len(open_goals) > 1:
        raise Unsupported("the least limit is reached on a curve that cannot be solved for; use exact=True")
    points = [_joined(fixed, point) for point in found.points]
    if len(points[0]) == len(problem.bounds) and len(open_goals) == 1:
        return replace(found, points=points)
    rest = _best(problem, [solve(problem, point) for point in points])
    return rest and Solution(rest.points, found.closed and rest.closed, found.attained and rest.attained, rest.flat)
