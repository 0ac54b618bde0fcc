"""A few rows can have the Gram matrix of many Gaussian ones, by Bartlett's decomposition.

Their singular values have a known density. So the rare prompts on which a fit diverges, or inverts a tiny singular
value, can be drawn often and weighed down exactly.
"""

import numpy as np

from montecarlo.kernels.generator import entries
from theory.models.predictor import dots
from theory.models.values import Array

NEAR_SQUARE = 3  # if D is further than this from d, the inverse of XᵀX has a finite variance
_LIFTS = np.arange(1.0, 33.0)  # added to a singular value, whose own spread is about 0.7
_SHRINKS = 3.0 ** -np.arange(1, 18)  # factors of the smallest, down to 10⁻⁸
LOG_REACH = 450  # the lifts reach prompts whose chance is e^−this
ONE_IN = 2 * (len(_LIFTS) + len(_SHRINKS))  # each move is made at least this often


def rows(rng: np.random.Generator, count: int, D: int, size: int, *, with_mean: bool) -> Array:
    """Draw a rotation of D rows of normals, less the rows that it makes 0, as an array (count, rows, size).

    If `with_mean`, the first row is √D times their mean. To move all D rows by x, add √D·x to that one.
    """
    result = entries(rng, (count, min(D, size + with_mean), size))
    if result.shape[1] < D:
        triangle, j = result[:, with_mean:], np.arange(size)
        triangle *= np.tri(size, k=-1).T
        triangle[:, j, j] = np.sqrt(rng.chisquare(D - with_mean - j, (count, size)))
    return result


def first_row(rng: np.random.Generator, slopes: Array, D: int) -> Array:
    """Rotate D rows of normals until only the first has a part along the slopes (count, size), and draw that row."""
    row, unit = entries(rng, slopes.shape), slopes / np.sqrt(dots(slopes, slopes) + 1e-300)[:, None]
    return row + unit * (np.sqrt(rng.chisquare(D, len(row))) - dots(unit, row))[:, None]


def _odds(ordered: Array, j: int, before: Array, gap: int) -> Array:
    """Compare the density of singular value j at other places (count, moves) with that at its own."""
    prompts, _ = at = np.nonzero(before > 0)
    old, new, others = before[at], ordered[prompts, j], np.delete(ordered**2, j, axis=1).T[:, prompts]
    repulsion = np.log(np.abs((old**2 - others) / (new**2 - others))).sum(axis=0)
    odds = np.zeros_like(before)
    odds[at] = np.exp(gap * np.log(old / new) + (new**2 - old**2) / 2 + repulsion)
    return odds


def tilted(rng: np.random.Generator, z: Array, D: int) -> tuple[Array, Array, np.ndarray]:
    """Lift one singular value, or shrink the smallest, in half of the matrices z, which stand for D rows.

    Any value may be the lifted one, so that the others keep about the law that they have beside a large one.
    Returns the matrices, their importance weights, and which of them were moved.
    """
    left, singular, right = np.linalg.svd(z, full_matrices=False)
    (count, size), gap = singular.shape, abs(D - z.shape[2])
    shrinks = _SHRINKS if gap <= NEAR_SQUARE else _SHRINKS[:0]
    moves = len(_LIFTS) + len(shrinks)
    picks = rng.integers(2 * moves, size=len(z))
    singular[np.arange(count), rng.integers(size, size=count)] += np.pad(_LIFTS, (0, 2 * moves))[picks]
    singular[:, -1] *= np.r_[np.ones_like(_LIFTS), shrinks, np.ones(moves)][picks]
    ordered = np.sort(singular)
    with np.errstate(all="ignore"):
        lifted = sum(_odds(ordered, j, ordered[:, [j]] - _LIFTS, gap).sum(axis=1) for j in range(size)) / size
        higher = ordered[:, :1] / shrinks
        is_smallest = higher < ordered[:, 1:].min(axis=1, initial=np.inf, keepdims=True)
        shrunk = _odds(ordered, 0, higher * is_smallest, gap) / shrinks
        weights = 2 / (1 + (lifted + shrunk.sum(axis=1)) / moves)
    return left * singular[:, None] @ right, weights, picks < moves
