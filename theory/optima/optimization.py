"""`optimize` solves for matrices in closed form where they have one, and then for the scalars."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from theory.algebra.evaluation import MAX_DIGITS
from theory.models import AnyTask, Ridge, Unsupported, values
from theory.models.description import symbols_of
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.optima import arguments, matrices, quadrature
from theory.optima.objective import Point, is_exact, objective_of
from theory.optima.ordered import Problem, solve
from theory.optima.reporting import optimum
from theory.optima.result import Optimum
from theory.optima.settling import settled


def _by_entries(own: Sequence[sp.MatrixSymbol], scalars: int) -> Point:
    """Give matrices without a closed form a symbol for each entry, for the search."""
    count = sp.Add(scalars, *(x.rows * x.cols for x in own))
    if not count.is_number or count > arguments.MAX_VARIABLES:
        raise Unsupported(
            f"the best {', '.join(map(str, own))} is not unique, or has no closed form that is known; give the task "
            "numbers, d too, for a search over the entries, or test a point with slopes"
        )
    return {x: sp.ImmutableMatrix(*x.shape, lambda i, j, x=x: sp.Symbol(f"{x}[{i}, {j}]", real=True)) for x in own}


def optimize(
    model: PredictorLike,
    task: AnyTask,
    over: arguments.Names | None = None,
    bounds: Mapping[sp.Symbol | str, arguments.Interval] | None = None,
    exact: bool | None = None,
    digits: int = 15,
) -> Optimum:
    """Find the values of a model's symbols that make the loss least.

    Where D has a value, that is the loss at that D. Else it is the optimum for large D: the least limit, and then the
    least coefficient of 1/D.

    Parameters
    ----------
    model : predictor
        Its symbols may be `sympy.MatrixSymbol`s. Those in which the loss is quadratic are found in closed form, for any
        d. Others are searched entry by entry, which needs a task of numbers.
    task : Task, SparseTask or Mixture
    over : symbol, name or list of them, optional
        By default the symbols of the model that the task lacks.
    bounds : dict, optional
        Names, with pairs (low, high). They are always kept: a closed form with symbols is clamped to them, or refused.
    exact : bool, optional
        Whether to minimise the loss at the task's own D. By default that is done where D has a value, or
        where the loss has no expansion.
    digits : int
        Of a numerical optimum. It has at most 6 where the loss comes from quadrature.

    Returns
    -------
    Optimum

    Raises
    ------
    Unsupported
        Where the loss has no formula. `montecarlo.tune` needs none.

    Examples
    --------
    >>> from theory import Mixture, Task, single_head
    >>> from theory.symbols import D, v
    >>> round(float(optimize(single_head(v), Task(5, D)).at["v"]), 3)
    2.853
    >>> optimize(Ridge(v), Mixture([Task(5, 20), Task(5, 20, noise_std=1)])).at
    {'v': 1/8}
    """
    model = check_pair(model, task)
    exact, digits = is_exact(model, task, exact), values.whole("digits", digits, 1, MAX_DIGITS)
    own = arguments.variables(model, task, over)
    domain, own_matrices = arguments.domain(model, own, bounds), [x for x in own.values() if x.is_Matrix]
    try:
        found, objective = matrices.eliminated(objective_of(model, task, exact), own_matrices)
    except Unsupported:
        if not own_matrices:
            raise
        found = _by_entries(own_matrices, len(domain))
        domain |= {entry: arguments.REALS for x in found.values() for entry in x}
        objective = objective_of(model.subs(found), task, exact)
    problem = Problem(objective, domain, min(digits, quadrature.DIGITS) if objective.by_quadrature else digits)
    return replace(
        optimum(problem, settled(problem, solve(problem)), own, found),
        _for_large_D=None if exact or isinstance(model, Ridge) else (model, task),
        _symbols=tuple(symbols_of(model, task).values()),
    )
