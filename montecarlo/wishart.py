"""A few rows can have the Gram matrix of many Gaussian ones, by Bartlett's decomposition.

Their singular values have a known density. So the rare prompts on which a fit diverges, or inverts a tiny singular
value, can be drawn often and weighed down exactly.
"""

import numpy as np

from montecarlo.kernels.generator import entries
from theory.models.values import Array

NEAR_SQUARE = 3  # if D is further than this from d, the inverse of XᵀX has a finite variance
_LIFTS = np.arange(1.0, 33.0)  # added to a singular value, whose own spread is about 0.7
_SHRINKS = 3.0 ** -np.arange(1, 18)  # factors of the smallest, down to 10⁻⁸
LOG_REACH = 450  # the lifts reach prompts whose chance is e^−this
ONE_IN = 2 * (len(_LIFTS) + len(_SHRINKS))  # each move is made at least this often


def row_count(D: int, size: int, *, with_mean: bool) -> int:
    return min(D, size + with_mean)


def rows(rng: np.random.Generator, count: int, D: int, size: int, *, with_mean: bool) -> Array:
    """Draw a rotation of D rows of normals, less the rows that it makes 0, as an array (count, rows, size).

    If `with_mean`, the first row is √D times their mean. To move all D rows by x, add √D·x to that one.
    """
    result = entries(rng, (count, row_count(D, size, with_mean=with_mean), size))
    if result.shape[1] < D:
        triangle, j = result[:, with_mean:], np.arange(size)
        triangle *= j[:, None] < j
        triangle[:, j, j] = np.sqrt(rng.chisquare(D - with_mean - j, (count, size)))
    return result


def _log_density(value: Array, others: Array, gap: int) -> Array:
    """Give the log density, up to a constant, of one singular value (count, moves) beside the others (count, any)."""
    repulsion = np.log(np.abs(value[:, :, None] ** 2 - others[:, None] ** 2)).sum(axis=2)
    return gap * np.log(value) - value**2 / 2 + repulsion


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

    def odds(j: int, before: Array) -> Array:
        """Compare, for each move, the density of what value j would have come from with its own."""
        others = np.delete(ordered, j, axis=1)
        ratios = np.exp(_log_density(before, others, gap) - _log_density(ordered[:, [j]], others, gap))
        return np.where(before > 0, ratios, 0)

    with np.errstate(all="ignore"):
        lifted = sum(odds(j, ordered[:, [j]] - _LIFTS).sum(axis=1) for j in range(size)) / size
        higher = ordered[:, :1] / shrinks
        shrunk = odds(0, higher) / shrinks * (higher < ordered[:, 1:].min(axis=1, initial=np.inf, keepdims=True))
        weights = 2 / (1 + (lifted + shrunk.sum(axis=1)) / moves)
    return left * singular[:, None] @ right, weights, picks < moves
