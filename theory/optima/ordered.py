"""Minimise an objective's goals in order, over scalars: in closed form as far as that goes, and then by the search."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import sympy as sp

from theory.algebra.evaluation import holds, precise
from theory.algebra.tidy import node_count
from theory.algebra.words import Invariant
from theory.models import Unsupported
from theory.optima import closed, formulas, quadrature, ranges, search
from theory.optima.arguments import REALS, Bounds
from theory.optima.objective import Goal, Objective, Point

_MOST_SYMBOLS = 4  # besides two steps, in a closed form for them that is still quick to factor
# Values of whole and of real symbols at which a closed form is held against the search, to find its right branch.
PROBES = ((5, sp.S.Half), (1, sp.Rational(1, 10)), (40, 3))
_SHORT = 2000  # nodes of a formula that is quick to multiply out
_FEW_TERMS = 8  # of a formula from which variables are eliminated in turn, in the hope of a closed form
_STRETCHES = (sp.Rational(19, 10), sp.Rational(10, 19))  # unround, so that no symmetry of a model maps to them
_RUNNING_OFF = 10  # times the largest unit; a search that ends below this size is on no way to infinity
_KINK = 1e-3  # times the least unit: how near to one the differences of a search may end


@dataclass(frozen=True)
class Solution:
    points: list[Point]  # all equally good
    closed: bool = True
    attained: bool = True
    flat: bool = False
    least: sp.Expr | None = None  # the last goal's value, if algebra gave it along with a stationary point

    @property
    def is_isolated(self) -> bool:
        """Say whether the points are more than examples."""
        return self.attained and not self.flat


@dataclass(frozen=True)
class Problem:
    objective: Objective  # with the fixed variables put in
    bounds: Bounds  # of every variable
    digits: int
    fixed: Point = field(default_factory=dict)  # some variables, expressed by the others
    may_search: bool = True

    @property
    def variables(self) -> list[sp.Symbol]:
        """Return the variables that are not fixed. Unbounded ones come first, as they are easier to eliminate."""
        return sorted((x for x in self.bounds if x not in self.fixed), key=lambda x: self.bounds[x] != REALS)

    def strays(self, point: Point) -> list[sp.Symbol]:
        """List the variables that are not sure to keep their bounds at all values of the other symbols."""
        return [x for x, value in point.items() if ranges.clamp(value, self.bounds[x], self.objective.task) != value]

    @property
    def margins(self) -> list[sp.Expr]:
        """Return how far within their bounds the variables are that others express."""
        tied = ((y, self.bounds[x]) for x, y in self.fixed.items() if y.has(*self.variables))
        return [z for y, ends in tied for z in (y - ends.start, ends.end - y) if not z.has(sp.oo)]

    def minima(self, goal: Goal, variables: Sequence[sp.Symbol], digits: int) -> list[search.Minimum]:
        return formulas.minima(self.objective, goal, {x: self.bounds[x] for x in variables}, digits)


def probes(expression: sp.Basic, variables: Sequence[sp.Symbol]) -> list[Point]:
    others = expression.free_symbols - set(variables)
    return [{x: sp.S(whole if x.is_integer else real) for x in others} for whole, real in PROBES[: 3 if others else 1]]


def _joined(fixed: Point, more: Point) -> Point:
    return {x: value.xreplace(more) for x, value in fixed.items()} | more


def _rounded(problem: Problem, x: sp.Symbol, number: Any) -> sp.Expr:
    """Return a variable's value as a fraction. What lies very near to a bound, or to 0, is put there."""
    digits = problem.digits + 2
    is_nil = abs(number) * 10 ** (digits + 12) <= problem.objective.units[0]
    value = sp.S.Zero if is_nil else sp.Rational(f"{number:.{digits}e}")
    return next((end for end in problem.bounds[x].boundary if abs(value - end) * 10**digits <= abs(end)), value)


def _limits(problem: Problem, entries: Sequence[sp.Expr], point: Point) -> Point:
    """Find the variables to which the model has stopped responding, as 4 + exp(x) does, and any bound that ends that.

    No Newton step tells the way there.
    """
    unit = problem.objective.units[0]

    def is_same(x: sp.Symbol, other: sp.Expr) -> bool:
        change = precise(sp.Add(*(abs(y.xreplace({x: other}) - y) / (abs(y) + unit) for y in entries)), point, 3)
        return change is not None and change * 1000 * 10**problem.digits < 1

    return {
        x: next((end for end in problem.bounds[x].boundary if is_same(x, end)), sp.oo)
        for x, value in point.items()
        if abs(value) > unit / 20
        and not all(y.is_polynomial(x) for y in entries)
        and any(is_same(x, k * x) for k in _STRETCHES)
    }


