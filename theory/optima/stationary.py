"""The derivatives of the objective at a point tell whether it is stationary."""

from collections.abc import Mapping

import sympy as sp

from theory.algebra import calculus
from theory.algebra.normal import normal_form
from theory.algebra.reading import written
from theory.losses.setting import covariance_symbols
from theory.models import AnyTask, Unsupported, abstract
from theory.models.description import named
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.optima import arguments
from theory.optima.objective import is_exact, objective_of


def zero_if_it_cancels(value: sp.Expr) -> sp.Expr:
    """It is 0 if the numerator of one of its factors multiplies out to that."""
    if value.has(sp.Float):
        return value
    value = sp.factor_terms(value)
    vanishes = any(sp.expand(sp.fraction(sp.together(x))[0]) == 0 for x in sp.Mul.make_args(value) if x.is_Add)
    return sp.S.Zero if vanishes else value


def slopes(
    model: PredictorLike, task: AnyTask, point: Mapping[sp.Symbol | str, object], exact: bool | None = None
) -> dict[sp.Symbol, sp.Expr]:
    """Return the derivative of what `optimize` makes least, in each symbol of a point, at that point.

    The point is stationary if all are 0. They are in normal form, so a 0 holds for all values of the other symbols and
    for every d. One that is not 0 in form may still vanish.

    Parameters
    ----------
    model : predictor
    task : Task, SparseTask or Mixture
    point : dict
        Values for symbols of the model, which may be matrices, and may hold other symbols.
    exact : bool, optional
        As for `optimize`. For large D it is the derivative of the limit, or of the coefficient of 1/D in a symbol that
        the limit lacks.

    Returns
    -------
    dict
        By symbol, a SymPy expression of that symbol's shape.

    Raises
    ------
    Unsupported
        Where the loss has no formula.

    Examples
    --------
    >>> from theory import GradientDescent, Task
    >>> from theory.symbols import v
    >>> slopes(GradientDescent(v, 1), Task(4, 20), {v: 0.8}), slopes(GradientDescent(v, 1), Task(4, 20), {v: 1})
    ({v: 0}, {v: 1/2})
    """
    model, given = check_pair(model, task), named(point, "point")
    symbols = arguments.variables(model, task, list(given))
    given, symmetric = abstract.checked_values(symbols, given), covariance_symbols(task)
    objective = objective_of(model, task, is_exact(model, task, exact))
    goals, result = [written(goal.expr) for goal in objective.goals], {}
    for x in symbols.values():
        goal = next((goal for goal in goals if goal.has(x)), None)
        if goal is None and objective.formula is None and len(goals) == 1:
            raise Unsupported(f"the limit does not depend on {x}, and {objective.expansion._missing}")
        slope = abstract.replaced(calculus.derivative(goal or sp.S.Zero, x, symmetric), given)
        if slope.has(sp.nan, sp.zoo):
            raise Unsupported(f"the loss has no derivative in {x} at this point")
        if isinstance(slope, sp.MatrixBase):
            result[x] = slope.applyfunc(zero_if_it_cancels)
        else:
            slope = normal_form(slope, symmetric)
            result[x] = slope if x.is_Matrix else zero_if_it_cancels(slope)
    return result
