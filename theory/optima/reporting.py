"""Turn the points that were found into an `Optimum`, in the user's variables."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import mpmath
import sympy as sp

from theory.algebra.evaluation import precise
from theory.models import AnyTask, Unsupported
from theory.models.description import bind
from theory.models.errors import BadInput
from theory.optima import numeric, ranges
from theory.optima.closed import Point
from theory.optima.numeric import Bounds
from theory.optima.ordered import Solution
from theory.optima.result import Optimum
from theory.optima.units import Model, Unit
from theory.plumbing.digits import significant

Derivatives = tuple[sp.Matrix | None, sp.Matrix | None]  # the gradient and the Hessian


@dataclass(frozen=True)
class Question(Generic[Model]):
    """The model and the bounds are in the variables that are searched."""

    model: Model
    task: AnyTask
    bounds: Bounds
    digits: int
    units: Sequence[Unit]  # in the order of `bounds`
    open_ends: Sequence[tuple[bool, bool]]  # likewise: whether the lower and the upper bound are excluded

    def model_at(self, point: Point) -> Model:
        return bind(self.model, {x.name: value for x, value in point.items()})


@contextlib.contextmanager
def pointing_to_tune() -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise Unsupported(f"optimize has no formula to minimise, so use tune. The cause: {error}") from None


def _within_bounds(solution: Solution, question: Question) -> Solution:
    """A closed form was only tried at a few values of its symbols, and has to keep the bounds at all of them."""
    known = ranges.known_ranges(question.task)

    def strays(point: Point) -> list[sp.Symbol]:
        return [x for x, value in point.items() if not ranges.always_between(value, *question.bounds[x], known)]

    if kept := [point for point in solution.points if not strays(point)]:
        return replace(solution, points=kept)
    x = strays(solution.points[0])[0]
    names = ", ".join(sorted(map(str, solution.points[0][x].free_symbols)))
    if not names:
        raise Unsupported(f"no best value of {x} was found within its bounds; try other bounds")
    raise Unsupported(f"whether the best {x} lies within its bounds depends on {names}; give numbers for them")


def _off_open_ends(solution: Solution, question: Question) -> Solution:
    """A best point on an excluded end is only approached."""

    def inside(point: Point) -> Point:
        moved = dict(point)
        for (x, (low, high)), (open_low, open_high) in zip(question.bounds.items(), question.open_ends, strict=True):
            for end, excluded, inward in ((low, open_low, 1), (high, open_high, -1)):
                if excluded and point[x] == end:
                    moved[x] = end + inward * min(max(abs(end), 1), high - low) / 10 ** max(question.digits - 2, 1)
        return moved

    if kept := [point for point in solution.points if inside(point) == point]:
        return replace(solution, points=kept)
    return replace(solution, points=[inside(solution.points[0])], attained=False)


def _kink_near(point: Point, question: Question) -> sp.Expr | None:
    """Newton's method cannot converge at a kink, which would pass for an infimum that is not attained."""
    heads = getattr(question.model, "heads", [question.model])
    parts = sp.Tuple(*(x for head in heads for x in head._fields().values() if isinstance(x, sp.Basic)))
    for node in parts.atoms(sp.Abs, sp.Max, sp.Min, sp.Piecewise, sp.Pow):
        if node.has(*point) and not (node.is_Pow and (node.exp.is_Integer or node.exp.is_negative)):
            inside = node.args[0].xreplace(point) if isinstance(node, sp.Abs | sp.Pow) else sp.S.Zero
            if inside.is_number and abs(inside) < 1e-5:
                return node
    return None


def settle(solution: Solution | None, question: Question) -> Solution:
    """The points within the bounds, with their values in the variables' order, and positive v first."""
    if solution is None:
        raise BadInput("the loss is defined at no point that was tried within the bounds")

    def negative(value: sp.Expr) -> bool:
        return bool(value.xreplace(dict.fromkeys(value.free_symbols, sp.S.One)).is_negative)

    def signs(point: Point) -> list[bool]:
        heads = [head.v.xreplace(point) for head in getattr(question.model, "heads", ())]
        return list(map(negative, [*(value for x, value in point.items() if x.name == "v"), *heads, *point.values()]))

    unique = dict.fromkeys(tuple((x, point[x]) for x in question.bounds) for point in solution.points)
    if not solution.attained and (kink := _kink_near(solution.points[0], question)) is not None:
        raise Unsupported(
            f"the search stopped where {kink} has a kink; give that part a symbol of its own, with bounds"
        )
    solution = replace(solution, points=sorted(map(dict, unique), key=signs))
    return _off_open_ends(_within_bounds(solution, question), question)


