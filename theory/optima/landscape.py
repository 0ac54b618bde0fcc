"""The exact loss of isotropic softmax heads as a function of their variables.

One quadrature for the heads' scores gives the loss at all their values, in which it is a parabola. A variable on which
only the values depend, and linearly, is therefore solved for. That takes the narrow valleys out of the search.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from theory.losses.exact import merged_problems, quadrature_pair
from theory.losses.quadrature import integral as quadrature
from theory.models import AnyTask, Attention, Head, Unsupported
from theory.models.description import bind, require_numbers
from theory.models.isotropy import ISOTROPIC, Isotropic, as_floats
from theory.models.moments import plain_components
from theory.models.values import Array
from theory.optima.numeric import Bounds

_SHARPEST = 25  # |a|·s·‖x_q‖: one example then takes all the weight, and the quadrature is slow
_LARGEST_VALUES = 1e3  # times √d; past it opposite heads cancel beyond the quadrature's digits
_SINGULAR = 1e-13  # a curvature below this share of the largest counts as none


class Rule(NamedTuple):
    depth: float
    nodes: int
    caution: float = 0.0  # this share of each head's own term is added, so that errors never look like a low loss


class Place(NamedTuple):
    loss: float  # less the label noise. Infinite where the quadrature cannot go
    x: list[float]  # all the variables
    cancelling: float = 1.0  # the size of the heads' terms over that of their sum
    flat: bool = False  # whether other values of the solved variables do as well


def _linear_variables(model: Attention, bounds: Bounds) -> list[sp.Symbol]:
    """Without bounds, and never all: a search needs something to vary."""
    chosen: list[sp.Symbol] = []
    for x, ends in bounds.items():
        is_free = ends == (-sp.oo, sp.oo) and not any(head.A.has(x) for head in model.heads)
        is_polynomial = is_free and all(head.v.is_polynomial(x) for head in model.heads)
        if is_polynomial and not any(head.v.diff(x).has(x, *chosen) for head in model.heads):
            chosen.append(x)
    return chosen if len(chosen) < len(bounds) else []


def _problems(model: Attention, task: AnyTask, variables: Sequence[sp.Symbol]) -> list[tuple[Attention, Isotropic]]:
    require_numbers("optimize(exact=True)", task)
    weighted = []
    for weight, part in plain_components(task):
        try:
            heads, plain_task = quadrature_pair(model, part)
        except Unsupported:
            raise Unsupported(
                f"optimize(exact=True) needs {ISOTROPIC}, and a query whose covariance is a multiple of the "
                "examples'; use exact=False, or tune"
            ) from None
        require_numbers("optimize(exact=True)", bind(heads, {x.name: sp.pi / (k + 1) for k, x in enumerate(variables)}))
        base = replace(as_floats(replace(heads, heads=[Head(0, 1)]), plain_task), includes_noise=False)
        quadrature.check_size(base)
        weighted.append((float(weight), heads, base))
    return merged_problems(weighted)


def _form(base: Isotropic, a: tuple[float, ...], rule: Rule) -> tuple[Array, Array]:
    """The loss as a quadratic form in (w, G − 1), and the matrix that takes (w, 1) to that vector."""
    if max(map(abs, a)) * max(base.s, 0.1) * (base.query_scale or 1) * (math.sqrt(base.d) + 1) > _SHARPEST:
        raise OverflowError
    form = quadrature.rough_form(replace(base, a=a), rule.depth, rule.nodes)
    form[range(len(a)), range(len(a))] *= 1 + rule.caution
    return form, np.vstack([np.eye(len(a), len(a) + 1), [*(base.m + base.s**2 * x for x in a), -1]])


class Landscape:
    """`searched` are the places of the variables that are not solved for."""

    def __init__(self, model: Attention, task: AnyTask, bounds: Bounds) -> None:
        variables = list(bounds)
        problems, linear = _problems(model, task, variables), _linear_variables(model, bounds)
        self.solved = [variables.index(x) for x in linear]
        self.searched = [k for k in range(len(variables)) if k not in self.solved]
        self._largest = _LARGEST_VALUES * (math.sqrt(min(base.d for _, base in problems)) + 1)

        def function(entries: list) -> Callable[..., list]:
            return sp.lambdify(variables, entries, "math", dummify=True)

        self._values = function([head.v for head in model.heads] + [1])
        self._slopes = function([[head.v.diff(x) for x in linear] for head in model.heads] + [[0] * len(linear)])
        self._parts = [(function([x.A for x in heads.heads]), cache(partial(_form, base))) for heads, base in problems]

    def _forms(self, x: Sequence[float], rule: Rule) -> list[tuple[Array, Array]]:
        return [form(tuple(map(float, scores(*x))), rule) for scores, form in self._parts]

    def at(self, x: Sequence[float], rule: Rule) -> Place:
        x = list(map(float, x))
        try:
            w = np.array(list(map(float, self._values(*x))))
            if not np.abs(w[:-1]).sum() <= self._largest:
                return Place(math.inf, x)
            pairs = [(form, change @ w) for form, change in self._forms(x, rule)]
        except (ArithmeticError, ValueError, TypeError):  # a pole, a complex number, or too sharp a head
            return Place(math.inf, x)
        loss, size = sum(z @ form @ z for form, z in pairs), sum(abs(z) @ abs(form) @ abs(z) for form, z in pairs)
        return Place(float(loss), x, size / abs(loss) if loss else 1.0)

    @np.errstate(over="raise", invalid="raise")
    def best_at(self, searched: Sequence[float], rule: Rule) -> Place:
        """With the other variables at their best."""
        x = np.zeros(len(self.searched) + len(self.solved))
        x[self.searched] = searched
        if not self.solved:
            return self.at(x.tolist(), rule)
        try:
            w = np.column_stack([np.array(f(*x.tolist()), float) for f in (self._slopes, self._values)])
            parabola = np.sum(
                [(change @ w).T @ form @ (change @ w) for form, change in self._forms(x.tolist(), rule)], 0
            )
        except (ArithmeticError, ValueError, TypeError):
            return Place(math.inf, x.tolist())
        curvature, slope = parabola[:-1, :-1], parabola[:-1, -1]
        scale = np.sqrt(np.abs(curvature.diagonal())) + 1e-150
        step, _, rank, _ = np.linalg.lstsq(curvature / scale / scale[:, None], -slope / scale, rcond=_SINGULAR)
        x[self.solved] = step / scale
        return self.at(x.tolist(), rule)._replace(flat=rank < len(self.solved))
