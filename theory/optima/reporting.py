"""Turn the points that were found into an `Optimum`, in the user's variables."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import mpmath
import sympy as sp

from theory.algebra.evaluation import holds, precise
from theory.algebra.reading import tidied, written
from theory.algebra.words import Invariant
from theory.models import Predictor, Unsupported
from theory.models.description import bind
from theory.models.errors import BadInput
from theory.models.moments import noise_in_loss
from theory.optima import formulas, ranges
from theory.optima.arguments import Bounds
from theory.optima.objective import Objective, Point
from theory.optima.ordered import Solution
from theory.optima.result import Optimum
from theory.optima.stationary import zero_if_it_cancels
from theory.optima.units import Unit
from theory.plumbing.digits import significant


@dataclass(frozen=True)
class Question:
    """The model and the intervals are in the variables that are searched."""

    model: Predictor
    intervals: Mapping[sp.Symbol, sp.Interval]
    units: Sequence[Unit]  # in the order of the intervals
    digits: int
    known: ranges.Known

    @property
    def bounds(self) -> Bounds:
        return {x: (interval.start, interval.end) for x, interval in self.intervals.items()}


def settle(question: Question, solution: Solution | None) -> Solution:
    """Return the points that keep the bounds at all values of their symbols, in order: positive values first."""
    if solution is None:
        raise BadInput("the loss is defined at no point that was tried within the bounds")

    def signs(point: Point) -> list[bool]:
        ordered = [point[x] for x in sorted(point, key=lambda x: x.name != "v")]  # the papers' v is positive
        return [bool(x.xreplace(dict.fromkeys(x.free_symbols, sp.S.One)).is_negative) for x in ordered]

    def strays(point: Point) -> list[sp.Symbol]:
        return [x for x, ends in question.bounds.items() if not ranges.always_between(point[x], *ends, question.known)]

    def inside(point: Point) -> Point:
        """A best point on an excluded end is only approached."""
        moved = dict(point)
        for x, interval in question.intervals.items():
            for end, is_open, inward in zip(interval.args[:2], interval.args[2:], (1, -1), strict=True):
                if is_open and point[x] == end:
                    moved[x] += inward * min(max(abs(end), 1), interval.measure) / 10 ** max(question.digits - 2, 1)
        return moved

    unique = dict.fromkeys(tuple((x, point[x]) for x in question.intervals) for point in solution.points)
    points = sorted(map(dict, unique), key=signs)
    if not (kept := [point for point in points if not strays(point)]):
        x = strays(points[0])[0]
        if names := ", ".join(sorted(map(str, points[0][x].free_symbols))):
            raise Unsupported(f"whether the best {x} lies within its bounds depends on {names}; give numbers for them")
        raise Unsupported(f"no best value of {x} was found within its bounds; try other bounds")
    attained = [point for point in kept if inside(point) == point]
    return replace(solution, points=attained or [inside(kept[0])], attained=solution.attained and bool(attained))


def _jet(
    expression: sp.Expr, derivative: Callable[..., sp.Expr], solution: Solution, digits: int, order: int = 2
) -> list[sp.Expr]:
    """Return the value at the first point, and unless the order is 0 the gradient and the Hessian."""
    point = solution.points[0]
    if (
        not solution.closed
        and expression.has(*point)
        and sp.Tuple(expression, *point.values()).free_symbols <= set(point)
    ):
        return formulas.jet(expression, point, digits) if order else [precise(expression, point, digits)]

    def at(part: sp.Expr) -> sp.Expr:
        if solution.closed or not part.free_symbols:
            return part.xreplace(point)
        return part.xreplace({x: value.evalf(2 * digits + 20) for x, value in point.items()}).evalf(digits)

    if not order or not point:
        return [at(expression)]
    hessian = sp.Matrix([[at(derivative(x, y)) for y in point] for x in point])
    if solution.least is not None:
        return [solution.least, sp.zeros(len(point), 1), hessian]
    return [at(expression), sp.Matrix([zero_if_it_cancels(at(derivative(x))) for x in point]), hessian]


def _decimal(value: sp.Expr, interval: sp.Interval, unit: Unit, digits: int, error: float) -> sp.Expr:
    """Return the user's variable, to the digits that hold. It stays exact where rounding would take it past a bound."""
    own = unit.shift + unit.scale * value
    if own.free_symbols or value == 0:
        return own.evalf(digits) if own.free_symbols else own
    if not (count := significant(float(value), error, digits)):
        return unit.shift
    if own != 0:  # a shift takes up leading digits
        count += max(0, round(math.log10(abs(own / (unit.scale * value)))))
    decimals = (own.evalf(count + more) for more in range(3))
    return next((x for x in decimals if (sp.Rational(str(x)) - unit.shift) / unit.scale in interval), own)


