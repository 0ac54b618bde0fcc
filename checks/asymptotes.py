"""What is known of a loss as one symbol grows."""

import contextlib
import math
from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.algebra.identities import attempted
from checks.algebra.limits import limits_at
from checks.algebra.signs import NotReal, Undecided, is_true, sign_at
from checks.cases import Case, Family
from checks.routes import expand, remembered
from checks.scopes import entries
from checks.sizes import example_counts, shared_sizes
from theory.losses.exact import closed_form
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.mixture import components
from theory.sparse import Ridge, ridge_limit


@dataclass(frozen=True)
class Asymptote:
    """The loss is expr + o(1/n^order) wherever `conditions` holds. A closed form has an infinite order."""

    expr: sp.Expr
    order: float
    conditions: Boolean = sp.true
    reason: str = ""  # why no further order is known
    diverges: bool = False  # the integral of the next order is infinite
    unbiased: bool = False  # the limit is the label noise, so that the loss lies above it


def _tends(expression: sp.Expr, n: sp.Symbol) -> sp.Expr | None:
    """The limit of a size, if no other symbol is in it."""
    if expression.free_symbols - {n}:
        return None
    try:
        limits = set(limits_at(expression, n, {}))
    except (NotReal, Undecided):
        return None
    return limits.pop() if len(limits) == 1 else None


def _of_ridge(model: Ridge, task: AnyTask, n: sp.Symbol) -> Asymptote:
    limit, sizes, counts = ridge_limit(model, task), shared_sizes(task), example_counts(task)
    ratios = [_tends(task.d / count, n) for count in counts]
    fixed = model.penalty.is_positive and not any(x.has(n) and x not in sizes.values() for x in entries(task))
    if not fixed or any(x is None or x.is_infinite for x in ratios) or any(_tends(x, n) != sp.oo for x in counts):
        raise Unsupported("ridge has a limit in closed form only where the sizes alone grow, and d no faster than D")
    if model.penalty.has(n) or any(getattr(part, "noise_std", sp.S.Zero).has(n) for _, part in components(task)):
        raise Unsupported("ridge has a limit in closed form only for a fixed penalty and noise")
    return Asymptote(limit, 0, reason="only the limit of ridge's loss is known")


@remembered
def _asymptote(model: Predictor, task: AnyTask, n: sp.Symbol, order: int) -> Asymptote:
    if isinstance(model, Ridge) and model.penalty != 0:
        return _of_ridge(model, task, n)
    with contextlib.suppress(Unsupported):
        if (closed := closed_form(model, task)) is not None:
            return Asymptote(closed, math.inf)
    counts = example_counts(task)
    if any(_tends(count, n) != sp.oo for count in counts):
        raise Unsupported(f"the expansion is for many examples, but their number does not grow with {n}")
    if order and any((ratio := _tends(n / count, n)) is None or ratio.is_infinite for count in counts):
        return Asymptote(
            expand(model, task).limit, 0, reason=f"D grows more slowly than {n}, so only the limit is known"
        )
    try:
        loss = expand(model, task, order) if order > 1 else expand(model, task)
    except Unsupported as error:
        if order < 2:
            raise
        lower = _asymptote(model, task, n, order - 1)
        return replace(lower, reason=str(error)) if lower.order == order - 1 else lower
    known = min(order, loss._known)
    if known == 0:
        return Asymptote(loss.limit, 0, reason=loss._missing, diverges=loss._diverges, unbiased=loss._unbiased)
    derived = loss._up_to(known)
    return Asymptote(derived.expr, known, derived.conditions, loss._missing or "no more is derived", loss._diverges)


@remembered
def _in_symbols(model: Predictor, task: AnyTask, n: sp.Symbol, order: int) -> Asymptote | None:
    try:
        return attempted(lambda: _asymptote(model, task, n, order))
    except Unsupported:
        return None


def general_asymptote(family: Family, order: int, which: int = 0) -> Asymptote | None:
    """Of one of a family's models, for all values of the symbols, if that can be derived in time."""
    return _in_symbols(family.models[which], family.task, family.growing, order)


def asymptote_at(family: Family, case: Case, order: int, which: int = 0) -> Asymptote:
    """To be read at the case's values. It raises Unsupported if no formula is known."""
    general = general_asymptote(family, order, which)
    try:
        if general and general.order >= order and is_true(general.conditions, case.values):
            return general
    except Undecided:
        pass
    # At a special point heads may merge or vanish, and then the general formula says too little.
    return _asymptote(case.models[which], case.task, family.growing, order)


def term(asymptote: Asymptote, n: sp.Symbol, order: int, case: Case) -> sp.Expr:
    """The limit, or the coefficient of 1/n^order. It may be infinite."""
    rest = asymptote.expr
    for k in range(order + 1):
        found, *others = limits_at(rest * n**k, n, case.values)
        if any(x != found and sign_at(x - found, case.values) for x in others):
            raise Undecided
        if found.is_infinite:
            break
        rest -= found / n**k
    return found
