"""`optimize`: choose what to minimise."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from theory.algebra.evaluation import MAX_DIGITS, holds
from theory.losses.estimators.risks import best_penalty, ridge_limit
from theory.losses.exact import closed_form, exact_loss
from theory.losses.expansion import expand
from theory.models import AnyTask, Attention, LinearStack, Predictor, Ridge, Unsupported, values
from theory.models.description import entries_of, holds_abstract, holds_own_code, symbols_of
from theory.models.moments import example_count, plain_components
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.optima import arguments, finite, floor, matrix, ranges, stack
from theory.optima.closed import Point, with_fractions
from theory.optima.landscape import Landscape
from theory.optima.numeric import Goal
from theory.optima.ordered import Problem, Solution, solve
from theory.optima.reporting import Derivatives, Question, derivatives_at, optimum, pointing_to_tune, settle, value_at
from theory.optima.result import Optimum
from theory.optima.units import Unit, rescale
from theory.plumbing.digits import significant
from theory.printing.behaviour import noise_symbols


def _entries(model: Predictor) -> tuple[sp.Expr, ...]:
    return tuple(entry for x in entries_of(model) for entry in (x if x.is_Matrix else [x]) if entry.free_symbols)


def _problem(question: Question, goals: Callable[[Question, Point], list[Goal]]) -> Problem:
    return Problem(partial(goals, question), question.bounds, question.digits, ranges.known_ranges(question.task))


def _asymptotic_goals(question: Question, fixed: Point) -> list[Goal]:
    model = with_fractions(question.model_at(fixed), 2 * question.digits + 10)
    loss = expand(model, question.task)
    bias = loss._series.bias
    if fixed and bias.is_Add and sp.expand(bias) == 0:  # with many symbols, `expand` leaves the limit unsimplified
        bias = sp.S.Zero
    goals = [Goal(bias, entries=_entries(model))]
    return goals if loss._missing else [*goals, Goal(loss._first_order(), loss.conditions, _entries(model))]


def _exact_goals(formula: sp.Expr, question: Question, fixed: Point) -> list[Goal]:
    entries, formula = _entries(question.model_at(fixed)), formula.xreplace(fixed)
    return [Goal(sp.cancel(formula) if fixed and formula.free_symbols else formula, entries=entries)]


def _of_expansion(question: Question) -> Optimum:
    model, task, digits = question.model, question.task, question.digits
    with pointing_to_tune():
        loss = expand(model, task)
    problem = _problem(question, _asymptotic_goals)
    solution = settle(floor.with_two_heads(model, task, problem) or solve(problem, {}), question)
    point, limit = solution.points[0], value_at(loss.limit, solution, digits)
    derivatives: Derivatives = None, None
    if not loss._missing and ((conditions := loss.conditions.xreplace(point)).free_symbols or holds(conditions, {})):
        coefficient = value_at(loss._first_order(), solution, digits)
        derivatives = derivatives_at(loss._first_order(), loss._first_order, solution, digits)
    else:  # b may have gone to 0, or a head that is too steep may be off
        best = expand(with_fractions(question.model_at(point), 2 * digits + 10), task)
        coefficient = None if best._missing else value_at(best._first_order(), solution, digits)
    if coefficient is None:
        note = "there is no 1/D coefficient where the limit is least, so the loss given is the limit"
        return optimum(question, solution, limit, derivatives, notes=[note])
    notes = []
    if loss.limit.has(*question.bounds):
        notes.append("the limit was made smallest first, so the coefficient's gradient need not vanish")
    if not solution.attained and (least := floor.approached(question.model_at(point), task)) is not None:
        notes.append(f"the coefficient's infimum is {least}, that of linear attention")
    if loss._size is None:
        notes.append("the tasks differ in D, so the derivatives are those of the whole first-order term")
    total, coefficient = limit + coefficient / (loss._size or 1), None if loss._size is None else coefficient
    result = optimum(question, solution, total, derivatives, coefficient=coefficient, notes=notes)
    return replace(result, _is_first_order=True)


def _of_formula(formula: sp.Expr, question: Question, notes: Sequence[str] = ()) -> Optimum:
    if formula == sp.oo:
        raise Unsupported("the loss is infinite whatever the parameters are; tune can go by the median")
    solution = settle(solve(_problem(question, partial(_exact_goals, formula)), {}), question)
    derivatives = derivatives_at(formula, formula.diff, solution, question.digits)
    loss = value_at(formula, solution, question.digits)
    return optimum(question, solution, sp.factor(loss) if solution.closed else loss, derivatives, notes=notes)


def _of_ridge(question: Question[Ridge]) -> Optimum:
    model, task = question.model, question.task
    if list(question.bounds) != [model.penalty]:
        raise Unsupported("optimize needs Ridge's penalty to be a plain symbol")
    try:
        best = best_penalty(task)
    except Unsupported:
        with pointing_to_tune():
            formula = ridge_limit(model, task)
        note = "this penalty is the best for the Marchenko–Pastur limit, which is the loss given; tune works at this n"
        return _of_formula(formula, question, [note])
    try:
        formula = ridge_limit(model, task)
    except Unsupported as error:
        raise Unsupported(f"the best penalty is {best}, but only simulate or tune gives its loss: {error}") from None
    penalty = ranges.clamp(best, *question.bounds[model.penalty], ranges.known_ranges(task))
    solution = settle(Solution([{model.penalty: penalty}]), question)
    loss = ridge_limit(question.model_at(solution.points[0]), task)
    note = "the loss is the Marchenko–Pastur limit; simulate gives the risk at this n"
    derivatives = derivatives_at(formula, formula.diff, solution, question.digits)
    return optimum(question, solution, loss, derivatives, notes=[note])


def _of_quadrature(question: Question[Attention]) -> Optimum:
    model, task, bounds = question.model, question.task, question.bounds
    question = replace(question, digits=min(question.digits, finite.DIGITS))
    land, hints = Landscape(model, task, bounds), []
    with contextlib.suppress(Unsupported):
        if not land.solved and expand(model, task).limit.has(*bounds):
            problem = _problem(replace(question, digits=finite.DIGITS), _asymptotic_goals)
            large = floor.with_two_heads(model, task, problem) or solve(problem, {})
            hints = large.points if large else []
    found, stage = finite.minimise(land, _entries(model), bounds, hints, int(task.d))
    solution = settle(found, question)
    exact = exact_loss(question.model_at(solution.points[0]), task)
    count = significant(float(exact), exact.error, 10)
    loss = sp.Float(float(exact), count) if count else sp.S.Zero
    derivatives, errors = finite.derivatives(land, solution.points[0], bounds, stage)
    isolated = solution.attained and not solution.flat  # any other point is only an example, and has no error
    notes = finite.doubts(solution, stage)
    return optimum(question, solution, loss, derivatives, notes=notes, errors=errors if isolated else ())


def is_exact_by_default(model: Predictor, task: AnyTask) -> bool:
    """The task's own D counts where it has a value. Ridge has a formula only for large D."""
    return not isinstance(model, Ridge) and any(example_count(part).is_number for _, part in plain_components(task))