def _shortened(value: sp.Expr, digits: int) -> sp.Expr:
    """Return the value without the spare digits that a rounded root of a covariance leaves in a closed form."""
    most = mpmath.libmp.dps_to_prec(digits)
    return written(value.xreplace({x: x.evalf(digits) for x in value.atoms(sp.Float) if x._prec > most}))


def optimum(
    question: Question,
    solution: Solution,
    jet: Sequence[sp.Expr],
    notes: Sequence[str] = (),
    errors: Sequence[float] = (),
) -> Optimum:
    """Make the result. `jet` is the loss and any derivatives, and `errors` are those of variables that lack digits."""
    columns = list(zip(question.intervals, question.units, errors or [0.0] * len(question.units), strict=True))
    best, *others = (
        {
            x.name: _shortened(unit.shift + unit.scale * point[x], question.digits)
            if solution.closed
            else _decimal(point[x], question.intervals[x], unit, question.digits, error)
            for x, unit, error in columns
        }
        for point in solution.points
    )
    if not solution.attained:
        notes = [*notes, "the infimum is not attained: the loss keeps falling toward the edge of the domain"]
    elif solution.flat:
        notes = [*notes, "a whole set of points does as well as this one"]
    loss, *derivatives = jet
    gradient = hessian = None
    if derivatives and not sp.Tuple(*derivatives).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        per_unit = sp.diag(*(1 / unit.scale for unit in question.units))
        gradient, hessian = written(per_unit * derivatives[0]), written(per_unit * derivatives[1] * per_unit)
    return Optimum(
        best,
        bind(question.model, {x.name: written(value) for x, value in solution.points[0].items()}),
        _shortened(loss, question.digits),
        None,
        gradient,
        hessian,
        solution.attained,
        "closed form" if solution.closed else "multistart",
        tuple(others) if solution.attained and not solution.flat else (),
        "; ".join(filter(None, notes)),
    )


def of_objective(question: Question, objective: Objective, solution: Solution) -> Optimum:
    """Return the optimum, with the values that the objective has at the solution."""
    digits, point = question.digits, solution.points[0]
    if objective.formula is not None:
        loss, *derivatives = _jet(objective.formula, objective.formula.diff, solution, digits)
        if solution.closed and solution.least is None:
            loss = tidied(loss) if loss.has(Invariant, sp.Float) else sp.factor(loss)
        return optimum(question, solution, [loss, *derivatives], [objective.note])
    loss, notes, derivatives = objective.expansion, [], []
    limit = _jet(objective.goals[0].expr, sp.diff, solution, digits, 0)[0] + noise_in_loss(objective.task)
    if not loss._missing and ((conditions := loss.conditions.xreplace(point)).free_symbols or holds(conditions, {})):
        derivative = lambda *x: objective.read(loss._first_order(*x))  # noqa: E731
        coefficient, *derivatives = _jet(objective.goals[1].expr, derivative, solution, digits)
    elif len(goals := objective.at(point).goals) > 1:  # b may have gone to 0, or a head that is too steep may be off
        coefficient = _jet(goals[1].expr, sp.diff, solution, digits, 0)[0]
    else:
        note = "there is no 1/D coefficient where the limit is least, so the loss given is the limit"
        return optimum(question, solution, [limit], [note])
    if loss.limit.has(*point):
        notes.append("the limit was made smallest first, so the coefficient's gradient need not vanish")
    if loss._size is None:
        notes.append("the tasks differ in D, so the derivatives are those of the whole first-order term")
    result = optimum(question, solution, [limit + coefficient / (loss._size or 1), *derivatives], notes)
    return replace(result, coefficient=None if loss._size is None else written(coefficient), _is_first_order=True)
