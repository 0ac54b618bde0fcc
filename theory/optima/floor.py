"""The least coefficient that unbiased isotropic heads can have, which settles a search over many heads early.

docs/derivation.md derives it. No softmax model attains it, but two heads come arbitrarily close.
"""

import contextlib

import sympy as sp

from theory.algebra.evaluation import precise
from theory.losses.expansion import expand
from theory.models import AnyTask, Attention, Head, Task, Unsupported
from theory.models.isotropy import whiten
from theory.models.moments import plain_components, with_gaussian_prior
from theory.optima.closed import Point, with_fractions
from theory.optima.ordered import Problem, Solution, solve

_CLOSE = 1e-7


def _with_a_floor(model: Attention, task: AnyTask) -> Task | None:
    """The one task of ordinary examples that these softmax heads see, if there is one."""
    first, *others = {with_gaussian_prior(part) for _, part in plain_components(task)}
    return (
        first
        if isinstance(model, Attention) and model.activation == "softmax" and first.local_std is None and not others
        else None
    )


def approached(model: Attention, task: AnyTask) -> sp.Expr | None:
    """The floor, if this model is unbiased and its coefficient is all but there."""
    plain = _with_a_floor(model, task)
    if plain is None or model.free_symbols or (pair := whiten(with_fractions(model, 40), plain)) is None:
        return None
    loss = expand(*pair)
    if loss._missing or not loss._unbiased:
        return None
    floor = expand(Attention([Head(1, 1)], activation="linear"), pair[1]).coefficient
    ratio = precise(loss.coefficient / floor, {}, 12)
    return floor if ratio is not None and ratio < 1 + _CLOSE else None


def _spare_heads_off(model: Attention, problem: Problem) -> Point:
    """Values that switch off all heads but two, as far as the heads have variables of their own for that."""
    off: Point = {}
    left = len(model.heads)
    for k, head in reversed(list(enumerate(model.heads))):
        shared = {x for other in (*model.heads[:k], *model.heads[k + 1 :]) for x in other.free_symbols}
        own = head.free_symbols & set(problem.bounds) - shared
        near_zero = {x: sp.Min(sp.Max(0, problem.bounds[x][0]), problem.bounds[x][1]) for x in own}
        if left > 2 and head.v.xreplace(near_zero) == 0 and not head.A.xreplace(near_zero).has(sp.zoo, sp.nan):
            off, left = off | near_zero, left - 1
    return off


def with_two_heads(model: Attention, task: AnyTask, problem: Problem) -> Solution | None:
    """A way to the floor on which only two heads are on, if there is one. The other heads can add nothing."""
    if _with_a_floor(model, task) is None or not (off := _spare_heads_off(model, problem)):
        return None
    with contextlib.suppress(Unsupported):
        found = solve(problem, off)
        if found and not found.attained and approached(model.subs(found.points[0]), task) is not None:
            return found
    return None
