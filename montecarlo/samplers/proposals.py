"""The reduced method draws the query more often long, and along the directions that softmax heads weigh most.

A few examples, or the query's own token, then take most of the weight, and such prompts decide the loss. These are
rough guesses. Importance weights undo them exactly, so they affect only the variance.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from montecarlo.laws import Regression, score_laws
from montecarlo.operators import Heads, full, product, trace
from montecarlo.samplers.heads import dots
from theory.models.values import Array

_CELLS = 1024
_REACH = 11.0  # the query's length is further than this from √d with a chance under 1e-26
_PLAIN = 0.15  # the share of lengths drawn without regard to the heads, which bounds the weights
_NARROWEST, _WIDEST = 0.75, 4.0  # of a direction's variance
_STRIDES = 128  # the most that are tried for each dimension of a lattice


@lru_cache(maxsize=32)
def _lattice(size: int, dimensions: int) -> np.ndarray:
    """Give the cells (dimensions, size) k·strides modulo a size that is a power of 2.

    Each stride in turn makes the mean square error on smooth periodic functions least, as in Sloan and Reztsov,
    "Component-by-component construction of good lattice rules".
    """
    x, strides = np.arange(size), np.random.default_rng(0).permutation(range(1, size + 1, 2))[:_STRIDES]
    k = x.reshape([2] * (size.bit_length() - 1)).T.ravel()  # with its bits reversed, a first part is even too
    factors, errors, chosen = 4 / 3 - 2 * x * (size - x) / size**2, np.ones(size), []
    for _ in range(dimensions):
        chosen.append(min((stride * k % size for stride in strides), key=lambda cells: (factors[cells] * errors).sum()))
        errors *= factors[chosen[-1]] / errors.max()
    return np.array(chosen)


def _even_points(rng: np.random.Generator, count: int, group: int, dimensions: int) -> Array:
    """Draw uniform points (dimensions, count). Each group lies in the cells of a lattice with a shift of its own."""
    shifts = rng.integers(group, size=(dimensions, -(-count // group), 1))
    cells = ((_lattice(group, dimensions)[:, None] + shifts) & (group - 1)).reshape(dimensions, -1)[:, :count]
    return (cells + 1 - rng.random(cells.shape)) / group  # never 0


def _directions(points: Array, d: int) -> Array:
    """Turn pairs of rows into normals, by Box and Muller's transform, and the first d of those into a unit vector."""
    radii, angles = np.sqrt(-2 * np.log(points[::2])), (2 * np.pi * points[1::2]).astype(np.float32)
    normals = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1).reshape(points.shape)[:d]
    return normals / np.sqrt(dots(normals, normals))


def shift_factors(squares: Array, D: int) -> Array:
    """Examples at this multiple of a head's slope β decide Σe²: at 2β, or where the largest of D normals lies."""
    return np.minimum(np.sqrt(2 * math.log(D + 1) / (squares + 1e-100)), 2)


def widened(rows: Array, normals: int) -> tuple[Array, Array]:
    """Scale up each prompt's rows, which stand for so many normals, and give the importance weights.

    A linear head's loss grows like their fourth power, whose tail is heavy only if they are few.
    """
    extra = 8 / normals**2
    return math.sqrt(1 + extra) * rows, np.exp((normals * math.log1p(extra) - extra * dots(rows, rows).sum(axis=0)) / 2)


class _Lengths:
    """The length r of a normal vector in d dimensions is drawn about favour(r) times as often as it occurs."""

    def __init__(self, d: int, favour: Callable[[Array], Array], stretch: Array) -> None:
        low, high = max(math.sqrt(d) - _REACH, 0) / stretch.max(), (math.sqrt(d) + _REACH) / stretch.min()
        self.d, self.edges = d, np.linspace(low, high, _CELLS + 1)  # within a cell it is uniform
        r = (self.edges[1:] + self.edges[:-1]) / 2
        log_chi = (d - 1) * np.log(r) - r * r / 2
        chi = np.exp(log_chi - log_chi.max())
        favoured, plain = chi * favour(r), chi * (1 + r * r / d)
        mass = _PLAIN * plain / plain.sum() + (1 - _PLAIN) * favoured / favoured.sum() + 1e-9
        self.cumulative = np.r_[0, np.cumsum(mass)] / mass.sum()
        self.log_norm = (d / 2 - 1) * math.log(2) + math.lgamma(d / 2) - np.log(stretch).sum()

    def at(self, quantiles: Array, stretch: Array | float = 1.0) -> tuple[Array, Array]:
        """Give the lengths r, and the importance weights of vectors whose squared length is stretch·r²."""
        cells = np.searchsorted(self.cumulative[1:-1], quantiles)
        spread = (np.diff(self.edges) / np.diff(self.cumulative))[cells]
        r = self.edges[cells] + (quantiles - self.cumulative[cells]) * spread
        return r, np.exp((self.d - 1) * np.log(r) - stretch * r * r / 2 - self.log_norm) * spread


