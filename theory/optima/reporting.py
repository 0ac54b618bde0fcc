"""Turn the points that were found into an `Optimum`."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import mpmath
import numpy as np
import sympy as sp

from theory.algebra.evaluation import holds, precise
from theory.algebra.fractions import factor
from theory.algebra.reading import read_matrix, tidied, written
from theory.algebra.words import Invariant
from theory.losses.exact import exact_loss
from theory.models import Predictor, abstract
from theory.models.moments import noise_in_loss
from theory.optima import formulas, quadrature
from theory.optima.objective import FLAT, Point
from theory.optima.ordered import Problem, Solution
from theory.optima.result import Optimum
from theory.optima.stationary import zero_if_it_cancels
from theory.plumbing.digits import significant


class _Findings(NamedTuple):
    """This is what an objective says of a solution's first point."""

    loss: sp.Expr
    derivatives: Sequence[sp.Matrix] = ()  # the gradient and the Hessian
    note: str = ""
    coefficient: sp.Expr | None = None
    errors: Mapping[sp.Symbol, float] = {}  # of variables that have fewer digits than were asked for


def _value(expression: sp.Expr, solution: Solution, digits: int) -> sp.Expr:
    point = solution.points[0]
    if solution.closed or not expression.free_symbols:
        return expression.xreplace(point)
    if (number := precise(expression, point, digits)) is not None:
        return number
    return expression.xreplace({x: value.evalf(2 * digits + 20) for x, value in point.items()}).evalf(digits)


def _derivatives(problem: Problem, solution: Solution) -> list[sp.Matrix]:
    point, goal = solution.points[0], problem.objective.goals[-1].expr
    if not solution.closed and goal.free_symbols and sp.Tuple(goal, *point.values()).free_symbols <= set(point):
        return formulas.derivatives_at(goal, point, problem.digits, problem.objective.units)

    def at(*variables: sp.Symbol) -> sp.Expr:
        return _value(goal.diff(*variables, simplify=False), solution, problem.digits)

    return [
        sp.Matrix([zero_if_it_cancels(at(x)) if solution.least is None else 0 for x in point]),
        sp.Matrix([[at(x, y) for y in point] for x in point]),
    ]


def _of_formula(problem: Problem, solution: Solution) -> _Findings:
    loss = solution.least or _value(problem.objective.formula, solution, problem.digits)
    return _Findings(tidied(loss) if loss.has(Invariant, sp.Float) else factor(loss), _derivatives(problem, solution))


def _for_large_D(problem: Problem, solution: Solution) -> _Findings:
    objective, point, loss = problem.objective, solution.points[0], problem.objective.expansion
    limit = _value(objective.goals[0].expr, solution, problem.digits) + noise_in_loss(objective.task)
    exists = not loss._missing and (
        (conditions := loss.conditions.xreplace(point)).free_symbols or holds(conditions, {})
    )
    goals = (objective if exists else objective.at(point)).goals  # b may have gone to 0, or too steep a head be off
    if len(goals) == 1:
        return _Findings(
            limit, note="there is no 1/D coefficient where the limit is least, so the loss given is the limit"
        )
    coefficient = _value(goals[1].expr, solution, problem.digits)
    derivatives = _derivatives(problem, solution) if exists else ()
    if loss._size is None:
        note = "the tasks differ in D, so the derivatives are those of the whole first-order term"
        return _Findings(limit + coefficient, derivatives, note)
    note = "the limit was made smallest first, so the coefficient's gradient need not vanish"
    return _Findings(
        limit + coefficient / loss._size, derivatives, note if loss.limit.has(*point) else "", written(coefficient)
    )


def _held(value: float | sp.Expr, error: float, most: int = quadrature.DIGITS - 2) -> sp.Expr:
    """Return the digits of a number that hold."""
    count = significant(float(value), error, most)
    return sp.N(value, count) if count else sp.S.Zero if math.isfinite(error) else sp.nan


def _by_quadrature(problem: Problem, solution: Solution, model: Predictor) -> _Findings:
    x, loss = np.array(list(solution.points[0].values()), float), exact_loss(model, problem.objective.task)
    errors, derivatives = quadrature.errors_at(problem.objective, problem.bounds, x)
    return _Findings(
        _held(float(loss), loss.error, problem.digits),
        [sp.Matrix(np.vectorize(_held, [object])(*pair)) for pair in derivatives],
        "" if solution.attained else "a minimum too shallow for the quadrature would pass unseen",
        errors=dict(zip(problem.bounds, errors, strict=True)) if solution.is_isolated else {},
    )


def _decimal(value: sp.Expr, interval: sp.Interval, digits: int, error: float) -> sp.Expr:
    """Return a variable to the digits that hold. It stays exact where rounding would take it past a bound."""
    if value.free_symbols:
        return value.evalf(digits)
    decimal = _held(value, error, digits)
    return decimal if sp.Rational(str(decimal)) in interval else value


def _shortened(value: sp.Expr, digits: int) -> sp.Expr:
    """Write a closed form without the spare digits that a rounded covariance leaves in it."""
    most = mpmath.libmp.dps_to_prec(digits)
    return written(value.xreplace({x: x.evalf(digits) for x in value.atoms(sp.Float) if x._prec > most}))


def optimum(problem: Problem, solution: Solution, names: Collection[str], matrices: Point) -> Optimum:
    """Report on the symbols with these names. The best `matrices` are expressed by the problem's scalars."""
    objective, digits = problem.objective, problem.digits
    model = replace(objective, formula=None).at(solution.points[0]).model
    if objective.by_quadrature:
        found = _by_quadrature(problem, solution, model)
    else:
        found = (_for_large_D if objective.formula is None else _of_formula)(problem, solution)

    def shown(point: Point) -> dict[str, sp.Expr]:
        at = {
            x.name: written(y) if solution.closed else _decimal(y, problem.bounds[x], digits, found.errors.get(x, 0))
            for x, y in point.items()
        }
        for x, y in matrices.items():
            at[x.name] = abstract.replaced(written(read_matrix(abstract.replaced(y, at)).written), {})
        return {name: _shortened(at[name], digits) for name in names}

    best, *others = map(shown, solution.points if solution.is_isolated else solution.points[:1])
    is_smooth = found.derivatives and not (matrices or sp.Tuple(*found.derivatives).has(sp.nan, sp.zoo, sp.oo, -sp.oo))
    gradient, hessian = map(written, found.derivatives) if is_smooth else (None, None)
    notes = [objective.note, found.note]
    if not solution.attained:
        notes.append("the infimum is not attained: the loss keeps falling toward the edge of the domain")
    elif solution.flat:
        notes.append(FLAT)
    return Optimum(
        best,
        model,
        _shortened(found.loss, digits),
        found.coefficient,
        gradient,
        hessian,
        solution.attained,
        "closed form" if solution.closed else "multistart",
        tuple(others),
        "; ".join(filter(None, dict.fromkeys(notes))),
    )