def _solution(
    problem: Problem, found: list[search.Minimum], variables: Sequence[sp.Symbol], loss: sp.Expr = sp.S.Zero
) -> Solution | None:
    """Say what a search has found. Steps that did not converge show an infimum only where something runs off."""
    if not found:
        return None
    points = [{x: _rounded(problem, x, y) for x, y in zip(variables, end.x, strict=True)} for end in found]
    entries, units = problem.objective.entries(variables), problem.objective.units
    margins = (x.xreplace(points[0]) for x in problem.margins)
    if not found[0].converged and any(x.is_number and x < _KINK * units[0] for x in margins):
        return None  # that edge is solved for by itself
    if limits := _limits(problem, entries, points[0]):
        is_attained = sp.oo not in limits.values()
        return Solution([points[0] | limits if is_attained else points[0]], False, is_attained)
    parts = sp.Tuple(*sp.Tuple(loss, *entries).atoms(sp.Abs, sp.Max, sp.Min, sp.Piecewise)).rewrite(sp.Abs)
    is_at_kink = any(abs(x.args[0].xreplace(points[0])) < _KINK * units[0] for x in parts.atoms(sp.Abs))
    is_far = any(abs(x.xreplace(points[0])) > _RUNNING_OFF * units[-1] for x in (*variables, *entries))
    is_smooth = not (parts.has(sp.Piecewise) or any(map(closed.radicands, entries)))
    if is_at_kink or not (found[0].converged or (is_far and is_smooth)):
        raise Unsupported(
            "the search settles on no point, as the loss has a kink, a very flat floor or a symbol with a large "
            "offset; give that part a plain symbol, with bounds, or give some symbols numbers"
        )
    return Solution(points, False, bool(found[0].converged), bool(found[0].flat))


def _confirmed_roots(problem: Problem, goal: Goal, x: sp.Symbol) -> list[Point]:
    """Return the stationary points that the search confirms as best, at each probe of the other symbols."""
    roots, nil = closed.stationary_points(goal.expr, x), 1e-20 * problem.objective.units[0]
    for probe in probes(sp.Tuple(goal.expr, goal.conditions), [x]) if roots else ():
        probed = Goal(goal.expr.xreplace(probe), goal.conditions.xreplace(probe))
        best = [float(found.x[0]) for found in problem.minima(probed, [x], 12) if found.converged]
        numbers = [(root, precise(root, probe, 15)) for root in roots]
        roots = [root for root, z in numbers if z is not None and any(abs(z - b) <= 1e-12 * abs(z) + nil for b in best)]
    return [{x: root} for root in roots]


def _searched(problem: Problem, goal: Goal, variables: list[sp.Symbol]) -> Solution | None:
    if len(variables) == 1 and (points := _confirmed_roots(problem, goal, variables[0])):
        return Solution(points)
    others = sp.Tuple(goal.expr, goal.conditions).free_symbols - set(variables)
    if others or not problem.may_search:
        raise Unsupported(
            f"no closed form is known for this optimum, so it needs numbers for {', '.join(sorted(map(str, others)))}; "
            "give them with .subs, or try exact=False for large D"
        )
    return _solution(problem, problem.minima(goal, variables, problem.digits), variables, goal.expr)


def _any_point(problem: Problem) -> Solution | None:
    """Return simple values for variables on which nothing depends, if possible where the goals' conditions hold."""
    objective, variables = problem.objective, problem.variables
    for conditions, simple in product([objective.goals[-1].conditions, sp.true], sp.S([1, 2, 0, 4, -1])):
        chosen = {x: ranges.clamp(simple, problem.bounds[x], objective.task) for x in variables}
        point = _joined(problem.fixed, chosen)
        probe = probes(sp.Tuple(conditions, *point.values()), variables)[0]
        if None not in (precise(value, probe, 5) for value in point.values()) and holds(conditions, probe | chosen):
            return Solution([point], flat=bool(variables))
    return None


def _best(problem: Problem, branches: list[Point], known: Solution | None = None) -> Solution | None:
    """Solve on each branch, and return the points of those that do best. Other symbols are given one value for that."""

    def rank(solution: Solution) -> list[sp.Expr]:
        point, sizes = solution.points[0], []
        for goal in problem.objective.goals:
            at = _joined(point, probes(sp.Tuple(goal.expr, *point.values()), list(point))[0])
            size = precise(goal.expr, at, 20) if holds(goal.conditions, at) else None
            sizes.append(sp.oo if size is None else sp.Rational(f"{float(size):.11e}").round(24))
        return [*sizes, not solution.attained]

    found = [solution for solution in (known, *(_with(problem, branch) for branch in branches)) if solution]
    if len(found) < 2:
        return found[0] if found else None
    ranks = [rank(solution) for solution in found]
    ties = [solution for solution, size in zip(found, ranks, strict=True) if size == min(ranks)]
    return replace(ties[0], points=[point for solution in ties for point in solution.points])


