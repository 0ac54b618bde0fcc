"""What is known of a loss as one symbol grows."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.algebra.identities import attempted
from checks.algebra.limits import limits_at
from checks.algebra.signs import NotReal, Undecided, is_true, sign_at
from checks.cases import Case, Family
from checks.routes import expand
from theory.exact import closed_form
from theory.models import Task, Unsupported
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


def _of_ridge(model: Ridge, task: Any, n: sp.Symbol) -> Asymptote:
    others = {*model.free_symbols, *replace(task, d=task.d, n=1, s=1).free_symbols - task.d.free_symbols}
    ratio, bounded = _tends(task.d / task.n, n), task.weights == "sign" or not task.s.has(n)
    fixed = n not in others and not task.noise_std.has(n) and model.penalty.is_positive
    if not (fixed and bounded and _tends(task.n, n) == sp.oo and ratio is not None and ratio.is_finite):
        raise Unsupported("ridge has a limit in closed form only for a fixed penalty, with d/n bounded")
    return Asymptote(ridge_limit(model, task), 0, reason="only the limit of ridge's risk is known")


@lru_cache(maxsize=4096)
def _asymptote(model: Any, task: Any, n: sp.Symbol, limit_only: bool) -> Asymptote:
    if isinstance(model, Ridge) and model.penalty != 0:
        return _of_ridge(model, task, n)
    if (closed := closed_form(model, task)) is not None:
        return Asymptote(closed, math.inf)
    assert isinstance(task, Task)
    if n in model.free_symbols | replace(task, D=1).free_symbols or _tends(task.D, n) != sp.oo:
        raise Unsupported(f"the expansion holds all parameters fixed as D grows, but here they change with {n}")
    loss = expand(model, task)
    unbiased = loss.limit == task.noise_std**2
    if limit_only or loss._missing:
        return Asymptote(loss.limit, 0, reason=loss._missing, diverges=loss._diverges, unbiased=unbiased)
    if (ratio := _tends(n / task.D, n)) is None or ratio.is_infinite:
        return Asymptote(loss.limit, 0, reason=f"D grows more slowly than {n}, so only the limit is known")
    return Asymptote(loss.expr, 1, loss.conditions, "the expansion is derived to first order only")


@lru_cache(maxsize=256)
def _in_symbols(model: Any, task: Any, n: sp.Symbol, limit_only: bool) -> Asymptote | None:
    try:
        return attempted(lambda: _asymptote(model, task, n, limit_only))
    except Unsupported:
        return None


def general_asymptote(family: Family, order: float, which: int = 0) -> Asymptote | None:
    """Of one of a family's models, for all values of the symbols, if that can be derived in time."""
    return _in_symbols(family.models[which], family.task, family.growing, order == 0)


def asymptote_at(family: Family, case: Case, order: float, which: int = 0) -> Asymptote:
    """To be read at the case's values. It raises Unsupported if no formula is known."""
    general = general_asymptote(family, order, which)
    try:
        if general and general.order >= min(order, 1) and is_true(general.conditions, case.values):
            return general
    except Undecided:
        pass
    # At a special point heads may merge or vanish, and then the general formula says too little.
    return _asymptote(case.models[which], case.task, family.growing, order == 0)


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
