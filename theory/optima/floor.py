"""The least coefficient that unbiased isotropic heads can have, which settles a search over many heads early.

docs/derivation.md derives it. No softmax model attains it, but two heads come arbitrarily close.
"""

import contextlib

import sympy as sp

from theory.evaluation import precise
from theory.expansion import expand
from theory.models import Attention, Head, Task, Unsupported
from theory.models.isotropy import whiten
from theory.optima.closed import Point, with_fractions
from theory.optima.ordered import Problem, Solution, solve

_CLOSE = 1e-7


def approached(model: Attention, task: Task) -> sp.Expr | None:
    """The floor, if this model is unbiased and its coefficient is all but there."""
    pair = whiten(with_fractions(model, 40), task)
    if pair is None or model.activation != "softmax" or task.local_std is not None or model.free_symbols:
        return None
    loss = expand(*pair)
    if loss._missing or loss.limit != task.noise_std**2:
        return None
    floor = expand(Attention([Head(1, 1)], activation="linear"), pair[1]).coefficient
    ratio = precise(loss.coefficient / floor, {}, 12)
    return floor if ratio is not None and ratio < 1 + _CLOSE else None


def _spare_heads_off(model: Attention, problem: Problem) -> Point:
    """Values that switch off all heads but two, as far as the heads have variables of their own for that."""
    off: Point = {}
    left = len(model.heads)
    for k, head in reversed(list(enumerate(model.heads))):
        shared = {x for other in model.heads[:k] + model.heads[k + 1 :] for x in other.free_symbols}
        own = head.free_symbols & set(problem.bounds) - shared
        near_zero = {x: sp.Min(sp.Max(0, problem.bounds[x][0]), problem.bounds[x][1]) for x in own}
        if left > 2 and head.v.xreplace(near_zero) == 0 and not head.A.xreplace(near_zero).has(sp.zoo, sp.nan):
            off, left = off | near_zero, left - 1
    return off


def with_two_heads(model: Attention, task: Task, problem: Problem) -> Solution | None:
    """A way to the floor on which only two heads are on, if there is one. The other heads can add nothing."""
    if model.activation != "softmax" or task.local_std is not None or not (off := _spare_heads_off(model, problem)):
        return None
    with contextlib.suppress(Unsupported):
        found = solve(problem, off)
        if found and not found.attained and approached(model.subs(found.points[0]), task) is not None:
            return found
    return None
