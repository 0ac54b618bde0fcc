"""`optimize`: choose what to minimise, and report on the point that was found."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from theory.evaluation import MAX_DIGITS, holds, precise
from theory.exact import closed_form, exact_loss
from theory.expansion import expand
from theory.models import Attention, Unsupported, values
from theory.models.attention import check_pair
from theory.models.description import bind
from theory.models.sparse import Ridge, SparseTask, check_estimator
from theory.optima import arguments, finite, numeric
from theory.optima.closed import Point
from theory.optima.numeric import Bounds, Goal
from theory.optima.ordered import Problem, Solution, solve
from theory.optima.result import Optimum
from theory.sparse.risks import best_penalty, ridge_limit


def _placed(model: Any, point: Point) -> Any:
    return bind(model, {x.name: value for x, value in point.items()})


def _entries(model: Any) -> tuple[sp.Expr, ...]:
    parts = [x for head in getattr(model, "heads", ()) for x in (head.A, head.v, head.b, head.u) if x is not None]
    return tuple(entry for x in parts for entry in (x if x.is_Matrix else [x]) if entry.free_symbols)


def _asymptotic_goals(model: Attention, task: Any, fixed: Point) -> list[Goal]:
    model = _placed(model, fixed)
    loss = expand(model, task)
    goals = [Goal(loss.limit - task.noise_std**2, entries=_entries(model))]
    return goals if loss._missing else [*goals, Goal(loss.coefficient, loss.conditions, _entries(model))]


def _exact_goals(formula: sp.Expr, model: Any, fixed: Point) -> list[Goal]:
    entries, formula = _entries(_placed(model, fixed)), formula.xreplace(fixed)
    return [Goal(sp.cancel(formula) if fixed else formula, entries=entries)]


def _ordered(solution: Solution | None, model: Any, bounds: Bounds) -> Solution:
    """With each point's values in the variables' order, and positive v first."""
    if solution is None:
        raise ValueError("the loss is defined at no point that was tried within the bounds")

    def negative(value: sp.Expr) -> bool:
        return bool(value.xreplace(dict.fromkeys(value.free_symbols, sp.S.One)).is_negative)

    def signs(point: Point) -> list[bool]:
        heads = [head.v.xreplace(point) for head in getattr(model, "heads", ())]
        return list(map(negative, [*(value for x, value in point.items() if x.name == "v"), *heads, *point.values()]))

    unique = dict.fromkeys(tuple((x, point[x]) for x in bounds) for point in solution.points)
    return replace(solution, points=sorted(map(dict, unique), key=signs))


def _value(expression: sp.Expr, solution: Solution, digits: int) -> sp.Expr:
    point = solution.points[0]
    if solution.closed or not expression.free_symbols:
        return expression.xreplace(point)
    if expression.free_symbols <= set(point):
        return precise(expression, point, digits)
    return expression.xreplace({x: value.evalf(2 * digits + 20) for x, value in point.items()}).evalf(digits)


def _derivatives(
    expression: sp.Expr, derivative: Callable[..., sp.Expr], solution: Solution, digits: int
) -> tuple[sp.Matrix, sp.Matrix]:
    point = solution.points[0]
    if not solution.closed and expression.free_symbols <= set(point):
        return numeric.derivatives(expression, point, digits)

    def slope(x: sp.Symbol) -> sp.Expr:
        value = _value(derivative(x), solution, digits)
        vanishes = any(sp.expand(sp.fraction(sp.together(f))[0]) == 0 for f in sp.Mul.make_args(value) if f.is_Add)
        return sp.S.Zero if vanishes else value

    hessian = [[_value(derivative(x, y), solution, digits) for y in point] for x in point]
    return sp.Matrix([slope(x) for x in point]), sp.Matrix(hessian)


def _optimum(
    model: Any,
    solution: Solution,
    digits: int,
    loss: sp.Expr,
    coefficient: Any,
    derivatives: Any,
    note: str = "",
) -> Optimum:
    best, *others = (
        {x.name: value if solution.closed else value.evalf(digits) for x, value in point.items()}
        for point in solution.points
    )
    notes = [note] if note else []
    if not solution.attained:
        notes.append("the infimum is not attained: the loss keeps falling toward the edge of the domain")
    elif solution.flat:
        notes.append("a whole set of points does as well as this one")
    finite_parts = [None if x is None or x.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else x for x in derivatives]
    gradient, hessian = finite_parts
    return Optimum(
        best,
        _placed(model, solution.points[0]),
        loss,
        coefficient,
        gradient,
        hessian,
        solution.attained,
        "closed form" if solution.closed else "multistart",
        tuple(others) if solution.attained and not solution.flat else (),
        "; ".join(notes),
    )


def _of_expansion(model: Attention, task: Any, bounds: Bounds, digits: int) -> Optimum:
    loss = expand(model, task)
    problem = Problem(partial(_asymptotic_goals, model, task), bounds, digits)
    solution = _ordered(solve(problem, {}), model, bounds)
    point, limit = solution.points[0], _value(loss.limit, solution, digits)
    if loss._missing:  # b may have gone to 0
        best = expand(_placed(model, point), task)
        coefficient, derivatives = None if best._missing else best.coefficient, (None, None)
    elif (conditions := loss.conditions.xreplace(point)).free_symbols or holds(conditions, {}):
        coefficient = _value(loss.coefficient, solution, digits)
        derivatives = _derivatives(loss.coefficient, loss.derivative, solution, digits)
    else:
        coefficient, derivatives = None, (None, None)
    if coefficient is None:
        note = "there is no 1/D coefficient where the limit is least, so the loss given is the limit"
        return _optimum(model, solution, digits, limit, None, derivatives, note)
    biased = "the limit was made smallest first, so the coefficient's gradient need not vanish"
    note = biased if loss.limit.has(*bounds) else ""
    return _optimum(model, solution, digits, limit + coefficient / task.D, coefficient, derivatives, note)


def _of_formula(formula: sp.Expr, model: Any, bounds: Bounds, digits: int) -> Optimum:
    solution = _ordered(solve(Problem(partial(_exact_goals, formula, model), bounds, digits), {}), model, bounds)
    derivatives = _derivatives(formula, formula.diff, solution, digits)
    loss = _value(formula, solution, digits)
    return _optimum(model, solution, digits, sp.factor(loss) if solution.closed else loss, None, derivatives)


def _of_ridge(model: Ridge, task: SparseTask, bounds: Bounds, digits: int) -> Optimum:
    if list(bounds) != [model.penalty]:
        raise Unsupported("optimize needs Ridge's penalty to be a plain symbol")
    low, high = bounds[model.penalty]
    solution = Solution([{model.penalty: sp.Min(sp.Max(best_penalty(task), low), high)}])
    formula, loss = ridge_limit(model, task), ridge_limit(_placed(model, solution.points[0]), task)
    note = "the loss is the Marchenko–Pastur limit; simulate gives the risk at this n"
    return _optimum(model, solution, digits, loss, None, _derivatives(formula, formula.diff, solution, digits), note)


def _of_quadrature(model: Attention, task: Any, bounds: Bounds, digits: int) -> Optimum:
    f, hints = finite.loss_function(model, task, list(bounds)), []
    with contextlib.suppress(Unsupported):
        if expand(model, task).limit.has(*bounds):
            large = solve(Problem(partial(_asymptotic_goals, model, task), bounds, 6), {})
            hints = large.points if large else []
    solution = _ordered(finite.minimise(f, bounds, hints, int(task.d)), model, bounds)
    loss = sp.Float(float(exact_loss(_placed(model, solution.points[0]), task)), 10)
    return _optimum(model, solution, min(digits, finite.DIGITS), loss, None, finite.derivatives(f, solution.points[0]))


def optimize(
    model: Any,
    task: Any,
    over: Any = None,
    bounds: Mapping[Any, Any] | None = None,
    exact: bool = False,
    digits: int = 15,
) -> Optimum:
    """The best values of the symbols `over`: by default, those of the model that the task lacks.

    It makes the limit smallest, then the coefficient of 1/D. With `exact` it minimises the loss at the
    task's own D, to 6 digits where that comes from quadrature. `bounds` maps names to pairs (low, high).
    """
    (check_estimator if isinstance(task, SparseTask) else check_pair)(model, task)
    exact, digits = values.flag("exact", exact), values.whole("digits", digits, 1, MAX_DIGITS)
    domain = arguments.domain(model, task, over, bounds)
    if isinstance(model, Ridge) and not exact:
        return _of_ridge(model, task, domain, digits)
    if isinstance(model, Attention) and not exact:
        return _of_expansion(model, task, domain, digits)
    formula = closed_form(model, task)
    if formula is None:
        return _of_quadrature(model, task, domain, digits)
    return _of_formula(formula, model, domain, digits)
