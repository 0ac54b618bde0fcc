"""This module gives the exact loss of isotropic softmax heads as surfaces for the search.

One quadrature for the heads' scores gives the loss at all their values, in which it is a parabola. A variable on which
only the values depend, and linearly, is therefore solved for. That takes the narrow valleys out of the search.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from theory.losses.exact import merged_problems, quadrature_pair
from theory.losses.quadrature.integral import check_size, rough_form
from theory.models import AnyTask, Head, Predictor
from theory.models.description import bind, require_numbers
from theory.models.isotropy import Isotropic, as_floats
from theory.models.moments import plain_components
from theory.models.values import Array
from theory.optima import search
from theory.optima.arguments import REALS, Bounds
from theory.optima.numeric import Points, box_of, in_floats
from theory.optima.objective import Objective
from theory.optima.search import Minimum, Surface

DIGITS = 6  # what differences of a quadrature support
_NOISY = 1e5  # the size of the heads' terms over that of their sum, from which rounding could pass for a valley
_SHARPEST = 25  # |a|·s·‖x_q‖: one example then takes all the weight, and the quadrature is slow
_SINGULAR = 1e-13  # a curvature below this share of the largest counts as none


class Rule(NamedTuple):
    depth: float
    nodes: int
    caution: float = 0.0  # this share of each head's own term is added, so that errors never look like a low loss
    divisor: int = 2000  # of a variable, for the step of its differences
    places: int = 5

    def finer(self) -> "Rule":
        return Rule(self.depth + 3, self.nodes + 8, divisor=2 * self.divisor, places=0)


_ROUGH = Rule(11.0, 12, 2e-5, 100, 2)
FINE = Rule(30.0, 40)
# These are tried in turn. Where heads cancel, the long steps of the second see a valley that rounding hides.
_IN_TURN = [FINE, FINE._replace(divisor=100, places=3)]


@lru_cache(maxsize=4096)
def _form(base: Isotropic, a: tuple[float, ...], rule: Rule) -> Array:
    """Return the loss as a quadratic form in (w, G − 1), and the matrix that takes (w, 1) to that vector."""
    size = len(a)
    if not np.abs(a).max() * max(base.s, 0.1) * (base.query_scale or 1) * (math.sqrt(base.d) + 1) <= _SHARPEST:
        return np.full((2, size + 1, size + 1), np.nan)
    form = rough_form(replace(base, a=a), rule.depth, rule.nodes)
    form[range(size), range(size)] *= 1 + rule.caution
    return np.array([form, [*np.eye(size, size + 1), [*(base.m + base.s**2 * x for x in a), -1]]])


class Heads:
    """These are a model's heads on each part of a task, once that is whitened. Only the scores differ by part."""

    def __init__(self, model: Predictor, task: AnyTask, variables: Collection[sp.Symbol]) -> None:
        weighted, some_point = [], {x.name: sp.pi / k for k, x in enumerate(variables, 1)}
        require_numbers("optimize of softmax heads at their own D", bind(model, some_point), task)
        for weight, part in plain_components(task):
            heads, plain_task = quadrature_pair(model, part)
            base = replace(as_floats(replace(heads, heads=[Head(0, 1)]), plain_task), includes_noise=False)
            check_size(base)
            weighted.append((float(weight), heads, base))
        models, self.bases = zip(*merged_problems(weighted), strict=True)
        self.scores, self.values = [x.A for part in models for x in part.heads], [x.v for x in heads.heads]

    def forms(self, scores: Array, rule: Rule) -> Array:
        """Return the form of each part, and the matrix of each. They are NaN where the quadrature cannot go."""
        rows = map(tuple, scores.reshape(len(self.bases), -1).tolist())
        return np.stack([_form(base, a, rule) for base, a in zip(self.bases, rows, strict=True)], 1)


def _linear_variables(heads: Heads, bounds: Bounds) -> list[sp.Symbol]:
    """Return the unbounded variables that only the values hold, linearly. A search needs some other one to vary."""
    chosen: list[sp.Symbol] = []
    for x, interval in bounds.items():
        is_free = interval == REALS and not sp.Tuple(*heads.scores).has(x)
        if is_free and not sp.Matrix(heads.values).diff(x).has(x, *chosen):
            chosen.append(x)
    return chosen if len(chosen) < len(bounds) else []


