"""Minimise the exact loss of isotropic softmax heads."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from theory.optima import numeric, search
from theory.optima.closed import Point
from theory.optima.landscape import Landscape, Place, Rule
from theory.optima.ordered import Solution, rounded
from theory.optima.reporting import Derivatives
from theory.plumbing.digits import significant
from theory.plumbing.progress import each

DIGITS = 6  # what differences of a quadrature support
_ROUGH = Rule(11.0, 12, caution=2e-5)
_CANCELLING = 100  # from which the usual rule is not enough
_NOISY = 1e5  # cancelling at which rounding may be all that halts a search


class Stage(NamedTuple):
    """Of Newton's method."""

    rule: Rule
    step: float = 5e-4
    tolerance: float = 1e-5

    def finer(self) -> "Stage":
        return Stage(Rule(self.rule.depth + 3, self.rule.nodes + 8), self.step / 2)


# The later ones run only where heads cancel. The long steps of the last see a valley that rounding hides from others.
_USUAL, _DEEP, _WIDE = Stage(Rule(23.0, 40)), Stage(Rule(30.0, 40)), Stage(Rule(30.0, 40), 1e-2, 1e-3)


def _polished(
    land: Landscape, start: Sequence[float], box: search.Box, entries: search.Function
) -> tuple[search.Minimum, Stage]:
    """`start` and `box` are those of the searched variables, and the result has all."""

    def loss(x: Sequence[float]) -> float:
        return land.best_at(x, stage.rule).loss

    def model(x: Sequence[float]) -> object:
        moved = dict(zip(land.searched, x, strict=True))
        return entries([moved.get(k, entry) for k, entry in enumerate(place.x)])

    is_cancelling = land.best_at(start, _ROUGH).cancelling >= _CANCELLING
    for stage in (_DEEP, _WIDE) if is_cancelling else (_USUAL, _DEEP, _WIDE):
        end = search.polish(loss, start, box, stage.step, stage.tolerance, 1e-7)
        start, place = end.x, land.best_at(end.x, stage.rule)
        if place.cancelling < _CANCELLING or (end.converged and stage != _USUAL):
            break
    end = search.check_saturation(end, loss, model, box, 1e-12)
    place = land.best_at(end.x, stage.rule)
    converged = end.converged and place.cancelling < _NOISY
    return search.Minimum(place.loss, place.x, converged, end.flat or place.flat), stage


def minimise(
    land: Landscape, entries: Sequence[sp.Expr], bounds: numeric.Bounds, hints: list[Point], d: int
) -> tuple[Solution | None, Stage]:
    """`hints` are the optima for large D, which lie in a valley too narrow to hit by chance."""
    variables = list(bounds)
    searched = [variables[k] for k in land.searched]
    box = numeric.box(searched, bounds)
    points = search.scattered(box, 24 * len(searched), (-1.0 - math.log10(d) / 2, 0.7 + math.log10(d) / 2))
    points = np.array([*points, *search.corners(box, points), *([float(hint[x]) for x in searched] for hint in hints)])
    found = search.multistart(lambda x: land.best_at(x, _ROUGH).loss, box, points, 2 ** min(len(searched), 3), 1e-2)
    close = [x for x in found if x.value <= found[0].value + 0.03 * abs(found[0].value)]
    model = sp.lambdify([variables], list(entries), "mpmath", dummify=True)
    polished = sorted(_polished(land, x.x, box, model) for x in each(close, "best points", "optimize"))
    if not polished:
        return None, _USUAL
    first, stage = polished[0]
    equal = [x for x, _ in polished if x.value <= first.value * (1 + 1e-9)]
    best = search.distinct([x for x in equal if x.converged] or equal, max(1e-3, 10 * stage.tolerance))
    stage = next(stage for x, stage in polished if x is best[0])
    exact = [rounded(x, variables, bounds, DIGITS + 2) for x in best]
    return Solution(exact, False, best[0].converged, best[0].flat), stage


def doubts(solution: Solution, stage: Stage) -> list[str]:
    is_unsure = stage != _USUAL and not solution.attained
    return ["the heads cancel here, and a minimum too shallow for the quadrature would pass unseen"] * is_unsure


def _rounded(values: np.ndarray, errors: np.ndarray) -> sp.Matrix:
    def entry(i: int, j: int) -> sp.Expr:
        count = significant(values[i, j], errors[i, j], DIGITS - 2)
        return sp.Float(values[i, j], count) if count else sp.S.Zero

    return sp.Matrix(*values.shape, entry)


def _twice(place: Callable[[Sequence[float], Rule], Place], x: np.ndarray, stage: Stage) -> list[np.ndarray]:
    """The gradient and the Hessian at this stage, and at a finer one."""

    def at(stage: Stage) -> list[np.ndarray]:
        parts = search.derivatives(lambda x: place(x, stage.rule).loss, x.tolist(), stage.step)
        return [np.array(part.tolist(), float) for part in parts]

    return [*at(stage), *at(stage.finer())]


def derivatives(land: Landscape, point: Point, bounds: numeric.Bounds, stage: Stage) -> tuple[Derivatives, list[float]]:
    """The gradient and the Hessian, and each variable's error. A finer rule with another step shows the errors."""
    x = np.array([float(value) for value in point.values()])
    searched = x[land.searched]
    parts, along = _twice(land.at, x, stage), _twice(land.best_at, searched, stage)
    errors = np.zeros(len(x))
    if not all(np.isfinite(part).all() for part in (*parts, *along)):
        return (None, None), errors.tolist()
    is_free = np.array([value not in bounds[symbol] for symbol, value in point.items()])[land.searched]
    rough_slope, _, slope, curvature = along
    inverse = np.linalg.pinv(curvature * np.outer(is_free, is_free))
    # A quarter of the rough difference's error is left in the fine one.
    for gradient in (slope, (slope - rough_slope) / 3):
        moved = searched - inverse @ gradient[:, 0]
        errors += abs(land.best_at(moved.tolist(), stage.finer().rule).x - x)
    rough_gradient, rough_hessian, gradient, hessian = parts
    return (
        _rounded(gradient, abs(gradient - rough_gradient)),
        _rounded(hessian, abs(hessian - rough_hessian)),
    ), errors.tolist()
