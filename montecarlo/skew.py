"""How many direct prompts a softmax model needs for an honest error bar, judged before any is drawn.

A sample that missed the tail looks well behaved, and is also too low. So the sample cannot be the only judge.
"""

import math
from functools import lru_cache

import numpy as np

from theory.models.values import Array

# Like Cochran's rule. The skewness below is an overestimate, and benchmarks/coverage.py calibrates the factor.
_PER_SQUARED_SKEW = 5


def _softmax(x: Array) -> Array:  # SciPy's is slow to import
    return np.exp(x - np.logaddexp.reduce(x, axis=None))


def expit(x: Array) -> Array:
    return np.exp(-np.logaddexp(0, -x))


@lru_cache(maxsize=256)
def fewest_prompts(slope: float, own: float, noise: float, d: float, D: int) -> int:
    """From a rough picture of the squared error's skewness, for one head.

    At a query of length r the scores have the deviation slope·r, and the query's own is own·r². `noise` is the
    label noise over the variance of the head's values.
    """
    r = np.linspace(max(math.sqrt(d) - 5, 0.1), math.sqrt(d) + 8, 60)
    z, beta = np.linspace(-3, 9, 49)[:, None], np.minimum(slope * r, math.sqrt(2 * math.log(D + 1)))
    lengths, normal = _softmax((d - 1) * np.log(r) - r * r / 2), _softmax(-z * z / 2)
    shares = expit(beta * z - beta**2 / 2 - math.log(D)) ** 2 * (1 + (z - beta) ** 2 / d)
    query = expit(own * r * r - (slope * r) ** 2 / 2 - math.log(D)) ** 2 * beta**2 / d
    variance = noise + D * (normal * shares).sum(0) + query
    # Given these, the error is a normal times the length of θ.
    second, third = (lengths @ (variance**p + D * (normal * shares**p).sum(0)) for p in (2, 3))
    skew = 15 * (1 + 2 / d) * (1 + 4 / d) * third / (3 * (1 + 2 / d) * second) ** 1.5
    return math.ceil(_PER_SQUARED_SKEW * skew**2)


def fewest_for_heads(scores: Array, owns: Array | None, noise: float, D: int) -> int:
    """For the most skewed head.

    `scores` holds each head's A between whitened examples and a whitened query, as a matrix or as one row for its
    diagonal. `owns` is None if the query does not attend to itself.
    """
    d, fewest = scores.shape[-1], 0
    for head, own in zip(scores, np.full(len(scores), -np.inf) if owns is None else owns, strict=True):
        slope = math.sqrt(np.square(head).sum() / d)
        # Scores that come from a few directions vary with the query as they would in that few dimensions.
        unit = head / (np.abs(head).max() or 1)
        squares = np.square(unit) if len(unit) == 1 else unit.T @ unit
        few = round(np.square(unit).sum() ** 2 / np.square(squares).sum(), 6) if slope else d
        for size in {d, few}:
            fewest = max(
                fewest, fewest_prompts(slope * math.sqrt(d / size), own * (d / size), min(noise, 1e6), size, D)
            )
    return fewest
