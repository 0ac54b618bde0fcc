"""Choose among the points that were found: they have to keep their bounds, and to be real whatever the symbols are."""

from dataclasses import replace

import sympy as sp

from theory.algebra.evaluation import precise
from theory.algebra.words import Invariant
from theory.models import Unsupported
from theory.models.errors import BadInput
from theory.optima import ranges
from theory.optima.objective import Point
from theory.optima.ordered import Problem, Solution, probes


def _signs(point: Point) -> list[bool]:
    ordered = [point[x] for x in sorted(point, key=lambda x: x.name != "v")]  # the papers' v is positive
    return [bool(x.xreplace(dict.fromkeys(x.free_symbols, sp.S.One)).is_negative) for x in ordered]


def _check_signs(problem: Problem, value: sp.Expr) -> None:
    """Refuse a closed form that is real for only one sign of a symbol, as the optimum for the other lies elsewhere."""
    probe = probes(value, [])[-1]
    for x in sorted(value.free_symbols - set(ranges.known_ranges(problem.objective.task)), key=str):
        is_real = {precise(value, probe | {x: side * probe[x]}, 5) is not None for side in (1, -1)}
        if x.is_nonnegative is x.is_nonpositive is None and len(is_real) == 2:
            raise Unsupported(f"the optimum depends on the sign of {x}; declare it positive, or give it a number")


def settled(problem: Problem, solution: Solution | None) -> Solution:
    """Return the points that count, with positive values first. One on an excluded end is only approached."""
    if solution is None:
        raise BadInput("the loss is defined at no point that was tried within the bounds")
    unique = dict.fromkeys(tuple((x, point[x]) for x in problem.bounds) for point in solution.points)
    points = sorted(map(dict, unique), key=_signs)
    if not (kept := [point for point in points if not problem.strays(point)]):
        x = problem.strays(points[0])[0]
        raise Unsupported(
            f"the best {x} would be {points[0][x]}, which may leave its bounds; give numbers for other symbols, "
            "or other bounds"
        )
    for value in kept[0].values():
        if not value.has(Invariant):
            _check_signs(problem, value)
    excluded = [(x, end) for x, interval in problem.bounds.items() for end in interval.boundary if end not in interval]
    attained = [point for point in kept if not any(point[x] == end for x, end in excluded)]
    return replace(solution, points=attained or kept, attained=solution.attained and bool(attained))
