"""How many whole prompts a softmax model needs for an honest error bar is judged before any is drawn.

A sample that missed the tail looks well behaved, and is also too low. So the sample cannot be the only judge.
"""

import math
from functools import lru_cache

import numpy as np

from montecarlo.laws import Law, score_laws, value_size
from montecarlo.operators import Heads, product

# Like Cochran's rule. The skewness below is an overestimate, and benchmarks/coverage.py calibrates the factor.
_PER_SQUARED_SKEW = 5


@lru_cache(maxsize=256)
def fewest_prompts(slope: float, own: float, noise: float, d: float, D: int) -> int:
    """Count the prompts that one head needs, from a rough picture of the squared error's skewness.

    At a query of length r the scores have the deviation slope·r, and the query's own is own·r². `noise` is the
    label noise over the variance of the head's values.
    """
    from scipy.special import expit, softmax  # slow to import, and the reduced method does without it

    r = np.linspace(max(math.sqrt(d) - 5, 0.1), math.sqrt(d) + 8, 60)
    z, beta = np.linspace(-3, 9, 49)[:, None], np.minimum(slope * r, math.sqrt(2 * math.log(D + 1)))
    lengths, normal = softmax((d - 1) * np.log(r) - r * r / 2), softmax(-z * z / 2)
    shares = expit(beta * z - beta**2 / 2 - math.log(D)) ** 2 * (1 + (z - beta) ** 2 / d)
    query = expit(own * r * r - (slope * r) ** 2 / 2 - math.log(D)) ** 2 * beta**2 / d
    variance = noise + D * (normal * shares).sum(0) + query
    # Given these, the error is a normal times the length of θ.
    second, third = (lengths @ (variance**p + D * (normal * shares**p).sum(0)) for p in (2, 3))
    skew = 15 * (1 + 2 / d) * (1 + 4 / d) * third / (3 * (1 + 2 / d) * second) ** 1.5
    return math.ceil(_PER_SQUARED_SKEW * skew**2)


def fewest_for_heads(heads: Heads, law: Law) -> int:
    """Count the prompts that the most skewed head needs."""
    value, d, fewest = value_size(heads, law), law.d, 0
    noise = min(law.target_std / value, 1e3) ** 2 if value else 0.0
    for scores, own in score_laws(heads, law):
        # Scores that come from a few directions vary with the query as they would in that few dimensions.
        length = float(np.linalg.norm(scores))
        few = round(1 / np.square(product(scores.T / length, scores / length)).sum(), 6) if length else d
        fewest = max(fewest, *(fewest_prompts(length / math.sqrt(n), own / n, noise, n, law.D) for n in {d, few}))
    return fewest