class Queries(NamedTuple):
    """The query is axes·(r·stretch·ω), for a length r and a uniform direction ω."""

    law: Regression
    lengths: _Lengths
    stretch: Array
    axes: Array
    theta_lengths: _Lengths | None  # unless θ is integrated out

    def draw(self, rng: np.random.Generator, count: int, group: int) -> tuple[Array, Array, Array]:
        """Draw the queries, θ or only its mean, and the importance weights."""
        d, theta, lengths = self.law.d, self.law.means.T, 2 if self.theta_lengths else 1
        width = 0 if d == lengths == 1 else d + d % 2  # the loss is even in the query, so a line needs no sign
        points = _even_points(rng, count, group, lengths * (1 + width))
        # The steepest axis is the last, and gets the first, best points.
        direction = _directions(points[lengths : lengths + width], d)[::-1] if width else np.ones((1, 1))
        direction = product(self.stretch, direction)
        r, weights = self.lengths.at(points[0], dots(direction, direction))
        if self.theta_lengths:
            length, its_weights = self.theta_lengths.at(points[1])
            theta = theta + product(self.law.prior_root, length * _directions(points[-width:], d))
            weights *= its_weights
        return product(self.axes, r * direction), theta, weights


def _score_variances(models: Sequence[Heads], law: Regression) -> Array:
    """Find M, or its diagonal, such that a whitened query ζ gives the steepest head's scores the variance ζᵀMζ."""
    each = []
    for heads in models:
        for (keys, _), b in zip(score_laws(heads, law), product(heads.b, law.query_root), strict=True):
            squares = product(keys.T, keys)
            each.append(squares + law.labels * (b * b if squares.ndim == 1 else np.outer(b, b)))
    total = sum(each) if all(x.ndim == 1 for x in each) else sum(map(full, each))
    return np.asarray(total) * (max(map(trace, each)) / (sum(map(trace, each)) or 1))


def _stretch(variances: Array, D: int) -> Array:
    """Choose a factor for each direction, along which a unit of the query gives the scores this variance.

    The loss grows like exp(the scores' variance), until that is about log D and one example takes all the weight.
    """
    tilts = np.linspace(0, 2, 41)[:, None]
    tilted = 1 / np.maximum(1 - tilts * variances, 1e-3)
    last = max(int(((tilted * variances).sum(axis=1) < math.log(D)).sum()) - 1, 0)
    return np.sqrt(np.clip(tilted[last] * (1 - tilts[last] * variances.mean()), _NARROWEST, _WIDEST))


def queries(models: Sequence[Heads], law: Regression, d: int) -> Queries:
    """Choose how to draw queries for these models. If d is not the law's, that has only the query's length."""
    variances, axes, D, linear = _score_variances(models, law), law.query_root, law.D, models[0].linear
    if variances.ndim == 2:
        variances, turn = np.linalg.eigh(variances)
        axes = product(axes, turn)
    own = max(own for heads in models for _, own in score_laws(heads, law)) / law.d
    size = max(1e-9, *(np.abs(heads.v).sum() for heads in models))

    def favour(r: Array) -> Array:
        """At this length the scores have the deviation β, and the query's own is own·r²."""
        if linear:  # with local examples their values and their common score grow too
            return r ** (2 + 4 * law.m)
        beta = math.sqrt(variances.mean()) * r
        spread = (1 + np.minimum(beta**2, r * r)) / (np.exp(-np.minimum(beta**2, 600)) + 4 / D)
        share = np.exp(-np.logaddexp(0, beta**2 / 2 + math.log(D) - own * r * r))
        return spread + D * (share * np.minimum(beta, r / size)) ** 2

    stretch = np.ones(law.d) if linear or law.d == 1 else _stretch(variances, D)
    # With a b, the loss grows like the square of θ's length, or like its fourth power.
    theta_lengths = (
        _Lengths(d, lambda r: r ** (3 + linear), np.ones(1)) if any(heads.b.any() for heads in models) else None
    )
    return Queries(law, _Lengths(d, favour, stretch), stretch, axes, theta_lengths)