def optimize(
    model: PredictorLike,
    task: AnyTask,
    over: arguments.Names | None = None,
    bounds: Mapping[sp.Symbol | str, arguments.Interval] | None = None,
    exact: bool | None = None,
    digits: int = 15,
) -> Optimum:
    """The values of a model's symbols that make the loss least.

    For attention and stacks that is the optimum for large D: the least limit, then the least coefficient of 1/D.
    For an estimator it is the optimum of its closed form.

    Parameters
    ----------
    model : Attention, LinearStack, GradientDescent, Ridge or Bayes
        One linear layer may have a `sympy.MatrixSymbol` as its A. The best matrix is then found in closed form.
    task : Task, SparseTask or Mixture
    over : symbol, name or list of them, optional
        By default the symbols of the model that the task lacks.
    bounds : dict, optional
        Names, with pairs (low, high). They are always kept: a closed form with symbols is clamped to them, or refused.
    exact : bool, optional
        Whether to minimise the loss at the task's own D. By default that is done where D has a value.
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
    best = _best(model, task, over, bounds, exact, digits)
    return replace(best, _symbols=tuple(symbols_of(model, task).values()), _noise=noise_symbols(task))


def _best(
    model: Predictor,
    task: AnyTask,
    over: arguments.Names | None,
    bounds: Mapping[sp.Symbol | str, arguments.Interval] | None,
    exact: bool | None,
    digits: int,
) -> Optimum:
    if holds_own_code(model) or holds_own_code(task):
        raise Unsupported("optimize needs a formula for the loss, and your own code has none; use tune")
    if exact is None:
        exact = is_exact_by_default(model, task)
    exact, digits = values.flag("exact", exact), values.whole("digits", digits, 1, MAX_DIGITS)
    if holds_abstract(model, task):
        if bounds:
            raise Unsupported("with matrix symbols, optimize takes no bounds; give explicit matrices with .subs")
        return matrix.best_matrix(model, task, None if over is None else arguments.listed(over), exact)
    domain = arguments.domain(model, task, over, bounds)
    open_ends = arguments.open_ends(model, domain, bounds)
    if isinstance(model, Ridge) and not exact:
        return _of_ridge(Question(model, task, domain, digits, [Unit()] * len(domain), open_ends))
    scaled, domain, units = rescale(model, task, domain)
    question: Question = Question(scaled, task, domain, digits, units, open_ends)
    if isinstance(model, Attention | LinearStack) and not exact:
        return replace(_of_expansion(question), _for_large_D=(model, task))
    with pointing_to_tune():
        is_deep = isinstance(model, LinearStack) and stack.has_many_valleys(question)
        formula = None if is_deep else closed_form(scaled, task)
    if is_deep:
        return stack.best_layers(question)
    return _of_quadrature(question) if formula is None else _of_formula(formula, question)
