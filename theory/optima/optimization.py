"""`optimize` solves for matrices in closed form where they have one, and then for the scalars."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from theory.algebra.evaluation import MAX_DIGITS, precise
from theory.algebra.reading import written
from theory.algebra.words import Invariant
from theory.losses.exact import closed_form, exact_loss
from theory.models import AnyTask, Predictor, Ridge, Unsupported, abstract, values
from theory.models.description import bind, symbols_of
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.optima import arguments, matrices, quadrature, ranges, reporting
from theory.optima.objective import Objective, Point, is_exact, objective_of
from theory.optima.ordered import Problem, needs_numbers, probes, solve
from theory.optima.reporting import Question, settle
from theory.optima.result import Optimum
from theory.optima.stationary import slopes
from theory.optima.units import unit_of
from theory.plumbing.digits import significant
from theory.printing.behaviour import noise_symbols

_HOPELESS_DEGREE = 8  # past this degree in one of several variables, no rule has a closed form
_MAX_EXACT = 6  # the size of a full matrix past which its entries are rounded


def _question(model: Predictor, task: AnyTask, domain: Mapping[sp.Symbol, sp.Interval], digits: int) -> Question:
    """Return the same family in variables of the same names whose good values are near 1."""
    units, intervals, change = [unit_of(model, x) for x in domain], {}, {}
    for (x, interval), unit in zip(domain.items(), units, strict=True):
        y = sp.Symbol(x.name, real=True) if unit.shift else x  # a shift does not keep the sign
        intervals[y] = sp.Interval(*((end - unit.shift) / unit.scale for end in interval.args[:2]), *interval.args[2:])
        change[x.name] = unit.shift + unit.scale * y
    return Question(bind(model, change), intervals, units, digits, ranges.known_ranges(task))


def _probe(symbols: Iterable[sp.Symbol]) -> dict[str, sp.Expr]:
    """Return values that suit any role: 2 for a scalar, and so for d, and a general definite matrix or vector."""

    def general(x: sp.MatrixSymbol, k: int) -> sp.ImmutableMatrix:
        shape = (n if n.is_number else 2 for n in x.shape)
        return sp.ImmutableMatrix(*shape, lambda i, j: 1 / sp.S(2 + i + j + k) + int(i == j) * (i + 1))

    return {x.name: general(x, k) if x.is_Matrix else sp.S(2) for k, x in enumerate(sorted(symbols, key=str))}


def _refuse_hopeless(question: Question, task: AnyTask) -> None:
    """A loss in many symbols is slow to derive, and its degree in one of them is quick to see."""
    symbols = question.model.free_symbols | task.free_symbols
    others, degree = symbols - set(question.intervals), 0
    for x in question.intervals if others and len(question.intervals) > 2 else ():
        with contextlib.suppress(ValueError, sp.PolynomialError):  # the probe does not suit, or it is no polynomial
            point = _probe(symbols - {x})
            degree = sp.degree(closed_form(bind(question.model, point), bind(task, point)) or 0, x)
        if degree > _HOPELESS_DEGREE:
            raise needs_numbers(others)


def _by_quadrature(question: Question, task: AnyTask) -> Optimum:
    question = replace(question, digits=min(question.digits, quadrature.DIGITS))
    solution, derivatives, errors, note = quadrature.minimise(
        question.model, task, question.bounds, partial(settle, question)
    )
    exact = exact_loss(bind(question.model, {x.name: value for x, value in solution.points[0].items()}), task)
    count = significant(float(exact), exact.error, 10)
    loss = sp.Float(float(exact), count) if count else sp.S.Zero
    return reporting.optimum(question, solution, [loss, *derivatives], [note], errors)


def _with_zero_vectors(objective: Objective, question: Question, own: Sequence[sp.MatrixSymbol]) -> Point | None:
    """Find the best square matrices beside vectors of 0, if that point is stationary and a search finds no better.

    It serves where the loss is quadratic in each symbol, but not once another is at its best.
    """
    zeros = {x: sp.ZeroMatrix(*x.shape) for x in own if x.rows != x.cols}
    if not zeros or objective.formula is None or len(own) + len(question.intervals) < 2:
        return None
    model, task = objective.model, objective.task
    smaller = objective_of(bind(model, {x.name: y for x, y in zeros.items()}), task, True)
    found = smaller and matrices.eliminated(smaller, [x for x in own if x not in zeros])
    if not found or found[1].goals[0].expr.has(*question.intervals):
        return None
    if not all(
        map(values.is_zero, slopes(model, task, zeros | {x: written(y) for x, y in found[0].items()}, True).values())
    ):
        return None
    point = _probe((model.free_symbols | task.free_symbols) - {*own, *question.intervals})
    searched = optimize(bind(model, point), bind(task, point), exact=True).loss
    return zeros if abstract.replaced(written(found[1].formula), point) <= searched * (1 + 1e-12) else None


def _in_closed_form(
    question: Question, task: AnyTask, own: Sequence[sp.MatrixSymbol], exact: bool
) -> tuple[Point, Objective]:
    """Return the best matrices, and the objective in the scalars."""
    objective = objective_of(question.model, task, exact)
    found = objective and matrices.eliminated(objective, own)
    if objective and not found and not task.d.is_number and (zeros := _with_zero_vectors(objective, question, own)):
        smaller = replace(question, model=bind(question.model, {x.name: y for x, y in zeros.items()}))
        point, rest = _in_closed_form(smaller, task, [x for x in own if x not in zeros], exact)
        return zeros | point, replace(rest, note="this point is stationary, and a search at d = 2 finds no better")
    if not found:
        raise Unsupported(
            f"the best {', '.join(map(str, own))} is not unique, or has no closed form that is known; give the task "
            "numbers, d too, for a search over the entries"
        )
    return found


def _check_signs(point: Point, question: Question) -> None:
    """Refuse a closed form that is real for only one sign of a symbol, as the optimum for the other lies elsewhere."""
    for value in (x for x in point.values() if not x.has(sp.MatrixSymbol, Invariant)):
        probe = probes(value, [])[-1]
        for x in sorted(value.free_symbols - {*question.intervals, *question.known}, key=str):
            is_real = [precise(value, probe | {x: side * probe[x]}, 5) is not None for side in (1, -1)]
            if x.is_nonnegative is None and x.is_nonpositive is None and is_real[0] != is_real[1]:
                raise Unsupported(f"the optimum depends on the sign of {x}; declare it positive, or give it a number")


def _best(
    model: Predictor,
    task: AnyTask,
    domain: Mapping[sp.Symbol, sp.Interval],
    own: Sequence[sp.MatrixSymbol],
    exact: bool,
    digits: int,
) -> Optimum:
    """Find the optimum over the scalars in `domain` and the matrices in `own`."""
    question = _question(model, task, domain, digits)
    point: Point = {}
    if not own:
        if exact:
            _refuse_hopeless(question, task)
        if (objective := objective_of(question.model, task, exact)) is None:
            return _by_quadrature(question, task)
    else:
        try:
            point, objective = _in_closed_form(question, task, own, exact)
        except Unsupported:
            count = sp.Add(len(domain), *(x.rows * x.cols for x in own))
            if not (count.is_number and count <= arguments.MAX_VARIABLES):
                raise
            return _by_entries(model, task, domain, own, exact, digits)
        idle = {x: sp.Identity(x.rows) if x.rows == x.cols else sp.ZeroMatrix(*x.shape) for x in own if x not in point}
        objective = objective.at(idle)
    for goal in objective.goals:
        if inside := [x for x in question.intervals if any(t.meaning.has(x) for t in goal.expr.atoms(Invariant))]:
            raise Unsupported(f"{inside[0]} stands inside an inverse or a determinant, so the matrices need numbers")
    question = replace(question, model=objective.model)
    solution = settle(question, solve(Problem(objective, question.bounds, digits)))
    _check_signs(solution.points[0], question)
    best = reporting.of_objective(question, objective, replace(solution, flat=solution.flat or len(point) < len(own)))
    if not own:
        return best
    known = idle | {x: written(value) for x, value in solution.points[0].items()}
    found = {x.name: written(matrices.put_in(value, known).written) for x, value in (point | idle).items()}
    at = {name: abstract.replaced(value, {}) for name, value in found.items()}
    if any(isinstance(x, sp.MatrixBase) and x.rows > _MAX_EXACT and not x.is_diagonal() for x in at.values()):
        at, best = {name: x.evalf(digits) for name, x in at.items()}, replace(best, loss=best.loss.evalf(digits))
    return replace(best, at=at | best.at, gradient=None, hessian=None, equivalents=())


def _by_entries(
    model: Predictor,
    task: AnyTask,
    domain: Mapping[sp.Symbol, sp.Interval],
    own: Sequence[sp.MatrixSymbol],
    exact: bool,
    digits: int,
) -> Optimum:
    explicit = {
        x.name: sp.ImmutableMatrix(*x.shape, lambda i, j, x=x: sp.Symbol(f"{x}[{i}, {j}]", real=True)) for x in own
    }
    entries = {entry: sp.Interval(-sp.oo, sp.oo) for matrix in explicit.values() for entry in matrix}
    best = _best(bind(model, explicit), task, {**entries, **domain}, [], exact, digits)

    def gathered(point: Mapping[str, sp.Expr]) -> dict[str, sp.Expr]:
        found = {name: matrix.applyfunc(lambda x: point[x.name]) for name, matrix in explicit.items()}
        return found | {x.name: point[x.name] for x in domain}

    others = tuple(map(gathered, best.equivalents))
    return replace(best, at=gathered(best.at), gradient=None, hessian=None, equivalents=others)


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
    best = _best(model, task, domain, [x for x in own.values() if x.is_Matrix], exact, digits)
    return replace(
        best,
        at={name: best.at[name] for name in own},
        _for_large_D=None if exact or isinstance(model, Ridge) else (model, task),
        _symbols=tuple(symbols_of(model, task).values()),
        _noise=noise_symbols(task),
    )
