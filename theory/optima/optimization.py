"""`optimize` solves for matrices in closed form where they have one, and then for the scalars."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from theory.algebra.evaluation import MAX_DIGITS
from theory.algebra.reading import read_matrix, written
from theory.models import AnyTask, Predictor, Ridge, Unsupported, abstract, values
from theory.models.description import bind, symbols_of
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.optima import arguments, matrices, quadrature
from theory.optima.objective import Point, is_exact, objective_of
from theory.optima.ordered import Problem, solve
from theory.optima.reporting import optimum
from theory.optima.result import Optimum
from theory.optima.settling import settled
from theory.optima.stationary import slopes
from theory.optima.units import unit_of
from theory.printing.behaviour import noise_symbols

_MAX_EXACT = 6  # the size of a full matrix past which its entries are rounded


class _Question(NamedTuple):
    model: Predictor
    task: AnyTask
    bounds: arguments.Bounds  # of the scalars to vary
    matrices: Sequence[sp.MatrixSymbol]  # to vary
    exact: bool
    digits: int


def _with_matrices(best: Optimum, found: Point) -> Optimum:
    """Add matrices to an optimum over the scalars by which they are expressed."""

    def whole(point: dict[str, sp.Expr]) -> dict[str, sp.Expr]:
        tidy = {x.name: written(read_matrix(abstract.replaced(y, point)).written) for x, y in found.items()}
        return {name: abstract.replaced(x, {}) for name, x in tidy.items()} | point

    return replace(
        best, at=whole(best.at), gradient=None, hessian=None, equivalents=tuple(map(whole, best.equivalents))
    )


def _given(question: _Question, found: Point, more: arguments.Bounds) -> Optimum:
    """Find the optimum with some matrices fixed, or written in more scalars."""
    model = bind(question.model, {x.name: value for x, value in found.items()})
    rest = [x for x in question.matrices if x not in found]
    return _with_matrices(
        _best(question._replace(model=model, bounds={**more, **question.bounds}, matrices=rest)), found
    )


def _probe(symbols: Iterable[sp.Symbol]) -> dict[str, sp.Expr]:
    """Return values that suit any role: 2 for a scalar, and so for d, and a general definite matrix or vector."""

    def general(x: sp.MatrixSymbol, k: int) -> sp.ImmutableMatrix:
        shape = (n if n.is_number else 2 for n in x.shape)
        return sp.ImmutableMatrix(*shape, lambda i, j: 1 / sp.S(2 + i + j + k) + int(i == j) * (i + 1))

    return {x.name: general(x, k) if x.is_Matrix else sp.S(2) for k, x in enumerate(sorted(symbols, key=str))}


def _without_closed_form(question: _Question) -> Optimum:
    """Search over the matrices' entries. For a symbolic d, try vectors of 0, which serves a layer's small blocks."""
    model, task, bounds, own, exact, _ = question
    count = sp.Add(len(bounds), *(x.rows * x.cols for x in own))
    if count.is_number and count <= arguments.MAX_VARIABLES:
        explicit = {
            x: sp.ImmutableMatrix(*x.shape, lambda i, j, x=x: sp.Symbol(f"{x}[{i}, {j}]", real=True)) for x in own
        }
        return _given(question, explicit, {entry: arguments.REALS for x in explicit.values() for entry in x})
    zeros = {x: sp.ZeroMatrix(*x.shape) for x in own if x.rows != x.cols}
    if zeros and exact and not task.d.is_number:
        best, point = _given(question, zeros, {}), _probe(set(symbols_of(model, task).values()) - {*own, *bounds})
        if all(map(values.is_zero, slopes(model, task, best.at, exact).values())):
            searched = optimize(bind(model, point), bind(task, point), exact=exact)
            if abstract.replaced(best.loss, point) <= searched.loss * (1 + 1e-12):
                note = "this point is stationary, and a search at d = 2 finds no better"
                return replace(best, note="; ".join(filter(None, [note, best.note])))
    raise Unsupported(
        f"the best {', '.join(map(str, own))} is not unique, or has no closed form that is known; give the task "
        "numbers, d too, for a search over the entries"
    )


def _best(question: _Question) -> Optimum:
    """Solve in variables of the same names whose good values are near 1."""
    units, bounds, digits = {}, {}, question.digits
    for x, interval in question.bounds.items():
        unit = unit_of(question.model, x)
        y = sp.Symbol(x.name, real=True) if unit.shift else x  # a shift does not keep the sign
        units[y], bounds[y] = unit, sp.Interval(*map(unit.inner, interval.args[:2]), *interval.args[2:])
    model = bind(question.model, {x.name: unit.outer(x) for x, unit in units.items()})
    try:
        found, objective = matrices.eliminated(objective_of(model, question.task, question.exact), question.matrices)
    except Unsupported:
        if not question.matrices:
            raise
        return _without_closed_form(question)
    problem = Problem(objective, bounds, min(digits, quadrature.DIGITS) if objective.by_quadrature else digits)
    best = optimum(problem, settled(problem, solve(problem)), units)
    if not found:
        return best
    best = _with_matrices(best, {x: y.xreplace({z: units[z].inner(z) for z in units}) for x, y in found.items()})
    if any(isinstance(x, sp.MatrixBase) and x.rows > _MAX_EXACT and not x.is_diagonal() for x in best.at.values()):
        return replace(best, at={name: x.evalf(digits) for name, x in best.at.items()}, loss=best.loss.evalf(digits))
    return best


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
    domain = arguments.domain(model, own, bounds)
    best = _best(_Question(model, task, domain, [x for x in own.values() if x.is_Matrix], exact, digits))
    return replace(
        best,
        at={name: best.at[name] for name in own},
        _for_large_D=None if exact or isinstance(model, Ridge) else (model, task),
        _symbols=tuple(symbols_of(model, task).values()),
        _noise=noise_symbols(task),
    )