class Landscape:
    """This is the loss as a function of the `searched` variables, with the others at their best."""

    def __init__(self, objective: Objective, bounds: Bounds, *, solving: bool = True) -> None:
        variables, self.heads = list(bounds), Heads(objective.model, objective.task, bounds)
        linear = _linear_variables(self.heads, bounds) if solving else []
        self.searched = np.array([x not in linear for x in variables])
        self.box, self.units = box_of(bounds.values())[:, self.searched], objective.units
        self._scores = in_floats(self.heads.scores, variables)
        rows = [[*map(v.diff, linear), v] for v in (*self.heads.values, sp.S.One)]
        self._values = in_floats(sp.Matrix(rows), variables)

    def at(self, searched: Array, rule: Rule) -> Minimum:
        """Solve for the other variables. The loss lacks the label noise, and is infinite where it is not known."""
        x = np.zeros(len(self.searched))
        x[self.searched] = searched
        forms, changes = self.heads.forms(self._scores(x[None]), rule)
        values = self._values(x[None]).reshape(forms.shape[1], -1)  # it takes the solved variables and 1 to (w, 1)
        parabola = np.einsum("pia,pij,pjb->ab", changes @ values, forms, changes @ values)
        if not np.isfinite(parabola).all():
            return Minimum(math.inf, x)
        curvature, slope = parabola[:-1, :-1], parabola[:-1, -1]
        scale = np.sqrt(abs(curvature.diagonal())) + 1e-150
        step, _, rank, _ = np.linalg.lstsq(curvature / scale / scale[:, None], -slope / scale, rcond=_SINGULAR)
        x[~self.searched] = step / scale
        w = values @ [*x[~self.searched], 1]
        terms = np.einsum("pi,pij,pj->pij", changes @ w, forms, changes @ w)
        return Minimum(terms.sum() if abs(terms).sum() <= _NOISY * terms.sum() else math.inf, x, flat=rank < len(step))

    def surface(self, rule: Rule, steps: int = 25) -> Surface:
        def values(points: Points) -> Array:
            return np.array([self.at(x, rule).value for x in points])

        small = min(self.units) / 20
        return Surface(
            values, search.differences(values, small, rule.divisor), self.box, small, rule.places, steps, 1e-7
        )

    def errors(self, x: Array, rule: Rule) -> Array:
        """Return how far a finer rule with half the step moves a minimum, and the third that is still left in that."""
        (moved,) = search.descend(self.surface(rule.finer(), 1), x[None, self.searched], 0.0)
        return 4 / 3 * abs(self.at(moved.x, rule.finer()).x - x) if moved.converged else abs(x)


@np.errstate(all="ignore")
def minima(objective: Objective, bounds: Bounds) -> list[Minimum]:
    """Return all the best points that were found."""
    land = Landscape(objective, bounds)
    spread, size, rough = math.log10(objective.task.d) / 2, sum(land.searched), land.surface(_ROUGH)
    points = search.scattered(land.box, 24 * size, (-1 - spread, 0.7 + spread), land.units)
    found = search.valleys(rough, points, 2 ** min(size, 3))
    best = found and search.floors(rough, found, 0.03, list(map(land.surface, _IN_TURN)))
    places = [(end, land.at(end.x, FINE)) for end in best]
    return [Minimum(at.value, at.x, end.converged, end.flat or at.flat) for end, at in places]


@np.errstate(all="ignore")
def errors_at(objective: Objective, bounds: Bounds, x: Array) -> tuple[Array, list[tuple[Array, Array]]]:
    """Return a minimum's errors, and the gradient and the Hessian there with theirs."""
    land, whole = Landscape(objective, bounds), Landscape(objective, bounds, solving=False)
    errors, rule = min(((land.errors(x, y), y) for y in _IN_TURN), key=lambda pair: pair[0].max())
    rough, fine = (whole.surface(y).derivatives(x[None]) for y in (rule, rule.finer()))
    return errors, [(a[0], abs(a - b)[0]) for a, b in zip(fine, rough, strict=True)]
