"""Numerical minimisation: rough searches from many starts, then Newton's method in mpmath.

A function is infinite outside its domain.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

from theory.plumbing import progress

Function = Callable[[Sequence[Any]], Any]
Box = Sequence[tuple[Any, Any]]
_ITERATIONS = 50
_SATURATED = 1e-3  # the relative change of the model, when a variable doubles, that counts as none
_SMALL = 0.05  # below this size a coordinate's errors count as absolute


class Minimum(NamedTuple):
    value: Any
    x: list[Any]
    converged: bool = False
    flat: bool = False  # whether a whole set of points does as well


def scattered(box: Box, count: int, decades: tuple[float, float]) -> np.ndarray:
    """Points of either sign and of many sizes. The fixed stream makes every search repeatable."""
    generator, columns = np.random.default_rng(0), []
    for low, high in np.array(box, dtype=float):
        size = 10 ** generator.uniform(*decades, count)
        x = size * generator.choice([-1, 1], count)
        if math.isfinite(high - low):
            inside = generator.uniform(low, high, count)
        else:
            inside = low + size if math.isfinite(low) else high - size
        columns.append(np.where((low <= x) & (x <= high), x, inside))
    return np.array(columns).T


def corners(box: Box, points: np.ndarray) -> np.ndarray:
    """Some of the points, moved onto each finite bound: all that is allowed may lie close to one."""
    moved = [
        np.where(np.arange(len(box)) == i, end, x)
        for i, ends in enumerate(np.array(box, dtype=float))
        for end in ends[np.isfinite(ends)]
        for x in points[: 4 * len(box) - 3]
    ]
    return np.reshape(moved, (-1, len(box)))


def multistart(f: Function, box: Box, points: np.ndarray, starts: int, tolerance: float) -> list[Minimum]:
    """Local minima, best first. Points are grouped by their signs, so that no branch is left out."""
    from scipy import optimize  # `import theory` does not wait for it

    feasible = sorted((value, x) for x in points.tolist() if math.isfinite(value := f(x)))
    groups: dict[tuple[bool, ...], list[list[float]]] = {}
    for _, x in feasible:
        groups.setdefault(tuple(entry > 0 for entry in x), []).append(x)
    each = max(1, starts // max(len(groups), 1))
    # The best of each group, then ever worse ones, which lie in other basins.
    chosen = [
        x for xs in groups.values() for x in [xs[k] for k in sorted({len(xs) * i**2 // each**2 for i in range(each)})]
    ]
    low, high = np.array(box, dtype=float).T
    found = []
    for x in progress.each(chosen[:starts], "starts", "optimize"):
        scale = np.maximum(np.abs(x), _SMALL)
        with np.errstate(invalid="ignore"):
            result = optimize.minimize(
                lambda z, scale=scale: f((z * scale).tolist()),
                x / scale,
                method="Nelder-Mead",
                bounds=optimize.Bounds(low / scale, high / scale),
                options={
                    "xatol": tolerance,
                    "fatol": math.inf,
                    "adaptive": len(x) > 2,
                    "maxfev": 300 * len(x),
                },
            )
        found.append(Minimum(float(result.fun), np.clip(result.x * scale, low, high).tolist()))
    return distinct(sorted(found), 10 * tolerance)


def distinct(minima: list[Minimum], tolerance: float) -> list[Minimum]:
    kept: list[Minimum] = []
    for new in minima:
        if not any(_near(new.x, old.x, tolerance) for old in kept):
            kept.append(new)
    return kept


def _near(x: Sequence[Any], y: Sequence[Any], tolerance: Any) -> bool:
    return all(abs(a - b) <= tolerance * max(abs(a), _SMALL) for a, b in zip(x, y, strict=True))


def derivatives(f: Function, x: Sequence[Any], step: Any) -> tuple[Any, Any]:
    """The gradient and the Hessian, by central differences."""
    h = [step * max(abs(entry), _SMALL) for entry in x]

    def moved(sign: int, *along: int) -> Any:
        return f([entry + sign * h[i] if i in along else entry for i, entry in enumerate(x)])

    centre, gradient, hessian = f(x), mp.zeros(len(x), 1), mp.zeros(len(x))
    bends = []
    for i in range(len(x)):
        ahead, behind = moved(1, i), moved(-1, i)
        bends.append(ahead + behind - 2 * centre)
        gradient[i], hessian[i, i] = (ahead - behind) / (2 * h[i]), bends[i] / h[i] ** 2
    for i, j in combinations(range(len(x)), 2):
        bend = moved(1, i, j) + moved(-1, i, j) - 2 * centre
        hessian[i, j] = hessian[j, i] = (bend - bends[i] - bends[j]) / (2 * h[i] * h[j])
    return gradient, hessian


def _newton_step(gradient: Any, hessian: Any, free: list[int], noise: Any) -> tuple[Any, bool]:
    """A step downhill along every axis of the Hessian, so away from a saddle; and whether one axis is flat."""
    step = mp.zeros(gradient.rows, 1)
    if not free:
        return step, False
    curvatures, axes = mp.eigsy(mp.matrix([[hessian[i, j] for j in free] for i in free]))
    floor = noise * (mp.norm(curvatures, mp.inf) or 1)
    for k, curvature in enumerate(curvatures):
        slope = mp.fsum(axes[row, k] * gradient[i] for row, i in enumerate(free))
        length = abs(slope) / max(abs(curvature), floor)
        if curvature < -floor and length < _SMALL:
            length = _SMALL
        for row, i in enumerate(free):
            step[i] -= (mp.sign(slope) or 1) * length * axes[row, k]
    return step, min(map(abs, curvatures)) <= floor


def polish(f: Function, start: Sequence[Any], box: Box, step: Any, tolerance: Any, noise: Any) -> Minimum:
    """Converges only where the gradient vanishes, or points out of the box, and no curvature is negative.

    A curvature below `noise` times the largest counts as none.
    """

    def along(direction: Any, length: Any) -> list[Any]:
        return [min(max(entry + length * direction[i], box[i][0]), box[i][1]) for i, entry in enumerate(x)]

    x = [next((end for end in box[i] if _near([entry], [end], 1e-6)), mp.mpf(entry)) for i, entry in enumerate(start)]
    if not mp.isfinite(f(x)):
        x = [mp.mpf(entry) for entry in start]
    value = f(x)
    for _ in progress.each(range(_ITERATIONS), "Newton steps", "optimize"):
        gradient, hessian = derivatives(f, x, step)
        if not all(map(mp.isfinite, [*gradient, *hessian])):
            break
        free = [i for i in range(len(x)) if x[i] != box[i][0 if gradient[i] > 0 else 1]]
        direction, flat = _newton_step(gradient, hessian, free, noise)
        if _near(x, along(direction, 1), tolerance):
            return Minimum(value, along(direction, 1), True, flat)
        length = next((2.0**-k for k in range(24) if f(along(direction, 2.0**-k)) < value), None)
        if length is None:
            break
        while 1 <= length < 8 and f(along(direction, length + 1)) < f(along(direction, length)):
            length += 1  # Newton's step falls short in a minimum that is flatter than a parabola
        x = along(direction, length)
        value = f(x)
    return Minimum(value, x)


def _pole(entries: Function, x: Sequence[Any]) -> bool:
    try:
        entries(x)
    except ZeroDivisionError:
        return True
    return False


def check_saturation(found: Minimum, f: Function, entries: Function, box: Box, noise: Any) -> Minimum:
    """Where the model has stopped responding to a variable, as 4 + exp(x) does, only rounding halted the search.

    The best value of that variable is then its bound, or is not attained. `noise` is f's relative error.
    """
    x, here = list(found.x), entries(found.x)
    for i, entry in enumerate(found.x):
        outward = 1 if entry > 0 else -1
        further = [*x[:i], entry + outward * max(abs(entry), 1), *x[i + 1 :]]
        no_worse = f(further) <= found.value * (1 + noise)
        if abs(entry) > 1 and no_worse and _near(here, entries(further), _SATURATED):
            end = box[i][outward > 0]
            if not mp.isfinite(end):
                while abs(x[i]) > 2 and f(nearer := [*x[:i], x[i] / 2, *x[i + 1 :]]) <= found.value * (1 + noise):
                    x = nearer  # as good, and exact arithmetic can still cope with it
                return Minimum(found.value, x)
            x[i] = end
        elif box[i][0] <= 0 <= box[i][1] and _pole(entries, [*x[:i], 0, *x[i + 1 :]]):  # as in exp(−1/x²)
            nearer = [*x[:i], entry / 2, *x[i + 1 :]]
            if f(nearer) <= found.value * (1 + noise) and _near(here, entries(nearer), _SATURATED):
                return Minimum(found.value, x)
    return found if x == found.x else found._replace(x=x, flat=False)