def _with(problem: Problem, more: Point) -> Solution | None:
    """Return the best points at which some more variables are expressed by the others."""
    try:
        if problem.strays({x: value for x, value in more.items() if value.is_number}):
            return None
        objective = problem.objective.at(more)
        if objective.formula is not None and objective.formula.has(*problem.variables):
            objective = replace(objective, formula=sp.cancel(objective.formula))
        _ = objective.goals  # which derives them
    except Unsupported:
        raise
    except (ValueError, TypeError):  # this branch has a pole, or is not real
        return None
    return _solve(replace(problem, objective=objective, fixed=_joined(problem.fixed, more)))


def _eliminated(problem: Problem, expression: sp.Expr, variables: list[sp.Symbol]) -> Solution | None:
    """Return the best points on the vertices of a parabola, or else on the zeros of a product."""
    vertices = closed.quadratic_minimum(expression, variables)
    if len(problem.bounds) == 1:  # a parabola is least nearest its vertex
        vertices = [{x: ranges.clamp(b[x], problem.bounds[x], problem.objective.task) for x in b} for b in vertices]
    for branches in (vertices, closed.zero_set(expression, variables)):
        inside = _best(problem, branches)
        # A search cannot see along the bound of an eliminated variable, where a better point may lie.
        tied = [x for branch in branches[:1] for x, y in branch.items() if y.has(*problem.variables)]
        if problem.may_search and not (inside and inside.closed):
            inside = _best(problem, [{x: end} for x in tied for end in problem.bounds[x].boundary], inside)
        if inside:
            return inside
    return None


def _by_algebra(problem: Problem, goal: Goal, variables: list[sp.Symbol], is_last: bool) -> Solution | None:
    """An earlier goal needs the whole set of its least points. The last is searched whole, unless all of it closes."""
    if not is_last:
        return _eliminated(problem, goal.expr, variables)
    if any(x.exp != 2 for x in goal.expr.atoms(sp.Pow) if x.base in variables) and node_count(goal.expr) > _SHORT:
        return None
    is_polynomial, others = goal.expr.is_polynomial(*variables), goal.expr.free_symbols - set(variables)
    _, polynomial = sp.sring(goal.expr if is_polynomial else goal.expr.as_numer_denom()[0], *variables)
    if (
        is_polynomial
        and len(variables) == len(problem.bounds)
        and len(others) <= (_MOST_SYMBOLS if len(variables) == 2 else 0)
    ):
        found, least = closed.symmetric_minimum(polynomial, problem.digits, problem.objective.task)
        if points := [point for point in found if not problem.strays(point)]:
            return Solution(points, least is not None, least=least)
    if max(map(sum, polynomial), default=0) == 2 or len(polynomial) <= _FEW_TERMS:
        with contextlib.suppress(Unsupported):
            solution = _eliminated(replace(problem, may_search=False), goal.expr, variables)
            return solution if solution and not problem.strays({x: solution.points[0][x] for x in variables}) else None
    return None


def _solve(problem: Problem) -> Solution | None:
    """Return the best points that agree with what is fixed, or None if there are none."""
    goals, variables = problem.objective.goals, problem.variables
    open_goals = [goal for goal in goals if goal.expr.free_symbols & set(variables)]
    if not open_goals:
        return _any_point(problem)
    goal = open_goals[0]
    variables = [x for x in variables if goal.expr.has(x) or goal.conditions.has(x)]
    is_limited = any(x.has(*variables) for x in goal.conditions.atoms(sp.Gt, sp.Lt))
    is_last = problem.objective.formula is not None or goal is not goals[0]
    is_algebraic = not is_limited and goal.expr.is_rational_function(*variables)
    if is_algebraic and (solution := _by_algebra(problem, goal, variables, is_last)):
        return solution
    kept = (x >= 0 for x in problem.margins if x.free_symbols & set(problem.variables) <= set(variables))
    found = _searched(problem, Goal(goal.expr, sp.And(goal.conditions, *kept)), variables)
    if found is None:
        return None
    if found.flat and len(open_goals) > 1:
        raise Unsupported("the least limit is reached on a curve that cannot be solved for; use exact=True")
    if len(variables) == len(problem.variables) and len(open_goals) == 1:
        return replace(found, points=[_joined(problem.fixed, point) for point in found.points])
    rest = _best(problem, found.points)
    return rest and Solution(rest.points, found.closed and rest.closed, found.attained and rest.attained, rest.flat)


def solve(problem: Problem) -> Solution | None:
    """Return the best points, or None if the objective is defined at none."""
    if problem.objective.by_quadrature:
        return _solution(problem, quadrature.minima(problem.objective, problem.bounds), list(problem.bounds))
    for invariant in (x for goal in problem.objective.goals for x in goal.expr.atoms(Invariant)):
        if invariant.meaning.has(*problem.bounds):
            raise Unsupported(f"a variable stands inside {invariant.meaning}, so the matrices need numbers")
    return _solve(problem)