def value_at(expression: sp.Expr, solution: Solution, digits: int) -> sp.Expr:
    point = solution.points[0]
    if solution.closed or not expression.free_symbols:
        return expression.xreplace(point)
    if expression.free_symbols <= set(point) and not sp.Tuple(*point.values()).free_symbols:
        return precise(expression, point, digits)
    return expression.xreplace({x: value.evalf(2 * digits + 20) for x, value in point.items()}).evalf(digits)


def derivatives_at(
    expression: sp.Expr, derivative: Callable[..., sp.Expr], solution: Solution, digits: int
) -> Derivatives:
    point = solution.points[0]
    if not solution.closed and expression.free_symbols <= set(point):
        return numeric.derivatives(expression, point, digits)

    def slope(x: sp.Symbol) -> sp.Expr:
        value = value_at(derivative(x), solution, digits)
        vanishes = any(sp.expand(sp.fraction(sp.together(f))[0]) == 0 for f in sp.Mul.make_args(value) if f.is_Add)
        return sp.S.Zero if vanishes else value

    hessian = [[value_at(derivative(x, y), solution, digits) for y in point] for x in point]
    return sp.Matrix([slope(x) for x in point]), sp.Matrix(hessian)


def _decimal(value: sp.Expr, ends: tuple[sp.Expr, sp.Expr], unit: Unit, digits: int, error: float) -> sp.Expr:
    """The user's variable, to the digits that hold. It stays exact where rounding would take it past a bound."""
    own = unit.shift + unit.scale * value
    if own.free_symbols or value == 0:
        return own.evalf(digits) if own.free_symbols else own
    if not (count := significant(float(value), error, digits)):
        return unit.shift
    if own != 0:  # a shift takes up leading digits
        count += max(0, round(math.log10(abs(own / (unit.scale * value)))))
    decimals = (own.evalf(count + more) for more in range(3))
    return next((x for x in decimals if ends[0] <= (sp.Rational(str(x)) - unit.shift) / unit.scale <= ends[1]), own)


def _shortened(value: sp.Expr, digits: int) -> sp.Expr:
    """Without the spare digits that a rounded root of a covariance leaves in a closed form."""
    most = mpmath.libmp.dps_to_prec(digits)
    return value.xreplace({x: x.evalf(digits) for x in value.atoms(sp.Float) if x._prec > most})


def optimum(
    question: Question,
    solution: Solution,
    loss: sp.Expr,
    derivatives: Derivatives,
    *,
    coefficient: sp.Expr | None = None,
    notes: Sequence[str] = (),
    errors: Sequence[float] = (),
) -> Optimum:
    """`errors` are those of the variables, where the search has fewer digits than were asked for."""
    columns = list(zip(question.bounds, question.units, errors or [0.0] * len(question.units), strict=True))
    best, *others = (
        {
            x.name: _shortened(unit.shift + unit.scale * point[x], question.digits)
            if solution.closed
            else _decimal(point[x], question.bounds[x], unit, question.digits, error)
            for x, unit, error in columns
        }
        for point in solution.points
    )
    if not solution.attained:
        notes = [*notes, "the infimum is not attained: the loss keeps falling toward the edge of the domain"]
    elif solution.flat:
        notes = [*notes, "a whole set of points does as well as this one"]
    gradient, hessian = (None if x is None or x.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else x for x in derivatives)
    per_unit = sp.diag(*(1 / unit.scale for unit in question.units))
    return Optimum(
        best,
        question.model_at(solution.points[0]),
        _shortened(loss, question.digits),
        coefficient,
        None if gradient is None else per_unit * gradient,
        None if hessian is None else per_unit * hessian * per_unit,
        solution.attained,
        "closed form" if solution.closed else "multistart",
        tuple(others) if solution.attained and not solution.flat else (),
        "; ".join(notes),
    )
