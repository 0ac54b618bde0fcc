"""Figures at several sizes tell of larger ones: their limit, or the power of the size that they follow."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from checks.measure import Figure
from checks.verdicts import Route

Course = Mapping[float, Figure]  # by size, in the order in which the claim is put to the test

_SLOWEST = 0.8  # the largest ratio of one step to the one before that can be extrapolated
_STEADY = 0.05  # by how much that ratio may still change
_CLEAR = 2e-3  # the relative error up to which a figure is clear of rounding


def clear_of_rounding(measure: Callable[[int], Figure], sizes: Iterable[int], most: int, fine: float = 0) -> Course:
    """Measure from the largest size down, and keep the figures whose error is below `fine`, or else small."""
    figures = ((size, measure(size)) for size in sorted(sizes, reverse=True))
    usable = ((size, x) for size, x in figures if x.error <= (fine or _CLEAR * abs(x.value)) < math.inf)
    return dict(sorted(islice(usable, most)))


def _summary(course: Course, value: float, error: float, margin: float = 0.0, doubt: str = "") -> Figure:
    figures, sizes = list(course.values()), list(course)
    if not figures:
        return Figure(doubt=doubt)
    doubt = next((x.doubt for x in figures if x.doubt), doubt)
    remark = f"from {figures[0].value:.4g} at size {sizes[0]:,g} to {figures[-1].value:.4g} at {sizes[-1]:,g}"
    return Figure(value, error, margin, figures[0].route, doubt, remark, sum(x.tests for x in figures))


def limit_of(course: Course) -> Figure:
    """Extrapolate to an infinite size. The error includes the distance from a cruder extrapolation."""
    if len(course) < 3:
        return _summary(course, math.nan, math.inf, doubt="too few sizes are clear of rounding")
    values, errors = (np.array([getattr(x, name) for x in course.values()]) for name in ("value", "error"))
    if next(iter(course.values())).route == Route.SIMULATION:  # noise hides the rate, which is taken to be 1/size
        inverse = min(course) / np.array(list(course))
        parabola, covariance = np.polyfit(inverse, values, 2, w=1 / errors, cov="unscaled")
        line = np.polyfit(inverse, values, 1, w=1 / errors)
        error = math.sqrt(covariance[-1, -1]) + abs(parabola[-1] - line[-1])
        return replace(_summary(course, float(parabola[-1]), float(error)), tests=1)
    steps, error = np.diff(values), float(errors.max())
    if abs(steps[-2:]).max() <= 4 * error:
        return _summary(course, float(values[-1]), 12 * error, 48 * error)
    ratios = [after / before if before else math.inf for before, after in pairwise(steps)]
    if not all(0 < x < _SLOWEST for x in ratios) or np.ptp(ratios[-2:]) > _STEADY:
        return _summary(course, math.nan, math.inf, doubt="it settles too slowly to be extrapolated")
    # By Aitken's method. A slow approach can pause at a hump, so a refutation has to clear what is still to come.
    ends = [x + step * r / (1 - r) for x, step, r in zip(values[2:], steps[1:], ratios, strict=True)]
    cruder, limit = [values[-1], *ends][-2:]
    drift, gain = 4 * abs(limit - cruder), ((1 + ratios[-1]) / (1 - ratios[-1])) ** 2  # by which it magnifies errors
    margin = 4 * drift + abs(limit - values[-1]) / 2 + 10 * gain * error
    return _summary(course, float(limit), float(drift + 100 * error), float(margin))


def power_of(course: Course, *, side: int = 1, overall: bool = False) -> Figure:
    """Find the power of the size that a positive figure follows, or with `side=-1` its reciprocal.

    The error spans the slopes of all the steps. With `overall`, a rise counts against the whole course and not its own
    step, since a figure that rises and then levels off is still bounded.
    """
    ends = np.array([[x.value - x.error, x.value + x.error] for x in course.values()])
    if len(course) < 3 or not 0 < ends.min() <= ends.max() < math.inf:
        return _summary(course, math.nan, math.inf, doubt="it is not positive and clear of its error at enough sizes")
    (low, high), distance = side * np.log(ends).T[::side], np.abs(np.diff(np.log(list(course))))
    least, most = min((low[1:] - high[:-1]) / distance), max((high[1:] - low[:-1]) / distance)
    if overall:
        most = max(high[1:] - np.minimum.accumulate(low)[:-1]) / distance.sum()
    return _summary(course, float(least + most) / 2, abs(float(most - least)) / 2)
