"""The reduced method draws the query more often long, and along the directions that softmax heads weigh most.

A few examples, or the query's own token, then take most of the weight, and such prompts decide the loss. These are
rough guesses. Importance weights undo them exactly, so they affect only the variance.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from montecarlo.reliability.skew import expit
from theory.models.values import Array

_CELLS = 1024
_REACH = 11.0  # the query's length is further than this from √d with a chance under 1e-26
_PLAIN = 0.15  # the share of lengths drawn without regard to the heads, which bounds the weights
_UNSTRETCHED = np.ones(1)
_NARROWEST, _WIDEST = 0.75, 4.0  # of a direction's variance


@lru_cache(maxsize=32)
def _net(size: int, dimensions: int) -> np.ndarray:
    """Give the cells (dimensions, size) of scrambled Sobol points, on a grid of `size` cells a side."""
    if size == 1:
        return np.zeros((dimensions, 1), int)
    if dimensions == 1:  # SciPy's is slow to import
        return np.hstack([2 * _net(size // 2, 1), 2 * _net(size // 2, 1) + 1])
    from scipy.stats import qmc

    return (qmc.Sobol(dimensions, seed=0).random(size).T * size).astype(int, order="C")


def even_points(rng: np.random.Generator, count: int, group: int, dimensions: int) -> Array:
    """Draw uniform points (dimensions, count). Each group is a randomised Sobol net, independent of the others."""
    flips = rng.integers(group, size=(dimensions, -(-count // group), 1))
    cells = (_net(group, dimensions)[:, None] ^ flips).reshape(dimensions, -1)[:, :count]
    return (cells + 1 - rng.random(cells.shape)) / group  # never 0


def normals(uniforms: Array) -> Array:
    """Turn each pair of rows into normals, by Box and Muller's transform."""
    radii, angles = np.sqrt(-2 * np.log(uniforms[::2])), (2 * np.pi * uniforms[1::2]).astype(np.float32)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1).reshape(uniforms.shape)


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("jp,jp->p", vectors, vectors))


def shift_factors(slopes: Array, D: int) -> Array:
    """Examples at this multiple of a head's slope β decide Σe²: at 2β, or where one outweighs all others."""
    squares = np.maximum(slopes**2, 1e-100) / max(math.log(D), 1e-100)
    return np.where(squares < 2, np.minimum(1 / squares + 0.5, 2), np.sqrt(2 / squares))


class Lengths(NamedTuple):
    """The length of a normal vector in d dimensions is drawn uniformly within cells of equal width."""

    d: int
    edges: Array
    cumulative: Array  # the probability below each edge
    log_norm: float  # of the chi density

    def at(self, quantiles: Array, stretch: Array | float = 1.0) -> tuple[Array, Array]:
        """Give the lengths r, and the importance weights of vectors whose squared length is stretch·r²."""
        cells = np.searchsorted(self.cumulative[1:-1], quantiles)
        spread = (np.diff(self.edges) / np.diff(self.cumulative))[cells]
        r = self.edges[cells] + (quantiles - self.cumulative[cells]) * spread
        return r, np.exp((self.d - 1) * np.log(r) - stretch * r * r / 2 - self.log_norm) * spread


def lengths(d: int, favour: Callable[[Array], Array], stretch: Array = _UNSTRETCHED) -> Lengths:
    """Draw lengths r about favour(r) times as often as they occur."""
    low, high = max(math.sqrt(d) - _REACH, 0) / stretch.max(), (math.sqrt(d) + _REACH) / stretch.min()
    edges = np.linspace(low, high, _CELLS + 1)
    r = (edges[1:] + edges[:-1]) / 2
    log_chi = (d - 1) * np.log(r) - r * r / 2
    chi = np.exp(log_chi - log_chi.max())
    favoured, plain = chi * favour(r), chi * (1 + r * r / d)
    mass = _PLAIN * plain / plain.sum() + (1 - _PLAIN) * favoured / favoured.sum() + 1e-9
    cumulative = np.concatenate([[0], np.cumsum(mass)])
    log_norm = (d / 2 - 1) * math.log(2) + math.lgamma(d / 2) - np.log(stretch).sum()
    return Lengths(d, edges, cumulative / cumulative[-1], float(log_norm))


def query_lengths(d: int, D: int, stretch: Array, *, slope: float, own: float, size: float) -> Lengths:
    """Choose the lengths for heads whose values v add up to `size`.

    At a query of length r, the scores have the deviation slope·r, and the query's own score is own·r².
    """

    def favour(r: Array) -> Array:
        beta = slope * r
        spread = (1 + np.minimum(beta**2, r * r)) / (np.exp(-np.minimum(beta**2, 600)) + 4 / D)
        share = expit(own * r * r - beta**2 / 2 - math.log(D))
        return spread + D * (share * np.minimum(beta, r / max(size, 1e-9))) ** 2

    return lengths(d, favour, stretch)


def stretch_for(variances: Array, D: int) -> Array:
    """Choose a factor for each direction, along which a unit of the query gives the scores this variance.

    The loss grows like exp(the scores' variance), until that is about log D and one example takes all the weight.
    """
    tilts = np.linspace(0, 2, 41)[:, None]
    tilted = 1 / np.maximum(1 - tilts * variances, 1e-3)
    last = max(int(((tilted * variances).sum(axis=1) < math.log(D)).sum()) - 1, 0)
    return np.sqrt(np.clip(tilted[last] * (1 - tilts[last] * variances.mean()), _NARROWEST, _WIDEST))
