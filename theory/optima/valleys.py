"""Minimise a loss with many valleys, by damped Newton steps from a thousand starts at once."""

import mpmath as mp
import numpy as np

from theory.models import Unsupported
from theory.models.values import Array
from theory.optima import numeric, search
from theory.optima.ordered import Solution, rounded
from theory.optima.surfaces import TINY, Surface
from theory.plumbing.progress import each

_STARTS = 1024
_STEPS = 520
_CULLS = (40, 120)  # after so many steps, only the better quarter of the points goes on
_DECADES = (-2.0, 1.0)
_STUCK = 1e14  # the damping of a point from which no step has led down
_MOST_EQUIVALENTS = 8


def _bound(surface: Surface, x: Array) -> Array:
    """The value, plus its rounding error: cancellation must never look like a low value."""
    return np.nan_to_num(sum(surface.values(x)), nan=np.inf)


def _step(surface: Surface, x: Array, damping: Array, low: Array, high: Array) -> Array:
    """Downhill along every axis of the Hessian, in variables scaled to curvature 1."""
    gradient, hessian = surface.derivatives(x)
    free = np.where(gradient > 0, x > low + 2 * TINY, x < high - 2 * TINY)
    scale = np.nan_to_num(free / np.sqrt(abs(np.einsum("nii->ni", hessian))), posinf=0)
    curvatures, axes = np.linalg.eigh(
        np.nan_to_num(hessian * scale[:, :, None] * scale[:, None, :], posinf=0, neginf=0)
    )
    lengths = np.einsum("nij,ni->nj", axes, gradient * scale) / (abs(curvatures) + damping[:, None])
    return np.clip(x - scale * np.einsum("nij,nj->ni", axes, lengths), low, high)


def _valleys(surface: Surface, box: search.Box) -> tuple[list[search.Minimum], float]:
    """The lowest points found, best first, and the rounding error of the best."""
    low, high = np.array(box, dtype=float).T
    x = search.scattered(box, _STARTS, _DECADES)
    x[::2] = np.clip(abs(x[::2]), low, high)  # good steps are mostly positive
    with np.errstate(all="ignore"):
        value, damping = _bound(surface, x), np.ones(len(x))
        for step in each(range(1, _STEPS + 1), "steps", "optimize"):
            moved = _step(surface, x, damping, low, high)
            better = (new := _bound(surface, moved)) < value
            x[better], value[better] = moved[better], new[better]
            damping = np.clip(np.where(better, damping / 4, damping * 6), 1 / _STUCK, _STUCK)
            kept = np.argsort(value)[: len(x) // 4 if step in _CULLS else None]
            x, value, damping = x[kept], value[kept], damping[kept]
            if damping.min() == _STUCK:
                break
        error = surface.values(x[:1])[1][0]
    return [search.Minimum(*pair) for pair in zip(value.tolist(), x.tolist(), strict=True)], error


def minimise(surface: Surface, bounds: numeric.Bounds, digits: int) -> Solution:
    """For a nonnegative loss in the variables of `bounds`, whose good values are near 1."""
    variables = list(bounds)
    with mp.workdps(surface.digits):
        box = numeric.box(variables, bounds)
        found, error = _valleys(surface, box)
        if not error < found[0].value / 100:
            raise Unsupported(
                "the least loss is too small for the search to tell its valleys apart; "
                "use exact=False for large D, or fewer layers"
            )
        close = [x for x in found if x.value <= found[0].value * (1 + 1e-9) + 4 * error]
        step, tolerance = mp.mpf(10) ** -(digits + 12), mp.mpf(10) ** -(digits + 3)
        polished: list[search.Minimum] = []
        blur = max(1e-3, 2 * (error / found[0].value) ** 0.5)  # how far rounding leaves a point from its valley's floor
        for start in each(search.distinct(close, blur)[:_MOST_EQUIVALENTS], "best points", "optimize"):
            polished.append(search.polish(surface.precisely, start.x, box, step, tolerance, tolerance))
            if polished[0].flat or not polished[0].converged:  # the others are more of the same
                break
        least = min(x.value for x in polished)
        best = [x for x in polished if x.value <= least * (1 + mp.mpf(10) ** -digits)]
        best = search.distinct([x for x in best if x.converged] or best, 1e-6)
    # A polynomial misses its infimum only by a path to infinity.
    if not best[0].converged and max(map(abs, best[0].x)) < 10 ** _DECADES[1]:
        raise Unsupported("the minimum is too flat for the search to settle on a point; give some layers numbers")
    return Solution([rounded(x, variables, bounds, digits + 2) for x in best], False, best[0].converged, best[0].flat)
