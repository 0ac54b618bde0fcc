"""The one numerical search takes damped Newton steps, from many starts at once.

A rough surface finds the valleys, and a fine one then finds their floors. A surface is infinite outside its domain.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.optima.numeric import Function, Points, converted
from theory.plumbing.progress import each

Derivatives = Callable[[Points], tuple[np.ndarray, np.ndarray]]

MOST_EQUIVALENTS = 8
_CULLS = (30, 90)  # after so many steps, only the better quarter of many points goes on
_FEW = 16  # points that are never culled
_STUCK = 1e6  # the damping at which no step has led down


@dataclass(frozen=True)
class Surface:
    values: Function  # with their rounding errors added, so that cancellation never looks like a low value
    derivatives: Derivatives  # the gradients and the Hessians
    box: np.ndarray  # the lower and the upper bounds, in the surface's own kind of number
    small: Any  # below this size, a coordinate's errors count as absolute
    places: int  # to which a minimum is located
    steps: int
    flat: float = 1e-13  # a curvature below this counts as none, where each variable's own is 1

    def inside(self, points: Points) -> Points:
        """Return the nearest points of the box, in its kind of number."""
        return np.clip(converted(points, self.box.dtype), *self.box)

    def near(self, x: np.ndarray, y: np.ndarray, places: int = 0) -> np.ndarray:
        return (abs(x - y) * 10 ** (places or self.places) <= np.maximum(abs(x), self.small)).all(-1)


class Minimum(NamedTuple):
    value: Any
    x: np.ndarray
    converged: bool = False
    flat: bool = False  # whether a whole set of points does as well


def scattered(box: np.ndarray, count: int, decades: tuple[float, float], units: Sequence[float]) -> Points:
    """Return points of either sign and of many sizes, some of them on the bounds.

    A fixed stream makes searches repeatable.

    Each point has one of the units, in which most of its coordinates are measured. The others take any unit.
    """
    generator, columns, count = np.random.default_rng(0), [], count * len(units)
    for low, high in box.T:
        unit = np.where(generator.random(count) < 2 / 3, np.resize(units, count), generator.choice(units, count))
        size = unit * 10 ** generator.uniform(*decades, count)
        x = size * generator.choice([-1, 1], count)
        nearest = np.clip(x, low, high)  # a point outside moves in from there
        depth = (high - low if np.isfinite(high - low) else size) * generator.uniform(-0.1, 1.1, count)
        columns.append(np.clip(nearest + np.sign(nearest - x) * depth, low, high))
    return np.array(columns).T


def differences(f: Function, small: Any, divisor: int) -> Derivatives:
    """Return derivatives by central differences, with steps that are the coordinates over the divisor."""

    def derivatives(x: Points) -> tuple[np.ndarray, np.ndarray]:
        count, size = x.shape
        h, eye, (i, j) = np.maximum(abs(x), small) / divisor, np.eye(size, dtype=int), np.triu_indices(size, 1)
        moves = np.vstack([eye, eye[i] + eye[j]])
        ahead, behind = (f((x[:, None] + h[:, None] * m).reshape(-1, size)).reshape(count, -1) for m in (moves, -moves))
        bends = ahead + behind - 2 * f(x)[:, None]
        hessian = bends[:, :size, None] * eye
        hessian[:, i, j] = hessian[:, j, i] = (bends[:, size:] - bends[:, i] - bends[:, j]) / 2
        return (ahead - behind)[:, :size] / (2 * h), hessian / h[:, None] / h[:, :, None]

    return derivatives


def _newton(surface: Surface, x: Points) -> tuple[Callable[[np.ndarray], Points], np.ndarray]:
    """Return where a step with any damping leads, and each point's least curvature, which is NaN if it has none.

    The step goes downhill along every axis of the Hessian. It is in floats but for its length, so each step gains
    some ten digits.
    """
    gradient, hessian = surface.derivatives(x)
    is_held = np.where(gradient > 0, x <= surface.box[0], (x >= surface.box[1]) & (gradient < 0))
    gradient = np.where(is_held, 0 * x, gradient)
    length = abs(gradient).max(1, keepdims=True)
    slope, hessian = np.nan_to_num((gradient / length).astype(float)), hessian.astype(float)
    own = abs(np.einsum("nii->ni", hessian)) + abs(gradient / np.maximum(abs(x), surface.small)).astype(float)
    scale = np.nan_to_num(~is_held / np.sqrt(own), posinf=0)
    scaled = hessian * scale[:, :, None] * scale[:, None] + is_held[:, None] * np.eye(x.shape[1])
    curvatures, axes = np.linalg.eigh(np.nan_to_num(scaled, posinf=0, neginf=0))
    along = np.einsum("nij,ni->nj", axes, slope * scale)

    def moved(damping: np.ndarray) -> Points:
        step = np.einsum("nij,nj->ni", axes, along / (np.maximum(abs(curvatures), surface.flat) + damping[:, None]))
        return np.clip(x - length * converted(scale * step, x.dtype), *surface.box)

    return moved, np.where(np.isfinite(hessian).all((1, 2)), curvatures[:, 0], np.nan)


def descend(surface: Surface, starts: Points, damping: float) -> list[Minimum]:
    """Return the point that each start leads to, best first.

    It has converged only where the gradient vanishes, or points out of the box, and no curvature is negative.
    """
    x = surface.inside(starts)
    ends: list[Minimum] = []
    value, dampings = surface.values(x), np.full(len(x), damping)
    for step in each(range(surface.steps), "Newton steps", "optimize"):
        moved, curvature = _newton(surface, x)
        target = moved(0 * dampings)
        converged = surface.near(x, target) & (curvature >= -surface.flat)
        if converged.any():
            converged[converged] = (heights := surface.values(target[converged])) < np.inf
            found = heights[heights < np.inf], target[converged], converged[converged]
            ends += map(Minimum, *found, curvature[converged] <= surface.flat)
        best, trying, improved = x.copy(), ~converged, np.zeros(len(x), bool)
        while trying.any():
            trial, new = moved(dampings), value.copy()
            new[trying] = surface.values(trial[trying])
            better = new < value
            best[better], value[better] = trial[better], new[better]
            improved |= better
            trying &= ~better & (dampings < _STUCK) & ~surface.near(x, trial)
            dampings = np.where(trying, np.maximum(8 * dampings, abs(curvature) / 4 + surface.flat), dampings)
        ends += map(Minimum, value[~improved & ~converged], x[~improved & ~converged])
        going = np.flatnonzero(improved)[np.argsort(value[improved])]
        going = going[: max(_FEW, len(going) // 4) if step in _CULLS else None]
        x, value, dampings = best[going], value[going], dampings[going] / 6
        if not len(x):
            break
    return sorted([*ends, *map(Minimum, value, x)], key=lambda end: (end.value, abs(end.x).max()))


def _distinct(surface: Surface, minima: Iterable[Minimum], places: int) -> list[Minimum]:
    kept: list[Minimum] = []
    for new in minima:
        if len(kept) < MOST_EQUIVALENTS and not any(surface.near(new.x, old.x, places) for old in kept):
            kept.append(new)
    return kept


def valleys(surface: Surface, points: Points, starts: int) -> list[Minimum]:
    """Return local minima, best first.

    The starts are the best points of each pattern of signs, so no branch is left out.
    """
    values = surface.values(surface.inside(points))
    order = np.argsort(values)[: np.sum(values < np.inf)]
    places: defaultdict[bytes, Iterator[int]] = defaultdict(itertools.count)
    ranks = [next(places[signs.tobytes()]) for signs in points[order] > 0]
    return descend(surface, points[order[np.argsort(ranks, kind="stable")[:starts]]], 0.1) if len(order) else []


def floors(rough: Surface, found: list[Minimum], margin: float, fine: Sequence[Surface]) -> list[Minimum]:
    """Return the equally good lowest points of the valleys that lie within a relative margin of the best.

    The `fine` surfaces are tried in turn, until the steps converge.
    """
    least = float(found[0].value)
    polished: list[Minimum] = []
    close = [x for x in found if float(x.value) <= least + margin * abs(least)]
    # Values that are in doubt by the margin place a valley only to its root.
    for start in _distinct(rough, close, max(round(-np.log10(margin) / 2), 1)):
        if (
            polished
            and (polished[0].flat or not polished[0].converged)
            and float(start.value) <= least + abs(least) / 1e6
        ):
            continue  # one of many like ways to run off
        end = start
        for surface in fine:
            (end,) = descend(surface, end.x[None], 0.0)
            if end.converged:
                break
        polished.append(end)
    lowest = min(x.value for x in polished)
    best = [x for x in polished if (x.value - lowest) * 10 ** (2 * surface.places - 1) <= abs(lowest)]
    return _distinct(surface, [x for x in best if x.converged] or best, min(surface.places - 2, 6))
