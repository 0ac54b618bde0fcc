"""Choose among the points that were found: they have to keep their bounds, and to be real whatever the symbols are."""

from dataclasses import replace

import sympy as sp
from sympy.utilities.iterables import uniq

from theory.models import Unsupported
from theory.models.errors import BadInput
from theory.optima import closed, ranges
from theory.optima.objective import Point
from theory.optima.ordered import Problem, Solution


def _signs(point: Point) -> list[bool]:
    ordered = [point[x] for x in sorted(point, key=lambda x: x.name != "v")]  # the papers' v is positive
    return [bool(x.xreplace(dict.fromkeys(x.free_symbols, sp.S.One)).is_negative) for x in ordered]


def settled(problem: Problem, solution: Solution | None) -> Solution:
    """Return the points that count, with positive values first. One on an excluded end is only approached."""
    if solution is None:
        raise BadInput(
            "at no point that was tried within the bounds is the loss known, or for large D its coefficient of 1/D"
        )
    points = sorted(({x: point[x] for x in problem.bounds} for point in uniq(solution.points)), key=_signs)
    if not (kept := [point for point in points if not problem.strays(point)]):
        x = problem.strays(points[0])[0]
        raise Unsupported(
            f"the best {x} would be {points[0][x]}, which may leave its bounds; give numbers for other symbols, "
            "bound fewer symbols, or search at a numeric D"
        )
    for base in closed.radicands(sp.Tuple(*kept[0].values())):  # where that is negative, the optimum lies elsewhere
        if not ranges.is_nonnegative(base, problem.objective.task):
            raise Unsupported(f"the optimum depends on the sign of {base}; declare its symbols' signs, or give numbers")
    attained = [p for p in kept if not any(p[x] in (y.boundary - y).args for x, y in problem.bounds.items())]
    return replace(solution, points=attained or kept, attained=solution.attained and bool(attained))
